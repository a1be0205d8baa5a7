"""What the clean runs of one test agree on, and how another run differs from that.

What is fresh in every clean run, such as a random name or a token, varies by itself. Whatever else they disagree
on makes the test unstable. Neither is ever blamed on a fault.
"""

import copy
import functools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.host.redaction import MASK, redact
from harness.timeline.facts import SECRET, Facts

CLEAN_RUNS = 3

_ATTEMPTS = re.compile(r"attempt|retry|tries|reconcil|requeue|backoff|(sync|error|loop)s?[-_]?count", re.IGNORECASE)
_MOST_RETRIES = 10
_HASH = re.compile(r"(?<![a-z0-9])(?:[0-9a-f]{8,}|[bcdfghjklmnpqrstvwxz2456789]{8,})(?![a-z0-9])")
_WORD = re.compile(r"[A-Za-z0-9]+")


@dataclass(frozen=True)
class Observation:
    """What one run did, and how it ended."""

    state: Facts
    churn: Facts = field(default_factory=dict)  # "created" and "deleted", once for each time, by object
    actions: dict[str, int] = field(default_factory=dict)  # how often, as in "create pods" or "added pods"
    seconds: float = 0  # from the test's first step until the cluster was at rest
    idle: dict[str, list[int]] = field(default_factory=dict)  # of those, the writes that are not worth a fault
    repeats: dict[str, list[int]] = field(default_factory=dict)  # and those that are much like an earlier one
    states: dict[str, list[tuple[str, ...]]] = field(default_factory=dict)  # what each write of a status said
    openings: list[str] = field(default_factory=list)  # the faults in the world for which it had a place
    asked: Facts = field(default_factory=dict)  # the last that the controller asked of each child that it ever made
    endings: dict[str, dict[str, str]] = field(default_factory=dict)  # the last state of each of the test's objects
    peaks: dict[str, int] = field(default_factory=dict)  # the most children of each kind that it had at once
    has_previous_release: bool = False
    is_unhurried: bool = False  # a clean run in which the controller came to rest after each of the test's waits
    # A program may clean up after itself. These are from just before each of its deletes, by its writes until then.
    interim: dict[int, "Observation"] = field(default_factory=dict)


class Difference(NamedTuple):
    """One way in which a case ended unlike the clean runs."""

    subject: str  # an object, or an object and a field: "Pod/web-* status.phase"
    clean: str
    found: str


class Baseline:
    def __init__(self, runs: Sequence[Observation]) -> None:
        self.runs = list(runs)
        self.seconds = max(run.seconds for run in runs)
        keys = [[*run.state, *run.churn] for run in runs]
        seen = Counter(word for each in keys for word in set(_WORD.findall(" ".join(each))))
        self._lasting_words = {word for word, count in seen.items() if count > 1}
        self._wildcards = set.intersection(*({self._starred(key) for key in each} - set(each) for each in keys))

        states = [self._generalised(run.state) for run in runs]
        values = {key: [state.get(key, []) for state in states] for key in _keys(states)}
        varying = {key: each for key, each in values.items() if each.count(each[0]) < len(each)}
        self._fresh = {key for key, each in varying.items() if _is_fresh(each)}
        self._unstable = {key: each for key, each in varying.items() if key not in self._fresh}
        self._state = states[0]
        self._churns = [self._generalised(run.churn) for run in runs]
        self._unhurried: Facts = {}  # the churn of such a run
        self.endings = [run.endings for run in runs]
        self.peaks = _highest(run.peaks for run in runs)
        moments = set.intersection(*(set(run.interim) for run in runs))
        self.interim = {moment: Baseline([run.interim[moment] for run in runs]) for moment in moments}

    def agrees_with(self, run: Observation) -> bool:
        if run.is_unhurried:
            return not self._surplus(run)
        for moment in self.interim.keys() & run.interim.keys():
            if not self.interim[moment].agrees_with(run.interim[moment]):
                return False
        return not self.side_by_side(run)

    def excusing(self, run: Observation) -> "Baseline":
        """A baseline that also lets pass whatever is different in this further clean run."""
        wider, state = copy.copy(self), self._generalised(run.state)
        if run.is_unhurried:  # it may have taken another way, so only its counts are believed
            wider._unhurried = self._generalised(run.churn)
            return wider
        pairs = {key: [self._state.get(key, []), state.get(key, [])] for key in _keys([self._state, state])}
        odd = {key: pair for key, pair in pairs.items() if pair[0] != pair[1] and key not in self._fresh}
        wider._fresh = self._fresh | {key for key, pair in odd.items() if _is_fresh(pair)}
        wider._unstable = {key: pair for key, pair in odd.items() if key not in wider._fresh} | self._unstable
        wider._churns = [*self._churns, self._generalised(run.churn)]
        wider.endings = [*self.endings, run.endings]
        wider.peaks = _highest([self.peaks, run.peaks])
        wider.interim = dict(self.interim)
        for moment in self.interim.keys() & run.interim.keys():
            wider.interim[moment] = self.interim[moment].excusing(run.interim[moment])
        return wider

    def instabilities(self) -> list[str]:
        return [
            f"{key}: " + ", then ".join(_show(key, values) for values in each)
            for key, each in self._unstable.items()
            if " " not in key or _object_of(key) not in self._unstable
        ]

    def differences(self, run: Observation) -> list[str]:
        """Where the end state is wrong. It may yet heal."""
        return [f"{each.subject}: expected {each.clean}, got {each.found}" for each in self._wrong_states(run)]

    def surplus(self, run: Observation) -> list[str]:
        """Creates and deletes beyond those of the clean runs. They never heal."""
        return [f"{each.subject}: {each.found}, against {each.clean} in the clean runs" for each in self._surplus(run)]

    def between(self, wanted: Facts, found: Facts) -> list[str]:
        """How two sets of children differ, less what differs between any two runs."""
        found = _with_hashes_of(wanted, found)
        differences = self._of_children._compare(self._of_children._generalised(wanted), found)
        return [f"{each.subject}: expected {each.clean}, got {each.found}" for each in differences]

    def retry_counts(self, run: Observation) -> list[str]:
        """Numbers that only count attempts, and are a little higher. A fault causes retries, so they are no alarm."""
        counts = [each for each in self._compare(self._state, run.state) if _counts_attempts(each)]
        return [f"{each.subject} counts {each.found}, against {each.clean}" for each in counts]

    @functools.cached_property
    def _of_children(self) -> "Baseline":
        return Baseline([Observation(run.asked) for run in self.runs])

    def side_by_side(self, run: Observation) -> list[Difference]:
        """Both of the above, for a table."""
        return self._surplus(run) + self._wrong_states(run)

    def _wrong_states(self, run: Observation) -> list[Difference]:
        return [each for each in self._compare(self._state, run.state) if not _counts_attempts(each)]

    def _compare(self, usual: Facts, facts: Facts) -> list[Difference]:
        state = self._generalised(facts)
        wrong = {}
        for key in _keys([usual, state]):
            wanted, found = usual.get(key, []), state.get(key, [])
            is_excused = key in self._unstable or _object_of(key) in self._unstable
            if not is_excused and (len(found) != len(wanted) if key in self._fresh else found != wanted):
                wrong[key] = Difference(key, _show(key, wanted), _show(key, found))
        # The fields of a missing or surplus object would only bury the point.
        return [each for key, each in wrong.items() if " " not in key or _object_of(key) not in wrong]

    def _surplus(self, run: Observation) -> list[Difference]:
        found = []
        for key, acts in self._generalised(run.churn).items():
            for act, count in Counter(acts).items():
                usual = {churn.get(key, []).count(act) for churn in self._churns}
                most = max(usual) + 3 * (max(usual) - min(usual))  # so few runs don't show the whole range
                if count > max(most, self._unhurried.get(key, []).count(act)):
                    found.append(Difference(key, str(max(usual)), f"{count} {act}"))
        return sorted(found)

    def _generalised(self, facts: Facts) -> Facts:
        """With a star for the part of a name that was new in every clean run."""
        merged: Facts = defaultdict(list)
        for key, values in facts.items():
            title, space, path = key.partition(" ")
            title = self._starred(title) if self._starred(title) in self._wildcards else title
            merged[self._starred(key) if self._starred(key) in self._wildcards else title + space + path] += values
        return {key: sorted(values) for key, values in merged.items()}

    def _starred(self, key: str) -> str:
        return _WORD.sub(lambda word: word[0] if word[0] in self._lasting_words else "*", key)


