"""When a process may write, from the order of the writes to its lock."""

from harness.checks.leader import Terms
from harness.timeline.entries import Lifecycle, Request, Write


def renewal(at, actor, code=200, kind=Request):
    lease = {"group": "coordination.k8s.io", "resource": "leases", "namespace": "system", "name": "lock"}
    return kind(verb="update", at=at, actor=actor, code=code, **lease)


def after(*entries, first_holders=()):
    terms = Terms({each: ["/apis/coordination.k8s.io/v1/namespaces/system/leases/lock"] for each in first_holders})
    for entry in entries:
        terms.note(entry)
    return terms


def test_a_lock_from_an_earlier_test_holds_until_the_process_starts_anew():
    assert after(first_holders=["a"]).may_write("a", 0)
    assert not after(first_holders=["a"]).may_write("b", 0)
    assert not after(Lifecycle(1, "start", "a"), first_holders=["a"]).may_write("a", 2)


def test_the_loser_of_a_race_holds_nothing():
    terms = after(renewal(1, "a"), renewal(1, "b", code=409))
    assert terms.may_write("a", 100)
    assert not terms.may_write("b", 2)


def test_a_takeover_leaves_time_for_a_write_in_flight():
    terms = after(renewal(1, "a"), renewal(20, "b"), first_holders=["a"])
    assert terms.may_write("a", 20.5)
    assert not terms.may_write("a", 22)
    assert terms.may_write("b", 22)


def test_a_holder_gets_time_to_notice_that_the_test_took_its_lock():
    taken = [renewal(1, "a"), renewal(2, "test", kind=Write)]
    assert after(*taken).may_write("a", 12)
    assert not after(*taken).may_write("a", 18)
    assert after(*taken, renewal(4, "a")).may_write("a", 18)


def test_a_lock_from_an_earlier_test_is_lost_in_a_takeover_though_it_was_never_renewed():
    assert not after(renewal(20, "b"), first_holders=["a"]).may_write("a", 22)


def test_a_process_that_has_ended_holds_nothing():
    assert after(renewal(1, "a")).held_by("a")
    assert not after(renewal(1, "a"), Lifecycle(2, "kill", "a")).held_by("a")
