"""What a pool and a node's agent tell each other, through the node's annotations."""

from dataclasses import dataclass
from typing import Self

from reference.runtime.conditions import is_true
from reference.runtime.objects import Object, annotations_of, name_of
from reference.runtime.resources import GROUP

POOL = f"{GROUP}/pool"
DESIRED = f"{GROUP}/desired"
CURRENT = f"{GROUP}/current"
STATE = f"{GROUP}/state"
REASON = f"{GROUP}/reason"


@dataclass(frozen=True)
class NodeState:
    name: str
    ready: bool
    pool: str | None
    desired: str | None
    current: str | None
    state: str | None

    @classmethod
    def of(cls, node: Object) -> Self:
        said = annotations_of(node).get
        ready = is_true(node.get("status", {}), "Ready")
        return cls(name_of(node), ready, said(POOL), said(DESIRED), said(CURRENT), said(STATE))

    @property
    def settled(self) -> bool:
        return self.current == self.desired and self.state == "Done"

    @property
    def available(self) -> bool:
        return self.ready and self.settled


def annotate(changes: dict[str, str | None]) -> Object:
    return {"metadata": {"annotations": changes}}
