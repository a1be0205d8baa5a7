"""Concurrent modification, and the finalizers rule.

The report on Kubeflow's training operator joins two separate things: a 409 on a status write with a stale
resourceVersion, and a 403 on creating children when the role lacks `update` on `trainingjobs/finalizers`.
A 409 is a normal part of life, so no test here asserts that there was none.
"""

import pytest

from e2e.story import created, failure_mode, manifest, step
from harness import expect

pytestmark = failure_mode(
    "Concurrent modification, and the finalizers rule",
    "https://github.com/kubeflow/training-operator/pull/1646",
)

STATUS_WRITE = "update trainingjobs/status"
BLOCKS_ITS_OWNER = {"metadata": {"ownerReferences": [{"kind": "TrainingJob", "blockOwnerDeletion": True}]}}
FINALIZERS_DENIAL = "cannot set blockOwnerDeletion"  # The same admission plugin has another 403.


@pytest.fixture
def submit(kube, controller, template):
    return lambda: kube.apply(manifest("TrainingJob", "mnist", workers=2, template=template))


@pytest.fixture
def running_job(submit):
    with step("a job of two workers runs"):
        job = submit()
        expect(job).to_have_condition("Running")
    return job


@pytest.mark.happy_path
@pytest.mark.catches("finalizers-rule-missing", step="a job gets its Service and its workers")
def test_job_runs_to_success(kube, submit):
    with step("a job gets its Service and its workers"):
        job = submit()
        expect(kube.list("Service", owner=job)).to_match(BLOCKS_ITS_OWNER)
        expect(job).to_have_condition("Running")
        workers = kube.pods(owner=job)
        expect(workers).to_match(BLOCKS_ITS_OWNER)
        expect(workers).to_have_count(2)

    with step("the workers end, and the job succeeds"):
        for worker in workers:
            worker.exit(0)
        expect(job).to_have_condition("Succeeded")
        expect(job).to_match({"status": {"active": 0, "succeeded": 2}})


def test_job_starts_despite_conflicts(kube, controller, submit):
    note = {"metadata": {"annotations": {"example.com/cost-centre": "research"}}}

    with step("another writer gets in ahead of the first status write"):
        with controller.faults.conflict(STATUS_WRITE, patch=note) as conflict:
            job = submit()
            expect(job).to_have_condition("Running")
        assert conflict.rejected == 1

    with step("the other writer's change survives, and nothing was made twice"):
        expect(job).to_match(note)
        assert (created(controller, "pods"), created(controller, "services")) == (2, 1)


@pytest.mark.catches("conflict-dropped", step="the last status write meets conflicts, and is retried")
def test_last_status_write_is_retried(kube, controller, running_job):
    first, last = kube.pods(owner=running_job)

    with step("all workers but one end"):
        first.exit(0)
        expect(running_job).to_match({"status": {"active": 1, "succeeded": 1}})

    # Nothing changes after this write, so only a retry can heal it. A late event might stand in for one
    # retry, but not for three.
    with step("the last status write meets conflicts, and is retried"):
        with controller.faults.conflict(STATUS_WRITE, times=3) as conflict:
            last.exit(0)
            expect(running_job).to_have_condition("Succeeded")
        assert conflict.rejected == 3
        assert created(controller, "pods") == 2


@pytest.mark.catches("conflict-overwritten", step="the other writer's condition survives")
def test_condition_of_another_writer_survives(kube, controller, running_job):
    audited = {"type": "Audited", "status": "True", "reason": "Approved"}
    conditions = [*running_job.read()["status"]["conditions"], audited]

    with (
        step("another writer adds a condition just ahead of a status write"),
        controller.faults.conflict(STATUS_WRITE, patch_status={"conditions": conditions}),
    ):
        kube.pods(owner=running_job).first.exit(0)
        expect(running_job).to_match({"status": {"succeeded": 1}})

    with step("the other writer's condition survives"):
        assert audited in running_job.read()["status"]["conditions"]


def test_missing_finalizers_rule_is_a_403_that_heals_when_granted(kube, controller, submit):
    with controller.without_permission("update trainingjobs/finalizers"):
        with step("without the rule, the job gets a Warning and no pods"):
            job = submit()
            warnings = kube.list("Event").where({"type": "Warning", "involvedObject": {"uid": job.uid}})
            expect(warnings).to_match(lambda events: any(FINALIZERS_DENIAL in e["message"] for e in events))
            assert len(kube.pods(owner=job)) == 0

        with step("the refusal is a 403, not a 409"):
            refused = [each for each in controller.requests("write *") if FINALIZERS_DENIAL in (each.message or "")]
            assert {(each.verb, each.code) for each in refused} == {("create", 403)}

    with step("granting the rule heals the job, with no restart"):
        expect(job).to_have_condition("Running")
        expect(kube.pods(owner=job)).to_match(BLOCKS_ITS_OWNER)


def test_foreground_deletion_waits_for_the_pods(kube, controller, running_job):
    slow, quick = kube.pods(owner=running_job)
    waiting = {"metadata": {"finalizers": ["foregroundDeletion"]}}

    with step("the job is deleted in the foreground, while one worker is slow to go"):
        slow.patch({"metadata": {"finalizers": ["example.com/save-checkpoint"]}})
        running_job.delete(propagation="Foreground")
        expect(quick).to_be_gone()

    with step("the job waits for that worker, and does not replace the other"):
        expect(running_job).to_stay(waiting, seconds=1)
        assert created(controller, "pods") == 2

    with step("the worker goes, and then the job"):
        slow.patch({"metadata": {"finalizers": None}})
        expect(running_job).to_be_gone()
        assert len(kube.pods(owner=running_job)) == 0
