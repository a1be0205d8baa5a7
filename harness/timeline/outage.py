"""The time between a sweep's crash of a process that serves webhooks, and its restart.

The server refuses the test's writes then, or lets them past a webhook that may be ignored. A test that knows nothing
of the fault can't be asked to bear that, and it is no bug of the controller's. So its writes wait.
"""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from typing import TypeVar

T = TypeVar("T")


class Outage:
    def __init__(self) -> None:
        self._begun = self._ended = 0
        self._change = threading.Condition()

    def begin(self) -> None:
        with self._change:
            self._begun += 1

    def end(self) -> None:
        with self._change:
            self._ended += 1
            self._change.notify_all()

    async def bridge(self, write: Callable[[], Awaitable[T]], code_of: Callable[[T], int]) -> T:
        """Make a write when the webhooks are up, and again if they went down under it."""
        while True:
            while self._ended < self._begun:
                await asyncio.to_thread(self._wait)
            begun = self._begun
            reply = await write()
            if code_of(reply) != 500 or self._begun == begun:
                return reply

    def _wait(self) -> None:
        with self._change:
            self._change.wait_for(lambda: self._ended == self._begun)
