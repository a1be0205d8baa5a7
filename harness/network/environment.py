"""The environment of a program on the host: only what any program needs to start, and so none of the user's keys."""

import contextlib
import functools
import os
import shutil
import ssl
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import platformdirs

from harness.errors import HarnessError
from harness.host import processes, redaction
from harness.host.ledger import Ledger

_NEEDED_TO_START = [
    "PATH",
    "LANG",
    "LANGUAGE",
    "TZ",
    "USER",
    "LOGNAME",
    "LD_LIBRARY_PATH",
    "DYLD_LIBRARY_PATH",
    "DYLD_FALLBACK_LIBRARY_PATH",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "PYTHONPATH",
    "PYTHONHOME",
    "PYTHONDONTWRITEBYTECODE",
    "PYTHONPYCACHEPREFIX",
    "PYENV_VERSION",
    "GOROOT",
    "GOFLAGS",
    "GOWORK",
    "GOTOOLCHAIN",
    "GOEXPERIMENT",
    "GOMODCACHE",
    "GOOS",
    "GOARCH",
    "CGO_ENABLED",
    "CGO_CFLAGS",
    "CGO_LDFLAGS",
    "CC",
    "CXX",
    "PKG_CONFIG_PATH",
    "SDKROOT",
    "RUSTUP_TOOLCHAIN",
    "RUSTFLAGS",
    "CARGO_TARGET_DIR",
    "JAVA_HOME",
    "DOTNET_ROOT",
    "NODE_PATH",
    "GOCOVERDIR",
    "LLVM_PROFILE_FILE",
    "COVERAGE_FILE COVERAGE_PROCESS_START COVERAGE_RCFILE",
]
# The variables by which Go, OpenSSL, requests, curl, boto, Node.js and gRPC learn whom to trust.
_TRUST = [
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "AWS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
]
_SAY_NOTHING_SECRET = {*_NEEDED_TO_START, "HOME", "PWD", "OLDPWD", "SHELL", "TERM", "HOSTNAME"}
_LONG_ENOUGH_TO_BE_A_PART = 12
_DOWNLOAD_PATIENCE = 600

_fetched: set[tuple[object, ...]] = set()


def bare_environment(folder: Path, authority: bytes, *, reaches_real_hosts: bool) -> dict[str, str]:
    """It makes an empty home and a temporary folder in `folder`, and has the program trust this authority."""
    env = {}
    for name, value in os.environ.items():
        if name in _NEEDED_TO_START or name.startswith("LC_"):
            env[name] = value
    for name, usual in _toolchain_folders().items():
        if name in os.environ or usual.exists():
            env[name] = os.environ.get(name, str(usual))
    for name, path in [("HOME", folder / "home"), ("TMPDIR", folder / "tmp")]:
        shutil.rmtree(path, ignore_errors=True)
        path.mkdir(exist_ok=True)
        env[name] = str(path)
    trusted = folder / "authorities.pem"
    trusted.write_bytes(authority + (_real_authorities() if reaches_real_hosts else b""))
    env["GRPC_DNS_RESOLVER"] = "native"  # c-ares drops an answer that is not from the server that it asked
    return env | dict.fromkeys(_TRUST, str(trusted)) | {"PYTHONUNBUFFERED": "1"}


def hide_what_came_from_the_shell(texts: Iterable[str]) -> None:
    """From now on, redact the value of each of our own variables that is passed on in one of these."""
    passed = [text for text in texts if not os.path.exists(text)]  # noqa: PTH110, since it takes any text
    for name, value in os.environ.items():
        if name in _SAY_NOTHING_SECRET or os.path.exists(value):  # noqa: PTH110
            continue
        for text in passed:
            is_whole = value in (text, text.partition("=")[2])
            if is_whole or (len(value) >= _LONG_ENOUGH_TO_BE_A_PART and value in text):
                redaction.learn(value)


def fetch_go_modules(ledger: Ledger, command: Sequence[str], folder: Path) -> None:
    """`go run` downloads what it lacks, which takes the network and maybe the user's keys. With -n it does only that.

    If that fails, the real start tells why.
    """
    if Path(command[0]).name == "go" and list(command[1:2]) == ["run"] and (folder, *command) not in _fetched:
        with contextlib.suppress(HarnessError):
            processes.run(ledger, [*command[:2], "-n", *command[2:]], cwd=folder, timeout=_DOWNLOAD_PATIENCE)
        _fetched.add((folder, *command))


def _toolchain_folders() -> dict[str, Path]:
    """Compilers and version managers look under the home for their packages and caches."""
    home = Path.home()
    folders = {
        "GOPATH": home / "go",
        "GOCACHE": platformdirs.user_cache_path() / "go-build",
        "GOENV": platformdirs.user_config_path() / "go" / "env",
        "CARGO_HOME": home / ".cargo",
        "RUSTUP_HOME": home / ".rustup",
        "PYENV_ROOT": home / ".pyenv",
        "ASDF_DATA_DIR": home / ".asdf",
        "MISE_DATA_DIR": home / ".local" / "share" / "mise",
        "UV_CACHE_DIR": home / ".cache" / "uv",
        "UV_PYTHON_INSTALL_DIR": home / ".local" / "share" / "uv" / "python",
        "POETRY_CACHE_DIR": platformdirs.user_cache_path() / "pypoetry",
    }
    return folders | ({"PYTHONUSERBASE": home / ".local"} if sys.platform == "linux" else {})


@functools.cache
def _real_authorities() -> bytes:
    from requests import certs  # slow to import, and seldom needed

    return Path(ssl.get_default_verify_paths().cafile or certs.where()).read_bytes()  # type: ignore[attr-defined]
