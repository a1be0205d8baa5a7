"""What a host process can reach, bind and see of the user's. `test_in_isolation.py` runs this."""

import os
import shutil
import socket
import socketserver
import sys
import threading

import pytest

from harness import HarnessError, Release
from harness.host.redaction import MASK, redact
from harness.report.hints import likely_causes
from tests.support import puppet
from tests.support.dialler import ask, in_go, in_python

FAR, PORT = "192.0.2.7", 7007  # an address of this namespace that is not loopback
REFUSED = "error: [Errno 111] Connection refused"
NEEDS_GO = pytest.mark.skipif(not shutil.which("go"), reason="Go is not installed")
TOKEN = "madeUpToken0123456789"


def with_release(*releases):
    return pytest.mark.parametrize("release", releases, indirect=True, ids=lambda _: "")


@pytest.fixture
def heard():
    """All that the listeners at the far address have got."""
    heard = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            heard.append(self.client_address)
            if isinstance(self.request, tuple):
                self.request[1].sendto(b"far", self.client_address)
            else:
                self.request.recv(99)
                self.request.sendall(b"far")

    socketserver.TCPServer.allow_reuse_address = True
    with socketserver.TCPServer((FAR, PORT), Handler) as tcp, socketserver.UDPServer((FAR, PORT), Handler) as udp:
        for server in tcp, udp:
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield heard
        tcp.shutdown()
        udp.shutdown()


def attempts(controller):
    deeds = [("tcp", FAR, PORT), ("udp", FAR, PORT), ("udp", FAR, PORT, "sendto"), ("udp", FAR, PORT, "sendmsg")]
    return [ask(controller, *deed) for deed in deeds]


@with_release(in_python(), pytest.param(in_go(), marks=NEEDS_GO))
def test_nothing_off_loopback_is_reached(controller, heard):
    outcomes = attempts(controller)

    assert "refused" in outcomes[0]
    assert all("unreachable" in each for each in outcomes[1:])
    assert heard == []
    assert {(each.host, each.port, each.was_answered) for each in controller.calls()} == {(FAR, PORT, False)}


def test_nor_by_a_child_or_an_ipv6_socket(controller, heard):
    assert ask(controller, "child", "tcp", FAR, PORT) == REFUSED
    assert ask(controller, "mapped", FAR, PORT) == REFUSED
    assert ask(controller, "tcp", "2001:db8::1", 80) == REFUSED
    assert heard == []
    assert controller.calls()[-1].host == "2001:db8::1"


def test_a_name_is_refused_with_the_lines_that_would_help(controller, _harness_run):
    assert "Name or service not known" in ask(controller, "tcp", "api.cloud.example", 443)

    assert {(each.kind, each.host) for each in controller.calls()} == {("name", "api.cloud.example")}
    (hint,) = likely_causes(_harness_run.recording)
    assert 'kube.outside("api.cloud.example").will_serve(443, {"/*": {}})' in hint
    assert 'allow=["api.cloud.example"]' in hint


def test_the_tests_own_server_on_loopback_is_reached(controller):
    with socket.create_server(("127.0.0.1", 0)) as server:
        ask(controller, "hold", "localhost", server.getsockname()[1])
        with server.accept()[0] as link:
            link.sendall(b"!")
            assert ask(controller, "wait_for_the_end") == "!"
    assert controller.calls() == []


def test_the_c_librarys_name_daemon_is_not_asked(controller, tmp_path):
    (tmp_path / "nscd").mkdir()
    with socket.socket(socket.AF_UNIX) as daemon, socket.socket(socket.AF_UNIX) as other:
        for server, path in (daemon, tmp_path / "nscd" / "socket"), (other, tmp_path / "other"):
            server.bind(str(path))
            server.listen()
        dial = "socket.socket(socket.AF_UNIX).connect({!r})".format
        assert ask(controller, "evaluate", dial(daemon.getsockname())) == REFUSED
        assert ask(controller, "evaluate", dial(other.getsockname())) is None


def test_a_resolver_that_does_not_connect_gets_its_answer_from_where_it_sent(controller, kube):
    """As musl's does. It compares the sender with the very address that it gave to sendto."""
    kube.outside("musl.example").will_serve(80, {}, optional=True)
    script = r"""
import ctypes, socket, struct
server = ctypes.create_string_buffer(struct.pack("=H", 2) + struct.pack("!H", 53) + bytes([192, 0, 2, 53]), 16)
query = b"id\1\0\0\1\0\0\0\0\0\0\4musl\7example\0\0\1\0\1"
link = socket.socket(type=socket.SOCK_DGRAM)
ctypes.CDLL(None).sendto(link.fileno(), query, len(query), 0, server, 16)
reply, (host, port) = link.recvfrom(512)
print(server.raw[2:8] == struct.pack("!H", port) + socket.inet_aton(host), reply[-4])
"""
    run = f"subprocess.check_output([sys.executable, '-c', {script!r}], text=True, timeout=10)"
    assert ask(controller, "evaluate", run) == "True 240\n"


