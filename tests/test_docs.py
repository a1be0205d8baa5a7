import re
import shutil

import pytest

from tests.support.samples import PAGES, ROOT, assert_pytest_passes, extract, files_of, project_of, run_pytest

REFERENCE = """
import sys, pytest, harness

@pytest.fixture(scope="session")
def release():
    return harness.Release(["manifests/new"], command=[sys.executable, "-m", "reference"])
"""

BEFORE_AND_AFTER = """
import sys, pytest, harness

@pytest.fixture(scope="session", params=["controller.py", "fixed.py"])
def release(request):
    return harness.Release(["deploy"], command=[sys.executable, request.param])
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


def test_the_tutorial_has_its_bug_until_its_fix(tmp_path):
    page = ROOT / "docs/tutorial.md"
    shutil.copytree(ROOT / project_of(page), tmp_path, dirs_exist_ok=True)
    extract(page, tmp_path)
    bug, fix = re.findall(r"^def create_secret.*?(?=^```)", page.read_text(), re.MULTILINE | re.DOTALL)
    (tmp_path / "fixed.py").write_text((tmp_path / "controller.py").read_text().replace(bug, fix))
    (tmp_path / "conftest.py").write_text(BEFORE_AND_AFTER)

    output = run_pytest(tmp_path).stdout

    assert "1 failed, 3 passed" in output, output
    assert "second_password[controller.py] _" in output and "assert 2 == 1" in output, output


@each_page
def test_every_python_block_is_a_sample(page):
    assert page.read_text().count("```python") == sum(name.endswith(".py") for name, _ in files_of(page))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


@each_page
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)", page.read_text())
    assert [link for link in links if not leads_somewhere(page, link)] == []


def test_the_readme_has_a_row_for_every_page():
    readme, *pages = PAGES
    assert set(re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", readme.read_text(), re.MULTILINE)) == {
        page.relative_to(ROOT / "docs").as_posix() for page in pages
    }
