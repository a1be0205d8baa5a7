"""The parts of the network that need no cluster."""

import ctypes
import errno
import socket
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import HarnessError, Release, Unsupported
from harness.network import dns, names, seccomp
from harness.network.allowed import Allowed
from harness.network.connections import Caller
from harness.network.faults import CallPattern
from harness.network.ports import PrivatePorts
from harness.network.routes import HttpRequest, check_routes, reply_to
from harness.network.sockets import Sockets
from harness.timeline.entries import NetworkCall


@pytest.mark.parametrize(
    ("entry", "name", "address", "port", "is_admitted"),
    [
        ("API.example.com:443", "api.example.com", "192.0.2.1", 443, True),
        ("api.example.com:443", "api.example.com", "192.0.2.1", 80, False),
        ("example.com", "example.com.evil.test", "192.0.2.1", 80, False),
        ("*.example.com", "a.b.example.com", "192.0.2.1", 80, True),
        ("*.example.com", "example.com", "192.0.2.1", 80, False),
        ("192.0.2.0/24:5432", "db", "192.0.2.9", 5432, True),
        ("192.0.2.0/24", "192.0.3.9", "192.0.3.9", 5432, False),
        ("[2001:db8::1]:80", "x", "2001:db8::1", 80, True),
        ("2001:db8::1", "x", "192.0.2.1", 80, False),
    ],
)
def test_what_an_entry_of_allow_admits(entry, name, address, port, is_admitted):
    assert Allowed([entry]).admits(name, address, port) == is_admitted


@pytest.mark.parametrize(
    "allow", ["example.com", ["https://example.com"], ["a:0"], ["a:http"], ["a/b"], [""], [1], None]
)
def test_a_wrong_allow_is_refused_with_an_example(allow):
    with pytest.raises(HarnessError, match=r"allow.*api\.example\.com:443"):
        Release(["deploy"], command=["manager"], allow=allow)


@pytest.mark.parametrize(
    ("on", "matches"),
    [
        ("POST db", True),
        ("ANY db-*:8000/v1/*", True),
        ("POST 10.96.0.9/v1/rows", True),
        ("POST db/v1", False),
        ("GET db", False),
        ("dial db", False),
        ("POST db:80", False),
    ],
)
def test_what_a_faults_target_matches(on, matches):
    call = NetworkCall(
        0, "controller", "http", "10.96.0.9", 8000, method="POST", path="/v1/rows", pod="db-0", service="db"
    )
    assert CallPattern.parse(on).matches(call) == matches
    assert CallPattern.parse(call.target).matches(call)


@pytest.mark.parametrize("on", ["POST", "POST https://db/x", "POST /rows", "dial db/x", "dial db:x", "post db"])
def test_a_target_that_could_match_nothing_is_refused(on):
    with pytest.raises(HarnessError, match="METHOD HOST"):
        CallPattern.parse(on)


@pytest.mark.parametrize("routes", [{"get /x": 1}, {"GET x": 1}, {"/x?a=1": 1}, {"/": (99, "")}, {"/": {1, 2}}, ["/"]])
def test_routes_that_could_not_work_are_refused(routes):
    with pytest.raises(HarnessError):
        check_routes(routes)


def test_a_reply_is_json_text_bytes_or_has_a_status():
    routes = {"GET /json": [503, "x"], "/text": "é", "/bytes": b"\0", "PUT /*": (503, {"a": 1}), "/none": None}

    def reply(method, path):
        found = reply_to(HttpRequest(method, "host", path, {}, {}, b""), routes)
        return found and (found.code, found.body)

    assert reply("GET", "/json") == (200, b'[503, "x"]')
    assert reply("PUT", "/json") == (503, b'{"a": 1}')
    assert [reply("GET", path)[1] for path in ("/text", "/bytes", "/none")] == ["é".encode(), b"\0", b""]
    assert reply("GET", "/other") is None


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.binary(max_size=60), st.integers(0, 100))
def test_any_packet_is_ignored_or_answered_within_one_datagram(packet, count):
    question = dns.Question.parse(packet)
    if question:
        reply = question.addresses("db.default.svc.cluster.local", ["198.18.0.1"] * count)
        assert reply[:2] == packet[:2]
        assert len(reply) <= 512


