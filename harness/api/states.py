"""The state that an object's status tells of: its phase, and whether each of its conditions holds."""

from harness.api.client import Object

_ENDINGS = {"Succeeded", "Complete", "Completed", "Failed", "Finished"}


def state_in(content: Object, *, with_reasons: bool = False) -> dict[str, str]:
    """As in {"phase": "Running", "condition Ready": "True"}. The content may be an object, or a merge patch of one."""
    status = content.get("status")
    if not isinstance(status, dict):
        return {}
    state = {field: status[field] for field in ("phase", "state") if isinstance(status.get(field), str)}
    conditions = status.get("conditions")
    for condition in conditions if isinstance(conditions, list) else []:
        if isinstance(condition, dict) and "type" in condition:
            reason = f" ({condition['reason']})" if with_reasons and condition.get("reason") else ""
            state[f"condition {condition['type']}"] = f"{condition.get('status')}{reason}"
    return state


def has_finished(content: Object) -> bool:
    """As Jobs and pods say it. A rollout is Completed too, but has a phase that says more."""
    state = state_in(content)
    if "phase" in state or "state" in state:
        return bool(_ENDINGS & {state.get("phase"), state.get("state")})
    return any(state.get(f"condition {ending}") == "True" for ending in _ENDINGS)
