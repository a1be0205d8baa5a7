import pytest

from harness import Release


@pytest.fixture(scope="session")
def release(program):
    rabbitmq = program("rabbitmq")
    return Release(
        [rabbitmq.source / "config/installation"],
        command=[rabbitmq.binary("cluster-operator"), "--metrics-bind-address=127.0.0.1:{port:metrics}"],
    )


@pytest.fixture(autouse=True)
def brokers_answer(kube):
    """The operator runs rabbitmqctl in its pods, and before a deletion asks them whether a label has reached them."""
    kube.pods().will_answer("", stdout="true")
