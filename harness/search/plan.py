"""Which faults to try on which tests, most promising first."""

import itertools
import random
from collections.abc import Collection, Iterator, Mapping, Sequence

from harness.faults.catalogue import API_KINDS, KINDS, SEQUENCE, WORLD_KINDS
from harness.faults.kinds.requests import CALLS, EVENTS, READS
from harness.faults.outline import Outline
from harness.faults.spec import FaultSpec
from harness.search.case import Case

MOST_API_CASES, MOST_PAIRS = 80, 60  # of one test
# In --faults, these stand for `fail` on reads, and for the faults on calls to pods and outside hosts.
READ, CALL = "read", "call"
GROUPS = {"api": API_KINDS, "world": (*WORLD_KINDS, READ, CALL), "all": (*KINDS, READ, CALL)}

_AT_A_TURNING_POINT = ("conflict", "fail")  # those that keep the write from being stored
_IN_A_PAIR = ("fail", "lose_reply", "crash_after")

Rank = tuple[int, ...]  # the lower, the sooner. It begins with 1 if the fault may not be reached


def plan(
    tests: Mapping[str, Sequence[Outline]], kinds: Collection[str], seed: int = 0, *, in_full: bool = False
) -> dict[Case, FaultSpec]:
    """The kinds of fault take turns, so that any budget tries them all. Within a kind, so do the tests."""
    ranked: dict[str, list[tuple[Rank, Case, FaultSpec]]] = {kind: [] for kind in GROUPS["all"]}
    for test, runs in tests.items():
        on_the_api = [(rank, spec) for rank, spec in _api_faults(runs) if is_among(spec, kinds)]
        if not in_full:
            on_the_api.sort(key=lambda each: (_is_secondary(each[1], runs), each[0]))
            del on_the_api[MOST_API_CASES:]
        pairs = _pairs(runs, seed) if SEQUENCE in kinds else ()
        for rank, spec in [*on_the_api, *_world_faults(runs, kinds), *pairs]:
            ranked[_turn_of(spec)].append((rank, Case(test, str(spec)), spec))

    places: dict[tuple[Case, FaultSpec], tuple[bool, int]] = {}
    for of_one_kind in ranked.values():
        of_one_kind.sort(key=lambda each: each[0])
        for turn, (rank, case, spec) in enumerate(of_one_kind):
            can_wait = bool(rank[0]) and turn > 0
            places.setdefault((case, spec), (can_wait, turn))
    return dict(sorted(places, key=lambda each: places[each]))


def is_among(spec: FaultSpec, kinds: Collection[str]) -> bool:
    """A call is a write as much as a request is, so the kind's own name takes it in too."""
    return _turn_of(spec) in kinds or (_turn_of(spec) == CALL and spec.kind in kinds)


def _turn_of(spec: FaultSpec) -> str:
    if spec.kind not in API_KINDS:
        return spec.kind
    return READ if spec.action in READS else CALL if spec.action in CALLS else spec.kind


