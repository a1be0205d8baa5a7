"""Ends a failure's traceback on the user's own line. Our frames would only bury the message."""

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
    if own:
        failure.traceback = own
        report.longrepr = item.repr_failure(failure)
    else:
        report.longrepr = "\n".join([str(error), *getattr(error, "__notes__", [])])


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES
