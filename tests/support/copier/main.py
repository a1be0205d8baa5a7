"""A controller with one write: a ConfigMap for each Widget. The Widget's name says which bad habit it has.

It ends with an Event, which no sweep disturbs, so that a test can tell for sure that it is done.
"""

import itertools
import json
import os
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "puppet"))  # the package itself would import the harness

from main import Client

client = Client(os.environ["KUBECONFIG"])
served = itertools.count()
WIDGETS = "/apis/test.example/v1/widgets"


def copy(widget):
    meta = widget["metadata"]
    home, habit = f"/api/v1/namespaces/{meta['namespace']}", meta["name"]
    owner = {"apiVersion": "test.example/v1", "kind": "Widget", "name": habit, "uid": meta["uid"]}
    name = {"generateName": "copy-"} if habit == "hasty" else {"name": "copy"}
    data = {"size": str(widget["spec"]["size"]), "made-by": f"process {os.getpid()}"}
    if habit == "hasty":
        data["server"] = client.address  # the same in all clean runs, and another on the cases' cluster
    if habit == "talkative":
        data["served"] = str(next(served))  # 0 in a new process
    child = {"metadata": name | {"ownerReferences": [owner]}, "data": data}
    while (code := create(f"{home}/configmaps", child)) not in (201, 409):
        if code == 500 and habit == "fragile":
            sys.exit("panic")
        if code == 500 and habit == "forgetful":
            break
        if code == 500 and habit == "talkative":
            data["trouble"] = "refused"
        if code == 500 and habit == "sluggish":
            time.sleep(4.5)
    create(f"{home}/events", {"metadata": {"name": "done"}, "involvedObject": owner | {"namespace": meta["namespace"]}})


def create(path, content):
    try:
        return client.call("POST", path, content)[0]
    except OSError:
        return 0


while True:
    listing = client.call("GET", WIDGETS)[1]
    for each in listing["items"]:
        copy(each)
    for line in client.open("GET", f"{WIDGETS}?watch=true&resourceVersion={listing['metadata']['resourceVersion']}"):
        if (event := json.loads(line))["type"] == "ADDED":
            copy(event["object"])
