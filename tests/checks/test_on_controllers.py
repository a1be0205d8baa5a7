"""Each general check catches its planted bug, and is silent on the same story with a correct controller."""

import re
import textwrap

import pytest
import yaml

from e2e.releases import NEW, OLD, with_defect
from e2e.story import GROUP, manifest
from harness import expect
from tests.support.client_go import client_go, replication_controller

POOL = manifest("NodePool", "pool", nodeSelector={"a": "b"}, configSelector={"a": "b"})
FOREIGN = {"metadata": {"finalizers": ["example.com/foreign"]}}


@pytest.fixture
def defect():
    return None


@pytest.fixture
def release(defect):
    return with_defect(defect) if defect else NEW


@pytest.fixture
def template(cluster):
    return {"image": cluster.stand_in_image}


def with_and_without(defect):
    return pytest.mark.parametrize("defect", [None, defect])


@with_and_without("finalizers-rule-missing")
def test_permitted(kube, checks, template, defect):
    job = kube.apply(manifest("TrainingJob", "job", workers=1, template=template))
    if not defect:
        expect(job).to_have_condition("Running")
        checks.are_silent()
        return
    expect(kube.list("Event")).to_match({"reason": "FailedCreate"})

    rule = re.search(r"^ *- apiGroups.*verbs[^\n]*", checks.complaint("permitted"), re.DOTALL | re.MULTILINE)[0]
    wanted = {"apiGroups": [GROUP], "resources": ["trainingjobs/finalizers"], "verbs": ["update"]}
    assert yaml.safe_load(textwrap.dedent(rule)) == [wanted]


@with_and_without("status-never-quiet")
def test_quiet(kube, checks, template, defect):
    expect(kube.apply(manifest("Rollout", "web", template=template))).to_match({"status": {"phase": "Healthy"}})
    if not defect:
        checks.are_silent()
        return
    complaint = checks.complaint("quiet", patience=2)
    assert "update rollouts/status web" in complaint
    assert "it flaps: status.conditions[Completed].message checked at" in complaint


@with_and_without("generation-not-observed")
def test_generation(kube, checks, template, defect):
    workflow = kube.apply(manifest("Workflow", "flow", steps=[{"name": "a", "template": template}]))
    expect(workflow).to_match({"status": {"steps": {"a": {"phase": "Running"}}}})
    workflow.patch({"spec": {"daemonFailurePolicy": "Ignore"}})
    if not defect:
        checks.are_silent()
        return
    assert "Workflow/flow has observedGeneration 1, but generation 2" in checks.complaint("generation")


@pytest.mark.parametrize(
    ("defect", "patch", "lost"),
    [
        (None, None, None),
        (None, FOREIGN, None),
        ("annotations-wiped", None, "metadata.annotations.kube-harness/conflict"),
        ("patch-wipes-finalizer", FOREIGN, "metadata.finalizers[example.com/foreign]"),
    ],
)
def test_kept(kube, controller, checks, patch, lost):
    with controller.faults.conflict("patch nodepools", patch):
        expect(kube.apply(POOL)).to_have_condition("Updated")
    if not lost:
        checks.are_silent()
        return
    complaint = checks.complaint("kept")
    assert f"NodePool/pool lost {lost}" in complaint
    assert "patch nodepools pool → 200" in complaint


@with_and_without("rendered-configs-leaked")
def test_clean(kube, controller, checks, defect):
    expect(kube.apply(POOL)).to_have_condition("Updated")
    controller.stop()  # the checks start it again, or its finalizer would hold the pool
    if not defect:
        checks.are_silent()
        return
    complaint = checks.complaint("clean", patience=2)
    assert re.search(r"NodeConfig/rendered-pool-\w+ \(cluster-scoped\), which the controller made, outlives", complaint)


@pytest.mark.parametrize("release", [OLD], ids=["from old"])
@pytest.mark.parametrize("bug", [None, "upgrade-restarts-pods"])
def test_undisturbed(kube, controller, checks, template, bug):
    checks.expect_upgrade()
    job = kube.apply(manifest("BatchJob", "job", replicas=2, template=template))
    kube.list("PodGroup").first.patch_status({"phase": "Admitted"})
    expect(job).to_match({"status": {"running": 2}})
    controller.upgrade(with_defect(bug) if bug else NEW)
    kube.pods().first.delete()  # the test's own doing
    if not bug:
        checks.are_silent()
        return
    complaint = checks.complaint("undisturbed")
    assert "the upgrade by itself deleted Pod/job-" in complaint
    assert "create pods/eviction" in complaint


class TestClientGo:
    @pytest.fixture
    def release(self, cluster):
        return client_go(cluster)

    def test_every_check_is_silent(self, cluster, kube, controller, checks, release):
        checks.expect_upgrade()
        with (
            controller.faults.conflict("update replicationcontrollers/status", FOREIGN),
            controller.faults.fail("create pods", 403),
        ):
            web = kube.apply(replication_controller(cluster))
            expect(web).to_match({"status": {"readyReplicas": 2}})
        controller.upgrade(release)
        web.patch({"spec": {"replicas": 1}})
        checks.are_silent()
        assert len(kube.list("ReplicationController")) == 0
