"""Controllers that use the network as the test tells them, through their own port 8080."""

import json
import sys
import urllib.request
from pathlib import Path

from harness import Release
from tests.support import puppet

FOLDER = Path(__file__).parent
ROOT = FOLDER.parents[2]


def in_python(manifests=(), **options):
    return Release([puppet.FOLDER, *manifests], command=[sys.executable, FOLDER / "main.py"], **options)


def in_go(**options):
    """A static binary, which is a child of the command."""
    return Release([puppet.FOLDER], command=["go", "run", FOLDER / "main.go"], env={"CGO_ENABLED": "0"}, **options)


def ask(controller, deed, *arguments):
    """What the deed gave, or the text of its error."""
    body = json.dumps([deed, *map(str, arguments)]).encode()
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        f"http://127.0.0.1:{controller.port(8080)}", body, timeout=30
    ) as reply:
        return json.load(reply)