def test_it_has_an_empty_home_and_none_of_the_shells_variables(controller, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", TOKEN)
    monkeypatch.setenv("HTTPS_PROXY", "http://127.0.0.1:9")
    ask(controller, "evaluate", "(Path.home() / 'left').touch()")
    controller.restart()

    env = ask(controller, "evaluate", "dict(os.environ)")

    assert not {"AWS_SECRET_ACCESS_KEY", "HTTPS_PROXY", "PYTEST_CURRENT_TEST"} & env.keys()
    assert env["PATH"] == os.environ["PATH"]
    assert env["HOME"] != os.environ["HOME"]
    assert os.listdir(env["HOME"]) == os.listdir(env["TMPDIR"]) == []  # noqa: PTH208


def test_a_value_that_is_passed_on_from_the_shell_is_redacted(controller, monkeypatch):
    monkeypatch.setenv("CLOUD_KEY", TOKEN[::-1])
    controller.upgrade(in_python(env={"KEY": f"key {os.environ['CLOUD_KEY']}", "LEVEL": "written-in-the-test"}))

    assert redact(f"{TOKEN[::-1]} written-in-the-test") == f"{MASK} written-in-the-test"


@with_release(in_python(allow=[f"{FAR}:{PORT}"]), pytest.param(in_go(allow=["192.0.2.0/24"]), marks=NEEDS_GO))
def test_what_is_allowed_off_loopback_is_reached(controller, heard):
    assert attempts(controller) == ["far"] * 4
    assert len(heard) == 4
    assert "refused" in ask(controller, "tcp", "198.51.100.1", PORT)
    assert [each.was_answered for each in controller.calls()] == [True, False]


@with_release(in_python(allow=[f"*.far.example:{PORT}"]))
def test_an_allowed_name_is_looked_up_and_opens_only_its_port(controller, heard, monkeypatch):
    look_up = socket.getaddrinfo
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda name, *rest: look_up(FAR if name == "db.far.example" else name, *rest)
    )

    assert ask(controller, "tcp", "db.far.example", PORT) == "far"
    assert ask(controller, "tcp", "db.far.example", PORT + 1) == REFUSED
    assert [str(each) for each in controller.calls()] == [
        "dial db.far.example:7007 → connected",
        "dial db.far.example:7008 → the network is closed",
    ]
    with controller.faults.lose_reply("dial db.far.example"):
        assert "reset" in ask(controller, "tcp", "db.far.example", PORT)
    assert len(heard) == 2


@with_release(in_python(replicas=2))
def test_each_process_has_all_ports_to_itself(controller):
    first, second = controller.replicas
    with socket.create_server(("", 8080)):  # and so has the machine
        port = first.port(8080)
        first.restart()

        assert first.port(8080) == first.port("8080") == port != second.port(8080)
        pids = [ask(each, "evaluate", "os.getpid()") for each in (first, second)]
        own = ask(second, "fetch", "http://localhost:8080", "POST", '["evaluate", "os.getpid()"]')
        assert own == [200, str(pids[1])]
        assert pids[0] != pids[1]
    assert "already in use" in ask(first, "evaluate", "socket.create_server(('', 8080))")
    with pytest.raises(HarnessError, match="each have a port 8080 of their own"):
        controller.port(8080)


@with_release(in_python(files={"tests/agent": "pyproject.toml"}))
def test_a_file_of_the_image_is_found_beside_the_projects(controller):
    found = "[Path(each).read_text()[:14] for each in ('tests/agent', 'pyproject.toml', 'tests/conftest.py')]"
    assert ask(controller, "evaluate", found) == ["[build-system]", "[build-system]", "import context"]
    assert not os.path.lexists("tests/agent")


def test_a_process_that_dies_of_a_refused_dial_is_told_with_the_cure(controller):
    dying = Release(
        [puppet.FOLDER], command=[sys.executable, "-c", f"import socket; socket.create_connection(('{FAR}', 1))"]
    )
    with pytest.raises(HarnessError, match=rf'allow=\["{FAR}:1"\]'):
        controller.upgrade(dying)
