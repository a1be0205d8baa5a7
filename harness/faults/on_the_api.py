"""A sweep's faults on the API. Each is the rule that `controller.faults` has under the same name, armed by its text."""

from typing import Any

from harness.faults.base import CaseFault
from harness.faults.catalogue import FaultSpec
from harness.faults.rival import Rival
from harness.faults.windows import Blackout, Freeze, Window
from harness.faults.world.stage import Stage
from harness.host import loop
from harness.proxy.on import On
from harness.proxy.rules import CrashAfter, Fail, LoseReply, Rule
from harness.timeline.entries import FAULT
from harness.timeline.writes import client_of

__tracebackhide__ = True


class ApiFault(CaseFault):
    def __init__(self, spec: FaultSpec, stage: Stage) -> None:
        super().__init__(spec, stage)
        self.rule = self._rule()

    @property
    def has_fired(self) -> bool:
        return self.rule.fired > 0

    def arm(self) -> None:
        loop.call(self.stage.supervisor.proxy.add, self.rule)

    def is_over(self) -> bool:
        return not isinstance(self.rule, Window) or not self.rule.fired or self.rule.is_over()

    def complaints(self) -> list[str]:
        return self.rule.complaints() if isinstance(self.rule, Rival) else []

    def end(self) -> None:
        loop.call(self.stage.supervisor.proxy.remove, self.rule)
        loop.run(self.stage.supervisor.proxy.drain())
        self.remark = "" if self.has_fired else str(self.rule.error or "this run had too few such writes or events")

    def disarm(self) -> None:
        if isinstance(self.rule, Rival):
            loop.run(self.rule.withdraw())

    def _rule(self) -> Rule:
        spec, supervisor = self.spec, self.stage.supervisor
        recorder = self.stage.recording.recorder
        verb = "watch" if spec.is_on_a_watch else spec.action
        aim: dict[str, Any] = {
            "title": str(spec),
            "on": On.parse(f"{verb} {spec.target}", recorder.discovery.served),
            "timeline": self.stage.timeline,
            "nth": spec.nth or 1,
            "state": "" if spec.is_control else spec.state,
        }
        match spec.kind:
            case "crash_after":
                return CrashAfter(crash=supervisor.crash_and_revive, **aim)
            case "lose_reply":
                return LoseReply(**aim)
            case "fail":
                return Fail(code=500, message=None, user_of=supervisor.user_of, **aim)
            case "conflict":
                return Rival(api=client_of(FAULT, recorder), recorder=recorder, races=not spec.is_control, **aim)
            case "miss_events":
                return Blackout(event=spec.action, proxy=supervisor.proxy, **aim)
        return Freeze(event=spec.action, **aim)
