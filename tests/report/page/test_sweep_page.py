"""sweep.html in a browser."""

import pytest
from playwright.sync_api import expect

from harness.sweep import page as sweep_page
from harness.sweep.baseline import Difference
from harness.sweep.results import Moment, Result
from harness.sweep.summary import Summary

pytestmark = pytest.mark.browser

MARKUP = "<img src=x onerror=alert(1)></pre>"


def test_a_mark_in_the_grid_leads_to_its_differences_and_timeline(page, tmp_path):
    def alarm(fault, found):
        shown = {"differences": (Difference("Pod/a spec.x", "1", found),), "moments": (Moment("0.5", "fault", found),)}
        return Result("t.py::one", fault, "alarm", f"It differs\n{MARKUP}", "pytest t.py", 1, cause="same", **shown)

    results = [alarm("fail create pods #1", MARKUP), alarm("conflict patch pods #1", "the second")]
    results += [Result(f"t.py::two[{MARKUP}]", "fail create pods #1", "pass", "", "", 1)]
    (tmp_path / "sweep.html").write_text(sweep_page.render(Summary(results), tmp_path))

    page.goto((tmp_path / "sweep.html").as_uri())

    expect(page.locator("#grid [scope=col]")).to_have_text(["test", "fail", "conflict"])
    expect(page.locator("#grid .mark")).to_have_text(["✕", "✕", "✓"])
    expect(page.locator("section")).to_have_count(1)
    expect(page.locator("img")).to_have_count(0)
    expect(page.locator(".found:visible")).to_have_text([MARKUP])
    page.locator("#grid [title*='conflict']").click()
    expect(page.locator(".found:visible")).to_have_text([MARKUP, "the second"])
    expect(page.locator(".moments .fault").last).to_be_in_viewport()
