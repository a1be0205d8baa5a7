"""The checks' names, apart from their code, so that options and markers can be read without importing it."""

from collections.abc import Iterable

# Any correct controller passes these.
RULES = ("permitted", "quiet", "generation", "kept", "undisturbed", "clean", "accepted", "calm", "steady", "leader")
CONVENTIONS = ("restartable", "truthful")  # some break these on purpose
CHECKS = (*RULES, *CONVENTIONS)
GROUPS = {"all": RULES, "strict": CHECKS}
UNUSED_GRANTS = "unused-grants"  # a listing for the whole run, which fails nothing


def expand(names: Iterable[str]) -> set[str]:
    """The checks that these names of checks and of groups stand for."""
    checks: set[str] = set()
    for name in names:
        checks.update(GROUPS.get(name, [name]))
    return checks & set(CHECKS)
