"""A controller's leader locks: Leases, and the annotated ConfigMaps and Endpoints that came before them.

A holder's identity is the controller's own invention, so the holder is known by who wrote the lock last.
"""

import contextlib
import json

from harness.api.client import Api, ApiError, Object
from harness.api.noise import LOCK_ANNOTATION
from harness.controllers.install.rendered import Program, RenderedRelease

Locks = dict[str, int]  # the revision of a process's last write to each lock, by the lock's path


def may_elect(rendered: RenderedRelease, program: Program) -> bool:
    """An older controller needs no Leases, so its command counts too."""
    if any("leader" in word for word in program.command if word.startswith("-")):
        return True
    for document in rendered.documents:
        if document.object["kind"] in ("Role", "ClusterRole"):
            for rule in document.object.get("rules") or []:
                if {"leases", "*"} & set(rule.get("resources") or []):
                    return True
    return False


def holds_one(api: Api, locks: Locks) -> bool:
    for path, revision in list(locks.items()):
        lock = api.find(path)
        if lock and lock["metadata"]["resourceVersion"] == str(revision) and _record(lock).get("holderIdentity"):
            return True
    return False


def vacate(api: Api, locks: Locks, namespace: str) -> None:
    """Give up the locks of a process that has ended, as a clean exit would have.

    One that anyone has changed since is left alone, and so is one in another namespace than its own or the usual
    ones, which may be the controller's subject and not its lock.
    """
    while locks:
        path, revision = locks.popitem()
        lock = api.find(path)
        if not lock or lock["metadata"]["namespace"] not in (namespace, "default", "kube-system"):
            continue
        patch: Object = {"metadata": {"resourceVersion": str(revision)}}
        if lock["kind"] == "Lease":
            patch["spec"] = {"holderIdentity": ""}
        elif _record(lock):
            vacant = _record(lock) | {"holderIdentity": "", "leaseDurationSeconds": 1}
            patch["metadata"]["annotations"] = {LOCK_ANNOTATION: json.dumps(vacant)}
        with contextlib.suppress(ApiError):
            api.call("PATCH", path, patch)


def _record(lock: Object) -> Object:
    if lock["kind"] == "Lease":
        return lock.get("spec") or {}
    try:
        record = json.loads((lock["metadata"].get("annotations") or {}).get(LOCK_ANNOTATION, "{}"))
    except ValueError:
        return {}
    return record if isinstance(record, dict) else {}
