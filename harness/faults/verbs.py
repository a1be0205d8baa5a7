"""`controller.faults`: things that go wrong between the controller and the API server, a pod or an outside host."""

from types import TracebackType
from typing import Any, Self

from harness.api.calls import VERBS, WRITES
from harness.api.client import Object, bare_status
from harness.arguments import require, require_json
from harness.arguments import seconds as duration
from harness.controllers.supervisor import Supervisor
from harness.errors import ExpectationFailed, HarnessError, Unsupported
from harness.faults.stale_view import NO_STALE_READ, StaleView
from harness.host import loop
from harness.network.faults import CallFault, CallPattern, CutOff, Effect, NetworkFault, is_about_calls
from harness.objects.handle import ObjectVersion
from harness.objects.pod import Pod
from harness.objects.pods import Pods, selector_of
from harness.proxy import rules, statuses
from harness.proxy.on import On
from harness.timeline.entries import FAULT
from harness.timeline.recording import Recording
from harness.timeline.writes import client_of

__tracebackhide__ = True


class Fault:
    """In force inside its `with` block. Leaving the block waits for its firings; one that never fires fails."""

    def __init__(self, supervisor: Supervisor, recording: Recording, rule: rules.Rule | NetworkFault) -> None:
        self._proxy, self._recording, self._rule = supervisor.proxy, recording, rule
        self._network = supervisor.cluster.network
        self._was_entered = self._was_judged = False
        rule.is_the_tests = True
        recording.timeline.owe(self._unmet)

    def __repr__(self) -> str:
        return f'the fault "{self._rule.title}"'

    @property
    def fired(self) -> int:
        """How often it has acted."""
        loop.run(self._proxy.drain())
        return self._rule.fired

    def wait(self, *, timeout: float | None = None) -> None:
        """Wait until it has fired `times` times, or once if `times` is None."""
        if not self._was_entered:
            raise HarnessError(f"Cannot wait for {self}, which is not in force. Use it in a `with` block.")
        rule, patience = self._rule, self._recording.patience(timeout)
        wanted = rule.times or 1
        with self._recording.waiting(f"wait for {self}"):
            is_done = self._recording.timeline.wait(lambda: bool(rule.error) or rule.fired >= wanted, patience)
            if rule.error:
                raise type(rule.error)(f"In {self}, {rule.error}")
            if not is_done:
                raise self._recording.failure(
                    f'The fault "{rule.title}" fired {rule.fired} of {wanted} times within {patience:g} s',
                    [f"the controller made too few such {'calls' if isinstance(rule, NetworkFault) else 'requests'}"],
                )

    def __enter__(self) -> Self:
        if self._was_entered:
            raise HarnessError(f"Cannot enter {self} twice. Make a new one.")
        self._was_entered = True
        with self._recording.timeline.step(f"begin {self}"):
            if isinstance(self._rule, NetworkFault):
                self._network.add(self._rule)
            else:
                loop.call(self._proxy.add, self._rule)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        # After any other exception the test may go on to pass, as it does under pytest.raises.
        self._was_judged = error is None or isinstance(error, ExpectationFailed)
        try:
            if error is None:
                self.wait()
        finally:
            if isinstance(self._rule, NetworkFault):
                self._network.remove(self._rule)
            else:
                loop.call(self._proxy.remove, self._rule)
            loop.run(self._proxy.drain())

    def _unmet(self) -> str | None:
        if not self._was_entered:
            return f'The fault "{self._rule.title}" was never entered. Use it in a `with` block.'
        return None if self._was_judged or self._rule.fired else f'The fault "{self._rule.title}" never fired.'


class ConflictFault(Fault):
    _rule: rules.Conflict

    @property
    def rejected(self) -> int:
        """How many of the raced writes the server refused with 409."""
        loop.run(self._proxy.drain())
        return self._rule.rejected


class RewindFault(Fault):
    """Entering it restarts the controller, since only a new process lists everything."""

    _rule: StaleView

    def __init__(self, supervisor: Supervisor, recording: Recording, rule: StaleView) -> None:
        super().__init__(supervisor, recording, rule)
        self._supervisor = supervisor

    def __enter__(self) -> Self:
        replicas = [each for each in self._supervisor.replicas if self._rule.acts_on(each.actor)]
        self._recording.timeline.check()
        self._supervisor.kill(replicas)
        super().__enter__()
        try:
            with self._recording.timeline.step("restart the controller on the earlier view"):
                self._supervisor.start(replicas)
            if not self._rule.fired:
                raise Unsupported(f"{self} cannot act: {NO_STALE_READ}. No real server would show it the past.")
        except BaseException:
            self._was_judged = True
            loop.call(self._proxy.remove, self._rule)
            raise
        return self


