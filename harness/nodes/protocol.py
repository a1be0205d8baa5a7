"""What the pod and node verbs ask of a cluster's nodes, simulated or real.

Methods only give the order. Their callers wait until the API shows its effect.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, Protocol

from harness.api.client import Object
from harness.timeline.entries import Version

STOP_CODE = 143  # what a container exits with when it is stopped: 128 + SIGTERM
OOM_CODE = 137


@dataclass(eq=False)
class PodRule:
    """A standing order for pods, present and to come. Once it has taken a pod, it keeps it."""

    effect: Literal["exit", "stay unready", "exit when stopped", "answer"]
    selects: Callable[[Version], bool]  # may block on the API server, so never call it on the loop
    code: int = 0
    after: float = 0  # at 0, a container that starts under the rule is never ready
    container: str | None = None  # an init container is affected only if it is named
    match: str = ""  # an answer is for the commands that contain this
    stdout: bytes = b""
    stderr: bytes = b""
    insists: bool = True  # on real nodes, it is an error to take a pod that runs another image than the stand-in
    taken: set[str] = field(default_factory=set)  # UIDs of pods
    fired: int = 0

    def applies_to(self, container: str, *, is_init: bool) -> bool:
        return self.container == container if self.container else not is_init


def is_good_answer(rule: PodRule) -> bool:
    """Such a rule stays while the test's objects are deleted, since a finalizer may run commands in their pods."""
    return rule.effect == "answer" and not rule.code


class Nodes(Protocol):
    runs_images: bool  # simulated nodes only say that a container runs

    @property
    def stand_in_image(self) -> str: ...

    def exit(self, pod: Object, container: str, code: int) -> None: ...

    def oom_kill(self, pod: Object, container: str) -> None: ...

    def set_ready(self, pod: Object, ready: bool) -> None: ...

    def logs(self, pod: Object, container: str) -> str: ...

    def require_answering(self, pod: Version) -> None:
        """Raise Unsupported if the pod's commands really run, where the harness doesn't hear of them."""

    def rules(self) -> list[PodRule]:
        """Those in force, oldest first."""

    def add_rule(self, rule: PodRule) -> None:
        """Returns once the rule is in force, for the pods that exist too."""

    def remove_rule(self, rule: PodRule) -> None: ...

    def fail(self, node: str) -> None: ...

    def recover(self, node: str) -> None: ...

    def reset(self, keeping: Callable[[PodRule], bool] = lambda rule: False) -> None:
        """Drop all rules but those to keep, and bring back failed and deleted nodes."""

    def close(self) -> None: ...
