"""Waits for the end of a run: the fault is over, nothing moves, and more time would change nothing."""

from harness.faults.base import CaseFault
from harness.faults.world.stage import QUIET, Stage
from harness.sweep.baseline import Baseline, Observation
from harness.sweep.observer import Observer
from harness.timeline.entries import Lifecycle, Request
from harness.timeline.rest import Rest

__tracebackhide__ = True

# Quiet is not finished. A clean run has nothing else to go by, so it outwaits the usual pause of one second.
CLEAN_QUIET = 1.5


def settle(
    stage: Stage, observer: Observer, fault: CaseFault | None, baseline: Baseline | None
) -> tuple[Observation, list[str]]:
    """How the run ended, and how that differs from the clean runs. A wrong state gets its time to heal."""
    timeline, supervisor = stage.timeline, stage.supervisor
    rest = Rest(timeline, supervisor.proxy.is_writing, QUIET if fault and fault.has_fired else CLEAN_QUIET)
    looked_at = -1.0
    observation = Observation({})
    problems: list[str] = []

    def look() -> bool:
        """Whether more time would change nothing."""
        nonlocal observation, problems
        supervisor.cluster.catch_up()
        observation = observer.observe()
        lasting = fault.complaints() if fault else []
        problems = lasting
        if baseline:
            if not fault or fault.spares_the_way:
                lasting = lasting + baseline.surplus(observation)
            problems = lasting + baseline.differences(observation)
        return bool(lasting) or not problems

    def is_done() -> bool:
        nonlocal looked_at
        supervisor.reviver.wait()
        if fault and supervisor.is_running and not fault.is_over():
            rest.from_now()
        if not rest.has_come() or rest.last_stir == looked_at:
            return False
        looked_at = rest.last_stir
        return look() and rest.has_come() and rest.last_stir == looked_at  # catching up may have brought news

    if timeline.death_was_told:  # the test knows, and chose to end so
        timeline.death = None
    if not timeline.wait(is_done, CLEAN_QUIET + stage.recovery, poll=0.05):
        look()
    return observation, problems


def missed_chance(stage: Stage) -> str:
    """Why the controller may simply not have had its turn yet, if the record shows a reason."""
    timeline, more = stage.timeline, "Give it longer with --harness-recovery=SECONDS"
    starts = [
        index for index, each in enumerate(timeline.entries) if isinstance(each, Lifecycle) and each.event == "start"
    ]
    since_start = timeline.of(Request, starts[-1]) if starts and starts[-1] > stage.start else []
    locks = [each for each in since_start if each.is_chatter and each.plural != "events"]
    if len(locks) > 1 and not any(each.stores and each.has_succeeded for each in locks):
        return f"Since its restart, the controller has been waiting for its leader lock. {more}."
    writes = [each for each in timeline.of(Request, stage.start) if each.is_write]
    if writes and not writes[-1].has_succeeded:
        silence = timeline.now() - writes[-1].at
        return (
            f"Its last write failed, {silence:.0f} s before. If it is still backing off: {more.lower()[0]}{more[1:]}."
        )
    return ""