class Faults:
    """`on` is "VERB RESOURCE[.GROUP][/SUB]". A fault acts on `times` requests from the `nth` that matches.

    `name` narrows it to one object, and `namespace` to one of the test's namespaces.
    For `fail`, `lose_reply` and `crash_after`, `on` may be a call: "METHOD HOST[:PORT][/PATH]" or "dial HOST[:PORT]".
    """

    FULL_QUOTA = statuses.FULL_QUOTA
    UNREACHABLE_WEBHOOK = statuses.UNREACHABLE_WEBHOOK

    def __init__(self, supervisor: Supervisor, recording: Recording, actors: list[str] | None = None) -> None:
        self._supervisor = supervisor
        self._recording = recording
        self._actors = actors

    def conflict(
        self,
        on: str,
        patch: Object | None = None,
        patch_status: Object | None = None,
        *,
        nth: int = 1,
        times: int | None = 1,
        name: str | None = None,
        namespace: str | None = None,
    ) -> ConflictFault:
        """Really write to the object just before the controller does: an annotation, or these merge patches."""
        require("conflict(patch=)", patch, dict | None)
        require("conflict(patch_status=)", patch_status, dict | None)
        require_json("The patch for conflict", [patch, patch_status])
        aim = self._aim("conflict", on, nth, times, name, namespace, ("update", "patch"))
        kinds = aim["on"].resources(self._recording.recorder.discovery.served)
        if patch and "status" in patch and any("status" in each.subresources for each in kinds):
            raise HarnessError(f"The server would ignore the status in a patch for {on!r}. Use patch_status=.")
        status = patch_status and bare_status(patch_status)
        rule = rules.Conflict(api=client_of(FAULT, self._recording.recorder), patch=patch, patch_status=status, **aim)
        return ConflictFault(self._supervisor, self._recording, rule)

    def fail(
        self,
        on: str,
        code: int = 500,
        message: str | None = None,
        *,
        nth: int = 1,
        times: int | None = 1,
        name: str | None = None,
        namespace: str | None = None,
    ) -> Fault:
        """Refuse the request as the server would. `message` is the cause, such as FULL_QUOTA with code 403."""
        require("fail(message=)", message, str | None)
        if is_about_calls(on):
            if type(code) is not int or not 400 <= code <= 599:
                raise HarnessError(f"fail(code={code!r}) must be from 400 to 599.")
            return self._on_calls("fail", on, nth, times, name or namespace, code=code, message=message)
        if code not in statuses.CODES:
            raise HarnessError(f"fail(code={code!r}) must be one of {', '.join(map(str, statuses.CODES))}.")
        aim = self._aim("fail", on, nth, times, name, namespace, VERBS)
        return self._fault(rules.Fail(code=code, message=message, user_of=self._supervisor.user_of, **aim))

    def lose_reply(
        self,
        on: str,
        *,
        nth: int = 1,
        times: int | None = 1,
        name: str | None = None,
        namespace: str | None = None,
    ) -> Fault:
        """Let a write succeed, and cut the connection instead of answering."""
        if is_about_calls(on):
            return self._on_calls("lose_reply", on, nth, times, name or namespace)
        return self._fault(rules.LoseReply(**self._aim("lose_reply", on, nth, times, name, namespace, WRITES)))

    def crash_after(
        self,
        on: str,
        *,
        nth: int = 1,
        times: int | None = 1,
        name: str | None = None,
        namespace: str | None = None,
    ) -> Fault:
        """Let a write succeed, and kill the controller before it hears so. It stays down until `start()`."""
        if is_about_calls(on):
            return self._on_calls("crash_after", on, nth, times, name or namespace, crash=self._supervisor.crash)
        aim = self._aim("crash_after", on, nth, times, name, namespace, WRITES)
        return self._fault(rules.CrashAfter(crash=self._supervisor.crash, **aim))

    def cut_off(self, pods: Pod | Pods) -> Fault:
        """End the controller's connections to a pod, or to each of some, and refuse its dials until the block ends."""
        if not isinstance(pods, Pod | Pods):
            raise HarnessError(f"cut_off takes a pod or kube.pods(...), not a {type(pods).__name__}.")
        self._supervisor.was_disturbed = True
        return self._fault(CutOff(title=f"cut_off {pods}", pods=selector_of(pods), actors=self._actors))

    def hold(
        self,
        on: str,
        *,
        nth: int = 1,
        times: int | None = 1,
        name: str | None = None,
        namespace: str | None = None,
    ) -> Fault:
        """Keep the request from the server until the block ends."""
        return self._fault(rules.HoldRequest(**self._aim("hold", on, nth, times, name, namespace, VERBS)))

    def delay_watch(
        self, resource: str, seconds: float, *, name: str | None = None, namespace: str | None = None
    ) -> Fault:
        """Deliver each event of the block late, in order, so that the controller's cache is stale."""
        aim = self._aim("delay_watch", f"watch {resource}", 1, None, name, namespace, ("watch",))
        return self._fault(rules.DelayWatch(seconds=duration("seconds", seconds, zero=False), **aim))

    def miss_events(self, resource: str, *, name: str | None = None, namespace: str | None = None) -> Fault:
        """Withhold the events of the block, then make the controller list again, so that it never gets them."""
        aim = self._aim("miss_events", f"watch {resource}", 1, None, name, namespace, ("watch",))
        return self._fault(rules.MissEvents(**aim))

    def rewind(self, to: ObjectVersion | Object) -> Fault:
        """Restart the controller on the cluster as it was at one version of an object. It catches up after the block.

        `to` is what `handle.read()` gave at that moment, or an item of `handle.history()`.
        """
        content = to.object if isinstance(to, ObjectVersion) else to
        meta = content.get("metadata") if isinstance(content, dict) else None
        revision = str(meta.get("resourceVersion")) if isinstance(meta, dict) else ""
        if not revision.isdecimal():
            raise HarnessError(
                "rewind takes a version of an object: what handle.read() gave, or one of handle.history()."
            )
        self._supervisor.was_disturbed = True
        timeline = self._recording.timeline
        rule = StaleView(title=f"rewind to {revision}", revision=int(revision), timeline=timeline, actors=self._actors)
        return RewindFault(self._supervisor, self._recording, rule)

    def _fault(self, rule: rules.Rule | NetworkFault) -> Fault:
        return Fault(self._supervisor, self._recording, rule)

    def _on_calls(self, effect: Effect, on: str, nth: int, times: int | None, name: str | None, **how: Any) -> Fault:
        _check_turns(effect, nth, times)
        if name is not None:
            raise HarnessError(f"{effect}({on!r}) takes no name= or namespace=. Name the pod as the host.")
        pattern = CallPattern.parse(on)
        self._supervisor.was_disturbed = True
        title = f"{effect} {on}"
        return self._fault(
            CallFault(title=title, effect=effect, on=pattern, nth=nth, times=times, actors=self._actors, **how)
        )

    def _aim(
        self,
        fault: str,
        on: str,
        nth: int,
        times: int | None,
        name: str | None,
        namespace: str | None,
        verbs: tuple[str, ...],
    ) -> dict[str, Any]:
        _check_turns(fault, nth, times)
        require(f"{fault}(name=)", name, str | None)
        require(f"{fault}(namespace=)", namespace, str | None)
        parsed = On.parse(on, self._recording.recorder.discovery.served)
        possible = tuple(verb for verb in parsed.verbs if verb in verbs)
        if not possible:
            raise HarnessError(f"{fault} cannot act on {on!r}. Its verb must be one of {', '.join(verbs)}.")
        self._supervisor.was_disturbed = True
        return {
            "title": f"{fault} {on.removeprefix('watch ') if verbs == ('watch',) else on}",
            "on": On(possible, parsed.plural, parsed.group, parsed.sub),
            "timeline": self._recording.timeline,
            "namespace": namespace,
            "actors": self._actors,
            "name": name,
            "nth": nth,
            "times": times,
        }


def _check_turns(fault: str, nth: int, times: int | None) -> None:
    for option, value in ("nth", nth), ("times", 1 if times is None else times):
        if type(value) is not int or value < 1:
            raise HarnessError(f"{fault}({option}={value!r}) must be a whole number, 1 or more.")
