"""Swept by test_sweeping.py. No test here looks at what the controller made: that is left to the sweep."""

import itertools
import signal

import pytest

from harness import expect
from harness.errors import Breakdown
from harness.search import runner
from harness.timeline.entries import Disturbance
from tests.support.copier import COPIER
from tests.support.objects import config_map, widget

runner.LONG_QUIET = 0.1  # each test waits for the controller's last word
turns = itertools.cycle(["odd", "even"])


@pytest.fixture
def release():
    return COPIER


@pytest.fixture
def copy(kube, controller):
    def copy(habit, timeout=None):
        kube.apply(widget(habit, size=1))
        expect(kube.list("Event")).to_have_count(1, timeout=timeout)

    return copy


@pytest.mark.parametrize("habit", ["fragile"])
def test_exit(copy, habit):
    copy(habit)


@pytest.mark.harness_waive(fault="crash_after create configmaps", reason="known")
def test_hasty(copy):
    copy("hasty")


def test_unstable_and_sluggish(kube, copy):
    kube.apply(config_map(turn=next(turns)))
    copy("sluggish", timeout=4)


@pytest.mark.harness_ignore("ConfigMap data.trouble", reason="it is meant for people")
def test_talkative(copy):
    copy("talkative")


def test_correct(copy):
    assert signal.getsignal(signal.SIGINT) is not signal.SIG_IGN  # or the end of a budget could not stop it
    copy("plain")


def test_breakdown(copy, _harness_run):
    copy("plain")
    if _harness_run.recording.timeline.of(Disturbance):
        raise Breakdown("etcd has ended")


def test_broken(controller):
    assert 1 + 1 == 3


def test_idle(controller):
    pass


def test_no_controller():
    pass
