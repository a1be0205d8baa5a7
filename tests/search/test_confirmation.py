"""From the runs of a case to its verdict. The runs are made up, and each story must use all of its own."""

import uuid
from dataclasses import replace

import pytest

from harness.faults.catalogue import parse
from harness.faults.spec import END
from harness.oracle.findings import Finding
from harness.oracle.snapshot import CREATED, Recorded, Snapshot
from harness.search.confirmation import Confirmation
from harness.search.runs import Run
from harness.timeline.entries import CONTROLLER

FAULT = parse("fail create configmaps")


def ending(created=1, mode="plain"):
    made = []
    for number in range(created):
        meta = {"name": "copy", "namespace": "here", "uid": str(uuid.uuid4())}
        content = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": meta, "data": {"mode": mode}}
        made.append(Recorded(content, CONTROLLER, is_gone=number < created - 1, acts=(CREATED,)))
    return Run(has_passed=True, endings={END: Snapshot("here", tuple(made))})


RIGHT, FAILS = ending(), Run(failure=Finding("fails here", "wrong"))
RUNS = {
    "passes": RIGHT,
    "fails": FAILS,
    "fails elsewhere": Run(failure=Finding("fails there", "wrong")),
    "differs": ending(mode="other"),
    "is late": replace(RIGHT, lateness="late"),
    "misses": replace(RIGHT, not_reached="too few"),
    "fails unfired": replace(FAILS, not_reached="too few"),
    "breaks down": Run(breakdown="etcd has ended"),
    "misses reused": replace(RIGHT, not_reached="too few", has_reused=True),
    "fails reused": replace(FAILS, has_reused=True),
    "skips": Run(),
    "makes more": ending(created=2),
    "clean": RIGHT,
    "clean but other": ending(mode="other"),
    "clean but fails": FAILS,
    "clean but fails reused": replace(FAILS, has_reused=True),
    "clean reused": replace(RIGHT, has_reused=True),
    "unhurried": RIGHT,
    "unhurried makes more": ending(created=2),
}


class Story:
    """Plays the runs that are asked for."""

    def __init__(self, names, is_crowded):
        self.names, self._is_crowded, self._is_eased = names, is_crowded, False

    def run(self, attempt):
        name = self.names.pop(0)
        assert self._is_eased or attempt.label != "again"
        assert (not attempt.fault) == name.startswith(("clean", "unhurried"))
        assert bool(attempt.script.at_each_checkpoint) == name.startswith("unhurried")
        return RUNS[name]

    def ease_the_load(self, suspicion=None, *, only_if_crowded=False):
        self._is_eased |= self._is_crowded or not only_if_crowded
        return self._is_crowded


@pytest.mark.parametrize(
    ("runs", "is_crowded", "verdict"),
    [
        ("passes", True, "pass"),
        ("misses", True, "not-reached"),
        ("skips", False, "not-reached"),
        ("fails unfired, clean, passes", True, "unstable"),
        ("fails unfired, clean, fails unfired, clean, fails unfired", True, "unstable"),
        ("is late", False, "slow"),
        ("is late, passes", True, "pass"),
        ("is late, is late", True, "slow"),
        ("is late, fails, clean, fails", True, "alarm"),
        ("breaks down, breaks down", False, "error"),
        ("breaks down, passes", False, "pass"),
        ("breaks down, fails, clean, fails", False, "alarm"),
        ("fails, clean, breaks down", False, "error"),
        ("misses reused, passes", False, "pass"),
        ("fails reused, clean, fails", False, "alarm"),
        ("fails reused, clean, passes, clean, clean but fails reused", False, "pass"),
        ("fails reused, clean, passes, clean, clean reused", False, "unstable"),
        ("fails, clean, fails", True, "alarm"),
        ("fails, clean, passes", True, "unstable"),
        ("fails, clean, misses", False, "unstable"),
        ("fails, clean, fails elsewhere, clean, passes", False, "unstable"),
        ("fails, clean but fails, fails, clean, fails", False, "unstable"),
        ("differs, clean, differs", False, "alarm"),
        ("differs, clean but other, differs", False, "pass"),
        ("makes more, unhurried, makes more", False, "alarm"),
        ("makes more, unhurried makes more, makes more", False, "pass"),
    ],
)
def test_an_alarm_needs_a_second_run_at_ease_and_a_pass_needs_a_fault_that_fired(runs, is_crowded, verdict):
    story = Story(runs.split(", "), is_crowded)

    judgement = Confirmation(story, (RIGHT,) * 3).verdict_on(FAULT).judgement

    assert judgement.verdict == verdict
    assert not story.names


@pytest.mark.parametrize(
    ("created", "told"), [(3, []), (9, ["ConfigMap/copy: 9 created, where the clean runs have 3"])]
)
def test_clean_runs_that_vary_in_a_count_allow_no_more_than_the_most_of_them(monkeypatch, created, told):
    monkeypatch.setitem(RUNS, "makes more", ending(created))
    story = Story(["makes more", "unhurried", "makes more"], False)

    judgement = Confirmation(story, (RIGHT, RIGHT, ending(3))).verdict_on(FAULT).judgement

    assert [each.message for each in judgement.findings] == told
