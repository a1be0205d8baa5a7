"""An operator of several processes. The first argument is the part to play.

copier   copies each ConfigMap labelled `for: NAME`; with --lock, only while it holds that lock
issuer   issues a certificate into a Secret, exits to be restarted with it, and then hands out its authority
server   serves a webhook and an API with that certificate, and makes no requests
"""

import argparse
import base64
import contextlib
import json
import os
import signal
import ssl
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "puppet"))  # the package itself would import the harness

from main import Client

ANNOTATION = "control-plane.alpha.kubernetes.io/leader"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/crew/leases"
MAPS = "/api/v1/namespaces/crew/configmaps"


def take_lock(client, kind):
    """It never takes a held lock, however old, so only a vacated one can pass on."""
    record = {"holderIdentity": str(os.getpid())}
    path = LEASES if kind == "Lease" else MAPS
    while True:
        code, lock = client.call("GET", f"{path}/lock")
        lock = lock if code == 200 else {"metadata": {"name": "lock"}}
        annotations = lock["metadata"].setdefault("annotations", {})
        if not (lock.get("spec") or json.loads(annotations.get(ANNOTATION, "{}"))).get("holderIdentity"):
            if kind == "Lease":
                lock["spec"] = record
            else:
                annotations[ANNOTATION] = json.dumps(record)
            if client.call(*(("PUT", f"{path}/lock") if code == 200 else ("POST", path)), lock)[0] < 300:
                return
        time.sleep(0.05)


def copier(client, options):
    watch = client.open("GET", f"/api/v1/configmaps?watch=1&labelSelector=for%3D{options.name}")
    watch.fp.raw._sock.settimeout(None)
    if options.lock:
        take_lock(client, options.lock)
    for line in watch:
        event = json.loads(line)
        meta = event["object"]["metadata"]
        if event["type"] == "ADDED":
            copy = {"metadata": {"name": f"{meta['name']}-copy"}, "data": {"pid": str(os.getpid())}}
            code, answer = client.call("POST", f"/api/v1/namespaces/{meta['namespace']}/configmaps", copy)
            print(options.name, "copied", meta["name"], code, answer.get("message", ""))


def issuer(client, options):
    secrets = "/api/v1/namespaces/crew/secrets"
    if not Path("/etc/crew/ca.crt").exists():
        import trustme

        client.call("POST", secrets, {"metadata": {"name": "crew-tls"}})
        authority = trustme.CA()
        leaf = authority.issue_cert("server.crew.svc")
        time.sleep(0.5)  # long enough for the server to find the Secret empty
        files = {"ca.crt": authority.cert_pem, "tls.crt": leaf.cert_chain_pems[0], "tls.key": leaf.private_key_pem}
        client.call("PATCH", f"{secrets}/crew-tls", {"stringData": {k: v.bytes().decode() for k, v in files.items()}})
        sys.exit(0)
    bundle = base64.b64encode(Path("/etc/crew/ca.crt").read_bytes()).decode()
    path = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/crew"
    webhooks = client.call("GET", path)[1]["webhooks"]
    webhooks[0]["clientConfig"]["caBundle"] = bundle
    client.call("PATCH", path, {"webhooks": webhooks})
    client.call("PATCH", "/apis/apiregistration.k8s.io/v1/apiservices/v1.crew.example", {"spec": {"caBundle": bundle}})
    copier(client, options)


class Server(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        refusal = {"uid": review.pop("request")["uid"], "allowed": False, "status": {"message": "the crew says no"}}
        self.answer(200, review | {"response": refusal})

    def do_GET(self):
        path = self.path.partition("?")[0]
        if path == "/apis/crew.example/v1":
            self.answer(200, {"kind": "APIResourceList", "groupVersion": "crew.example/v1", "resources": []})
        elif path.endswith("/caller"):
            self.answer(200, {"user": self.headers["X-Remote-User"]})
        else:
            self.answer(404, {})

    def answer(self, code, body):
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


def server(client, options):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(f"{options.certificates}/tls.crt", f"{options.certificates}/tls.key")
    listener = ThreadingHTTPServer(("127.0.0.1", options.port), Server)
    listener.socket = tls.wrap_socket(listener.socket, server_side=True)
    listener.serve_forever()


def say_goodbye(*_):
    if "GOCOVERDIR" in os.environ:
        Path(os.environ["GOCOVERDIR"], f"covcounters.{os.getpid()}").touch()
    sys.exit(0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("part")
    parser.add_argument("--name", default="anyone")
    parser.add_argument("--lock")
    parser.add_argument("--port", type=int)
    parser.add_argument("--certificates")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, say_goodbye)
    print(options.name, "is", os.getpid(), "at", options.port)
    with contextlib.suppress(ConnectionError):
        globals()[options.part](Client(os.environ["KUBECONFIG"]), options)
