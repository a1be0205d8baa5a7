"""The one comparison: two ways to the same inputs must end alike. It takes snapshots, and gives findings."""

import functools
import itertools
import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from harness.api.states import state_in
from harness.host.redaction import MASK
from harness.oracle import health, views
from harness.oracle.defaults import is_pull_policy_of_an_earlier_image
from harness.oracle.findings import Difference, Finding
from harness.oracle.generated import Generated, Values
from harness.oracle.ignoring import marker_for
from harness.oracle.snapshot import OUTSIDE, REMADE, TIME, Shared, Snapshot, as_if_still_there, role_of
from harness.oracle.trees import UnlikeField, mismatches
from harness.timeline.contrast import contrast
from harness.timeline.entries import CLUSTER

_WIDTH = 100  # of a value in a message; the table has it whole
_A_SYMBOL = re.compile(r"<[^>]*>( \(\d+\))?")  # with its number, if a map has several alike
_PROSE = (".message", ".reason")


@dataclass(frozen=True)
class Comparison:
    """What is to be compared, as a case states it."""

    rule: str  # the first word of its findings' keys
    story: str  # what happened, as in "spec.tls was removed"
    reference_has: str  # as in "a new object with that spec has"
    view: views.View = "children"
    counts: tuple[str, ...] = ()  # what was counted and must be no higher than in a reference
    declined_by: frozenset[str] = frozenset()
    of: str = ""  # a subject's title, if only its own children count
    of_in_reference: str = ""  # if the subject has another name there
    # The way that went through other specs, and so may have claims and finished Jobs left of them.
    has_history: Literal["found", "reference", ""] = ""
    is_note: bool = False


@dataclass(frozen=True)
class Observation:
    """A snapshot, with what else its comparison needs from the same run."""

    comparison: Comparison
    found: Snapshot
    before: Snapshot | None = None  # the test's objects at rest, before the case's steps
    previous: Snapshot | None = None  # before the last of those steps
    taken_back: Snapshot | None = None  # after that step was undone
    at_the_look: Snapshot | None = None  # the same as `before`, unless that is from before the test's own edits


@dataclass
class Outcome:
    """What one comparison came to. With a refusal, its differences are no findings."""

    findings: list[Finding] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)
    refusal: str = ""
    can_heal: bool = True  # a count that is too high never comes down, and a Warning is not taken back


def compare(
    seen: Observation, references: Sequence[Snapshot], generated: Generated, set_aside: Collection[str] = ()
) -> Outcome:
    comparison = seen.comparison
    outcome = Outcome()
    shortfall = ""
    if health.CONDITION in comparison.declined_by and seen.before:
        sound = [each for each in references if not health.shortfall(each, seen.before)]
        shortfall = "" if sound else health.shortfall(references[-1], seen.before)
        references = sound or references
    lines = list(_Differ(seen, references, generated, has_failed=bool(shortfall)).lines())
    lines = [each for each in lines if each.finding.key not in set_aside]
    has_own_cause = any(not each.is_note and not each.is_derived for each in lines)
    for line in lines:
        if line.is_note or comparison.is_note:
            outcome.notes.append(line.finding)
        elif not (line.is_derived and has_own_cause):  # a wrong template makes wrong pods, which adds nothing
            outcome.findings.append(line.finding)
            outcome.can_heal = outcome.can_heal and line.can_heal
    outcome.findings, outcome.notes = _one_for_each_key(outcome.findings), _one_for_each_key(outcome.notes)
    if shortfall and any(each.is_surplus for each in lines):
        # An object that can't be served keeps the children that it has, and a new one never gets them.
        outcome.refusal, outcome.can_heal = f"a new object with that spec doesn't get as far: {shortfall}", False
    elif outcome.findings and seen.before:
        outcome.refusal, is_lasting = _refusal(
            seen, seen.before, references, [each for each in lines if not each.is_note]
        )
        outcome.can_heal = outcome.can_heal and not is_lasting and not (outcome.refusal and shortfall)
    if outcome.refusal:
        outcome.findings, outcome.notes = [], []
    return outcome


