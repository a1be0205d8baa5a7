"""A controller with a Lease and a webhook, which refuses to create or delete ConfigMaps that say so."""

import argparse
import json
import os
import ssl
import tempfile
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.puppet.main import Client

LEASES = "/apis/coordination.k8s.io/v1/namespaces/default/leases"


class Door(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        refused = (request["object"] or request["oldObject"]).get("data", {}).get("refuse")
        allowed = refused != request["operation"]
        review["response"] = {"uid": request["uid"], "allowed": allowed, "status": {"message": "not on the list"}}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review).encode())


def elect(client):
    mine = {"metadata": {"name": "doorman"}, "spec": {"holderIdentity": str(os.getpid())}}
    code, lease = client.call("GET", f"{LEASES}/doorman")
    if code == 404:
        client.call("POST", LEASES, mine)
    elif not lease["spec"].get("holderIdentity"):
        client.call("PATCH", f"{LEASES}/doorman", mine)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--port", type=int)
    parser.add_argument("--certificates", default=f"{tempfile.gettempdir()}/k8s-webhook-server/serving-certs")
    parser.add_argument("--dawdle", type=float, default=0)
    options = parser.parse_args()
    print(json.dumps({name: value for name, value in os.environ.items() if name.startswith("DOORMAN_")}))
    client = Client(os.environ["KUBECONFIG"])
    elect(client)
    watch = client.open("GET", f"{LEASES}?watch=true")
    time.sleep(options.dawdle)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(f"{options.certificates}/tls.crt", f"{options.certificates}/tls.key")
    server = ThreadingHTTPServer(("127.0.0.1", options.port), Door)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.serve_forever()
