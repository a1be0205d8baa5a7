"""Timing, and a cluster without pytest around it."""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import ClusterConfig
from harness.clusters.protocol import Settings
from harness.run.environment import Environment
from harness.run.testrun import TestRun

ROOT = Path(__file__).parents[1]
KUBERNETES = os.environ.get("K8S", "1.34")

Pair = tuple[float, float]


class NotRun(Exception):
    """A row needs a program that this machine lacks. The message says which."""


def timed(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def side_by_side(ours: Callable[[], float], baseline: Callable[[], float], rounds: int) -> Pair:
    """Medians of turns taken in alternation, so that the machine's mood falls on both alike."""
    samples = [(ours(), baseline()) for _ in range(rounds)]
    return statistics.median(each[0] for each in samples), statistics.median(each[1] for each in samples)


def time_module(folder: Path, *words: str, **variables: str) -> float:
    """Seconds for `python -m WORDS`, with bytecode cached as it is for an installed package."""
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | variables
    began = time.perf_counter()
    result = subprocess.run([sys.executable, "-m", *words], cwd=folder, env=env, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"{' '.join(words)} failed:\n{result.stdout}{result.stderr}")
    return time.perf_counter() - began


def time_pytest(folder: Path, *arguments: str, **variables: str) -> float:
    return time_module(folder, "pytest", f"--harness-kubernetes={KUBERNETES}", *arguments, **variables)


@contextlib.contextmanager
def project(test: str) -> Iterator[Path]:
    """A folder with one test file."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_it.py").write_text(test)
        yield Path(folder)


def embedded(nodes: int = 1) -> contextlib.closing[Environment]:
    return contextlib.closing(
        Environment(Settings(ROOT, kubernetes=KUBERNETES, timeout=600), ClusterConfig(nodes=nodes))
    )


@contextlib.contextmanager
def one_test(environment: Environment) -> Iterator[TestRun]:
    """What the fixtures do around a test that passes."""
    test_run = TestRun(environment, "benchmark", ROOT, ROOT / "artifacts", contextlib.nullcontext)
    test_run.without_controller()
    yield test_run
    test_run.conclude()
    test_run.end(passed=True)
