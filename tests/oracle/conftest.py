import pytest

from tests.oracle import made_up


@pytest.fixture(autouse=True)
def _same_values_in_any_order_of_tests():
    made_up.chance.seed(1)
