"""The nodes of an existing cluster. They run other people's pods too, so they take no orders from a test."""

from collections.abc import Callable
from typing import NoReturn

from harness.api.client import Api, Object
from harness.api.pods import read_log
from harness.errors import Unsupported
from harness.nodes.protocol import Dial, PodRule
from harness.timeline.entries import Version

__tracebackhide__ = True


class ForeignNodes:
    runs_images = True
    dial: Dial | None = None

    def __init__(self, api: Api) -> None:
        self._api = api

    @property
    def stand_in_image(self) -> str:
        _refuse("The stand-in image can't be loaded")

    def exit(self, pod: Object, container: str, code: int) -> None:
        _refuse("pod.exit needs the stand-in image, which can't be loaded")

    def oom_kill(self, pod: Object, container: str) -> None:
        _refuse("pod.oom_kill needs the stand-in image, which can't be loaded")

    def set_ready(self, pod: Object, ready: bool) -> None:
        _refuse("pod.set_ready needs the stand-in image, which can't be loaded")

    def logs(self, pod: Object, container: str) -> str:
        return read_log(self._api, pod, container)

    def require_answering(self, pod: Version) -> None:
        _refuse("pod.commands needs the stand-in image, which can't be loaded")

    def rules(self) -> list[PodRule]:
        return []

    def add_rule(self, rule: PodRule) -> None:
        _refuse("A standing rule needs the stand-in image, which can't be loaded")

    def remove_rule(self, rule: PodRule) -> None:
        pass

    def fail(self, node: str) -> None:
        _refuse(f"Node/{node} can't be failed")

    def recover(self, node: str) -> None:
        _refuse(f"Node/{node} can't be recovered")

    def reset(self, keeping: Callable[[PodRule], bool] = lambda rule: False) -> None:
        pass

    def close(self) -> None:
        pass


def _refuse(what: str) -> NoReturn:
    raise Unsupported(f"{what} on an existing cluster. Use --harness-cluster=embedded or kind.")
