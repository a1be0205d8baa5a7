"""The projects' official releases. Each file is checked against the SHA-256 that its project publishes beside it."""

import functools
import hashlib
import io
import os
import re
import shutil
import ssl
import tarfile
import tempfile
import time
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import requests

from harness.errors import HarnessError
from harness.host.tools import mirrors, table
from harness.host.tools.mirrors import Host, without_logins
from harness.host.tools.progress import Progress
from harness.host.tools.table import Offer, Package
from harness.versions import numbers, satisfies

PAUSES = (1, 3)  # seconds before each further attempt
_SILENCE = 30  # seconds without a byte that end an attempt
_MEGABYTE = 1024**2


@dataclass(frozen=True)
class _Asset:
    """The published file that is, or holds, a program. Both files are in `folder`, on the host."""

    host: Host
    folder: str
    file: str
    checksums: str
    member: str = ""  # the program's path, if the file is an archive


def _asset(package: Package, version: str, program: str) -> _Asset:
    system, architecture = package.platform.split("/")
    if package.project is table.ETCD:
        stem = f"etcd-v{version}-{system}-{architecture}"
        file = f"{stem}.zip" if system == "darwin" else f"{stem}.tar.gz"
        return _Asset(mirrors.GITHUB, f"etcd-io/etcd/releases/download/v{version}", file, "SHA256SUMS", f"{stem}/etcd")
    if package.project is table.KIND:
        file = f"kind-{system}-{architecture}"
        return _Asset(mirrors.GITHUB, f"kubernetes-sigs/kind/releases/download/v{version}", file, f"{file}.sha256sum")
    if package.project is table.KUSTOMIZE:
        folder = f"kubernetes-sigs/kustomize/releases/download/kustomize/v{version}"
        file = f"kustomize_v{version}_{system}_{architecture}.tar.gz"
        return _Asset(mirrors.GITHUB, folder, file, "checksums.txt", "kustomize")
    return _Asset(mirrors.KUBERNETES, f"release/v{version}/bin/{package.platform}", program, f"{program}.sha256")


def locate(package: Package) -> Offer:
    """Fetch the checksums alone: they show that the release exists for this platform."""
    version = package.version if len(numbers(package.version)) == 3 else _newest_patch(package)
    wanted = {}
    for program in package.project.programs:
        asset = _asset(package, version, program)
        wanted[program] = (asset, _published_checksum(package, asset))
    return Offer(version, functools.partial(_install, package, wanted))


def _newest_patch(package: Package) -> str:
    path = f"release/stable-{package.version}.txt"
    version = _text(package, mirrors.KUBERNETES, path).strip().removeprefix("v")
    if not (re.fullmatch(r"\d+\.\d+\.\d+", version) and satisfies(version, package.version)):
        raise _failure(package, mirrors.KUBERNETES, path, f"it names no release of {package.version}")
    return version


def _published_checksum(package: Package, asset: _Asset) -> str:
    """Kubernetes publishes a bare checksum, and the others what `sha256sum` prints."""
    path = f"{asset.folder}/{asset.checksums}"
    pattern = rf"^([0-9a-f]{{64}})([ \t]+\*?(\S*/)?{re.escape(asset.file)})?\s*$"
    found = re.search(pattern, _text(package, asset.host, path), re.MULTILINE)
    if not found:
        raise _failure(package, asset.host, path, f"it has no checksum of {asset.file}")
    return found[1]


def _install(package: Package, wanted: dict[str, tuple[_Asset, str]], folder: Path) -> None:
    (folder / "bin").mkdir(parents=True)
    for program, (asset, published) in wanted.items():
        path = f"{asset.folder}/{asset.file}"
        with tempfile.TemporaryFile(dir=folder) as file:
            _download(package, asset.host, path, file)
            file.seek(0)
            actual = hashlib.file_digest(file, "sha256").hexdigest()
            if actual != published:
                raise _failure(package, asset.host, path, f"its SHA-256 is {actual}, but {published} is published")
            file.seek(0)
            try:
                with (folder / "bin" / program).open("wb") as target:
                    shutil.copyfileobj(_program_in(file, asset), target)
            except (KeyError, tarfile.TarError, zipfile.BadZipFile):
                raise _failure(package, asset.host, path, f"it is not an archive with {asset.member}") from None
        (folder / "bin" / program).chmod(0o755)


def _program_in(file: IO[bytes], asset: _Asset) -> IO[bytes]:
    if not asset.member:
        return file
    if asset.file.endswith(".zip"):
        return zipfile.ZipFile(file).open(asset.member)
    member = tarfile.open(fileobj=file).extractfile(asset.member)  # noqa: SIM115 - the caller closes the file
    if not member:
        raise KeyError(asset.member)
    return member


def _text(package: Package, host: Host, path: str) -> str:
    content = io.BytesIO()
    _download(package, host, path, content)
    return content.getvalue().decode(errors="replace")


def _download(package: Package, host: Host, path: str, file: IO[bytes]) -> None:
    """A cut connection or a server's error is tried again. A refusal is not."""
    for pause in (*PAUSES, None):
        try:
            _transfer(f"{host.url}/{path}", file)
            return
        except requests.RequestException as error:
            code = None if error.response is None else error.response.status_code
            if code == 404:
                raise HarnessError(
                    f"There is no {package}: {without_logins(host.url)}/{path} was not found.\n"
                    f"Choose a version that has been released, or check {host.variable} if it is set."
                ) from None
            cause = _first_cause(error)
            if code in (401, 403, 407) or isinstance(cause, ssl.SSLCertVerificationError) or pause is None:
                raise _failure(package, host, path, str(cause)) from None
            time.sleep(pause)
        except ValueError as error:  # a mirror's or a proxy's host name that can't be one
            raise _failure(package, host, path, str(error)) from None


def _transfer(url: str, file: IO[bytes]) -> None:
    file.seek(0)
    file.truncate()
    progress = Progress(interval=3)
    as_published = {"Accept-Encoding": "identity"}
    with requests.get(url, headers=as_published, stream=True, timeout=_SILENCE, verify=_authorities()) as response:
        response.raise_for_status()
        for chunk in response.iter_content(_MEGABYTE):
            file.write(chunk)
            progress.report(f"{url.rpartition('/')[2]}: {file.tell() // _MEGABYTE} MB")


def _authorities() -> str | bool:
    """What conda-forge's client and Go trust too: SSL_CERT_FILE, or the system's own."""
    for variable in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"):
        file = os.environ.get(variable)
        if file and not Path(file).is_file():
            raise HarnessError(f"{variable}={file} is not a file. Name a file of certificates, or unset it.")
        if file:
            return file
    return ssl.get_default_verify_paths().cafile or True


def _first_cause(error: BaseException) -> BaseException:
    """requests wraps the plain words, such as "Connection refused", in three layers of its own."""
    while error.__context__:
        error = error.__context__
    return error


def _failure(package: Package, host: Host, path: str, cause: str) -> HarnessError:
    return HarnessError(without_logins(f"Could not download {package} from {host.url}/{path}: {cause}.\n{host.cure}"))
