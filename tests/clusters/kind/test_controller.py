"""The controller on kind: in its own Deployment, and on the host."""

import dataclasses
from pathlib import Path

import pytest
import yaml

from e2e.releases import NEW, OLD
from e2e.story import created, manifest
from harness import HarnessError, Release, expect
from tests.support.crew import CREW
from tests.support.crew.served import MANIFESTS, assert_served
from tests.support.doorman import doorman
from tests.support.objects import WIDGET_CRD, config_map, widget

pytestmark = pytest.mark.kind

ON_HOST = dataclasses.replace(NEW, image=None)
DEPLOYMENT = Path(__file__).parents[3] / "manifests/new/deployment.yaml"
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


def two_deployments_of_two_replicas():
    (first,) = [each for each in yaml.safe_load_all(DEPLOYMENT.read_text()) if each["kind"] == "Deployment"]
    second = first | {"metadata": {"name": "understudy", "namespace": "reference-system"}}
    images = dict.fromkeys([first["metadata"]["name"], "understudy"], NEW.image)
    return Release([*NEW.manifests, second], image=images, replicas=2)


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


@pytest.mark.parametrize("release", [Release(MANIFESTS, command={"server": CREW, "issuer": CREW}, as_pod=True)])
def test_a_service_leads_to_a_host_process_with_its_own_certificate(cluster, kube, controller):
    assert_served(cluster, kube)


@pytest.mark.parametrize("release", [two_deployments_of_two_replicas()])
def test_each_replica_of_each_deployment_has_a_pod_that_ends_alone(kube, controller):
    assert [process.logs().count("running Workflows") for process in controller.replicas] == [1, 1, 1, 1]
    assert all(process.requests("list pods") for process in controller.replicas)
    before = {pod.name for pod in own_pods(kube)}

    controller["understudy"].replicas[1].kill()

    (gone,) = before - {pod.name for pod in own_pods(kube)}
    assert (len(before), gone.startswith("understudy-2-")) == (4, True)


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
