"""One scenario of each failure mode. A poll can't hold to "never", so these prove less than their namesakes."""

import datetime
import json

import pytest
import tenacity
from kubernetes import client

GROUP = "reference.example.com"


def program(text):
    prompt = "import signal, sys, time; signal.signal(15, lambda *_: sys.exit(143)); "
    return {"image": "kube-harness/reference:dev", "command": ["python3", "-c", prompt + text]}


IDLE = program("time.sleep(3600)")


def eventually(probe):
    retry = tenacity.retry_if_result(lambda found: not found) | tenacity.retry_if_exception_type(KeyError)
    return tenacity.Retrying(retry=retry, wait=tenacity.wait_fixed(1), stop=tenacity.stop_after_delay(120))(probe)


class Custom:
    def __init__(self, kind, name, namespace=None):
        self.api, self.kind, self.name = client.CustomObjectsApi(), kind, name
        self.scope = "namespaced" if namespace else "cluster"
        self.where = [GROUP, "v1", *filter(None, [namespace]), f"{kind.lower()}s"]

    def call(self, verb, *arguments, suffix=""):
        return getattr(self.api, f"{verb}_{self.scope}_custom_object{suffix}")(*self.where, *arguments)

    def create(self, labels=None, **spec):
        metadata = {"name": self.name, "labels": labels or {}}
        self.call("create", {"apiVersion": f"{GROUP}/v1", "kind": self.kind, "metadata": metadata, "spec": spec})
        return self

    def status(self):
        return self.call("get", self.name)["status"]

    def patch_status(self, status):
        self.call("patch", self.name, {"status": status}, suffix="_status")

    def has(self, condition):
        return any(each["type"] == condition and each["status"] == "True" for each in self.status()["conditions"])


def test_daemon_that_dies_fails_the_workflow(namespace):
    daemon = {"name": "db", "daemon": True, "template": program("time.sleep(2); sys.exit(3)")}
    workflow = Custom("Workflow", "report", namespace).create(steps=[daemon, {"name": "query", "template": IDLE}])

    eventually(lambda: workflow.status()["phase"] == "Failed")
    assert "exit code 3" in workflow.status()["steps"]["db"]["message"]


def test_job_still_pending_at_the_upgrade_gets_its_pods(kubectl, namespace):
    def run(release):
        deployment = ["--namespace=reference-system", "deployment/reference"]
        kubectl("set", "env", *deployment, f"REFERENCE_RELEASE={release}")
        kubectl("rollout", "status", *deployment)

    run("old")
    job, group = (
        Custom("BatchJob", "sum", namespace).create(replicas=2, template=IDLE),
        Custom("PodGroup", "sum", namespace),
    )
    eventually(lambda: job.status()["phase"] == "Pending" and group.call("list")["items"])
    run("new")
    group.patch_status({"phase": "Admitted"})

    eventually(lambda: job.status()["running"] == 2)
    assert len(group.call("list")["items"]) == 1


def test_eviction_does_not_degrade_a_finished_rollout(core, namespace):
    rollout = Custom("Rollout", "web", namespace).create(replicas=2, progressDeadlineSeconds=600, template=IDLE)
    eventually(lambda: rollout.status()["phase"] == "Healthy")
    long_ago = (datetime.datetime.now(datetime.UTC) - datetime.timedelta(hours=1)).strftime("%Y-%m-%dT%H:%M:%SZ")
    rollout.patch_status(
        {"conditions": [each | {"lastUpdateTime": long_ago} for each in rollout.status()["conditions"]]}
    )

    victim = core.list_namespaced_pod(namespace).items[0].metadata.name
    core.create_namespaced_pod_eviction(victim, namespace, {"metadata": {"name": victim}})

    def has_healed():
        names, phase = (
            [pod.metadata.name for pod in core.list_namespaced_pod(namespace).items],
            rollout.status()["phase"],
        )
        assert phase != "Degraded"
        return victim not in names and phase == "Healthy"

    eventually(has_healed)


def test_missing_finalizers_rule_is_a_403_that_heals_when_granted(kubectl, core, namespace):
    def grant(resource):
        patch = [{"op": "replace", "path": "/rules/0/resources", "value": [resource]}]
        kubectl("patch", "clusterrole", "reference", "--type=json", f"--patch={json.dumps(patch)}")

    grant("nothing")
    job = Custom("TrainingJob", "mnist", namespace).create(workers=2, template=IDLE)
    eventually(
        lambda: any("blockOwnerDeletion" in each.message for each in core.list_namespaced_event(namespace).items)
    )
    assert not core.list_namespaced_pod(namespace).items

    grant("trainingjobs/finalizers")
    eventually(lambda: job.has("Running"))


@pytest.mark.usefixtures("namespace")
def test_deleting_a_bad_config_rolls_the_failing_node_back(kubectl, core):
    role = {"example.com/role": "worker"}
    kubectl("label", "nodes", "--selector=!node-role.kubernetes.io/control-plane", "example.com/role=worker")
    Custom("NodeConfig", "base").create(role, files={"/etc/motd": "base"})
    pool = Custom("NodePool", "workers").create(nodeSelector=role, configSelector=role, maxUnavailable=1)
    eventually(lambda: pool.status()["updated"] == 3)
    good = pool.status()["target"]

    broken = Custom("NodeConfig", "broken").create(role, files={"not/absolute": "broken"})
    eventually(lambda: pool.status()["degraded"] == 1)
    broken.call("delete", broken.name)
    eventually(lambda: pool.status()["target"] == good and pool.has("Updated"))

    nodes = core.list_node(label_selector="example.com/role=worker").items
    assert [node.metadata.annotations[f"{GROUP}/state"] for node in nodes] == ["Done"] * 3
