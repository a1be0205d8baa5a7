"""A simulated container's log, as a kubelet serves it."""

import asyncio
import datetime
import math
import time
from collections.abc import AsyncIterator, Callable

from harness.nodes.simulated.containers import Container, ContainerLog

_FOLLOW_EVERY = 0.1
_WAITING = {"ErrImagePull": "image can't be pulled", "ImagePullBackOff": "trying and failing to pull image"}


def log_of(container: Container, *, previous: bool) -> ContainerLog | None:
    """While a container waits to restart, its last run is both the present one and the previous."""
    if previous and not (container.ended and (container.backing_off or container.hold)):
        return container.previous_log
    return container.log if container.id else container.previous_log


def why_not_yet(container: Container, pod: str, waiting_for: str, *, previous: bool) -> str:
    """What a kubelet says of a log that doesn't exist."""
    title = f'container "{container.name}" in pod "{pod}"'
    if previous:
        return f"previous terminated {title} not found"
    if container.ended:
        return f"{title} is terminated"
    reason = container.hold.reason if container.hold else waiting_for
    return f"{title} is waiting to start: {_WAITING.get(reason, reason)}"


async def read(log: ContainerLog, options: dict[str, str], is_wanted: Callable[[], bool]) -> AsyncIterator[bytes]:
    """The options are those of a PodLogOptions. With `follow`, it goes on until the run is over."""
    room = float(options.get("limitBytes", math.inf))
    since = _since(options)
    count = len(_lines(log))
    position = max(0, count - int(options.get("tailLines", count)))
    while room > 0:
        is_last_look = log.is_over or options.get("follow") != "true" or not is_wanted()
        lines = _lines(log)
        for at, line in lines[position:]:
            if at >= since and room > 0:
                shown = _stamp(at) + line if options.get("timestamps") == "true" else line
                yield shown[: int(min(room, len(shown)))]
                room -= len(shown)
        if is_last_look:
            return
        position = len(lines)
        await asyncio.sleep(_FOLLOW_EVERY)


def _lines(log: ContainerLog) -> list[tuple[float, bytes]]:
    """A runtime keeps an unfinished line back until the container ends."""
    lines = []
    rest = b""
    for at, piece in log.pieces:
        *whole, rest = (rest + piece).split(b"\n")
        for line in whole:
            lines.append((at, line + b"\n"))
    if rest and log.is_over:
        lines.append((log.pieces[-1][0], rest))
    return lines


def _since(options: dict[str, str]) -> float:
    if "sinceTime" in options:
        return datetime.datetime.fromisoformat(options["sinceTime"]).timestamp()
    return time.time() - float(options.get("sinceSeconds", math.inf))


def _stamp(at: float) -> bytes:
    return datetime.datetime.fromtimestamp(at, datetime.UTC).strftime("%Y-%m-%dT%H:%M:%S.%f000Z ").encode()
