"""Redacts what pytest is about to show or store: reports, those of subtests too, warnings and the reason for an exit.

These hooks run before all others, so the terminal, JUnit XML and xdist only ever get redacted text.
"""

import dataclasses
import linecache
import warnings
from collections.abc import Generator
from typing import Any

import pytest

from harness.host.redaction import forget_old_values, redact

_TEXTS = ("longrepr", "sections", "wasxfail", "context")  # a subtest's context is its message and its parameters


class Redacting:
    """A plugin of pytest's, registered with the first cluster."""

    def pytest_runtest_logstart(self) -> None:
        forget_old_values()  # only now, since the last test's warnings come after its reports

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None, object, object]:
        redact_report(report)
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage) -> None:
        warning_message.message = _plain(warning_message.message)
        source = warning_message.line or linecache.getline(warning_message.filename, warning_message.lineno)
        if redact(source) != source:
            warning_message.line = redact(source)

    @pytest.hookimpl(tryfirst=True)
    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if isinstance(excinfo.value, pytest.exit.Exception):
            excinfo.value.msg = redact(excinfo.value.msg)
            excinfo.value.args = (excinfo.value.msg,)


def redact_report(report: pytest.TestReport) -> None:
    for name in _TEXTS:
        if hasattr(report, name):
            setattr(report, name, _tree(getattr(report, name)))
    report.user_properties = [(_plain(name), _plain(value)) for name, value in report.user_properties]


def _tree(value: Any) -> Any:
    """pytest's reports are trees of small dataclasses, whose form must stay for the terminal and for xdist."""
    if isinstance(value, list) and value and all(isinstance(line, str) and "\n" not in line for line in value):
        return redact("\n".join(value)).split("\n")  # a key spans lines
    if type(value) in (list, tuple):
        return type(value)(map(_tree, value))
    if type(value) is dict:
        return {key: _plain(part) for key, part in value.items()}
    if dataclasses.is_dataclass(value) and hasattr(value, "__dict__"):
        for name in vars(value).keys() - {"style", "path"}:
            vars(value)[name] = _tree(vars(value)[name])
        return value
    return _plain(value)


def _plain(value: Any) -> Any:
    """The value itself if it would show no secret, and otherwise its redacted text."""
    text = str(value)
    redacted = redact(text)
    return value if redacted == text else redacted
