"""What the stand-in containers of one real pod should do. They ask, so no rule can come too late for them."""

import asyncio
import contextlib
import math
import time
from dataclasses import dataclass

from harness.api.client import Object
from harness.nodes.protocol import STOP_CODE, PodRule
from harness.nodes.stand_in_admission import token_of
from harness.timeline.entries import Version

EXHAUST_MEMORY = "exhaust-memory"


@dataclass
class RealContainer:
    name: str
    image: str
    is_init: bool
    is_probed: bool
    token: str | None  # None unless it runs the stand-in
    order: str | None = None
    passed_probe: bool = False
    seen_running_at: float = math.inf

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
        self.told_ready: bool | None = None
        self._ruled_since: dict[PodRule, float] = {}
        self._news = asyncio.Event()

    def obey(self, rules: list[PodRule]) -> None:
        for rule in rules:
            if rule not in self._ruled_since and rule.effect == "stay unready" and not self._has_ended():
                rule.fired += 1
                self.told_ready = None
        self._ruled_since = {rule: self._ruled_since.get(rule, time.monotonic()) for rule in rules}
        self._wake()

    def tell(self, container: RealContainer, order: str) -> None:
        container.order = order
        self._wake()

    async def next_order(self, container: RealContainer) -> str:
        """Asked once by each run of a container, as it starts: an exit code, or EXHAUST_MEMORY."""
        if self._is_being_stopped():  # a SIGTERM that came before the program's handler was lost
            return str(self.stop_code(container))
        # A simulated container is seen running before it exits. A probe shows that the kubelet has seen this one.
        container.seen_running_at = math.inf if container.is_probed else time.monotonic()
        while container.order is None:
            rule = self._rule("exit", container)
            if not rule and not container.is_probed:
                return "0"  # an init container's work is done at once
            due = max(container.seen_running_at, self._ruled_since[rule]) + rule.after if rule else math.inf
            if rule and time.monotonic() >= due:
                rule.fired += 1
                return str(rule.code)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), None if math.isinf(due) else due - time.monotonic())
        order, container.order = container.order, None
        return order

    def probe(self, container: RealContainer) -> bool:
        container.seen_running_at = min(container.seen_running_at, time.monotonic())
        container.passed_probe = self._is_ready(container)
        self._wake()
        return container.passed_probe

    def stop_code(self, container: RealContainer) -> int:
        rule = self._rule("exit when stopped", container)
        if rule:
            rule.fired += 1
        return rule.code if rule else STOP_CODE

    def is_as_ruled(self) -> bool:
        """Whether the API shows what the rules and orders ask of the containers that run."""
        if self._is_being_stopped() or self._has_ended():
            return True
        status = self.version.object["status"]
        reported = status.get("initContainerStatuses", []) + status.get("containerStatuses", [])
        running = {each["name"]: each["ready"] for each in reported if "running" in each["state"]}
        is_pending = status["phase"] == "Pending"  # news of a first probe may be on its way
        return all(
            not self._is_doomed(each) and running.get(each.name) == each.passed_probe == self._is_ready(each)
            for each in self.containers
            if each.token and each.is_probed and (each.name in running or (is_pending and each.passed_probe))
        )

    def out_of_reach(self, rule: PodRule) -> RealContainer | None:
        """A container that the rule would have to command, but that runs another image."""
        subjects = [each for each in self.containers if rule.applies_to(each.name, is_init=each.is_init)]
        if rule.effect == "stay unready" and any(each.token for each in subjects):
            return None
        return next((each for each in subjects if not each.token), None)

    def _is_ready(self, container: RealContainer) -> bool:
        if self._is_doomed(container):
            return False
        return not self._rule("stay unready", container) if self.told_ready is None else self.told_ready

    def _is_doomed(self, container: RealContainer) -> bool:
        rule = self._rule("exit", container)
        return rule is not None and not rule.after

    def _is_being_stopped(self) -> bool:
        return self.version.deleted or "deletionTimestamp" in self.version.object["metadata"]

    def _has_ended(self) -> bool:
        return self.version.object["status"].get("phase") in ("Succeeded", "Failed")

    def _rule(self, effect: str, container: RealContainer) -> PodRule | None:
        for rule in reversed(self._ruled_since):
            if rule.effect == effect and rule.applies_to(container.name, is_init=container.is_init):
                return rule
        return None

    def _wake(self) -> None:
        self._news.set()
        self._news = asyncio.Event()
