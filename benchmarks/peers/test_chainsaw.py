"""Lends Chainsaw the harness's cluster and the running controller. It talks straight to the API server."""

import os
import subprocess
from pathlib import Path


def test_chainsaw(cluster, controller):
    suite = Path(__file__).parent / "chainsaw"
    path = f"{Path(cluster.tool('kubectl')).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"KUBECONFIG": str(cluster.kubeconfig), "PATH": path}
    subprocess.run([os.environ["CHAINSAW"], "test", suite, *os.environ["CHAINSAW_FLAGS"].split()], env=env, check=True)
