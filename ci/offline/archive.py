"""Writes image archives in `docker save`'s form, so that building an image takes no engine."""

import hashlib
import json
import subprocess
import tempfile
from pathlib import Path

PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def write_image(archive: Path, name: str, layers: list[Path], **config: object) -> None:
    """Save the folders in `layers`, lowest first, as the image `name`."""
    archive.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=archive.parent) as folder:
        parts = Path(folder)
        names = [f"{number}.tar" for number in range(len(layers))]
        for layer, file in zip(layers, names, strict=True):
            subprocess.run(["tar", "--numeric-owner", "-cf", parts / file, "-C", layer, "."], check=True)
        image = {
            "os": "linux",
            "architecture": subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip(),
            "config": {"Env": [PATH, "container=docker"], **config},
            "rootfs": {"type": "layers", "diff_ids": [_digest(parts / file) for file in names]},
            "history": [{"created_by": "ci/kind-offline"} for _ in names],
        }
        (parts / "config.json").write_text(json.dumps(image))
        manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": names}]
        (parts / "manifest.json").write_text(json.dumps(manifest))
        subprocess.run(["tar", "-cf", archive, "-C", parts, "manifest.json", "config.json", *names], check=True)


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return "sha256:" + hashlib.file_digest(stream, "sha256").hexdigest()
