"""Sweeps the happy path of each API that has a planted bug, and replays what the sweep found.

The sweep is told which binary to run and, to save time, which kind of fault; with --faults=all it tries each.
A bug counts as found if an alarm's replay fails with the bug, every time, and not without it. The correct controller
may decline the case, or not even make the request that the fault is aimed at.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

from rich.console import Console
from rich.table import Table

BIN = Path(sys.executable).parent
RESULTS = Path("artifacts/sweep")
NEVER_FIRED, DECLINED = "never fired", "declined"
TRAINING, WORKFLOW, BATCH, ROLLOUT, NODES = (
    f"e2e/test_{name}.py"
    for name in (
        "concurrent_modification",
        "daemon_exit",
        "legacy_podgroups",
        "rollout_eviction",
        "node_config_rollback",
    )
)
# For each bug, the scenarios of its API, and the kind of fault that should show it.
SCENARIOS = {
    "daemon-exit-ignored": (WORKFLOW, "fail_pod"),
    "stale-progress-deadline": (ROLLOUT, "age"),
    "legacy-podgroup-unsynced": (BATCH, "upgrade"),
    "legacy-podgroup-duplicated": (BATCH, "upgrade"),
    "conflict-dropped": (TRAINING, "conflict"),
    "conflict-overwritten": (TRAINING, "conflict"),
    "crash-skips-workers": (TRAINING, "crash_after"),
    "lost-reply-duplicates-pod": (WORKFLOW, "lose_reply"),
    "stale-cache-surplus-pods": (BATCH, "delay_watch"),
    "failed-create-not-retried": (ROLLOUT, "fail"),
    "missed-deletion-leaks-pods": (WORKFLOW, "miss_events"),
    "patch-wipes-finalizer": (NODES, "conflict"),
    "unready-worker-stays-out": (TRAINING, "unready_pod"),
    "evicted-worker-forgotten": (TRAINING, "evict_pod"),
    "healthy-is-final": (ROLLOUT, "delete_child"),
    "stale-view-prunes": (ROLLOUT, "rewind"),
    "remembered-by-name": (ROLLOUT, "recreate"),
    "set-up-only-at-first-sight": (ROLLOUT, "skip"),
    "selector-never-updated": (ROLLOUT, "fresh"),
    "rollback-waits-for-update": (ROLLOUT, "undo"),
}


def sweep(bug, arguments):
    """The cases, or none if the sweep could not be made."""
    file = RESULTS / f"{bug}.json"
    scenarios, kind = SCENARIOS[bug]
    words = ["sweep", scenarios, "-m", "happy_path", f"--defect={bug}", f"--faults={kind}", f"--json={file}"]
    done = run(["kube-harness", *words, *arguments])
    print(f"\n$ {shlex.join(['kube-harness', *words])}\n{done.stdout}", flush=True)
    return json.loads(file.read_text())["cases"] if done.returncode in (0, 1) else []


def run(words):
    return subprocess.run([BIN / words[0], *words[1:]], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def replay(words, times):
    """How each replay ended: "fails", "passes", NEVER_FIRED, DECLINED, or "" if its clean runs did not pass."""
    with tempfile.NamedTemporaryFile(suffix=".xml") as report:
        done = run([*words, f"--count={times}", f"--junitxml={report.name}"])
        print(f"$ {shlex.join(words)}\n{done.stdout.strip().splitlines()[-1]}", flush=True)
        cases = list(ElementTree.parse(report.name).iter("testcase"))
    last_of_each = {case.get("name"): case for case in cases}  # its clean runs come first, under the same name
    endings = []
    for case in last_of_each.values():
        failure = case.find("failure") if case.find("error") is None else case.find("error")
        if (skipped := case.find("skipped")) is not None:
            endings.append(DECLINED if skipped.get("message").startswith(DECLINED) else "")
        elif failure is None:
            endings.append("passes")
        else:
            endings.append(NEVER_FIRED if NEVER_FIRED in failure.get("message") else "fails")
    return endings


def demonstrate(bug, replays, arguments):
    """Whether it was found, and its row of the table."""
    cases = sweep(bug, arguments)
    alarms = [case for case in cases if case["verdict"] == "alarm"]
    if not alarms:
        return False, [bug, str(len(cases)), "0", "NOT FOUND"]
    words = shlex.split(alarms[0]["replay"])
    failures = replay(words, replays).count("fails")
    (without_bug,) = replay([word for word in words if word != f"--defect={bug}"], 1)
    is_cured = without_bug in ("passes", NEVER_FIRED, DECLINED)
    row = [bug, str(len(cases)), str(len(alarms)), alarms[0]["fault"], f"{failures} of {replays}"]
    return failures == replays and is_cured, [*row, without_bug if is_cured else "DOES NOT PASS"]


def main():
    parser = argparse.ArgumentParser(prog="python -m e2e.planted", epilog="All else goes to the sweep.")
    parser.add_argument("--bug", action="append", choices=SCENARIOS, help="only this one; may be repeated")
    parser.add_argument("--replays", type=int, default=1, help="how often to replay the first alarm of each bug")
    options, arguments = parser.parse_known_args()
    with ThreadPoolExecutor(2 * os.cpu_count()) as pool:  # each mostly waits
        outcomes = list(pool.map(lambda bug: demonstrate(bug, options.replays, arguments), options.bug or SCENARIOS))
    table = Table("planted bug", "cases", "alarms", "first alarm", "replay fails", "without the bug")
    for _, row in outcomes:
        table.add_row(*row)
    Console(width=120).print(table)
    return 0 if all(is_found for is_found, _ in outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
