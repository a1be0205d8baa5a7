"""What has changed since a commit, for `--since`: fields of the schemas, lines of code, and the fields that those read.

It only puts cases in order and leaves none out, so it may go by names. The commit is the one at which this branch left
REF, and the other side is the files as they are now, committed or not.
"""

import re
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.api import manifests
from harness.api.client import Object
from harness.errors import HarnessError
from harness.project.objects import dig, is_whole_crd, items

_SOURCES = ("*.go", "*.py", "*.rs", "*.java", "*.kt", "*.cs", "*.js", "*.ts", "*.rb", "*.sh")
_NOT_THE_CONTROLLERS = re.compile(r"(^|/)(vendor/|node_modules/|tests?/|e2e/|explored/|test_|zz_generated)|_test\.")
_HUNK = re.compile(r"^@@ -\S+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_GO_FUNCTION = re.compile(r"^func\b(?:[^\n]*\}$|.*?^\})", re.MULTILINE | re.DOTALL)  # as gofmt lays it out
_GO_FIELD = re.compile(r'^\s*(\w+)\s[^`\n]*`[^`\n]*\bjson:"(\w+)', re.MULTILINE)
_IN_EVERY_FUNCTION = {"spec", "status", "metadata", "name", "namespace", "kind", "items"}
_NEARBY = 10  # the lines on each side that stand for the function, in a language other than Go


@dataclass(frozen=True)
class Changes:
    """The difference between a commit and today's files."""

    ref: str
    fields: dict[str, frozenset[str]]  # by kind, those whose schema is new or different
    lines: dict[str, frozenset[int]]  # by source file, as it is today
    names: frozenset[str]  # of the fields that the changed code mentions

    def touches(self, kind: str, field: str) -> bool:
        """`field` is written as in "spec.containers[].image"."""
        parts = field.replace("[]", "").removesuffix(".*").split(".")
        return field in self.fields.get(kind, ()) or parts[-1] in self.names

    def __str__(self) -> str:
        fields = sum(map(len, self.fields.values()))
        return f"Changed since {self.ref}: {fields} of the schemas' fields, and {len(self.lines)} of the source files."


def changes(root: Path, ref: str, crds: Sequence[Object]) -> Changes:
    """`crds` are the controller's, as they are today."""
    commit = _fork_point(root, ref)
    lines = _changed_lines(root, commit)
    return Changes(ref, _changed_fields(root, commit, crds), lines, _names_near(root, lines))


def _git(root: Path, *words: str) -> str | None:
    """None if it fails."""
    try:
        done = subprocess.run(["git", "-C", root, *words], capture_output=True, encoding="utf-8", errors="replace")
    except FileNotFoundError:
        raise HarnessError("--since needs git, which is not on the PATH. Install it, or leave --since out.") from None
    return None if done.returncode else done.stdout


def _paths(root: Path, command: str, *words: str) -> list[str]:
    return (_git(root, command, "-z", *words) or "").split("\0")[:-1]


