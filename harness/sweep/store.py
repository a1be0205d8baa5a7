"""The sweep's files. Each has a version, and appears whole or not at all."""

import json
import os
from pathlib import Path
from typing import Any

from harness.errors import HarnessError

FORMAT_VERSION = 1


def require_writable(path: Path) -> None:
    """Find out before the work is done, and leave what is there as it is."""
    write(path, dry_run=True)


def write(path: Path, *, dry_run: bool = False, **content: object) -> None:
    draft = path.parent / f".{path.name}.{os.getpid()}.draft"
    try:
        if path.exists() and not path.is_file():
            raise HarnessError(f"Cannot write {path}: it is not an ordinary file. Name another.")
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_text(json.dumps({"version": FORMAT_VERSION, **content}, indent=1) + "\n", encoding="utf-8")
            if not dry_run:
                draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise HarnessError(f"Cannot write {path}: {error.strerror}.") from None


def read(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise HarnessError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise HarnessError(f"{path} is not JSON: {error}. Name a file that `kube-harness sweep` wrote.") from None
    version = content.get("version") if isinstance(content, dict) else None
    if version != FORMAT_VERSION:
        raise HarnessError(
            f"{path} has format version {version!r}, and this kube-harness reads version {FORMAT_VERSION}. "
            "Run the sweep again, or use the release that wrote it."
        )
    return dict(content)
