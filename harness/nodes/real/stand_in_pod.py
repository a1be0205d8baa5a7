"""What the stand-in containers of one real pod should do. They ask, so no rule can come too late for them."""

import asyncio
import contextlib
import math
import time
from dataclasses import dataclass, field

from harness.api.client import Object
from harness.api.pods import has_ended
from harness.nodes.protocol import PodRule
from harness.nodes.real.stand_in_admission import token_of
from harness.nodes.rulebook import Rulebook
from harness.timeline.entries import Version

EXHAUST_MEMORY = "exhaust-memory"


@dataclass
class RealContainer:
    """One container of a real pod, and what it has been told."""

    name: str
    image: str
    is_init: bool
    is_probed: bool
    token: str | None  # None unless it runs the stand-in
    order: str | None = None
    told_code: int | None = None  # the last that this run was told to exit with
    passed_probe: bool = False
    seen_running_at: float = math.inf
    logged: list[PodRule] = field(default_factory=list)  # the rules whose text this run has been given
    is_printing: bool = False

    @classmethod
    def of(cls, spec: Object, *, is_init: bool) -> "RealContainer":
        return cls(spec["name"], spec["image"], is_init, "readinessProbe" in spec, token_of(spec))


class StandInPod:
    """Its methods run on the loop."""

    def __init__(self, version: Version) -> None:
        spec = version.object["spec"]
        self.version = version
        self.containers = [RealContainer.of(each, is_init=True) for each in spec.get("initContainers", [])]
        self.containers += [RealContainer.of(each, is_init=False) for each in spec["containers"]]
        self.rules = Rulebook()
        self._news = asyncio.Event()

    def obey(self, rules: list[PodRule]) -> None:
        self.rules.adopt(rules, time.monotonic(), has_ended=has_ended(self.version.object))
        rule = self.rules.find("stop slowly", self.containers[-1])
        if rule and self._is_being_stopped() and self.version.object["status"]["phase"] == "Running":
            rule.fired += 1  # its SIGTERM may be a while in coming
        self._wake()

    def tell(self, container: RealContainer, order: str) -> None:
        container.order = order
        container.told_code = int(order) if order.isdecimal() else None
        self._wake()

    async def next_order(self, container: RealContainer, *, is_first: bool) -> str | bytes:
        """An exit code, EXHAUST_MEMORY, or bytes to print, after which the same run of the container asks again."""
        container.is_printing = False
        if is_first:
            if self._is_being_stopped():  # a SIGTERM that came before the program's handler was lost
                return str(await self.stop(container))
            # A simulated container is seen running before it exits. A probe shows that the kubelet has seen this one.
            container.seen_running_at = math.inf if container.is_probed else time.monotonic()
            container.logged, container.told_code = [], None
        while container.order is None:
            if unlogged := self._unlogged(container):
                unlogged[0].fired += 1
                container.logged.append(unlogged[0])
                container.is_printing = True
                return unlogged[0].stdout
            rule = self.rules.find("exit", container)
            if not rule and not container.is_probed:
                return "0"  # an init container's work is done at once
            due = max(container.seen_running_at, self.rules.since[rule]) + rule.after if rule else math.inf
            if rule and time.monotonic() >= due:
                rule.fired += 1
                return str(rule.code)
            await self._await_news(due)
        order, container.order = container.order, None
        return order

    async def stop(self, container: RealContainer) -> int:
        """Asked on SIGTERM. Returns the exit code when it is time to exit."""
        began = time.monotonic()
        while self._is_being_stopped() and not self.version.deleted:
            rule = self.rules.find("stop slowly", container)
            if not rule or time.monotonic() >= began + rule.after:
                break
            if container.told_code is not None:
                return container.told_code
            await self._await_news(began + rule.after)
        return self.rules.stop_code(container)

    def probe(self, container: RealContainer) -> bool:
        container.seen_running_at = min(container.seen_running_at, time.monotonic())
        container.passed_probe = self.rules.is_ready(container)
        self._wake()
        return container.passed_probe

    def is_as_ruled(self) -> bool:
        """Whether the API shows what the rules and orders ask of the containers that run."""
        if self._is_being_stopped() or has_ended(self.version.object):
            return True
        status = self.version.object["status"]
        reported = status.get("initContainerStatuses", []) + status.get("containerStatuses", [])
        running = {each["name"]: each["ready"] for each in reported if "running" in each["state"]}
        is_pending = status["phase"] == "Pending"  # news of a first probe may be on its way
        return all(
            not (self.rules.is_doomed(each) or each.is_printing or self._unlogged(each))
            and running.get(each.name) == each.passed_probe == self.rules.is_ready(each)
            for each in self.containers
            if each.token and each.is_probed and (each.name in running or (is_pending and each.passed_probe))
        )

    def out_of_reach(self, rule: PodRule) -> RealContainer | None:
        """A container that the rule would have to command, but that runs another image."""
        if not rule.insists:
            return None
        subjects = [each for each in self.containers if rule.applies_to(each.name, is_init=each.is_init)]
        if rule.effect in ("stay unready", "stop slowly", "answer") and any(each.token for each in subjects):
            return None
        return next((each for each in subjects if not each.token), None)

    def _unlogged(self, container: RealContainer) -> list[PodRule]:
        return [rule for rule in self.rules.all("log", container) if rule not in container.logged]

    async def _await_news(self, until: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._news.wait(), None if math.isinf(until) else until - time.monotonic())

    def _is_being_stopped(self) -> bool:
        return self.version.deleted or "deletionTimestamp" in self.version.object["metadata"]

    def _wake(self) -> None:
        self._news.set()
        self._news = asyncio.Event()
