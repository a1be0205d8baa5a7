import contextlib
import shutil
import subprocess
import sys
import threading
import time
import types
import zipfile

import psutil
import pytest

from harness import ClusterConfig, HarnessError
from harness.clusters.embedded import parts, saved_etcd
from harness.clusters.embedded.backend import EmbeddedBackend
from harness.host.ledger import Ledger
from harness.plugin import options

ROLES = "/apis/rbac.authorization.k8s.io/v1/clusterroles"


@pytest.fixture
def start(pytestconfig, tmp_path, monkeypatch):
    """Starts an API server and its etcd, with a cache of this test's own for saved data."""
    monkeypatch.setattr(saved_etcd, "tools", types.SimpleNamespace(cache=lambda: tmp_path))

    @contextlib.contextmanager
    def start(on_breakdown=print, **config):
        with contextlib.closing(Ledger()) as ledger:
            settings = options.settings(pytestconfig)
            with contextlib.closing(EmbeddedBackend(settings, ClusterConfig(**config), ledger)) as backend:
                backend.start(on_breakdown)
                yield backend

    return start


def test_a_cluster_from_saved_data_is_as_good_as_new_and_a_bad_copy_is_replaced(start, tmp_path):
    def own_facts(backend):
        trust = backend.api.call("GET", "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication")
        authority = (backend.plane.ledger.folder / "front-proxy-ca.crt").read_text()
        assert trust["data"]["requestheader-client-ca-file"] == authority
        return [role["metadata"]["name"] for role in backend.api.call("GET", ROLES)["items"]]

    with start() as first:
        roles = own_facts(first)
    (archive,) = tmp_path.glob("etcd/*.zip")
    with zipfile.ZipFile(archive) as saved:
        files = {name: saved.read(name) for name in saved.namelist()}
    assert not any(first.plane.token.encode() in content for content in files.values())

    with zipfile.ZipFile(archive, "w") as spoilt:
        for name in files:
            spoilt.writestr(name, b"not etcd's" * 1000)
    with start() as second:
        assert not second.plane.is_from_copy
    with start() as third:
        assert third.plane.is_from_copy
        assert own_facts(third) == roles


def test_a_request_in_flight_names_a_dead_etcd_at_once(start):
    heard = []
    with start(heard.append, api_server_flags=["--runtime-config=batch/v1=false"]) as backend:
        assert backend.api.find("/apis/batch/v1") is None
        etcd = psutil.Process(backend.plane.parts.running["etcd"].pid)
        etcd.suspend()  # so the request is sure to be waiting
        threading.Timer(0.3, etcd.kill).start()
        began = time.monotonic()
        with pytest.raises(HarnessError, match="etcd was killed by signal 9"):
            backend.api.call("GET", "/api/v1/namespaces/default")
        assert time.monotonic() - began < 30  # the API server would give up after 60 s
    assert heard[0].startswith("etcd was killed by signal 9")


def test_a_death_on_a_full_disk_names_the_disk(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: types.SimpleNamespace(free=4096))
    with contextlib.closing(Ledger()) as ledger:
        control_plane = parts.Parts(ledger, {"etcd": shutil.which("false")})
        control_plane.spawn("etcd", [])
        assert control_plane.running["etcd"].wait(30)
    assert f"The disk that holds {ledger.folder} is full. Make room" in control_plane.death
    assert "etcd exited with status 1" in control_plane.death


def test_the_head_start_comes_before_the_slow_imports():
    program = "import sys, harness.clusters.embedded.head_start; assert 'aiohttp' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)
