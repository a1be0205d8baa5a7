"""What somebody at the debugger's prompt needs in order to look around from another terminal."""

import shlex

from harness.leases.lease import Lease


def directions(lease: Lease) -> str:
    lines = [
        "The cluster stays up until you leave the debugger. In another terminal:",
        f"  export KUBECONFIG={shlex.quote(str(lease.cluster.kubeconfig))}",
        f"  kubectl --namespace={lease.scene.namespace} get all",
    ]
    if lease.controller:
        state = "is running" if lease.supervisor.is_running else "is down"
        lines.append(f"The controller {state}. For its log, in the test's frame: print(controller.logs())")
    return "\n".join(["", *lines])
