"""Which faults to try on which tests, most promising first."""

import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from harness.faults.catalogue import API_KINDS, KINDS, FaultSpec
from harness.sweep.baseline import Observation

MOST_API_CASES = 80  # of one test
_AT_A_TURNING_POINT = ("conflict", "fail")  # those that keep the write from being stored


@dataclass(frozen=True)
class Case:
    """A test and one fault. With no fault, it stands for the test's clean runs."""

    test: str
    fault: str

    @property
    def kind(self) -> str:
        return self.fault.partition(" ")[0]

    def is_in_shard(self, index: int, count: int) -> bool:
        """By its own name alone, since each shard learns for itself and their plans may differ a little."""
        return zlib.crc32(f"{self.test} {self.fault}".encode()) % count == index - 1


def plan(
    tests: Mapping[str, Sequence[Observation]],
    kinds: Collection[str] = KINDS,
    shard: tuple[int, int] = (1, 1),
    *,
    in_full: bool = False,
) -> list[Case]:
    """The kinds of fault take turns, so that any budget tries them all. Within a kind, so do the tests."""
    ranked: dict[str, list[tuple[tuple[int, ...], Case]]] = {kind: [] for kind in KINDS if kind in kinds}
    for test, runs in tests.items():
        on_the_api = [(rank, spec) for rank, spec in _api_faults(runs) if spec.kind in ranked]
        if not in_full:
            on_the_api.sort(key=lambda each: (_is_secondary(each[1], runs), each[0]))
            del on_the_api[MOST_API_CASES:]
        for rank, spec in [*on_the_api, *_world_faults(runs)]:
            case = Case(test, str(spec))
            if spec.kind in ranked and case.is_in_shard(*shard):
                ranked[spec.kind].append((rank, case))

    places: dict[Case, tuple[bool, int]] = {}
    for of_one_kind in ranked.values():
        of_one_kind.sort(key=lambda each: each[0])
        for turn, (rank, case) in enumerate(of_one_kind):
            can_wait = bool(rank[0]) and turn > 0
            places.setdefault(case, (can_wait, turn))
    return sorted(places, key=lambda case: places[case])


def _api_faults(runs: Sequence[Observation]) -> Iterator[tuple[tuple[int, ...], FaultSpec]]:
    """The faults of one test, each with a rank: the lower, the sooner. It begins with 1 if it may not be reached."""
    for name in sorted({name for run in runs for name in run.actions}):
        action, resource = name.split()
        counts = [run.actions.get(name, 0) for run in runs]
        sure = min(counts)
        for order, (kind, actions) in enumerate(API_KINDS.items()):
            for nth in range(1, max(counts) + 1) if action in actions else ():
                spec = FaultSpec(kind, action, resource, nth)
                # Nothing comes after the last of its kind to cover for it, and the first meets a cold controller.
                is_edge = nth in (1, sure)
                if spec.is_on_a_watch and not is_edge:
                    continue
                if _is_worth_it(name, nth, runs):
                    yield (nth > sure, not is_edge, _is_routine(spec), nth > 1, order), spec
        for state in _turning_points([run.states.get(name, []) for run in runs]):
            for order, kind in enumerate(_AT_A_TURNING_POINT):
                yield (False, False, True, False, order), FaultSpec(kind, action, resource, state=state)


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


def _world_faults(runs: Sequence[Observation]) -> Iterator[tuple[tuple[int, ...], FaultSpec]]:
    openings = [set(run.openings) for run in runs]
    for order, text in enumerate(dict.fromkeys(text for run in runs for text in run.openings)):
        yield (not all(text in each for each in openings), order), FaultSpec.parse(text)


def _is_worth_it(name: str, nth: int, runs: Sequence[Observation]) -> bool:
    """Some controllers write every child on every pass. Of a run of writes that change nothing, one is enough."""
    had_it = [run for run in runs if run.actions.get(name, 0) >= nth]
    return 2 * sum(nth not in run.idle.get(name, []) for run in had_it) > len(had_it)


def _is_secondary(spec: FaultSpec, runs: Sequence[Observation]) -> bool:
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
