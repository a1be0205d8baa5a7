"""Judges look at one state of a subject, and say what is wrong with it. Nothing wrong is an empty list."""

import itertools
from collections.abc import Callable
from typing import Any

from harness.api.client import Object
from harness.host.redaction import conceal
from harness.objects.subject import Doubt, Follower, Pattern, ask, name_of
from harness.timeline.entries import Version
from harness.timeline.patterns import mismatches, near_miss, show
from harness.timeline.staleness import staleness

__tracebackhide__ = True

Judge = Callable[[Follower], list[str]]


def matching(pattern: Pattern, *, waiting: bool) -> Judge:
    """A dict must match every member, and needs one. A function gets the object, or the list."""
    if callable(pattern):
        return _by_function(pattern, waiting=waiting)

    def differences(version: Version) -> list[str]:
        content = version.object
        stale = staleness(content, pattern) if waiting else ""
        return [stale] if stale else _differences(pattern, version, content)

    return _each(differences)


def not_matching(pattern: Pattern) -> Judge:
    if callable(pattern):
        answer = _answers(pattern, waiting=False)
        return lambda state: [f"{name_of(pattern)} returned True"] if answer(state) is True else []

    def resemblance(version: Version) -> list[str]:
        content = version.object
        if mismatches(pattern, content, loosely=True):
            return []
        why = f": {near_miss(pattern, content)}" if mismatches(pattern, content) else ""
        return [f"matched {show(conceal(version.resource.name, pattern))}{why}"]

    return _each(resemblance, needs_member=False)


def having_condition(wanted: Object) -> Judge:
    def differences(version: Version) -> list[str]:
        content = version.object
        conditions = (content.get("status") or {}).get("conditions") or []
        found = next((each for each in conditions if each.get("type") == wanted["type"]), None)
        stale = staleness(content, {"status": {"conditions": [{"type": wanted["type"]}]}})
        if stale:
            return [stale]
        if found is None:
            others = ", ".join(str(each.get("type")) for each in conditions) or "none"
            return [f"there is no condition {wanted['type']}; it has {others}"]
        why = f" ({found['message']})" if found.get("message") else ""
        return [f"{wanted['type']} {each}{why}" for each in mismatches(wanted, found)]

    return _each(differences)


def counting(count: int) -> Judge:
    def judge(state: Follower) -> list[str]:
        if len(state.members) == count:
            return []
        names = [version.name for version in itertools.islice(state.members.values(), 8)]
        return [f"expected {count}, got {len(state.members)}" + (f": {', '.join(names)}" if names else "")]

    return judge


def gone(state: Follower) -> list[str]:
    for version in state.members.values():
        meta = version.object["metadata"]
        if "deletionTimestamp" not in meta:
            return [f"{version.title} is still there, and nobody has deleted it"]
        holders = ", ".join(meta.get("finalizers", []))
        return [f"{version.title} is terminating" + (f", held by {holders}" if holders else "")]
    return []


def _each(problems_of: Callable[[Version], list[str]], *, needs_member: bool = True) -> Judge:
    known: dict[Version, list[str]] = {}  # or a large collection would be judged whole at each change

    def judge(state: Follower) -> list[str]:
        if needs_member and not state.members:
            return [state.query.absence()]
        for version in reversed(state.members.values()):  # the newest is the likeliest to lag
            if version not in known:
                known[version] = problems_of(version)
            problems = known[version]
            if problems:
                return problems if state.query.is_single else [f"{version.title} {problem}" for problem in problems]
        return []

    return judge


def _by_function(function: Callable[[Any], bool], *, waiting: bool) -> Judge:
    answer = _answers(function, waiting=waiting)

    def judge(state: Follower) -> list[str]:
        verdict = answer(state)
        if isinstance(verdict, str):
            return [verdict]
        return [] if verdict else [f"{name_of(function)} returned False"]

    return judge


def _answers(function: Callable[[Any], bool], *, waiting: bool) -> Callable[[Follower], bool | str]:
    """The function's answer for a state, or the reason why it has none."""
    copies: dict[Version, _Watched] = {}

    def answer(state: Follower) -> bool | str:
        nonlocal copies
        copies = {each: copies.get(each) or _Watched(each.object) for each in state.members.values()}
        contents = list(copies.values())
        if state.query.is_single and not contents:
            return state.query.absence()
        verdict = ask(function, contents[0] if state.query.is_single else contents, waiting=waiting)
        if isinstance(verdict, Doubt):
            return verdict.why
        stale = [each.staleness for each in contents if waiting and each.staleness and each.status_was_read]
        return stale[0] if stale else verdict

    return answer


class _Watched(dict[str, Any]):
    """An object that notes whether a function looked at its status, since only then does staleness matter."""

    def __init__(self, content: Object) -> None:
        super().__init__(content)
        self.staleness, self.status_was_read = staleness(content), False

    def __getitem__(self, key: str) -> Any:
        self.status_was_read |= key == "status"
        return super().__getitem__(key)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def __iter__(self) -> Any:
        self.status_was_read = True
        return super().__iter__()

    def items(self) -> Any:
        self.status_was_read = True
        return super().items()

    def values(self) -> Any:
        self.status_was_read = True
        return super().values()

    def __repr__(self) -> str:
        self.status_was_read = True
        return super().__repr__()


def _differences(pattern: Object, version: Version, content: Object) -> list[str]:
    kind = version.resource.name
    if not mismatches(pattern, content):
        return []
    return [str(each) for each in mismatches(conceal(kind, pattern), conceal(kind, content))] or ["it differs"]
