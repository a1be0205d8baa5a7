"""The agent that would run on each node. It only pretends to apply a config, and changes nothing on any host.

It reports Working, takes the config's `applySeconds`, and then reports Done, or Degraded if a file's path
is not absolute. It retries a bad config for ever, until the pool asks for another.
"""

import time
from typing import NamedTuple

from reference.apis.nodes import CURRENT, REASON, STATE, NodeState, annotate
from reference.runtime.client import Client
from reference.runtime.errors import ApiError
from reference.runtime.informer import Informers
from reference.runtime.objects import Key, Object, key_of
from reference.runtime.reconciler import Reconciler
from reference.runtime.resources import NODE_CONFIGS, NODES

RETRY_SECONDS = 0.3


class Stage(NamedTuple):
    node: NodeState
    began: float


class NodeAgent(Reconciler):
    resource = NODES

    def __init__(self, client: Client, informers: Informers) -> None:
        super().__init__(client, informers)
        self._stages: dict[Key, Stage] = {}  # Lost in a restart, which only starts the stage again.

    def inputs(self, obj: Object) -> object:
        return NodeState.of(obj)

    async def reconcile(self, obj: Object) -> None:
        key, node = key_of(obj), NodeState.of(obj)
        if node.desired is None or node.settled or not node.ready:  # A node that is down has no agent.
            self._stages.pop(key, None)
        elif node.state == "Working":
            await self._apply(obj, node, node.desired)
        elif node.state != "Degraded" or self._has_lasted(key, node, RETRY_SECONDS):
            await self._report(obj, {STATE: "Working", REASON: None})

    async def _apply(self, obj: Object, node: NodeState, desired: str) -> None:
        config = await self.client.get(NODE_CONFIGS, Key("", desired))
        if config is None:
            raise ApiError(404, f"NodeConfig {desired} is missing")
        if not self._has_lasted(key_of(obj), node, config["spec"].get("applySeconds", 0)):
            return
        if bad := [path for path in config["spec"].get("files", {}) if not path.startswith("/")]:
            await self._report(obj, {STATE: "Degraded", REASON: f"not an absolute path: {bad[0]}"})
        else:
            await self._report(obj, {STATE: "Done", CURRENT: desired})

    async def _report(self, obj: Object, changes: dict[str, str | None]) -> None:
        await self.client.patch(NODES, obj, annotate(changes))

    def _has_lasted(self, key: Key, node: NodeState, seconds: float) -> bool:
        """Whether the node has been as it is for that long. If not, looks again when it will have been."""
        now = time.monotonic()
        if key not in self._stages or self._stages[key].node != node:
            self._stages[key] = Stage(node, now)
        remaining = self._stages[key].began + seconds - now
        if remaining > 0:
            self.queue.add_after(key, remaining)
        return remaining <= 0
