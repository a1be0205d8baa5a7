import contextlib

import pytest

from harness.plugin.options import option
from tests.support.runs import Project


@pytest.fixture
def project(tmp_path, pytestconfig):
    with contextlib.closing(Project(tmp_path, option(pytestconfig, "kubernetes"))) as project:
        yield project
