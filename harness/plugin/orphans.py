"""Ends an xdist worker whose pytest was killed. Left to itself it would run on, cluster and all, for up to 15 s."""

import os
import signal
import threading
import time

_LOOK_EVERY = 0.25
_GRACE = 3


def end_with_parent() -> None:
    threading.Thread(target=_watch, args=[os.getppid()], name="harness-orphans", daemon=True).start()


def _watch(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_LOOK_EVERY)
    os.kill(os.getpid(), signal.SIGINT)  # so that the user's own fixtures get their teardown
    time.sleep(_GRACE)
    os._exit(1)  # the janitor does the rest
