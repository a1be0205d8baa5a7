"""Ends a failure's traceback on the user's own line. Our frames would only bury the message."""

from types import TracebackType

import pytest

from harness.errors import ExpectationFailed, HarnessError

_LIBRARIES = {
    "harness",
    "_pytest",
    "pluggy",
    "tenacity",
    "contextlib",
    "concurrent",
    "asyncio",
    "allure_pytest",
}


def shorten(item: pytest.Item, failure: pytest.ExceptionInfo[BaseException], report: pytest.TestReport) -> None:
    error = failure.value
    if not isinstance(error, HarnessError | ExpectationFailed) or item.config.getoption("fulltrace"):
        return
    error.__suppress_context__ |= isinstance(error.__context__, HarnessError)
    own = failure.traceback.filter(lambda entry: not _is_library(entry.frame.f_globals.get("__name__", "")))
    if chain := _own_frames(failure.tb):
        failure.traceback = own
        report.longrepr = item.repr_failure(pytest.ExceptionInfo.from_exc_info((failure.type, error, chain)))
    else:
        report.longrepr = "\n".join([str(error), *getattr(error, "__notes__", [])])


def _own_frames(entry: TracebackType | None) -> TracebackType | None:
    """A new chain, since pytest goes back to the links of the old one when it cuts a traceback at the test."""
    own = []
    while entry:
        if not _is_library(entry.tb_frame.f_globals.get("__name__", "")):
            own.append(entry)
        entry = entry.tb_next
    chain = None
    for each in reversed(own):
        chain = TracebackType(chain, each.tb_frame, each.tb_lasti, each.tb_lineno)
    return chain


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES
