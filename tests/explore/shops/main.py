"""A small operator for `explore` to work on: a Deployment and a ConfigMap for each Shop. BUG plants one bug in it.

It needs only the standard library, so that it starts at once.
"""

import base64
import copy
import http.client
import json
import os
import ssl
import threading
import time
from pathlib import Path

BUG = os.environ.get("BUG", "")
SHOPS = "/apis/test.example/v1/shops"
WATCHED = [SHOPS, "/apis/apps/v1/deployments", "/api/v1/configmaps"]

config = json.loads(Path(os.environ["KUBECONFIG"]).read_text())
cluster = config["clusters"][0]["cluster"]
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
tls.load_verify_locations(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
has_news = threading.Event()
served = set()


def request(method, path, body=None):
    connection = http.client.HTTPSConnection(cluster["server"].removeprefix("https://"), context=tls)
    headers = {"Authorization": f"Bearer {config['users'][0]['user']['token']}", "Content-Type": "application/json"}
    connection.request(method, path, body and json.dumps(body), headers)
    return connection.getresponse()


def call(method, path, body=None):
    with request(method, path, body) as response:
        content = json.load(response)
    if response.status == 404 and method == "GET":
        return None
    if response.status >= 300:
        raise OSError(content["message"])
    return content


def ensure(shop, collection, fill):
    """`fill` is given the child as it is, or an empty one, and makes it what it should be."""
    meta = shop["metadata"]
    path = collection.format(meta["namespace"])
    found = call("GET", f"{path}/{meta['name']}")
    child = copy.deepcopy(found) or {"metadata": {"name": meta["name"]}}
    owner = {"apiVersion": shop["apiVersion"], "kind": "Shop", "name": meta["name"], "uid": meta["uid"]}
    child["metadata"]["ownerReferences"] = [owner]
    fill(shop, child)
    if not found:
        return call("POST", path, child)
    return call("PUT", f"{path}/{meta['name']}", child) if child != found else found


def fill_settings(shop, settings):
    spec, old = shop["spec"], settings.get("data", {})
    cache = spec["cache"] if BUG == "crash" else spec.get("cache", {})
    data = {f"price.{item}": price for item, price in spec.get("prices", {}).items()}
    data |= {"currency": spec["currency"], "cache": cache.get("size", "off")}
    if BUG == "stale-key":
        data = old | data
    if BUG == "only-at-creation":
        data["currency"] = old.get("currency", data["currency"])
    if BUG == "restless":
        data["checked"] = str(time.time())
    settings["data"] = data


def fill_deployment(shop, deployment):
    labels = {"shop": shop["metadata"]["name"]}
    if BUG == "no-rollback" and "spec" in deployment and not is_rolled_out(deployment):
        return
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "shop"}]}}
    spec = deployment.setdefault("spec", {"selector": {"matchLabels": labels}, "template": template})
    spec["replicas"] = shop["spec"]["replicas"]
    spec["template"]["spec"]["containers"][0]["image"] = shop["spec"]["image"]


def is_rolled_out(deployment):
    status, wanted = deployment.get("status", {}), deployment["spec"]["replicas"]
    counts = {status.get(each, 0) for each in ("replicas", "updatedReplicas", "readyReplicas")}
    return status.get("observedGeneration") == deployment["metadata"]["generation"] and counts == {wanted}


def hesitate(shop):
    """Not a bug: one child, with a name of the server's choice, a while after the Shop was first seen."""
    meta = shop["metadata"]
    if meta["uid"] not in served:
        served.add(meta["uid"])
        time.sleep(1.6)
        call("POST", f"/api/v1/namespaces/{meta['namespace']}/configmaps", {"metadata": {"generateName": "shop-"}})


def reconcile(shop):
    meta = shop["metadata"]
    if BUG == "hesitant":
        hesitate(shop)
        return
    ensure(shop, "/api/v1/namespaces/{}/configmaps", fill_settings)
    deployment = ensure(shop, "/apis/apps/v1/namespaces/{}/deployments", fill_deployment)
    status = {"phase": "Open" if is_rolled_out(deployment) else "Opening"}
    if shop.get("status") != status:
        path = f"/apis/test.example/v1/namespaces/{meta['namespace']}/shops/{meta['name']}/status"
        call("PUT", path, shop | {"status": status})


def watch(path):
    while True:
        try:
            with request("GET", f"{path}?watch=true") as events:
                has_news.set()
                for _ in events:
                    has_news.set()
        except (OSError, http.client.HTTPException):
            time.sleep(0.1)


if __name__ == "__main__":
    for each in WATCHED:
        threading.Thread(target=watch, args=[each], daemon=True).start()
    while has_news.wait():
        has_news.clear()
        try:
            for each in call("GET", SHOPS)["items"] if BUG != "idle" else []:
                if "deletionTimestamp" not in each["metadata"]:
                    reconcile(each)
        except (OSError, http.client.HTTPException) as error:
            print("will try again:", error, flush=True)
            threading.Timer(0.2, has_news.set).start()
