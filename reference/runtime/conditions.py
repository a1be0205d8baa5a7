"""Conditions and their timestamps. Setting one to what it already says changes nothing."""

from datetime import UTC, datetime

from reference.runtime.objects import Object


def format_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def parse_time(text: str) -> float:
    return datetime.fromisoformat(text.upper()).timestamp()


def find_condition(status: Object, kind: str) -> Object:
    """The condition itself, or an empty dict."""
    return next((each for each in status.get("conditions") or [] if each["type"] == kind), {})


def is_true(status: Object, kind: str) -> bool:
    return find_condition(status, kind).get("status") == "True"


def set_condition(status: Object, kind: str, value: bool, reason: str, now: float) -> Object:
    condition = find_condition(status, kind)
    if not condition:
        condition["type"] = kind
        status.setdefault("conditions", []).append(condition)
    if condition.get("status") != str(value):
        condition.update(status=str(value), lastTransitionTime=format_time(now))
    condition["reason"] = reason
    return condition
