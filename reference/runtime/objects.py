"""Objects are plain dicts, as the API spells them. These read the parts that all kinds share."""

import copy
import hashlib
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

Object = dict[str, Any]


class Key(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


def key_of(obj: Object) -> Key:
    return Key(obj["metadata"].get("namespace", ""), name_of(obj))


def name_of(obj: Object) -> str:
    return str(obj["metadata"]["name"])


def uid_of(obj: Object) -> str:
    return str(obj["metadata"]["uid"])


def labels_of(obj: Object) -> dict[str, str]:
    return obj["metadata"].get("labels") or {}


def annotations_of(obj: Object) -> dict[str, str]:
    return obj["metadata"].get("annotations") or {}


def status_of(obj: Object) -> Object:
    """A copy to build the next status on, so that what other writers put there is kept."""
    return copy.deepcopy(obj.get("status") or {})


def is_deleting(obj: Object) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def is_owned_by(obj: Object, owner: Object) -> bool:
    return any(ref["uid"] == uid_of(owner) for ref in obj["metadata"].get("ownerReferences", []))


def has_labels(obj: Object, labels: Mapping[str, str]) -> bool:
    return labels.items() <= labels_of(obj).items()


def digest(content: object) -> str:
    """A short name for some content, the same in every process."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:10]
