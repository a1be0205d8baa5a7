import re
import shutil

import pytest

from tests.support.samples import PAGES, ROOT, assert_pytest_passes, extract, files_of, project_of

REFERENCE = """
import sys, pytest, harness

@pytest.fixture(scope="session")
def release():
    return harness.Release(["manifests/new"], command=[sys.executable, "-m", "reference"])
"""

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def test_samples_pass_against_the_reference_controller(tmp_path):
    for name in ("manifests", "reference"):
        shutil.copytree(ROOT / name, tmp_path / name)
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --import-mode=importlib --strict-markers\n")
    (tmp_path / "conftest.py").write_text(REFERENCE)
    for page in PAGES:
        if not project_of(page):
            extract(page, tmp_path / page.stem)
    assert_pytest_passes(tmp_path)


@each_page
def test_every_python_block_is_a_sample(page):
    assert page.read_text().count("```python") == sum(name.endswith(".py") for name, _ in files_of(page))


@each_page
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
