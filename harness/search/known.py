"""kube-harness.known.toml: the findings that a project knows of, which don't fail a search.

People edit this file, so `--accept` only ever adds text at its end. Their comments and their order stay as they are.
"""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.api.toml_files import TomlFile, as_toml
from harness.errors import HarnessError
from harness.oracle.findings import Finding
from harness.search.case import Case
from harness.search.results import COMPARED, FAILING, Result, Results, by_cause, write_whole

NAME = "kube-harness.known.toml"
VERSION = 1

_ENTRY = {
    "type": "object",
    "properties": {name: {"type": "string"} for name in ("key", "reason", "test", "fault")},
    "required": ["key", "reason"],
    "additionalProperties": False,
}
_SCHEMA = {
    "type": "object",
    "properties": {"version": {"enum": [VERSION]}, "finding": {"type": "array", "items": _ENTRY}},
    "additionalProperties": False,
}


@dataclass(frozen=True)
class KnownFinding:
    """A finding that is known, and the case that showed it, if the file says so."""

    key: str
    reason: str
    test: str = ""
    fault: str = ""

    @classmethod
    def of(cls, finding: Finding, result: Result) -> "KnownFinding":
        return cls(finding.key, finding.message.strip().partition("\n")[0] or finding.key, result.test, result.fault)

    def toml(self) -> str:
        lines = ["[[finding]]"]
        for name, value in vars(self).items():
            if value:
                lines.append(f"{name} = {as_toml(value)}")
        return "\n".join(lines)


Known = Mapping[str, KnownFinding]  # by the key


@dataclass(frozen=True)
class Standing:
    """A search's findings, set against those that are known."""

    new: list[KnownFinding]
    found_again: list[KnownFinding]
    no_longer_found: list[KnownFinding]  # the case that showed it ran, and didn't show it
    not_tried: list[KnownFinding]


def standing(results: Results, known: Known) -> Standing:
    sorted_out = Standing([], [], [], [])
    for cause in by_cause(results):
        for finding in {each.key: each for each in cause.findings}.values():
            if finding.key not in known and cause.verdict in FAILING:
                sorted_out.new.append(KnownFinding.of(finding, cause.first))
    shown = {finding.key for result in results.cases.values() for finding in result.findings}
    for entry in known.values():
        if entry.key in shown:
            sorted_out.found_again.append(entry)
        elif _was_tried(entry, results):
            sorted_out.no_longer_found.append(entry)
        else:
            sorted_out.not_tried.append(entry)
    return sorted_out


def _was_tried(entry: KnownFinding, results: Results) -> bool:
    result = results.cases.get(Case(entry.test, entry.fault))
    if result:
        return result.verdict in COMPARED and not result.is_a_broken_test
    # Clean runs that went well leave no result, but the test's cases ran after them.
    return not entry.fault and any(case.test == entry.test for case in results.cases)


def file_of(root: Path, named: Path | None, *, may_be_new: bool = False) -> Path:
    if named and not may_be_new and not named.exists():
        raise HarnessError(f"--known: there is no file {named}. Check its name, or add --accept to begin it.")
    return named or root / NAME


def load(path: Path) -> dict[str, KnownFinding]:
    """With no file, nothing is known."""
    tables = TomlFile(path, _SCHEMA).content.get("finding", []) if path.exists() else []
    entries = {}
    for table in tables:
        entry = KnownFinding(**table | {"key": table["key"].strip()})
        entries[entry.key] = entry
    return entries


def accept(path: Path, new: list[KnownFinding]) -> None:
    """The file, if there is one, has been loaded, so it is known to be sound."""
    if not new:
        return
    text = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
    line_end = "\r\n" if "\r\n" in text else "\n"
    if "version" not in tomllib.loads(text):
        text = f"version = {VERSION}{line_end}{text}"
    if not text.endswith("\n"):
        text += line_end
    for entry in new:
        text += f"\n{entry.toml()}\n".replace("\n", line_end)
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        raise HarnessError(
            f"--accept can't add to {path}, whose findings are in one list. Begin each with a line [[finding]]."
        ) from None
    write_whole(path.resolve(), text)
