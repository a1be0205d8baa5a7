"""Each sign by which an input is declined, and what it must not excuse. The comparisons are the faults' own."""

from dataclasses import replace

import pytest

from harness.faults import catalogue
from harness.faults.outline import Outline
from harness.faults.script import Expect
from harness.oracle import health
from harness.oracle.snapshot import UserRules
from tests.oracle.made_up import child, compared, conditions, config, pod, run, site

READY, STUCK = conditions(Ready=True), conditions(Ready=False)


def comparisons_of(fault):
    steps = catalogue.script_of(catalogue.parse(fault), Outline()).steps
    return [each.comparison for each in steps if isinstance(each, Expect)]


EDIT, TAKEN_BACK = comparisons_of("edit spec.size=2 Site/shop")
(LOST_POD,) = comparisons_of("evict_pod web-*")
(MADE_AGAIN,) = comparisons_of("recreate Site/shop")
(DOTTED_NAME,) = comparisons_of("rename dotted Site/shop")


def verdict(how, found, reference, before, **moments):
    outcome = compared(found, reference, how=how, before=before, **moments)
    return "declined" if outcome.refusal else "alarm" if outcome.findings else "pass"


def shop(size, status=None, *more, **fields):
    return run(site(**status or {"conditions": READY}), config(size=size), *more, **fields)


def after_an_edit(found, **moments):
    """From size 1 to size 2."""
    return verdict(EDIT, found, shop("2"), **{"before": shop("1")} | moments)


@pytest.mark.parametrize(
    "found",
    [
        shop("1", warnings={"Immutable": "the size can't change"}),
        shop("1", {"conditions": STUCK}),
        shop("1", {"conditions": conditions(Ready=True, Invalid=True)}),
        shop(
            "1", {"conditions": READY, "error": "no"}, rules=UserRules(declined={"Site": {"status": {"error": "no"}}})
        ),
        shop("1", rules=UserRules(runs_once=("Site",))),
    ],
    ids=["warning", "not ready", "a new condition", "the user's pattern", "runs once"],
)
def test_what_declines_an_edit(found):
    assert after_an_edit(found) == "declined"


@pytest.mark.parametrize(
    "status",
    [
        {"conditions": READY},
        {"conditions": [{"type": "Ready", "status": "True", "reason": "Refused", "message": "this can't be changed"}]},
        {"conditions": READY, "errors": 1},
        {"conditions": [{"type": "Ready", "status": "False", "observedGeneration": 1}]},
    ],
    ids=["silence", "prose", "a counter", "a condition of the last generation"],
)
def test_what_does_not_decline_an_edit(status):
    assert after_an_edit(shop("1", status)) == "alarm"


def test_an_edit_that_is_carried_out_passes_in_spite_of_a_warning():
    assert after_an_edit(shop("2", warnings={"Deprecated": "size"})) == "pass"


def test_a_warning_that_was_there_before_declines_nothing():
    warned = shop("1", warnings={"Deprecated": "size"})
    assert after_an_edit(warned, before=warned) == "alarm"


def test_a_condition_that_stays_when_the_edit_is_taken_back_only_tells_of_the_past():
    resized = shop("1", {"conditions": conditions(Ready=True, Resized=True)})
    assert after_an_edit(resized, taken_back=resized) == "alarm"


def test_turning_ready_declines_nothing():
    silent = {"url": "shop.example"}
    assert verdict(EDIT, shop("1"), shop("2", silent), shop("1", silent)) == "alarm"
    stuck = shop("1", {"conditions": STUCK}, pod("web"))
    assert verdict(LOST_POD, shop("1"), stuck, stuck) == "alarm"


@pytest.mark.parametrize(("phase", "expected"), [("Succeeded", "declined"), ("Running", "alarm")])
def test_an_object_has_ended_only_if_its_pods_have(phase, expected):
    def make(size):
        return shop(size, {"phase": "Succeeded"}, pod("web", phase=phase))

    assert verdict(EDIT, make("1"), make("2"), make("1")) == expected


def test_what_one_subject_says_excuses_nothing_of_another():
    def make(size, blog):
        return shop(size, None, site("blog", conditions=blog))

    assert verdict(EDIT, make("1", STUCK), make("2", STUCK), make("1", READY)) == "alarm"


def test_a_subject_is_held_against_its_own_earlier_state():
    def make(*pods):
        return run(site(phase="Serving"), site("blog", phase="Paused"), *pods)

    assert verdict(LOST_POD, make(), make(pod("web")), make(pod("web"))) == "alarm"


def test_a_new_object_that_gets_stuck_declines_the_edit_but_allows_no_wrong_child():
    assert verdict(EDIT, shop("1"), run(site(conditions=STUCK)), shop("1")) == "declined"
    assert verdict(EDIT, shop("1"), shop("2", {"conditions": STUCK}), shop("1")) == "alarm"