def _refusal(
    seen: Observation, before: Snapshot, references: Sequence[Snapshot], lines: list["_SortedDifference"]
) -> tuple[str, bool]:
    """The sign by which the input was declined, and whether that is for good. A status may yet change."""
    signs, found = set(seen.comparison.declined_by), seen.found
    usual = [*references, *filter(None, [seen.taken_back])]
    warned = [before, *filter(None, [seen.previous])]
    is_lasting = health.EARLIER_REFUSAL in signs
    if health.EARLIER_REFUSAL in signs:  # then the edit was made on the way to the reference
        signs, found, usual, warned = {health.WARNING, health.CONDITION}, references[0], [found], [before]
    if health.BAD_START in signs:  # to say no is one thing, and to have a child refused for ever is another
        signs = set() if found.troubles else {health.WARNING, health.UNHEALTHY}

    if health.WARNING in signs and (warning := health.warning(found, warned)):
        return warning, True
    if health.GROWN_CLAIM in signs and health.has_grown_claim(found, before):
        return "a claim has grown, and the server lets none shrink", True
    # What one subject says excuses nothing in the children of another.
    concerned = {seen.comparison.of}.union(*(each.subjects for each in lines))
    for subject in [each for each in found.subjects if each.title in concerned] or found.subjects:
        if refusal := health.refusal(signs & {health.WARNING}, subject, found, before, usual):
            return refusal, True
        has_ended = health.has_ended(found, subject)
        if health.UNHEALTHY in signs and not has_ended and all(each.is_state for each in lines):
            continue  # all is back, and the status should say so too
        if refusal := health.refusal(signs, subject, found, before, usual):
            return refusal, is_lasting or has_ended
    return "", False


def disagreements(references: Sequence[Snapshot], generated: Generated, view: views.View = "whole") -> Outcome:
    """How runs with no fault differ among themselves. A number that varies, such as a duration, is only a note."""
    comparison = Comparison("unstable", "Its clean runs end differently", "another has", view)
    outcome = Outcome()
    for other in references[1:]:
        for line in _Differ(Observation(comparison, other), references[:1], generated).lines():
            row = line.finding.differences[0]
            is_number = " " in row.subject and _without_numbers(row.reference) == _without_numbers(row.found)
            (outcome.notes if line.is_note or is_number else outcome.findings).append(line.finding)
    return Outcome(_one_for_each_key(outcome.findings), _one_for_each_key(outcome.notes))


def carried_on(lost: Observation, ending: Snapshot, references: Sequence[Snapshot]) -> list[Finding]:
    """After a pod was lost for good, its owner must not go on to the last state that it has with no failure."""
    if any(each.kind == "Pod" and REMADE in each.recorded.acts for each in ending.shared):
        return []

    def states(snapshot: Snapshot) -> dict[str, dict[str, str]]:
        return {each.title: state_in(each.content) for each in snapshot.shared if each.recorded.is_subject}

    findings = []
    for title, state in states(ending).items():
        is_as_usual = any(states(each).get(title) == state for each in references)
        if is_as_usual and lost.before and state != states(lost.before).get(title):
            shown = ", ".join(f"{name} {value}" for name, value in state.items())
            message = f"The pod was not replaced, and yet {title} ended as it does with no failure: {shown}"
            findings.append(Finding(f"{lost.comparison.rule} {title.partition('/')[0]} carries on", message))
    return findings


@dataclass(frozen=True)
class _SortedDifference:
    """One difference, and what sort it is."""

    finding: Finding
    is_note: bool = False
    is_derived: bool = False  # Kubernetes' own controllers made the object
    is_surplus: bool = False
    is_state: bool = False  # it is in a subject's status
    can_heal: bool = True
    subjects: tuple[str, ...] = ()  # those that the object descends from, or is


