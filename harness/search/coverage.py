"""The share of a Go controller's own code that a search reached, from the counters that its processes wrote.

A process writes them as it exits. One that is killed, as by a crash fault, or that never handles SIGTERM, writes none.
What only such a process ran counts as not reached, so the figures are a lower bound.
"""

import re
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from harness.errors import HarnessError

_GENERATED = re.compile(r"^// Code generated .* DO NOT EDIT\.$", re.MULTILINE)  # Go's own convention
_FUNCTION = re.compile(r"^func (?:\((?:\w+ )?\*?(\w+)[^)]*\) )?(\w+)", re.MULTILINE)


@dataclass(frozen=True)
class FileCoverage:
    """How many of a file's statements ran."""

    path: str  # from the project's folder
    reached: int
    statements: int


@dataclass(frozen=True)
class Function:
    """A function in the controller's source."""

    path: str
    line: int
    name: str  # as in "Reconciler.finalize"


@dataclass(frozen=True)
class Coverage:
    """What ran of the project's own Go code, without generated files."""

    files: tuple[FileCoverage, ...]
    unreached: tuple[Function, ...]

    @property
    def reached(self) -> int:
        return sum(each.reached for each in self.files)

    @property
    def statements(self) -> int:
        return sum(each.statements for each in self.files)

    @property
    def share(self) -> float:
        return self.reached / self.statements


def read(folder: Path, root: Path) -> Coverage:
    """`folder` is the GOCOVERDIR of one build, whose source is at or below `root`."""
    if not any(folder.glob("covcounters.*")):
        raise HarnessError(
            f"The controller wrote no coverage to {folder}. It must be built with `go build -cover`, run on the host, "
            "and exit by itself on SIGTERM."
        )
    with tempfile.TemporaryDirectory() as temporary:
        profile = Path(temporary, "profile")
        try:
            command = ["go", "tool", "covdata", "textfmt", "-i=.", f"-o={profile}"]
            done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", errors="replace")
        except FileNotFoundError:
            raise HarnessError("Reading the controller's coverage needs `go`, which is not on the PATH.") from None
        if done.returncode:
            raise HarnessError(
                f"Go cannot read the coverage in {folder}: {done.stderr.strip()}. Empty it and run again."
            )
        return of_profile(profile.read_text(encoding="utf-8"), root)


def of_profile(profile: str, root: Path) -> Coverage:
    """From the text that `go tool cover` reads, whose lines are as in `example.com/m/a.go:3.14,5.2 2 1`."""
    blocks: dict[str, list[tuple[int, int, bool]]] = {}
    for line in profile.splitlines()[1:]:
        place, statements, runs = line.rsplit(" ", 2)
        name, _, span = place.rpartition(":")
        blocks.setdefault(name, []).append((int(span.partition(".")[0]), int(statements), runs != "0"))

    modules = _modules(root)
    files, unreached = [], []
    for name, of_file in sorted(blocks.items()):
        path = _source_of(name, modules, root)
        text = (root / path).read_text(encoding="utf-8", errors="replace") if path else ""
        if not path or _GENERATED.search(text.partition("\npackage ")[0]):
            continue
        counts: Counter[bool] = Counter()
        for _, count, has_run in of_file:
            counts[has_run] += count
        if counts.total():
            files.append(FileCoverage(path, counts[True], counts.total()))
            unreached += _never_entered(path, text, of_file)
    if not files:
        raise HarnessError(
            f"The coverage is of no Go module in {root}. Build the controller from that folder's source."
        )
    return Coverage(tuple(files), tuple(unreached))


def _modules(root: Path) -> dict[str, Path]:
    """Their folders, by their names."""
    found = {}
    for file in [*root.glob("*/*/go.mod"), *root.glob("*/go.mod"), *root.glob("go.mod")]:
        name = re.search(r'^module\s+"?([^\s"]+)', file.read_text(encoding="utf-8-sig", errors="replace"), re.MULTILINE)
        if name:
            found[name[1]] = file.parent
    return found


def _source_of(name: str, modules: dict[str, Path], root: Path) -> str:
    """Empty for another project's file. One that was built by its own name, as `go build main.go` does, has a path."""
    files = [Path(name)] if Path(name).is_absolute() else []
    for module, folder in modules.items():
        if name.startswith(f"{module}/"):
            files.append(folder / name.removeprefix(f"{module}/"))
    for file in files:
        if file.is_file() and file.resolve().is_relative_to(root.resolve()):
            return file.resolve().relative_to(root.resolve()).as_posix()
    return ""


def _never_entered(path: str, text: str, blocks: list[tuple[int, int, bool]]) -> list[Function]:
    """A function's first block runs whenever it is called."""
    found = []
    in_order = sorted(blocks, key=lambda block: block[0])
    for function in _FUNCTION.finditer(text):
        line = text.count("\n", 0, function.start()) + 1
        first = next((block for block in in_order if block[0] >= line), None)
        if first and first[1] and not first[2]:
            found.append(Function(path, line, ".".join(filter(None, function.groups()))))
    return found
