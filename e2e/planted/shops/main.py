"""A small operator for the search to find bugs in. Its argument switches one on, and each stands beside its fix.

A Shop gets a ConfigMap and a Deployment. In `spec.extras`, which has no schema so that `explore` stays short, it may
ask for more: a `login` Secret to follow, a `till` (a pod with a claim), a `stocktaking` (a Job) or a `domain` at an
outside host. It needs only the standard library, so that it starts at once.
"""

import copy
import hashlib
import sys
import threading
import time
from collections import Counter
from datetime import UTC, datetime

from client import ERRORS, Informer, Refused, ask, call, key_of, path_of

BUG = "".join(sys.argv[1:])
WATCHED = ("shops", "configmaps", "secrets", "deployments", "jobs", "pods", "persistentvolumeclaims")
FINALIZER, REGISTRAR, DEADLINE = "test.example/domain", "registrar.example", 600

has_news, retry = threading.Event(), threading.Event()
failures, opened, greeted = Counter(), set(), set()  # only the bugs keep anything in memory


class Reconciliation:
    """One pass over one Shop. The Shop is read from the server, and its children from the cache."""

    def __init__(self, shop, cache):
        self.shop, self.cache, self.meta, self.spec = shop, cache, shop["metadata"], shop["spec"]
        self.extras, self.status = self.spec.get("extras", {}), copy.deepcopy(shop.get("status", {}))
        self.namespace, self.name = self.meta["namespace"], short(self.meta["name"])
        self.is_new_spec = self.status.get("observedGeneration") != self.meta["generation"]
        self.was_open = self.status.get("phase") == "Open"

    def run(self):
        if "deletionTimestamp" in self.meta and BUG != "ignores-deletion":
            return self.finalize()
        if BUG == "open-is-final" and self.was_open and not self.is_new_spec:
            return None
        if BUG == "remembers-by-name" and (*key_of(self.shop), self.meta["generation"]) in opened:
            return None
        if BUG == "failed-is-final" and self.status.get("phase") == "Failed":
            return None
        if "login" in self.extras and not self.find("secrets", self.extras["login"]):
            return self.report("Failed")
        if self.extras.get("domain"):
            self.register_domain()
        had_settings = self.keep_settings()
        if BUG == "first-child-stands-for-all" and had_settings and not self.read("deployments", self.name):
            return None
        is_open = [self.keep_deployment(), self.keep_till(), self.take_stock()]
        return self.report("Open" if all(is_open) else "Opening")

    def keep_settings(self):
        """Whether they were there already."""
        name, former_name = self.name, f"{self.name}-settings"
        if BUG == "previous-release" or (self.find("configmaps", former_name) and BUG != "forgets-former-name"):
            name = former_name
        found = self.find("configmaps", name)
        if BUG == "sets-up-at-generation-one" and not found and self.meta["generation"] > 1:
            return False
        if not (BUG == "ignores-drift" and found and not self.is_new_spec):
            self.ensure("configmaps", name, self.fill_settings)
        return bool(found)

    def fill_settings(self, settings):
        old = settings.get("data", {})
        cache = self.spec["cache"] if BUG == "crash" else self.spec.get("cache", {})
        data = {f"price.{item}": price for item, price in self.spec.get("prices", {}).items()}
        data |= {"currency": self.spec["currency"], "cache": cache.get("size", "off")}
        if BUG == "stale-key":
            data = old | data
        if BUG == "only-at-creation":
            data["currency"] = old.get("currency", data["currency"])
        if BUG == "restless":
            data["checked"] = str(time.time())
        if BUG == "overwrites" and data != old:
            settings["metadata"].pop("resourceVersion", None)
        settings["data"] = data

    def keep_deployment(self):
        """Whether it is rolled out."""
        found = self.find("deployments", self.name)
        if failures[self.meta["uid"]] >= {"never-retries": 1, "retries-once": 2}.get(BUG, float("inf")):
            return False
        if found and BUG == "no-rollback" and not is_rolled_out(found):
            return False
        if found and BUG == "edits-only-when-open" and not (self.was_open and self.is_new_spec):
            return is_rolled_out(found)
        try:
            deployment = self.ensure("deployments", self.name, self.fill_deployment)
        except Refused as error:
            failures[self.meta["uid"]] += not error.is_a_conflict
            raise
        if BUG == "counts-old-pods":
            return deployment.get("status", {}).get("readyReplicas", 0) >= self.spec["replicas"]
        return is_rolled_out(deployment)

    def fill_deployment(self, deployment):
        labels = {"shop": self.meta["name"] if BUG in ("name-as-label", "name-in-label") else self.name}
        if BUG == "name-in-label":
            labels["part"] = f"{self.meta['name']}-front"
        container = {"name": self.meta["name"] if BUG == "name-as-container" else "shop"}
        template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
        spec = deployment.setdefault("spec", {"selector": {"matchLabels": labels}, "template": template})
        spec["replicas"] = self.spec["replicas"]
        spec["template"]["spec"]["containers"][0]["image"] = self.spec["image"]
        if BUG == "replaces-template":
            spec["template"]["metadata"].pop("annotations", None)
        if "login" in self.extras:
            annotations = spec["template"]["metadata"].setdefault("annotations", {})
            if not (BUG == "reads-secret-once" and "login" in annotations):
                annotations["login"] = digest(self.find("secrets", self.extras["login"])["data"])

    def keep_till(self):
        """Whether all is well with it. The label `serving` is for a Service to select it by."""
        name = f"{self.name}-till"
        if not self.extras.get("till"):
            self.remove("pods", name)
            self.remove("persistentvolumeclaims", name)
            return True
        wanted = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        claim = self.ensure("persistentvolumeclaims", name, lambda claim: claim.setdefault("spec", wanted))
        if BUG == "waits-for-binding" and claim["status"].get("phase") != "Bound":
            return False
        if BUG == "makes-till-once" and self.was_open and not self.is_new_spec and not self.find("pods", name):
            return True
        pod = self.ensure("pods", name, self.fill_till)
        if pod["status"]["phase"] == "Failed":
            if BUG == "keeps-failed-pod":
                return True
            self.remove("pods", name)
        return "serving" in pod["metadata"]["labels"]

    def fill_till(self, pod):
        volumes = [{"name": "cash", "persistentVolumeClaim": {"claimName": pod["metadata"]["name"]}}]
        containers = [{"name": "till", "image": "example.com/till:1"}]
        pod.setdefault("spec", {"restartPolicy": "Never", "containers": containers, "volumes": volumes})
        labels, status = pod["metadata"].setdefault("labels", {"till": self.name}), pod.get("status", {})
        is_ready = any(each["type"] == "Ready" and each["status"] == "True" for each in status.get("conditions", []))
        if labels.get("serving") == "false" and BUG in ("unready-is-final", "unreachable-is-final"):
            return
        if is_ready and answers(status["podIP"]):
            labels["serving"] = "true"
        elif "serving" in labels and ("unready-is-final" if is_ready else "unreachable-is-final") != BUG:
            labels["serving"] = "false"

    def take_stock(self):
        """Whether that is done. The server names the Job, so only a fresh list can tell that there is none."""
        if not self.extras.get("stocktaking") or (self.status.get("hasTakenStock") and BUG != "forgets-finished-job"):
            return True
        path = path_of("jobs", self.namespace)
        jobs = self.cache["jobs"].values() if BUG == "counts-in-cache" else call("GET", path)["items"]
        own = [each for each in jobs if self.owns(each)]
        if not own:
            pod = {"restartPolicy": "Never", "containers": [{"name": "count", "image": "example.com/count:1"}]}
            template = {"metadata": {"labels": {"task": "stocktaking"}}, "spec": pod}
            job = self.new_child(generateName=f"{self.name}-stock-") | {"spec": {"template": template}}
            try:
                call("POST", path, job)
            except ERRORS:
                if BUG != "posts-again":
                    raise
                call("POST", path, job)
        self.status["hasTakenStock"] = any(each["status"].get("succeeded") for each in own)
        return self.status["hasTakenStock"]

    def register_domain(self):
        if FINALIZER not in self.meta.get("finalizers", []):
            self.set_finalizers([*self.meta.get("finalizers", []), FINALIZER])
        if "record" not in self.status:
            key = str(time.time()) if BUG == "no-idempotency-key" else self.meta["uid"]
            self.status["record"] = ask(REGISTRAR, "POST", "/records", {"Idempotency-Key": key})["id"]

    def finalize(self):
        if FINALIZER not in self.meta.get("finalizers", []):
            return
        for (namespace, name), each in self.cache["configmaps"].items():
            is_any_shops = namespace == self.namespace and "ownerReferences" in each["metadata"]
            if self.owns(each) or (is_any_shops and BUG == "cleans-up-too-widely"):
                self.remove("configmaps", name)
        if "record" in self.status:
            ask(REGISTRAR, "DELETE", f"/records/{self.status['record']}")
        self.set_finalizers([each for each in self.meta["finalizers"] if each != FINALIZER])

    def report(self, phase):
        now = datetime.now(UTC)
        ready = {"type": "Ready", "status": str(phase == "Open"), "lastTransitionTime": f"{now:%Y-%m-%dT%H:%M:%SZ}"}
        others = [each for each in self.status.get("conditions", []) if each["type"] != "Ready"]
        before = next((each for each in self.status.get("conditions", []) if each["type"] == "Ready"), ready)
        ready = before if before["status"] == ready["status"] else ready
        since = datetime.fromisoformat((before if BUG == "stale-deadline" else ready)["lastTransitionTime"])
        if phase == "Opening" and (now - since).total_seconds() > DEADLINE:
            phase = "Failed"
        self.status |= {"phase": phase, "observedGeneration": self.meta["generation"], "conditions": [ready, *others]}
        if self.status != self.shop.get("status"):
            call("PUT", f"{path_of('shops', *key_of(self.shop))}/status", self.shop | {"status": self.status})
        if phase == "Open":
            opened.add((*key_of(self.shop), self.meta["generation"]))

    def set_finalizers(self, finalizers):
        shop = self.shop | {"metadata": self.meta | {"finalizers": finalizers}}
        self.shop = call("PUT", path_of("shops", *key_of(shop)), shop)
        self.meta = self.shop["metadata"]

    def find(self, resource, name):
        return self.cache[resource].get((self.namespace, name))

    def read(self, resource, name):
        return call("GET", path_of(resource, self.namespace, name))

    def owns(self, child):
        return any(each["uid"] == self.meta["uid"] for each in child["metadata"].get("ownerReferences", []))

    def new_child(self, **meta):
        owner = {"apiVersion": "test.example/v1", "kind": "Shop", "name": self.meta["name"], "uid": self.meta["uid"]}
        return {"metadata": meta | {"ownerReferences": [owner | {"controller": True, "blockOwnerDeletion": True}]}}

    def ensure(self, resource, name, fill):
        """`fill` is given the child as it is, or an empty one, and makes it what it should be."""
        found = self.find(resource, name)
        if found and not self.owns(found):
            raise Refused(f"{resource}/{name} is still another Shop's", is_a_conflict=True)
        child = copy.deepcopy(found) or self.new_child(name=name)
        fill(child)
        if not found:
            return call("POST", path_of(resource, self.namespace), child)
        return call("PUT", path_of(resource, self.namespace, name), child) if child != found else found

    def remove(self, resource, name):
        found = self.find(resource, name)
        if found and "deletionTimestamp" not in found["metadata"]:
            only_that_one = {} if BUG == "trusts-its-cache" else {"uid": found["metadata"]["uid"]}
            call("DELETE", path_of(resource, self.namespace, name), {"preconditions": only_that_one})


