"""Which faults to try on which tests, most promising first."""

import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from harness.faults.catalogue import KINDS, FaultSpec
from harness.sweep.baseline import Observation


@dataclass(frozen=True)
class Case:
    test: str
    fault: str

    def is_in_shard(self, index: int, count: int) -> bool:
        """By its own name alone, since each shard learns for itself and their plans may differ a little."""
        return zlib.crc32(f"{self.test} {self.fault}".encode()) % count == index - 1


def plan(tests: Mapping[str, Sequence[Observation]], kinds: Collection[str] = KINDS) -> list[Case]:
    ranked = [
        (rank, place, Case(test, str(spec)))
        for place, (test, runs) in enumerate(tests.items())
        for rank, spec in _faults(runs)
        if spec.kind in kinds
    ]
    return [case for *_, case in sorted(ranked, key=lambda each: each[:2])]


def _faults(runs: Sequence[Observation]) -> Iterator[tuple[tuple[int, ...], FaultSpec]]:
    for name in sorted({name for run in runs for name in run.actions}):
        action, resource = name.split()
        counts = [run.actions.get(name, 0) for run in runs]
        sure = min(counts)
        for order, (kind, actions) in enumerate(KINDS.items()):
            for nth in range(1, max(counts) + 1) if action in actions else ():
                spec = FaultSpec(kind, action, resource, nth)
                # Nothing comes after the last of its kind to cover for it, and the first meets a cold controller.
                is_edge = nth in (1, sure)
                if is_edge or not spec.is_on_a_watch:
                    yield (nth > sure, not is_edge, _is_routine(spec), nth > 1, order), spec


def _is_routine(spec: FaultSpec) -> bool:
    """A status is worked out afresh on each pass. Making, changing and removing things is where steps get lost."""
    return spec.resource.endswith("/status") or spec.action == "modified"
