"""Root file systems and single packages from the Debian archive that this machine's apt already uses."""

import functools
import subprocess
import tempfile
from pathlib import Path

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
UNWANTED = ["doc", "info", "locale", "man"]


@functools.cache
def _archive() -> str:
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    if not subprocess.check_output(query):
        subprocess.run(["apt-get", "update", "-qq"], check=True)
    addresses = subprocess.check_output(query, text=True).split()
    if not addresses:
        raise SystemExit("kind-offline: apt has no Debian archive among its sources. Run this on Debian 12.")
    return addresses[0]


def _source(suite: str) -> str:
    return f"deb [signed-by={KEYRING}] {_archive()} {suite} main"


def bootstrap(root: Path, variant: str, packages: list[str]) -> None:
    """Put Debian 12's `packages`, with all that they depend on, in `root`."""
    options = ["--quiet", f"--variant={variant}", f"--include={','.join(packages)}"]
    subprocess.run(["mmdebstrap", *options, "bookworm", root, _source("bookworm")], check=True)
    subprocess.run(["rm", "-rf", *(root / "usr/share" / name for name in UNWANTED)], check=True)


def unpack(root: Path, suite: str, packages: list[str]) -> None:
    """Put the files of `packages` alone in `root`, leaving the machine's own apt state as it is."""
    with tempfile.TemporaryDirectory() as name:
        state = Path(name)
        (state / "lists/partial").mkdir(parents=True)
        (state / "sources.list").write_text(_source(suite))
        settings = {
            "Dir::Etc::SourceList": state / "sources.list",
            "Dir::Etc::SourceParts": "/dev/null",
            "Dir::State::Lists": state / "lists",
            "Dir::Cache": state,
            "APT::Sandbox::User": "root",
        }
        apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, "download", *packages], check=True, cwd=state)
        for package in state.glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", package, root], check=True)
