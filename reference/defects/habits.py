"""Bad habits that more than one defect has. Neither does harm until something else goes wrong."""

from reference.runtime.objects import Object, key_of, name_of
from reference.runtime.reconciler import Reconciler
from reference.runtime.resources import Resource


class Unowned(Reconciler):
    """Knows its children by their labels alone, so the garbage collector does not know them at all."""

    def as_child(self, owner: Object, obj: Object) -> Object:
        child = super().as_child(owner, obj)
        del child["metadata"]["ownerReferences"]
        return child

    async def children(self, resource: Resource, owner: Object) -> list[Object]:
        items, _ = await self.client.list(resource, key_of(owner).namespace, self.child_labels(owner))
        return items


def with_generated_name(obj: Object) -> Object:
    metadata = {key: value for key, value in obj["metadata"].items() if key != "name"}
    return {**obj, "metadata": {**metadata, "generateName": f"{name_of(obj)}-"}}
