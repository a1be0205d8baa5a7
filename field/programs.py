"""The pinned programs, and how they get into the cache: `python -m field.programs [NAME...]`.

Their source stays in Go's module cache, so none of it is in this repository. Fetching is a step of its own, since
the tests run with no network.
"""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from harness.host import tools

# Optimisation and debug information only make the builds longer.
BUILD_FLAGS = ["-mod=readonly", "-gcflags=all=-N -l -dwarf=false", "-ldflags=-s -w"]


@dataclass(frozen=True)
class GoModule:
    """One version of a public Go module, and the main packages to build from it."""

    path: str
    version: str
    checksum: str  # as in go.sum
    packages: tuple[str, ...] = (".",)

    @property
    def source(self) -> Path:
        """The module's files, which are read-only."""
        return (self._folder / "source").resolve()

    def binary(self, name: str) -> Path:
        """A built program. Go names it after the last part of its package's path."""
        return self._folder / "bin" / name

    @property
    def is_built(self) -> bool:
        return (self._folder / "source").is_dir()

    def build(self) -> None:
        (self._folder / "bin").mkdir(parents=True, exist_ok=True)
        command = ["go", "mod", "download", "-json", f"{self.path}@{self.version}"]
        download = json.loads(subprocess.run(command, cwd=self._folder, stdout=subprocess.PIPE).stdout)
        if "Error" in download:
            sys.exit(download["Error"])
        if download["Sum"] != self.checksum:
            sys.exit(f"{self.path}@{self.version} has the checksum {download['Sum']}, not the pinned {self.checksum}.")

        command = ["go", "build", *BUILD_FLAGS, "-o", f"{self._folder}/bin/", *self.packages]
        subprocess.run(command, cwd=download["Dir"], env=os.environ | {"CGO_ENABLED": "0"}, check=True)
        # The link comes last, since it tells that the build is complete.
        (self._folder / "source").unlink(missing_ok=True)
        (self._folder / "source").symlink_to(download["Dir"])

    @property
    def _folder(self) -> Path:
        return tools.cache() / "field" / f"{self.path}@{self.version}"


PROGRAMS = {
    "rabbitmq": GoModule(
        "github.com/rabbitmq/cluster-operator/v2",
        "v2.18.0",
        "h1:AN7Ral/IzlrtbdEyLvAKImLRmd1wtlEXImV9Gp323vk=",
    ),
    "jobset": GoModule(
        "sigs.k8s.io/jobset",
        "v0.11.0",
        "h1:1r2uTNQmylnqG/WCSSDADgNkHryvyUaCNCOgvSPWpN8=",
    ),
    "keda": GoModule(
        "github.com/kedacore/keda/v2",
        "v2.17.2",
        "h1:xlrcK5TKABJF9PebK79sgL07s/csGjL3H4m72OkZXxk=",
        ("./cmd/operator", "./cmd/adapter", "./cmd/webhooks"),
    ),
    "chainsaw": GoModule(
        "github.com/kyverno/chainsaw",
        "v0.2.15",
        "h1:t7pVLK2EDS2wmO5QZmEtaUtZ1ZLtmS3wxGK9ftV9Sko=",
    ),
    "kuttl": GoModule(
        "github.com/kudobuilder/kuttl",
        "v0.26.0",
        "h1:8PXqnuismPqmxk5yslqfCezXLfkCbR+PIqz8KDzuo7M=",
        ("./cmd/kubectl-kuttl",),
    ),
}


def main(names: list[str]) -> None:
    if "suites" in names:  # that folder of field/ needs two
        names = [*(name for name in names if name != "suites"), "chainsaw", "kuttl"]
    for name in names or PROGRAMS:
        if name not in PROGRAMS:
            sys.exit(f"There is no program named {name!r}. Choose from {', '.join(PROGRAMS)}.")
        if not PROGRAMS[name].is_built:
            print(f"Building {name} {PROGRAMS[name].version}. The first build takes minutes.", flush=True)
            PROGRAMS[name].build()


if __name__ == "__main__":
    main(sys.argv[1:])
