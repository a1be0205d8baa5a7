"""A queue of keys to reconcile. A key waits in it once at most, and is never with two workers at a time."""

import asyncio
from collections.abc import Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)

FIRST_DELAY = 0.02
LONGEST_DELAY = 1.0


def backoff(failures: int) -> float:
    """How long to wait after that many failures in a row."""
    return min(FIRST_DELAY * 2.0 ** min(failures - 1, 30), LONGEST_DELAY)


class WorkQueue(Generic[K]):
    def __init__(self) -> None:
        self._ready: asyncio.Queue[K] = asyncio.Queue()
        self._wanted: set[K] = set()
        self._taken: set[K] = set()
        self._timers: dict[K, asyncio.TimerHandle] = {}
        self._failures: dict[K, int] = {}

    def add(self, key: K) -> None:
        if key not in self._wanted and key not in self._taken:
            self._ready.put_nowait(key)
        self._wanted.add(key)

    def add_after(self, key: K, seconds: float) -> None:
        """Only the earliest timer is kept: each reconcile asks again for the wake-up that it needs."""
        loop = asyncio.get_running_loop()
        when = loop.time() + seconds
        if timer := self._timers.get(key):
            if timer.when() <= when:
                return
            timer.cancel()
        self._timers[key] = loop.call_at(when, self._ring, key)

    async def take(self) -> K:
        key = await self._ready.get()
        self._wanted.remove(key)
        self._taken.add(key)
        return key

    def done(self, key: K) -> None:
        self._failures.pop(key, None)
        self._release(key)

    def failed(self, key: K, at_least: float = 0) -> None:
        """Tries the key again later. Until then it stays taken, so that no event can cut the pause short."""
        self._failures[key] = self._failures.get(key, 0) + 1
        self._wanted.add(key)
        pause = max(backoff(self._failures[key]), at_least)
        asyncio.get_running_loop().call_later(pause, self._release, key)

    def _release(self, key: K) -> None:
        self._taken.remove(key)
        if key in self._wanted:
            self._ready.put_nowait(key)

    def _ring(self, key: K) -> None:
        del self._timers[key]
        self.add(key)
