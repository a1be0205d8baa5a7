"""What a user sees at the end of a test. One inner run serves all of these, since a cluster takes seconds."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest


@pytest.fixture(scope="module")
def folder(tmp_path_factory, pytestconfig):
    folder = tmp_path_factory.mktemp("verdicts")
    shutil.copy(Path(__file__).with_name("inner_suite.py"), folder / "test_inner.py")
    version = pytestconfig.getoption("harness_kubernetes") or "1.34"
    (folder / "pytest.ini").write_text(
        f"[pytest]\npythonpath = {pytestconfig.rootpath}\nharness_timeout = 10\nharness_kubernetes = {version}\n"
    )
    subprocess.run([sys.executable, "-m", "pytest", "--junitxml=out.xml", "--alluredir=allure"], cwd=folder)
    return folder


@pytest.fixture(scope="module")
def problems(folder):
    cases = ElementTree.parse(folder / "out.xml").iter("testcase")
    return {case.get("name"): [(each.tag, each.text) for each in case if each.text] for case in cases}


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ("test_hold_never_entered", "was never entered"),
        ("test_hold_broken_under_raises", "did what it never should"),
        ("test_fault_unfired_under_raises", "never fired"),
        ("test_hold_of_a_fixture_broken", "did what it never should"),
        ("test_matcher_never_called", "was given nothing to check"),
        ("test_rule_never_fired", "never acted on a pod"),
        ("test_fault_never_entered", "was never entered"),
        ("test_fault_never_fired", "fired 0 of 1 times"),
        ("test_controller_died_unnoticed", "The controller was killed by signal 9"),
        ("test_hot_loop", "passed its limit of 2 MB, so this test cannot be judged"),
        ("test_control_plane_dies", "kube-scheduler was killed by signal 9"),
    ],
)
def test_a_body_that_proved_nothing_fails(problems, test, message):
    ((outcome, text),) = problems[test]
    assert outcome == "failure"
    assert message in text


@pytest.mark.parametrize(
    "test",
    [
        "test_leaves_a_mess",
        "test_starts_clean_with_the_same_controller",
        "test_a_touched_controller_is_replaced",
        "test_no_controller_unless_asked_for",
        "test_hold_of_a_fixture_kept",
        "test_an_earlier_fixture_meets_no_earlier_controller",
    ],
)
def test_each_test_starts_clean(problems, test):
    assert problems[test] == []


def test_a_failure_shows_the_mismatch_and_the_timeline_and_ends_on_the_users_line(problems):
    ((_, text),) = problems["test_mismatch"]
    assert "Widget/one did not match within 0.1 s" in text
    assert re.search(r'status.phase: expected "Healthy", got "Degraded" \(since \+\d', text)
    assert re.search(r"controller +patch widgets/status one → 200", text)
    assert re.search(r"Widget/one +status.phase Healthy → Degraded", text)
    assert re.findall(r"^(\S+\.py):\d+", text, re.MULTILINE) == ["test_inner.py"]


def test_allure_gets_the_steps_and_the_evidence(folder):
    results = (json.loads(path.read_text()) for path in folder.glob("allure/*-result.json"))
    result = next(each for each in results if each["name"] == "test_mismatch")
    steps = [(step["name"].split()[0], step["status"]) for step in result["steps"]]
    attached = {each["name"]: (folder / "allure" / each["source"]).read_text() for each in result["attachments"]}

    assert steps == [("apply", "passed"), ("patch", "passed"), ("expect", "failed")]
    assert "Healthy → Degraded" in attached["timeline.txt"]
    assert "puppet: started" in attached["controller.log"]
    assert "events.txt" in attached
