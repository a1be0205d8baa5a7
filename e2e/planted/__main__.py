"""Sweeps the happy path of each API that has a planted bug, and replays what the sweep found.

The sweep is told which binary to run and, to save time, which kind of fault; with --faults=all it tries each.
 A bug counts as found if an alarm's replay fails with the bug, every
time, and not without it. The correct controller may not even make the request that the fault is aimed at.
"""

import argparse
import json
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rich.console import Console
from rich.table import Table

BIN = Path(sys.executable).parent
RESULTS = Path("artifacts/sweep")
NEVER_FIRED, NOT_CURED = "never fired", "DOES NOT PASS"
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
    command = [
        "sweep",
        scenarios,
        "-m",
        "happy_path",
        f"--defect={bug}",
        f"--faults={kind}",
        f"--json={file}",
        *arguments,
    ]
    print(f"\n$ kube-harness {shlex.join(command)}", flush=True)
    code = subprocess.run([BIN / "kube-harness", *command]).returncode
    return json.loads(file.read_text())["cases"] if code in (0, 1) else []


def last_line(words):
    """pytest's count of outcomes. A clean run that failed leaves fewer than three."""
    done = subprocess.run([BIN / words[0], *words[1:]], capture_output=True, text=True)
    line = done.stdout.strip().rpartition("\n")[2]
    return line.replace("1 failed", NEVER_FIRED) if NEVER_FIRED in done.stdout else line


def without_bug(line):
    if "3 clean" in line and NEVER_FIRED in line:
        return "no such request"
    return "passes" if "3 clean" in line and ("1 passed" in line or "1 slow" in line) else NOT_CURED


def demonstrate(bug, replays, arguments):
    """Whether it was found, and its row of the table."""
    cases = sweep(bug, arguments)
    alarms = [case for case in cases if case["verdict"] == "alarm"]
    if not alarms:
        return False, [bug, str(len(cases)), "0", "NOT FOUND"]
    replay = shlex.split(alarms[0]["replay"])
    print(f"\n$ {alarms[0]['replay']}", flush=True)
    control = [word for word in replay if word != f"--defect={bug}"]
    with ThreadPoolExecutor(2) as pool:
        cured, *endings = pool.map(last_line, [control, *[replay] * replays])
    print(*endings, sep="\n", flush=True)
    failures = sum("1 failed" in each and "3 clean" in each for each in endings)
    row = [bug, str(len(cases)), str(len(alarms)), alarms[0]["fault"], f"{failures} of {replays}"]
    return failures == replays and without_bug(cured) != NOT_CURED, [*row, without_bug(cured)]


def main():
    parser = argparse.ArgumentParser(prog="python -m e2e.planted", epilog="All else goes to the sweep.")
    parser.add_argument("--bug", action="append", choices=SCENARIOS, help="only this one; may be repeated")
    parser.add_argument("--replays", type=int, default=1, help="how often to replay the first alarm of each bug")
    options, arguments = parser.parse_known_args()
    outcomes = [demonstrate(bug, options.replays, arguments) for bug in options.bug or SCENARIOS]
    table = Table("planted bug", "cases", "alarms", "first alarm", "replay fails", "without the bug")
    for _, row in outcomes:
        table.add_row(*row)
    Console(width=120).print(table)
    return 0 if all(is_found for is_found, _ in outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
