"""Takes grants out of a role's rules, and leaves every other grant in."""

from collections.abc import Iterator
from dataclasses import dataclass

from harness.api.calls import VERBS, Call
from harness.api.client import Object
from harness.api.discovery import Resource
from harness.proxy.on import On

_ALL_VERBS = (*VERBS, "approve", "attest", "bind", "escalate", "impersonate", "sign", "use")


@dataclass(frozen=True)
class Grant:
    verb: str
    group: str
    resource: str
    name: str = ""

    def __str__(self) -> str:
        return f"{self.verb} {self.resource}"


def subtract(rules: list[Object], on: On, served: list[Resource]) -> tuple[list[Object], list[Grant]]:
    """The rules that remain, and the grants that were taken. Wildcards are spelt out where they must be."""
    remaining: list[Object] = []
    taken: list[Grant] = []
    for rule in rules:
        grants = list(grants_of(rule, served))
        lost = [grant for grant in grants if on.matches(Call(grant.verb, grant.resource, grant.group))]
        taken += lost
        if not lost:
            remaining.append(rule)
            continue
        verbs: dict[tuple[str, str], list[str]] = {}
        for grant in set(grants) - set(lost):
            verbs.setdefault((grant.group, grant.resource), []).append(grant.verb)
        remaining += [
            rule | {"apiGroups": [group], "resources": [resource], "verbs": sorted(kept)}
            for (group, resource), kept in sorted(verbs.items())
        ]
    return remaining, taken


def grants_of(rule: Object, served: list[Resource]) -> Iterator[Grant]:
    name = next(iter(rule.get("resourceNames") or []), "")
    groups = rule.get("apiGroups") or []
    for group in sorted({each.group for each in served}) if "*" in groups else groups:
        for resource in _resources(rule.get("resources") or [], [each for each in served if each.group == group]):
            for verb in _ALL_VERBS if "*" in rule["verbs"] else rule["verbs"]:
                yield Grant(verb, group, resource, name)


def _resources(named: list[str], served: list[Resource]) -> list[str]:
    subresources = {f"{each.plural}/{sub}" for each in served for sub in {*each.subresources, "finalizers"}}
    if "*" in named:
        return sorted({each.plural for each in served} | subresources)
    by_wildcard = {each for each in subresources if f"*/{each.partition('/')[2]}" in named}
    return sorted({each for each in named if not each.startswith("*/")} | by_wildcard)
