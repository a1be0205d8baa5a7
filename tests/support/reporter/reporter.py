"""Takes a Lease, and then reports on each Widget. BUG switches on one mistake for each check that `strict` adds."""

import json
import os
import threading

from main import Client

BUG = os.environ["BUG"]
LEASES = "/apis/coordination.k8s.io/v1/namespaces/default/leases"
LEASE = f"reporter-{os.getpid()}" if BUG == "has-a-lease-of-its-own" else "reporter"
client = Client(os.environ["KUBECONFIG"])


def take_lease():
    lease = {"metadata": {"name": LEASE}, "spec": {"holderIdentity": str(os.getpid())}}
    code, held = client.call("GET", f"{LEASES}/{LEASE}")
    if code == 404:
        return client.call("POST", LEASES, lease)[0] == 201
    lease["metadata"] = held["metadata"]
    return not held["spec"].get("holderIdentity") and client.call("PUT", f"{LEASES}/{LEASE}", lease)[0] == 200


def reconcile(widget):
    meta = widget["metadata"]
    path = f"/apis/test.example/v1/namespaces/{meta['namespace']}/widgets/{meta['name']}"
    since = f"2030-01-{meta['generation'] if BUG == 'restamps-conditions' else 1:02}T00:00:00Z"
    ready = {"type": "Ready", "status": "True", "lastTransitionTime": since}
    if BUG == "drops-a-refused-write":
        client.call("PATCH", path, {"metadata": {"labels": {"state": "not a label"}}})
    if BUG == "loses-a-thread":
        helper = threading.Thread(target=lambda: widget["spec"]["colour"])
        helper.start()
        helper.join()
    status = {"observedGeneration": meta["generation"], "conditions": [ready]}
    client.call("PATCH", f"{path}/status", {"status": status})


changes = client.open("GET", f"{LEASES}?watch=true")
while not take_lease() and BUG != "ignores-the-lease":
    changes.readline()
changes.close()
seen = set()
for line in client.open("GET", "/apis/test.example/v1/widgets?watch=true"):
    event = json.loads(line)
    metadata = event["object"]["metadata"]
    if event["type"] in ("ADDED", "MODIFIED") and (metadata["uid"], metadata["generation"]) not in seen:
        seen.add((metadata["uid"], metadata["generation"]))
        reconcile(event["object"])
