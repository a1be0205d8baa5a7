"""Command-line options. Each is also an ini key, with underscores."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from harness.checks.names import CHECKS, GROUPS, UNUSED_GRANTS
from harness.versions import DEFAULT_KUBERNETES

if TYPE_CHECKING:
    from harness.clusters.protocol import Settings

TEST_FOLDERS = pytest.StashKey[set[Path]]()  # of the tests that kube-harness.toml has a say in

_CLUSTERS = ("embedded", "kind", "existing")
_OPTIONS = {
    "cluster": ("embedded", f"the cluster to test on: {', '.join(_CLUSTERS)}"),
    "kubernetes": (DEFAULT_KUBERNETES, "the Kubernetes version"),
    "node_image": ("", "kind's node image, in place of the pinned one for that version"),
    "kind_config": ("", "a kind configuration file, merged with the harness's own"),
    "kubeconfig": ("", "the existing cluster's kubeconfig; its current context is used"),
    "timeout": ("30", "seconds that a wait may take, unless it says otherwise"),
    "fault": ("", "run each test clean and then with this fault, as a sweep does: 'crash_after create pods #2'"),
    "recovery": ("15", "seconds that a controller gets to recover from the fault of a sweep or of --harness-fault"),
    "cover": ("", "a folder for the coverage data of the controller's host processes"),
    "checks": ("", f"general checks for every test: all, strict, or any of {','.join(CHECKS)}; also {UNUSED_GRANTS}"),
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("harness", "Kubernetes controller tests")
    for name, (default, text) in _OPTIONS.items():
        text += f" (default: {default})" if default else ""
        group.addoption(f"--harness-{name.replace('_', '-')}", metavar=name.upper(), help=text)
        parser.addini(f"harness_{name}", text, default="" if name == "kubernetes" else default)
    text = "keep the cluster for the next run and for kubectl"
    group.addoption("--harness-keep", action="store_true", help=text)
    parser.addini("harness_keep", text, type="bool", default=False)
    text = "collect each Chainsaw or KUTTL test under this path"
    group.addoption("--harness-suite", action="append", metavar="PATH", help=f"{text}; may be repeated")
    parser.addini("harness_suite", text, type="paths")
    group.addoption("--harness-run", metavar="COMMAND", help="run this command as the only test")
    parser.addini("harness_ignore", "fields that a sweep doesn't compare, one on a line: Kind status.path", "linelist")


def check(config: pytest.Config) -> None:
    _require(config, "cluster", "|".join(_CLUSTERS), f"one of {', '.join(_CLUSTERS)}")
    _require(config, "kubernetes", r"v?\d+\.\d+(\.\d+)?", "a version such as 1.34")
    _require(config, "timeout", r"(?=.*[1-9])\d+(\.\d+)?", "a number of seconds above 0")
    _require(config, "recovery", r"(?=.*[1-9])\d+(\.\d+)?", "a number of seconds above 0")
    names = (*GROUPS, *CHECKS, UNUSED_GRANTS)
    _require(config, "checks", rf"([\s,]*({'|'.join(names)})\b)*[\s,]*", f"a list of {', '.join(names)}")
    if (option(config, "cluster") == "existing") != bool(option(config, "kubeconfig")):
        raise pytest.UsageError(
            "--harness-cluster=existing and --harness-kubeconfig=FILE go together. KUBECONFIG is never read."
        )
    if keeps(config) and option(config, "cluster") == "existing":
        raise pytest.UsageError("--harness-keep is for clusters that the harness makes, not an existing one.")


def option(config: pytest.Config, name: str) -> str:
    given = config.getoption(f"harness_{name}")
    if given is None and name == "kubernetes":
        return str(config.getini("harness_kubernetes") or DEFAULT_KUBERNETES)
    return str(config.getini(f"harness_{name}") if given is None else given)


def listed(config: pytest.Config, name: str) -> list[str]:
    return option(config, name).replace(",", " ").split()


def settings(config: pytest.Config) -> "Settings":
    from harness.clusters.protocol import Settings

    named = config.getoption("harness_kubernetes") or config.getini("harness_kubernetes")
    return Settings(
        root=config.rootpath,
        cluster=option(config, "cluster"),
        kubernetes=option(config, "kubernetes").removeprefix("v"),
        named_kubernetes=named.removeprefix("v") or None,
        timeout=float(option(config, "timeout")),
        node_image=option(config, "node_image") or None,
        kind_config=path(config, "kind_config"),
        keep=keeps(config),
        kubeconfig=path(config, "kubeconfig"),
        cover=path(config, "cover"),
        workers=getattr(config, "workerinput", {}).get("workercount", 1),
    )


def path(config: pytest.Config, name: str) -> Path | None:
    """On the command line a path starts at the working folder, and in an ini file at the rootdir."""
    start = config.invocation_params.dir if config.getoption(f"harness_{name}") else config.rootpath
    return start / Path(given).expanduser() if (given := option(config, name)) else None


def keeps(config: pytest.Config) -> bool:
    try:
        return bool(config.getoption("harness_keep") or config.getini("harness_keep"))
    except (TypeError, ValueError):
        raise pytest.UsageError("The ini key harness_keep must be true or false.") from None


def _require(config: pytest.Config, name: str, form: str, expected: str) -> None:
    if not re.fullmatch(form, option(config, name)):
        raise pytest.UsageError(f"--harness-{name.replace('_', '-')}={option(config, name)} must be {expected}.")
