"""The watch faults mean the same however a client asks for its events."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
import websocket

from harness import expect
from harness.host.waiting import wait_until
from harness.proxy.rules import MissEvents
from tests.support.objects import config_map
from tests.support.puppet import PUPPET

PROTOBUF = "application/vnd.kubernetes.protobuf"


@pytest.fixture
def release():
    return PUPPET


@pytest.fixture
def version(kube, puppet, maps):
    """Where a client that has listed would begin to watch."""
    expect(kube.get("ConfigMap", "kube-root-ca.crt")).to_match({"kind": "ConfigMap"})
    return puppet.call("GET", maps)[1]["metadata"]["resourceVersion"]


@pytest.fixture
def open_socket(puppet):
    with contextlib.ExitStack() as sockets:

        def open_socket(path, accept="application/json"):
            headers = {"Authorization": f"Bearer {puppet.token}", "Accept": accept}
            options = {"header": headers, "sslopt": {"context": puppet.tls}, "http_no_proxy": ["127.0.0.1"]}
            socket = websocket.create_connection(f"wss://{puppet.address}{path}", timeout=30, **options)
            sockets.callback(socket.close)
            return socket

        yield open_socket


def first_event(puppet, maps, version):
    with puppet.open("GET", f"{maps}?watch=1&resourceVersion={version}") as response:
        event = json.loads(response.readline())
    return event["type"], event["object"].get("code") or event["object"]["metadata"]["name"]


def test_a_watch_that_resumes_after_the_block_does_not_get_the_missed_events(kube, controller, puppet, maps, version):
    with controller.faults.miss_events("configmaps") as fault:
        with puppet.open("GET", f"{maps}?watch=1&resourceVersion={version}"):
            missed = kube.apply(config_map("missed")).read()["metadata"]["resourceVersion"]
            fault.wait()
        kube.apply(config_map("while-nobody-watched"))

    for _ in range(2):  # as with a real 410, asking again is no cure
        assert first_event(puppet, maps, version) == ("ERROR", 410)
    assert first_event(puppet, maps, missed) == ("ERROR", 410)

    listed_again = puppet.call("GET", maps)[1]["metadata"]["resourceVersion"]
    kube.apply(config_map("later"))
    assert first_event(puppet, maps, listed_again) == ("ADDED", "later")


@pytest.mark.parametrize(
    "headers",
    [{"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}, {"Upgrade": "h2c", "Connection": "Upgrade"}],
    ids=["as kubectl asks", "with an upgrade that the server ignores"],
)
def test_an_unusual_watch_misses_the_events_too(kube, controller, puppet, maps, version, headers):
    with puppet.open("GET", f"{maps}?watch=1&resourceVersion={version}", **headers) as response:
        with controller.faults.miss_events("configmaps", name="missed") as fault:
            kube.apply(config_map("missed"))
            fault.wait(timeout=10)
        assert json.loads(response.readline())["object"]["code"] == 410


def test_a_streaming_list_whose_end_is_not_marked_misses_the_events_too(kube, controller, puppet, maps, version):
    query = "watch=1&sendInitialEvents=true&resourceVersionMatch=NotOlderThan"
    with puppet.open("GET", f"{maps}?{query}") as response:
        if response.status == 422:
            pytest.skip("this server has no streaming lists")
        assert json.loads(response.readline())["type"] == "ADDED"
        with controller.faults.miss_events("configmaps") as fault:
            kube.apply(config_map("missed"))
            fault.wait(timeout=10)
        assert json.loads(response.readline())["object"]["code"] == 410


def test_a_watch_that_is_on_its_way_when_a_fault_begins_is_cut(controller, puppet, maps, version):
    path = f"{maps}?watch=1&resourceVersion={version}"
    with ThreadPoolExecutor() as threads, contextlib.ExitStack() as holding:
        hold = holding.enter_context(controller.faults.hold("watch configmaps"))
        opening = threads.submit(puppet.open, "GET", path)
        hold.wait()
        with controller.faults.fail("watch configmaps", 503):
            holding.close()
            with opening.result() as response:
                assert response.read() == b""
            assert puppet.call("GET", path)[0] == 503


def test_a_watch_over_websocket_meets_the_faults(kube, controller, open_socket, maps, version):
    socket = open_socket(f"{maps}?watch=true&resourceVersion={version}")
    socket.ping("there?")
    assert socket.recv_data(control_frame=True) == (websocket.ABNF.OPCODE_PONG, b"there?")

    with controller.faults.delay_watch("configmaps", 0.05):
        kube.apply(config_map("delayed"))
    assert json.loads(socket.recv())["object"]["metadata"]["name"] == "delayed"

    with controller.faults.miss_events("configmaps"):
        kube.apply(config_map("missed"))
    assert json.loads(socket.recv())["object"]["code"] == 410
    assert socket.recv_data(control_frame=True)[0] == websocket.ABNF.OPCODE_CLOSE
    assert [request.code for request in controller.requests("watch configmaps")] == [200]


def test_a_websocket_is_cut_and_refused_as_a_plain_watch_is(controller, open_socket, maps, version):
    path = f"{maps}?watch=true&resourceVersion={version}"
    socket = open_socket(path)
    with controller.faults.fail("watch configmaps", 503):
        assert socket.recv_data(control_frame=True)[0] == websocket.ABNF.OPCODE_CLOSE
        with pytest.raises(websocket.WebSocketBadStatusException, match="503"):
            open_socket(path)
    with pytest.raises(websocket.WebSocketBadStatusException, match="403"):
        open_socket("/api/v1/secrets?watch=true")


@pytest.mark.parametrize("accept", ["application/json", PROTOBUF])
def test_a_websockets_messages_are_the_servers_own(kube, cluster, puppet, open_socket, maps, version, accept):
    kube.apply(config_map("some"))
    path = f"{maps}?watch=true&resourceVersion={version}"
    through_the_proxy = open_socket(path, accept).recv_data()

    server = json.loads(cluster.kubeconfig.read_text())["clusters"][0]["cluster"]["server"]
    puppet.address = server.removeprefix("https://")
    assert open_socket(path, accept).recv_data() == through_the_proxy


def test_a_long_url_and_a_long_header_pass(kube, puppet, maps):
    kube.apply(config_map() | {"metadata": {"name": "chosen", "labels": {"n": "v4999"}}})
    selector = quote(f"n in ({','.join(f'v{number}' for number in range(5000))})")
    code, found = puppet.call("GET", f"{maps}?labelSelector={selector}", X_Long="x" * 20_000)
    assert code == 200 and [item["metadata"]["name"] for item in found["items"]] == ["chosen"]


def test_an_exception_in_a_watch_fault_is_the_harnesss_failure(kube, controller, watch, _harness_run, monkeypatch):
    told = []
    monkeypatch.setattr(_harness_run.cluster.recorder, "break_down", told.append)
    monkeypatch.setattr(MissEvents, "miss", lambda *_: 1 / 0)
    with controller.faults.miss_events("configmaps"):
        kube.apply(config_map("missed"))
        assert wait_until(lambda: told, 30)
        monkeypatch.undo()
    assert "proxy failed on watch configmaps" in told[0] and "ZeroDivisionError" in told[0]
