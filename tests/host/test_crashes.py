"""However a run ends, it leaves no process and no folder."""

import os
import signal

import pytest

from harness.host import tools
from harness.host.waiting import wait_until
from tests.support.runs import PATIENCE

TESTS = """
    import os
    import pytest
    from harness import Release
    from harness.clusters.embedded.parts import Parts
    from tests.support.puppet import PUPPET

    # One child stays in the controller's group, one leaves it, and one leaves its parent too.
    FAMILY = 'sleep 901 & "$0" -c "$LEAVE" 902 & ("$0" -c "$LEAVE" 903 &); exec "$0" "$@"'
    LEAVE = "import os, sys; os.setsid(); os.execvp('sleep', ['sleep', sys.argv[1]])"

    @pytest.fixture(scope="session")
    def release():
        return Release(PUPPET.manifests, command=["sh", "-c", FAMILY, *PUPPET.command], env={"LEAVE": LEAVE})

    def test_in_the_middle(controller, tell, hear):
        tell("pid", os.getpid())
        hear("the end")

    def test_then_teardown(kube, controller, tell, hear):
        tell("waiting")
        hear("go on")
        controller.restart()
        assert len(kube.nodes()) == 1
        Parts.kill = lambda self, name: (tell("tearing down"), hear("the end"))

    def test_trivial(kube):
        pass
"""


@pytest.fixture(autouse=True)
def tests(project):
    project.write("test_it.py", TESTS)


def await_process(project, start):
    assert wait_until(lambda: any(start(line) for line in project.processes().values()), PATIENCE)


def start_with_family(project, *words):
    run = project.start("test_it.py::test_in_the_middle", *words)
    pid = project.hear("pid", run)
    for child in ("sleep 901", "sleep 902", "sleep 903"):
        await_process(project, child.__eq__)
    return run, pid


def test_killed_while_the_cluster_starts(project):
    run = project.start("test_it.py::test_trivial")
    await_process(project, lambda line: "--etcd-servers" in line)
    run.kill()
    project.assert_nothing_is_left(within=10)


def test_two_runs_at_once_killed_in_a_test_and_in_teardown(project):
    survivor = project.start("test_it.py::test_then_teardown")
    victim, _ = start_with_family(project)
    project.hear("waiting", survivor)
    assert len(project.ledgers()) == 2

    victim.kill()
    assert wait_until(lambda: len(project.ledgers()) == 1, 10)
    project.tell("go on")
    project.hear("tearing down", survivor)
    assert "test_it.py ." in survivor.output

    survivor.kill()
    project.assert_nothing_is_left(within=10)


def test_killed_above_xdist_workers(project):
    run, _ = start_with_family(project, "-n1")
    run.kill()
    project.assert_nothing_is_left(within=10)


def test_a_crashed_xdist_worker(project):
    run, worker = start_with_family(project, "-n1", "--max-worker-restart=0")
    os.kill(worker, signal.SIGKILL)
    assert "crashed" in run.finish(expect=1)
    project.assert_nothing_is_left(within=10)


def test_ctrl_c_for_a_user_with_no_home_folder(project):
    binaries = project.folder / "bin"
    binaries.mkdir()
    for name in ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"):
        (binaries / name).symlink_to(tools.find(name, project.kubernetes))
    project.env |= {"HOME": "/dev/null/home", "KUBE_HARNESS_TOOLS": str(binaries)}
    run, _ = start_with_family(project, "--harness-keep")
    os.killpg(run.process.pid, signal.SIGINT)  # as a terminal does
    run.finish(expect=pytest.ExitCode.INTERRUPTED)
    project.assert_nothing_is_left(within=10)


def test_a_failed_start(project):
    project.write(
        "test_it.py",
        """
        import pytest
        from harness import ClusterConfig

        @pytest.mark.parametrize("cluster_config", [ClusterConfig(feature_gates={"NoSuchGate": True})])
        def test_it(kube):
            pass
    """,
    )
    assert "NoSuchGate" in project.pytest(expect=1)
    project.assert_nothing_is_left()
