"""What the pod and node verbs ask of a cluster's nodes, simulated or real.

Methods only give the order. Their callers wait until the API shows its effect.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal, Protocol

from harness.api.client import Object
from harness.api.discovery import PODS
from harness.timeline.entries import Version
from harness.timeline.timeline import Timeline

STOP_CODE = 143  # what a container exits with when it is stopped: 128 + SIGTERM
KILL_CODE = 137  # and when it is killed, as for using too much memory: 128 + SIGKILL

# Opens a connection to an address and a port in the cluster, or raises OSError.
Dial = Callable[[str, int], Awaitable[tuple[asyncio.StreamReader, asyncio.StreamWriter]]]


@dataclass(frozen=True)
class ContainerRun:
    """One run of a simulated container, as the program that stands for it sees it. Use it on the loop."""

    pod: Object
    container: str
    is_up: Callable[[], None]  # the container is not ready until this has been called
    log: Callable[[bytes], None]
    is_reachable: Callable[[], bool]  # not while its node has failed


# It is cancelled when the container or the rule ends. If it returns first, the container exits with that code.
PodProgram = Callable[[ContainerRun], Awaitable[int]]


@dataclass(eq=False)
class PodRule:
    """A standing order for pods, present and to come. Once it has taken a pod, it keeps it."""

    effect: Literal["exit", "stay unready", "exit when stopped", "stop slowly", "wait", "answer", "log", "run"]
    selects: Callable[[Version], bool]  # may block on the API server, so never call it on the loop
    code: int = 0
    after: float = 0  # seconds to an exit or a stop. At 0, a container that starts under an exit is never ready
    container: str | None = None  # an init container is affected only if it is named
    match: str = ""  # an answer is for the commands that contain this
    stdout: bytes = b""
    stderr: bytes = b""
    reason: str = ""  # to wait for
    program: PodProgram | None = None  # to run
    insists: bool = True  # on real nodes, it is an error to take a pod that runs another image than the stand-in
    taken: set[str] = field(default_factory=set)  # UIDs of pods
    fired: int = 0

    def applies_to(self, container: str, *, is_init: bool) -> bool:
        return self.container == container if self.container else not is_init


def is_good_answer(rule: PodRule) -> bool:
    """Such a rule stays while the test's objects are deleted, since a finalizer may call on their pods."""
    return rule.effect in ("answer", "log", "run") and not rule.code


def new_pods(timeline: Timeline) -> Callable[[Version], bool]:
    """What a rule selects if it is for all of the test's pods but those that the timeline has already."""
    old = {pod.uid for pod in timeline.live(PODS)}
    return lambda pod: pod.uid not in old and pod.namespace in timeline.scope


class Nodes(Protocol):
    runs_images: bool  # simulated nodes only say that a container runs
    dial: Dial | None  # how simulated nodes reach a pod's port for the API server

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
