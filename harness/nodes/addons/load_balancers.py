"""Gives each Service of type LoadBalancer an address, as a cloud would. Nothing outside the cluster listens there."""

import ipaddress

from harness.api.discovery import Resource
from harness.nodes.addons.add_on import AddOn
from harness.timeline.entries import Version
from harness.timeline.recorder import Recorder

_SERVICES = Resource("", "v1", "services", "Service", namespaced=True)
# Set aside for documentation (RFC 5737), so no real host answers there.
_RANGES = [ipaddress.ip_network(each) for each in ("203.0.113.0/24", "198.51.100.0/24", "192.0.2.0/24")]


class LoadBalancers(AddOn):
    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder, _SERVICES)
        self._given: dict[str, str] = {}  # by the Service's UID

    async def _reconcile(self, version: Version) -> None:
        service = version.object
        spec = service["spec"]
        # A class names another implementation. The API server clears the status when the type changes.
        if version.deleted or spec.get("type") != "LoadBalancer" or spec.get("loadBalancerClass"):
            self._given.pop(version.uid, None)
            return
        shown = service["status"].get("loadBalancer", {}).get("ingress")
        if shown and shown[0].get("ip") != self._given.get(version.uid, ""):
            return  # somebody else has given it one
        address = spec.get("loadBalancerIP") or self._given.get(version.uid) or self._free_address()
        if address and not (shown and shown[0]["ip"] == address):
            await self._patch(version, {"status": {"loadBalancer": {"ingress": [{"ip": address}]}}}, "status")
            self._given[version.uid] = address

    def _free_address(self) -> str | None:
        taken = set(self._given.values())
        for service in self._recorder.timeline.live(_SERVICES):
            for ingress in service.object["status"].get("loadBalancer", {}).get("ingress", []):
                taken.add(ingress.get("ip"))
        for network in _RANGES:
            for address in map(str, network.hosts()):
                if address not in taken:
                    return address
        return None
