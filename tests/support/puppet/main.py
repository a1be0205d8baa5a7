"""A controller that only watches. Tests borrow its kubeconfig to make the requests that they want to study."""

import base64
import http.client
import json
import os
import signal
import ssl
import sys
from pathlib import Path


class Client:
    def __init__(self, kubeconfig):
        config = json.loads(Path(kubeconfig).read_text())
        cluster = config["clusters"][0]["cluster"]
        self.address = cluster["server"].removeprefix("https://")
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.tls.load_verify_locations(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
        self.token = config["users"][0]["user"]["token"]

    def open(self, method, path, body=None, **headers):
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": media} | {
            name.replace("_", "-"): value for name, value in headers.items()
        }
        connection = http.client.HTTPSConnection(self.address, context=self.tls, timeout=30)
        content = json.dumps(body) if isinstance(body, dict) else body
        connection.request(method, path, content, {name: value for name, value in headers.items() if value})
        return connection.getresponse()

    def call(self, method, path, body=None, **headers):
        with self.open(method, path, body, **headers) as response:
            return response.status, json.load(response)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(print("puppet: told to stop")))
    about = {"pid": os.getpid(), "arguments": sys.argv[1:], "kubeconfig": os.environ["KUBECONFIG"]}
    print("puppet: started")
    client = Client(os.environ["KUBECONFIG"])
    note = {"metadata": {"name": "puppet"}, "data": {"about": json.dumps(about)}}
    if client.call("PUT", "/api/v1/namespaces/default/configmaps/puppet", note)[0] == 404:
        client.call("POST", "/api/v1/namespaces/default/configmaps", note)
    client.call("GET", "/api/v1/pods?resourceVersion=0&limit=1")
    watch = client.open("GET", "/api/v1/pods?watch=true")
    signal.pause()
