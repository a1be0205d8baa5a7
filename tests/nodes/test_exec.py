"""`exec` into the stand-in. The same tests run on kind, where a real kubelet carries it."""

import os
import subprocess

import pytest
from kubernetes import client, config, stream

from harness import HarnessError, expect
from harness.report.hints import likely_causes
from tests.support.objects import pod
from tests.support.puppet import PUPPET


@pytest.fixture
def one(cluster, kube):
    one = kube.apply(pod(cluster))
    expect(one).to_have_condition("Ready")
    return one


@pytest.fixture
def kubectl(cluster, kube, tmp_path):
    def run(*words, websockets=True, input=None):
        env = os.environ | {"KUBECTL_REMOTE_COMMAND_WEBSOCKETS": str(websockets).lower(), "HOME": str(tmp_path)}
        command = [cluster.tool("kubectl"), "--kubeconfig", cluster.kubeconfig, "-n", kube.namespace, *words]
        done = subprocess.run(command, env=env, input=input, capture_output=True, timeout=60)
        return done.returncode, done.stdout, done.stderr

    return run


@pytest.fixture
def python_exec(cluster, kube, monkeypatch):
    """The official client, held to a protocol. The API server translates v5 into SPDY, and passes v4 through."""
    core = client.CoreV1Api(config.new_client_from_config(str(cluster.kubeconfig)))

    def start(command, protocol="v4", **options):
        core.api_client.set_default_header("sec-websocket-protocol", f"{protocol}.channel.k8s.io")
        options = {"stdout": True, "stderr": True, "_preload_content": False} | options
        session = stream.stream(core.connect_get_namespaced_pod_exec, "one", kube.namespace, command=command, **options)
        assert session.subprotocol == f"{protocol}.channel.k8s.io"
        return session

    return start


def outcome(session):
    session.run_forever(timeout=30)
    return session.read_stdout(), session.read_stderr(), session.returncode


def test_kubectl_is_answered_over_both_protocols(kube, one, kubectl):
    output = bytes(range(256)) * 400
    kube.pods().will_answer("dump --all", stdout=output, stderr="100% done\\n\n", exit=3)
    for websockets in (True, False):
        code, stdout, stderr = kubectl("exec", "-i", "one", "--", "dump", "--all", websockets=websockets, input=output)
        assert (code, stdout) == (3, output)
        assert stderr == b"100% done\\n\ncommand terminated with exit code 3\n"


def test_the_last_matching_rule_answers_the_python_client(kube, one, python_exec):
    kube.pods().will_answer("")
    kube.pods().will_answer("status", stdout="starting")
    kube.pods().will_answer("status", stdout="up\n", stderr="é")
    broken = kube.pods().will_answer("ctl status", stderr="down", exit=69)
    kube.pods({"app": "another"}).will_answer("", stdout="not this pod's")

    for protocol in ("v4", "v5"):
        assert outcome(python_exec(["ctl", "status"], protocol)) == ("", "down", 69)
        assert outcome(python_exec(["sh", "-c", "x" * 70_000], protocol)) == ("", "", 0)
    broken.cancel()
    assert outcome(python_exec(["ctl", "status"])) == ("up\n", "é", 0)
    assert outcome(python_exec(["ctl", "status"], stderr=False)) == ("up\n", "", 0)


def test_a_command_takes_input_and_a_terminal(kube, one, python_exec):
    kube.pods().will_answer("load", stdout="a\n", stderr="b\n")
    session = python_exec(["load"], "v5", stdin=True)
    assert session.readline_stdout(timeout=30) == "a"
    session.write_stdin("rows")
    session.close_channel(0)
    assert outcome(session) == ("", "b\n", 0)

    assert outcome(python_exec(["load"], "v5", tty=True)) == ("a\r\nb\r\n", "", 0)
    # This protocol has no end of input, so silence ends it.
    assert outcome(python_exec(["load"], "v4", tty=True, stdin=True)) == ("a\r\nb\r\n", "", 0)


def test_a_client_that_goes_away_does_no_harm(kube, one, python_exec):
    kube.pods().will_answer("shell", stdout="$\n")
    for protocol in ("v4", "v5"):
        session = python_exec(["shell"], protocol, stdin=True)
        assert session.readline_stdout(timeout=30) == "$"
        session.sock.shutdown()  # with no goodbye
    assert outcome(python_exec(["shell"])) == ("$\n", "", 0)


def test_a_command_with_no_rule_fails_and_gives_the_rule(kube, one, python_exec, _harness_run):
    stdout, stderr, code = outcome(python_exec(["sh", "-c", "ctl wait"]))
    assert (stdout, code) == ("", 127)
    assert "kube.pods().will_answer('sh -c ctl wait')" in stderr
    with pytest.raises(AssertionError) as failure:
        expect(one).to_match({"status": {"phase": "Succeeded"}}, timeout=0)
    assert "exec in Pod/one (main): sh -c ctl wait → no rule answers it" in str(failure.value)
    assert "kube.pods().will_answer('sh -c ctl wait')" in str(failure.value)

    kube.pods().will_answer("ctl wait")
    assert outcome(python_exec(["sh", "-c", "ctl wait"])) == ("", "", 0)
    assert not any("will_answer" in hint for hint in likely_causes(_harness_run.recording))


def test_a_pod_lists_its_own_commands_even_when_it_has_gone(cluster, kube, one, python_exec):
    other = kube.apply(pod(cluster, "other"))
    kube.pods().will_answer("drain")
    for command in (["ctl", "drain"], ["ctl", "stop"]):
        outcome(python_exec(command))
    one.delete()
    expect(one).to_be_gone()
    assert (one.commands(), other.commands()) == (["ctl drain", "ctl stop"], [])


def test_a_failure_that_a_later_rule_hid_has_not_acted(kube, one, python_exec, _harness_run):
    kube.pods().will_answer("drain", exit=1)
    cover = kube.pods().will_answer("")
    assert outcome(python_exec(["drain"])) == ("", "", 0)
    assert "will answer 'drain' with 1\" never acted" in _harness_run.recording.timeline.unmet_duties()[0]

    cover.cancel()
    assert outcome(python_exec(["drain"])) == ("", "", 1)


def test_a_container_that_has_ended_takes_no_command(cluster, kube, kubectl):
    containers = [{"name": name, "image": cluster.stand_in_image} for name in ("main", "aid")]
    kube.apply(pod(cluster, containers=containers, restartPolicy="Never")).exit(0)
    kube.pods().will_answer("")
    code, _, stderr = kubectl("exec", "one", "-c", "main", "--", "true")
    assert code == 1
    assert b'container not found ("main")' in stderr


def test_wrong_arguments_are_refused(kube):
    for arguments, words in [
        ({"match": ["ls", "-l"]}, "match must be a string, not a list"),
        ({"match": "ls", "stdout": {"a": 1}}, "stdout must be a string"),
        ({"match": "ls", "exit": 256}, "from 0 to 255"),
    ]:
        with pytest.raises(HarnessError, match=words):
            kube.pods().will_answer(**arguments)


@pytest.mark.parametrize("release", [PUPPET], ids=["puppet"])
def test_answers_outlast_the_body_since_a_finalizer_may_run_commands(cluster, kube, checks, one, kubectl, release):
    kube.pods().will_answer("", stdout="drained")
    kube.pods().will_answer("drain", exit=1)
    assert kubectl("exec", "one", "--", "drain")[0] == 1

    checks.are_silent("clean")

    expect(one).to_be_gone()
    expect(kube.apply(pod(cluster))).to_have_condition("Ready")
    assert kubectl("exec", "one", "--", "drain")[:2] == (0, b"drained")
