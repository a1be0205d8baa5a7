"""The edits that `explore` makes of a sample. Nothing here talks to a cluster."""

from harness.search.edits.combining import Stories, applied, are_independent, batches, merged, stories, with_switches_on
from harness.search.edits.planning import REFUSED, STOPS_PODS, SWITCHES_OFF, PlannedEdit, plan
from harness.search.edits.repairing import accepted, repaired
from harness.search.edits.shapes import KubernetesTypes, schema_for

__all__ = [
    "REFUSED",
    "STOPS_PODS",
    "SWITCHES_OFF",
    "KubernetesTypes",
    "PlannedEdit",
    "Stories",
    "accepted",
    "applied",
    "are_independent",
    "batches",
    "merged",
    "plan",
    "repaired",
    "schema_for",
    "stories",
    "with_switches_on",
]
