"""Ten tests of the Go example, which peers/ has once each for the harness, envtest and Chainsaw.

They are tests that all three can run, so none has a fault or looks at a pod. Go programs are built before the clock
starts. Every run has a network with only loopback.
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from benchmarks.common import KUBERNETES, ROOT, NotRun, Pair, side_by_side, timed
from harness.host import tools

ROUNDS = int(os.environ.get("ROUNDS", "5"))
_PEERS = ROOT / "benchmarks/peers"
_ISOLATED = ROOT / "ci/isolated"


def against_envtest() -> Pair:
    """Each whole process, from a cold start to its exit. Both use the same etcd and API server."""
    with _built_example() as example:
        shutil.copytree(_PEERS / "envtest", example / "internal/envtest")
        _go(example, "test", "-c", "-o", "envtest", "./internal/envtest")
        assets = example / "assets"
        assets.mkdir()
        for name in ("etcd", "kube-apiserver", "kubectl"):
            (assets / name).symlink_to(tools.find(name, KUBERNETES))

        # After 20 s envtest would begin again, and on a slow machine that would count against it.
        variables = {"KUBEBUILDER_ASSETS": str(assets), "KUBEBUILDER_CONTROLPLANE_START_TIMEOUT": "2m"}

        def envtest() -> None:
            output = _run(example, [example / "envtest", "-test.v"], **variables)
            _require_ten("envtest", output.count("--- PASS"))

        return side_by_side(lambda: timed(lambda: _harness(example)), lambda: timed(envtest), ROUNDS)


def against_chainsaw(*flags: str) -> Pair:
    """From the first test's first step to the last test's last, since Chainsaw starts no cluster.

    So neither program's own start counts, nor the clean-up after its last test. Each keeps its default: Chainsaw runs
    a test on each core, and the harness runs one at a time.
    """
    variables = {
        "CHAINSAW": _find_chainsaw(),
        "CHAINSAW_FLAGS": " ".join([*flags, "--report-format=JSON", "--report-name=report"]),
    }
    with _built_example() as example:

        def chainsaw() -> float:
            _pytest(example, "test_chainsaw.py", **variables)
            tests = json.loads((example / "report.json").read_text())["tests"]
            _require_ten("Chainsaw", sum(test["status"] == "passed" for test in tests))
            began = min(datetime.fromisoformat(test["startTime"]) for test in tests)
            ended = max(datetime.fromisoformat(test["endTime"]) for test in tests)
            return (ended - began).total_seconds()

        return side_by_side(lambda: _harness(example), chainsaw, ROUNDS)


def _find_chainsaw() -> str:
    if installed := shutil.which("chainsaw"):
        return installed
    raise NotRun("chainsaw is not on PATH")


def _require_ten(program: str, passed: int) -> None:
    if passed != 10:
        raise RuntimeError(f"{program} passed {passed} tests, and not ten.")


@contextlib.contextmanager
def _built_example() -> Iterator[Path]:
    """A copy of the Go example, with its manager built."""
    if not shutil.which("go"):
        raise NotRun("Go is not on PATH")
    if subprocess.run([_ISOLATED, "true"], capture_output=True).returncode:
        raise NotRun("ci/isolated needs Linux's user namespaces")
    # Nothing can be fetched once the network is gone.
    programs = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl", "kustomize"]
    tools.find_all(programs, KUBERNETES)
    with tempfile.TemporaryDirectory() as scratch:
        example = Path(scratch, "example")
        shutil.copytree(ROOT / "examples/go-operator", example)
        _go(example, "build", "-o", "manager", "./cmd")
        yield example


def _go(example: Path, *words: str) -> None:
    subprocess.run(["go", *words], cwd=example, env=os.environ | {"CGO_ENABLED": "0"}, check=True)


def _harness(example: Path) -> float:
    """The seconds that the ten tests took, without the cluster's start and end."""
    _pytest(example, "test_ten.py")
    calls = json.loads((example / "calls.json").read_text())
    _require_ten("The harness", len(calls))
    return float(calls[-1]["stop"] - calls[0]["start"])


def _pytest(example: Path, file: str, **variables: str) -> None:
    command = [sys.executable, "-m", "pytest", f"--harness-kubernetes={KUBERNETES}", _PEERS / file]
    _run(example, command, MANAGER=str(example / "manager"), **variables)


def _run(example: Path, command: list[str | Path], **variables: str) -> str:
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | variables
    result = subprocess.run([_ISOLATED, *command], cwd=example, env=env, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{result.stdout}{result.stderr}")
    return result.stdout
