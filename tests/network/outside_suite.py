"""Hosts beyond the cluster that a test plays, and faults on the calls to them. `test_in_isolation.py` runs this."""

import shutil
import sys
import threading
import tomllib

import pytest

from harness import HarnessError
from harness.network.advice import unanswered
from tests.support.dialler import FOLDER, ask, in_go

CLOUD = "api.cloud.example"
BUCKETS = f"https://{CLOUD}/buckets"


@pytest.fixture
def buckets(kube):
    buckets = {}

    def create(request):
        buckets[len(buckets)] = request.json["name"]
        return 201, {"id": len(buckets)}

    kube.outside(CLOUD).will_serve(443, {"POST /buckets": create, "GET /buckets*": "none"}, state=buckets)
    return buckets


def create(controller):
    return ask(controller, "fetch", BUCKETS, "POST", '{"name": "logs"}')


def test_an_outside_host_is_served_with_a_certificate_that_is_trusted(controller, buckets, _harness_run):
    assert create(controller) == [201, '{"id": 1}']

    assert [str(each) for each in controller.calls()] == [
        f"dial {CLOUD}:443 → connected",
        f"POST {CLOUD}/buckets → 201",
    ]
    assert len(controller.calls("POST */buckets")) == 1
    assert _harness_run.cluster.network.states() == {CLOUD: {0: "logs"}}


def test_the_next_test_finds_no_such_host(controller, _harness_run):
    assert "not known" in create(controller)
    assert _harness_run.cluster.network.states() == {}


def test_the_advice_answers_the_call_as_it_is_printed(kube, controller, _harness_run):
    timeline = _harness_run.recording.timeline
    url = f'http://{CLOUD}:8200/v1/it\'s%20"here"'
    for _ in ("the name", "the port"):
        assert "error" in ask(controller, "fetch", url)
        (advice,) = unanswered(timeline)
        assert tomllib.loads(advice.toml)["outside"][0]["host"] == CLOUD
        eval(advice.python)
    assert ask(controller, "fetch", url) == [200, "{}"]
    assert unanswered(timeline) == []


def test_a_request_that_no_route_answers_is_unanswered(kube, controller, buckets, _harness_run):
    assert ask(controller, "fetch", f"{BUCKETS}/a", "DELETE")[0] == 404

    (advice,) = unanswered(_harness_run.recording.timeline)
    assert tomllib.loads(advice.toml)["outside"][0]["serve"] == [{"port": 443, "routes": {"DELETE /buckets/a": {}}}]
    eval(advice.python)
    assert ask(controller, "fetch", f"{BUCKETS}/a", "DELETE")[0] == 200
    assert create(controller)[0] == 201


def test_a_function_that_raises_or_a_rule_that_is_never_dialled_fails_the_test(kube, controller, _harness_run):
    kube.outside("*.cloud.example").will_serve(80, lambda request: 1 / 0)
    kube.outside("idle.example").will_serve(80, {})
    assert ask(controller, "fetch", f"http://{CLOUD}/")[0] == 500

    timeline = _harness_run.recording.timeline
    unused, raised = timeline.unmet_duties()
    assert "idle.example will serve port 80" in unused
    assert "ZeroDivisionError" in raised
    timeline.excuse_duties()


def test_a_slow_call_is_not_rest(kube, controller, _harness_run):
    has_come, may_end = threading.Event(), threading.Event()
    kube.outside(CLOUD).will_serve(443, lambda request: [has_come.set(), may_end.wait(30)])
    caller = threading.Thread(target=create, args=[controller])
    caller.start()
    assert has_come.wait(30)
    assert _harness_run.supervisor.is_busy()
    may_end.set()
    caller.join()
    assert _harness_run.recording.timeline.wait(lambda: not _harness_run.supervisor.is_busy(), 30, poll=0.02)


def test_a_failed_call_does_nothing(controller, buckets):
    with controller.faults.fail(f"POST {CLOUD}/buckets", 503, nth=2):
        assert ask(controller, "fetch", BUCKETS)[0] == 200
        assert [create(controller)[0] for _ in range(3)] == [201, 503, 201]
    with controller.faults.fail(f"dial {CLOUD}:443"):
        assert "refused" in create(controller)
    assert len(buckets) == 2


def test_a_call_whose_reply_is_lost_is_carried_out(controller, buckets):
    with controller.faults.lose_reply("POST */buckets"):
        assert "error" in create(controller)
    assert buckets == {0: "logs"}
    assert controller.calls()[-1].fault == "lose_reply POST */buckets"


def test_a_crash_comes_after_the_call_and_before_its_reply(controller, buckets):
    with controller.faults.crash_after("POST */buckets"), pytest.raises(OSError):
        create(controller)
    assert buckets == {0: "logs"}
    controller.start()
    assert create(controller)[0] == 201


def test_a_fault_on_a_call_that_never_comes_fails(controller, _harness_run):
    with pytest.raises(AssertionError, match="fired 0 of 1"), controller.faults.fail("DELETE */buckets") as fault:
        fault.wait(timeout=0.1)


def test_a_program_plays_an_outside_host_on_its_own_port_and_behind_tls(kube, controller):
    kube.outside("*.s3.example").will_run([sys.executable, "-m", "http.server", "5000"])
    kube.outside("192.0.2.99").will_run([sys.executable, FOLDER / "echo.py", "5000"])

    assert ask(controller, "fetch", "http://a.s3.example:5000/")[0] == 200
    assert ask(controller, "fetch", "https://b.s3.example/")[0] == 200
    assert ask(controller, "tcp", "192.0.2.99", 5000, "6 * 7") == "42"
    with pytest.raises(HarnessError, match=r"(?s)exited with status 1.*no luck"):
        kube.outside("broken.example").will_run([sys.executable, "-c", "exit('no luck')"], optional=True)


@pytest.mark.skipif(not shutil.which("go"), reason="Go is not installed")
@pytest.mark.parametrize("release", [in_go()], indirect=True, ids=[""])
def test_go_finds_and_trusts_an_outside_host(controller, buckets):
    assert ask(controller, "fetch", BUCKETS) == "none"
    assert "no such host" in ask(controller, "fetch", "https://other.example")
