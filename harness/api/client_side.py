"""An apply for the objects that `kubectl apply` and Helm 3 take, and a server-side apply does not.

The server merges a list by its items' keys, so it refuses one with two items of a key, such as two `env` entries of
one name, although it stores such a list gladly. These objects are created or patched instead. What the last apply
had set is read from the managed fields, so an object may go from one way to the other.
"""

import re

from harness.api.client import MANAGER, Api, ApiError, Object

CLIENT_SIDE_MANAGER = f"{MANAGER}-client-side-apply"

# The server gives these no code or reason of their own.
_ONLY_SERVER_SIDE = re.compile(r'duplicate entries for key|associative list with keys|Invalid value: "null"')


def would_help(refusal: ApiError) -> bool:
    return bool(_ONLY_SERVER_SIDE.search(refusal.message))


async def apply(api: Api, collection: str, path: str, content: Object) -> tuple[int, bytes]:
    options = {"fieldManager": CLIENT_SIDE_MANAGER, "fieldValidation": "Strict"}
    try:
        stored = await api.request("GET", path)
    except ApiError as error:
        if error.code != 404:
            raise
        return await api.exchange("POST", collection, content, **options)
    patch = content
    for entry in stored["metadata"].get("managedFields", []):
        is_server_side = (entry.get("manager"), entry.get("operation")) == (MANAGER, "Apply")
        if entry.get("fieldsV1") and (is_server_side or entry.get("manager") == CLIENT_SIDE_MANAGER):
            patch = _removing(entry["fieldsV1"], stored, patch)
    return await api.exchange("PATCH", path, patch, **options)


def _removing(fields: Object, stored: Object, patch: Object) -> Object:
    """The merge patch, with a null for each of these managed fields that it doesn't set."""
    patch = dict(patch)
    for name, value in stored.items():
        if fields and f"f:{name}" not in fields:  # with no fields listed, the whole of it is managed
            continue
        inner = fields.get(f"f:{name}", {})
        is_shared = name in ("labels", "annotations")  # others add their own keys to these
        if is_shared and not inner:
            continue
        wanted = patch.get(name, {} if is_shared else None)
        if isinstance(wanted, dict) and isinstance(value, dict):
            wanted = _removing(inner, value, wanted)
        patch[name] = wanted
    return patch
