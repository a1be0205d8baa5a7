"""What `will_run` has started doesn't outlive a run that is killed."""

import sys

import pytest

from tests.support.runs import PATIENCE

SUITE = """
import sys
from harness import expect
from tests.support.objects import pod

DAEMON = '''
import os, socket, time
if not os.fork():
    os.setsid()
    if os.fork():
        os._exit(0)
    server = socket.create_server(("", 80))
    print(os.getcwd())
time.sleep(600)
'''

def test_it(cluster, kube, tell, hear):
    kube.pods().will_run([sys.executable, "-c", DAEMON])
    one = kube.apply(pod(cluster))
    expect(one).to_have_condition("Ready")
    tell("folder", one.logs().strip())
    hear("never")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="will_run takes Linux")
def test_a_program_its_daemon_and_its_folder_go(project):
    project.write("test_it.py", SUITE)
    run = project.start()
    folder = project.tmp / project.hear("folder", run)
    assert folder.is_dir()
    assert len([line for line in project.processes().values() if "time.sleep(600)" in line]) == 2

    run.process.kill()

    project.assert_nothing_is_left(within=PATIENCE)
    assert not folder.exists()