def short(name):
    """Fit for a label, and for a child's name with a suffix."""
    if BUG == "cuts-names-short":
        return name[:30]
    return name if len(name) <= 40 and "." not in name else f"{name[:30].replace('.', '-')}-{digest(name)}"


def digest(value):
    return hashlib.sha256(repr(value).encode()).hexdigest()[:8]


def is_rolled_out(deployment):
    status, wanted = deployment.get("status", {}), deployment["spec"]["replicas"]
    counts = {status.get(each, 0) for each in ("replicas", "updatedReplicas", "readyReplicas")}
    return status.get("observedGeneration") == deployment["metadata"]["generation"] and counts == {wanted}


def answers(address):
    try:
        ask(f"{address}:8000", "GET", "/health")
    except ERRORS:
        look_again()
        return False
    return True


def look_again():
    if not retry.is_set():
        retry.set()
        threading.Timer(0.2, lambda: (retry.clear(), has_news.set())).start()


def hesitate(shop):
    """Not a bug: one child, with a name of the server's choice, a while after the Shop was first seen."""
    if shop["metadata"]["uid"] not in greeted:
        greeted.add(shop["metadata"]["uid"])
        time.sleep(1.6)
        call("POST", path_of("configmaps", key_of(shop)[0]), {"metadata": {"generateName": "shop-"}})


def reconcile(cached, cache):
    if BUG == "hesitant":
        hesitate(cached)
        return
    try:
        shop = cached if BUG == "trusts-its-cache" else call("GET", path_of("shops", *key_of(cached)))
    except Refused:
        if BUG != "error-means-gone":
            raise
        call("DELETE", path_of("configmaps", *key_of(cached)))
        return
    if shop:
        Reconciliation(shop, cache).run()


def main():
    informers = {each: Informer(each, has_news.set, lists_only_once=BUG == "never-relists") for each in WATCHED}
    for informer in informers.values():
        informer.has_listed.wait()
    while has_news.wait():
        has_news.clear()
        cache = {resource: informer.objects for resource, informer in informers.items()}
        for shop in cache["shops"].values() if BUG != "idle" else ():
            try:
                reconcile(shop, cache)
            except ERRORS as error:
                print("will try again:", error, flush=True)
                look_again()


if __name__ == "__main__":
    main()
