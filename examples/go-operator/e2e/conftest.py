import subprocess

import pytest

from harness import Release


@pytest.fixture(scope="session")
def manager(pytestconfig, tmp_path_factory):
    binary = tmp_path_factory.mktemp("bin") / "manager"
    cover = ["-cover"] if pytestconfig.getoption("harness_cover") else []
    subprocess.run(["go", "build", *cover, "-o", binary, "./cmd"], cwd=pytestconfig.rootpath, check=True)
    return str(binary)


@pytest.fixture(scope="session")
def release(manager):
    return Release(
        ["config/default"],
        command=[
            manager,
            "--leader-elect",
            "--leader-election-namespace=website-system",
            "--health-probe-bind-address=0",
            "--webhook-port={port:webhook}",
        ],
        image="website/manager:dev",  # on kind; `make image` builds it
    )
