"""What the `cluster` fixture gives."""

import contextlib
import itertools
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from harness.api import manifests
from harness.api.client import Object
from harness.api.endpoint import official_client
from harness.arguments import require
from harness.clusters.running import RunningCluster
from harness.errors import HarnessError
from harness.host import processes, redaction
from harness.timeline.recording import Recording

__tracebackhide__ = True

_READING = ("get", "describe", "logs", "events", "explain", "top", "wait", "version", "api-resources", "api-versions")


class Cluster:
    def __init__(self, cluster: RunningCluster, recording: Recording, way_in: Callable[[], Path]) -> None:
        """`way_in` gives the kubeconfig through which a program's writes are recorded as the test's."""
        self._way_in = way_in
        self._cluster, self._recording = cluster, recording

    def __repr__(self) -> str:
        return f"<Cluster {self._cluster.settings.cluster} {self.version}>"

    @property
    def kubeconfig(self) -> Path:
        """An administrator's kubeconfig."""
        return self._cluster.backend.kubeconfig

    @property
    def version(self) -> str:
        """The API server's version, such as "1.34.3"."""
        return self._cluster.version

    @property
    def stand_in_image(self) -> str:
        """An image that turns Ready at once, runs until told and obeys the pod verbs, on every cluster."""
        return self._cluster.nodes.stand_in_image

    def tool(self, name: str) -> Path:
        """The path of a binary, such as "kubectl" or "kube-controller-manager"."""
        require("name", name, str)
        return self._cluster.tool(name)

    def client(self) -> Any:
        """An administrator's ApiClient of the official `kubernetes` package, for whatever handles don't do."""
        self._cluster.require_unguarded("cluster.client()", "kube.apply")
        self._cluster.ready()
        return official_client(self._way_in())

    def kubectl(self, *args: str | os.PathLike[str], input: str | bytes | None = None) -> str:
        """Run kubectl as an administrator and return its output. A failure raises HarnessError."""
        require("args", args, list[str | os.PathLike[str]], example='cluster.kubectl("get", "pods")')
        require("input", input, str | bytes | None)
        cluster, words = self._cluster, [os.fspath(arg) for arg in args]
        if not (words and words[0] in _READING):
            cluster.require_unguarded("kubectl", f"kube.apply, or a first word that is one of {', '.join(_READING)}")
        cluster.ready()
        env = processes.direct_environment() | {
            "KUBECONFIG": str(self._way_in()),
            "KUBECACHEDIR": str(cluster.ledger.folder / "kubectl-cache"),
            "KUBERC": "off",
        }
        _learn_secrets(words)
        given = input.encode() if isinstance(input, str) else input
        objects = _objects_given(words, given, cluster.settings.root)
        command: list[str | Path] = [self.tool("kubectl"), *words]
        step = self._recording.timeline.step(" ".join(["kubectl", *words[:3]]))
        with step, cluster.backend.add_ons.making_way_for(objects):
            return processes.run(cluster.ledger, command, env=env, cwd=cluster.settings.root, input=given)


def _objects_given(words: list[str], given: bytes | None, root: Path) -> list[Object]:
    """Those in kubectl's files and input, as far as they can be read. Reading a Secret is enough to redact it."""
    documents = []
    for flag, value in _flags(words):
        if flag in ("-f", "--filename"):
            with contextlib.suppress(HarnessError):
                documents += manifests.load(root / value)
    if given:
        with contextlib.suppress(HarnessError):
            documents += manifests.parse(given.decode(errors="replace"), "input")
    return [document.object for document in documents]


def _flags(words: list[str]) -> Iterator[tuple[str, str]]:
    """Each word with the next, where `--flag=value` counts as two."""
    parts = []
    for word in words:
        parts += word.split("=", 1) if word.startswith("-") else [word]
    return itertools.pairwise(parts)


def _learn_secrets(words: list[str]) -> None:
    """What kubectl is given may never be stored, and it quotes its input when it fails."""
    is_about_secrets = any(word.lower().partition("/")[0] in ("secret", "secrets") for word in words)
    for flag, value in _flags(words):
        if flag in ("--token", "--password", "--docker-password"):
            redaction.learn(value)
        elif flag == "--from-literal" and is_about_secrets:
            redaction.learn(value.split("=", 1)[-1])
        elif flag in ("-p", "--patch") and is_about_secrets:
            redaction.learn(value)
            with contextlib.suppress(ValueError):
                redaction.learn_secret(json.loads(value))
