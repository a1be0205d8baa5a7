"""How many cases to run at once.

A case mostly waits, and how much of a core it needs depends on the controller. So the number is found by trying:
it grows while the processors have room and there is memory for another cluster, and shrinks when they have none.
"""

import contextlib
import os
import time
from collections import deque
from pathlib import Path

import psutil

from harness.host.killing import family_of

ROOMY, CROWDED, FULL = 0.85, 0.7, 0.98  # shares of the processors' time

_SAMPLE_EVERY = 0.25
_GROW_AFTER, _SHRINK_AFTER = 1.5, 5  # seconds for which the load must have been so
_TO_SHOW = 0.5  # seconds until a job that has started shows in the load
_MOST_FOR_A_CORE, _MOST = 6, 32
_SPARE_MEMORY = 2**30
_CGROUP = Path("/sys/fs/cgroup")


class Machine:
    """The processors and the memory that this process may use. A container may have less than the host."""

    def __init__(self) -> None:
        is_pinned = hasattr(os, "sched_getaffinity")
        self._cpus = sorted(os.sched_getaffinity(0)) if is_pinned else list(range(os.cpu_count() or 1))
        quota = _cgroup_numbers("cpu.max")
        self._quota = quota[0] / quota[1] if len(quota) == 2 else None
        self.cores = min(len(self._cpus), self._quota or len(self._cpus))
        self._samples: deque[tuple[float, float, float]] = deque(maxlen=int(2 * _SHRINK_AFTER / _SAMPLE_EVERY))
        self.sample()

    def sample(self) -> None:
        now = time.monotonic()
        if not self._samples or now - self._samples[-1][0] >= _SAMPLE_EVERY:
            used_by_cgroup = _cgroup_numbers("cpu.stat")[:1] if self._quota else []
            self._samples.append((now, self._idle_seconds(), sum(used_by_cgroup) / 1e6))

    def load(self, seconds: float) -> float:
        """The share of the processors' time that was used in about the last so many seconds."""
        last = self._samples[-1]
        first = next(each for each in self._samples if each[0] >= last[0] - seconds)
        elapsed = last[0] - first[0]
        if not elapsed:
            return 0
        of_host = 1 - (last[1] - first[1]) / elapsed / len(self._cpus)
        of_quota = (last[2] - first[2]) / elapsed / self.cores
        return max(of_host, of_quota)

    def free_memory(self) -> int:
        free = psutil.virtual_memory().available
        limit, used = _cgroup_numbers("memory.max"), _cgroup_numbers("memory.stat")[:1]  # without the file cache
        return min(free, limit[0] - used[0]) if limit and used else free

    def _idle_seconds(self) -> float:
        """Work at a lower priority than ours gives way, so it counts as idle."""
        times = psutil.cpu_times(percpu=True)
        ours = [times[cpu] for cpu in self._cpus if cpu < len(times)]
        idle = sum(each.idle + getattr(each, "iowait", 0) for each in ours)
        return float(idle + sum(each.nice for each in ours) if os.nice(0) <= 0 else idle)


class Governor:
    """Keeps `width`, the number of jobs that may run at once."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._most = min(_MOST, max(1, int(_MOST_FOR_A_CORE * machine.cores)))
        self._is_fixed = False
        self._steady_since = time.monotonic()
        self._eased_start = 0.0
        self.width = 1

    def fix(self, width: int) -> None:
        self.width, self._is_fixed = width, True

    def limit(self, most: int) -> None:
        """For when more workers would not help. It leaves a number that the user chose."""
        if not self._is_fixed:
            self._most = min(self._most, most)
            self.width = min(self.width, most)

    def disregard(self) -> None:
        """The load of this moment says nothing about the width: a cluster is starting, or workers are idle."""
        self._steady_since = time.monotonic()

    def adjust(self, workers: int, memory_of_one: int) -> None:
        """Called while `width` jobs are running and more are waiting."""
        steady_for = time.monotonic() - self._steady_since
        if self._is_fixed or steady_for < _GROW_AFTER:
            return
        load = self._machine.load(min(steady_for, _SHRINK_AFTER))
        if load > FULL and steady_for >= _SHRINK_AFTER and self.width > 1:
            self.width -= 1
            self.disregard()
        elif load < ROOMY:
            seem_to_fit = self.width * (ROOMY / max(load, 0.01) - 1)
            step = max(1, min(self.width + 1, int(0.75 * seem_to_fit)))  # not all, since a sample is short
            memory_allows = workers + max(0, (self._machine.free_memory() - _SPARE_MEMORY) // max(1, memory_of_one))
            self.width = max(self.width, min(self.width + step, self._most, memory_allows))
            self.disregard()

    def sheds_one_of(self, workers: int) -> bool:
        """Whether a worker has to end. Clusters grow with use, so those that fitted at their start may not for long."""
        if self._is_fixed or workers == 1 or self._machine.free_memory() >= _SPARE_MEMORY:
            return False
        self.limit(workers - 1)
        return True

    @property
    def is_crowded(self) -> bool:
        return self._machine.load(1) > CROWDED

    def has_room(self, running: int, *, is_easing: bool) -> bool:
        """Whether one more job may start. While an alarm is confirmed, that takes a machine that is well at ease."""
        if running >= self.width:
            return False
        if is_easing and running:
            if self.is_crowded or time.monotonic() < self._eased_start + _TO_SHOW:
                return False
            self._eased_start = time.monotonic()
        return True


def memory_of(pid: int) -> int:
    """Of a process and all that it started. Shared pages count each time, which leaves room to grow."""
    total = 0
    for process in family_of(pid):
        with contextlib.suppress(psutil.Error):
            total += process.memory_info().rss
    return total


def _cgroup_numbers(name: str) -> list[int]:
    """A limit that is not set reads "max", and so gives one number less."""
    try:
        return [int(word) for word in (_CGROUP / name).read_text().split() if word.isdigit()]
    except OSError:
        return []
