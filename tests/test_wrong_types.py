"""Each argument of the public face, given what no argument can be, gets a HarnessError and does nothing."""

import inspect

import pytest

import harness
from harness import HarnessError, expect
from tests.support.objects import config_map, pod
from tests.support.puppet import PUPPET

PATTERN = {"metadata": {"name": "one"}}
WRONG = [object(), [object()], {"key": object()}, 1j]
# A right value for each required argument, by its name.
RIGHT = {
    "chart": "chart",
    "code": 1,
    "count": 1,
    "folder": "folder",
    "kind": "Pod",
    "manifest": config_map(),
    "manifests": ["a.yaml"],
    "match": "",
    "name": "one",
    "on": "update configmaps",
    "patch": {"metadata": {}},
    "pattern": PATTERN,
    "ready": True,
    "release": PUPPET,
    "seconds": 1,
    "type": "Ready",
}


@pytest.fixture
def release():
    return PUPPET


def calls_with_a_wrong_argument(function, **more):
    parameters = inspect.signature(function).parameters.values()
    required = [each for each in parameters if each.default is each.empty and each.kind != each.VAR_POSITIONAL]
    right = {each.name: RIGHT.get(each.name, "text") for each in required} | more
    for parameter in parameters:
        for wrong in WRONG:
            if parameter.kind == parameter.VAR_POSITIONAL:
                yield f"*{parameter.name}={wrong!r}", [wrong], {}
            else:
                yield f"{parameter.name}={wrong!r}", [], right | {parameter.name: wrong}


def misses(title, function, **more):
    found = []
    for argument, args, kwargs in calls_with_a_wrong_argument(function, **more):
        try:
            function(*args, **kwargs)
            found.append(f"{title}({argument}) was accepted")
        except HarnessError:
            pass
        except Exception as error:
            found.append(f"{title}({argument}) raised {error!r}")
    return found


def test_what_describes_a_release_or_a_cluster():
    found = misses("Release", harness.Release, command=["true"])
    for name in "ClusterConfig", "Helm", "Kustomize":
        found += misses(name, getattr(harness, name))
    assert not found, "\n".join(found)


def test_every_method(cluster, kube, controller):
    running = kube.apply(pod(cluster))
    expectations = [expect(running), expect(kube.pods()), expect(controller)]
    subjects = [cluster, kube, running, kube.pods(), kube.nodes().first, controller, controller.faults, *expectations]
    found = misses("expect", expect)
    for subject in subjects:
        for name, _ in inspect.getmembers(type(subject), inspect.isfunction):
            if not name.startswith("_"):
                found += misses(f"{type(subject).__name__}.{name}", getattr(subject, name))
    assert not found, "\n".join(found)
