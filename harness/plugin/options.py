"""Command-line options. Each is also an ini key, with underscores."""

import re
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from harness.clusters.protocol import Settings

_CLUSTERS = ("embedded",)
_OPTIONS = {
    "cluster": ("embedded", f"the cluster to test on: {', '.join(_CLUSTERS)}"),
    "kubernetes": ("1.34", "the Kubernetes version"),
    "timeout": ("30", "seconds that a wait may take, unless it says otherwise"),
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("harness", "Kubernetes controller tests")
    for name, (default, text) in _OPTIONS.items():
        text += f" (default: {default})" if default else ""
        group.addoption(f"--harness-{name.replace('_', '-')}", metavar=name.upper(), help=text)
        parser.addini(f"harness_{name}", text, default=default)


def pytest_configure(config: pytest.Config) -> None:
    _require(config, "cluster", "|".join(_CLUSTERS), f"one of {', '.join(_CLUSTERS)}")
    _require(config, "kubernetes", r"v?\d+\.\d+(\.\d+)?", "a version such as 1.34")
    _require(config, "timeout", r"(?=.*[1-9])\d+(\.\d+)?", "a number of seconds above 0")


def option(config: pytest.Config, name: str) -> str:
    given = config.getoption(f"harness_{name}")
    return str(config.getini(f"harness_{name}") if given is None else given)


def settings(config: pytest.Config) -> "Settings":
    from harness.clusters.protocol import Settings

    return Settings(
        root=config.rootpath,
        cluster=option(config, "cluster"),
        kubernetes=option(config, "kubernetes").removeprefix("v"),
        timeout=float(option(config, "timeout")),
    )


def _require(config: pytest.Config, name: str, form: str, expected: str) -> None:
    if not re.fullmatch(form, option(config, name)):
        raise pytest.UsageError(f"--harness-{name.replace('_', '-')}={option(config, name)} must be {expected}.")
