"""Swept by test_sweeping.py. No test here looks at what the controller made: that is left to the sweep."""

import itertools
import sys

import pytest

from harness import Release, expect
from harness.errors import Breakdown
from harness.sweep import settling
from harness.timeline.entries import Disturbance
from tests.support.objects import widget
from tests.support.puppet import FOLDER

settling.CLEAN_QUIET = settling.QUIET = 0.1  # each test waits for the controller's last word
turns = itertools.count()


@pytest.fixture
def release(pytestconfig):
    command = [sys.executable, "-m", "tests.sweep.copier"]
    return Release([FOLDER, "events.yaml"], command=command, env={"PYTHONPATH": str(FOLDER.parents[2])})


@pytest.fixture
def copy(kube, controller):
    def copy(habit, size=1, timeout=None):
        kube.apply(widget(habit, size=size))
        expect(kube.list("Event")).to_have_count(1, timeout=timeout)

    return copy


@pytest.mark.parametrize("habit", ["fragile"])
def test_correct(copy, habit):
    copy(habit)


@pytest.mark.harness_waive(fault="crash_after create configmaps", reason="known")
def test_hasty(copy):
    copy("hasty")


def test_unstable_and_sluggish(copy):
    copy("sluggish", size=next(turns) % 2, timeout=4)


@pytest.mark.harness_ignore("ConfigMap data.trouble", reason="it is meant for people")
def test_talkative(copy):
    copy("talkative")


def test_breakdown(copy, _harness_run):
    copy("fragile")
    if _harness_run.recording.timeline.of(Disturbance):
        raise Breakdown("etcd has ended")


def test_broken(controller):
    assert 1 + 1 == 3


def test_idle(controller):
    pass


def test_no_controller():
    pass
