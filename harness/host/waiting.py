"""The one waiting loop. Tenacity's defaults are turned off: errors are not retried and the deadline is kept."""

import time
from collections.abc import Callable

import tenacity

__tracebackhide__ = True


def wait_until(
    ready: Callable[[], bool], timeout: float, pause: Callable[[float], None] = time.sleep, poll: float = 0.02
) -> bool:
    """Whether `ready` came true in time. `pause` may return early, when there is news."""
    deadline = time.monotonic() + timeout
    return tenacity.Retrying(
        retry=tenacity.retry_if_result(lambda done: not done),
        stop=lambda _: time.monotonic() >= deadline,
        wait=lambda _: max(0.0, min(poll, deadline - time.monotonic())),
        sleep=pause,
        retry_error_callback=lambda _: False,
    )(ready)
