"""`kube.run`, with kubectl and shell scripts as the programs."""

import json
import sys
import textwrap

import psutil
import pytest

from harness import HarnessError, expect
from harness.errors import ExpectationFailed
from harness.host.waiting import wait_until
from harness.timeline.entries import TEST, LogLine, Write
from tests.support.puppet import PUPPET, about


@pytest.fixture(scope="session")
def release():
    return PUPPET


def sh(script):
    return ["sh", "-ec", script]


def test_a_programs_writes_and_output_are_the_tests(kube, _harness_run, tmp_path):
    (tmp_path / "value").write_text("from a file")
    script = 'echo "$WORD" >&2; kubectl create configmap made --from-file=value -o json'

    printed = kube.run(sh(script), env={"WORD": "aside"}, cwd=tmp_path)

    timeline = _harness_run.recording.timeline
    assert json.loads(printed)["metadata"]["namespace"] == kube.namespace
    expect(kube.get("ConfigMap", "made")).to_match({"data": {"value": "from a file"}}, timeout=0)
    assert [str(each) for each in timeline.of(Write) if each.actor == TEST] == ["create configmaps made → 201"]
    assert ("aside", TEST) in [(each.text, each.actor) for each in timeline.of(LogLine)]


@pytest.mark.parametrize("turn", [1, 2])
def test_a_namespace_that_it_makes_is_in_scope_and_goes(kube, _harness_run, turn):
    kube.run(["kubectl", "create", "namespace", "made-by-a-program"])  # the second turn would fail if it stayed
    assert "made-by-a-program" in _harness_run.recording.scope


def test_a_failure_has_the_programs_last_words(kube):
    with pytest.raises(ExpectationFailed, match=r"exited with status 3\n  no such luck"):
        kube.run(sh("printf 'no such luck' >&2; exit 3"))
    with pytest.raises(ExpectationFailed, match=r"did not finish in time\n  waiting"):
        kube.run(sh("echo waiting; sleep 600"), timeout=0.5)


def test_what_it_starts_ends_with_it(kube):
    daemon = "import os, time; pid = os.fork(); print(pid) if pid else (os.setsid(), time.sleep(600))"
    pid = int(kube.run([sys.executable, "-c", daemon]))

    def has_ended():
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert wait_until(has_ended, 10)


def test_the_controllers_death_ends_it(kube, controller):
    pid = about(kube)["pid"]
    with pytest.raises(HarnessError, match="killed by signal 9"):
        kube.run(sh(f"kill -9 {pid}; sleep 600"))


def test_a_write_after_a_look_is_held_for_the_sweep(kube, _harness_run):
    seen = []

    def on_pause(pause):
        names = [each["metadata"]["name"] for each in _harness_run.cluster.api.call("GET", path)["items"]]
        seen.append((str(pause.write), pause.writes_before, sorted(set(names) & set("abc"))))

    path = f"/api/v1/namespaces/{kube.namespace}/configmaps"
    _harness_run.programs.on_pause = on_pause
    script = f"""
        from tests.support.puppet import Client
        import os
        call = Client(os.environ["KUBECONFIG"]).call
        call("GET", "{path}")
        for name in "abc":
            call("GET", "{path}/" + name)
            call("POST", "{path}", {{"metadata": {{"name": name}}}})
            if name == "b":
                call("GET", "{path}/a")
    """
    kube.run([sys.executable, "-c", textwrap.dedent(script)])

    assert seen == [("create configmaps c", 2, ["a", "b"])]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"command": "kubectl get pods"}, "command"),
        ({"command": []}, "no program"),
        ({"command": ["no-such-program"]}, "no-such-program is not on PATH"),
        ({"command": ["true"], "cwd": "nowhere"}, "is not a folder"),
        ({"command": ["true"], "env": {"A": 1}}, "env"),
        ({"command": ["true"], "env": {"KUBECONFIG": "other"}}, "KUBECONFIG"),
        ({"command": ["true"], "timeout": -1}, "timeout"),
    ],
)
def test_a_bad_argument_is_refused(kube, arguments, complaint):
    with pytest.raises(HarnessError, match=complaint):
        kube.run(**arguments)
