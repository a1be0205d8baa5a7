"""Turns a fault's text into a rule for the proxy."""

from typing import Any

from harness.faults.catalogue import FaultSpec
from harness.faults.rival import Rival
from harness.faults.windows import Blackout, Freeze
from harness.proxy.on import On
from harness.proxy.rules import CrashAfter, Fail, LoseReply, Rule
from harness.run.testrun import TestRun
from harness.timeline.entries import FAULT
from harness.timeline.writes import client_of

__tracebackhide__ = True


def rule_for(spec: FaultSpec, test_run: TestRun) -> Rule:
    recording, supervisor = test_run.recording, test_run.supervisor
    verb = "watch" if spec.is_on_a_watch else spec.action
    aim: dict[str, Any] = {
        "title": str(spec),
        "on": On.parse(f"{verb} {spec.resource}", recording.recorder.discovery.served),
        "timeline": recording.timeline,
        "nth": spec.nth,
    }
    match spec.kind:
        case "crash_after":
            return CrashAfter(crash=supervisor.crash_and_revive, **aim)
        case "lose_reply":
            return LoseReply(**aim)
        case "fail":
            return Fail(code=500, message=None, user_of=supervisor.user_of, **aim)
        case "conflict":
            return Rival(api=client_of(FAULT, recording.recorder), recorder=recording.recorder, **aim)
        case "miss_events":
            return Blackout(event=spec.action, proxy=supervisor.proxy, **aim)
    return Freeze(event=spec.action, **aim)
