"""etcd's data as the API server leaves it after its first start, saved in the cache for later clusters to start from.

On an empty etcd the server writes some 250 roles, priority levels and the like, one by one. The copy is taken before
anything else is written, so it holds no credential and nothing of a test's. It is a cache: any doubt discards it.
"""

import contextlib
import hashlib
import json
import os
import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path

import psutil

from harness.host import tools
from harness.host.waiting import wait_until

_FORMAT_VERSION = 1
_BLOCK = 1024 * 1024


class SavedEtcd:
    def __init__(self, programs: list[Path], flags: list[str], data: Path) -> None:
        """A copy serves only the same programs with the same flags. `data` is this cluster's data folder."""
        builds = [[str(each), each.stat().st_size, each.stat().st_mtime_ns] for each in programs]
        key = hashlib.sha256(json.dumps([_FORMAT_VERSION, builds, flags]).encode()).hexdigest()[:20]
        self._archive = tools.cache() / "etcd" / f"{key}.zip"
        self._data = data

    def restore(self) -> bool:
        """Fill the data folder, if there is a sound copy."""
        try:
            with zipfile.ZipFile(self._archive) as archive:
                self._data.mkdir(mode=0o700)
                archive.extractall(self._data)
        except (OSError, EOFError, zipfile.BadZipFile, zlib.error):
            shutil.rmtree(self._data, ignore_errors=True)
            return False
        return True

    def discard(self) -> None:
        shutil.rmtree(self._data, ignore_errors=True)
        with contextlib.suppress(OSError):
            self._archive.unlink()

    def save(self, etcd_pid: int) -> None:
        """Copy the data of an etcd that is held still. It starts from that as it would after a crash."""
        with contextlib.suppress(OSError, psutil.Error):  # a cache that can't be written only makes starts slower
            etcd = psutil.Process(etcd_pid)
            etcd.suspend()
            try:
                if wait_until(lambda: etcd.status() == psutil.STATUS_STOPPED, 1, poll=0.001):
                    self._write_archive()
            finally:
                etcd.resume()

    def _write_archive(self) -> None:
        self._archive.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._archive.parent) as scratch:
            draft = Path(scratch, "draft.zip")
            with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
                archive.write(self._data / "member/snap/db", "member/snap/db")
                for log in self._data.glob("member/wal/*.wal"):
                    archive.writestr(os.fspath(log.relative_to(self._data)), _used_part(log))
            draft.replace(self._archive)


def _used_part(log: Path) -> bytes:
    """etcd makes its log 64 MB long at once, and fills it from the start."""
    used = b""
    with log.open("rb") as file:
        while True:
            block = file.read(_BLOCK)
            used += block
            if not block[-4096:].strip(b"\0"):
                return used
