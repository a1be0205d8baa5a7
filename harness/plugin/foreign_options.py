"""The options for tests that are not written in Python. What serves them is imported only if one is given."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("harness")
    text = "collect each Chainsaw or KUTTL test under this path"
    group.addoption("--harness-suite", action="append", metavar="PATH", help=f"{text}; may be repeated")
    parser.addini("harness_suite", text, type="paths")
    group.addoption("--harness-run", metavar="COMMAND", help="run this command as the only test")
    parser.addini("harness_ignore", "fields that a sweep doesn't compare, one on a line: Kind status.path", "linelist")


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    given = early_config.known_args_namespace
    is_asked = given.harness_run is not None or given.harness_suite or early_config.getini("harness_suite")
    if is_asked and not (given.help or given.version):
        from harness.plugin import foreign

        foreign.register(early_config)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "harness_ignore(*fields, reason): leave these out of a sweep's comparison")
