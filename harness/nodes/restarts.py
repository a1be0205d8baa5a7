"""Whether a container that has exited is started again."""

from harness.api.client import Object

RESTART, RESTART_ALL = "Restart", "RestartAllContainers"


def restart_action(container: Object, pod_policy: str, code: int, *, is_init: bool = False) -> str | None:
    """Its first rule that matches decides, then its own policy, and then the pod's.

    A server that lacks the feature stores no rules, so no version need be asked for.
    """
    for rule in container.get("restartPolicyRules", []):
        codes = rule["exitCodes"]
        if (code in codes.get("values", [])) == (codes["operator"] == "In"):
            has_done_its_work = is_init and not code and container["restartPolicy"] != "Always"
            return None if has_done_its_work and rule["action"] == RESTART else str(rule["action"])
    if is_init and pod_policy == "Always":
        pod_policy = "OnFailure"
    policy = container.get("restartPolicy", pod_policy)
    return RESTART if policy == "Always" or (policy == "OnFailure" and code) else None