def test_going_back_is_declined_by_a_warning_and_not_by_a_condition():
    before, warning = shop("1"), {"NoDowngrade": "it stays at 2"}
    assert verdict(TAKEN_BACK, shop("2", warnings=warning), before, before) == "declined"
    assert verdict(TAKEN_BACK, shop("2", {"conditions": STUCK}), before, before) == "alarm"
    about_the_edit = shop("2", warnings=warning)
    assert verdict(TAKEN_BACK, about_the_edit, before, before, previous=about_the_edit) == "alarm"


def test_a_claim_that_has_grown_cannot_go_back_and_one_that_never_grew_is_an_alarm():
    def make(size):
        return run(site(), child("PersistentVolumeClaim", "data", spec={"resources": {"requests": {"storage": size}}}))

    assert verdict(TAKEN_BACK, make("2Gi"), make("1Gi"), make("1Gi")) == "declined"
    assert verdict(EDIT, make("1Gi"), make("2Gi"), make("1Gi")) == "alarm"


def members(*flags):
    return {"members": [{"name": f"db-{number}"} | each for number, each in enumerate(flags)]}


@pytest.mark.parametrize(
    ("was", "now", "expected"),
    [
        ({"phase": "Healthy"}, {"phase": "Degraded"}, "declined"),
        ({"conditions": READY}, {"conditions": STUCK}, "declined"),
        ({"steps": {"db": {"phase": "Running"}}}, {"steps": {"db": {"phase": "Failed"}}}, "declined"),
        ({"ready": True}, {"ready": False}, "declined"),
        ({"ready": True, "size": 1}, {"size": 1}, "declined"),
        (members({"up": True}, {"up": True}), members({"up": True}, {"up": False}), "declined"),
        (members({"primary": True}, {}), members({}, {"primary": True}), "alarm"),
        (members({"state": "Leads"}, {"state": "Follows"}), members({"state": "Follows"}, {"state": "Leads"}), "alarm"),
        ({"conditions": READY, "routed": True}, {"conditions": READY}, "alarm"),
        ({"phase": "Healthy", "failures": 0}, {"phase": "Healthy", "failures": 1}, "alarm"),
        ({"message": "2 ready"}, {"message": "a pod has failed"}, "alarm"),
    ],
)
def test_a_pod_that_is_not_replaced(was, now, expected):
    before = run(site(**was), pod("web"))
    assert verdict(LOST_POD, run(site(**now)), before, before) == expected


def test_a_status_may_not_go_on_naming_a_pod_that_has_gone():
    def web(suffix, **more):
        return pod(f"web-{suffix}", {"generateName": "web-"}, **more)

    before = run(site(leader="web-bcdfg"), web("bcdfg"))
    pods = web("bcdfg", is_gone=True), web("hjklm")
    assert verdict(LOST_POD, run(site(leader="web-bcdfg"), *pods), before, before, previous=before) == "alarm"
    assert verdict(LOST_POD, run(site(leader="web-hjklm"), *pods), before, before, previous=before) == "pass"


def test_a_warning_does_not_excuse_a_lost_pod():
    before = shop("1", None, pod("web"))
    assert verdict(LOST_POD, shop("1", warnings={"PodLost": "web"}), before, before) == "alarm"


def test_once_all_is_back_the_status_must_say_so():
    before = shop("1", None, pod("web"))
    assert verdict(LOST_POD, shop("1", {"conditions": STUCK}, pod("web")), before, before) == "alarm"


def test_making_an_object_again_is_declined_only_if_its_last_edit_was():
    stuck = run(site(conditions=STUCK), warnings={"Locked": "the name is taken"})
    assert verdict(MADE_AGAIN, stuck, shop("1"), shop("1")) == "alarm"
    assert verdict(MADE_AGAIN, shop("2"), shop("1", {"conditions": STUCK}), shop("1")) == "declined"


def test_a_name_may_be_refused_but_not_by_a_child_that_the_server_refuses_for_ever():
    said_no = run(site("shop.a", conditions=STUCK))
    assert verdict(DOTTED_NAME, said_no, shop("1"), shop("1")) == "declined"
    failing = replace(said_no, troubles=("the server refuses to create services",))
    assert verdict(DOTTED_NAME, failing, shop("1"), shop("1")) == "alarm"


@pytest.mark.parametrize(
    ("snapshot", "ailments"),
    [
        (shop("1", None, pod("web"), pod("migrate", phase="Succeeded")), []),
        (shop("1", writes=0), ["the controller has not acted on it"]),
        (shop("1", {"conditions": STUCK}), ["its condition Ready is False"]),
        (shop("1", None, pod("web", phase="Pending")), ["Pod/web is Pending and not Ready"]),
        (shop("1", None, pod("web", phase="Pending", of="blog")), []),
        (shop("1", troubles=("nothing answers",)), ["nothing answers"]),
        (shop("1", {"conditions": STUCK}, rules=UserRules(healthy={"Site": {"kind": "Site"}})), []),
    ],
)
def test_health(snapshot, ailments):
    assert health.ailments(snapshot, snapshot.subjects[0]) == ailments
