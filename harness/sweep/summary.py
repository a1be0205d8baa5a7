"""A sweep's last words: what needs looking at, grouped by cause, and then the counts."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from harness.sweep.plan import Case
from harness.sweep.results import ALARM, NOT_REACHED, SLOW, UNSTABLE, VERDICTS, Result, by_cause

_MOST_LISTED = 5


def summary(results: Sequence[Result], left_out: Mapping[str, Sequence[Case]], passed_over: Mapping[str, int]) -> str:
    return "\n".join([*_findings(results), "", *_counts(results, left_out, passed_over)])


def _findings(results: Sequence[Result]) -> Iterator[str]:
    for verdict in (SLOW, UNSTABLE, ALARM):  # the gravest last, where the eye lands
        for first, *others in by_cause(each for each in results if each.verdict == verdict):
            yield f"\n{verdict.upper()}  {first.test}  {first.fault}".rstrip()
            yield textwrap.indent(first.reason, "  ")
            yield f"  replay: {first.replay}"
            if others:
                yield f"  {_many(len(others), 'more case')} of the same cause:"
                yield from _listed([each.case for each in others], first.test)


def _counts(
    results: Sequence[Result], left_out: Mapping[str, Sequence[Case]], passed_over: Mapping[str, int]
) -> Iterator[str]:
    cases = [each for each in results if each.fault]
    if missed := [each.case for each in cases if each.verdict == NOT_REACHED]:
        yield f"{_many(len(missed), 'fault')} never fired, and so proved nothing:"
        yield from _listed(missed)
    for reason, count in passed_over.items():
        if count:
            yield f"Left out: {_many(count, 'test')} {reason}"
    for reason, omitted in left_out.items():
        if omitted:
            kinds = Counter(case.fault.split()[0] for case in omitted).items()
            yield f"Left out: {_many(len(omitted), 'case')} {reason} ({', '.join(f'{n} {kind}' for kind, n in kinds)})"
    for verdict, words in (ALARM, "failed with no fault"), (UNSTABLE, "ended differently with no fault"):
        if count := sum(not each.fault and each.verdict == verdict for each in results):
            yield f"{_many(count, 'test')} {words}"
    counts = Counter("waived" if each.is_waived else each.verdict for each in cases)
    tally = ", ".join(f"{counts[name]} {name}" for name in (*VERDICTS, "waived") if counts[name] or name in VERDICTS)
    yield f"{_many(len(cases), 'case')} in {_many(len({each.test for each in cases}), 'test')}: {tally}"


def _listed(cases: Sequence[Case], known_test: str = "") -> Iterator[str]:
    for case in cases[:_MOST_LISTED]:
        yield f"    {case.fault}" if case.test == known_test else f"    {case.test}  {case.fault}".rstrip()
    if len(cases) > _MOST_LISTED:
        yield f"    and {len(cases) - _MOST_LISTED} more"


def _many(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
