"""The one Allure report that is merged from the cells of a matrix, as a reviewer opens it."""

import contextlib
import re
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.runs import Project

pytestmark = pytest.mark.browser

CELLS = ["1.29", "1.34"]


@pytest.fixture(scope="module")
def report(tmp_path_factory, pytestconfig):
    folder = tmp_path_factory.mktemp("matrix")
    with contextlib.closing(Project(folder, CELLS[0])) as project:
        project.write("test_inner.py", Path(__file__).with_name("matrix_suite.py").read_text())
        for cell in CELLS:
            project.pytest(f"--harness-kubernetes={cell}", f"--alluredir=results/{cell}", expect=1)
    command = [sys.executable, pytestconfig.rootpath / "ci/report", folder / "report", folder / "results"]
    subprocess.run(command, check=True)
    return folder / "report/index.html"


def test_it_is_one_file_with_no_analytics(report):
    assert list(report.parent.iterdir()) == [report]
    assert "googletagmanager" not in report.read_text(encoding="utf-8")


def test_the_overview_names_each_cell(report, page):
    page.goto(report.as_uri())
    expect(page.get_by_text(re.compile(r"1\.29\.\d+, 1\.34\.\d+"))).to_be_visible()
    expect(page.get_by_text("embedded").first).to_be_visible()


@pytest.mark.parametrize(
    ("category", "heading", "tests"),
    [
        ("Expectation failed", "ConfigMap/settings did not match", ["test_expectation[is_full]", "[is_empty]"]),
        ("Check failed", "Check `permitted` failed", ["test_check"]),
        ("Infrastructure", "The cluster has no kind", ["test_infrastructure"]),
    ],
)
def test_like_failures_of_all_cells_stand_under_one_heading(report, page, category, heading, tests):
    page.goto(f"{report.as_uri()}#categories")
    page.get_by_text(category, exact=True).click()
    page.get_by_text(heading).click()  # it would refuse to choose among several
    for test in tests:
        expect(page.get_by_text(test)).to_have_count(len(CELLS))
    for cell in CELLS:
        expect(page.get_by_text(f"'embedded','{cell}'")).to_have_count(len(tests))
    expect(page.get_by_text("0x")).to_have_count(0)


def test_the_likely_cause_is_whole_in_the_description_and_in_the_attached_page(report, page):
    page.goto(f"{report.as_uri()}#categories")
    for text in "Expectation failed", "ConfigMap/settings did not match", "test_expectation[is_full]":
        page.get_by_text(text).first.click()
    expect(page.get_by_text("denied list nodes").locator("visible=true")).to_have_count(1)

    page.get_by_text("timeline.html", exact=True).click()
    attached = page.frame_locator("iframe")
    attached.locator(".hints").scroll_into_view_if_needed()
    expect(attached.locator(".hints")).to_contain_text("denied list nodes")
    expect(attached.locator(".hints")).to_be_in_viewport(ratio=0.99)
    attached.get_by_label("Filter").fill("controller 403")
    expect(attached.locator(".row")).to_have_count(3)
