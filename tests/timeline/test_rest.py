"""The detector of rest, on a timeline whose clock the test sets."""

import itertools
import random

import pytest

from harness.timeline.entries import Request, Step
from harness.timeline.rest import Rest
from harness.timeline.timeline import Timeline


@pytest.fixture
def timeline():
    timeline = Timeline()
    timeline.scope.add("here")
    return timeline


def write(at, code=200, resource="widgets", group="test.example", **more):
    fields = {"name": "a", "namespace": "here"} | more
    return Request("patch", resource, group, at=at, actor="controller", code=code, **fields)


def rests_at(timeline, rest, now):
    timeline.now = lambda: now
    return rest.has_come()


@pytest.mark.parametrize("seed", range(30))
def test_no_pause_in_interleaved_chains_of_retries_is_taken_for_rest(timeline, seed):
    chance, rest = random.Random(seed), Rest(timeline, lambda: False)
    tries = []
    for _ in range(chance.randint(2, 4)):
        start = chance.uniform(0, 0.1)
        tries += [start + 0.005 * 2**attempt for attempt in range(14)]
    for count, (at, following) in enumerate(itertools.pairwise(sorted(tries)), 1):
        timeline.add(write(at, 422))
        if count % 3 == 0:
            timeline.add(write(at, 409))
        assert not rests_at(timeline, rest, following), f"after {count} tries"


def test_a_write_that_fails_once_for_each_input_is_no_chain(timeline):
    rest = Rest(timeline, lambda: False)
    for at in (0, 20):
        timeline.add(Step(at, "patch", until=at))
        timeline.add(write(at + 0.1, 422))
    assert rests_at(timeline, rest, 22)


@pytest.mark.parametrize(("gap", "is_remembered"), [(1, True), (0.01, False)], ids=["a heartbeat", "a burst"])
def test_an_input_does_not_hide_a_slow_loop(timeline, gap, is_remembered):
    for beat in range(8):
        timeline.add(write(10 - gap * (7 - beat)))
    timeline.add(Step(10.1, "kubectl get", until=10.1))
    rest = Rest(timeline, lambda: False)
    assert rests_at(timeline, rest, 10.9) != is_remembered
    assert rests_at(timeline, rest, 15)


@pytest.mark.parametrize(
    ("request_", "stirs"),
    [
        (write(1), True),
        (write(1, resource="leases"), True),
        (write(1, resource="leases", group="coordination.k8s.io"), False),
        (write(1, resource="configmaps", group="", is_lock=True), False),
        (write(1, is_dry_run=True), False),
        (write(1, resource="subjectaccessreviews", group="authorization.k8s.io"), False),
        (write(1, namespace="an-earlier-tests"), False),
    ],
    ids=["a write", "a custom kind called leases", "a Lease", "an old lock", "a dry run", "a review", "out of scope"],
)
def test_what_stirs(timeline, request_, stirs):
    timeline.add(request_)
    assert rests_at(timeline, Rest(timeline, lambda: False), 1.1) != stirs


def test_a_write_on_its_way_is_not_silence(timeline):
    assert not rests_at(timeline, Rest(timeline, lambda: True), 100)
