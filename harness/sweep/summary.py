"""A sweep's last words, for a terminal and for a CI job: what needs looking at, grouped by cause, and the counts."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from harness.faults.catalogue import KINDS
from harness.sweep.plan import Case
from harness.sweep.results import ALARM, ERROR, NOT_REACHED, PASS, SLOW, UNSTABLE, VERDICTS, Result, by_cause

_MOST_LISTED = 5
_MOST_IN_MARKDOWN = 50  # GitHub drops a job's summary that is over 1 MiB


@dataclass(frozen=True)
class Summary:
    results: Sequence[Result]
    left_out: Mapping[str, Sequence[Case]] = field(default_factory=dict)  # by the reason
    passed_over: Mapping[str, int] = field(default_factory=dict)  # numbers of tests, by the reason
    remarks: Sequence[str] = ()

    @property
    def cases(self) -> list[Result]:
        return [each for each in self.results if each.fault]

    def findings(self) -> list[list[Result]]:
        """Each is the results of one cause. The gravest come first."""
        return [group for verdict in (ALARM, UNSTABLE, ERROR, SLOW) for group in by_cause(self.results, verdict)]

    def by_kind(self) -> dict[str, list[Result]]:
        kinds: dict[str, list[Result]] = {kind: [] for kind in KINDS}
        for result in self.cases:
            kinds.setdefault(result.case.kind, []).append(result)
        return {kind: results for kind, results in kinds.items() if results}

    def headline(self) -> str:
        counts = Counter(each.word for each in self.cases)
        words = [word for word in (*VERDICTS, "waived") if counts[word] or word not in (ERROR, "waived")]
        tally = ", ".join(f"{counts[word]} {word}" for word in words)
        return f"{many(len(self.cases), 'case')} in {many(len({each.test for each in self.cases}), 'test')}: {tally}"

    def notes(self) -> Iterator[str]:
        """What was not tried, or proved nothing."""
        yield from self.remarks
        missed = [each.case for each in self.cases if each.verdict == NOT_REACHED]
        if missed:
            yield "\n".join([f"{many(len(missed), 'fault')} never fired, and so proved nothing:", *_listed(missed)])
        for reason, count in self.passed_over.items():
            if count:
                yield f"Left out: {many(count, 'test')} {reason}"
        for reason, omitted in self.left_out.items():
            kinds = ", ".join(f"{count} {kind}" for kind, count in Counter(case.kind for case in omitted).items())
            yield f"Left out: {many(len(omitted), 'case')} {reason} ({kinds})"
        of_clean_runs = Counter(each.verdict for each in self.results if not each.fault)
        for verdict, words in (ALARM, "failed"), (UNSTABLE, "ended differently"), (ERROR, "could not be run"):
            if of_clean_runs[verdict]:
                yield f"{many(of_clean_runs[verdict], 'test')} {words} with no fault"
        if not any(each.verdict in (PASS, SLOW, ALARM, UNSTABLE) for each in self.cases):
            yield f"This sweep shows nothing about faults: {self._why_empty()}"

    def text(self) -> str:
        lines = []
        for group in reversed(self.findings()):  # the gravest last, where the eye lands
            first = group[0]
            lines += ["", f"{first.verdict.upper()}  {first.test}  {first.fault}".rstrip()]
            lines.append(textwrap.indent(_account(group), "  "))
        return "\n".join([*lines, "", *self.notes(), self.headline()])

    def markdown(self) -> str:
        lines = ["## Sweep", "", f"**{self.headline()}**", ""]
        words = [word for word in (*VERDICTS, "waived") if any(each.word == word for each in self.cases)]
        if words:
            lines += [f"| Fault | {' | '.join(words)} |", f"|---|{'---:|' * len(words)}"]
        for kind, results in self.by_kind().items():
            counts = Counter(each.word for each in results)
            cells = [_code(kind), *(str(counts[word] or "") for word in words)]
            lines.append(f"| {' | '.join(cells)} |")
        findings = self.findings()
        for group in findings[:_MOST_IN_MARKDOWN]:
            first = group[0]
            under = f"under {_code(first.fault)}" if first.fault else "with no fault"
            lines += ["", f"### {first.verdict.capitalize()}: {_code(first.test)} {under}", ""]
            lines.append(_fenced(_account(group)))
        if len(findings) > _MOST_IN_MARKDOWN:
            lines += ["", f"{many(len(findings) - _MOST_IN_MARKDOWN, 'more cause')}: see `sweep.html`."]
        notes = "\n".join(self.notes())
        if notes:
            lines += ["", "### Notes", "", _fenced(notes)]
        return "\n".join(lines) + "\n"

    def _why_empty(self) -> str:
        if self.cases:
            return "no fault both fired and was judged."
        if "for other shards" in self.left_out:
            return "no case fell to this shard. Use fewer shards."
        if "by --faults" in self.left_out and len(self.left_out) == 1:
            return "none of the kinds in --faults applies to these tests."
        if self.left_out or self.results:
            return "no case was run."
        return "the controller wrote nothing and heard of nothing in these tests, so no fault applies."


def many(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _account(group: Sequence[Result]) -> str:
    first, *others = group
    lines = [first.reason]
    if first.replay:
        lines.append(f"replay: {first.replay}")
    if others:
        lines.append(f"{many(len(others), 'more case')} of the same cause:")
        lines += _listed([each.case for each in others], first.test)
    return "\n".join(lines)


def _listed(cases: Sequence[Case], known_test: str = "") -> Iterator[str]:
    for case in cases[:_MOST_LISTED]:
        yield f"  {case.fault}" if case.test == known_test else f"  {case.test}  {case.fault}".rstrip()
    if len(cases) > _MOST_LISTED:
        yield f"  and {len(cases) - _MOST_LISTED} more"


def _code(text: str) -> str:
    return "`" + " ".join(text.replace("`", "'").split()) + "`"


def _fenced(text: str) -> str:
    longest = max(map(len, re.findall(r"`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}text\n{text}\n{fence}"
