"""A controller that names the pods in each Widget's phase. It heeds only a new generation, and a timer.

With the argument `no-timer`, it never catches up.
"""

import json
import os
import sys
import threading
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "support/puppet"))  # the package itself would import the harness

from main import Client

client = Client(os.environ["KUBECONFIG"])
WIDGETS = "/apis/test.example/v1/widgets"
PERIOD = None if "no-timer" in sys.argv else 5
has_news = threading.Event()


def watch():
    generations = {}
    for line in client.open("GET", f"{WIDGETS}?watch=true"):
        meta = json.loads(line)["object"]["metadata"]
        if generations.get(meta["uid"]) != meta["generation"]:
            has_news.set()
        generations[meta["uid"]] = meta["generation"]


threading.Thread(target=watch, daemon=True).start()
while True:
    has_news.wait(PERIOD)
    has_news.clear()
    for widget in client.call("GET", WIDGETS)[1]["items"]:
        namespace, name = widget["metadata"]["namespace"], widget["metadata"]["name"]
        pods = client.call("GET", f"/api/v1/namespaces/{namespace}/pods")[1]["items"]
        status = {"phase": "+".join(each["metadata"]["name"] for each in pods) or "none"}
        if status != widget.get("status"):
            path = f"/apis/test.example/v1/namespaces/{namespace}/widgets/{name}/status"
            client.call("PATCH", path, {"status": status})
