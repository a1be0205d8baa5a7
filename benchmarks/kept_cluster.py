"""A second run of one trivial test with --harness-keep, against the first."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 3


def measure() -> tuple[float, float]:
    """Seconds for the whole pytest process: the second run's, and the first's."""
    firsts, seconds = zip(*(_two_runs() for _ in range(ROUNDS)), strict=True)
    return statistics.median(seconds), statistics.median(firsts)


def _two_runs() -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_trivial.py").write_text("def test_trivial(kube): pass\n")
        env = os.environ | {"TMPDIR": folder}  # so that `clean` leaves the user's own kept clusters alone
        env.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package is compiled once

        def run(*words: str) -> float:
            began = time.perf_counter()
            subprocess.run([sys.executable, "-m", *words], cwd=folder, env=env, check=True, capture_output=True)
            return time.perf_counter() - began

        try:
            return run("pytest", "--harness-keep"), run("pytest", "--harness-keep")
        finally:
            run("harness.cli", "clean")


if __name__ == "__main__":
    second, first = measure()
    print(f"first run {first:.2f} s, second run {second:.2f} s, ratio {second / first:.2f}")
