import os
import shlex
import shutil
import stat

import psutil
import pytest

from field.programs import BUILD_FLAGS, PROGRAMS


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


@pytest.fixture(params=["rabbitmq", "jobset", "keda"])
def checkout(request, program, tmp_path):
    """A writable copy of each operator's source."""
    copy = shutil.copytree(program(request.param).source, tmp_path / request.param)
    for path in [copy, *copy.rglob("*")]:
        path.chmod(path.stat().st_mode | stat.S_IWUSR)
    return copy


@pytest.fixture
def go_env():
    """With the flags of the first build, Go's cache has all but the operator's own packages."""
    return os.environ | {"GOFLAGS": shlex.join(BUILD_FLAGS), "CGO_ENABLED": "0"}
