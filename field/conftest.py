import psutil
import pytest

from field.operators import OPERATORS
from harness.project import settings


@pytest.fixture(scope="session", autouse=True)
def no_way_out():
    ways_out = [name for name, link in psutil.net_if_stats().items() if link.isup and "loopback" not in link.flags]
    if ways_out:
        pytest.fail(f"These programs run with no network, and {ways_out[0]} is up. Use `make field`.", pytrace=False)


@pytest.fixture(params=OPERATORS)
def operator(request):
    return OPERATORS[request.param]


@pytest.fixture(scope="module")
def release(request, tmp_path_factory):
    """That of the operator which the test's folder is named for."""
    copy = OPERATORS[request.path.parent.name].with_settings(tmp_path_factory.mktemp("field") / "checkout")
    return settings.read(copy / settings.NAME).release
