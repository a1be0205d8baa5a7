"""NodePool: merges NodeConfigs into a target named by its content, and moves nodes there a few at a time.

The annotations that it puts on nodes are no objects for the garbage collector to find, so a finalizer holds
the pool until it has taken them off.
"""

import time

from reference.apis.nodes import CURRENT, DESIRED, POOL, REASON, STATE, NodeState, annotate
from reference.runtime.conditions import set_condition
from reference.runtime.objects import Object, digest, has_labels, is_deleting, labels_of, name_of, status_of
from reference.runtime.reconciler import Reconciler
from reference.runtime.resources import GROUP, NODE_CONFIGS, NODE_POOLS, NODES

FINALIZER = f"{GROUP}/release-nodes"


class NodePools(Reconciler):
    resource = NODE_POOLS

    def subscribe(self) -> None:
        self.watch(NODES, lambda node: (NodeState.of(node), labels_of(node)), lambda _: self.known_keys())
        self.watch(NODE_CONFIGS, lambda each: (self.inputs(each), labels_of(each)), lambda _: self.known_keys())

    async def reconcile(self, pool: Object) -> None:
        if FINALIZER not in _finalizers(pool):
            pool = await self.add_finalizer(pool)

        sources = await self._sources(pool)
        content = merge([source["spec"] for source in sources])
        target = f"rendered-{name_of(pool)}-{digest(content)}"
        rendered = await self.children(NODE_CONFIGS, pool)
        if target not in map(name_of, rendered):
            await self.create_child(NODE_CONFIGS, pool, {"metadata": {"name": target}, "spec": content})

        members = await self._members(pool)
        nodes = [NodeState.of(node) for node in members.values()]
        status = {**self._next_status(pool, nodes, target), "configs": list(map(name_of, sources))}
        await self.write_status(pool, status)

        budget = max_unavailable(pool["spec"]["maxUnavailable"], len(nodes))
        for node in self.to_retarget(nodes, target, budget):
            await self.client.patch(NODES, members[node.name], annotate({POOL: name_of(pool), DESIRED: target}))

        in_use = {target, *(node.current for node in nodes), *(node.desired for node in nodes)}
        for config in rendered:
            if name_of(config) not in in_use and not is_deleting(config):
                await self.client.delete(NODE_CONFIGS, config)

    async def finalize(self, pool: Object) -> None:
        if FINALIZER in _finalizers(pool):
            await self._members(pool)
            others = [each for each in _finalizers(pool) if each != FINALIZER]
            await self.client.patch(NODE_POOLS, pool, {"metadata": {"finalizers": others}})

    async def add_finalizer(self, pool: Object) -> Object:
        """A merge patch replaces the whole list, so it must be refused if the pool has changed."""
        finalizers = [*_finalizers(pool), FINALIZER]
        return await self.client.patch(NODE_POOLS, pool, {"metadata": {"finalizers": finalizers}})

    def is_updated(self, node: NodeState, target: str) -> bool:
        """`current` alone is not enough: a node that fails on a new config still has the old one there."""
        return node.settled and node.current == target

    def count_unavailable(self, nodes: list[NodeState], target: str) -> int:
        return sum(not node.available for node in nodes)

    def to_retarget(self, nodes: list[NodeState], target: str, budget: int) -> list[NodeState]:
        """A node that is already unavailable costs nothing, or a bad config would block its own rollback."""
        behind = [node for node in nodes if node.desired != target and not self.is_updated(node, target)]
        spare = max(budget - self.count_unavailable(nodes, target), 0)
        return [node for node in behind if not node.available] + [n for n in behind if n.available][:spare]

    async def _sources(self, pool: Object) -> list[Object]:
        configs, _ = await self.client.list(NODE_CONFIGS, labels=pool["spec"]["configSelector"])
        sources = [each for each in configs if NODE_POOLS.label not in labels_of(each) and not is_deleting(each)]
        return sorted(sources, key=name_of)

    async def _members(self, pool: Object) -> dict[str, Object]:
        """The pool's nodes, having let go of those that left it. Of two pools, the first keeps a node."""
        members = {}
        nodes, _ = await self.client.list(NODES)
        for node in sorted(nodes, key=name_of):
            holder = NodeState.of(node).pool
            selected = has_labels(node, pool["spec"]["nodeSelector"]) and not is_deleting(pool)
            if selected and holder in (None, name_of(pool)):
                members[name_of(node)] = node
            elif holder == name_of(pool):
                cleared = annotate(dict.fromkeys((POOL, DESIRED, CURRENT, STATE, REASON)))
                await self.client.patch(NODES, node, cleared)
        return members

    def _next_status(self, pool: Object, nodes: list[NodeState], target: str) -> Object:
        status, now = status_of(pool), time.time()
        updated = sum(self.is_updated(node, target) for node in nodes)
        degraded = sum(node.state == "Degraded" for node in nodes)
        unavailable = sum(not node.available for node in nodes)
        status.update(target=target, nodes=len(nodes), updated=updated, degraded=degraded, unavailable=unavailable)
        done = updated == len(nodes)
        set_condition(status, "Updated", done, "AllNodesUpdated" if done else "NodesBehind", now)
        set_condition(status, "Degraded", degraded > 0, "ConfigFailed" if degraded else "NoFailures", now)
        return status


def merge(specs: list[Object]) -> Object:
    """Where two configs give the same file, the later one wins."""
    return {
        "files": {path: text for spec in specs for path, text in spec.get("files", {}).items()},
        "applySeconds": max((spec.get("applySeconds", 0) for spec in specs), default=0),
    }


def max_unavailable(setting: int | str, nodes: int) -> int:
    """A percentage is rounded down. Zero is taken as one, or nothing could ever be updated."""
    count = setting if isinstance(setting, int) else int(setting.removesuffix("%")) * nodes // 100
    return max(count, 1)


def _finalizers(pool: Object) -> list[str]:
    return pool["metadata"].get("finalizers") or []
