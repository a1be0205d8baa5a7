"""Markers, hints, artifacts, Allure and redaction as a user meets them. One inner run serves all of these."""

import base64
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest


@pytest.fixture(scope="module")
def folder(tmp_path_factory, pytestconfig, run_once):
    def run(folder):
        shutil.copy(Path(__file__).with_name("reporting_suite.py"), folder / "test_inner.py")
        version = pytestconfig.getoption("harness_kubernetes") or "1.34"
        (folder / "pytest.ini").write_text(
            f"[pytest]\npythonpath = {pytestconfig.rootpath}\nharness_kubernetes = {version}\njunit_logging = all\n"
        )
        stale = folder / "artifacts/test_inner.test_not_asked"
        stale.mkdir(parents=True)
        (stale / "timeline.jsonl").touch()
        options = [
            "-n2",
            "-vv",
            "-rA",
            "--junitxml=out.xml",
            "--alluredir=allure",
            "--harness-checks=permitted,unused-grants",
        ]
        (folder / "private").mkdir()
        with (folder / "terminal.txt").open("w") as terminal:
            subprocess.run(
                [sys.executable, "-m", "pytest", *options],
                cwd=folder,
                env=os.environ | {"LEAKS": str(folder / "private/leaks")},
                stdout=terminal,
                stderr=terminal,
            )

    return run_once("reports", run)


@pytest.fixture(scope="module")
def problems(folder):
    cases = ElementTree.parse(folder / "out.xml").iter("testcase")
    return {case.get("name"): "".join(each.text for each in case if each.tag in ("failure", "error")) for case in cases}


@pytest.fixture(scope="module")
def results(folder):
    return {each["name"]: each for each in (json.loads(p.read_text()) for p in folder.glob("allure/*-result.json"))}


def records(folder, test):
    return [json.loads(line) for line in (folder / f"artifacts/test_inner.{test}/timeline.jsonl").open()]


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ("test_asked_by_marker", "Check `clean` failed: ConfigMap/stray"),
        ("test_asked_by_option", "Check `permitted` failed: the controller may not list nodes"),
        ("test_unknown_check", "'tidy' is not a check"),
        ("test_no_reason", "needs a check and a reason"),
        ("test_misplaced_reason", "A reason goes in reason="),
        ("test_no_controller", "must use the `controller` fixture"),
        ("test_controller_exit", "likely cause:\n  The controller was killed by signal 9"),
        ("test_secret_mismatch", 'data.password: expected "[redacted]", got "[redacted]"'),
        ("test_an_ordinary_word", "ConfigMap/pigeonpost-settings did not match"),
        ("test_refused_secret", "the server refused Secret/db"),
        ("test_failed_kubectl", "--from-literal=password=[redacted]"),
    ],
)
def test_failures_say_why(problems, test, message):
    assert message in problems[test]


def test_checks_run_only_where_asked_and_not_waived(problems):
    assert (problems["test_waived"], problems["test_not_asked"]) == ("", "")


def test_an_unknown_check_in_the_option_is_refused(pytester):
    result = pytester.runpytest("--harness-checks=quiet,tidy")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*--harness-checks=quiet,tidy must be a list of all, strict, permitted*"])


def test_a_plain_assert_gets_the_story_the_cause_and_the_page(folder, problems):
    lines = [line[1:].strip() for line in problems["test_plain_assert"].splitlines() if line.startswith("E")]
    assert any(line.endswith("apply ConfigMap/settings") for line in lines)
    assert "The controller was denied list services (403). Its role lacks:" in lines
    assert lines[-1] == "full timeline: artifacts/test_inner.test_plain_assert/timeline.html"
    assert (folder / lines[-1].split()[-1]).exists()


def test_the_json_lines_hold_the_failure_and_each_step_once(folder):
    header, *entries = records(folder, "test_plain_assert")
    assert (header["version"], header["test"]) == (1, "test_inner.py::test_plain_assert")
    assert header["failure"]["message"].startswith("assert 403 == 200")
    steps = [(each["text"], each["role"], each["failed"]) for each in entries if each["lane"] == "test"]
    assert steps[-2:] == [("the user's own step", "story", True), ("apply ConfigMap/settings", "act", False)]
    assert any(each.get("code") == 403 for each in entries)


def test_a_test_that_now_passes_has_no_artifacts(folder):
    assert not (folder / "artifacts/test_inner.test_not_asked").exists()


