import socket

import pytest

from tests.support.dialler import in_python


@pytest.fixture
def release(request):
    if not _has_address("192.0.2.7"):
        pytest.fail("These suites run only through test_in_isolation.py, which gives them a network of their own.")
    return getattr(request, "param", in_python())


def _has_address(address):
    with socket.socket() as trial:
        try:
            trial.bind((address, 0))
        except OSError:
            return False
    return True
