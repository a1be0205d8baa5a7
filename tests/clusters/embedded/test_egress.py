import base64
import http.server
import json
import socket
import threading

import pytest

from harness import HarnessError, expect
from harness.clusters.embedded import egress
from harness.host.certificates import Authority
from harness.host.waiting import wait_until
from tests.support.objects import config_map, pod


class Doorkeeper(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # so the API server keeps its connection

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        review["response"] = {"uid": review["request"]["uid"], "allowed": False, "status": {"message": "not today"}}
        body = json.dumps(review).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def test_a_service_leads_to_a_host_process_only_while_it_is_routed(kube, _harness_run):
    authority, way = Authority(), _harness_run.cluster.backend.egress
    kube.apply(
        {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "door"}, "spec": {"ports": [{"port": 443}]}}
    )
    hook = {
        "name": "door.test.example",
        "clientConfig": {
            "service": {"namespace": kube.namespace, "name": "door"},
            "caBundle": base64.b64encode(authority.certificate).decode(),
        },
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["*"]}],
        "objectSelector": {"matchLabels": {"door": kube.namespace}},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    }
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
    kube.apply(kind | {"metadata": {"name": "door"}, "webhooks": [hook]})

    def refusal():
        knock = config_map() | {"metadata": {"name": "knock", "labels": {"door": kube.namespace}}}
        try:
            _harness_run.cluster.api.call(
                "POST", f"/api/v1/namespaces/{kube.namespace}/configmaps", knock, dryRun="All"
            )
        except HarnessError as error:
            return str(error)
        return ""

    assert wait_until(refusal, 30)
    assert f"Service {kube.namespace}/door, since simulated nodes run no images" in refusal()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Doorkeeper) as server:
        server.socket = authority.server_context(f"door.{kube.namespace}.svc").wrap_socket(server.socket, True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        way.routers.append(lambda service, port: server.server_port if service["metadata"]["name"] == "door" else None)
        try:
            assert "not today" in refusal()
        finally:
            way.routers.pop()
            way.hang_up()
            server.shutdown()
    assert wait_until(lambda: "simulated nodes run no images" in refusal(), 30)


def test_a_request_proxied_to_a_pod_says_why_it_leads_nowhere(cluster, kube):
    expect(kube.apply(pod(cluster))).to_have_condition("Ready")
    with pytest.raises(HarnessError, match=r"nothing listens at 198\.18\.\S+, since simulated nodes run no images"):
        cluster.kubectl("get", "--raw", f"/api/v1/namespaces/{kube.namespace}/pods/one:80/proxy/")


def test_the_socket_can_be_in_a_folder_with_a_long_path(tmp_path, monkeypatch):
    folder = tmp_path / ("long" * 40)
    folder.mkdir()
    monkeypatch.chdir(folder)
    with egress._bind(folder / "socket") as listener, socket.socket(socket.AF_UNIX) as client:
        listener.listen()
        client.connect("socket")
        client.sendall(b"hello")
        with listener.accept()[0] as accepted:
            assert accepted.recv(5) == b"hello"
