import pytest

from harness import expect

# A true finding of the sweep. It shows only if some indexes are counted before the last one ends.
RUN_AGAIN = "while its cache lacks its own status write, the controller runs finished indexes again"
# Another. It shows if the controller lists the pods again before the Jobs.
NAMESAKE = "it takes a new Job for an update of the old one, whose pods keep their finalizer"


@pytest.mark.harness_waive(fault="recreate unseen", reason=NAMESAKE)
def test_a_job_completes_when_its_pod_succeeds(kube, controller, workload):
    job = kube.apply(workload("Job", "report"))
    expect(job).to_match({"status": {"ready": 1}})

    kube.pods(owner=job).first.exit(0)

    expect(job).to_have_condition("Complete")
    expect(job).to_match({"status": {"succeeded": 1, "active": None}})


@pytest.mark.harness_waive(fault="miss_events modified jobs", reason=RUN_AGAIN)
def test_an_indexed_job_runs_each_index(kube, controller, workload):
    job = kube.apply(workload("Job", "shards", completions=3, parallelism=3, completionMode="Indexed"))
    expect(job).to_match({"status": {"ready": 3}})

    for pod in kube.pods(owner=job):
        pod.exit(0)

    expect(job).to_have_condition("Complete")
    expect(job).to_match({"status": {"completedIndexes": "0-2"}})


@pytest.mark.harness_waive(fault="recreate unseen", reason=NAMESAKE)
def test_a_job_fails_when_it_has_no_retries_left(kube, controller, workload):
    job = kube.apply(workload("Job", "report", backoffLimit=0))
    expect(job).to_match({"status": {"ready": 1}})

    kube.pods(owner=job).first.exit(1)

    expect(job).to_have_condition("Failed", reason="BackoffLimitExceeded")
    expect(kube.pods(owner=job)).to_have_count(1)
