"""What passes through the proxy arrives whole, and under the caller's own name."""

import gzip
import http.server
import json
import socket
import stat
import threading
from pathlib import Path

import pytest

from harness import expect
from harness.host.certificates import Authority
from tests.support.objects import config_map, pod
from tests.support.puppet import PUPPET, about, sent

PROTOBUF = "application/vnd.kubernetes.protobuf"


@pytest.fixture
def release():
    return PUPPET


def test_the_controller_is_its_service_account_and_no_more(puppet, controller):
    review = puppet.call("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})[1]
    assert review["status"]["userInfo"]["username"] == "system:serviceaccount:default:puppet"

    assert puppet.call("GET", "/api/v1/secrets")[0] == 403
    assert 'cannot list resource "secrets"' in controller.requests("list secrets")[0].message


@pytest.mark.parametrize("authorization", [None, "Bearer made-up"])
def test_a_caller_without_credentials_is_refused(puppet, authorization):
    assert puppet.call("GET", "/version", Authorization=authorization)[0] == 401


def test_credential_files_are_private(cluster, kube, controller):
    for path in cluster.kubeconfig, Path(about(kube)["kubeconfig"]):
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        assert stat.S_IMODE(path.parent.stat().st_mode) == 0o700


def test_requests_are_recorded_wherever_the_controller_writes(puppet, controller, maps):
    generated = puppet.call("POST", maps, {"metadata": {"generateName": "some-"}})[1]["metadata"]["name"]
    puppet.call("DELETE", f"{maps}/absent")
    puppet.call("DELETE", "/api/v1/namespaces/default/configmaps/absent")

    records = [(each.verb, each.resource, each.name, each.code) for each in controller.requests("write *")]
    assert records[-3:] == [("create", "configmaps", generated, 201), *[("delete", "configmaps", "absent", 404)] * 2]


def test_paged_lists(kube, puppet, maps):
    kube.apply_all([config_map() | {"metadata": {"name": name, "labels": {"a": "b"}}} for name in "pqr"])
    first = puppet.call("GET", f"{maps}?limit=2&labelSelector=a%3Db")[1]
    second = puppet.call("GET", f"{maps}?limit=2&labelSelector=a%3Db&continue={first['metadata']['continue']}")[1]
    assert [item["metadata"]["name"] for item in first["items"] + second["items"]] == ["p", "q", "r"]


def test_gzip_and_large_bodies(puppet, controller, maps):
    big = config_map("big", text="x" * 900_000)
    assert puppet.call("POST", maps, big)[0] == 201
    with puppet.open("GET", f"{maps}/big", Accept_Encoding="gzip") as response:
        assert response.headers["Content-Encoding"] == "gzip"
        assert json.loads(gzip.decompress(response.read()))["data"] == big["data"]


def test_protobuf_stays_protobuf_and_is_still_understood(kube, puppet, controller, maps):
    kube.apply(config_map("packed"))
    with puppet.open("GET", f"{maps}/packed", Accept=PROTOBUF) as response:
        body = response.read()
    assert body.startswith(b"k8s\0")

    with puppet.open("POST", maps, body, Content_Type=PROTOBUF, Accept=PROTOBUF) as response:
        assert response.headers["Content-Type"] == PROTOBUF
    (refused,) = sent(controller, "create configmaps")
    assert refused.name == "packed"
    assert "resourceVersion should not be set" in refused.message


class Kubelet(http.server.BaseHTTPRequestHandler):
    """What the API server calls for logs and exec. A simulated node has no such thing."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.send_response(200)
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(b"first\n")
        self.server.first_was_read.wait(30)
        self.wfile.write(b"second\n")

    def do_POST(self):
        self.send_response(101)
        self.send_header("Connection", "Upgrade")
        self.send_header("Upgrade", self.headers["Upgrade"])
        self.end_headers()
        while data := self.rfile.read1():
            self.wfile.write(data.upper())
        self.close_connection = True


@pytest.fixture
def kubelet(cluster, kube):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Kubelet) as server:
        server.socket = Authority().server_context("127.0.0.1").wrap_socket(server.socket, server_side=True)
        server.first_was_read = threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        node = kube.apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "served"}})
        endpoint = {"kubeletEndpoint": {"Port": server.server_port}}
        node.patch_status({"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}], "daemonEndpoints": endpoint})
        kube.apply(pod(cluster, nodeName="served", tolerations=[{"operator": "Exists"}]))
        yield server
        server.shutdown()


def test_a_log_is_streamed(kube, puppet, kubelet):
    with puppet.open("GET", f"/api/v1/namespaces/{kube.namespace}/pods/one/log?follow=true") as response:
        assert response.readline() == b"first\n"
        kubelet.first_was_read.set()
        assert response.read() == b"second\n"


@pytest.mark.parametrize("verb", ["exec?command=sh&stdin=true", "portforward?ports=80"])
def test_an_upgraded_connection_carries_bytes_both_ways(kube, controller, puppet, kubelet, verb):
    host, port = puppet.address.split(":")
    with puppet.tls.wrap_socket(socket.create_connection((host, port), 30), server_hostname=host) as connection:
        connection.sendall(
            f"POST /api/v1/namespaces/{kube.namespace}/pods/one/{verb} HTTP/1.1\r\nHost: {host}\r\n"
            f"Authorization: Bearer {puppet.token}\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n"
            "Content-Length: 0\r\n\r\n".encode()
        )
        with connection.makefile("rb") as answer:
            assert b" 101 " in answer.readline()
            while answer.readline().strip():
                pass
            for message in b"\x00\xffhello", b"x" * 50_000:
                connection.sendall(message)
                assert answer.read(len(message)) == message.upper()

    assert [each.code for each in controller.requests(f"create pods/{verb.partition('?')[0]}")] == [101]


def test_settling_waits_for_writes_to_stop(puppet, controller, maps):
    stop = threading.Event()

    def loop():
        while not stop.is_set():
            puppet.call("PATCH", f"{maps}/absent", {})

    writer = threading.Thread(target=loop)
    with controller.faults.fail("patch configmaps", 404) as first_write:
        writer.start()
        first_write.wait()
    try:
        with pytest.raises(AssertionError, match="patch configmaps absent"):
            expect(controller).to_settle(quiet=2, timeout=2.1)
    finally:
        stop.set()
        writer.join()
    expect(controller).to_settle(quiet=0.1)
