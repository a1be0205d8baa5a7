"""A case, as the plan, the workers and the results know it."""

import zlib
from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    """A test and its fault. With no fault, it stands for the test's clean runs."""

    test: str
    fault: str

    @property
    def kind(self) -> str:
        return self.fault.partition(" ")[0]

    def is_in_shard(self, index: int, count: int) -> bool:
        """By its own name alone, since each shard learns for itself and their plans may differ a little."""
        return zlib.crc32(f"{self.test} {self.fault}".encode()) % count == index - 1
