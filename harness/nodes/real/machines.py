"""kind's nodes as machines: what can be done to them, and to their containers, behind Kubernetes' back."""

import contextlib
import secrets
import socket
from collections.abc import Iterator
from dataclasses import dataclass

from harness.errors import HarnessError
from harness.host.engine import Engine
from harness.host.ports import LOOPBACK

_RUNC = "runc --root /run/containerd/runc/k8s.io"
_SIGNAL = f"""
filter='labels."io.cri-containerd.kind"==container,labels."io.kubernetes.'"$1"'"=="'"$2"'"'
for id in $(ctr -n k8s.io containers list --quiet "$filter"); do
    {_RUNC} kill "$id" "$3" || true  # the list has those that have ended, too
done
"""
# Under a new name the kubelet starts it at once. A namesake of a pod that is still ending has to wait 10 to 15 s.
_START_COMPONENT = r"""
sed -i "s/^  name: $1.*/  name: $1-$2/" "/kind/$1.yaml"
mv "/kind/$1.yaml" /etc/kubernetes/manifests/
"""
# On cgroup v2 the kubelet has the kernel kill all of a container's processes at once. The runtime may then hear of the
# exit first, and report `Error`. With this, only the process that took the memory is killed.
_SPARE_THE_PARENT = f"""
pid=$({_RUNC} state "${{1#*://}}" | sed -n 's/.*"pid": *\\([0-9]*\\).*/\\1/p')
setting=/sys/fs/cgroup$(sed -n 's/^0:://p' "/proc/$pid/cgroup")/memory.oom.group
[ ! -e "$setting" ] || echo 0 >"$setting"
"""
_HOST_NAMES = ("host.docker.internal", "host.containers.internal")


@dataclass(frozen=True)
class WayHome:
    """How nodes and pods reach a server of ours: it listens on one address, and they dial another."""

    listen: str = LOOPBACK
    dial: str = LOOPBACK


@dataclass(frozen=True)
class Machines:
    """A node's name is also its container's."""

    engine: Engine
    control_plane: str
    workers: tuple[str, ...]

    def freeze(self, node: str) -> None:
        # Stopping the container instead would let it come back at another address.
        self.engine.run("pause", node)

    def thaw(self, node: str) -> None:
        self.engine.run("unpause", node)

    def restart_kubelet(self, node: str) -> None:
        self.engine.shell(node, "systemctl restart kubelet")

    def signal_pod(self, node: str, uid: str, signal: str) -> None:
        """Signal the first process of each of a pod's containers."""
        self.engine.shell(node, _SIGNAL, "pod.uid", uid, signal)

    def limit_memory(self, node: str, container_id: str, limit: str) -> None:
        # Swap is limited too, where the kernel counts it.
        update = f'{_RUNC} update --memory "$2"'
        script = f'{update} --memory-swap "$2" "${{1#*://}}" || {update} "${{1#*://}}"'
        self.engine.shell(node, script + _SPARE_THE_PARENT, container_id, limit)

    def stop_component(self, name: str) -> None:
        """Kill a part of the control plane, and keep the kubelet from restarting it."""
        script = f'mv "/etc/kubernetes/manifests/$2.yaml" /kind/ {_SIGNAL}'
        self.engine.shell(self.control_plane, script, "container.name", name, "KILL")

    def start_component(self, name: str) -> None:
        self.engine.shell(self.control_plane, _START_COMPONENT, name, secrets.token_hex(4))

    def way_home(self) -> WayHome:
        """The narrowest address that a node really reaches: never one that the outside world can."""
        tried = []
        for way in self._ways():
            if self._leads_here(way):
                return way
            tried.append(way.dial)
        raise HarnessError(
            f"kind's nodes cannot connect to this machine (tried {', '.join(tried)}). Let the firewall accept "
            f"connections from the `kind` network, and use a {self.engine.program} that is local and not "
            "rootless. Or use --harness-cluster=embedded."
        )

    def _ways(self) -> Iterator[WayHome]:
        # On Linux, this machine is the nodes' gateway.
        for gateway in self.engine.shell(self.control_plane, "ip -4 route show default").split()[2:3]:
            yield WayHome(gateway, gateway)
        # An engine in a virtual machine has a name that leads to the host's loopback.
        for name in _HOST_NAMES:
            for address in self.engine.shell(self.control_plane, 'getent ahostsv4 "$1" || true', name).split()[:1]:
                yield WayHome(LOOPBACK, address)

    def _leads_here(self, way: WayHome) -> bool:
        with contextlib.suppress(OSError, HarnessError), socket.create_server((way.listen, 0)) as server:
            target = f"/dev/tcp/{way.dial}/{server.getsockname()[1]}"
            self.engine.shell(self.control_plane, 'timeout 5 bash -c \': >"$0"\' "$1"', target)
            server.settimeout(5)
            server.accept()[0].close()
            return True
        return False
