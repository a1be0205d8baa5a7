"""What the next run and `kube-harness clean` do when the janitor has died too. No cluster is needed for that."""

import json
import subprocess

import pytest

from harness.host import killing

OWNER = """
    import sys, time
    from pathlib import Path
    from harness.host.ledger import Ledger
    from harness.host.processes import Process

    ledger = Ledger()
    if sys.argv[1:]:
        ledger.record_command(sys.argv[1:])
        Process(ledger, ["sleep", "900"], output=ledger.folder / "log")
        Path("ready.draft").write_text("true")
        Path("ready.draft").rename("ready.told")
        time.sleep(900)
    ledger.close()
"""


@pytest.fixture
def abandon(project):
    project.write("owner.py", OWNER)

    def abandon(*undo):
        run = project.start(*undo, module="owner")
        project.hear("ready", run)
        project.process("harness.host.ledger").kill()
        run.kill()
        assert [line for line in project.processes().values() if "sleep 900" in line]
        return project.ledgers()[0]

    return abandon


@pytest.mark.parametrize("then", [["owner"], ["harness.cli", "clean"]])
def test_the_next_run_or_clean_undoes_it(project, abandon, then):
    project.write("made", "")
    abandon("rm", "made")
    project.start(*then[1:], module=then[0]).finish()
    project.assert_nothing_is_left(within=10)
    assert not (project.folder / "made").exists()


def test_what_cannot_be_undone_is_reported_and_tried_again(project, abandon):
    folder = abandon("rm", "missing")
    said = project.command("clean", expect=1)
    assert "No such file" in said and str(folder) in said
    project.write("missing", "")
    assert "Removed" in project.command("clean")
    assert "nothing to remove" in project.command("clean")


def test_a_newer_versions_entry_is_left_alone(project, abandon):
    folder = abandon("true")
    (folder / "undo" / "9.json").write_text(json.dumps({"version": 99}))
    assert "a newer kube-harness" in project.command("clean", expect=1)


def test_a_process_is_known_by_more_than_its_id():
    with subprocess.Popen(["sleep", "900"], start_new_session=True) as process:
        identity = killing.identify(process.pid)
        for other in ({"started": identity["started"] - 60}, {"boot": "an earlier one"}):
            killing.kill_recorded(identity | other)
        process.terminate()
    assert process.returncode == -15


STARTER = """
    import os, sys, time
    from harness.host.ledger import Ledger
    from harness.host.processes import Process

    ledger = Ledger()
    command = [sys.executable, "-m", "owner", "rm", os.path.abspath("made")]
    Process(ledger, command, output=ledger.folder / "log", env=os.environ | ledger.brand)
    time.sleep(900)
"""


def test_a_run_that_a_killed_run_had_started_is_undone_at_once(project):
    """As a sweep's worker is."""
    project.write("owner.py", OWNER)
    project.write("starter.py", STARTER)
    project.write("made", "")
    run = project.start(module="starter")
    project.hear("ready", run)
    run.kill()
    project.assert_nothing_is_left(within=10)
    assert not (project.folder / "made").exists()
