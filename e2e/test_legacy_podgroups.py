"""An upgrade meets old-style PodGroups.

The old release names a job's group `<job>`, and the new one `<job>-<uid>`. Volcano's new release found the
old name when it came to create the group, but not when it came to sync, so the job's status froze with no
error. The tests play the scheduler's part, and admit the groups.
"""

import pytest

from e2e.releases import OLD
from e2e.story import GROUP, created, failure_mode, manifest, step
from harness import expect

pytestmark = failure_mode("An upgrade meets old-style PodGroups", "https://github.com/volcano-sh/volcano/issues/3640")

from_old_release = pytest.mark.parametrize("release", [OLD], ids=["from old"])


def status(phase, **counters):
    return {"status": {"phase": phase, **counters}}


def in_group(name):
    return {"metadata": {"annotations": {f"{GROUP}/pod-group": name}}}


def just_one(groups):
    return len(groups) == 1


def more_than_one(groups):
    return len(groups) > 1


def admit(group):
    group.patch_status({"phase": "Admitted"})


@pytest.fixture
def submit(kube, controller, template):
    """Gives a job that waits for admission, and its group."""

    def submit(name, replicas):
        with step(f"job {name} gets a group, and waits"):
            job = kube.apply(manifest("BatchJob", name, replicas=replicas, template=template))
            expect(job).to_match(status("Pending"))
            return job, kube.list("PodGroup", owner=job).first

    return submit


@pytest.fixture
def run(submit):
    """Gives a job whose pods all run, and its group."""

    def run(name, replicas):
        job, group = submit(name, replicas)
        with step(f"once admitted, {name} runs"):
            admit(group)
            expect(job).to_match(status("Running", running=replicas))
        return job, group

    return run


@pytest.mark.happy_path
def test_job_runs_once_its_group_is_admitted(kube, submit):
    job, group = submit("sum", replicas=2)
    pods = kube.pods(owner=job)

    with step("it has no pods yet"):
        assert len(pods) == 0

    with step("once admitted, it runs"):
        admit(group)
        expect(job).to_match(status("Running", running=2))
        expect(pods).to_match(in_group(group.name))
        assert len(pods) == 2

    with step("when its pods end, it completes and gives up its group"):
        for pod in pods:
            pod.exit(0)
        expect(job).to_match(status("Completed", running=0, succeeded=2))
        expect(group).to_be_gone()


def test_group_of_a_new_job_has_the_new_name(submit):
    job, group = submit("sum", replicas=1)
    assert group.name == f"sum-{job.uid}"


@pytest.mark.catches("legacy-podgroup-unsynced", step="a pod ends after the upgrade, and the counters follow")
@from_old_release
def test_job_from_the_old_release_completes(kube, controller, run, new_release):
    job, group = run("sum", replicas=3)
    assert group.name == "sum"
    pods = kube.pods(owner=job)
    first, second, third = before = list(pods)

    with expect(kube.list("PodGroup", owner=job)).never(more_than_one):
        with step("the controller is upgraded"):
            controller.upgrade(new_release)

        with step("a pod ends after the upgrade, and the counters follow"):
            first.exit(0)
            expect(job).to_match(status("Running", running=2, succeeded=1))

        with step("another ends while no controller runs"):
            controller.stop()
            second.exit(0)
            controller.start()
            expect(job).to_match(status("Running", running=1, succeeded=2))

        with step("the last ends, the job completes, and the old group goes"):
            third.exit(0)
            expect(job).to_match(status("Completed", running=0, succeeded=3))
            expect(group).to_be_gone()

    with step("no pod was replaced on the way"):
        assert {pod.uid for pod in pods} == {pod.uid for pod in before}


@pytest.mark.catches("legacy-podgroup-duplicated", step="after the upgrade, the job owns no second group")
@from_old_release
def test_job_still_pending_at_the_upgrade_gets_its_pods(kube, controller, submit, new_release):
    job, group = submit("sum", replicas=2)
    groups = kube.list("PodGroup", owner=job)

    with step("after the upgrade, the job owns no second group"), expect(groups).always(just_one):
        controller.upgrade(new_release)
        expect(groups).to_stay(just_one, seconds=0.5)
        admit(group)
        expect(job).to_match(status("Running", running=2))

    with step("its pods name the old group"):
        expect(kube.pods(owner=job)).to_match(in_group("sum"))


@from_old_release
def test_old_and_new_names_live_side_by_side(kube, controller, run, new_release):
    old_job, _ = run("old", replicas=1)
    lost = kube.pods(owner=old_job).first

    with step("the controller is upgraded"):
        controller.upgrade(new_release)

    with step("a replacement pod names the group that exists"):
        lost.delete()
        expect(lost).to_be_gone()
        expect(kube.pods(owner=old_job).first).to_match(in_group("old"))

    new_job, group = run("new", replicas=1)
    with step("a new job gets the new name"):
        assert group.name == f"new-{new_job.uid}"
        expect(kube.pods(owner=new_job)).to_match(in_group(group.name))
        assert {each.name for each in kube.list("PodGroup")} == {"old", group.name}


def test_group_of_another_job_is_not_adopted(kube, controller, run, submit):
    other, taken = run("sum", replicas=1)

    # Under the old naming, this job's group would be the one that `other` owns, which is already admitted.
    job, group = submit(taken.name, replicas=1)

    with step("the job has a group of its own, and no pods until that is admitted"):
        assert group.name == f"{taken.name}-{job.uid}"
        assert created(controller, "pods") == 1
        admit(group)
        expect(kube.pods(owner=job)).to_match(in_group(group.name))

    with step("when it ends, only its own group goes"):
        expect(job).to_match(status("Running", running=1))
        kube.pods(owner=job).first.exit(0)
        expect(group).to_be_gone()
        assert [owner["uid"] for owner in taken.read()["metadata"]["ownerReferences"]] == [other.uid]
