"""The likely causes that a failure points to."""

import re

import pytest

from harness import Refused, expect
from harness.api.manifests import Document
from harness.clusters.installing import explain_unserved_webhooks
from harness.controllers.rbac.access import BINDINGS, CLUSTER_ROLES
from harness.errors import ExpectationFailed
from harness.host.waiting import wait_until
from harness.timeline.entries import Lifecycle
from tests.support.layouts import webhook
from tests.support.objects import config_map, deployment, pod
from tests.support.puppet import PUPPET


@pytest.fixture
def release():
    return PUPPET


@pytest.fixture
def hints(kube, controller):
    def hints():
        controller.requests()
        for kind in CLUSTER_ROLES, *BINDINGS:
            kube._recording.recorder.catch_up(kind)
        return "\n".join(kube._recording.likely_causes(kube._recording))

    return hints


def test_a_denial_comes_with_its_rule_until_it_heals(kube, controller, puppet, hints):
    create = "POST", f"/api/v1/namespaces/{kube.namespace}/configmaps", config_map()
    with controller.faults.fail("create configmaps", 403):
        puppet.call(*create)
    assert hints() == ""
    with controller.without_permission("create configmaps"):
        puppet.call(*create)
    assert 'resources: ["configmaps"]\n    verbs: ["create"]' in hints()
    puppet.call(*create)
    assert hints() == ""


def test_a_write_that_the_server_refused(kube, puppet, hints):
    puppet.call("POST", f"/api/v1/namespaces/{kube.namespace}/configmaps", config_map("No_Good"))
    assert "The server refused the controller: create configmaps No_Good → 422" in hints()


def test_a_lease_or_an_object_in_a_namespace_that_does_not_exist(puppet, hints):
    lock = config_map("lock")
    lock["metadata"]["annotations"] = {"control-plane.alpha.kubernetes.io/leader": "{}"}
    puppet.call("POST", "/api/v1/namespaces/nowhere/configmaps", lock)
    assert "create configmaps lock in the namespace nowhere, which does not exist" in hints()


def test_a_panic_that_the_controller_survived(kube, hints):
    kube._recording.timeline.log("E1225 runtime.go:79] Observed a panic: nil map")
    assert "The controller logged a crash at" in hints()


def test_an_unschedulable_pod(cluster, kube, hints):
    stuck = kube.apply(pod(cluster, nodeSelector={"disk": "none"}))
    expect(stuck).to_have_condition("PodScheduled", "False")
    assert "Pod/one cannot be scheduled: 0/2 nodes are available" in hints()


def test_a_warning(cluster, kube, hints):
    kube.apply(deployment(cluster, serviceAccountName="missing"))
    assert kube.list("Event").where({"reason": "FailedCreate"}).first
    assert "has a Warning, FailedCreate: Error creating" in hints()


def test_a_warning_is_no_hint_if_it_is_about_the_release_or_has_healed(kube, hints):
    def report(about, sort, namespace):
        subject = {"kind": about[0], "name": about[1], "namespace": namespace}
        content = {"involvedObject": subject, "type": sort, "reason": "Trouble", "source": {"component": "puppet"}}
        kube.create(
            {"apiVersion": "v1", "kind": "Event", "metadata": {"generateName": "a", "namespace": namespace}} | content
        )

    report(("ServiceAccount", "default"), "Warning", "default")
    assert hints() == ""
    report(("ConfigMap", kube.apply(config_map()).name), "Warning", kube.namespace)
    assert "ConfigMap/settings has a Warning, Trouble" in hints()
    report(("ConfigMap", "settings"), "Normal", kube.namespace)
    assert hints() == ""


def test_an_error_of_a_start_that_ended_well_is_no_hint(kube, hints):
    timeline = kube._recording.timeline
    timeline.add(Lifecycle(timeline.now(), "start"))
    timeline.log("ERROR the optional Prometheus kinds are absent")
    assert "Prometheus" in hints()
    timeline.add(Lifecycle(timeline.now(), "ready"))
    assert hints() == ""


def test_a_controller_that_watches_only_another_namespace(kube, puppet, hints):
    with puppet.open("GET", "/api/v1/namespaces/default/configmaps?watch=1"):
        assert hints() == ""
        kube.apply(config_map())
        assert f"watches configmaps only in default, and the test made settings in {kube.namespace}" in hints()
        with puppet.open("GET", "/api/v1/configmaps?watch=1"):
            assert hints() == ""


