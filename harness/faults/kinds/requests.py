"""Faults on the controller's requests, watches and calls. Each is the rule that `controller.faults` has by that name.

They are in force from the start of the test, which must pass and end as its clean runs do.
"""

import re
from typing import Any, ClassVar, cast

from harness.api.calls import WRITES
from harness.errors import HarnessError
from harness.faults import steps
from harness.faults.outline import Outline
from harness.faults.rival import Rival
from harness.faults.script import Kind, Script, do
from harness.faults.spec import FaultSpec
from harness.faults.windows import Blackout, Freeze
from harness.faults.world import World
from harness.host import loop
from harness.network.faults import CallFault, CallPattern, Effect
from harness.oracle.comparison import Comparison
from harness.oracle.snapshot import CREATED, DELETED
from harness.proxy import rules
from harness.proxy.on import On
from harness.timeline.entries import FAULT
from harness.timeline.writes import client_of

__tracebackhide__ = True

READS = ("get", "list")
EVENTS = ("added", "modified", "deleted")
METHODS = ("POST", "PUT", "PATCH", "DELETE", "GET")  # of a call to a pod or an outside host
CALLS = (*METHODS, "dial")
AS_THE_CLEAN_RUNS = Comparison(
    "ending", "It did not end as the clean runs did", "the clean runs have", "whole", counts=(CREATED, DELETED)
)

_FORM = re.compile(r"(?P<action>\S+) (?P<target>[^\s#]+)(?: #(?P<nth>[0-9]{1,9})|(?<=/status) to (?P<state>\S+=\S+))?")


class OnARequest(Kind):
    """A fault that waits for the nth request, event or call of a sort."""

    group = "api"
    example = "create pods #2"
    spares_the_process: ClassVar[bool] = True

    def parse(self, text: str, rest: str) -> FaultSpec:
        found = _FORM.fullmatch(" ".join(rest.split()))
        if not found:
            raise HarnessError(f'{text!r} is not "FAULT ACTION RESOURCE [#N]", such as "{self.name} {self.example}".')
        if found["action"] not in self.actions:
            raise HarnessError(f"{text!r}: {self.name} acts on {', '.join(self.actions)}, not on {found['action']!r}.")
        if found["state"] and found["action"] not in ("update", "patch"):
            raise HarnessError(
                f"{text!r}: only an update or a patch of a status has a state. Give a count, such as #1."
            )
        if found["action"] in CALLS:
            CallPattern.parse(f"{found['action']} {found['target']}")
        if found["state"]:
            return FaultSpec(self.name, found["action"], found["target"], state=found["state"])
        return FaultSpec(self.name, found["action"], found["target"], int(found["nth"] or 1))

    def script(self, spec: FaultSpec, outline: Outline) -> Script:
        return Script(
            on_start=(do(self.arm, spec),),
            rest_of_test="must pass",
            ending=AS_THE_CLEAN_RUNS,
            spares_the_process=self.spares_the_process,
        )

    def arm(self, world: World, spec: FaultSpec) -> None:
        if spec.action in CALLS:
            on, crash = CallPattern.parse(f"{spec.action} {spec.target}"), world.supervisor.crash_and_revive
            fault = CallFault(title=str(spec), effect=cast(Effect, self.name), on=on, nth=spec.nth, crash=crash)
            steps.add_network_fault(world, fault)
        else:
            _add(world, self.rule(world, spec, _aim(world, spec)))

    def rule(self, world: World, spec: FaultSpec, aim: dict[str, Any]) -> rules.Rule:
        raise NotImplementedError


class CrashAfterWrite(OnARequest):
    """A write succeeds, and the controller is killed before it hears so. It is then started again."""

    name = "crash_after"
    actions = (*WRITES, *METHODS)

    def rule(self, world: World, spec: FaultSpec, aim: dict[str, Any]) -> rules.Rule:
        return rules.CrashAfter(crash=world.supervisor.crash_and_revive, **aim)


class LostReply(OnARequest):
    """A write succeeds, and the connection is cut."""

    name = "lose_reply"
    actions = (*WRITES, *METHODS)

    def rule(self, world: World, spec: FaultSpec, aim: dict[str, Any]) -> rules.Rule:
        return rules.LoseReply(**aim)


class FailedRequest(OnARequest):
    """A request is refused with 500."""

    name = "fail"
    actions = (*WRITES, *READS, *CALLS)

    def rule(self, world: World, spec: FaultSpec, aim: dict[str, Any]) -> rules.Rule:
        return rules.Fail(code=500, message=None, user_of=world.supervisor.user_of, **aim)


class LostRace(OnARequest):
    """Another controller writes first, and leaves its marks.

    Some controllers answer the marks themselves, say by copying annotations to a child. So the control run leaves the
    same marks while the controller is at rest, when there is no write to race with.
    """

    name = "conflict"
    example = "update pods #2"
    actions = ("update", "patch")

    def script(self, spec: FaultSpec, outline: Outline) -> Script:
        control = Script(
            on_start=(do(self._arm_rival, spec, False),),
            at_each_checkpoint=(do(steps.rest), do(_leave_marks)),
            rest_of_test="must pass",
        )
        return Script((do(self.arm, spec),), rest_of_test="must pass", ending=AS_THE_CLEAN_RUNS, control=control)

    def arm(self, world: World, spec: FaultSpec) -> None:
        self._arm_rival(world, spec, True)

    def _arm_rival(self, world: World, spec: FaultSpec, races: bool) -> None:
        recorder = world.recording.recorder
        rival = Rival(api=client_of(FAULT, recorder), recorder=recorder, races=races, **_aim(world, spec))
        world.on_end.callback(lambda: loop.run(rival.withdraw()))
        _add(world, rival)


class MissedEvents(OnARequest):
    """A kind's events are lost for a while, and then its watch ends with 410."""

    name = "miss_events"
    example = "deleted pods #1"
    actions = EVENTS
    spares_the_process = False

    def rule(self, world: World, spec: FaultSpec, aim: dict[str, Any]) -> rules.Rule:
        return Blackout(event=spec.action, proxy=world.supervisor.proxy, **aim)


class DelayedWatch(OnARequest):
    """A kind's events stand still for a while, and then arrive in order."""

    name = "delay_watch"
    example = "added pods #1"
    actions = EVENTS

    def rule(self, world: World, spec: FaultSpec, aim: dict[str, Any]) -> rules.Rule:
        return Freeze(event=spec.action, **aim)


def _aim(world: World, spec: FaultSpec) -> dict[str, Any]:
    verb = "watch" if spec.action in EVENTS else spec.action
    on = On.parse(f"{verb} {spec.target}", world.recording.recorder.discovery.served)
    return {"title": str(spec), "on": on, "timeline": world.timeline, "nth": spec.nth or 1, "state": spec.state}


def _add(world: World, rule: rules.Rule) -> None:
    proxy = world.supervisor.proxy
    world.armed.append(rule)
    world.on_disarm.callback(lambda: loop.run(proxy.drain()))
    world.on_disarm.callback(loop.call, proxy.remove, rule)
    loop.call(proxy.add, rule)


def _leave_marks(world: World) -> None:
    for rule in world.armed:
        if isinstance(rule, Rival):
            loop.run(rule.leave_marks())
