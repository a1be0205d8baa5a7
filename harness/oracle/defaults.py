"""A default that the server filled in for an earlier spec, and does not fill in again."""

from collections.abc import Iterator
from typing import Any

from harness.api.client import Object
from harness.oracle.snapshot import Shared, Snapshot
from harness.oracle.trees import UnlikeField


def is_pull_policy_of_an_earlier_image(holder: Shared, mismatch: UnlikeField, before: Snapshot) -> bool:
    """Each side has just what the server gives its image. A policy that somebody asked for is not such a one."""

    def has_by_default(content: Object, policy: str) -> bool:
        for container in _containers_in(content):
            is_the_one = mismatch.path.endswith(f"[{container.get('name')}].imagePullPolicy")
            if is_the_one and _pull_policy_for(str(container["image"])) == policy:
                return True
        return False

    return has_by_default(holder.content, mismatch.wanted) and any(
        has_by_default(each.content, mismatch.found) for each in before.live if each.kind == holder.kind
    )


def _pull_policy_for(image: str) -> str:
    name, _, digest = image.rpartition("/")[2].partition("@")
    tag = name.partition(":")[2]
    return "Always" if tag == "latest" or not (tag or digest) else "IfNotPresent"


def _containers_in(value: Any) -> Iterator[Object]:
    if isinstance(value, dict) and "image" in value and "imagePullPolicy" in value:
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _containers_in(part)
