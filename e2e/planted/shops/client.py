"""What a library would give the operator: requests, and a cache that lists and watches as client-go's does."""

import base64
import http.client
import json
import os
import ssl
import threading
import time
from pathlib import Path

ERRORS = (OSError, http.client.HTTPException)
PREFIXES = {"shops": "/apis/test.example/v1", "deployments": "/apis/apps/v1", "jobs": "/apis/batch/v1"}

_config = json.loads(Path(os.environ["KUBECONFIG"]).read_text())
_cluster = _config["clusters"][0]["cluster"]
_headers = {"Authorization": f"Bearer {_config['users'][0]['user']['token']}", "Content-Type": "application/json"}
_tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
_tls.load_verify_locations(cadata=base64.b64decode(_cluster["certificate-authority-data"]).decode())


class Refused(OSError):
    """The server answered, and said no."""

    def __init__(self, message, is_a_conflict=False):
        super().__init__(message)
        self.is_a_conflict = is_a_conflict


def path_of(resource, namespace="", name=""):
    parts = [PREFIXES.get(resource, "/api/v1"), namespace and f"namespaces/{namespace}", resource, name]
    return "/".join(filter(None, parts))


def _connect():
    return http.client.HTTPSConnection(_cluster["server"].removeprefix("https://"), context=_tls)


_shared = _connect()


def call(method, path, body=None, connection=_shared):
    """To get or delete what isn't there gives None."""
    try:
        connection.request(method, path, body and json.dumps(body), _headers)
        with connection.getresponse() as response:
            content = json.loads(response.read())
    except ERRORS:
        connection.close()
        raise
    if response.status == 404 and method in ("GET", "DELETE"):
        return None
    if response.status >= 300:
        raise Refused(content["message"], response.status == 409)
    return content


def ask(host, method, path, headers=None):
    """A pod, or a host beyond the cluster."""
    connection = http.client.HTTPConnection(host, timeout=5)
    try:
        connection.request(method, path, headers=headers or {})
        response = connection.getresponse()
        if response.status >= 500:
            raise Refused(f"{host} answered {response.status}")
        return json.loads(response.read() or "null")
    finally:
        connection.close()


class Informer:
    """The objects of one resource by namespace and name, as far as its watch has told."""

    def __init__(self, resource, on_change, lists_only_once=False):
        self.objects, self.has_listed = {}, threading.Event()
        self._path, self._on_change, self._lists_only_once = path_of(resource), on_change, lists_only_once
        threading.Thread(target=self._run, daemon=True).start()

    def _run(self):
        query = "?resourceVersion=0"
        while True:
            connection = _connect()
            try:
                listing = call("GET", self._path + query, connection=connection)
                if not listing:  # its CRD is not there
                    raise Refused(self._path)
                query = ""
                if not (self._lists_only_once and self.has_listed.is_set()):
                    self.objects = {key_of(each): each for each in listing["items"]}
                self.has_listed.set()
                self._on_change()
                self._watch(connection, listing["metadata"]["resourceVersion"])
            except ERRORS:
                time.sleep(0.1)
            connection.close()

    def _watch(self, connection, version):
        connection.request("GET", f"{self._path}?watch=true&resourceVersion={version}", headers=_headers)
        for line in connection.getresponse():
            event = json.loads(line)
            if event.get("type") not in ("ADDED", "MODIFIED", "DELETED"):
                return
            objects = self.objects | {key_of(event["object"]): event["object"]}
            if event["type"] == "DELETED":
                del objects[key_of(event["object"])]
            self.objects = objects  # a new one, since a reader may hold the old
            self._on_change()


def key_of(content):
    return content["metadata"]["namespace"], content["metadata"]["name"]
