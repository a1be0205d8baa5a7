"""How a process ends: with its helpers, gracefully when that matters, and never behind the back of a wait."""

import sys
import threading
from types import SimpleNamespace

import psutil
import pytest

from harness import Release
from harness.controllers.processes.revival import Reviver
from harness.host.waiting import wait_until
from harness.timeline.timeline import Timeline
from tests.support.crew import CREW, member

# The helper leaves the group, and its parent goes, before the controller proper begins.
WITH_A_DAEMON = """
import os, sys, time
if not os.fork():
    os.setsid()
    if helper := os.fork():
        print("helper", helper)
    else:
        time.sleep(60)
    os._exit(0)
os.wait()
os.execv(sys.executable, sys.argv[1:])
"""
SUITE = """
import pytest
from harness import ClusterConfig, Release
from tests.support.crew import CREW, member
from tests.support.crew.served import MANIFESTS

@pytest.fixture(scope="session")
def cluster_config():
    return ClusterConfig(manifests=[each for each in MANIFESTS if each["kind"] == "APIService"])

@pytest.fixture(scope="session")
def release():
    return Release(member("left"), command=[*CREW, "copier"])

def test_one_that_is_replaced_afterwards(controller):
    controller.restart()

def test_a_prerequisites_api_that_nobody_serves_is_left_out(kube, controller):
    assert not [each for each in kube.list("APIService") if "crew" in each.name]
"""


@pytest.mark.parametrize(
    "release", [Release(member("left"), command=[sys.executable, "-c", WITH_A_DAEMON, *CREW, "copier"], replicas=2)]
)
def test_a_helper_that_turned_daemon_ends_with_its_own_process_alone(controller):
    first, second = [psutil.Process(int(each.logs().split()[1])) for each in controller.replicas]

    def has_ended(helper):
        try:
            return helper.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    controller.replicas[0].kill()
    assert wait_until(lambda: has_ended(first), 10)
    assert not has_ended(second)
    controller.stop()
    assert wait_until(lambda: has_ended(second), 10)


def test_every_process_of_a_run_gets_to_write_its_coverage(project):
    project.write("test_it.py", SUITE)
    output = project.pytest("--harness-cover=cover")
    assert len(list(project.folder.glob("cover/covcounters.*"))) == 3  # at a restart, between two tests, at the end
    assert "go tool covdata percent" in output


def test_every_wait_lasts_as_long_as_a_revival():
    is_starting, may_finish = threading.Event(), threading.Event()
    reviver = Reviver(lambda replica: (is_starting.set(), may_finish.wait()), lambda replica: False)
    replica = SimpleNamespace(end_by_force=lambda: None, is_wanted=True, title="the controller")
    reviver.revive(replica, Timeline(), "was killed")
    is_starting.wait()
    waits = [threading.Thread(target=reviver.wait) for _ in range(2)]
    for wait in waits:
        wait.start()
        wait.join(0.05)
    were_waiting = [wait.is_alive() for wait in waits]
    may_finish.set()
    assert were_waiting == [True, True]
