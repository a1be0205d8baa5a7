"""The timeline page and the Allure report, as a reviewer opens them."""

import json
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from harness.report import page as timeline_page

pytestmark = pytest.mark.browser

MARKUP = '</script><img src="x" onerror="document.title = 1"><!-- <b>$data'


@pytest.fixture(scope="module")
def run(tmp_path_factory, pytestconfig):
    """A real defect's failure, in a copy of the project's layout."""
    folder = tmp_path_factory.mktemp("run")
    for name in "e2e", "manifests", "reference", "conftest.py", "pyproject.toml":
        (folder / name).symlink_to(pytestconfig.rootpath / name)
    options = ["--defect=stale-progress-deadline", "--alluredir=results"]
    options.append(f"--harness-kubernetes={pytestconfig.getoption('harness_kubernetes') or '1.34'}")
    assert subprocess.run([sys.executable, "-m", "pytest", "e2e", *options], cwd=folder).returncode == 1
    return folder


@pytest.fixture
def defect(run, page):
    (path,) = run.glob("artifacts/*/timeline.html")
    page.goto(path.as_uri())
    return page


@pytest.fixture
def show(page, tmp_path):
    def show(entries, at, text="it failed"):
        header = {"test": text, "failure": {"at": at, "message": f"{text}\n{text}"}, "hints": [text], "omissions": []}
        (tmp_path / "timeline.jsonl").write_text("\n".join(map(json.dumps, [header, *entries])))
        timeline_page.write(tmp_path / "timeline.jsonl", tmp_path / "timeline.html")
        page.goto((tmp_path / "timeline.html").as_uri())

    return show


def test_it_opens_on_the_change_that_failed_the_test(defect):
    expect(defect.locator(".failure")).to_contain_text("Rollout/web did what it never should")
    expect(defect.locator("#moment")).to_be_in_viewport()
    expect(defect.locator(".object.culprit")).to_be_in_viewport()
    expect(defect.locator(".object.culprit")).to_contain_text("status.phase Healthy → Degraded")
    expect(defect.locator(".story.bad")).to_contain_text("a pod is lost, and the rollout is never Degraded")


def test_the_filter_and_the_lanes_narrow_it(defect):
    rows = defect.locator(".row")
    defect.get_by_label("Filter").fill("evict -Pod/nothing")
    expect(rows.filter(has_text="evict Pod/web-")).to_have_count(1)
    expect(rows.filter(has_text="rollouts/status")).to_have_count(0)

    defect.get_by_label("Filter").fill("")
    for lane in "test", "objects", "logs":
        defect.get_by_label(lane, exact=True).uncheck()
    expect(defect.locator(".row:not(.request)")).to_have_count(0)
    expect(rows.filter(has_text="watch rollouts")).to_have_count(0)
    defect.get_by_label("routine").check()
    expect(rows.filter(has_text="watch rollouts").first).to_be_attached()


def test_objects_and_further_changes_unfold(defect):
    created = defect.locator(".object", has_text="Rollout/web").first
    created.get_by_text("created").click()
    expect(created).to_contain_text('"progressDeadlineSeconds"')
    expect(defect.locator(".object.culprit")).not_to_contain_text("lastUpdateTime")
    defect.locator(".culprit button.more").click()
    expect(defect.locator(".object.culprit")).to_contain_text("lastUpdateTime")


def test_markup_stays_text(page, show):
    change = {"path": MARKUP, "before": MARKUP, "after": {MARKUP: MARKUP}}
    entries = [{"lane": lane, "text": MARKUP} for lane in ("test", "fault", "request", "log")]
    entries.append({"lane": "object", "subject": MARKUP, "text": "changed", "changes": [change]})
    show([entry | {"at": 1} for entry in entries], 2, MARKUP)
    expect(page.locator(".row", has_text=MARKUP)).to_have_count(5)
    expect(page.locator("img")).to_have_count(0)
    expect(page).to_have_title(MARKUP)


def test_a_large_timeline_is_drawn_a_part_at_a_time(page, show):
    entries = [{"at": number / 1000, "lane": "log", "text": f"line {number}."} for number in range(1, 80_001)]
    show([{"at": 0, "lane": "test", "text": "the first step"}, *entries], 70)
    expect(page.locator(".omissions")).to_contain_text("50,000 of 80,001")
    expect(page.get_by_text("line 70000.")).to_be_in_viewport()
    assert page.locator(".row").count() < 1000

    page.locator("canvas").click(position={"x": 84, "y": 10})
    expect(page.get_by_text("the first step")).to_be_in_viewport()
    page.get_by_role("button", name="Go to the failure").click()
    expect(page.locator("#moment")).to_be_in_viewport()
    page.get_by_label("Filter").fill("41234.")
    expect(page.locator(".row")).to_have_count(1)


def test_the_allure_report_is_one_file_with_features_categories_and_environment(run, page, pytestconfig):
    subprocess.run([sys.executable, pytestconfig.rootpath / "ci/report", run / "report", run / "results"], check=True)
    assert [path.name for path in (run / "report").iterdir()] == ["index.html"]
    assert "googletagmanager" not in (run / "report/index.html").read_text(encoding="utf-8")

    page.goto((run / "report/index.html").as_uri())
    for text in "Expectation failed", "evicted", "embedded":
        expect(page.get_by_text(text).first).to_be_visible()
