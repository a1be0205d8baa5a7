import functools

import pytest
from allure_commons import model2

from harness.report.allure_tidying import heading, tidy


def is_ready():
    pass


class Plan:
    def run(self):
        pass


def result_of(*values, name="test_a[one]", **fields):
    parameters = [model2.Parameter(name=f"p{number}", value=repr(value)) for number, value in enumerate(values)]
    result = model2.TestResult(name=name, fullName="test_a", historyId="allure's", parameters=parameters, **fields)
    tidy(result)
    return result


def test_parameters_go_by_their_names():
    values = is_ready, lambda: 1, Plan(), Plan().run, [is_ready], functools.partial(is_ready), "0x1f"
    assert [each.value for each in result_of(*values).parameters] == [
        "is_ready",
        "<lambda>",
        "Plan",
        "Plan.run",
        "[is_ready]",
        "functools.partial(is_ready)",
        "'0x1f'",
    ]


def test_no_sort_of_parameter_keeps_its_address():
    values = (each for each in ()), "a".upper, functools.cache(is_ready), memoryview(b"")
    assert not [each.value for each in result_of(*values).parameters if "0x" in each.value]


def test_a_test_keeps_its_history_from_run_to_run_and_shares_it_with_no_other():
    one, again = Plan(), Plan()
    assert result_of(one).historyId == result_of(again).historyId != result_of(one, name="test_a[two]").historyId
    assert result_of(1).historyId == "allure's"


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Pod/web-5d8f7c9b4-x7k2p did not match within 30 s\n  a: got 1", "Pod/web-*-* did not match"),
        ("Rollout/web did what it never should at +3.21 s", "Rollout/web did what it never should"),
        ("no Widget in test-eviction-f77528 at 127.0.0.1:4242", "no Widget in test-* at 127.0.0.1:*"),
        ("ConfigMap/app-settings did not go", "ConfigMap/app-settings did not go"),
    ],
)
def test_a_heading_has_nothing_that_differs_from_run_to_run(message, expected):
    assert heading(message) == expected


def test_what_the_heading_leaves_out_is_in_the_description():
    message = (
        "harness.errors.ExpectationFailed: it failed\n  a: got 1\n\n   +0.10  test  apply\n\nlikely cause:\n  this"
    )
    result = result_of(status="failed", statusDetails=model2.StatusDetails(message=message), description="Mine.")
    assert result.statusDetails.message == "it failed"
    assert result.descriptionHtml.startswith("<p>Mine.</p><pre ")
    assert result.descriptionHtml.endswith(">it failed\n  a: got 1\n\nlikely cause:\n  this</pre>")
