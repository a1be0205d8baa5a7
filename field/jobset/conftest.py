import pytest

from harness import Release


@pytest.fixture(scope="session")
def release(program):
    jobset = program("jobset")
    return Release([jobset.source / "config/default"], command=[jobset.binary("jobset")], as_pod=True)
