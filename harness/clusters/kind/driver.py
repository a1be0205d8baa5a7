"""Usage: python -m harness.clusters.kind.driver NAME IMAGE KIND KUBECTL

Creates a cluster from kind.yaml in the working folder, through pytest-kind. That library prints, writes into
the working folder and has no timeouts, so it gets a process of its own, in a folder of ours.
"""

import subprocess
import sys
from pathlib import Path

from pytest_kind import KindCluster

if __name__ == "__main__":
    name, image, kind, kubectl = sys.argv[1:]
    cluster = KindCluster(name, Path("kubeconfig").absolute(), image, Path(kind), Path(kubectl))
    try:
        cluster.create("kind.yaml")
    except subprocess.CalledProcessError as error:  # kind has said why
        sys.exit(error.returncode)
