"""Whether a status answers the object's present spec, as far as `observedGeneration` tells."""

from harness.api.client import Object
from harness.timeline.patterns import mismatches


def staleness(content: Object, pattern: Object | None = None) -> str:
    """Why the status, or the conditions that a pattern matches, are about an older spec. Empty if they aren't."""
    status, generation = content.get("status"), content["metadata"].get("generation", 0)
    if not isinstance(status, dict) or (pattern is not None and "status" not in pattern):
        return ""
    conditions = status["conditions"] if isinstance(status.get("conditions"), list) else []
    # With none of its own, a status is as new as its newest condition.
    reports = conditions if conditions and "observedGeneration" not in status else [status]
    if (newest := max(_observed(each, generation) for each in reports)) < generation:
        return f"the status is stale: observedGeneration is {newest}, generation is {generation}"
    fresh = [each for each in conditions if _observed(each, generation) >= generation]
    if pattern and len(fresh) < len(conditions):
        without_stale = content | {"status": status | {"conditions": fresh}}
        if mismatches(pattern, without_stale) and not mismatches(pattern, content):
            return f"the condition is stale: its observedGeneration is behind generation {generation}"
    return ""


def _observed(report: object, default: int) -> int:
    observed = str(report.get("observedGeneration")) if isinstance(report, dict) else ""  # some write a string
    return int(observed) if observed.isdigit() else default
