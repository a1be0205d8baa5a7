"""`calm`: no panic or data race in the log. controller-runtime, for one, survives a panic and only logs it."""

import re

from harness.api.discovery import NAMESPACES
from harness.checks.evidence import Evidence, Violation
from harness.errors import HarnessError
from harness.timeline.crashes import crashes_in
from harness.timeline.entries import LogLine
from harness.timeline.rows import controller_log
from harness.timeline.timeline import Timeline

__tracebackhide__ = True

_LINES_SHOWN = 8
_WIDTH = 300


def check(evidence: Evidence) -> list[Violation]:
    timeline = evidence.timeline
    # A reused controller may still be at work in an earlier test's namespace.
    elsewhere = [each.name for each in timeline.latest(NAMESPACES) if not timeline.scope.admits(each.name)]
    findings: dict[str, Violation] = {}
    for lines in logs_of(timeline):
        for crash in crashes_in([each.text for each in lines]):
            first, about = lines[crash.index], crash.function or crash.what
            if about not in findings and not _names_any(first.text, elsewhere):
                details = [each.text[:_WIDTH] for each in lines[crash.index : crash.index + _LINES_SHOWN]]
                findings[about] = Violation(f"the controller logged {crash}", details, first.at, about)
    if not findings and timeline.log_overflowed:
        raise HarnessError(
            "The controller's log passed its size limit, so `calm` cannot judge it. Lower the log level, or waive it."
        )
    return list(findings.values())


def logs_of(timeline: Timeline) -> list[list[LogLine]]:
    """One for each of the controller's processes."""
    logs: dict[str, list[LogLine]] = {}
    for line in controller_log(timeline):
        logs.setdefault(line.actor, []).append(line)
    return list(logs.values())


def _names_any(text: str, namespaces: list[str]) -> bool:
    return not set(re.findall(r"[-a-z0-9]+", text)).isdisjoint(namespaces)
