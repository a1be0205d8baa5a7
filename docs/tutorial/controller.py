"""The tutorial's controller. It gives each Database a Secret with a password, and it has a bug."""

import secrets
import time

from kubernetes import client, config, watch
from urllib3.exceptions import HTTPError

GROUP, VERSION, PLURAL = "tutorial.example.com", "v1", "databases"

config.load_config()
core, custom = client.CoreV1Api(), client.CustomObjectsApi()


def reconcile(database):
    if "secretName" in database.get("status", {}):
        return
    name, namespace = database["metadata"]["name"], database["metadata"]["namespace"]
    secret = {
        "metadata": {"ownerReferences": [reference_to(database)]},
        "stringData": {"user": database["spec"]["user"], "password": secrets.token_hex()},
    }
    status = {"secretName": create_secret(namespace, name, secret)}
    custom.patch_namespaced_custom_object_status(GROUP, VERSION, namespace, PLURAL, name, {"status": status})


def create_secret(namespace, name, secret):
    secret["metadata"]["generateName"] = f"{name}-"
    return core.create_namespaced_secret(namespace, secret).metadata.name


def reference_to(database):
    metadata = database["metadata"]
    return {"apiVersion": f"{GROUP}/{VERSION}", "kind": "Database", "name": metadata["name"], "uid": metadata["uid"]}


if __name__ == "__main__":
    while True:  # a new watch begins with every Database, so it also retries what has failed
        try:
            for event in watch.Watch().stream(custom.list_cluster_custom_object, GROUP, VERSION, PLURAL):
                if event["type"] != "DELETED":
                    reconcile(event["object"])
        except (client.ApiException, HTTPError) as error:
            print(f"Trying again after: {error}", flush=True)
            time.sleep(0.5)
