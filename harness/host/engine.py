"""The container engine, Docker or Podman, through its command line: the one interface that kind shares."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import tarfile
from dataclasses import dataclass
from pathlib import Path

from harness.errors import HarnessError
from harness.host import processes
from harness.host.ledger import Ledger

ENGINES = ("docker", "podman")
PROVIDER = "KIND_EXPERIMENTAL_PROVIDER"  # kind's own way to name the engine

# The images of the Release that was made last. A cluster is started before a test says which release it wants, and
# this guess lets it load them meanwhile. A wrong one costs only time.
expected_images: list[str] = []


def find_engine() -> str:
    """The name of the first engine that answers."""
    named = os.environ.get(PROVIDER)
    if named and named not in ENGINES:
        raise HarnessError(f"{PROVIDER}={named} is not supported. Set it to docker or podman, or unset it.")
    causes = []
    for program in [named] if named else ENGINES:
        if not (cause := _why_silent(program)):
            return program
        causes.append(f"{program} {cause}")
    raise HarnessError(
        f"kind needs a container engine, but {'; '.join(causes)}.\n"
        "Start Docker or Podman, or use --harness-cluster=embedded, which needs neither."
    )


def _why_silent(program: str) -> str | None:
    if not shutil.which(program):
        return "is not on PATH"
    try:
        reply = subprocess.run([program, "ps", "--quiet"], capture_output=True, text=True, timeout=20)
    except subprocess.TimeoutExpired:
        return "did not answer within 20 s"
    if reply.returncode:
        last_line = reply.stderr.strip().rpartition("\n")[2]
        return f"does not answer ({last_line})"
    if program == "docker" and b"podman" in subprocess.run([program, "-v"], capture_output=True).stdout:
        return "is Podman under another name"
    return None


@dataclass(frozen=True)
class Engine:
    program: str
    ledger: Ledger

    def run(self, *args: str | Path, timeout: float = 120) -> str:
        return processes.run(self.ledger, [self.program, *args], timeout=timeout)

    def shell(self, container: str, script: str, *args: str) -> str:
        """Run a bash script in a container, with `args` as $1 and so on."""
        return self.run("exec", container, "bash", "-euo", "pipefail", "-c", script, "bash", *args)

    def require_image(self, image: str) -> None:
        """Pull an image unless the engine has it."""
        with contextlib.suppress(HarnessError):
            self.run("image", "inspect", image)
            return
        try:
            self.run("pull", "--quiet", image, timeout=900)
        except HarnessError as error:
            raise HarnessError(
                f"{self.program} has no image {image}, and {error}\n"
                f"Build it first, as with `{self.program} build --tag {image} .`, or correct Release(image=)."
            ) from None

    def save(self, image: str, archive: Path) -> str:
        """Write an image to a file, and return its name in there: Podman adds `localhost/` to its own."""
        image = _with_tag(image)
        self.run("save", *self._one_platform(image), "--output", archive, image, timeout=600)
        with tarfile.open(archive) as saved:
            manifest = saved.extractfile("manifest.json")
            names: list[str] = json.load(manifest)[0]["RepoTags"] if manifest else []
        if not names:
            raise HarnessError(f"{image} has no tag, so no node could find it. Name the image by a tag.")
        return names[0]

    def _one_platform(self, image: str) -> list[str]:
        """Docker's containerd store would list platforms that it never pulled, and a node would refuse the file."""
        if self.program != "docker" or "containerd.snapshotter" not in self.run("info", "--format={{.DriverStatus}}"):
            return []
        if "--platform" not in self.run("save", "--help"):  # before Docker 28
            return []
        platform = self.run("image", "inspect", "--format={{.Os}}/{{.Architecture}}", image).strip()
        return [f"--platform={platform}"]


def _with_tag(image: str) -> str:
    """To everything else a name with no tag means `latest`, but `docker save` takes it for all the tags."""
    is_id = re.fullmatch(r"[0-9a-f]{12,64}", image)
    return image if is_id or ":" in image.rpartition("/")[2] else f"{image}:latest"