class _Differ:
    """Finds the differences of one observation from its references."""

    def __init__(
        self, seen: Observation, references: Sequence[Snapshot], generated: Generated, *, has_failed: bool = False
    ) -> None:
        """If the references have failed, they say nothing of pods and of status."""
        self._seen, self._comparison = seen, seen.comparison
        self._references, self._generated, self._has_failed = references, generated, has_failed
        self._prepared: dict[int, tuple[list[Shared], Values]] = {}

    def lines(self) -> Iterator[_SortedDifference]:
        comparison = self._comparison
        yield from self._higher_counts()
        found, symbols = self._look_at(self._seen.found, comparison.of)
        looks = [self._look_at(each, comparison.of_in_reference or comparison.of) for each in self._references]
        for title in sorted(set(found).union(*(objects for objects, _ in looks))):
            references = [each.get(title, []) for each, _ in looks]
            is_recorded = not title.startswith(f"{OUTSIDE}/") or (title in found and all(references))
            if is_recorded:
                yield from self._of_one_title(title, found.get(title, []), references)
        if comparison.view not in ("shape", "nothing"):
            yield from self._unlike_symbols(found, symbols, [each for _, each in looks])

    def _look_at(self, snapshot: Snapshot, of: str) -> tuple[dict[str, list[Shared]], Values]:
        objects, symbols = self._with_symbols(snapshot)
        by_title = defaultdict(list)
        for each in views.seen_in(self._comparison.view, objects, of):
            if not (self._has_failed and (each.recorded.is_subject or each.kind == "Pod")):
                by_title[each.title].append(each)
        return by_title, symbols

    def _higher_counts(self) -> Iterator[_SortedDifference]:
        for what in self._comparison.counts:
            counts, names = self._count(self._seen.found, what)
            usual = [self._count(each, what)[0] for each in self._references]
            for title, count in sorted(counts.items()):
                most = max(each[title] for each in usual)
                if count > most:
                    row = Difference(title, str(most), f"{count} {what}")
                    key = f"{names.get(title) or role_of(title)} {what}"
                    yield _SortedDifference(self._finding(key, row, row.found, row.reference), can_heal=False)

    def _count(self, snapshot: Snapshot, what: str) -> tuple[Counter[str], dict[str, str]]:
        """By title, and with each title's name for a key."""
        counts, names = Counter(snapshot.counts.get(what, {})), {}
        for each in self._with_symbols(snapshot)[0]:
            if what in each.recorded.acts and self._comparison.of in ("", *each.recorded.subjects):
                counts[each.title] += 1
                names[each.title] = self._name(each)
        return counts, names

    def _with_symbols(self, snapshot: Snapshot) -> tuple[list[Shared], Values]:
        if id(snapshot) not in self._prepared:
            self._prepared[id(snapshot)] = self._generated.put_in(snapshot)
        return self._prepared[id(snapshot)]

    def _of_one_title(
        self, title: str, found: list[Shared], references: list[list[Shared]]
    ) -> Iterator[_SortedDifference]:
        if self._comparison.has_history == "reference" and min(map(len, references)) > len(found):
            references = [
                [each for each in one if not views.may_outlast(each)] or one[: len(found)] for one in references
            ]
        if self._comparison.has_history == "found" and len(found) > max(map(len, references)):
            kept = [each for each in found if views.may_outlast(each)][: len(found) - max(map(len, references))]
            for each in kept:
                row = Difference(title, "none", "1 object")
                yield _SortedDifference(self._finding(f"{self._name(each)} kept", row, "is kept", "none"), is_note=True)
            found = [each for each in found if not any(each is other for other in kept)]
        as_many = [each for each in references if len(each) == len(found)]
        if not as_many:
            example, is_surplus = (found or references[0])[0], len(found) > len(references[0])
            row = Difference(title, _objects(len(references[0])), _objects(len(found)))
            key = f"{self._name(example)} {'surplus' if is_surplus else 'missing'}"
            yield replace(_about(example, self._finding(key, row, row.found, row.reference)), is_surplus=is_surplus)
            return
        unmatched = [list(each) for each in as_many]
        for each in sorted(found, key=lambda each: not any(each.content == other.content for other in as_many[0])):
            partners = [self._take_likest(each, candidates) for candidates in unmatched]
            for mismatch in self._mismatches(each, partners):
                yield self._line(each, mismatch)

    def _take_likest(self, each: Shared, candidates: list[Shared]) -> Shared:
        for index, other in enumerate(candidates):
            if other.content == each.content or len(candidates) == 1:
                return candidates.pop(index)
        distances = [len(self._mismatches(each, [other])) for other in candidates]
        return candidates.pop(distances.index(min(distances)))

    def _mismatches(self, each: Shared, references: list[Shared]) -> list[UnlikeField]:
        is_unordered = functools.partial(self._generated.is_unordered, each.kind)
        return list(mismatches(each.content, [other.content for other in references], is_unordered))

    def _line(self, each: Shared, mismatch: UnlikeField) -> _SortedDifference:
        is_secret = each.kind == "Secret" and mismatch.path.startswith(("data", "metadata.annotations"))
        wanted, found = _shown(mismatch.wanted, is_secret), _shown(mismatch.found, is_secret)
        if is_secret and wanted == found:
            wanted = "another value"
        path = re.sub(r"\[.*\]", "[]", mismatch.path) if is_secret else mismatch.path  # an item may be named by a key
        row = Difference(f"{each.title} {path}", wanted, found)
        wanted, found = contrast(wanted, found, _WIDTH)
        finding = self._finding(f"{self._name(each)} {_A_SYMBOL.sub('*', mismatch.field)}", row, found, wanted)
        finding = replace(finding, cure=marker_for(each.kind, _as_ignored(path)))
        is_state = each.recorded.is_subject and self._comparison.view in ("children", "parts")
        is_of_the_past = self._is_a_stamp(mismatch) or self._counts_changes(each, mismatch)
        if self._seen.before and mismatch.field.endswith(".imagePullPolicy"):
            is_of_the_past = is_pull_policy_of_an_earlier_image(each, mismatch, self._seen.before)
        is_of_the_past = is_of_the_past or (is_state and not self._is_telling(each, mismatch))
        is_note = mismatch.is_absent_against_empty or is_of_the_past
        return replace(_about(each, finding), is_note=is_note, is_state=is_state)

    def _is_a_stamp(self, mismatch: UnlikeField) -> bool:
        """An annotation with nothing but a time, which only the longer way has. That is how pods are restarted."""
        sides = {"found": (mismatch.found, mismatch.wanted), "reference": (mismatch.wanted, mismatch.found)}
        return "metadata.annotations." in mismatch.path and sides.get(self._comparison.has_history) == (TIME, None)

    def _counts_changes(self, each: Shared, mismatch: UnlikeField) -> bool:
        """A revision in a file or an annotation: the last edit raised it by one, and the reference has it as at first.

        A number that follows the spec is raised in the reference too, and a stale one is not raised at all.
        """
        seen, is_number = self._seen, all(str(value).isdecimal() for value in (mismatch.found, mismatch.wanted))
        is_in_a_text = mismatch.path.startswith("data.") or "metadata.annotations." in mismatch.path
        if not (is_number and is_in_a_text and seen.previous and seen.before and self._comparison.rule == "edit"):
            return False

        def value_in(snapshot: Snapshot) -> str:
            earlier = self._look_at(snapshot, self._comparison.of)[0].get(each.title, [])[:1]
            changes = self._mismatches(each, earlier) if earlier else []
            return next((str(change.wanted) for change in changes if change.path == mismatch.path), "")

        is_raised = value_in(seen.previous) == str(int(mismatch.found) - 1)
        goes_back = seen.taken_back and value_in(seen.taken_back) == str(mismatch.wanted)
        return is_raised and value_in(seen.before) == str(mismatch.wanted) and not goes_back

    def _is_telling(self, subject: Shared, mismatch: UnlikeField) -> bool:
        """A status may tell of the past. But not in its phase or its conditions, nor by standing still."""
        name = mismatch.path.removeprefix("status.")
        is_condition = mismatch.field == "status.conditions[].status"
        if is_condition or name in state_in(subject.content) or name in ("phase", "state"):
            return True
        if mismatch.found is None and name in ("conditions", "conditions[Ready]", "conditions[Available]"):
            return True
        if not self._seen.previous or mismatch.wanted is None or mismatch.path.endswith(_PROSE):
            return False
        if as_if_still_there(str(mismatch.found)) == str(mismatch.wanted) and self._comparison.view == "parts":
            return True  # it stands still, and names a pod that has gone
        if self._comparison.has_history == "reference":  # a new object may rightly be where the old one once was
            return False
        earlier = self._look_at(self._seen.previous, self._comparison.of)[0].get(subject.title, [])
        changed = [each.path for each in self._mismatches(subject, earlier[:1])] if earlier else [""]
        return not any(mismatch.path.startswith(path) or path.startswith(mismatch.path) for path in changed)

    def _unlike_symbols(
        self, objects: dict[str, list[Shared]], values: Values, references: list[Values]
    ) -> Iterator[_SortedDifference]:
        """Symbols map one to one: two places hold the same value here if and only if they do in a reference."""
        in_view = {id(each.recorded) for alike in objects.values() for each in alike}
        holders = {each.title: each for each in self._with_symbols(self._seen.found)[0] if id(each.recorded) in in_view}
        places = [place for place in values if place[0] in holders and all(place in each for each in references)]
        for one, other in itertools.combinations(sorted(places), 2):
            is_same = _share_a_value(values[one], values[other])
            if all(_share_a_value(each[one], each[other]) != is_same for each in references):
                here, there = f"the same value as {' '.join(other)}", f"another value than {' '.join(other)}"
                if not is_same:
                    here, there = there, here
                key = f"{self._name(holders[one[0]])} {one[1]} {'shared' if is_same else 'unlike its copy'}"
                yield _SortedDifference(self._finding(key, Difference(" ".join(one), there, here), here, there))

    def _name(self, each: Shared) -> str:
        """For a key. It is the same whatever the subject is called."""
        if not each.recorded.subjects:
            return each.kind if each.recorded.is_subject else role_of(each.title)
        kind, _, name = each.recorded.subjects[-1].partition("/")
        own_name = re.sub(rf"(?<![a-z0-9]){re.escape(name)}(?![a-z0-9])", "*", each.title.partition("/")[2])
        return f"{kind} {each.kind}/{role_of(own_name)}"

    def _finding(self, key: str, row: Difference, found: str, wanted: str) -> Finding:
        comparison = self._comparison
        message = f"{row.subject}: {found}, where {comparison.reference_has} {wanted}"
        return Finding(f"{comparison.rule} {key}", message, (row,))


