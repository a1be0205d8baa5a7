"""Usage: python -m harness.clusters.kind.driver NAME IMAGE KIND KUBECTL

Creates a cluster from kind.yaml in the working folder, through pytest-kind. That library prints, writes into
the working folder and has no timeouts, so it gets a process of its own, in a folder of ours.
"""

import subprocess
import sys
from pathlib import Path
from unittest import mock

from pytest_kind import KindCluster

if __name__ == "__main__":
    name, image, kind, kubectl = sys.argv[1:]
    cluster = KindCluster(name, Path("kubeconfig").absolute(), image, Path(kind), Path(kubectl))
    try:
        # It would first run `kind get clusters`, which fails with Podman 6 before kind 0.33. Our name is a new one.
        with mock.patch("subprocess.check_output", return_value=""):
            cluster.create("kind.yaml")
    except subprocess.CalledProcessError as error:  # kind has said why
        sys.exit(error.returncode)
