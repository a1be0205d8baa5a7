"""JobSet issues its own certificate, reads its settings from a mounted file, and has webhooks for pods too."""

import pytest

from harness import HarnessError, expect


@pytest.fixture
def job_set(cluster):
    def make(**spec):
        pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": cluster.stand_in_image}]}
        job = {"spec": {"parallelism": 1, "completions": 1, "backoffLimit": 0, "template": {"spec": pod}}}
        return {
            "apiVersion": "jobset.x-k8s.io/v1alpha2",
            "kind": "JobSet",
            "metadata": {"name": "training"},
            "spec": {"replicatedJobs": [{"name": "workers", "replicas": 2, "template": job}], **spec},
        }

    return make


def workers_ready(count):
    return {"status": {"replicatedJobsStatus": [{"name": "workers", "ready": count}]}}


def test_a_job_set_runs_to_its_end(kube, controller, job_set):
    training = kube.apply(job_set())
    expect(training).to_match(workers_ready(2))

    for pod in kube.pods(owner=training):
        pod.finish(0)

    expect(training).to_have_condition("Completed")


def test_its_webhooks_default_and_refuse(kube, controller, job_set):
    with pytest.raises(HarnessError, match=r"denied the request.*nobody"):
        kube.apply(job_set(successPolicy={"operator": "All", "targetReplicatedJobs": ["nobody"]}))

    assert kube.apply(job_set()).read()["spec"]["successPolicy"] == {"operator": "All"}


def test_a_crash_between_two_jobs_makes_neither_twice(kube, controller, job_set):
    with controller.faults.crash_after("create jobs"):
        training = kube.apply(job_set())
    controller.start()

    expect(training).to_match(workers_ready(2))
    assert len(kube.list("Job")) == 2
    assert len(kube.pods(owner=training)) == 2
