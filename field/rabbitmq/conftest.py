import pytest

from harness import Release


@pytest.fixture(scope="session")
def release(program):
    rabbitmq = program("rabbitmq")
    return Release(
        [rabbitmq.source / "config/installation"],
        command=[rabbitmq.binary("cluster-operator"), "--metrics-bind-address=127.0.0.1:{port:metrics}"],
    )