def _api_faults(runs: Sequence[Outline]) -> Iterator[tuple[Rank, FaultSpec]]:
    for name in sorted({name for run in runs for name in run.actions}):
        action, resource = name.split()
        counts = [run.actions.get(name, 0) for run in runs]
        sure = min(counts)
        is_a_read = action in (*READS, "GET", "dial")
        for order, kind in enumerate(API_KINDS):
            if action not in KINDS[kind].actions or (is_a_read and kind != "fail"):
                continue
            for nth in range(1, (sure if is_a_read else max(counts)) + 1):
                spec = FaultSpec(kind, action, resource, nth)
                # Nothing comes after the last of its kind to cover for it, and the first meets a cold controller.
                is_edge = nth in (1, sure)
                # The second read of an object is often the first to find it there.
                if (action in EVENTS and not is_edge) or (is_a_read and nth not in (1, 2, 3, sure // 2)):
                    continue
                if _is_worth_it(name, nth, runs):
                    yield (nth > sure, not is_edge, _is_routine(spec), nth > 1, order), spec
        for state in _turning_points([run.states.get(name, []) for run in runs]):
            for order, kind in enumerate(_AT_A_TURNING_POINT):
                yield (False, False, True, False, order), FaultSpec(kind, action, resource, state=state)


def sure_faults(runs: Sequence[Outline]) -> list[FaultSpec]:
    """Those on writes that every run makes, and that no other case goes through in the same way."""
    faults = []
    for rank, spec in _api_faults(runs):
        is_on_a_write = spec.action not in (*READS, "GET", "dial") and not spec.state
        if spec.kind in _IN_A_PAIR and is_on_a_write and not rank[0] and not _is_secondary(spec, runs):
            faults.append(spec)
    return faults


def _pairs(runs: Sequence[Outline], seed: int) -> Iterator[tuple[Rank, FaultSpec]]:
    """The second fault is meant for the code that recovers from the first, so those on one write come first."""
    faults = sure_faults(runs)
    pairs = list(itertools.combinations(faults, 2)) + [(each, each) for each in faults if each.kind == "fail"]
    random.Random(seed).shuffle(pairs)
    pairs.sort(key=lambda pair: (sum(map(_is_routine, pair)), pair[0].target != pair[1].target))
    for order, pair in enumerate(pairs[:MOST_PAIRS]):
        yield (False, order), FaultSpec(SEQUENCE, parts=pair)


def _turning_points(runs: list[list[tuple[str, ...]]]) -> list[str]:
    """One new state for each write of a status that no count is sure to hit. A run has the states of each write.

    A busy controller folds two small changes into one write, which shifts the count of all that follow.
    """
    firsts: list[dict[str, int]] = []
    for writes in runs:
        firsts.append({})
        for position, states in enumerate(writes):
            for state in states:
                firsts[-1].setdefault(state, position)
    points: dict[tuple[int, ...], str] = {}
    for state in sorted(firsts[0], key=lambda each: each.endswith(("=False", "=Unknown"))):
        if all(state in first for first in firsts):
            positions = tuple(first[state] for first in firsts)
            follows_small_change = any(set(range(1, first[state])) - set(first.values()) for first in firsts)
            if follows_small_change or len(set(positions)) > 1:
                points.setdefault(positions, state)
    # The last comes first, since no later event can cover for it.
    return [points[positions] for positions in sorted(points, reverse=True)]


def _world_faults(runs: Sequence[Outline], kinds: Collection[str]) -> Iterator[tuple[Rank, FaultSpec]]:
    """A script is made from the first run's outline, so only its places will do."""
    for kind in WORLD_KINDS:
        places = [list(KINDS[kind].places(run)) for run in runs] if kind in kinds else [[]]
        for order, spec in enumerate(places[0]):
            yield (not all(spec in each for each in places), order), spec


def _is_worth_it(name: str, nth: int, runs: Sequence[Outline]) -> bool:
    """Some controllers write every child on every pass. Of a run of writes that change nothing, one is enough."""
    had_it = [run for run in runs if run.actions.get(name, 0) >= nth]
    return 2 * sum(nth not in run.idle.get(name, []) for run in had_it) > len(had_it)


def _is_secondary(spec: FaultSpec, runs: Sequence[Outline]) -> bool:
    """Whether another case of the test most likely goes through the same code of the controller."""
    name = f"{spec.action} {spec.target}"
    if spec.kind == "delay_watch":  # a cache that lags does its harm before it has an object at all
        return spec.nth > 1 or spec.action == "modified"
    if spec.kind == "miss_events":  # a later event makes up for an earlier one
        has_later = spec.action == "added" and f"modified {spec.target}" in runs[0].actions
        return has_later or spec.nth < runs[0].actions.get(name, 0)
    if spec.kind == "lose_reply" and spec.action in ("update", "patch"):  # to send one of these twice is harmless
        return True
    return 2 * sum(spec.nth in run.repeats.get(name, []) for run in runs) > len(runs)


def _is_routine(spec: FaultSpec) -> bool:
    """A status is worked out afresh on each pass. Making, changing and removing things is where steps get lost."""
    return spec.target.endswith("/status") or spec.action == "modified"
