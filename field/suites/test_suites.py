"""The Go example's Chainsaw and KUTTL suites, with the real programs: they pass, and a sweep finds a planted bug."""

import contextlib
import json
import shlex
import shutil

import pytest

from harness.plugin.options import option
from tests.support.runs import ROOT, Project

# The IngressClass is made only in the pass that adds the finalizer. Neither suite looks at it.
RIGHT = """
	}
	class := ingressClass(site)
	if _, err := ctrl.CreateOrUpdate(ctx, r.Client, class, func() error { return nil }); err != nil {
		return err
	}
"""
PLANTED = RIGHT.replace("\n\t}", "", 1) + "\t}\n"
WRONG_ASSERTIONS = {
    "chainsaw": ("test/chainsaw/resize/chainsaw-test.yaml", "timeout: 10s", "timeout: 1s"),
    "kuttl": ("test/kuttl/resize/01-assert.yaml", "timeout: 10", "timeout: 1"),
}


@pytest.fixture(params=["chainsaw", "kuttl"])
def tool(request):
    return request.param


@pytest.fixture
def example(tool, tmp_path, pytestconfig):
    program = {"chainsaw": "chainsaw", "kuttl": "kubectl-kuttl"}[tool]
    if not shutil.which(program):
        pytest.fail(f"Missing: {program} on PATH.", pytrace=False)
    with contextlib.closing(Project(tmp_path, option(pytestconfig, "kubernetes"))) as project:
        (tmp_path / "conftest.py").unlink()
        unwanted = shutil.ignore_patterns("pytest.ini", "test_*.py", "artifacts", "bin", "__pycache__")
        shutil.copytree(ROOT / "examples/go-operator", tmp_path, ignore=unwanted, dirs_exist_ok=True)
        yield project


def edit(project, name, old, new):
    text = (project.folder / name).read_text()
    assert old in text
    (project.folder / name).write_text(text.replace(old, new))


def test_the_suite_passes_and_fails_by_its_own_assertions(example, tool):
    said = example.pytest(f"--harness-suite=test/{tool}", "--harness-checks=all", "-n2", "--alluredir=allure")

    assert "2 passed" in said
    assert len(list(example.folder.glob("allure/*-result.json"))) == 2
    assert not (example.folder / "kubeconfig").exists()

    name, patient, hasty = WRONG_ASSERTIONS[tool]
    edit(example, name, "readyReplicas: 1", "readyReplicas: 7")
    edit(example, name, patient, hasty)
    said = example.pytest(f"--harness-suite=test/{tool}", "-k", "resize", expect=1)

    assert "1 failed, 1 deselected" in said and "readyReplicas" in said


def test_a_sweep_finds_a_planted_bug_and_its_replay_passes_without_it(example, tool):
    controller = "internal/controller/website_controller.go"
    edit(example, controller, RIGHT, PLANTED)
    words = [f"--harness-suite=test/{tool}", "-k", "resize", "--faults=crash_after", "--harness-recovery=5"]

    example.command("sweep", *words, "--json=out.json", expect=1)

    cases = {case["fault"]: case for case in json.loads((example.folder / "out.json").read_text())["cases"]}
    alarm = cases.pop("crash_after update websites #1")
    assert alarm["verdict"] == "alarm" and "IngressClass" in alarm["reason"]
    assert cases and {case["verdict"] for case in cases.values()} <= {"pass", "not-reached"}

    edit(example, controller, PLANTED, RIGHT)
    assert "1 passed, 3 clean" in example.pytest(*shlex.split(alarm["replay"])[1:])


def test_a_delay_does_not_trip_the_suites_own_timeouts(example, tool):
    name, patient, hasty = WRONG_ASSERTIONS[tool]
    edit(example, name, patient, hasty.replace("1", "3"))
    edit(example, "e2e/conftest.py", "command=[", 'command=["sh", "-c", \'sleep 4; exec "$@"\', "sh",')
    fault = "--harness-fault=crash_after update deployments #1"

    said = example.pytest(f"--harness-suite=test/{tool}", "-k", "resize", fault)

    assert "3 clean" in said and "failed" not in said
