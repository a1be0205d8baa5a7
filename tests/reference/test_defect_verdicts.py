import pytest

from e2e.defects.verdicts import CAUGHT, PASSED, judge, tabulate
from e2e.story import step
from harness import HarnessError


def raised_in(title, error):
    with pytest.raises(type(error)), step(title):
        raise error
    return error


@pytest.mark.parametrize(
    ("phase", "title", "kind", "verdict"),
    [
        ("call", "meant", AssertionError, CAUGHT),
        ("call", "earlier", AssertionError, "failed in the step 'earlier'"),
        ("call", "meant", HarnessError, "HarnessError in call"),
        ("setup", "meant", AssertionError, "AssertionError in setup"),
    ],
)
def test_only_the_intended_assertion_is_a_catch(phase, title, kind, verdict):
    assert judge(phase, "failed", raised_in(title, kind("boom")), ["meant"]) == verdict


@pytest.mark.parametrize(
    ("control", "with_defect", "verdict", "ok"),
    [
        ([PASSED], [CAUGHT], "caught", True),
        ([PASSED], [CAUGHT] * 3, "caught 3 times", True),
        ([PASSED], [PASSED], "SURVIVED", False),
        ([PASSED], [CAUGHT, CAUGHT, PASSED], "caught (2), SURVIVED (1)", False),
        (["failed outside any step"], [CAUGHT], "with no defect: failed outside any step", False),
        ([], [CAUGHT], "with no defect: not run", False),
        ([PASSED], [], "no test ran", False),
    ],
)
def test_a_row_is_good_only_if_the_control_passes_and_every_run_is_a_catch(control, with_defect, verdict, ok):
    runs = [(None, "test", each) for each in control] + [("bug", "test", each) for each in with_defect]
    [row] = tabulate(["bug"], runs)
    assert (row.verdict, row.ok) == (verdict, ok)
