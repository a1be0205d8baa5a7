"""A pytest plugin that runs each scenario marked `catches` with its defect, and judges each run.

Each also runs with no defect. Without that control, a scenario that always fails would seem to catch
something.
"""

import re

import pytest

from e2e.defects.verdicts import judge


def pytest_addoption(parser):
    parser.addoption("--defect-repeat", type=int, default=1, metavar="N", help="run each defect N times")


def pytest_generate_tests(metafunc):
    if names := [mark.args[0] for mark in metafunc.definition.iter_markers("catches")]:
        cases = [None, *names * metafunc.config.getoption("defect_repeat")]
        ids = [f"({name or 'no defect'} #{number})" for number, name in enumerate(cases)]
        metafunc.parametrize("defect", cases, ids=ids)


def pytest_collection_modifyitems(config, items):
    marked = [item for item in items if item.get_closest_marker("catches")]
    config.hook.pytest_deselected(items=[item for item in items if item not in marked])
    # The controls come first and together, so that they can share a controller.
    items[:] = sorted(marked, key=lambda item: item.callspec.params["defect"] is not None)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item, call):
    """Puts the verdict on the report, which is all that leaves an xdist worker."""
    report = yield
    if call.when == "call" or not report.passed:
        defect = item.callspec.params["defect"]
        steps = [mark.kwargs["step"] for mark in item.iter_markers("catches") if mark.args[0] == defect]
        test = re.sub(r"-?\([^()]* #\d+\)-?", "", item.name).removesuffix("[]")
        error = call.excinfo.value if call.excinfo else None
        report.defect_run = [defect, test, judge(call.when, report.outcome, error, steps)]
    return report
