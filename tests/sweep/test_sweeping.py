"""The command and its replays, run for real on a tiny controller. Few stories, since each session costs a cluster."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from harness.host.waiting import wait_until
from tests.support.runs import Run

DUPLICATE = "ConfigMap/copy-*: 2 created, against 1 in the clean runs"


def project(folder, config):
    shutil.copy(Path(__file__).with_name("inner_suite.py"), folder / "test_inner.py")
    shutil.copy(Path(__file__).with_name("events.yaml"), folder)
    version = config.getoption("harness_kubernetes") or "1.34"
    settings = f"pythonpath = {config.rootpath}\nharness_kubernetes = {version}\nharness_recovery = 7"
    (folder / "pytest.ini").write_text(f"[pytest]\n{settings}\n")

    def run(command):
        program, *words = shlex.split(command)
        done = subprocess.run([Path(sys.executable).with_name(program), *words], cwd=folder, capture_output=True)
        print(done.stdout.decode(), done.stderr.decode())
        return done.returncode, done.stdout.decode()

    return run


def cases_in(file):
    content = json.loads(file.read_text())
    assert content["version"] == 2
    return {(case["test"].partition("::test_")[2], case["fault"].partition(" ")[0]): case for case in content["cases"]}


def test_a_sweep_gives_each_verdict_and_its_replay_fails(tmp_path, pytestconfig):
    run = project(tmp_path, pytestconfig)

    code, said = run(
        "kube-harness sweep -n 0 --maxfail=1 -k 'not idle' --faults crash_after,lose_reply,fail "
        "--json out.json --alluredir allure --junitxml junit.xml"
    )

    cases = cases_in(tmp_path / "out.json")
    assert {key: case["verdict"] for key, case in cases.items()} == {
        ("broken", ""): "alarm",
        **{("breakdown", kind): "error" for kind in ("crash_after", "lose_reply", "fail")},
        **{("talkative", kind): "pass" for kind in ("crash_after", "lose_reply", "fail")},
        ("correct[fragile]", "crash_after"): "pass",
        ("correct[fragile]", "lose_reply"): "pass",
        ("correct[fragile]", "fail"): "pass",
        ("hasty", "crash_after"): "pass",
        ("hasty", "lose_reply"): "alarm",
        ("hasty", "fail"): "pass",
        ("unstable_and_sluggish", ""): "unstable",
        ("unstable_and_sluggish", "crash_after"): "pass",
        ("unstable_and_sluggish", "lose_reply"): "pass",
        ("unstable_and_sluggish", "fail"): "slow",
    }
    assert code == 2
    assert "exited by itself" in cases["correct[fragile]", "fail"]["reason"]
    assert cases["hasty", "crash_after"]["reason"].startswith("Waived (known)")
    assert 'ConfigMap/copy data.size: "0", then "1", then "0"' in cases["unstable_and_sluggish", ""]["reason"]
    alarm = cases["hasty", "lose_reply"]
    assert alarm["replay"] == "pytest test_inner.py::test_hasty --harness-fault='lose_reply create configmaps #1'"
    assert (tmp_path / alarm["timeline"]).is_file() and alarm["reason"].endswith(alarm["timeline"])
    assert alarm["differences"][0] == ["ConfigMap/copy-*", "1", "2 created"]
    assert "fault" in [lane for _, lane, _ in alarm["moments"]]
    assert "copy-*" in (tmp_path / "artifacts/sweep.html").read_text()
    assert 'name="test_hasty"' in (tmp_path / "junit.xml").read_text()
    assert DUPLICATE in said and alarm["replay"] in said
    assert "Left out: 25 cases by --faults" in said and "1 test without the `controller` fixture" in said
    reported = [json.loads(each.read_text()) for each in (tmp_path / "allure").glob("*-result.json")]
    faults = [(each, one["value"]) for each in reported for one in each.get("parameters", []) if one["name"] == "fault"]
    failed = {(each["name"], fault) for each, fault in faults if each["status"] == "failed"}
    lost = "'lose_reply create configmaps #1'"
    assert failed == {("test_broken", "'none'"), ("test_hasty", lost), ("test_talkative", lost)}
    assert "fails only on a process that has served other cases" in said
    assert 'if that is as meant: @pytest.mark.harness_ignore("ConfigMap data.served", reason="...")' in said

    code, said = run(f"{alarm['replay']} test_inner.py::test_idle test_inner.py::test_no_controller --count=2")

    assert code == 1
    assert "4 failed, 2 errors, 6 clean" in said
    assert DUPLICATE in said and "The fault never fired" in said and "uses the `controller` fixture" in said


def test_a_sweep_cut_short_by_its_budget_resumes_from_version_1(tmp_path, pytestconfig):
    run = project(tmp_path, pytestconfig)
    earlier = {"test": "test_inner.py::test_correct[fragile]", "fault": "fail create configmaps #1"}
    earlier |= {"verdict": "alarm", "reason": "from before", "replay": "pytest", "seconds": 1.0}
    (tmp_path / "out.json").write_text(json.dumps({"version": 1, "cases": [earlier]}))

    code, said = run(
        "kube-harness sweep 'test_inner.py::test_correct[fragile]' -xvs -n 1 --faults fail,miss_events,delay_watch "
        "--budget 0.1 --json out.json --resume"
    )

    kept, new = cases_in(tmp_path / "out.json").values()
    assert code == 1 and earlier.items() <= kept.items()
    assert new["verdict"] == "pass"
    assert (
        new["replay"] == "pytest 'test_inner.py::test_correct[fragile]' --harness-fault='miss_events added widgets #1'"
    )
    assert "Left out: 1 case by --budget (1 delay_watch)" in said


def test_an_interrupted_sweep_keeps_its_cases_and_recovery_bounds_lateness(tmp_path, pytestconfig):
    project(tmp_path, pytestconfig)
    test, results = "test_inner.py::test_unstable_and_sluggish", tmp_path / "out.json"
    words = ["sweep", test, "-n1", "--faults=fail,delay_watch", "--harness-recovery=0.1", "--json", results]
    sweep = Run([sys.executable, "-m", "harness.cli", *words], tmp_path, os.environ)

    def verdict():
        return results.exists() and cases_in(results).get(("unstable_and_sluggish", "fail"), {}).get("verdict")

    wait_until(lambda: verdict() or sweep.process.poll() is not None, 240)
    sweep.process.send_signal(signal.SIGINT)
    said = sweep.finish(expect=130)

    assert verdict() == "alarm"  # with more time to recover, it is slow
    assert "by the interruption" in said and "Traceback" not in said
