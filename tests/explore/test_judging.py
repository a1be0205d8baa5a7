"""When an edited object may differ from a new one, and the order in which an exploration takes its cases."""

from collections import Counter
from types import SimpleNamespace

import pytest

from harness.explore.itinerary import Itinerary
from harness.explore.scripts import scripts_of
from harness.explore.visit import Specimen
from harness.faults.catalogue import FaultSpec
from harness.faults.edit import Edit
from harness.faults.edit_signs import Resting, loop, varying, why_not_comparable
from harness.faults.editing import EditField
from harness.faults.world.survey import Picture
from harness.search.edits.planning import PlannedEdit
from harness.search.samples import Candidate
from harness.sweep.baseline import Observation
from harness.sweep.exchange import Done
from harness.sweep.results import Result
from harness.timeline.entries import Request
from harness.timeline.timeline import Timeline

BOTH = ["Deployment/a", "Ingress/a"]


def resting(children, complaints=(), troubles=(), phase="Open"):
    picture = Picture({title: ["exists"] for title in children}, Counter(), {"Shop/a": {"phase": phase}})
    return Resting(0, picture, {}, set(complaints), set(troubles))


@pytest.mark.parametrize(
    ("edit", "edited", "fresh", "why"),
    [
        ("spec.ingress-", resting(BOTH), resting(BOTH[:1]), ""),
        ("spec.ingress-", resting(BOTH), resting([]), ""),
        ("spec.size=1", resting(BOTH, ["Warning cannot shrink"]), resting(BOTH), "said so"),
        ("spec.size=1", resting(BOTH), resting(BOTH[:1], troubles=["create ingresses: invalid"]), "can't serve"),
        ("spec.secret-", resting(BOTH), resting(BOTH[:1], phase="Pending"), "doesn't get as far"),
        ("spec.paused=true", resting(BOTH), resting([]), "leaves the object alone"),
        ('spec.issuer="explored"', resting(BOTH), resting(BOTH[:1]), "may be waiting"),
    ],
)
def test_a_child_that_stays_is_excused_only_for_a_reason(edit, edited, fresh, why):
    found = why_not_comparable(Edit.parse(edit), resting(BOTH), edited, fresh)

    assert why in found and bool(found) == bool(why)


@pytest.mark.parametrize(("code", "is_a_loop"), [(201, True), (422, False)])
def test_the_status_writes_of_a_pass_that_is_retried_are_no_loop(code, is_a_loop):
    timeline = Timeline()
    timeline.scope.add("here")
    timeline.now = lambda: 15
    where = {"name": "a", "namespace": "here", "actor": "controller"}
    for at in (0, 1, 3, 6, 11, 14.9):
        timeline.add(Request("create", "services", "", at=at, code=code, **where))
        for _ in range(4):
            timeline.add(Request("patch", "shops/status", "test.example", at=at, code=200, **where))
    supervisor = SimpleNamespace(proxy=SimpleNamespace(is_writing=lambda: False))

    assert bool(loop(SimpleNamespace(timeline=timeline, supervisor=supervisor, recovery=15), 0)) == is_a_loop


def test_what_differs_between_two_new_objects_varies_by_itself():
    first = {"Secret/a": ["exists"], "Secret/a data.key": ["x"], "Secret/a type": ["Opaque"], "Job/x": ["exists"]}

    assert varying(first, first | {"Secret/a data.key": ["y"], "Job/y": ["exists"]}) == {"Secret/a data.key", "Job"}


def test_edits_come_early_and_often_and_a_fault_goes_to_the_shortest_test_that_has_it():
    edits = [PlannedEdit(Edit(("spec", "size"), size), "spec.size", 0) for size in range(6)]
    candidate = Candidate("a.yaml", "given", {"kind": "Shop", "metadata": {"name": "a"}})
    scripts = scripts_of([Specimen(candidate, "Shop/a", is_served=True, edits=edits)])
    itinerary = Itinerary(scripts, ("edit", "fail"), (1, 1), [])
    itinerary.add_tests(f"x.py::{each.name}" for each in scripts)

    taken = []
    while itinerary.waiting():
        case = itinerary.take().case
        actions = {"create pods": 1} | ({"delete pods": 1} if "deleted" in case.test else {})
        itinerary.finish(case, Done([], [] if case.fault else [Observation({}, actions=actions)]))
        if case.fault:
            itinerary.results[case] = Result(case.test, case.fault, "pass", "", "", 0)
        taken.append((case.test.removeprefix("x.py::test_shop_a"), case.fault.removesuffix(" Shop/a")))

    sizes = [("", f"edit spec.size={size}") for size in range(6)]
    longer = [("_is_deleted", ""), *sizes[3:], ("_is_deleted", "fail delete pods #1")]
    assert taken == [("", ""), *sizes[:3], ("", "fail create pods #1"), *longer]


@pytest.mark.parametrize(
    ("edit", "is_judged"),
    [
        ('spec.deletionPolicy="Orphan"', False),
        ("spec.storage.keepAfterDelete=true", False),
        ('spec.backup={"reclaimPolicy":"Retain"}', False),
        ("spec.paused=true", False),
        ("spec.ingress={}", True),
        ("spec.keepalive=30", True),
    ],
)
def test_clean_does_not_judge_an_edit_that_asks_for_things_to_stay(edit, is_judged):
    fault = EditField(FaultSpec.parse(f"edit {edit} Shop/a"), None)

    assert ("clean" not in fault.idle_checks) == is_judged
