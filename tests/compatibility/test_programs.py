"""The releases' scenarios, examples and samples, and the tests that they wrote, unchanged, on today's harness."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.compatibility.releases import each_release, second_release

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

# One of each form that the second release printed or that its manual gave.
FAULTS = [
    *("crash_after create secrets #1", "lose_reply patch pods/status #2", "fail deletecollection pods"),
    *("conflict update jobs/status to Complete=True", "fail patch shops/status to phase=Open"),
    *("miss_events deleted pods #1", "delay_watch added shops.test.example #1"),
    *("fail_pod web-* #2", "unready_pod web-* #2", "evict_pod web-*", "age web-* #2", "delete_child Service/web"),
    *("upgrade #2", "rewind delete #1", "rewind edit #1", "skip #2", "fresh", "undo #2"),
    *("recreate Rollout/web #2", "recreate unseen Rollout/web"),
    *("edit spec.replicas=0 Shop/corner", "edit spec.prices- Shop/corner #2", 'edit spec.motto="a; b, #1" Shop/corner'),
    *('edit spec.env[1]={"name":"A"} Shop/corner', 'edit spec.labels["app.io/tier"]- Shop/corner'),
]


def assert_passes(project, *words, isolated=False, **env):
    """`isolated` is for other people's controllers, which get only loopback where the Makefile can arrange that."""
    prefix = os.environ.get("ISOLATED", "").split() if isolated else []
    command = [*prefix, sys.executable, "-m", "pytest", *words]
    done = subprocess.run(command, cwd=project.folder, env=project.env | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@second_release
def test_the_scenarios(old_project, on_chosen_cluster):
    releases = old_project.folder / "e2e/releases.py"
    releases.write_text(releases.read_text().replace("reference:dev", "reference:released"))  # make builds it
    assert_passes(old_project, "e2e", on_chosen_cluster, "--harness-checks=all", "-n2", "--dist=worksteal")


@second_release
@pytest.mark.parametrize("example", ["go-operator", "kopf-operator", "kubernetes-controllers"])
def test_an_example(old_project, example):
    assert_passes(old_project, f"examples/{example}", isolated=True)


@each_release
def test_the_samples_of_the_manual(old_project, on_chosen_cluster):
    options = f"{old_project.env['PYTEST_ADDOPTS']} {on_chosen_cluster}"
    assert_passes(old_project, "--noconftest", "tests/test_docs.py", "-k", "samples_pass", PYTEST_ADDOPTS=options)


@second_release
def test_the_samples_about_a_go_project(old_project):
    assert_passes(old_project, "--noconftest", "tests/test_docs_in_go.py", "-m", "go", isolated=True)


@second_release
def test_the_files_that_init_wrote(old_project, old_code):
    old_project.folder /= "examples/go-operator"
    shutil.rmtree(old_project.folder / "e2e")
    (old_project.folder / "pytest.ini").unlink()
    old_project.command("init", PYTHONPATH=str(old_code))
    assert "def release(" in (old_project.folder / "e2e/conftest.py").read_text()
    assert_passes(old_project, "e2e", isolated=True)


@second_release
def test_the_texts_of_faults_are_still_understood(shops, old_code):
    def write_tests(faults):
        marks = "@pytest.mark.harness_fault({0!r})\n@pytest.mark.harness_waive(fault={1!r}, reason='it is')\n"
        tests = [
            marks.format(fault, fault.split()[0]) + f"def test_{number}(controller): ...\n"
            for number, fault in enumerate(faults)
        ]
        shops.write("test_faults.py", "import pytest\n" + "".join(tests))

    write_tests(FAULTS)
    shops.pytest("--collect-only", PYTHONPATH=str(old_code))
    shops.pytest("--collect-only")
    write_tests(["evict_pod web-* #0"])
    assert "the count starts at #1" in shops.pytest("--collect-only", expect=4)  # so collecting does read them


@each_release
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
