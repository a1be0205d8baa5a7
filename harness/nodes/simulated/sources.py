"""The Secrets, ConfigMaps and claims that simulated pods require, as the nodes know them."""

from harness.api.client import Api, ApiError, Object
from harness.nodes.needs import CLAIM, CONFIG_MAP, SECRET, Need
from harness.timeline.entries import Version

_KINDS = (SECRET, CONFIG_MAP, CLAIM)


class Sources:
    """A cache that the recorder's watches fill."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._latest: dict[tuple[str, str, str], Version] = {}

    def see(self, version: Version) -> bool:
        """Returns whether a pod could require this object."""
        if version.resource.group or version.resource.kind not in _KINDS:
            return False
        key = version.resource.kind, version.namespace, version.name
        if not version.deleted:
            self._latest[key] = version
        elif key in self._latest and self._latest[key].uid == version.uid:
            del self._latest[key]
        return True

    async def lacking(self, namespace: str, needs: list[Need], lacked_before: list[Need]) -> list[Need]:
        """The server is asked before a need first counts as unmet, since one watch may lag behind another."""
        lacking = []
        for need in needs:
            cached = self._latest.get((need.kind, namespace, need.name))
            if cached and need.is_met_by(cached.object):
                continue
            if need in lacked_before or not need.is_met_by(await self._read(namespace, need)):
                lacking.append(need)
        return lacking

    async def _read(self, namespace: str, need: Need) -> Object | None:
        try:
            return await self._api.request("GET", f"/api/v1/namespaces/{namespace}/{need.kind.lower()}s/{need.name}")
        except ApiError:
            return None  # if it is there after all, the watch will bring it
