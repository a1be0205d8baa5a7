"""The standing rules that have taken one pod, and what the test has told it. Both kinds of node read them alike."""

from typing import Protocol

from harness.nodes.protocol import STOP_CODE, PodRule


class Named(Protocol):
    name: str
    is_init: bool


class Rulebook:
    def __init__(self) -> None:
        self.told_ready: bool | None = None
        self.since: dict[PodRule, float] = {}  # the oldest rule is first

    def adopt(self, rules: list[PodRule], now: float, *, has_ended: bool) -> None:
        for rule in rules:
            if rule not in self.since and rule.effect == "stay unready" and not has_ended:
                rule.fired += 1
                self.told_ready = None
        self.since = {rule: self.since.get(rule, now) for rule in rules}

    def all(self, effect: str, container: Named) -> list[PodRule]:
        """The rules with this effect on this container, oldest first."""
        rules = [rule for rule in self.since if rule.effect == effect]
        return [rule for rule in rules if rule.applies_to(container.name, is_init=container.is_init)]

    def find(self, effect: str, container: Named) -> PodRule | None:
        """The newest of them."""
        rules = self.all(effect, container)
        return rules[-1] if rules else None

    def answering(self, command: str) -> PodRule | None:
        """The newest rule that matches a command. Asking counts as its firing."""
        matching = [rule for rule in self.since if rule.effect == "answer" and rule.match in command]
        for rule in matching:
            # An overridden success has cost the test nothing. An overridden failure has not been tested.
            if rule is matching[-1] or not rule.code:
                rule.fired += 1
        return matching[-1] if matching else None

    def is_doomed(self, container: Named) -> bool:
        rule = self.find("exit", container)
        return rule is not None and not rule.after

    def is_ready(self, container: Named) -> bool:
        if self.is_doomed(container):
            return False
        return not self.find("stay unready", container) if self.told_ready is None else self.told_ready

    def stop_code(self, container: Named) -> int:
        """Ask it only of a container that is being stopped, since that counts as the rule's firing."""
        if rule := self.find("exit when stopped", container):
            rule.fired += 1
        return rule.code if rule else STOP_CODE
