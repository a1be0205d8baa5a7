"""`kube-harness run`, `sweep --run` and `up`, with shell scripts and kubectl, on the sweep's tiny controller."""

import json
import re
import shlex
import signal
import subprocess

import pytest

from harness.host.waiting import wait_until
from harness.plugin.foreign import in_a_shell
from harness.search import results
from tests.support.objects import widget
from tests.support.runs import PATIENCE

CONFTEST = """
    import pytest
    from harness.search import runner
    from tests.support.copier import COPIER

    runner.LONG_QUIET = 0.1  # the script waits for the controller's last word

    def pytest_addoption(parser):
        parser.addoption("--of-the-conftest", action="store_true")

    @pytest.fixture(scope="session")
    def release():
        return COPIER
"""
# It cleans up after itself, and so the end of the run shows nothing.
SCRIPT = """
    set -e
    kubectl create --validate=false -f widget.json
    until kubectl get events/done; do sleep 0.05; done
    kubectl delete -f widget.json --wait=false
"""


@pytest.fixture
def project(project):
    (project.folder / "conftest.py").unlink()
    project.write("hack/e2e/conftest.py", CONFTEST)
    project.write("script.sh", SCRIPT)
    project.write("widget.json", json.dumps(widget("forgetful", size=1)))
    return project


def test_a_sweep_of_a_script_sees_what_its_clean_up_would_hide(project):
    words = ["--run", "sh script.sh", "--faults=fail", "--harness-recovery=2", "-n1", "--of-the-conftest"]

    project.command("sweep", *words, "--json=out.json", expect=1)

    (case,) = results.load(project.folder / "out.json").cases.values()
    assert (case.fault, case.verdict) == ("fail create configmaps #1", "alarm")
    assert [row for each in case.findings for row in each.differences] == [("ConfigMap/copy", "1 object", "none")]
    assert shlex.split(case.replay)[1:4] == [
        "hack/e2e/conftest.py::sh-script-sh",
        "--harness-fault=fail create configmaps #1",
        "--harness-run=sh script.sh",
    ]
    project.assert_nothing_is_left(within=10)


def test_a_command_that_never_meets_the_cluster_does_not_pass(project):
    script = 'kubectl version; echo "$@"'
    said = project.command("run", "--", "sh", "-c", script, "sh", "--help", "all is well", expect=1)
    assert "--help all is well\n" in said and "made no request to the cluster" in said


def test_a_failure_in_a_pipeline_is_not_hidden():
    assert subprocess.run(in_a_shell("false | cat")).returncode == 1


def test_up_serves_kubectl_until_it_is_stopped(project):
    up = project.start("up", module="harness.cli")
    assert wait_until(lambda: "Ctrl-C" in up.output or up.process.poll() is not None, PATIENCE)
    (kubeconfig,) = re.findall(r"^export KUBECONFIG=(.*)", up.output, re.MULTILINE)
    project.kubectl(kubeconfig, "create", "-f", project.folder / "widget.json")
    project.kubectl(kubeconfig, "wait", "--for=create", "configmap/copy")

    up.process.send_signal(signal.SIGINT)

    (page,) = re.findall(r"^timeline: (.*)", up.finish(), re.MULTILINE)
    assert "create configmaps copy" in (project.folder / page).read_text()
    project.assert_nothing_is_left(within=10)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("run", "after two dashes"),
        ("run -- no-such-program", "Cannot run no-such-program"),
        ("sweep --harness-suite=hack", "holds no Chainsaw or KUTTL test"),
        ("sweep --harness-suite=suite", "kubectl-kuttl is not on PATH"),
    ],
)
def test_what_cannot_be_run_gets_one_clear_error(project, words, complaint):
    project.write("suite/one/00-assert.yaml", "")
    run = project.start(*words.split(), module="harness.cli", PATH="/usr/bin:/bin")
    run.process.communicate()
    assert run.process.returncode in (2, 4)
    assert run.output.count(complaint) == 1 and "Traceback" not in run.output
