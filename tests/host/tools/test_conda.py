"""Downloads from a channel of one package on loopback."""

import hashlib
import http.server
import io
import json
import random
import ssl
import tarfile
import threading

import pytest
import rattler
import trustme

from harness.host import ledger, tools
from tests.support.mirror import Mirror
from tests.support.runs import PATIENCE

PROGRAM = random.Random(0).randbytes(400_000)
RECORD = {"name": "etcd", "version": "3.0", "build": "0", "build_number": 0, "depends": []}
FETCH = """
    from harness.host import ledger
    from harness.host import tools

    tools.table.this_platform = lambda: "linux/amd64"
    run = ledger.Ledger()
    print("found", tools.find("etcd", "1.34"))
    run.close()
"""
SLOW_HANDOVER = """
    import asyncio, time

    hand_over, under_way = asyncio.BaseEventLoop.call_soon_threadsafe, []

    def as_on_a_busy_machine(*arguments, **options):
        under_way.append(1)
        handle = hand_over(*arguments, **options)
        time.sleep(0.3)
        under_way.pop()
        return handle

    asyncio.BaseEventLoop.call_soon_threadsafe = as_on_a_busy_machine
    import fetch
    print(len(under_way), "calls are under way")
"""


def package():
    paths = {"paths": [{"_path": "bin/etcd", "path_type": "hardlink"}], "paths_version": 1}
    files = {"info/index.json": json.dumps(RECORD).encode(), "info/paths.json": json.dumps(paths).encode()}
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:bz2", compresslevel=1) as archive:
        for name, content in (files | {"bin/etcd": PROGRAM}).items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def channel_files(archive):
    platform = str(rattler.Subdir.current())
    record = RECORD | {"subdir": platform, "sha256": hashlib.sha256(archive).hexdigest()}
    return {
        f"/channel/{platform}/repodata.json": json.dumps({"packages": {"etcd-3.0-0.tar.bz2": record}}).encode(),
        "/channel/noarch/repodata.json": b'{"packages": {}}',
        f"/channel/{platform}/etcd-3.0-0.tar.bz2": archive,
    }


ARCHIVE = package()
FILES = channel_files(ARCHIVE)


class Channel(http.server.BaseHTTPRequestHandler):
    """Stalls in its first transfer of the package."""

    def do_GET(self):
        body = FILES.get(self.path)
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        if self.command == "GET" and body is ARCHIVE and not self.server.has_stalled.is_set():
            self.wfile.write(body[: len(body) * 3 // 4])
            self.server.has_stalled.set()
            self.rfile.read()
        elif self.command == "GET":
            self.wfile.write(body or b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def channel():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Channel) as server:
        server.has_stalled = threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


def test_a_killed_download_does_not_spoil_the_cache(project, channel):
    project.write("fetch.py", FETCH)
    project.env |= {"XDG_CACHE_HOME": str(project.folder / "cache"), "NO_PROXY": "127.0.0.1", "KUBE_HARNESS_TOOLS": ""}
    project.env["KUBE_HARNESS_CONDA_MIRROR"] = f"http://127.0.0.1:{channel.server_port}/channel"

    run = project.start(module="fetch")
    assert channel.has_stalled.wait(PATIENCE), run.output
    run.kill()
    project.assert_nothing_is_left(within=10)

    outputs = [run.finish() for run in [project.start(module="fetch") for _ in range(2)]]
    assert "".join(outputs).count("downloading") == 1
    for output in outputs:
        assert (project.folder / output.partition("found ")[2].strip()).read_bytes() == PROGRAM


def test_a_private_authority_is_trusted_only_when_named(project):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(project.folder / "ca.pem")
    project.write("fetch.py", FETCH)
    project.env |= {"XDG_CACHE_HOME": str(project.folder / "cache"), "NO_PROXY": "127.0.0.1", "KUBE_HARNESS_TOOLS": ""}
    with Mirror(tls) as mirror:
        mirror.files = FILES
        project.env["KUBE_HARNESS_CONDA_MIRROR"] = f"{mirror.url}/channel"
        assert "Could not download etcd 3" in project.start(module="fetch").finish(expect=1)
        assert "found" in project.start(module="fetch", SSL_CERT_FILE=str(project.folder / "ca.pem")).finish()


def test_a_process_may_end_right_after_a_download(project):
    project.write("slow.py", SLOW_HANDOVER)
    project.write("fetch.py", FETCH)
    project.env |= {"XDG_CACHE_HOME": str(project.folder / "cache"), "NO_PROXY": "127.0.0.1", "KUBE_HARNESS_TOOLS": ""}
    with Mirror() as mirror:
        mirror.files = FILES
        project.env["KUBE_HARNESS_CONDA_MIRROR"] = f"{mirror.url}/channel"
        assert "0 calls are under way" in project.start(module="slow").finish()


def test_a_user_with_no_home_folder_gets_a_temporary_cache(monkeypatch):
    monkeypatch.setenv("HOME", "/dev/null/home")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    assert tools.cache() == ledger.home() / "cache"
