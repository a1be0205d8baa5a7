"""Which general checks a test gets: those of the option and of `harness_checks`, less those that it waives."""

from collections.abc import Iterable

import pytest

from harness.checks.names import CHECKS
from harness.plugin import options

__tracebackhide__ = True


def pytest_runtest_setup(item: pytest.Item) -> None:
    """A wrong marker is refused before any cluster starts."""
    asked, waived = _asked(item), _waived(item)
    if asked - waived and "controller" not in getattr(item, "fixturenames", ()):
        pytest.fail("harness_checks judges the controller, so the test must use the `controller` fixture.", False)


def checks_of(item: pytest.Item) -> frozenset[str]:
    return frozenset((_expand(options.listed(item.config, "checks")) | _asked(item)) - _waived(item))


def _asked(item: pytest.Item) -> set[str]:
    return {name for mark in item.iter_markers("harness_checks") for name in _names(mark, mark.args or ["all"])}


def _waived(item: pytest.Item) -> set[str]:
    waived = set()
    for mark in item.iter_markers("harness_waive"):
        waived |= _names(mark, mark.args, "reason")
        reason = mark.kwargs.get("reason")
        if not mark.args or not isinstance(reason, str) or not reason.strip():
            pytest.fail('harness_waive needs a check and a reason, as in harness_waive("quiet", reason="...").', False)
    return waived


def _names(mark: pytest.Mark, names: Iterable[str], *keywords: str) -> set[str]:
    for keyword in mark.kwargs.keys() - set(keywords):
        pytest.fail(f"{mark.name} takes no {keyword}=.", False)
    for name in names:
        if name not in ("all", *CHECKS):
            hint = " A reason goes in reason=." if keywords else ""
            pytest.fail(f"{mark.name}: {name!r} is not a check. Use all, {', '.join(CHECKS)}.{hint}", False)
    return _expand(names)


def _expand(names: Iterable[str]) -> set[str]:
    return {check for check in CHECKS if check in names or "all" in names}
