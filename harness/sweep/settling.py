"""Waits for the end of a run: the fault is over, nothing moves, and more time would change nothing."""

from harness.faults.rival import Rival
from harness.faults.windows import Window
from harness.proxy.rules import Rule
from harness.run.testrun import TestRun
from harness.sweep.baseline import Baseline, Observation
from harness.sweep.observer import Observer

__tracebackhide__ = True

# Quiet is not finished. A clean run has nothing else to go by, so it outwaits the usual pause of one second.
CLEAN_QUIET, CASE_QUIET = 1.5, 1


def settle(
    test_run: TestRun, observer: Observer, rule: Rule | None, baseline: Baseline | None, recovery: float
) -> tuple[Observation, list[str]]:
    """How the run ended, and how that differs from the clean runs. A wrong state gets `recovery` to heal."""
    timeline = test_run.recording.timeline
    looked_at, observation, problems = -1.0, Observation({}), list[str]()

    def look() -> bool:
        nonlocal observation, problems
        test_run.evidence.catch_up()
        observation = observer.observe()
        lasting = rule.complaints() if isinstance(rule, Rival) else []
        if baseline:
            lasting += baseline.surplus(observation)
            problems = lasting + baseline.differences(observation)
        return bool(lasting) or not problems

    def is_done() -> bool:
        nonlocal looked_at
        test_run.supervisor.reviver.wait()
        if test_run.supervisor.is_running and isinstance(rule, Window) and rule.fired and not rule.is_over():
            return False
        moved_at, quiet = observer.last_move(), CASE_QUIET if rule and rule.fired else CLEAN_QUIET
        if timeline.now() - moved_at < quiet or moved_at == looked_at:
            return False
        looked_at = moved_at
        return look() and observer.last_move() == moved_at  # catching up may have brought news

    if timeline.death_was_told:  # the test knows, and chose to end so
        timeline.death = None
    if not timeline.wait(is_done, CLEAN_QUIET + recovery, poll=0.05):
        look()
    return observation, problems
