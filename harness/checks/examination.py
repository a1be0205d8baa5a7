"""Runs the general checks at the end of a test, in an order in which a cause comes before its effects."""

from collections.abc import Callable, Collection, Iterator

from harness.checks import (
    accepted,
    calm,
    clean,
    generation,
    kept,
    leader,
    permitted,
    quiet,
    restartable,
    steady,
    truthful,
    undisturbed,
)
from harness.checks.evidence import Evidence, Violation
from harness.errors import CheckFailed, HarnessError
from harness.host import loop
from harness.timeline.entries import HARNESS

__tracebackhide__ = True

# These judge what has happened. The others give the controller time to put the matter right.
NEED_NO_PATIENCE = frozenset({"calm", "leader", "steady", "kept", "undisturbed", "restartable", "truthful"})

_FIRST_LOOK = 2  # only `quiet` waits out a controller that never rests
_MOST_FINDINGS = 8
_ORDER: list[tuple[str, Callable[[Evidence], list[Violation]]]] = [
    ("calm", calm.check),
    ("permitted", permitted.check),
    ("leader", leader.check),
    ("accepted", accepted.check),
    ("quiet", quiet.check),
    ("generation", generation.check),
    ("steady", steady.check),
    ("kept", kept.check),
    ("undisturbed", undisturbed.check),
    ("restartable", restartable.check),
    ("truthful", truthful.check),
    ("clean", clean.check),  # it deletes what the others look at
    ("permitted", permitted.check_roles),  # cleaning up takes permissions of its own
    ("calm", calm.check),  # and runs code of its own
]


def examine(evidence: Evidence, names: Collection[str]) -> None:
    """Raises CheckFailed for the first check that finds something."""
    with evidence.timeline.step("run the general checks", "check", HARNESS):
        for name, violations in violations_of(evidence, names):
            raise _failure(evidence, name, violations)


def violations_of(evidence: Evidence, names: Collection[str]) -> Iterator[tuple[str, list[Violation]]]:
    """Of each check that finds something, with its name."""
    _revive(evidence)
    evidence.rest().wait(min(_FIRST_LOOK, evidence.patience))
    evidence.catch_up()
    for name, check in _ORDER:
        if name in names:
            violations = check(evidence)
            evidence.timeline.check()
            if violations:
                yield name, violations


def waiver_for(name: str) -> str:
    return f'@pytest.mark.harness_waive("{name}", reason="...")'


def _revive(evidence: Evidence) -> None:
    """End the faults, and start a controller that is down, since its silence would prove nothing."""
    loop.call(evidence.supervisor.proxy.clear)
    loop.run(evidence.supervisor.proxy.drain())
    evidence.supervisor.reviver.wait()
    if not evidence.supervisor.rendered:
        raise HarnessError(
            "The general checks need the controller, and an upgrade that failed has left none installed. "
            "Upgrade to a release that works, or waive them."
        )
    if not evidence.supervisor.is_running:
        evidence.supervisor.was_disturbed = True
        evidence.timeline.death = None
        try:
            evidence.supervisor.start()
        except HarnessError as error:
            error.add_note("The general checks need it running. If it is meant to stay down, waive them.")
            raise


def _failure(evidence: Evidence, name: str, findings: list[Violation]) -> CheckFailed:
    first, *others = findings[:_MOST_FINDINGS]
    lines = [*first.details, *(line for each in others for line in (f"also, {each.headline}", *each.details))]
    if len(findings) > _MOST_FINDINGS:
        lines.append(f"and {len(findings) - _MOST_FINDINGS} more")
    lines.append(f"if that is as meant: {waiver_for(name)}")
    at = evidence.timeline.now() if first.at is None else first.at
    failure = CheckFailed(str(evidence.recording.failure(f"Check `{name}` failed: {first.headline}", lines, at)))
    failure.check, failure.at = name, at
    return failure
