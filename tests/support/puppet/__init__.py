import json
import sys
from pathlib import Path

from harness import Release
from tests.support.puppet.main import Client

__all__ = ["FOLDER", "PUPPET", "Client", "about", "sent"]

FOLDER = Path(__file__).parent
PUPPET = Release([FOLDER], command=[sys.executable, FOLDER / "main.py"])


def about(kube):
    """What the running puppet said of itself."""
    return json.loads(kube.get("ConfigMap", "puppet", namespace="default").read()["data"]["about"])


def sent(controller, on):
    """The requests that the test sent as the puppet. Its own note is among its requests only when it is new."""
    return [each for each in controller.requests(on) if each.name != "puppet"]