def _with_hashes_of(wanted: Facts, found: Facts) -> Facts:
    """A child whose name differs only in a hash is the same child, and its content tells whether it is right.

    A controller may salt the hash, as Kubernetes' own does when the name is still taken.
    """
    missing = [key for key in wanted if " " not in key and key not in found]
    hashes: dict[str, str] = {}
    for title in found:
        if " " not in title and title not in wanted:
            alike = [each for each in missing if _HASH.sub("#", each) == _HASH.sub("#", title)]
            if len(alike) == 1:
                hashes.update(zip(_HASH.findall(title), _HASH.findall(alike[0]), strict=True))

    def renamed(text: str) -> str:
        return _HASH.sub(lambda word: hashes.get(word[0], word[0]), text)

    facts: Facts = defaultdict(list)
    for key, values in found.items():
        facts[renamed(key)] += map(renamed, values)
    return dict(facts)


def _counts_attempts(difference: Difference) -> bool:
    """Nothing but its name tells such a number from one that counts something twice."""
    field_name = re.split(r"[./\[]", difference.subject.partition(" ")[2])[-1]
    clean, found = (text.strip('"').replace("nothing", "0") for text in (difference.clean, difference.found))
    if re.search("left|remaining|max|limit", field_name, re.IGNORECASE):
        return False
    if not (_ATTEMPTS.search(field_name) and clean.isdigit() and found.isdigit()):
        return False
    return 0 < int(found) - int(clean) <= _MOST_RETRIES


def _highest(counts: Iterable[dict[str, int]]) -> dict[str, int]:
    highest: Counter[str] = Counter()
    for each in counts:
        highest |= Counter(each)
    return dict(highest)


def _is_fresh(runs: list[list[str]]) -> bool:
    """Whether no run repeats another, in something that looks like an identifier, a time or a port.

    A small number or a plain word that differs each time is a different outcome, not a different name.
    """
    never_repeats = len({tuple(values) for values in runs}) == len(runs) and len(set(map(len, runs))) == 1
    odd = set().union(*runs) - set.intersection(*map(set, runs))
    return never_repeats and any(len(text.strip('"')) >= 5 and re.search(r"\d", text) for text in odd)


def _keys(states: Iterable[Facts]) -> list[str]:
    """Objects first, then their fields."""
    return sorted({key for state in states for key in state}, key=lambda key: (" " in key, key))


def _object_of(key: str) -> str:
    return key.partition(" ")[0]


def _show(key: str, values: list[str]) -> str:
    if " " not in key:
        return f"{len(values)} object{'' if len(values) == 1 else 's'}"
    shown = Counter(MASK if value.startswith(SECRET) else redact(value) for value in values)
    text = ", ".join(value if count == 1 else f"{value} ({count} times)" for value, count in shown.items())
    return text[:199] + "…" if len(text) > 200 else text or "nothing"
