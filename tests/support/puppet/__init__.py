import json
import sys
from pathlib import Path

from harness import Release
from tests.support.puppet.main import Client

__all__ = ["FOLDER", "PUPPET", "Client", "about"]

FOLDER = Path(__file__).parent
PUPPET = Release([FOLDER], command=[sys.executable, FOLDER / "main.py"])


def about(kube):
    """What the running puppet said of itself."""
    return json.loads(kube.get("ConfigMap", "puppet", namespace="default").read()["data"]["about"])
