"""The list of what a run has made on an existing cluster, and its removal.

A path is listed before its object is created, and its UID after. An object is removed only if it has that UID
or the run's label, so a namesake of somebody else's is safe. The ledger runs this module to do the removal,
which makes an orderly end and a crash one and the same path.
"""

import asyncio
import contextlib
import json
import re
import secrets
import sys
import time
from pathlib import Path

from harness.api.client import Api, ApiError, Object
from harness.api.discovery import Discovery
from harness.api.endpoint import Endpoint
from harness.errors import HarnessError
from harness.host import loop
from harness.host.ledger import Ledger

FORMAT_VERSION = 1
RUN_LABEL = "kube-harness/run"

_FILE = "claims.jsonl"
_FINALIZER_PATIENCE = 5
_PATIENCE, _PATIENCE_AGAIN, _ANSWER_PATIENCE = 90, 15, 5
_AT_ONCE = 16
_KUBERNETES_OWN = re.compile(r"(.*\.)?(kubernetes|k8s)\.io(/.*)?|foregroundDeletion|orphan")


class Inventory:
    def __init__(self, ledger: Ledger, kubeconfig: Path) -> None:
        self.run = secrets.token_hex(6)
        self._file = ledger.write_private(_FILE, json.dumps({"version": FORMAT_VERSION, "run": self.run}) + "\n")
        ledger.record_command([sys.executable, "-P", "-m", __name__, self._file, kubeconfig])

    def add(self, path: str, uid: str = "") -> None:
        with self._file.open("a") as file:
            file.write(json.dumps({"path": path, "uid": uid}) + "\n")


def unforceable(content: Object) -> list[str]:
    """The finalizers that are never taken off. Behind Kubernetes' own may be a real disk or load balancer."""
    return [name for name in content["metadata"].get("finalizers") or [] if _KUBERNETES_OWN.fullmatch(name)]


class _Removal:
    def __init__(self, api: Api, run: str, claims: list[Object]) -> None:
        self._api, self._run = api, run
        self._uids = {claim["uid"] for claim in claims}
        self._paths = list(dict.fromkeys(claim["path"] for claim in reversed(claims)))
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._began = time.monotonic()

    async def carry_out(self, patience: float) -> None:
        try:
            await asyncio.wait_for(self._api.exchange("GET", "/version"), _ANSWER_PATIENCE)
        except TimeoutError:
            raise HarnessError(f"{self._api.endpoint.url} does not answer.") from None
        while True:
            causes = await asyncio.gather(*map(self._press, self._paths))
            left = {path: cause for path, cause in zip(self._paths, causes, strict=True) if cause}
            if not left:
                return
            if time.monotonic() - self._began > patience:
                listed = "".join(f"\n  {path}: {cause}" for path, cause in left.items())
                raise HarnessError(f"These are still on {self._api.endpoint.url}:{listed}")
            self._paths = list(left)
            await asyncio.sleep(0.25)

    async def _press(self, path: str) -> str:
        """Take one step toward an object's removal. Returns why it is still there, or nothing."""
        async with self._turns:
            try:
                content = await self._api.request("GET", path)
                meta = content["metadata"]
                if meta["uid"] not in self._uids and meta.get("labels", {}).get(RUN_LABEL) != self._run:
                    return ""
                if "deletionTimestamp" not in meta:
                    options = {"preconditions": {"uid": meta["uid"]}, "propagationPolicy": "Background"}
                    await self._api.exchange("DELETE", path, options)
                elif time.monotonic() - self._began > _FINALIZER_PATIENCE:
                    await self._force(path, content)
            except ApiError as error:
                return "" if error.code == 404 else str(error)
        return "; ".join(_complaints(content).values()) or f"held by {', '.join(meta.get('finalizers', ['deletion']))}"

    async def _force(self, path: str, content: Object) -> None:
        """The controller that would have taken its finalizers off has ended."""
        meta = content["metadata"]
        if (staying := unforceable(content)) != meta.get("finalizers", []):
            patch = {"metadata": {"resourceVersion": meta["resourceVersion"], "finalizers": staying}}
            await self._api.exchange("PATCH", path, patch)
        if content.get("kind") == "Namespace" and "NamespaceFinalizersRemaining" in _complaints(content):
            discovery = Discovery(self._api)
            await discovery.refresh()
            for kind in (each for each in discovery.preferred() if each.namespaced and "list" in each.verbs):
                with contextlib.suppress(ApiError):
                    for item in (await self._api.request("GET", kind.path(meta["name"])))["items"] or []:
                        await self._force(kind.path(meta["name"], item["metadata"]["name"]), item)


def _complaints(content: Object) -> dict[str, str]:
    conditions = content["status"].get("conditions", []) if content.get("kind") == "Namespace" else []
    return {each["type"]: each["message"] for each in conditions if each["status"] == "True"}


def _remove(file: Path, kubeconfig: Path) -> None:
    header, *claims = map(json.loads, file.read_text().split("\n")[:-1])  # a crash may have cut the last line
    if header["version"] > FORMAT_VERSION:
        raise HarnessError(f"A newer kube-harness wrote {file}. Use that one.")
    if claims:
        tried = file.with_suffix(".tried")  # each later run tries again, and must not be held up for long
        patience = _PATIENCE_AGAIN if tried.exists() else _PATIENCE
        tried.touch()
        with contextlib.closing(Api(Endpoint.from_kubeconfig(kubeconfig))) as api:
            loop.run(_Removal(api, header["run"], claims).carry_out(patience))


if __name__ == "__main__":
    try:
        _remove(*map(Path, sys.argv[1:]))
    except HarnessError as failure:
        sys.exit(str(failure))
