"""sweep.html in a browser, from results that are made up here."""

import dataclasses

import pytest
from playwright.sync_api import expect

from harness.oracle.findings import Difference, Finding
from harness.search import known
from harness.search.results import ALARM, DECLINED, ERROR, NOT_REACHED, SLOW, UNSTABLE, Health, Moment
from harness.search.summary import publish
from tests.support.results import HEALTHY, STUCK, finding, result, results_of

pytestmark = pytest.mark.browser

MARKUP = '</textarea></pre>"><img src=x onerror=alert(1)>'
PHONE = {"width": 375, "height": 667}
TOLD = {"replay": "pytest test_site.py --harness-fault='fail create pods #1'", "moments": (Moment("1", "fault", "it"),)}

EVERY_VERDICT = results_of(
    result(1, ALARM, "differs ConfigMap data.port", **TOLD),
    result(2, ALARM, "differs ConfigMap data.port", reason="The second way to it", **TOLD),
    result(3, UNSTABLE, "differs Pod spec.nodeName"),
    result(4, ERROR, reason="The cluster did not start"),
    result(5, SLOW, reason="It took 20 s"),
    result(6, ALARM, "old"),
    result(7, waiver="it heals"),
    result(8, DECLINED, reason="The server refused it"),
    result(9, NOT_REACHED),
    result(10, notes=(finding("idle spec.size"),), replay="pytest the-pass"),
    health=[HEALTHY, STUCK],
    left_out={"by --budget": [result(11).case, result(12).case]},
    tests_left_out={"with no controller": ["test_other.py::test_plain"]},
)


@pytest.fixture
def show(page, tmp_path, capsys, monkeypatch):
    """Opens the page, and gives what the terminal showed."""
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)
    (tmp_path / known.NAME).write_text('[[finding]]\nkey = "old"\nreason = "for the next release"')

    def show(results=EVERY_VERDICT, page=page):
        publish(results, tmp_path, known_file=None, accept=False, markdown=None)
        page.goto((tmp_path / "artifacts/sweep.html").as_uri())
        return capsys.readouterr().out

    return show


def test_it_opens_with_the_project_its_health_the_new_findings_and_what_was_run(page, show):
    show()
    leading = ["site-operator", "Site/shop is stuck", "Site/blog is healthy", "2 new, 1 known", "10 of 12 cases run"]
    places = [page.get_by_text(text).first for text in [*leading, "2 cases by --budget"]]
    for place in places:
        expect(place).to_be_in_viewport()
    heights = [place.bounding_box()["y"] for place in places]
    assert heights == sorted(heights)
    page.get_by_text("1 test with no controller").click()
    expect(page.get_by_text("test_other.py::test_plain")).to_be_visible()


def test_a_stuck_sample_is_never_green(page, show):
    show(results_of(result(1), health=[STUCK]))
    expect(page.locator("li", has_text="Its phase is Pending.")).to_be_in_viewport()
    expect(page.get_by_label("Add to kube-harness.toml")).to_have_value(STUCK.cure)
    expect(page.locator("#outcome")).to_contain_text("exit code 2")
    expect(page.locator("#outcome")).to_contain_text("Site/shop never became healthy")


def test_each_verdict_has_its_own_mark_and_the_numbers_are_the_terminals(page, show):
    terminal = show()
    marks = page.locator(".test > details > summary .mark").all_inner_texts()
    assert len({mark.split()[0] for mark in marks}) == len(marks) == 9
    assert {mark.partition(" ")[2] for mark in marks} == set(terminal.splitlines()[-1].split(": ")[1].split(", "))
    for text in page.locator("#headline, #findings, #run, .doubt, .list > summary").all_inner_texts():
        assert text in terminal


def test_values_that_differ_only_after_200_characters_show_where(page, show):
    long = finding("differs ConfigMap data.conf", *(f"{'same ' * 60}port={port}{' same' * 60}" for port in (80, 443)))
    show(results_of(result(1, ALARM, findings=(long,))))
    expect(page.locator(".expected mark")).to_have_text("80")
    expect(page.locator(".found mark")).to_have_text("443")
    assert len(page.locator(".found").inner_text()) < 100


def test_every_case_and_command_is_reached_by_keyboard(page, show):
    def tab_to(locator):
        for _ in range(60):
            page.keyboard.press("Tab")
            if locator.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"Tab never reaches {locator}")

    show()
    replay = page.get_by_label("Replay").first
    tab_to(replay)
    page.keyboard.press("Control+a")
    assert replay.evaluate("field => field.value.slice(field.selectionStart, field.selectionEnd)") == TOLD["replay"]
    tab_to(page.locator(".test > details > summary"))
    page.keyboard.press("Enter")
    tab_to(page.locator(".case summary", has_text="#8"))
    page.keyboard.press("Enter")
    expect(page.locator(".case").get_by_text("The server refused it")).to_be_visible()
    page.locator("a.case", has_text="#2").press("Enter")
    expect(page.get_by_text("The second way to it")).to_be_in_viewport()


def test_on_a_phone_the_alarms_are_in_sight_and_all_works_by_touch(browser, show):
    reasons = tuple(
        f"Pod/shop-{number} is not Ready, as nothing answers its probe on port 8080." for number in range(9)
    )
    crowd = [dataclasses.replace(STUCK, subject=f"Site/shop-{number}", reasons=reasons) for number in range(12)]
    crowd += [dataclasses.replace(HEALTHY, subject=f"Site/blog-{number}") for number in range(30)]
    with browser.new_context(viewport=PHONE, has_touch=True, is_mobile=True) as context:
        page = context.new_page()
        show(dataclasses.replace(EVERY_VERDICT, health=crowd), page)
        expect(page.locator("#causes .alarm")).to_be_in_viewport(ratio=1)
        page.locator("#causes .alarm a").tap()
        expect(page.locator(".found").first).to_be_in_viewport(ratio=1)
        page.locator(".test > details > summary").tap()
        page.locator(".case summary", has_text="#10").tap()
        expect(page.locator(".case textarea:visible")).to_have_value("pytest the-pass")
        for each in page.locator("summary:visible, a:visible").all():
            assert each.bounding_box()["height"] >= 24
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_markup_stays_text(page, show):
    marked = Finding(MARKUP, MARKUP, (Difference(MARKUP, MARKUP, f"{MARKUP}!"),), MARKUP)
    texts = dict.fromkeys(("test", "fault", "reason", "replay", "file"), MARKUP)
    alarm = result(1, ALARM, findings=(marked,), notes=(marked,), moments=(Moment(MARKUP, MARKUP, MARKUP),), **texts)
    lists = {"left_out": {MARKUP: [alarm.case]}, "tests_left_out": {MARKUP: [MARKUP]}, "remarks": [MARKUP]}
    health = Health(MARKUP, MARKUP, False, (MARKUP,), MARKUP, (MARKUP,), is_main=True)
    show(results_of(alarm, result(2, waiver=MARKUP), health=[health], plan={"project": MARKUP}, **lists))
    expect(page.locator("img")).to_have_count(0)
    expect(page.get_by_label("Replay")).to_have_value(MARKUP)
    expect(page).to_have_title(f"Sweep: {MARKUP}")
