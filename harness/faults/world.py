"""One run of a test as a fault sees it: the cluster, the controller, and the means to wait for them."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Protocol

import psutil

from harness.api.calls import Address
from harness.api.client import Api, Object
from harness.api.discovery import PODS
from harness.api.states import has_finished
from harness.controllers.controller import Controller
from harness.controllers.install.release import Release
from harness.controllers.supervisor import Supervisor
from harness.faults.objects import RunObjects
from harness.faults.outline import NotReached
from harness.faults.passing import passing_states
from harness.faults.windows import Window
from harness.host import loop
from harness.nodes.protocol import PodRule
from harness.objects.kube import Kube
from harness.oracle.findings import Finding
from harness.proxy.on import On
from harness.proxy.rules import MissEvents
from harness.timeline.deadline import Deadline
from harness.timeline.entries import TEST, Disturbance, Lifecycle, Request, Version, Write
from harness.timeline.recording import Recording
from harness.timeline.rest import Rest
from harness.timeline.staleness import staleness

__tracebackhide__ = True

# Quiet is not finished. With nothing else to go by, a run outwaits the usual pause of one second.
LONG_QUIET = 1.5
_JOB_TRACKING = "batch.kubernetes.io/job-tracking"  # on a pod until its Job has counted it
_MOST_WAKINGS = 3  # for one rest
_BUSY_SHARE = 0.1  # of a processor, above which the controller is taken to be at work


class Declined(Exception):
    """The server or a webhook said no to a step."""

    def __init__(self, why: str, *, is_reference_worth_making: bool = False) -> None:
        super().__init__(why)
        self.is_reference_worth_making = is_reference_worth_making


class Armed(Protocol):
    """A fault that waits for a request, an event or a call."""

    fired: int


@dataclass(eq=False)
class World:
    """What the steps of one case act on, and what they leave for later steps."""

    recording: Recording
    supervisor: Supervisor
    controller: Controller
    kube: Kube
    recovery: float  # seconds that the controller gets to come right
    quiet: float = LONG_QUIET  # seconds of calm that mean rest, if nothing seems to be under way
    next_release: Release | None = None  # if the test could start on an earlier release, the one to upgrade to
    lasting_states: set[str] = field(default_factory=set)  # they looked like passing ones, and were waited out in vain
    polls: bool = False  # the controller catches up only on a timer, which is too slow to wait for each time
    checkpoints: list[int] = field(default_factory=list)  # positions in the timeline
    manifests: dict[Address, Object] = field(default_factory=dict)  # what a step that makes things again will make
    originals: dict[str, Version] = field(default_factory=dict)  # the test's objects before the steps, by role
    armed: list[Armed] = field(default_factory=list)
    pod_rules: list[PodRule] = field(default_factory=list)
    dropped_edits: dict[str, str] = field(default_factory=dict)  # of several, those that the server refused, and why
    notes: list[Finding] = field(default_factory=list)  # of inputs that a step had to tone down
    has_outside_leftovers: bool = False  # an outside host keeps something of objects that were cleared away
    on_disarm: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)  # ends the armed faults
    on_end: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)  # clears the way for the clean-up

    def __post_init__(self) -> None:
        self.timeline = self.recording.timeline
        self.cluster = self.supervisor.cluster
        self.objects = RunObjects(self.recording)
        self.start = len(self.timeline.entries)
        self._rest = Rest(self.timeline, self.supervisor.is_busy, self.quiet)
        self._last_fault = 0.0  # when an armed one was last seen to be under way
        self._processor_time = (0.0, 0.0)  # of the controller, and when that was read

    @property
    def api(self) -> Api:
        """The test's own client. What a step asks of the controller is an input like the test's."""
        return self.recording.api

    @property
    def is_calm(self) -> bool:
        """Whether the controller runs, and no fault of the test's own is in force."""
        has_own_faults = any(rule.is_the_tests for rule in self.supervisor.proxy.rules) or bool(self.supervisor.revoked)
        return self.supervisor.is_running and not has_own_faults

    @property
    def last_stir(self) -> float:
        return self._rest.last_stir

    def tell(self, text: str) -> None:
        self.timeline.add(Disturbance(self.timeline.now(), text))

    def find(self, role: str, candidates: list[Version]) -> Version:
        """The newest that has a role. That of a pod may be without its kind."""
        for version in reversed(candidates):
            if self.objects.role(version) in (role, f"{PODS.kind}/{role}"):
                return version
        raise NotReached(f"this run had no {role} at that point")

    def latest(self, version: Version) -> Version:
        return self.timeline.find(version.uid, version.resource) or version

    def inputs(self) -> list[tuple[int, int]]:
        """Where in the timeline each of the test's inputs so far begins and ends."""
        inputs = []
        for begin, end in zip([0, *self.checkpoints], self.checkpoints, strict=False):
            places = [place for place in range(begin, end) if _is_input(self.timeline.entries[place])]
            if places:
                inputs.append((places[0], places[-1] + 1))
        return inputs

    def is_at_rest(self) -> bool:
        """The clean runs have shown the controller's timers, so a short calm will do if nobody seems to be at work."""
        self.supervisor.reviver.wait()
        if self.supervisor.is_running and not all(map(_is_over, self.armed)):
            self._last_fault = self._rest.from_now().last_stir
        is_busy = self._is_controller_busy()
        if not self._rest.has_come():
            return self._is_only_retrying()
        return self.timeline.now() > self._rest.last_stir + LONG_QUIET or not (is_busy or self._is_cluster_busy())

    def rest(self, patience: float | None = None) -> bool:
        """Whether rest came within the time for recovery. A controller that polls is woken in its timer's place."""
        has_rested = self._await_rest(patience)
        for _ in range(_MOST_WAKINGS if self.polls and self.is_calm else 0):
            position = len(self.timeline.entries)
            if not has_rested:
                break
            self._wake_the_controller()
            has_rested = self._await_rest(patience)
            if all(each.is_heartbeat for each in self.timeline.of(Version, position)):
                break
        return has_rested

    def _wake_the_controller(self) -> None:
        self._rest.prompt()
        for watch in loop.call(self.supervisor.proxy.watches):
            for subject in self.objects.subjects():
                is_watched = (watch.call.group, watch.call.plural) == subject.address[:2]
                if is_watched and watch.call.namespace in ("", subject.namespace):
                    loop.call(watch.wake, subject.object)

    def _await_rest(self, patience: float | None) -> bool:
        deadline = Deadline(self.timeline, self.quiet + (self.recovery if patience is None else patience))
        while deadline.wait(self.is_at_rest):
            stir = self.last_stir
            self.cluster.catch_up()  # which may bring news
            if self.is_at_rest() and self.last_stir == stir and not self._goes_on_by_itself(stir, deadline):
                return True
        return False

    def wait(self, condition: Callable[[], bool]) -> bool:
        """Whether it came true within the time for recovery."""
        return Deadline(self.timeline, self.recovery).wait(condition)

    def stirs_after(self, stir: float, patience: float) -> bool:
        """Whether anything happens after that moment, within so many seconds from now."""
        return self.timeline.wait(lambda: self._rest.read() > stir, max(0, patience), poll=0.1)

    def linger(self, seconds: float) -> None:
        """Keep a state for a while, for a controller that answers only after a pause."""
        self.timeline.wait(lambda: False, seconds)

    def add_pod_rule(self, rule: PodRule) -> None:
        self.pod_rules.append(rule)
        self.cluster.nodes.add_rule(rule)

    @contextlib.contextmanager
    def unseen(self) -> Iterator[None]:
        """A block whose events the controller never gets. It lists again afterwards, and its memory stays."""
        proxy = self.supervisor.proxy
        rule = MissEvents(title="unseen", on=On(("watch",), "*", None, ""), timeline=self.timeline, times=None)
        watches = [watch.call for watch in loop.call(proxy.watches) if rule.on.matches(watch.call)]
        watched = {(call.group, call.resource) for call in watches}
        loop.call(proxy.add, rule)
        try:
            yield
            self.cluster.catch_up()
        finally:
            position = len(self.timeline.entries)
            loop.call(proxy.remove, rule)

        def watches_again() -> bool:
            requests = self.timeline.of(Request, position)
            return watched <= {(each.group, each.resource) for each in requests if each.verb == "watch"}

        self.wait(watches_again)
        self.tell("the controller sees again")

    def _goes_on_by_itself(self, stir: float, deadline: Deadline) -> bool:
        states = passing_states(self.timeline, self.objects) - self.lasting_states
        if states and self.is_calm and deadline.left() and self.stirs_after(stir, deadline.left()):
            return True
        if self.is_calm:
            self.lasting_states |= states
        return False

    def _is_only_retrying(self) -> bool:
        """Whether it repeats writes that change nothing. With back-off that takes long, and the outcome is known."""
        now = self.timeline.now()
        for entry in reversed(self.timeline.entries):
            if entry.at < now - LONG_QUIET - self.quiet:
                return now > self._last_fault + LONG_QUIET
            is_change = isinstance(entry, Version) and not entry.is_heartbeat
            if is_change or isinstance(entry, Write | Disturbance | Lifecycle):
                return False
        return False

    def _is_controller_busy(self) -> bool:
        """Whether it has used the processor lately, or is waiting for one."""
        now, (used_before, read_at) = time.monotonic(), self._processor_time
        used, is_runnable = 0.0, False
        for replica in self.supervisor.replicas:
            with contextlib.suppress(psutil.Error):
                for process in map(psutil.Process, filter(None, [replica.runner.pid])):
                    used += sum(process.cpu_times()[:2])
                    is_runnable = is_runnable or process.status() == psutil.STATUS_RUNNING
        if now - read_at > 0.2:
            self._processor_time = used, now
        return is_runnable or used - used_before > _BUSY_SHARE * max(0.2, now - read_at)

    def _is_cluster_busy(self) -> bool:
        """Whether Kubernetes' own controllers, the scheduler or a node have something to do."""
        for version in self.timeline.live():
            if not version.at or version.namespace not in self.timeline.scope or version.is_chatter:
                continue
            content = version.object
            if "deletionTimestamp" in content["metadata"] or staleness(content):
                return True
            if version.resource.group in ("apps", "batch") and content.get("status") in ({}, {"replicas": 0}):
                return True
            if version.resource == PODS and content["status"].get("phase") == "Pending":
                return True
            if has_finished(content) and _JOB_TRACKING in content["metadata"].get("finalizers", []):
                return True
        return False


def _is_over(fault: Armed) -> bool:
    """Whether the controller has been told all that it will be told, so that its silence means rest."""
    return not (isinstance(fault, Window) and fault.fired) or fault.is_over()


def _is_input(entry: object) -> bool:
    return isinstance(entry, Write) and entry.actor == TEST and entry.is_write
