"""The part of a kind that one watch covers."""

from typing import NamedTuple

from harness.api.discovery import Resource
from harness.timeline.entries import Request, Version


class Selection(NamedTuple):
    """All of a kind, or what one namespace has of it, or one object."""

    resource: Resource
    namespace: str = ""
    name: str = ""

    @property
    def path(self) -> str:
        return self.resource.path(self.namespace)

    @property
    def selector(self) -> dict[str, str]:
        return {"fieldSelector": f"metadata.name={self.name}"} if self.name else {}

    def holds(self, member: Version | Request) -> bool:
        return self.namespace in ("", member.namespace) and self.name in ("", member.name)
