"""Which general checks a test gets: those of the option and of `harness_checks`, less those that it waives.

This runs before each test of any suite, so what the sweep's markers need is imported only when a test has one.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pytest

from harness.checks.names import CHECKS, GROUPS, expand
from harness.errors import HarnessError
from harness.plugin import options

if TYPE_CHECKING:
    from harness.faults.spec import FaultSpec

__tracebackhide__ = True


def pytest_runtest_setup(item: pytest.Item) -> None:
    """A wrong marker is refused before any cluster starts."""
    ignored_by(item)
    asked, waived = _asked(item), _waived(item)
    if asked - waived and "controller" not in getattr(item, "fixturenames", ()):
        pytest.fail("harness_checks judges the controller, so the test must use the `controller` fixture.", False)


def checks_of(item: pytest.Item) -> frozenset[str]:
    names = expand(options.listed(item.config, "checks")) | _asked(item)
    if not names and item.get_closest_marker("harness_fault"):  # as in a sweep, or its alarm might not come again
        names = expand(["all"])
    return frozenset(names - _waived(item))


def waiver_of(item: pytest.Item, fault: "FaultSpec") -> str:
    """The reason for which an alarm under this fault is accepted."""
    marks = (mark.kwargs for mark in item.iter_markers("harness_waive"))
    return next((str(mark.get("reason")) for mark in marks if fault.begins_with(mark.get("fault"))), "")


def ignored_by(item: pytest.Item) -> list[str]:
    """The fields that a sweep leaves out of its comparison."""
    texts: list[object] = list(item.config.getini("harness_ignore"))
    marks = list(item.iter_markers("harness_ignore"))
    if not texts and not marks:
        return []
    from harness.oracle.ignoring import EXAMPLE, Ignored

    for mark in marks:
        reason = mark.kwargs.get("reason")
        if not mark.args or len(mark.kwargs) != 1 or not isinstance(reason, str) or not reason.strip():
            pytest.fail(f'harness_ignore needs a field and a reason: harness_ignore("{EXAMPLE}", reason="...").', False)
        texts += mark.args
    try:
        return [f"{each.kind} {each.path}" for each in map(Ignored.parse, texts)]
    except HarnessError as error:
        complaint = f"harness_ignore: {error}"
    pytest.fail(complaint, False)


def _asked(item: pytest.Item) -> set[str]:
    return {name for mark in item.iter_markers("harness_checks") for name in _names(mark, mark.args or ["all"])}


def _waived(item: pytest.Item) -> set[str]:
    waived = set()
    for mark in item.iter_markers("harness_waive"):
        from harness.faults.catalogue import is_beginning

        waived |= _names(mark, mark.args, "reason", "fault")
        reason = mark.kwargs.get("reason")
        if not (mark.args or "fault" in mark.kwargs) or not isinstance(reason, str) or not reason.strip():
            pytest.fail('harness_waive needs a check and a reason, as in harness_waive("quiet", reason="...").', False)
        if "fault" in mark.kwargs and not is_beginning(mark.kwargs["fault"]):
            pytest.fail('harness_waive(fault=) takes a fault or its first words, as in "fail create pods".', False)
    return waived


def _names(mark: pytest.Mark, names: Iterable[str], *keywords: str) -> set[str]:
    for keyword in mark.kwargs.keys() - set(keywords):
        pytest.fail(f"{mark.name} takes no {keyword}=.", False)
    for name in names:
        if name not in (*GROUPS, *CHECKS):
            hint = " A reason goes in reason=." if keywords else ""
            pytest.fail(f"{mark.name}: {name!r} is not a check. Use all, strict, {', '.join(CHECKS)}.{hint}", False)
    return expand(names)
