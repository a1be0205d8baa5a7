"""Rules 9 and 10 of the design: which requests a fault takes, and what exactly the caller then sees."""

import contextlib
import http.client
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import pytest

from harness import HarnessError, expect
from tests.support.objects import config_map, deployment, widget
from tests.support.puppet import PUPPET, Client, about, sent

TOUCH = {"data": {"touched": "yes"}}


@pytest.fixture
def release():
    return PUPPET


def test_nth_and_times_pick_the_requests(kube, puppet, controller, maps):
    kube.apply_all([config_map("aimed"), config_map("other")])
    with controller.faults.fail("patch configmaps", 503, nth=2, times=2, name="aimed") as fault:
        names = ["aimed", "other", "aimed", "other", "aimed", "aimed"]
        codes = [puppet.call("PATCH", f"{maps}/{name}", TOUCH)[0] for name in names]
    assert (codes, fault.fired) == ([200, 200, 503, 200, 503, 200], 2)


def test_a_fault_covers_the_controllers_own_namespace_unless_it_names_another(kube, puppet, controller):
    elsewhere = "/api/v1/namespaces/default/configmaps/puppet"
    with (
        pytest.raises(AssertionError, match="fired 0 of 1"),
        controller.faults.fail("get configmaps", namespace=kube.namespace) as fault,
    ):
        assert puppet.call("GET", elsewhere)[0] == 200
        fault.wait(timeout=0)
    with controller.faults.fail("get configmaps"):
        assert puppet.call("GET", elsewhere)[0] == 500
    assert [each.code for each in controller.requests("get configmaps")] == [200, 500]


def apply_as(puppet, maps, name, query=""):
    path = f"{maps}/{name}?fieldManager=puppet&force=true{query}"
    return puppet.call("PATCH", path, config_map(name), Content_Type="application/apply-patch+yaml")[0]


