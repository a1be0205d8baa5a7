"""Turns the calls that nobody answered into the lines that would answer or allow them, in TOML and in Python.

A line must work as printed, in any run. So it picks a pod by labels that hold no generated name.
"""

import json
from collections import Counter
from dataclasses import dataclass

from harness.api.discovery import PODS
from harness.network.allowed import with_port
from harness.timeline.entries import CLUSTER, NetworkCall
from harness.timeline.timeline import Timeline

_HTTPS = 443
# The first of these that a pod has says what it runs, whichever object it belongs to.
_SAY_WHAT_IT_RUNS = ("app.kubernetes.io/name", "app.kubernetes.io/managed-by", "app.kubernetes.io/component", "app")


@dataclass(frozen=True)
class Unanswered:
    """One kind of call that got no answer, and its cures. A cure that doesn't apply is empty."""

    what: str
    count: int
    toml: str = ""
    python: str = ""
    allow_toml: str = ""
    allow_python: str = ""

    def as_hint(self) -> str:
        lines = [self.what]
        if self.python:
            lines.append(f"  To answer it: {self.python}")
        if self.allow_python:
            lines.append(f"  To reach the real host: {self.allow_python}")
        return "\n".join(lines)


def unanswered(timeline: Timeline, start: int = 0, end: int | None = None) -> list[Unanswered]:
    """The controller's calls that still lacked something when they were last made, between two positions."""
    calls = [each for each in timeline.entries[start:end] if isinstance(each, NetworkCall)]
    calls = [call for call in calls if call.actor != CLUSTER and not call.fault]
    return [_advice(timeline, call, count) for call, count in _last_failures(calls) if call.lacks]


def in_vain(timeline: Timeline) -> list[Unanswered]:
    """The other calls that failed when they were last made: to what is down, and those of the rules' programs."""
    failures = _last_failures([call for call in timeline.of(NetworkCall) if not call.fault])
    return [_advice(timeline, call, count) for call, count in failures if not call.lacks or call.actor == CLUSTER]


def _last_failures(calls: list[NetworkCall]) -> list[tuple[NetworkCall, int]]:
    failures: dict[str, NetworkCall] = {}
    counts: Counter[str] = Counter()
    for call in calls:
        if call.kind != "name":
            failures.pop(f"dial {call.host}", None)  # its name has an address by now
        if call.was_answered:
            failures.pop(call.target, None)
        else:
            failures[call.target] = call
            counts[call.target] += 1
    return [(call, counts[target]) for target, call in failures.items()]


def _advice(timeline: Timeline, call: NetworkCall, count: int) -> Unanswered:
    who = "A program of will_run's" if call.actor == CLUSTER else "The controller"
    deed = {"name": "looked up", "dial": "dialled", "http": f"sent {call.method}"}[call.kind]
    where = with_port(call.host, call.port) + call.path + (f" (Pod/{call.pod})" if call.pod else "")
    what = f"{who} {deed} {where}, but {call.why}."
    for each in timeline.live() if call.kind == "name" else ():
        # To play that name as an outside host would hide the controller's mistake.
        if each.resource.name == "services" and each.name == call.host:
            return Unanswered(f"{what} From another namespace it is {each.name}.{each.namespace}.svc.", count)
    toml = python = allow_toml = allow_python = ""
    if call.lacks in ("host", "rule", "route"):
        toml, python = _answering(timeline, call)
        if call.kind == "name":
            python += "  # if that is its port"
    if call.lacks in ("host", "allow"):
        entry = json.dumps(with_port(call.host, call.port))
        allow_toml, allow_python = f"allow = [{entry}]", f"Release(..., allow=[{entry}])"
    return Unanswered(what, count, toml, python, allow_toml, allow_python)


def _answering(timeline: Timeline, call: NetworkCall) -> tuple[str, str]:
    port = call.far_port or _HTTPS
    route = _quoted(f"{call.method} {call.path}" if call.kind == "http" else "/*")
    if call.uid:
        labels = _lasting_labels(timeline, call)
        pairs = ", ".join(f"{_quoted(key)} = {_quoted(value)}" for key, value in labels.items())
        table, choice = "pods", f"labels = {{ {pairs} }}" if labels else 'name = "*"'
        subject = f"kube.pods({json.dumps(labels) if labels else ''})"
    else:
        host = _quoted(call.outside or call.host)
        table, choice, subject = "outside", f"host = {host}", f"kube.outside({host})"
    toml = f"[[{table}]]\n{choice}\n[[{table}.serve]]\nport = {port}\nroutes = {{ {route} = {{}} }}"
    if call.uid and call.kind == "dial":
        toml += '\n# If the port speaks no HTTP, put the real server in place of that table: run = ["its-program"]'
    return toml, f"{subject}.will_serve({port}, {{{route}: {{}}}})"


def _lasting_labels(timeline: Timeline, call: NetworkCall) -> dict[str, str]:
    pod = timeline.find(call.uid, PODS)
    for key in _SAY_WHAT_IT_RUNS:
        if pod and key in pod.labels and call.namespace not in pod.labels[key]:
            return {key: pod.labels[key]}
    return {}


def _quoted(text: str) -> str:
    """As a string of both languages."""
    return json.dumps(text, ensure_ascii=False)
