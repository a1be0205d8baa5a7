"""The timeline as text. The excerpt is the few lines of it that a failure shows."""

import itertools
import re
from collections import deque
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass

from harness.api.discovery import PODS
from harness.host.redaction import learn_name, redact
from harness.timeline.diffs import Change
from harness.timeline.entries import (
    CLUSTER,
    CONTROLLER,
    HARNESS,
    Answered,
    Disturbance,
    Lifecycle,
    LogLine,
    Step,
    Version,
)
from harness.timeline.focus import Focus
from harness.timeline.rows import Row, is_clock, rows_of
from harness.timeline.timeline import Timeline

_BEFORE, _AFTER = 14, 4
_RESERVED = 4  # of the lines before the moment, so many are kept for the subject of the failed expectation
_MOST_ALIKE = 3
_MOST_COMPARED = 500  # versions; comparing is slow, and those before are too far back to be shown
_WIDTH, _WIDEST_NAME, _WIDTH_IN_A_FILE = 160, 44, 2000
_CONTEXT = re.compile(r"\n\n(?= +\+\d+\.\d\d  | +…  |likely cause:\n)")


@dataclass(slots=True, eq=False)
class _Line:
    row: Row
    who: str
    text: str
    likeness: Hashable  # equal for lines that differ only in names and values
    relevance: int = 0  # 1 if it is about the failure's subject, 2 if also about the fields that were expected
    times: int = 1  # how often this very line came
    alike: int = 0  # how many similar lines it stands for too
    since: float = 0


def excerpt(timeline: Timeline, namespace: str, around: float, focus: Focus | None = None) -> str:
    """`namespace` is the test's own, which the lines don't name."""
    before: list[Row] = []
    after: list[Row] = []
    for row in _told(timeline, focus):
        if row.at <= around:
            before.append(row)
        elif len(after) < _MOST_COMPARED:
            after.append(row)
    earlier = _folded(_lines(_recent(before, focus), namespace, focus))
    later = _aftermath(list(_lines(after, namespace, focus)))
    chosen = set(_chosen(earlier))
    shown = [line for line in earlier if line in chosen] + later
    column = _column(line.who for line in shown)
    texts = [_rendered(line, column, _WIDTH) for line in shown]
    places = [place for place, line in enumerate(earlier) if line in chosen]
    skipped = len(earlier) - places[0] - len(places) if places else 0
    if skipped:
        unbroken = len(list(itertools.takewhile(chosen.__contains__, reversed(earlier))))
        texts.insert(len(chosen) - unbroken, f"       …  lines left out up to here: {skipped:,}")
    return "\n".join(texts)


def as_text(timeline: Timeline, namespace: str, most: int) -> Iterator[str]:
    """The last lines, with nothing folded."""
    rows = list(_told(timeline, None))[-most:]
    column = _column(row.who for row in rows)
    for line in _lines(rows, namespace, None):
        yield _rendered(line, column, _WIDTH_IN_A_FILE)


def learn_names(timeline: Timeline) -> None:
    """So that redaction leaves them readable."""
    for version in timeline.latest():
        learn_name(version.name)
    for pod in timeline.latest(PODS):
        spec = pod.object.get("spec", {})
        for field in "containers", "initContainers", "ephemeralContainers":
            for container in spec.get(field, []):
                learn_name(container["name"])
    for actor in {CONTROLLER, CLUSTER, HARNESS, *(turn.actor for turn in timeline.of(Lifecycle))}:
        learn_name(actor.partition("#")[0])


def without_context(message: str) -> str:
    """A failure's text up to its excerpt and its likely causes, if it has those."""
    return _CONTEXT.split(message, maxsplit=1)[0]


def _told(timeline: Timeline, focus: Focus | None) -> Iterator[Row]:
    for row in rows_of(timeline):
        if not isinstance(row.entry, LogLine) and (not row.is_routine or _is_subject(row, focus)):
            yield row


def _is_subject(row: Row, focus: Focus | None) -> bool:
    return focus is not None and isinstance(row.entry, Version) and focus.covers(row.entry)


def _recent(rows: list[Row], focus: Focus | None) -> list[Row]:
    """Less the versions that are far back. The subject's own count apart, so that no flood pushes them out."""
    subjects: deque[Row] = deque(maxlen=_MOST_COMPARED)
    others: deque[Row] = deque(maxlen=_MOST_COMPARED)
    for row in rows:
        if isinstance(row.entry, Version):
            (subjects if _is_subject(row, focus) else others).append(row)
    kept = {*subjects, *others}
    return [row for row in rows if row in kept or not isinstance(row.entry, Version)]


