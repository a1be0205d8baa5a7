from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.api import values


@pytest.mark.parametrize(
    ("written", "amount"),
    [("1Ki", 1024), ("1k", 1000), ("1E", 10**18), ("1E3", 1000), (".5", 0.5), (1e-05, "1/100000"), ("0.1n", "1e-9")],
)
def test_quantities(written, amount):
    assert values.parse_quantity(written) == Fraction(amount)


@pytest.mark.parametrize("written", ["", "1K", "1 Gi", "Gi", "1e", None, True])
def test_what_is_no_quantity(written):
    with pytest.raises(ValueError):
        values.parse_quantity(written)


@settings(derandomize=True, database=None, max_examples=50)
@given(st.integers(1, 10**6))
def test_a_quantity_equals_its_other_spellings_and_not_its_neighbour(number):
    assert values.quantity(f"{number * 1024}Mi") == f"{number}Gi"
    assert values.quantity(number) == f"{number * 1000}m"
    assert values.quantity(number) != f"{number * 1000 + 1}m"


@pytest.mark.parametrize(
    ("written", "actual", "matches"),
    [("5m", "5m0s", True), ("1.5h", "1h30m0s", True), ("60s", "1m", False), ("5m", "5m1s", False), ("5m", "5m", True)],
)
def test_a_duration_matches_only_the_spelling_that_go_gives_it(written, actual, matches):
    assert (values.text(written, any_case=False) == actual) == matches
