"""The timeline page of a real defect, as a reviewer opens it."""

import subprocess
import sys

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def run(tmp_path_factory, pytestconfig):
    """A real defect's failure, in a copy of the project's layout."""
    folder = tmp_path_factory.mktemp("run")
    for name in "e2e", "manifests", "reference", "conftest.py", "pyproject.toml":
        (folder / name).symlink_to(pytestconfig.rootpath / name)
    options = ["--defect=stale-progress-deadline"]
    options.append(f"--harness-kubernetes={pytestconfig.getoption('harness_kubernetes') or '1.34'}")
    assert subprocess.run([sys.executable, "-m", "pytest", "e2e", *options], cwd=folder).returncode == 1
    return folder


@pytest.fixture
def defect(run, page):
    (path,) = run.glob("artifacts/*/timeline.html")
    page.goto(path.as_uri())
    return page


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


def test_the_controllers_write_stands_just_before_the_change_that_failed_the_test(defect):
    defect.locator(".culprit").get_by_role("link", name="by controller").click()
    expect(defect.locator(".row:focus")).to_contain_text("update rollouts/status web → 200")
    write, effect = (defect.locator(each).bounding_box() for each in (".row:focus", ".culprit"))
    assert write["y"] < effect["y"]


def test_start_up_shows_only_as_routine(defect):
    defect.get_by_label("Filter").fill("CustomResourceDefinition/")
    expect(defect.locator(".row")).to_have_count(0)
    expect(defect.locator("#unseen")).to_contain_text("hidden (routine)")
