import os

import pytest

from harness.host.tools import releases, table
from tests.support.mirror import Mirror


@pytest.fixture
def on_platform(monkeypatch):
    return lambda platform: monkeypatch.setattr(table, "this_platform", lambda: platform)


@pytest.fixture
def mirror(monkeypatch, tmp_path, on_platform):
    """An empty cache on Linux, with every host replaced by one server on loopback."""
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name == "KUBE_HARNESS_TOOLS":
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(releases, "PAUSES", (0, 0))
    on_platform("linux/amd64")
    with Mirror() as mirror:
        for name, url in mirror.variables().items():
            monkeypatch.setenv(name, url)
        yield mirror
