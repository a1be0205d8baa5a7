"""Runs a project's `build` once for each run, however many processes the run has.

A process that has built says so in its environment, which the workers that it starts inherit. xdist's workers are
started before anyone knows that a build is needed, so they agree through a folder that they share.
"""

import contextlib
import hashlib
import os
import shutil
import threading
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from harness.errors import HarnessError
from harness.host import processes
from harness.host.ledger import Ledger
from harness.host.redaction import redact

FOLDER = ".kube-harness"  # for what `init` has a project build
SCHEMA = Path(__file__).parent.with_name("kube-harness.schema.json")
_BUILT = "KUBE_HARNESS_BUILT"


@dataclass(frozen=True)
class Build:
    """A shell script, and the folder that it runs in."""

    script: str
    folder: Path

    @property
    def key(self) -> str:
        return hashlib.sha256(os.fsencode(f"{self.folder}\n{self.script}")).hexdigest()[:16]


def build(wanted: Build | None, *, cover: bool = False) -> None:
    """Build, for this process and all that it starts. With `cover`, Go's programs record their coverage."""
    built = os.environ.get(_BUILT, "").split()
    if wanted and wanted.key not in built:
        _run(wanted, cover)
        os.environ[_BUILT] = " ".join([*built, wanted.key])


def build_among_workers(wanted: Build, shared: Path, *, cover: bool) -> None:
    """The first to come builds, and the others learn how that went. `shared` is a folder of this run alone."""
    if wanted.key in os.environ.get(_BUILT, ""):
        return
    outcome = shared / f"build-{wanted.key}"
    with FileLock(outcome.with_suffix(".lock")):
        if not outcome.exists():
            try:
                _run(wanted, cover)
                outcome.touch()
            except HarnessError as error:
                outcome.write_text(str(error), encoding="utf-8")
    if failure := outcome.read_text(encoding="utf-8"):
        raise HarnessError(failure)


def make_folder(root: Path) -> None:
    """It keeps itself out of git, and has the schema of kube-harness.toml for editors."""
    with contextlib.suppress(OSError):  # whatever writes there next will say so
        (root / FOLDER).mkdir(exist_ok=True)
        (root / FOLDER / ".gitignore").write_text("*\n")
        shutil.copyfile(SCHEMA, root / FOLDER / "schema.json")


def _run(wanted: Build, cover: bool) -> None:
    if not wanted.folder.is_dir():
        raise HarnessError(f"Cannot build in {wanted.folder}, which is not a folder.")
    if FOLDER in wanted.script:
        make_folder(wanted.folder)
    shell = ["bash", "-eo", "pipefail", "-c"] if shutil.which("bash") else ["sh", "-ec"]
    env = processes.direct_environment() | {"KUBECONFIG": os.devnull}  # a Makefile may call kubectl
    with contextlib.closing(Ledger()) as ledger:
        if cover and shutil.which("go"):
            env["GOFLAGS"] = f"{processes.run(ledger, ['go', 'env', 'GOFLAGS']).strip()} -cover"
        try:
            processes.run(ledger, [*shell, wanted.script], env=env, cwd=wanted.folder, timeout=threading.TIMEOUT_MAX)
        except HarnessError as error:
            said = str(error).partition(f"{wanted.script}` ")[2] or str(error)
            raise HarnessError(redact(f"The build, `{wanted.script.strip()}`, {said}")) from None
