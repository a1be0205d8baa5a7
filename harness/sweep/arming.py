"""Turns a fault's text into a rule for the proxy."""

from typing import Any

from harness.leases.lease import Lease
from harness.proxy.calls import On
from harness.proxy.rules import CrashAfter, Fail, LoseReply, Rule
from harness.sweep.rival import Rival
from harness.sweep.spec import FaultSpec
from harness.sweep.windows import Blackout, Freeze

__tracebackhide__ = True


def rule_for(spec: FaultSpec, lease: Lease) -> Rule:
    scene, supervisor = lease.scene, lease.supervisor
    verb = "watch" if spec.is_on_a_watch else spec.action
    aim: dict[str, Any] = {
        "title": str(spec),
        "on": On.parse(f"{verb} {spec.resource}", scene.recorder.discovery.served),
        "timeline": scene.timeline,
        "namespace": scene.namespace,
        "nth": spec.nth,
    }
    match spec.kind:
        case "crash_after":
            return CrashAfter(crash=supervisor.crash_and_revive, **aim)
        case "lose_reply":
            return LoseReply(**aim)
        case "fail":
            return Fail(code=500, message=None, user="", **aim)
        case "conflict":
            return Rival(api=scene.api, recorder=scene.recorder, **aim)
        case "miss_events":
            return Blackout(event=spec.action, proxy=supervisor.proxy, **aim)
    return Freeze(event=spec.action, **aim)
