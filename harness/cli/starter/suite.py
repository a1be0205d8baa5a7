"""The conftest and the first test. They claim only what is true of any project of the kind that was found."""

import json
import re

from harness.cli.starter.project import Project

# The scaffold's flags that open a port. Left at their defaults, two runs at once would collide.
_PORT_FLAGS = {
    "health-probe-bind-address": "0",
    "metrics-bind-address": "0",
    "metrics-addr": "0",
    "webhook-port": "{port:webhook}",
}

_GO = '''\
import subprocess

import pytest

from harness import Release


@pytest.fixture(scope="session")
def release(pytestconfig, tmp_path_factory):
    """The manager runs on this machine, as the ServiceAccount of its Deployment."""
    manager = tmp_path_factory.mktemp("bin") / "manager"
    subprocess.run(["go", "build", "-o", manager, {package}], cwd=pytestconfig.rootpath, check=True)
    return Release(
        {manifests},
        command=[{command}],{deployment}
    )
'''

_KOPF = '''\
import sys

import pytest

from harness import {helm}Release


@pytest.fixture(scope="session")
def release():
    """The operator runs on this machine, as the ServiceAccount in its manifests."""
    return Release(
        {manifests},
        command=[sys.executable, "-m", "kopf", "run", "--standalone", "--all-namespaces", {file}],{deployment}
    )
'''

_INSTALL_ONLY = """\
import pytest

from harness import ClusterConfig{helm}


@pytest.fixture(scope="session")
def cluster_config():
    return ClusterConfig(manifests={manifests})


# No controller runs yet. To run yours, put this in place of the fixture above, with your own
# command, import what it names, and add `controller` to each test.
#
# @pytest.fixture(scope="session")
# def release():
#     return Release({example}, command=["bin/my-controller"])
"""

_CRDS_TEST = """
@pytest.mark.parametrize("name", {names})
def test_the_crd_is_served(kube{controller}, name):
    expect(kube.get("CustomResourceDefinition", name)).to_have_condition("Established")
"""

_CONTROLLER_TEST = """
def test_the_controller_watches_the_cluster_and_is_denied_nothing(kube, controller):
    controller.restart(){sample}
    expect(controller).to_settle()

    requests = controller.requests()
    assert [str(request) for request in requests if request.code == 403] == []{watch}
"""

_POD_TEST = """
def test_a_deployment_replaces_an_evicted_pod(kube, cluster):
    web = kube.apply(f'''
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: web
        spec:
          selector:
            matchLabels:
              app: web
          template:
            metadata:
              labels:
                app: web
            spec:
              containers:
                - name: main
                  image: {cluster.stand_in_image}
    ''')
    expect(web).to_have_condition("Available")

    evicted = kube.pods(owner=web).first
    evicted.evict()

    expect(evicted).to_be_gone()
    expect(kube.pods(owner=web)).to_have_count(1)
""".replace("'''", '"""')


def conftest(project: Project) -> str:
    manifests = f"[Helm({_literal(project.chart)})]" if project.chart else _literal(project.manifests)
    deployment = _deployment_argument(project)
    if main := project.go_main:
        source = (project.root / main).read_text(errors="replace")
        flags = [f"--{name}={value}" for name, value in _PORT_FLAGS.items() if f'"{name}"' in source]
        command = "".join(f"\n            {word}," for word in ["manager", *map(_literal, flags)]) + "\n        "
        package = _literal(f"./{main.parent.as_posix()}".removesuffix("/."))
        return _GO.format(package=package, manifests=manifests, command=command, deployment=deployment)
    if project.kopf_file:
        helm, file = "Helm, " if project.chart else "", _literal(project.kopf_file)
        return _KOPF.format(helm=helm, manifests=manifests, file=file, deployment=deployment)
    example = '["deploy"]' if manifests == "[]" else manifests
    installed = manifests if project.is_installable else "[]"
    helm = ", Helm" if project.chart and project.is_installable else ""
    return _INSTALL_ONLY.format(helm=helm, manifests=installed, example=example)


def first_test(project: Project) -> str:
    runs = project.runs
    crds = [crd["metadata"]["name"] for crd in project.named("CustomResourceDefinition")]
    tests = []
    if crds and project.is_installable:
        tests.append(_CRDS_TEST.format(names=_literal(crds), controller=", controller" if runs else ""))
    if runs:
        sample = f"\n    kube.apply({_literal(f'../{project.sample}')})" if project.sample else ""
        watch = '\n    assert any(request.verb == "watch" for request in requests)' if crds else ""
        tests.append(_CONTROLLER_TEST.format(sample=sample, watch=watch))
    imports = ("import pytest\n\n" if crds and project.is_installable else "") + "from harness import expect\n"
    return "\n".join([imports, *(tests or [_POD_TEST])])


def _deployment_argument(project: Project) -> str:
    names = [each["metadata"]["name"] for each in project.named("Deployment")]
    if len(names) < 2:
        return ""
    likely = next((name for name in names if re.search("manager|controller|operator", name)), names[0])
    return f"\n        deployment={_literal(likely)},"


def _literal(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)
