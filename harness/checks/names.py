"""The checks' names, apart from their code, so that options and markers can be read without importing it."""

from collections.abc import Iterable

_FIRST_SIX = ("permitted", "quiet", "generation", "kept", "undisturbed", "clean")
CHECKS = (*_FIRST_SIX, "accepted", "calm", "steady", "leader")
GROUPS = {"all": _FIRST_SIX, "strict": CHECKS}  # `all` never grows, so that a new check fails nobody's tests unasked
UNUSED_GRANTS = "unused-grants"  # a listing for the whole run, which fails nothing


def expand(names: Iterable[str]) -> set[str]:
    """The checks that these names of checks and of groups stand for."""
    checks: set[str] = set()
    for name in names:
        checks.update(GROUPS.get(name, [name]))
    return checks & set(CHECKS)
