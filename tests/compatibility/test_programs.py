"""The first release's scenarios, examples and samples, unchanged, on today's harness."""

import json
import os
import re
import subprocess
import sys

import pytest

pytestmark = pytest.mark.compatibility

PRINT_SIGNATURES = """
import inspect, json, harness

def parameters(function):
    listed = inspect.signature(function).parameters.values()
    return [[each.name, each.kind.name, each.default is each.empty] for each in listed]

found = {}
for name in harness.__all__:
    thing = getattr(harness, name)
    found[name] = parameters(thing) if name in ("Release", "ClusterConfig", "Helm") else []
    for member, value in inspect.getmembers(thing) if inspect.isclass(thing) else []:
        if not member.startswith("_"):
            found[f"{name}.{member}"] = parameters(value) if inspect.isfunction(value) else []
print(json.dumps(found))
"""


def assert_passes(project, *words, isolated=False, **env):
    """`isolated` is for other people's controllers, which get only loopback where the Makefile can arrange that."""
    prefix = os.environ.get("ISOLATED", "").split() if isolated else []
    command = [*prefix, sys.executable, "-m", "pytest", *words]
    done = subprocess.run(command, cwd=project.folder, env=project.env | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_scenarios(old_project, on_chosen_cluster):
    releases = old_project.folder / "e2e/releases.py"
    releases.write_text(releases.read_text().replace("reference:dev", "reference:first-release"))  # make builds it
    assert_passes(old_project, "e2e", on_chosen_cluster, "--harness-checks=all", "-n2", "--dist=worksteal")


@pytest.mark.parametrize("example", ["go-operator", "kopf-operator", "kubernetes-controllers"])
def test_an_example(old_project, example):
    assert_passes(old_project, f"examples/{example}", isolated=True)


def test_the_samples_of_the_manual(old_project, on_chosen_cluster):
    options = f"{old_project.env['PYTEST_ADDOPTS']} {on_chosen_cluster}"
    assert_passes(old_project, "--noconftest", "tests/test_docs.py", "-k", "samples_pass", PYTEST_ADDOPTS=options)


def test_the_samples_about_a_go_project(old_project):
    assert_passes(old_project, "--noconftest", "tests/go/test_doc_samples.py", isolated=True)


def test_documented_names_take_the_same_arguments(old_project, old_code):
    def signatures(**env):
        command = [sys.executable, "-c", PRINT_SIGNATURES]
        return json.loads(subprocess.check_output(command, cwd=old_project.folder, env=old_project.env | env))

    manual = "".join(page.read_text() for page in old_project.folder.glob("docs/*.md"))
    old, new = signatures(PYTHONPATH=str(old_code)), signatures()
    documented = [name for name in old if re.search(rf"[.`]{name.rpartition('.')[2]}\b", manual)]
    assert "Handle.patch" in documented
    for name in documented:
        assert name in new
        assert positional(new[name])[: len(positional(old[name]))] == positional(old[name]), name
        assert {each[0] for each in old[name]} <= {each[0] for each in new[name]}, name
        assert required(new[name]) <= required(old[name]), name


def positional(parameters):
    return [name for name, kind, _ in parameters if kind.startswith("POSITIONAL")]


def required(parameters):
    return {name for name, kind, lacks_default in parameters if lacks_default and not kind.startswith("VAR")}
