"""What the harness adds to `kind create cluster` before the first test runs. The target is at most a half.

The baseline has the same image and nodes, and doesn't wait for them to be Ready. Ours is timed from the start
of pytest to the first line of a test, by when the nodes take pods and the garbage collector is at work.
"""

import argparse
import contextlib
import os
import secrets
import shlex
import statistics
import sys
import time
from pathlib import Path

import yaml

from harness.clusters.kind_config import stock_image
from harness.host import processes, tools
from harness.host.engine import PROVIDER, find_engine
from harness.host.ledger import Ledger

TARGET = 0.5
TEST = """
import pathlib, time

def test_first(kube):
    pathlib.Path("began").write_text(str(time.time()))
"""


def bare_kind(options: argparse.Namespace) -> float:
    with contextlib.closing(Ledger()) as ledger:
        config = yaml.safe_load(options.config.read_text()) if options.config else {}
        config |= {"kind": "Cluster", "apiVersion": "kind.x-k8s.io/v1alpha4"}
        config["nodes"] = [{"role": "control-plane"}, {"role": "worker"}]
        file = ledger.write_private("kind.yaml", yaml.safe_dump(config))
        kind, env = tools.find("kind", options.kubernetes), {PROVIDER: find_engine()}
        which = ["cluster", f"--name=bench-{secrets.token_hex(4)}", f"--kubeconfig={ledger.folder}/kubeconfig"]
        ledger.record_command([kind, "delete", *which], env)
        image = options.image or stock_image(options.kubernetes)
        began = time.time()
        create = [str(kind), "create", *which, f"--image={image}", f"--config={file}"]
        processes.run(ledger, create, env=os.environ | env, timeout=900)
        return time.time() - began


def with_harness(options: argparse.Namespace) -> float:
    with contextlib.closing(Ledger()) as ledger:
        folder = ledger.write_private("suite/test_first.py", TEST).parent
        flags = ["--harness-cluster=kind", f"--harness-kubernetes={options.kubernetes}"]
        began = time.time()
        processes.run(ledger, [sys.executable, "-m", "pytest", *flags], cwd=folder, timeout=900)
        return float((folder / "began").read_text()) - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kubernetes", default="1.34")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    shared = argparse.ArgumentParser(allow_abbrev=False)  # the baseline must use what pytest will
    shared.add_argument("--harness-node-image", dest="image")
    shared.add_argument("--harness-kind-config", dest="config", type=Path)
    shared.parse_known_args(shlex.split(os.environ.get("PYTEST_ADDOPTS", "")), options)

    added = []
    for _ in range(options.rounds):
        bare, ours = bare_kind(options), with_harness(options)
        added.append(ours / bare - 1)
        print(f"kind create {bare:.1f} s, pytest to the first test {ours:.1f} s: {added[-1]:+.0%}", flush=True)
    median = statistics.median(added)
    print(f"The harness adds {median:.0%} (target: at most {TARGET:.0%}): {'met' if median <= TARGET else 'MISSED'}")


if __name__ == "__main__":
    main()