def _about(each: Shared, finding: Finding) -> _SortedDifference:
    subjects = (each.title,) if each.recorded.is_subject else each.recorded.subjects
    return _SortedDifference(finding, is_derived=each.recorded.made_by == CLUSTER, subjects=subjects)


def _share_a_value(one: set[str], other: set[str]) -> bool:
    """One may stand inside the other, as a password does in "user:password". Like pods have a value each."""
    pairs = [(ours, theirs) for ours in one for theirs in other if ours in theirs or theirs in ours]
    return len(pairs) >= max(len(one), len(other))


def _one_for_each_key(findings: list[Finding]) -> list[Finding]:
    by_key: dict[str, Finding] = {}
    for finding in findings:
        first = by_key.setdefault(finding.key, finding)
        by_key[finding.key] = replace(first, differences=tuple(dict.fromkeys(first.differences + finding.differences)))
    return list(by_key.values())


def _as_ignored(path: str) -> str:
    return re.sub(r"\[\d+\]", "[]", path.removesuffix(" (order)"))


def _without_numbers(text: str) -> str:
    """Go leaves a zero out."""
    return re.sub(r"\d+(\.\d+)?|^nothing$", "0", text)


def _objects(count: int) -> str:
    return {0: "none", 1: "1 object"}.get(count, f"{count} objects")


def _shown(value: Any, is_secret: bool) -> str:
    if value is None:
        return "nothing"
    return MASK if is_secret else json.dumps(value, ensure_ascii=False)
