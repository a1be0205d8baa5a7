"""The two files that describe a whole run to Allure. This module is light, since the xdist controller loads it."""

import json
from collections.abc import Iterable
from pathlib import Path

ENVIRONMENT = "environment.properties"

# Allure 2 matches these in Java and Allure 3 in JavaScript, which share no flag for "." to match a line break.
_CHECK = r"Check `\w+` failed"
_CATEGORIES = [
    {"name": "Check failed", "matchedStatuses": ["failed"], "messageRegex": rf"^{_CHECK}[\s\S]*"},
    {"name": "Expectation failed", "matchedStatuses": ["failed"], "messageRegex": rf"^(?!{_CHECK})[\s\S]*"},
    {"name": "Infrastructure", "matchedStatuses": ["broken"]},
]


def write(results: Path, facts: Iterable[tuple[str, str]]) -> None:
    """Runs that share a folder, as the cells of a matrix may, add to one another's facts."""
    values: dict[str, set[str]] = {}
    for name, value in [*read_facts(results), *facts]:
        values.setdefault(name, set()).add(value)
    lines = (f"{name}={', '.join(sorted(each))}\n" for name, each in values.items())
    (results / ENVIRONMENT).write_text("".join(lines), encoding="utf-8")
    if not (results / "categories.json").exists():  # the user's own come first
        (results / "categories.json").write_text(json.dumps(_CATEGORIES, indent=2), encoding="utf-8")


def read_facts(results: Path) -> list[tuple[str, str]]:
    path = results / ENVIRONMENT
    lines = path.read_text(encoding="utf-8", errors="replace").splitlines() if path.exists() else []
    pairs = (line.split("=", 1) for line in lines if "=" in line)
    return [(name.strip(), value) for name, values in pairs for value in values.strip().split(", ")]
