"""Makes a bucket at a made-up cloud for each Bucket, and deletes it with the Bucket.

With --with-bugs it has two mistakes that no happy path shows. Each is marked below, beside its fix.
"""

import base64
import http.client
import json
import os
import ssl
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

import yaml

CLOUD = "https://storage.cloud.example/buckets"
FINALIZER = "cloud.example.com/bucket"
HAS_BUGS = "--with-bugs" in sys.argv

CONFIG = yaml.safe_load(Path(os.environ["KUBECONFIG"]).read_text())
CLUSTER, USER = CONFIG["clusters"][0]["cluster"], CONFIG["users"][0]["user"]
API = f"{CLUSTER['server']}/apis/cloud.example.com/v1"
API_TLS = ssl.create_default_context(cadata=base64.b64decode(CLUSTER["certificate-authority-data"]).decode())


def reconcile(bucket):
    finalizers = bucket["metadata"].get("finalizers", [])
    if "deletionTimestamp" not in bucket["metadata"]:
        if FINALIZER not in finalizers:
            set_finalizers(bucket, [*finalizers, FINALIZER])
        elif "id" not in bucket.get("status", {}):
            patch(bucket, "/status", {"status": {"id": create_in_cloud(bucket)}})
    elif FINALIZER in finalizers:
        others = [each for each in finalizers if each != FINALIZER]
        if HAS_BUGS:  # after a crash between the two, nothing is left to say that the bucket must go
            set_finalizers(bucket, others)
            delete_in_cloud(bucket)
        else:
            delete_in_cloud(bucket)
            set_finalizers(bucket, others)


def create_in_cloud(bucket):
    # If the reply is lost, the request is sent again. Only by this key can the cloud tell that it is the same.
    headers = {} if HAS_BUGS else {"Idempotency-Key": bucket["metadata"]["uid"]}
    wanted = {"name": bucket["metadata"]["name"], "region": bucket["spec"]["region"]}
    with send("POST", CLOUD, wanted, headers) as reply:
        return json.load(reply)["id"]


def delete_in_cloud(bucket):
    # With no id in the status, the bucket may exist all the same. Asking for it again gives its id.
    identity = bucket.get("status", {}).get("id") or create_in_cloud(bucket)
    try:
        send("DELETE", f"{CLOUD}/{identity}").close()
    except urllib.error.HTTPError as error:
        if error.code != 404:
            raise


def set_finalizers(bucket, finalizers):
    version = bucket["metadata"]["resourceVersion"]
    patch(bucket, "", {"metadata": {"finalizers": finalizers, "resourceVersion": version}})


def patch(bucket, subresource, change):
    metadata = bucket["metadata"]
    ask_kubernetes(
        "PATCH", f"/namespaces/{metadata['namespace']}/buckets/{metadata['name']}{subresource}", change
    ).close()


def ask_kubernetes(method, path, body=None):
    headers = {"Authorization": f"Bearer {USER['token']}", "Content-Type": "application/merge-patch+json"}
    return send(method, API + path, body, headers, API_TLS)


def send(method, url, body=None, headers=None, tls=None):
    content = None if body is None else json.dumps(body).encode()
    headers = {"Content-Type": "application/json"} | (headers or {})
    return urllib.request.urlopen(urllib.request.Request(url, content, headers, method=method), context=tls)


def reconcile_all_and_wait():
    with ask_kubernetes("GET", "/buckets") as reply:
        listing = json.load(reply)
    for bucket in listing["items"]:
        reconcile(bucket)
    with ask_kubernetes("GET", f"/buckets?watch=1&resourceVersion={listing['metadata']['resourceVersion']}") as watch:
        watch.readline()


if __name__ == "__main__":
    while True:
        try:
            reconcile_all_and_wait()
        except (OSError, http.client.HTTPException) as error:
            print(f"will try again: {error}")
            time.sleep(0.1)