def _fork_point(root: Path, ref: str) -> str:
    is_shallow = _git(root, "rev-parse", "--is-shallow-repository")
    if is_shallow is None:
        raise HarnessError(f"--since needs a git repository, and git finds none that it may use at {root}.")
    commit = _git(root, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    fork = commit and _git(root, "merge-base", commit.strip(), "HEAD")
    if fork:
        return fork.strip()
    if is_shallow.strip() == "true":
        raise HarnessError(
            f"--since {ref}: this clone is shallow, and its history doesn't reach that. "
            "Run `git fetch --unshallow`, or give actions/checkout `fetch-depth: 0`."
        )
    problem = "it shares no history with HEAD" if commit else "git knows no such commit"
    raise HarnessError(f"--since {ref}: {problem}. Name a branch, a tag or a commit, such as origin/main.")


def _changed_fields(root: Path, commit: str, crds: Sequence[Object]) -> dict[str, frozenset[str]]:
    """From the files that changed, since a CRD that is installed may also have been patched."""
    before: set[tuple[str, str, str]] = set()
    now: set[tuple[str, str, str]] = set()
    for path in _changed_files(root, commit, [f"*{suffix}" for suffix in manifests.SUFFIXES]):
        before.update(_described_in(_git(root, "show", f"{commit}:./{path}") or "", path))
        now.update(_described_in(_text(root / path), path))
    changed = now - before
    found = {}
    for crd in crds:
        kind = crd["spec"]["names"]["kind"]
        found[kind] = frozenset(field for of_kind, field, _ in changed if of_kind == kind)
    return found


def _described_in(text: str, path: str) -> Iterator[tuple[str, str, str]]:
    """The kind, the name and the rules of each field of the CRDs in a file."""
    if "CustomResourceDefinition" not in text:
        return
    plain = re.sub(r"^\s*\{\{.*\}\}\s*$", "", text, flags=re.MULTILINE)  # a chart wraps its CRDs in a few actions
    try:
        documents = manifests.parse(re.sub(r"\{\{.*?\}\}", "x", plain), path)
    except HarnessError:
        return
    for crd in filter(is_whole_crd, (each.object for each in documents)):
        for version in items(crd, "spec", "versions"):
            for field, rules in _fields(dig(version, "schema", "openAPIV3Schema", "properties", "spec"), "spec", False):
                yield crd["spec"]["names"]["kind"], field, f"{version.get('name')} {rules}"


def _fields(schema: object, field: str, is_required: bool) -> Iterator[tuple[str, str]]:
    if not isinstance(schema, dict):
        return
    inner = ("description", "properties", "items", "additionalProperties", "required")
    yield field, repr([is_required, *sorted((key, repr(part)) for key, part in schema.items() if key not in inner)])
    for name, part in (schema.get("properties") or {}).items():
        yield from _fields(part, f"{field}.{name}", name in (schema.get("required") or ()))
    yield from _fields(schema.get("items"), f"{field}[]", False)
    yield from _fields(schema.get("additionalProperties"), f"{field}.*", False)


def _changed_files(root: Path, commit: str, patterns: Sequence[str]) -> list[str]:
    tracked = _paths(root, "diff", "--name-only", "--relative", "--no-renames", commit, "--", *patterns)
    return tracked + _paths(root, "ls-files", "--others", "--exclude-standard", "--", *patterns)


def _changed_lines(root: Path, commit: str) -> dict[str, frozenset[int]]:
    found = {}
    for path in _changed_files(root, commit, _SOURCES):
        if _NOT_THE_CONTROLLERS.search(path) or not (root / path).is_file():
            continue
        options = ("--unified=0", "--inter-hunk-context=0", "--no-color", "--no-ext-diff")
        difference = _git(root, "diff", *options, commit, "--", f":(literal){path}")
        lines: set[int] = set()
        for start, count in _HUNK.findall(difference or ""):
            lines.update(range(int(start), int(start) + max(1, int(count or 1))))  # a removal marks the line above it
        if not difference:  # git doesn't track it yet
            lines.update(range(1, len(_text(root / path).splitlines()) + 1))
        found[path] = frozenset(lines)
    return found


def _names_near(root: Path, lines: dict[str, frozenset[int]]) -> frozenset[str]:
    names, in_go = set(), set()
    for path, changed in lines.items():
        text = _text(root / path)
        if path.endswith(".go"):
            for function in _GO_FUNCTION.finditer(text):
                first = text.count("\n", 0, function.start()) + 1
                if not changed.isdisjoint(range(first, first + function[0].count("\n") + 1)):
                    in_go.update(re.findall(r"\.([A-Z]\w*)", function[0]))
        else:
            for number, line in enumerate(text.split("\n"), 1):
                if not changed.isdisjoint(range(number - _NEARBY, number + _NEARBY + 1)):
                    for quoted in re.findall(r"""["']([\w.]+)["']""", line):
                        names.update(quoted.split("."))
    if in_go:
        # A field of Kubernetes' own types is declared elsewhere, and nearly always has its Go name with a small letter.
        declared: dict[str, set[str]] = {}
        for path in _paths(root, "grep", "--untracked", "-l", 'json:"', "--", "*.go", ":(exclude,glob)**/vendor/**"):
            for go_name, json_name in _GO_FIELD.findall(_text(root / path)):
                declared.setdefault(go_name, set()).add(json_name)
        for go_name in in_go:
            names.update(declared.get(go_name) or [go_name[0].lower() + go_name[1:]])
    return frozenset(names - _IN_EVERY_FUNCTION)


def _text(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""
