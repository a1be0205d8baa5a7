"""Builds the stand-in image out of a node's own shell, so it needs no pull and fits any architecture."""

import base64
import hashlib
import io
import json
import tarfile
from importlib import resources
from pathlib import Path

from harness.nodes.real.machines import Machines

IMAGE = "kube-harness.invalid/stand-in:1"  # no registry can have this name, so nothing else is ever pulled
PROGRAM = "/stand-in"

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_PACK = """
programs="/bin/bash /bin/sleep"
libraries=$(ldd $programs | grep -o '/[^ :]*' | sort -u)
tar --create --dereference --hard-dereference --file - $programs $libraries | base64
"""


def write_archive(machines: Machines, archive: Path) -> None:
    """Write the image in the form that `docker save` gives."""
    shell = base64.b64decode(machines.engine.shell(machines.control_plane, _PACK))
    processor = machines.engine.shell(machines.control_plane, "uname -m").strip()
    script = resources.files(__package__).joinpath("stand-in.bash").read_bytes()
    layers = {"shell.tar": shell, "program.tar": _tar({PROGRAM.lstrip("/"): script})}
    digests = ["sha256:" + hashlib.sha256(layer).hexdigest() for layer in layers.values()]
    config = {
        "os": "linux",
        "architecture": _ARCHITECTURES.get(processor, processor),
        "config": {"Entrypoint": [PROGRAM], "User": "65532:65532"},
        "rootfs": {"type": "layers", "diff_ids": digests},
    }
    manifest = [{"Config": "config.json", "RepoTags": [IMAGE], "Layers": list(layers)}]
    documents = {"manifest.json": json.dumps(manifest).encode(), "config.json": json.dumps(config).encode()}
    archive.write_bytes(_tar(documents | layers))


def _tar(files: dict[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            tar.addfile(entry, io.BytesIO(content))
    return packed.getvalue()
