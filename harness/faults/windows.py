"""Watch faults that open at the nth event of a type and end by themselves, since no `with` block frames them."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, field

from harness.api.calls import Call
from harness.proxy.rules import DelayWatch, MissEvents, Rule
from harness.proxy.server import Proxy
from harness.proxy.wire import Gist
from harness.timeline.entries import Disturbance, Lifecycle, Request

FREEZE = 1.5  # longer than the one-second batches and first retries that controllers tend to have
LULL, LONGEST_LOSS = 0.5, 2


@dataclass(eq=False, kw_only=True)
class Census(DelayWatch):
    """Disturbs nothing. It counts the events that reach the controller, which its selectors make hard to guess."""

    seconds: float = 0
    met: dict[tuple[str, str, str], set[Gist]] = field(default_factory=lambda: defaultdict(set))

    def takes(self, call: Call, event: str, about: Gist) -> bool:
        self.met[event.lower(), call.resource, call.group].add(about)  # two watches may carry the same event
        return False


@dataclass(eq=False, kw_only=True)
class Window(Rule):
    event: str
    opened_at: float | None = None
    _met: set[Gist] = field(default_factory=set)

    def is_over(self) -> bool:
        """Whether the controller has been told all that it will be told."""
        raise NotImplementedError

    def _age(self, event: str, about: Gist) -> float | None:
        """Count an event, and say how long the window has been open."""
        if self.opened_at is None and event.lower() == self.event:
            self._met.add(about)
            self.opened_at = self.timeline.now() if len(self._met) >= self.nth else None
        return None if self.opened_at is None else self.timeline.now() - self.opened_at

    def _note(self, what: str) -> None:
        self.timeline.add(Disturbance(self.timeline.now(), f"{self.title}: {what}"))


@dataclass(eq=False, kw_only=True)
class Freeze(Window, DelayWatch):
    """The controller's cache of one kind stands still for a while, and then gets every event in order."""

    seconds: float = 0
    _has_thawed: bool = False

    def takes(self, call: Call, event: str, about: Gist) -> bool:
        age = self._age(event, about)
        if age is None or age >= FREEZE:
            return False
        if not self.fired:
            asyncio.get_running_loop().call_later(FREEZE, self._thaw)
        self.seconds = FREEZE - age
        return True

    def is_over(self) -> bool:
        return self._has_thawed

    def _thaw(self) -> None:
        self._note("the delayed events are delivered")
        self._has_thawed = True


@dataclass(eq=False, kw_only=True)
class Blackout(Window, MissEvents):
    """Events of one kind are lost until they pause, which is when the rest is waiting for the controller."""

    proxy: Proxy
    _timer: asyncio.TimerHandle | None = None
    _ended_at: int | None = None  # a position in the timeline
    _last_losses: dict[str, int] = field(default_factory=dict)  # by actor: where it last lost an event, or its watch

    def takes(self, call: Call, event: str, about: Gist) -> bool:
        age = self._age(event, about)
        if age is None:
            return False
        self._last_losses[call.actor] = len(self.timeline.entries)
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(min(LULL, LONGEST_LOSS - age), self.proxy.remove, self)
        return True

    def end(self) -> None:
        if self.fired:
            self._note("the watch expires")
            self._ended_at = len(self.timeline.entries)
            for watch in self.proxy.watches():
                if self.on.matches(watch.call):
                    self._last_losses[watch.call.actor] = self._ended_at

    def is_over(self) -> bool:
        """A client pauses before it lists and watches again. Until then its silence says nothing."""
        if self._ended_at is None:
            return False
        since = self.timeline.of(Request, self._ended_at)
        if any(self.on.matches(request) and request.code == 200 for request in since):
            return True
        return all(self._was_replaced(actor, position) for actor, position in self._last_losses.items())

    def _was_replaced(self, actor: str, position: int) -> bool:
        """A new process has lost nothing, and may never ask for this kind."""
        return any((each.actor, each.event) == (actor, "start") for each in self.timeline.of(Lifecycle, position))
