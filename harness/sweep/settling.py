"""Waits for the end of a run: the fault is over, nothing moves, and more time would change nothing."""

from harness.leases.lease import Lease
from harness.proxy.rules import Rule
from harness.sweep.baseline import Baseline, Observation
from harness.sweep.rival import Rival
from harness.sweep.windows import Window
from harness.sweep.witness import Witness

__tracebackhide__ = True

# Quiet is not finished. A clean run has nothing else to go by, so it outwaits the usual pause of one second.
CLEAN_QUIET, CASE_QUIET = 1.5, 1


def settle(
    lease: Lease, witness: Witness, rule: Rule | None, baseline: Baseline | None, recovery: float
) -> tuple[Observation, list[str]]:
    """How the run ended, and how that differs from the clean runs. A wrong state gets `recovery` to heal."""
    timeline = lease.scene.timeline
    looked_at, observation, problems = -1.0, Observation({}), list[str]()

    def look() -> bool:
        nonlocal observation, problems
        lease.evidence.catch_up()
        observation = witness.observe()
        lasting = rule.complaints() if isinstance(rule, Rival) else []
        if baseline:
            lasting += baseline.surplus(observation)
            problems = lasting + baseline.differences(observation)
        return bool(lasting) or not problems

    def is_done() -> bool:
        nonlocal looked_at
        lease.supervisor.reviver.wait()
        if lease.supervisor.is_running and isinstance(rule, Window) and rule.fired and not rule.is_over():
            return False
        moved_at, quiet = witness.last_move(), CASE_QUIET if rule and rule.fired else CLEAN_QUIET
        if timeline.now() - moved_at < quiet or moved_at == looked_at:
            return False
        looked_at = moved_at
        return look() and witness.last_move() == moved_at  # catching up may have brought news

    if timeline.death_was_told:  # the test knows, and chose to end so
        timeline.death = None
    if not timeline.wait(is_done, CLEAN_QUIET + recovery, poll=0.05):
        look()
    return observation, problems
