"""`accepted`, `calm`, `steady` and `leader` each catch a planted bug, and are silent on its fix."""

import pytest

from harness import expect
from tests.support.objects import widget
from tests.support.reporter import reporter

BUGS = {
    "drops-a-refused-write": ("accepted", "the server never accepts patch widgets one"),
    "loses-a-thread": ("calm", "logged an exception that nothing caught"),
    "restamps-conditions": ("steady", "stayed True, but its lastTransitionTime moved"),
    "ignores-the-lease": ("leader", "writes while it holds no leader lock"),
    "has-a-lease-of-its-own": ("leader", "hold different leader locks, and both write one object"),
}
NEW_CHECKS = [check for check, _ in BUGS.values()]


@pytest.fixture
def bug():
    return None


@pytest.fixture
def release(bug):
    return reporter(bug, replicas=2 if bug is None or BUGS[bug][0] == "leader" else 1)


def resize(one, size):
    one.patch({"spec": {"size": size}})
    expect(one).to_have_condition("Ready")


@pytest.fixture
def one(kube, controller):
    one = kube.apply(widget(size=1))
    expect(one).to_have_condition("Ready")
    resize(one, 2)
    return one


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_found_by_its_check_alone(checks, one, bug):
    check, complaint = BUGS[bug]
    checks.are_silent(*(other for other in NEW_CHECKS if other != check))
    assert complaint in checks.complaint(check)


def test_a_correct_controller(checks, one):
    checks.are_silent(*NEW_CHECKS)


def test_a_killed_leader_hands_over(controller, checks, one):
    controller.leader.kill()
    resize(one, 3)
    checks.are_silent(*NEW_CHECKS)
