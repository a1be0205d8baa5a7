"""Versions, apart from the tools, so that options can be declared without importing those."""

import re

from harness.errors import HarnessError

DEFAULT_KUBERNETES = "1.34"
OLDEST_KUBERNETES = (1, 29)


def numbers(text: str) -> tuple[int, ...]:
    """The first version in a text, in a form that compares: (0, 33, 0) for "kind v0.33.0 go1.26"."""
    found = re.search(r"\d+(\.\d+){1,2}", text)
    if not found:
        return ()
    return tuple(int(part) for part in found[0].split("."))


def satisfies(version: str, wanted: str) -> bool:
    """Whether a version such as 1.34.3 is the wanted one, or is in the wanted series, such as 1.34."""
    return f"{version}.".startswith(f"{wanted}.")


def from_option(given: str) -> str:
    """The value of a command's --kubernetes."""
    if not re.fullmatch(r"v?\d+\.\d+(\.\d+)?", given):
        raise HarnessError(f"--kubernetes={given} must be a version such as {DEFAULT_KUBERNETES}.")
    return given.removeprefix("v")


def require_kubernetes(wanted: str | None, running: str, origin: str) -> None:
    """Refuse a cluster of another version than was named. If none was, it may be whichever the user supplies."""
    version = ".".join(map(str, numbers(running)))
    if wanted and not satisfies(version, wanted):
        raise HarnessError(
            f"--harness-kubernetes asks for {wanted}, but {origin} is Kubernetes {version}. Change one of the two."
        )