def test_no_secret_appears_anywhere(folder, problems):
    leaks = (folder / "private/leaks").read_text().splitlines()
    spellings = [*leaks, *(base64.b64encode(each.encode()).decode() for each in leaks)]
    pieces = {piece for each in spellings for piece in (each[-10:], each[len(each) // 2 :][:10])}
    outputs = [folder / "terminal.txt", folder / "out.xml", *folder.glob("artifacts/*/*"), *folder.glob("allure/*")]
    texts = {path: path.read_text() for path in outputs}

    assert len(leaks) == 15
    assert "AssertionError: assert {'password'" in problems["test_careless"]
    assert (
        "using [redacted] b'[redacted]' [redacted]"
        in texts[folder / "artifacts/test_inner.test_careless/controller.log"]
    )
    assert [(path.name, piece) for path, text in texts.items() for piece in pieces if piece in text] == []


def test_a_secret_shows_that_it_changed(folder):
    changes = [each["changes"] for each in records(folder, "test_careless")[1:] if "changes" in each]
    assert [{"path": "data.password", "before": "[redacted]", "after": "[redacted]"}] in changes


def test_unused_grants_are_listed_for_all_workers_together(folder):
    listing = (folder / "terminal.txt").read_text().partition("grants that no test used")[2]
    unused = re.findall(r"^ClusterRole/puppet  (\S+): \*$", listing, re.MULTILINE)
    assert {"pods/exec", "*.test.example"} <= set(unused)
    assert not {"configmaps", "pods"} & set(unused)


def test_allure_gets_the_environment_and_the_parameters(folder, results):
    environment = (folder / "allure/environment.properties").read_text()
    parameters = {each["name"]: each["value"] for each in results["test_waived"]["parameters"]}
    assert "Cluster=embedded\n" in environment
    assert parameters["cluster"] == "'embedded'"
    assert f"Kubernetes={parameters['Kubernetes'][1:-1]}." in environment


@pytest.mark.parametrize(
    ("test", "category"),
    [
        ("test_asked_by_marker", "Check failed"),
        ("test_secret_mismatch", "Expectation failed"),
        ("test_plain_assert", "Expectation failed"),
        ("test_failed_kubectl", "Infrastructure"),
    ],
)
def test_each_failure_has_one_category_and_its_page(folder, results, test, category):
    result = results[test]
    assert [category] == [
        each["name"]
        for each in json.loads((folder / "allure/categories.json").read_text())
        if result["status"] in each["matchedStatuses"]
        and re.fullmatch(each.get("messageRegex", "(?s).*"), result["statusDetails"]["message"])
    ]
    assert "timeline.html" in [each["name"] for each in result["attachments"]]


def test_in_allure_the_log_has_times_and_in_the_folder_it_is_as_printed(folder, results):
    (attachment,) = (each for each in results["test_careless"]["attachments"] if each["name"] == "controller.log")
    assert re.search(r"^ +\+\d+\.\d\d  said it all$", (folder / "allure" / attachment["source"]).read_text(), re.M)
    assert "\nsaid it all\n" in (folder / "artifacts/test_inner.test_careless/controller.log").read_text()


def test_each_effect_in_the_json_lines_follows_its_write(folder):
    entries = records(folder, "test_plain_assert")[1:]
    (effect,) = (each for each in entries if each.get("subject") == "ConfigMap/settings")
    (write,) = (each for each in entries if each.get("id") == effect["cause"])
    assert (write["lane"], write["actor"], write["name"], effect["actor"]) == ("write", "test", "settings", "test")
    assert entries.index(write) < entries.index(effect)
    assert [each["at"] for each in entries] == sorted(each["at"] for each in entries)


def test_start_up_is_routine(folder):
    subjects = [each.get("subject", "") for each in records(folder, "test_plain_assert")[1:] if "routine" not in each]
    assert {each.partition("/")[0] for each in subjects} == {"", "ConfigMap"}


def test_an_unrelated_suite_gets_no_files_of_ours(pytester):
    pytester.makepyfile("def test_nothing(): pass")
    pytester.runpytest_subprocess("--alluredir=allure").assert_outcomes(passed=1)
    assert [path.name for path in (pytester.path / "allure").iterdir() if "-" not in path.name] == []


def test_without_node_the_report_says_what_to_install(pytestconfig, tmp_path):
    command = [sys.executable, pytestconfig.rootpath / "ci/report", tmp_path / "out", tmp_path]
    run = subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert run.returncode == 1
    assert "Node.js 20 or later" in run.stderr
