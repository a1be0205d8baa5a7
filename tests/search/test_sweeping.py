"""The command and its replays, run for real on a tiny controller. Few stories, since each session costs a cluster."""

import json
import shlex
import signal
import sys
from pathlib import Path

import pytest

from harness.host.waiting import wait_until
from harness.search import results
from tests.support.runs import Run

DUPLICATE = "ConfigMap/copy-*: 2 created, where the clean runs have 1"
KINDS = ("crash_after", "lose_reply", "fail")


@pytest.fixture
def project(project):
    project.write("test_inner.py", Path(__file__).with_name("inner_suite.py").read_text())
    project.write("pytest.ini", f"[pytest]\nharness_kubernetes = {project.kubernetes}\nharness_recovery = 7")
    return project


def cases_in(project):
    file = project.folder / "out.json"
    cases = results.load(file).cases if file.exists() else {}
    return {(case.test.partition("::test_")[2], case.kind): result for case, result in cases.items()}


def test_a_sweep_gives_each_verdict_and_its_replay_fails(project):
    words = f"sweep -n 0 --maxfail=1 -k 'not idle and not correct' --faults {','.join(KINDS)} --json out.json"

    said = project.command(*shlex.split(words), "--alluredir", "allure", "--junitxml", "junit.xml", expect=2)

    cases = cases_in(project)
    swept = ("exit[fragile]", "hasty", "unstable_and_sluggish", "talkative")
    assert {key: case.verdict for key, case in cases.items()} == {
        **{(test, kind): "pass" for test in swept for kind in KINDS},
        **{("breakdown", kind): "error" for kind in KINDS},
        ("broken", ""): "alarm",
        ("exit[fragile]", "fail"): "alarm",
        ("hasty", "lose_reply"): "alarm",
        ("unstable_and_sluggish", ""): "unstable",
        ("unstable_and_sluggish", "fail"): "slow",
    }
    assert [each.key for each in cases["exit[fragile]", "fail"].findings] == ["crash exit"]
    assert cases["hasty", "crash_after"].waiver == "known"
    assert "ConfigMap/settings data.turn" in cases["unstable_and_sluggish", ""].findings[0].message
    alarm = cases["hasty", "lose_reply"]
    assert alarm.replay == "pytest test_inner.py::test_hasty --harness-fault='lose_reply create configmaps #1'"
    assert (project.folder / alarm.timeline).is_file()
    assert alarm.findings[0].differences == (("ConfigMap/copy-*", "1", "2 created"),)
    assert "fault" in [each.lane for each in alarm.moments]
    assert "copy-*" in (project.folder / "artifacts/sweep.html").read_text()
    assert 'name="test_hasty"' in (project.folder / "junit.xml").read_text()
    assert DUPLICATE in said and alarm.replay in said
    assert "cases by --faults" in said and "1 test without the `controller` fixture" in said
    reported = [json.loads(each.read_text()) for each in (project.folder / "allure").glob("*-result.json")]
    faults = [(each, one["value"]) for each in reported for one in each.get("parameters", []) if one["name"] == "fault"]
    failed = {(each["name"], fault) for each, fault in faults if each["status"] == "failed"}
    assert {("test_broken", "'none'"), ("test_hasty", "'lose_reply create configmaps #1'")} <= failed
    assert any("has served other cases" in cases["talkative", kind].reason for kind in KINDS)

    others = ["test_inner.py::test_idle", "test_inner.py::test_no_controller", "--count=2"]
    said = project.pytest(*shlex.split(alarm.replay)[1:], *others, expect=1)

    assert "4 failed, 2 errors, 8 clean" in said  # three for each test, and one to confirm each alarm
    assert DUPLICATE in said and "The fault never fired" in said and "uses the `controller` fixture" in said


def test_a_sweep_that_its_budget_cuts_short_says_so_and_an_old_pass_does_not_count(project):
    test = "test_inner.py::test_correct"
    earlier = {"test": test, "fault": "delay_watch added widgets #1", "verdict": "pass"}
    earlier |= {"reason": "from another build", "replay": "pytest", "seconds": 1.0}
    project.write("out.json", json.dumps({"version": 1, "cases": [earlier]}))
    words = "-xvs -n 1 --faults miss_events,delay_watch --budget 0.1 --json out.json --resume"
    in_background = ["env", "--ignore-signal=INT", sys.executable, "-m", "harness.cli"]  # as after `&` in a script

    said = Run([*in_background, "sweep", test, *words.split()], project.folder, project.env).finish()

    (new,) = cases_in(project).values()
    assert (new.verdict, new.replay) == ("pass", f"pytest {test} --harness-fault='miss_events added widgets #1'")
    assert "Not counted: 1 case that only earlier runs tried" in said
    for text in said, project.command("sweep", "--merge", "out.json"):
        assert "Left out: 1 case by --budget (1 delay_watch)" in text


def test_an_interrupted_sweep_keeps_its_cases_and_recovery_bounds_lateness(project):
    words = "test_inner.py::test_unstable_and_sluggish -n1 --faults=fail,delay_watch --harness-recovery=0.1"
    sweep = project.start("sweep", *words.split(), "--json=out.json", module="harness.cli")
    case = "unstable_and_sluggish", "fail"

    wait_until(lambda: case in cases_in(project) or sweep.process.poll() is not None, 240)
    sweep.process.send_signal(signal.SIGINT)
    said = sweep.finish(expect=130)

    assert cases_in(project)[case].verdict == "alarm"  # with more time to recover, it is slow
    assert "by the interruption" in said and "Traceback" not in said


def test_a_killed_sweep_leaves_no_process_and_no_folder(project):
    sweep = project.start("sweep", "test_inner.py::test_correct", "-n1", "--json=out.json", module="harness.cli")
    wait_until(lambda: (project.folder / "out.json").exists() or sweep.process.poll() is not None, 240)
    assert project.ledgers()

    sweep.kill()

    project.assert_nothing_is_left(within=30)
