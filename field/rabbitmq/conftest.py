import pytest


@pytest.fixture(autouse=True)
def brokers_answer(kube):
    """The operator runs rabbitmqctl in its pods, and before a deletion asks them whether a label has reached them."""
    kube.pods().will_answer("", stdout="true")