def _lines(rows: list[Row], namespace: str, focus: Focus | None) -> Iterator[_Line]:
    for row in rows:
        changes = row.changes()
        if row.says_nothing(changes):
            continue
        own_focus = focus if _is_subject(row, focus) else None
        relevance = 1 if own_focus else 0
        text = row.text
        if changes:
            changes = _ranked(changes, own_focus)
            text = _listed(changes)
            relevance += bool(own_focus and own_focus.share(changes[0].path) == 1)
        elsewhere = getattr(row.entry, "namespace", "")
        who = row.who if elsewhere in ("", namespace) else f"{row.who} in {elsewhere}"
        yield _Line(row, who, text.strip() or '""', _likeness(row, changes), relevance, since=row.at)


def _ranked(changes: list[Change], focus: Focus | None) -> list[Change]:
    """The fields that were expected come first, then the shallow ones. Clocks show only if they are all there is."""

    def rank(change: Change) -> tuple[float, int]:
        return -focus.share(change.path) if focus else 0, len(re.findall(r"[.\[]", change.path))

    telling = [change for change in changes if not is_clock(change) or rank(change)[0] == -1]
    return sorted(telling or changes, key=rank)


def _listed(changes: list[Change]) -> str:
    texts = []
    room = _WIDTH_IN_A_FILE
    for change in changes:
        texts.append(str(change))
        room -= len(texts[-1])
        if room < 0:
            break
    return ", ".join(texts)


def _likeness(row: Row, changes: list[Change] | None) -> Hashable:
    entry = row.entry
    if isinstance(entry, Answered):
        return entry.actor, entry.verb, entry.resource, entry.code
    if isinstance(entry, Version):
        what = frozenset(change.path for change in changes) if changes else row.text.partition(":")[0]
        return entry.resource, entry.owners, what
    return row.actor, re.sub(r"\d+", "", row.text)


def _folded(lines: Iterable[_Line]) -> list[_Line]:
    """A line that came again and again stands once, where it came last. Of many similar lines, the last few stand."""
    distinct: dict[Hashable, _Line] = {}
    for line in lines:
        key = line if _keeps_its_place(line) else (line.who, line.text)
        earlier = distinct.pop(key, None)
        if earlier:
            line.times = earlier.times + 1
            line.since = earlier.since
        distinct[key] = line

    groups: dict[Hashable, list[_Line]] = {}
    for line in distinct.values():
        groups.setdefault((line.likeness, line.relevance), []).append(line)
    dropped = set()
    for group in groups.values():
        if len(group) > _MOST_ALIKE:
            standing = group[-_MOST_ALIKE:] if group[-1].relevance else group[-1:]
            folded = group[: -len(standing)]
            standing[0].alike = sum(line.times for line in folded)
            standing[0].since = min(line.since for line in [*folded, standing[0]])
            dropped.update(folded)
    return [line for line in distinct.values() if line not in dropped]


def _aftermath(lines: list[_Line]) -> list[_Line]:
    """The subject's next change is never folded away, since it shows whether a wrong state healed."""
    chosen = [line for line in lines if line.relevance][:1]
    chosen += _folded(line for line in lines if line not in chosen)
    return sorted(chosen[:_AFTER], key=lines.index)


def _keeps_its_place(line: _Line) -> bool:
    """These read as a sequence, so they fold only when there are many."""
    entry = line.row.entry
    return isinstance(entry, Step) or line.relevance > 0 or (isinstance(entry, Answered) and entry.has_succeeded)


def _chosen(lines: list[_Line]) -> list[_Line]:
    """The last lines, and from further back what the failure is about and what the test last did."""
    chosen = sorted((line for line in lines if line.relevance), key=lambda line: line.relevance)[-_RESERVED:]
    for kind in (Step, Disturbance):
        chosen += [line for line in lines if isinstance(line.row.entry, kind)][-2:]
    for line in reversed(lines):
        if len(chosen) < _BEFORE and line not in chosen:
            chosen.append(line)
    return chosen


def _column(names: Iterable[str]) -> int:
    return min(_WIDEST_NAME, max(map(len, names), default=0))


def _rendered(line: _Line, column: int, width: int) -> str:
    counts = [f"{line.times:,} times"] if line.times > 1 else []
    counts += [f"{line.alike:,} more like it"] if line.alike else []
    repeats = f"  ({' and '.join(counts)} since {line.since:+.2f})" if counts else ""
    start = f"  {line.row.at:+6.2f}  {redact(line.who):<{column}}  "
    text = " ".join(redact(line.text).splitlines())
    room = max(width // 2, width - len(start) - len(repeats))
    return start + (text if len(text) <= room else text[: room - 1] + "…") + repeats
