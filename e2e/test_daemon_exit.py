"""A daemon exits with a nonzero status.

The controller stops a daemon when its workflow ends, and a stopped daemon exits 143 or 137. To hide that,
Argo Workflows took every failed daemon for a success.
"""

import pytest

from e2e.story import GROUP, created, failure_mode, manifest, step
from harness import expect

pytestmark = failure_mode(
    "A daemon exits with a nonzero status", "https://github.com/argoproj/argo-workflows/issues/12911"
)

SUCCEEDED = {"status": {"phase": "Succeeded"}}
FAILED = {"status": {"phase": "Failed"}}


def steps(**phases):
    return {"status": {"steps": {name: {"phase": phase} for name, phase in phases.items()}}}


def exited(code):
    return {"status": {"containerStatuses": [{"state": {"terminated": {"exitCode": code}}}]}}


def message(workflow, name):
    return workflow.read()["status"]["steps"][name]["message"]


def pods_of(kube, name):
    return kube.pods(labels={f"{GROUP}/step": name})


@pytest.fixture
def submit(kube, controller, template):
    """Submits a workflow of two steps: the daemon `db`, and `query`, which uses it."""

    def submit(policy="Fail"):
        both = [{"name": "db", "daemon": True, "template": template}, {"name": "query", "template": template}]
        return kube.apply(manifest("Workflow", "report", steps=both, daemonFailurePolicy=policy))

    return submit


@pytest.fixture
def start(kube, submit):
    """Gives the workflow and the pods of `db` and `query`, once both run."""

    def start(policy="Fail"):
        with step("the daemon turns Ready, and the next step starts beside it"):
            workflow = submit(policy)
            expect(workflow).to_match(steps(db="Running", query="Running"))
            db, query = pods_of(kube, "db").first, pods_of(kube, "query").first
            expect(query).to_have_condition("Ready")
        return workflow, db, query

    return start


@pytest.mark.happy_path
def test_workflow_runs_its_steps_and_stops_its_daemon(kube, start):
    workflow, db, query = start()
    pods = kube.pods(labels={f"{GROUP}/workflow": workflow.name})

    with step("the last step ends, and so do the daemon and the workflow"):
        query.exit(0)
        expect(workflow).to_match(SUCCEEDED)
        expect(workflow).to_match(steps(db="Succeeded", query="Succeeded"))
        expect(db).to_have_condition("Ready", "False")
        expect(pods).to_have_count(2)

    with step("deleting the workflow deletes its pods"):
        workflow.delete()
        expect(pods).to_be_gone()


@pytest.mark.catches("daemon-exit-ignored", step="the daemon dies, and is not taken for a success")
@pytest.mark.parametrize(
    ("die", "code"),
    [(lambda pod: pod.exit(3), 3), (lambda pod: pod.oom_kill(), 137)],
    ids=["exit 3", "out of memory"],
)
def test_daemon_that_dies_fails_the_workflow(start, die, code):
    workflow, db, query = start()

    with (
        step("the daemon dies, and is not taken for a success"),
        expect(workflow).never(steps(db="Succeeded")),
    ):
        die(db)
        expect(workflow).to_match(lambda it: it["status"]["steps"]["db"]["phase"] != "Running")

    with step("the step says how it died, and the workflow fails"):
        expect(workflow).to_match(steps(db="Failed"))
        assert f"exit code {code}" in message(workflow, "db")
        expect(workflow).to_match(FAILED)
        expect(query).to_have_condition("Ready", "False")


def test_ignore_policy_fails_the_step_but_not_the_workflow(start):
    workflow, db, query = start("Ignore")

    with step("the daemon dies, and the workflow goes on"):
        db.exit(3)
        expect(workflow).to_match(steps(db="Failed", query="Running"))
        assert "exit code 3" in message(workflow, "db")

    with step("the workflow succeeds"):
        query.exit(0)
        expect(workflow).to_match(SUCCEEDED)
        expect(workflow).to_match(steps(db="Failed", query="Succeeded"))


def test_daemon_that_exits_zero_has_succeeded(start):
    workflow, db, query = start()

    with step("the daemon exits 0 by itself"):
        db.exit(0)
        expect(workflow).to_match(steps(db="Succeeded", query="Running"))

    with step("the workflow succeeds"):
        query.exit(0)
        expect(workflow).to_match(SUCCEEDED)


@pytest.mark.catches("stopped-daemon-failed", step="the controller stops the daemon, which has not failed")
@pytest.mark.parametrize("code", [143, 137])
def test_stopped_daemon_has_succeeded_whatever_its_exit_code(kube, start, code):
    pods_of(kube, "db").will_exit_when_stopped(code)
    workflow, db, query = start()

    with (
        step("the controller stops the daemon, which has not failed"),
        expect(workflow).never(steps(db="Failed")),
    ):
        query.exit(0)
        expect(workflow).to_match(lambda it: it["status"]["phase"] in ("Succeeded", "Failed"))

    with step("the workflow succeeded, and the daemon's pod keeps its exit code"):
        expect(workflow).to_match(SUCCEEDED)
        expect(workflow).to_match(steps(db="Succeeded"))
        expect(db).to_match(exited(code))


def test_stopped_daemon_has_succeeded_after_a_controller_restart(kube, controller, start):
    pods_of(kube, "db").will_exit_when_stopped(137)
    workflow, db, query = start()

    with step("the controller stops the daemon and crashes, so it never sees the exit"):
        with controller.faults.crash_after("patch pods"):
            query.exit(0)
        expect(db).to_match(exited(137))

    with step("a new process knows that the stop was meant"), expect(workflow).never(steps(db="Failed")):
        controller.start()
        expect(workflow).to_match(SUCCEEDED)

    with step("and so does the one after it"), expect(workflow).always(steps(db="Succeeded")):
        controller.restart()
        expect(controller).to_settle(quiet=0.5)


@pytest.mark.parametrize("policy", ["Fail", "Ignore"])
def test_daemon_that_dies_before_it_is_ready_starts_nothing(kube, controller, submit, policy):
    with step("the daemon runs, but is not Ready"):
        pods_of(kube, "db").will_stay_unready()
        workflow = submit(policy)
        db = pods_of(kube, "db").first
        expect(db).to_match({"status": {"phase": "Running"}})

    with step("it dies, and the workflow fails under either policy"):
        db.exit(1)
        expect(workflow).to_match(FAILED)
        expect(workflow).to_match(steps(db="Failed"))

    with step("the next step never started"):
        assert "query" not in workflow.read()["status"]["steps"]
        assert created(controller, "pods") == 1


@pytest.mark.parametrize("policy", ["Fail", "Ignore"])
def test_deleting_the_daemons_pod_fails_the_workflow(controller, start, policy):
    workflow, db, _ = start(policy)

    with step("the daemon's pod is deleted"):
        db.delete()
        expect(db).to_be_gone()

    with step("the workflow fails: it doesn't hang, or run the daemon again"):
        expect(workflow).to_match(FAILED)
        assert "deleted" in message(workflow, "db")
        assert created(controller, "pods") == 2


def test_failure_of_a_later_step_stops_the_daemon(start):
    workflow, db, query = start()

    with step("the later step fails, and so does the workflow"):
        query.exit(1)
        expect(workflow).to_match(FAILED)

    with step("the daemon was stopped, and is not to blame"):
        expect(db).to_match({"status": {"phase": "Failed", "reason": "DeadlineExceeded"}})
        expect(workflow).to_match(steps(db="Succeeded", query="Failed"))
