"""Tells the user what a long download or build is doing, in whole lines, which suit a CI log as well as a terminal."""

import sys
import time


def say(text: str) -> None:
    print(f"kube-harness: {text}", file=sys.stderr, flush=True)


class Progress:
    """Passes on one report in each interval, and drops the rest."""

    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._last_report = time.monotonic()

    def report(self, text: str) -> None:
        if time.monotonic() - self._last_report >= self._interval:
            self._last_report = time.monotonic()
            say(f"  {text}")
