"""What somebody at the debugger's prompt needs in order to look around from another terminal."""

import shlex

from harness.run.testrun import TestRun


def directions(test_run: TestRun) -> str:
    lines = [
        "The cluster stays up until you leave the debugger. In another terminal:",
        f"  export KUBECONFIG={shlex.quote(str(test_run.public_cluster.kubeconfig))}",
        f"  kubectl --namespace={test_run.recording.namespace} get all",
    ]
    if test_run.controller:
        state = "is running" if test_run.supervisor.is_running else "is down"
        lines.append(f"The controller {state}. For its log, in the test's frame: print(controller.logs())")
    return "\n".join(["", *lines])
