"""What the plugin adds to the start-up of a pytest run that doesn't use it.

Three of the harness's dependencies are pytest plugins too, and load by themselves. `-p no:harness` leaves them
on, so they are timed apart: somebody who had none of them before pays for those as well.
"""

import os
import subprocess
import sys
import tempfile
import time
from importlib.metadata import entry_points
from pathlib import Path

ROUNDS = 9
DEPENDENCIES = ("pytest-kind", "allure-pytest", "pytest-xdist")


def measure() -> tuple[float, float]:
    """Seconds for a run of one empty test: with the plugin, and with `-p no:harness`."""
    ours, baseline = _best_times([[], ["kube-harness"]])
    return ours, baseline


def _best_times(variants: list[list[str]]) -> list[float]:
    """Each variant lists the packages whose plugins are off. They take turns, so that load hits all alike."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_empty.py").write_text("def test_empty(): pass\n")
        rounds = [[_time(folder, without) for without in variants] for _ in range(ROUNDS)]
    return [min(times) for times in zip(*rounds, strict=True)]


def _time(folder: str, without: list[str]) -> float:
    plugins = entry_points(group="pytest11")
    switches = [f"-pno:{each.name}" for each in plugins if each.dist and each.dist.name in without]
    dropped = ("PYTEST_", "PYTHONDONTWRITEBYTECODE")  # an installed package is compiled once
    env = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    began = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q", *switches], cwd=folder, env=env, check=True, capture_output=True
    )
    return time.perf_counter() - began


if __name__ == "__main__":
    packages = ["kube-harness", *DEPENDENCIES]
    everything, *each_off, bare = _best_times([[], *([package] for package in packages), packages])
    print(f"{'with all four plugins':32} {everything:.3f} s")
    for name, seconds in zip([*packages, "all four"], [*each_off, bare], strict=True):
        print(f"{'without ' + name:32} {seconds:.3f} s   ratio {everything / seconds:.2f}")