def test_a_try_with_one_of_the_machines_search_domains_is_not_taken_for_the_name(monkeypatch):
    monkeypatch.setattr(names, "_settings", lambda keyword: ["corp.example"] if keyword == "search" else [])
    tries = ["api.test", "api.test.corp.example", "wiki.corp.example", "wiki.corp.example.corp.example"]
    assert [names._as_the_program_wrote_it(each) for each in tries] == ["api.test", "", "", "wiki.corp.example"]


def sockets_for(allow, ports=None):
    return Sockets(SimpleNamespace(), Caller("controller", "default", Allowed(allow)), ports or PrivatePorts(), list)


def test_a_system_that_cannot_close_the_network_refuses_the_start(monkeypatch):
    monkeypatch.setattr(seccomp, "obstacle", lambda: "this system refuses a seccomp listener")
    monkeypatch.setattr(sys, "platform", "linux")
    with pytest.raises(Unsupported, match=r'refuses a seccomp listener.*allow="\*"'):
        sockets_for([])
    assert sockets_for("*").launcher == []

    monkeypatch.setattr(sys, "platform", "darwin")
    assert sockets_for([]).launcher[0] == "/usr/bin/sandbox-exec"
    with pytest.raises(Unsupported):
        sockets_for(["example.com"])


def forbidding(number, function):
    """Call a function on a thread on which a system call fails, as under a container's own seccomp profile."""

    def on_a_thread():
        rows = [(0x20, 0, 0, 0), (0x15, 0, 1, number), (6, 0, 0, 0x50000 | errno.EPERM), (6, 0, 0, 0x7FFF0000)]
        code = ctypes.create_string_buffer(b"".join(struct.pack("=HBBI", *row) for row in rows))
        program = ctypes.create_string_buffer(struct.pack("HP", len(rows), ctypes.addressof(code)))
        libc = ctypes.CDLL(None)
        assert libc.prctl(38, *map(ctypes.c_ulong, (1, 0, 0, 0))) == libc.prctl(22, ctypes.c_ulong(2), program) == 0
        return function()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(on_a_thread).result()


@pytest.mark.skipif(sys.platform != "linux", reason="seccomp is Linux's")
def test_a_container_that_forbids_seccomp_is_named_as_the_obstacle():
    assert seccomp.obstacle() == ""  # which starts the loop, outside the filter
    assert "refuses a seccomp listener" in forbidding(seccomp._NUMBERS["seccomp"], seccomp.obstacle.__wrapped__)


@pytest.mark.skipif(sys.platform != "linux", reason="seccomp is Linux's")
def test_ports_are_private_where_a_socket_cannot_be_borrowed(monkeypatch):
    """Docker's default profile refuses pidfd_getfd."""
    system_call = seccomp._system_call

    def as_in_docker(number, *arguments):
        if number == seccomp._PIDFD_GETFD:
            raise PermissionError
        return system_call(number, *arguments)

    monkeypatch.setattr(seccomp, "_system_call", as_in_docker)
    script = """
import socket
server = socket.create_server(("", 80))
own = socket.create_connection(("127.0.0.1", 80))
print(server.accept()[0].send(b"!"), own.recv(1), own.get_inheritable(), flush=True)
server.accept()[0].send(b"?")
"""
    ports = PrivatePorts()
    with sockets_for([], ports).spawn(lambda: subprocess.Popen([sys.executable, "-c", script], stdout=-1)) as child:
        assert child.stdout.readline() == b"1 b'!' False\n"
        assert ports.find(80) != 80
        with socket.create_connection(("127.0.0.1", ports.find(80))) as link:
            assert link.recv(1) == b"?"
