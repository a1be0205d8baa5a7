"""Telling a retry without end from a controller that has had a few errors, or that writes on a timer."""

import pytest

from harness.api.discovery import PODS
from harness.search.troubles import is_retrying
from harness.timeline.entries import LogLine, Request, Version

BACKING_OFF = [0, 0.1, 0.3, 0.7, 1.5]


def errors(times, level="ERROR"):
    return [LogLine(at, f"{level} no such file, in try {number}") for number, at in enumerate(times)]


def writes(times):
    return [Request("patch", "widgets/status", name="a", at=at, actor="controller", code=200) for at in times]


def change(at):
    return Version.of(at, PODS, {"metadata": {"name": "a", "uid": "1", "resourceVersion": "1"}})


@pytest.mark.parametrize(
    ("entries", "now", "expected"),
    [
        pytest.param(errors(BACKING_OFF), 3, True, id="an error"),
        pytest.param(writes(BACKING_OFF), 3, True, id="a write, with no word in the log"),
        pytest.param(errors(BACKING_OFF), 6, False, id="it has stopped"),
        pytest.param([*errors(BACKING_OFF), change(2)], 3, False, id="it got further"),
        pytest.param(errors([0, 0.01, 0.03, 0.07]), 0.5, False, id="a cache was behind"),
        pytest.param(errors(BACKING_OFF, "INFO"), 3, False, id="no error"),
        pytest.param(writes([0, 1, 2, 3]), 3.5, False, id="a timer"),
    ],
)
def test_a_retry_without_end(entries, now, expected):
    assert is_retrying(entries, now) == expected
