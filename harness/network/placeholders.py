"""Fills in what a rule may say of its pod: {pod}, {namespace}, {ip} and {label:KEY}. Other braces stay."""

from harness.api.client import Object
from harness.network.directory import address_of


def fill(text: str, pod: Object) -> str:
    meta = pod["metadata"]
    values = {"pod": meta["name"], "namespace": meta["namespace"], "ip": address_of(pod)}
    for key, value in (meta.get("labels") or {}).items():
        values[f"label:{key}"] = value
    for name, value in values.items():
        text = text.replace(f"{{{name}}}", value)
    return text
