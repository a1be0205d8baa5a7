"""Values that the server, or a controller in Go, writes back in another spelling than it was given.

`1024Mi` comes back as `1Gi`, and `12:00+02:00` as `10:00Z`. Compared as text, such a pattern would never match.
Each `parse_` function raises ValueError for what is not of its sort.
"""

import base64
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction

_QUANTITY = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+))(?:([KMGTPE]i)|([numkMGTPE])|[eE]([+-]?\d{1,3}))?", re.ASCII)
_POWERS_OF_1024 = {"Ki": 1, "Mi": 2, "Gi": 3, "Ti": 4, "Pi": 5, "Ei": 6}
_POWERS_OF_10 = {"n": -9, "u": -6, "m": -3, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_DURATION_PART = re.compile(r"(\d+\.?\d*|\.\d+)(ns|us|µs|ms|s|m|h)", re.ASCII)
_NANOSECONDS = {"ns": 1, "us": 10**3, "µs": 10**3, "ms": 10**6, "s": 10**9, "m": 60 * 10**9, "h": 3600 * 10**9}
_AS_GO_PRINTS_MINUTES = re.compile(r"(\d+h)?\d+m[\d.]+s")


@dataclass(frozen=True, eq=False, repr=False)
class Value:
    """A value in a pattern that knows which values of an object it stands for.

    A near miss is a value that it doesn't match, but that its author may well have meant. `never` and `where` heed
    those, since they would pass by overlooking one.
    """

    written: object
    matches: Callable[[object], bool]
    is_near: Callable[[object], bool] = lambda actual: False
    why_near: str = ""

    def __eq__(self, actual: object) -> bool:
        return self.matches(actual)

    def __repr__(self) -> str:
        return str(self.written)


# Go often leaves an empty string out of a struct, as it does 0 and false. It leaves none out of a map.
EMPTY_FIELD = Value("", lambda actual: actual == "")


def quantity(written: object) -> Value:
    wanted = parse_quantity(written)
    return Value(written, lambda actual: _attempt(parse_quantity, actual) == wanted)


def time(written: str) -> Value:
    """Most times are stored to the second."""
    exact = parse_time(written)
    return Value(written, lambda actual: _attempt(parse_time, actual) in (exact, exact.replace(microsecond=0)))


def encoded(written: str) -> Value:
    """Base64. Plain text such as "password" happens to be valid base64 too."""
    wanted = parse_base64(written)
    return Value(
        written,
        matches=lambda actual: _attempt(parse_base64, actual) == wanted,
        is_near=lambda actual: _attempt(parse_base64, actual) == written.encode(),
        why_near="holds that text, but the server gives it in base64",
    )


def text(written: str, *, any_case: bool) -> Value:
    """A string of no declared format. In a custom kind it may be a duration, and Go writes `5m` back as `5m0s`."""
    duration = _attempt(parse_duration, written)

    def matches(actual: object) -> bool:
        if duration is not None and isinstance(actual, str) and _AS_GO_PRINTS_MINUTES.fullmatch(actual):
            return _attempt(parse_duration, actual) == duration
        return actual == written

    def is_near(actual: object) -> bool:
        return any_case and isinstance(actual, str) and actual.lower() == written.lower()

    return Value(written, matches, is_near, "differs only in its capitals" if any_case else "")


def parse_quantity(written: object) -> Fraction:
    found = _QUANTITY.fullmatch(str(written))
    if not found:
        raise ValueError(written)
    number, binary, decimal, exponent = found.groups()
    amount = Fraction(number) * 1024 ** _POWERS_OF_1024.get(binary, 0)
    amount *= Fraction(10) ** (int(exponent) if exponent else _POWERS_OF_10.get(decimal, 0))
    return Fraction(math.ceil(amount * 10**9), 10**9)  # Kubernetes keeps nothing finer than 1n


def parse_time(written: object) -> datetime:
    moment = datetime.fromisoformat(str(written).upper())
    if moment.tzinfo is None:
        raise ValueError(written)
    return moment


def parse_base64(written: object) -> bytes:
    if not isinstance(written, str):
        raise ValueError(written)
    return base64.b64decode(written.replace("\n", ""), validate=True)


def parse_duration(written: object) -> Fraction:
    if not isinstance(written, str) or not written or _DURATION_PART.sub("", written):
        raise ValueError(written)
    total = Fraction(0)
    for number, unit in _DURATION_PART.findall(written):
        total += Fraction(number) * _NANOSECONDS[unit]
    return total


def _attempt(parse: Callable[[object], object], written: object) -> object:
    try:
        return parse(written)
    except ValueError:
        return None
