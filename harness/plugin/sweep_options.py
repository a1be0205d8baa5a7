"""The sweep's ini key and marker."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("harness_ignore", "fields that a sweep doesn't compare, one on a line: Kind status.path", "linelist")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "harness_ignore(*fields, reason): leave these out of a sweep's comparison")
