"""`calm`: no panic or data race in the log. controller-runtime, for one, survives a panic and only logs it."""

import re

from harness.api.discovery import NAMESPACES
from harness.checks.evidence import Evidence, Finding
from harness.errors import HarnessError
from harness.timeline.crashes import crash_in
from harness.timeline.rows import controller_log

__tracebackhide__ = True

_LINES_SHOWN = 8
_WIDTH = 300


def check(evidence: Evidence) -> list[Finding]:
    timeline = evidence.timeline
    # A reused controller may still be at work in an earlier test's namespace.
    elsewhere = [each.name for each in timeline.latest(NAMESPACES) if not timeline.scope.admits(each.name)]
    lines = controller_log(timeline)
    findings: dict[str, Finding] = {}
    for index, line in enumerate(lines):
        what = crash_in(line.text, (lines[later].text for later in range(index + 1, len(lines))))
        if what and what not in findings and not _names_any(line.text, elsewhere):
            following = [each for each in lines[index : index + 100] if each.actor == line.actor]
            details = [each.text[:_WIDTH] for each in following[:_LINES_SHOWN]]
            findings[what] = Finding(f"the controller logged {what}", details, line.at)
    if not findings and timeline.log_overflowed:
        raise HarnessError(
            "The controller's log passed its size limit, so `calm` cannot judge it. Lower the log level, or waive it."
        )
    return list(findings.values())


def _names_any(text: str, namespaces: list[str]) -> bool:
    return not set(re.findall(r"[-a-z0-9]+", text)).isdisjoint(namespaces)