def test_a_dry_run_or_a_review_is_no_write_and_fires_nothing(puppet, controller, maps):
    review = {"spec": {"resourceAttributes": {"verb": "get", "resource": "pods"}}}
    with controller.faults.fail("write *") as fault:
        assert apply_as(puppet, maps, "a", "&dryRun=All") == 201
        assert puppet.call("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review)[0] == 201
        assert fault.fired == 0
        assert apply_as(puppet, maps, "a") == 500
    assert [each.code for each in sent(controller, "write *")] == [500]


def test_an_apply_that_creates_is_a_create(kube, puppet, controller, maps):
    kube.apply(config_map("old"))
    with controller.faults.fail("create configmaps"):
        assert [apply_as(puppet, maps, name) for name in ("old", "new", "new", "new")] == [200, 500, 201, 200]
    assert [each.code for each in sent(controller, "create configmaps")] == [500, 201]


def test_a_rule_that_breaks_is_the_harnesss_failure(_harness_run, puppet, controller, maps, monkeypatch):
    told = []
    monkeypatch.setattr(_harness_run.cluster.recorder, "break_down", told.append)
    monkeypatch.setattr("harness.proxy.rules.status", lambda *_: 1 / 0)
    with controller.faults.fail("list configmaps"), pytest.raises(ConnectionError):
        puppet.call("GET", maps)
    assert "ZeroDivisionError" in told[0]


def test_injected_refusals_read_like_the_servers_own(kube, puppet, controller, maps):
    kube.apply(config_map("there"))
    stale = config_map("there") | {"metadata": {"name": "there", "resourceVersion": "1"}}
    for on, request in [
        ("get configmaps", ("GET", f"{maps}/absent")),
        ("create configmaps", ("POST", maps, config_map("there"))),
        ("update configmaps", ("PUT", f"{maps}/there", stale)),
        ("get deployments", ("GET", f"/apis/apps/v1/namespaces/{kube.namespace}/deployments/web")),
    ]:
        code, real = puppet.call(*request)
        with controller.faults.fail(on, code):
            assert puppet.call(*request) == (code, real)


def test_throttling_says_when_to_retry_and_a_webhook_failure_is_internal(puppet, controller, maps):
    faults = controller.faults
    with faults.fail("list configmaps", 429), puppet.open("GET", maps) as response:
        assert (response.status, response.headers["Retry-After"]) == (429, "1")
    with faults.fail("create configmaps", message=faults.UNREACHABLE_WEBHOOK):
        message = puppet.call("POST", maps, config_map())[1]["message"]
    assert message.startswith("Internal error occurred: failed calling webhook")


def test_a_conflict_is_a_real_write_and_only_the_server_rejects(kube, puppet, controller):
    one = kube.apply(widget(size=1))
    path = f"/apis/test.example/v1/namespaces/{kube.namespace}/widgets/one"
    with controller.faults.conflict("write widgets", patch_status={"phase": "Theirs"}, times=3) as fault:
        codes = [puppet.call("PUT", path, one.read())[0] for _ in range(2)]
        codes += [puppet.call("PATCH", path, {"spec": {"size": 2}})[0]]
    assert (codes, fault.fired, fault.rejected) == ([409, 409, 200], 3, 2)
    assert one.read()["status"] == {"phase": "Theirs"}


def test_a_competing_write_that_is_refused_is_an_error(kube, puppet, controller, maps):
    kube.apply(config_map())
    with (
        pytest.raises(HarnessError, match=r"competing write was refused.*unknown field"),
        controller.faults.conflict("patch configmaps", patch={"dta": {"a": "b"}}),
    ):
        puppet.call("PATCH", f"{maps}/settings", TOUCH)


def test_only_a_write_that_succeeded_loses_its_reply(kube, puppet, controller, maps):
    settings = kube.apply(config_map())
    with controller.faults.lose_reply("patch configmaps"):
        assert puppet.call("PATCH", f"{maps}/absent", TOUCH)[0] == 404
        with pytest.raises((OSError, http.client.HTTPException)):
            puppet.call("PATCH", f"{maps}/settings", TOUCH)
    expect(settings).to_match(TOUCH, timeout=0)


@pytest.mark.parametrize(("fault", "times"), [("lose_reply", 2), ("crash_after", 1)])
def test_nth_and_times_pick_the_replies_to_lose(puppet, controller, maps, fault, times):
    answered = []
    with getattr(controller.faults, fault)("create configmaps", nth=2, times=times):
        for name in "abcd":
            with contextlib.suppress(OSError, http.client.HTTPException):
                answered.append(puppet.call("POST", maps, config_map(name))[1]["metadata"]["name"])
    assert answered == {"lose_reply": ["a", "d"], "crash_after": ["a"]}[fault]
    assert sent(controller, "create configmaps")[1].code == 201


def test_nothing_gets_through_after_a_crash_until_the_start(kube, puppet, controller, maps):
    with controller.faults.crash_after("create configmaps"), pytest.raises((OSError, http.client.HTTPException)):
        puppet.call("POST", maps, config_map("last"))
    with pytest.raises((OSError, http.client.HTTPException)):
        puppet.call("POST", maps, config_map("late"))
    assert [each.name for each in sent(controller, "create configmaps")] == ["last"]

    controller.start()
    assert puppet.call("POST", maps, config_map("late"))[0] == 201


def test_a_held_request_goes_on_when_the_block_ends(kube, puppet, controller, maps):
    with ThreadPoolExecutor() as threads:
        with controller.faults.hold("create configmaps") as held:
            reply = threads.submit(puppet.call, "POST", maps, config_map("raced"))
            held.wait()
            kube.apply(config_map("raced"))
        assert reply.result()[0] == 409


def test_delayed_events_keep_their_order(kube, controller, watch):
    with controller.faults.delay_watch("configmaps", 0.2):
        kube.apply(config_map("delayed"))
    kube.apply(config_map("prompt"))
    assert [next(watch)["object"]["metadata"]["name"] for _ in range(2)] == ["delayed", "prompt"]


def test_a_watch_fault_spares_objects_of_other_names(kube, controller, watch):
    with controller.faults.miss_events("configmaps", name="missed"):
        kube.apply_all([config_map("heard"), config_map("missed")])
        assert next(watch)["object"]["metadata"]["name"] == "heard"


def test_missed_events_end_in_410(kube, controller, watch):
    with controller.faults.miss_events("configmaps"):
        kube.apply(config_map("missed"))
    assert [(event["type"], event["object"]["code"]) for event in watch] == [("ERROR", 410)]


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda faults: faults.fail("pods"), "is not .VERB RESOURCE"),
        (lambda faults: faults.fail("make pods"), "not a verb"),
        (lambda faults: faults.fail("update pods/state"), "no subresource 'state'"),
        (lambda faults: faults.fail("get pods.apps"), "no such resource"),
        (lambda faults: faults.fail("get pods", 200), "must be one of"),
        (lambda faults: faults.fail("get pods", times=0), "times=0"),
        (lambda faults: faults.conflict("create pods"), "must be one of update, patch"),
        (lambda faults: faults.delay_watch("pods", -1), "seconds=-1"),
    ],
)
def test_a_fault_that_could_never_fire_is_refused(controller, make, error):
    with pytest.raises(HarnessError, match=error):
        make(controller.faults)


def test_a_rewound_controller_lists_the_past_only_where_it_allows_that_and_then_catches_up(kube, controller):
    old = kube.apply(config_map("old"))
    then = old.read()
    old.delete()
    kube.apply(config_map("new"))

    def names(reply):
        return {each["metadata"]["name"] for each in reply["items"]} & {"old", "new"}

    with controller.faults.rewind(then):
        puppet, maps = Client(about(kube)["kubeconfig"]), f"/api/v1/namespaces/{kube.namespace}/configmaps"
        past = puppet.call("GET", f"{maps}?resourceVersion=0")[1]
        assert (names(past), names(puppet.call("GET", maps)[1])) == ({"old"}, {"new"})
        watch = puppet.open("GET", f"{maps}?watch=1&resourceVersion={past['metadata']['resourceVersion']}")
    events = (json.loads(line) for line in watch)
    assert next(each["type"] for each in events if each["object"]["metadata"]["name"] == "old") == "DELETED"


def test_ageing_moves_each_time_in_a_status_back(cluster, kube):
    web = kube.apply(deployment(cluster, replicas=0))
    expect(web).to_have_condition("Available")
    before = web.read()["status"]["conditions"][0]["lastTransitionTime"]
    web.age(3600)
    aged = web.history()[-1].object["status"]["conditions"][0]["lastTransitionTime"]
    assert datetime.fromisoformat(before) - datetime.fromisoformat(aged) == timedelta(hours=1)
    with pytest.raises(HarnessError, match="has no time in it"):
        kube.apply(config_map()).age()