def test_a_prerequisites_webhook_that_nobody_serves_has_a_cure(_harness_run, kube, puppet, hints):
    _, guard = webhook("guard")
    rules = [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}]
    guard["webhooks"][0] |= {"rules": rules, "admissionReviewVersions": ["v1"], "sideEffects": "None"}
    guard["webhooks"][0]["objectSelector"] = {"matchLabels": {"guarded": "yes"}}
    guarded = config_map() | {"metadata": {"generateName": "a", "labels": {"guarded": "yes"}}}
    cure = 'omit=["ValidatingWebhookConfiguration/guard"]'
    explain_unserved_webhooks(_harness_run.cluster, [Document(guard, "policy.yaml")])
    kube.apply(guard)
    try:
        assert wait_until(
            lambda: puppet.call("POST", f"/api/v1/namespaces/{kube.namespace}/configmaps", guarded)[0] == 500, 30
        )
        assert cure in hints()
        with pytest.raises(Refused, match=re.escape(cure)):
            kube.create(guarded)
    finally:
        _harness_run.cluster.api.cures.clear()


def test_a_controller_that_was_left_down(controller, hints):
    controller.kill()
    assert "The controller has been down since" in hints()
    controller.start()
    assert hints() == ""


def test_an_exception_that_was_caught_and_logged_is_no_crash(kube, hints):
    for line in "Retrying", "Traceback (most recent call last):", '  File "a.py", line 1', "KeyError: 'a'", "Done":
        kube._recording.timeline.log(line)
    assert re.fullmatch(r"The controller logged an exception at \S+ s, and went on: KeyError: 'a'", hints())


def test_a_logged_error_is_the_hint_of_last_resort(kube, controller, puppet, hints):
    log = kube._recording.timeline.log
    log("ERROR Reconciler error: the object has been modified; please apply your changes to the latest version")
    assert hints() == ""
    log('{"level":"error","msg":"Reconciler error","error":"no such plan: gold"}')
    log('{"level":"info","msg":"Reconciling"}')
    assert re.fullmatch(r"The controller last logged an error at \S+ s: .*no such plan: gold..", hints())
    with controller.faults.fail("create configmaps"):
        puppet.call("POST", f"/api/v1/namespaces/{kube.namespace}/configmaps", config_map())
    assert hints() == ""


def test_the_hints_are_in_the_text_of_the_exception(kube, puppet):
    puppet.call("GET", f"/api/v1/namespaces/{kube.namespace}/services")
    with pytest.raises(ExpectationFailed) as failure:
        expect(kube.get("ConfigMap", "absent")).to_match({"data": {"a": "b"}}, timeout=0)
    assert "likely cause:\n  The controller was denied list services" in str(failure.value)


RBAC = {"apiVersion": "rbac.authorization.k8s.io/v1"}


def role(name, resource, verb):
    rules = [{"apiGroups": [""], "resources": [resource], "verbs": [verb]}]
    return RBAC | {"kind": "ClusterRole", "metadata": {"name": name}, "rules": rules}


def binding(name, account, namespace):
    subjects = [{"kind": "ServiceAccount", "name": account, "namespace": namespace}]
    reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name}
    return RBAC | {"kind": "RoleBinding", "metadata": {"name": name}, "subjects": subjects, "roleRef": reference}


@pytest.fixture
def denied(kube, puppet):
    """The namespace and the name of an account that was just refused a list of Services."""
    _, refusal = puppet.call("GET", f"/api/v1/namespaces/{kube.namespace}/services")
    return re.search(r'serviceaccount:(.+?):(.+?)"', refusal["message"]).groups()


def test_a_denial_that_comes_from_a_binding_says_so(kube, puppet, hints, checks, denied):
    namespace, account = denied
    assert "Its role lacks" in hints()

    kube.apply(role("reader", "services", "list"))
    assert f"ClusterRole/reader has the rule, but no binding gives it to the ServiceAccount {namespace}/" in hints()
    assert "lacks" not in hints()

    bound = kube.apply(binding("reader", account, "elsewhere"))
    assert f"RoleBinding/reader names elsewhere/{account}, which doesn't exist" in hints()
    complaint = checks.complaint("permitted")
    assert "no binding gives it" in complaint
    assert "add to a role" not in complaint

    bound.patch({"subjects": binding("reader", account, namespace)["subjects"]})
    puppet.call("GET", "/api/v1/services")
    assert f"gives it only in the namespace {kube.namespace}. The request was for the whole cluster" in hints()


def test_an_unbound_role_for_people_is_not_taken_for_the_controllers(kube, hints, denied):
    namespace, account = denied
    kube.apply_all(
        [role("editor", "services", "*"), role("own", "services", "get"), binding("own", account, namespace)]
    )
    assert "Its role lacks" in hints()


def test_what_simulated_nodes_cannot_do_is_blamed_on_them(cluster, kube, hints):
    job = kube.apply(pod(cluster, restartPolicy="Never"))
    expect(job).to_have_condition("Ready")
    assert hints() == ""

    with pytest.raises(ExpectationFailed, match=r"Pod/one is still running\. The nodes are simulated"):
        expect(job).to_match({"status": {"phase": "Succeeded"}}, timeout=0)
