import psutil
import pytest

from field.programs import PROGRAMS


@pytest.fixture(scope="session")
def program():
    """Gives a built program by its name, provided that it could reach nothing but this machine."""
    ways_out = [name for name, link in psutil.net_if_stats().items() if link.isup and "loopback" not in link.flags]
    if ways_out:
        pytest.fail(f"These programs run with no network, and {ways_out[0]} is up. Use `make field`.", pytrace=False)

    def program(name):
        if not PROGRAMS[name].is_built:
            pytest.fail(f"{name} is not built. Run `make field-programs FIELD={name}`.", pytrace=False)
        return PROGRAMS[name]

    return program
