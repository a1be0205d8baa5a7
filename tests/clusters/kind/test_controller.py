"""The controller on kind: in its own Deployment, and on the host."""

import dataclasses

import pytest

from e2e.releases import NEW, OLD
from e2e.story import created, manifest
from harness import HarnessError, expect
from tests.support.doorman import doorman
from tests.support.objects import WIDGET_CRD, config_map, widget

pytestmark = pytest.mark.kind

ON_HOST = dataclasses.replace(NEW, image=None)
STATUS_WRITE = "update trainingjobs/status"
both_ways = pytest.mark.parametrize("release", [NEW, ON_HOST], ids=["image", "command"])


@pytest.fixture
def release():
    return NEW


@pytest.fixture
def submit(cluster, kube):
    return lambda name: kube.apply(manifest("TrainingJob", name, workers=1, template={"image": cluster.stand_in_image}))


def own_pods(kube):
    return kube.list("Pod", namespace="reference-system")


def with_env(**env):
    return dataclasses.replace(NEW, env=env)


def test_it_runs_in_its_deployment_and_is_stopped_or_killed_there(kube, controller):
    for end, code in ((controller.stop, 0), (controller.kill, 137)):
        controller.start()
        one = own_pods(kube).first
        assert one.read()["spec"]["nodeName"].endswith("-control-plane")
        end()

        endings = [each.object["status"]["containerStatuses"][0]["state"] for each in one.history()[-1:]]
        assert [state["terminated"]["exitCode"] for state in endings] == [code]
        assert len(own_pods(kube)) == 0


@both_ways
def test_requests_logs_and_faults_on_writes(kube, controller, submit, release):
    faults = controller.faults
    with (
        faults.conflict(STATUS_WRITE) as conflict,
        faults.fail("create services", code=503),
        faults.lose_reply("create pods"),
    ):
        job = submit("first")
        expect(job).to_have_condition("Running")
    assert conflict.rejected == 1
    assert [request.code for request in controller.requests("create services")][:2] == [503, 201]
    assert len(kube.pods(owner=job)) == 1

    with faults.crash_after("create pods"):
        job = submit("second")
    assert len(own_pods(kube)) == 0
    controller.start()
    expect(job).to_have_condition("Running")
    expect(controller).to_settle(quiet=0.2)

    assert len(kube.pods(owner=job)) == 1
    assert "running Workflows" in controller.logs()
    assert len(own_pods(kube)) == (1 if release.image else 0)


def test_faults_on_watches_and_permissions(kube, controller, submit):
    with controller.faults.miss_events("trainingjobs") as missed:
        job = submit("unheard")
        missed.wait()
        assert created(controller, "pods") == 0
    with controller.faults.delay_watch("pods", 0.2):
        expect(job).to_have_condition("Running")

    with controller.faults.hold("create services") as held:
        job = submit("held")
        held.wait()
        assert len(kube.list("Service", owner=job)) == 0
    expect(kube.list("Service", owner=job)).to_have_count(1)

    with controller.without_permission("update trainingjobs/finalizers"):
        submit("denied")
        expect(kube.list("Event")).to_match(lambda events: any("blockOwnerDeletion" in e["message"] for e in events))


@pytest.mark.parametrize("release", [OLD], ids=["old"])
def test_an_upgrade_replaces_the_pod(kube, controller):
    old = own_pods(kube).first
    controller.upgrade(with_env(KUBECONFIG="{kubeconfig}"))

    (new,) = own_pods(kube)
    env = {each["name"]: each["value"] for each in new.read()["spec"]["containers"][0]["env"]}
    assert new.uid != old.uid
    assert "REFERENCE_RELEASE" not in env
    assert env["KUBECONFIG"] == "/var/run/kube-harness/kubeconfig"


def test_a_controller_that_exits_shows_its_last_lines_and_stays_down(kube, controller):
    with pytest.raises(HarnessError, match=r"(?s)exited with status 1.*REFERENCE_DEFECT=nope is unknown"):
        controller.upgrade(with_env(REFERENCE_DEFECT="nope"))
    controller.kill()
    assert len(own_pods(kube)) == 0


def test_a_missing_image_says_how_to_build_it(controller):
    with pytest.raises(HarnessError, match=r"(?s)has no image localhost/absent:1.*build --tag localhost/absent:1"):
        controller.upgrade(dataclasses.replace(NEW, image="localhost/absent:1"))


@pytest.mark.parametrize("release", [doorman("--port={port:webhook}", "--dawdle=1", failurePolicy="Ignore")])
def test_the_api_server_reaches_a_webhook_on_the_hosts_loopback(kube, controller):
    with pytest.raises(HarnessError, match="not on the list"):
        kube.apply(config_map(refuse="CREATE"))


def test_a_late_crd_is_known_to_owner_admission_and_the_collector_at_once(kube, controller, submit):
    expect(submit("before")).to_have_condition("Running")  # admission has now cached the kinds
    kube.apply(WIDGET_CRD)
    owner = kube.apply(widget())
    child = config_map()
    reference = {"apiVersion": "test.example/v1", "kind": "Widget", "name": owner.name, "uid": owner.uid}
    child["metadata"]["ownerReferences"] = [reference]
    child = kube.apply(child)

    owner.delete()
    expect(child).to_be_gone(timeout=15)
    expect(submit("after")).to_have_condition("Running")
