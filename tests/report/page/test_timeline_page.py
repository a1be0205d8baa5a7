"""The page's own behaviour, on records that are written out here. test_pages.py opens those of real failures."""

import json

import pytest
from playwright.sync_api import expect

from harness.report import page as timeline_page

pytestmark = pytest.mark.browser

MARKUP = '</script><img src="x" onerror="document.title = 1"><!-- <b>$data'
HINTS = [f"The controller was denied list {kind} (403). Its role lacks:\n  - verbs: [list]" for kind in "abcd"]
PHONE, LOW = {"width": 375, "height": 667}, {"width": 1280, "height": 360}


def request(at, text, code=200, actor="controller", **more):
    return {"at": at, "lane": "request", "actor": actor, "text": f"{text} → {code}", "code": code} | more


def changed(at, *changes, **more):
    fields = [dict(zip(("path", "before", "after"), each, strict=True)) for each in changes]
    return {"at": at, "lane": "object", "subject": "Widget/a", "text": "changed", "changes": fields} | more


STORY = [
    request(0.1, "list widgets", routine=True),
    {"at": 0.2, "lane": "test", "actor": "test", "text": "apply Widget/a", "role": "act", "until": 0.5},
    {"at": 0.3, "lane": "write", "actor": "test", "text": "patch widgets a → 201", "id": 1, "routine": True},
    {"at": 0.3, "lane": "object", "subject": "Widget/a", "text": "created", "cause": 1, "object": {"colour": "teal"}},
    request(0.4, "list services", 403),
    request(0.5, "create configmaps b", 500, actor="scaler", fault="fail create"),
    {"at": 0.5, "lane": "fault", "actor": "fault", "text": "fail create configmaps"},
    {"at": 0.6, "lane": "lifecycle", "actor": "scaler", "event": "crash", "text": "is crashed by a fault"},
    {"at": 0.7, "lane": "log", "actor": "scaler", "text": "giving up"},
    {"at": 0.7, "lane": "command", "actor": "cluster", "text": "exec Pod/a: ping", "failed": True},
    changed(0.8, ("data.file", f"{'same ' * 99}port=80", f"{'same ' * 99}port=443")),
    request(0.9, "update widgets/status a", id=2),
    changed(0.9, ("a", 1, 2), ("b", 1, 2), ("c.d", 1, "buried"), ("x.y.z", 1, 2), cause=2, about=["x.y.z"]),
    *({"at": 1 + number / 100, "lane": "log", "text": f"line {number}"} for number in range(60)),
]
NO_FAULT = [entry for entry in STORY if not entry.get("fault") and entry["lane"] != "fault"]
LONG_STORY = [
    request(at, f"update pods p{at}x", id=at) if at % 2 else {"at": at, "lane": "log", "text": f"said {at}x"}
    for at in range(1, 1000)
]
LONG_STORY[499] = {"at": 500, "lane": "fault", "actor": "fault", "text": "crash after create pods"}
LONG_STORY[899] = changed(900, ("phase", "Up", "Down"), cause=101)


@pytest.fixture
def show(page, tmp_path):
    def show(entries=STORY, at=2, text="it failed", hints=HINTS[:1]):
        failure = None if at is None else {"at": at, "message": f"{text}\n{text}"}
        header = {"test": text, "failure": failure, "hints": hints, "omissions": []}
        (tmp_path / "timeline.jsonl").write_text("\n".join(map(json.dumps, [header, *entries])))
        timeline_page.write(tmp_path / "timeline.jsonl", tmp_path / "timeline.html")
        page.goto((tmp_path / "timeline.html").as_uri())

    return show


def test_the_filter_finds_all_that_a_row_shows_and_marks_it(page, show):
    show()
    for words, marks in {
        "controller 403": ["controller", "403"],
        "+0.20 (0.3": ["+0.20", "(0.3"],
        "scaler log": ["scaler", "log"],
        "TEAL": ["teal"],  # in the body of a created object
        "buried": ["buried"],  # in a change that would be folded
        "port=443": ["port=443"],  # at the end of a long value
    }.items():
        page.get_by_label("Filter").fill(words)
        expect(page.locator(".row")).to_have_count(1)
        expect(page.locator("mark:visible")).to_have_text(marks)


def test_it_says_when_matches_are_hidden(page, show):
    show()
    expect(page.locator("#unseen")).to_be_hidden()
    page.get_by_label("objects").uncheck()
    page.get_by_label("Filter").fill("widget")
    expect(page.locator("#unseen")).to_contain_text("5 matches are hidden (routine, objects).")
    page.get_by_role("button", name="Show all matches").click()
    expect(page.locator(".row")).to_have_count(7)
    expect(page.locator("#unseen")).to_be_hidden()


def test_expected_fields_come_first_and_long_values_open_where_they_differ(page, show):
    show()
    expect(page.locator(".row", has_text="+2 more").locator(".what > div").first).to_have_text("x.y.z 1 → 2")
    expect(page.locator(".row", has_text="data.file").locator("ins")).to_contain_text("port=443")


def test_a_write_and_its_effect_lead_to_each_other(page, show):
    show()
    page.get_by_role("link", name="by test").click()
    expect(page.locator(".row:focus")).to_contain_text("patch widgets a → 201")
    expect(page.get_by_label("routine")).to_be_checked()
    page.locator(".row:focus").get_by_role("link", name="its effect").click()
    expect(page.locator(".row:focus")).to_contain_text("created")


def test_each_row_names_its_actor_and_faults_have_a_lane(page, show):
    show()
    page.get_by_label("Filter").fill("scaler")
    expect(page.locator(".who")).to_have_text(["scaler", "scaler", "scaler log"])
    page.get_by_label("Filter").fill("exec")
    expect(page.locator(".row.bad .who")).to_have_text("cluster")
    page.get_by_label("Filter").fill("")
    for lane in "test", "requests", "objects", "logs":
        page.get_by_label(lane, exact=True).uncheck()
    expect(page.locator(".what")).to_have_text(["fail create configmaps", "is crashed by a fault"])


@pytest.mark.parametrize("come_back", ["go_back", "reload"])
def test_after_back_the_controls_agree_with_the_rows(page, show, come_back):
    show()
    page.get_by_label("logs").uncheck()
    page.get_by_label("routine").check()
    page.get_by_label("Filter").fill("li")
    if come_back == "go_back":
        page.goto("data:text/html,elsewhere")
    getattr(page, come_back)()
    expect(page.get_by_label("Filter")).to_have_value("li")
    expect(page.get_by_label("logs")).not_to_be_checked()
    expect(page.get_by_label("routine")).to_be_checked()
    expect(page.locator(".what")).to_have_text(["list widgets → 200", "list services → 403"])


def test_it_opens_at_the_fault_and_keeps_its_place_when_the_filter_or_the_lanes_change(page, show):
    show(LONG_STORY, at=1000)
    expect(page.locator(".linked")).to_contain_text("crash after create pods")
    expect(page.locator(".linked")).to_be_in_viewport()
    row = page.get_by_text("p301x")
    row.evaluate("row => rows.scrollTop = row.closest('.row').offsetTop - 5")
    top = row.bounding_box()["y"]
    page.get_by_label("logs").uncheck()
    assert row.bounding_box()["y"] == pytest.approx(top, abs=1)
    for words in "nothing has this", "update", "":
        page.get_by_label("Filter").fill(words)
    assert row.bounding_box()["y"] == pytest.approx(top, abs=1)
    page.reload()
    expect(row).to_be_in_viewport()


def test_back_undoes_each_jump(page, show):
    show(LONG_STORY, at=1000)
    page.get_by_role("button", name="Go to the failure").click()
    page.get_by_label("requests").uncheck()
    page.get_by_role("link", name="by controller").click()
    expect(page.get_by_text("p101x")).to_be_in_viewport()
    for key in "Home", "ArrowRight", "End":
        page.get_by_role("slider").press(key)
    expect(page.get_by_text("p999x")).to_be_in_viewport()
    page.go_back()
    expect(page.get_by_text("p101x")).to_be_in_viewport()
    page.go_back()
    expect(page.get_by_role("link", name="by controller")).to_be_in_viewport()
    expect(page.get_by_label("requests")).not_to_be_checked()
    page.go_back()
    expect(page.get_by_text("crash after create pods")).to_be_in_viewport()


def test_error_lines_stand_out(page, show):
    errors = ['{"level":"error","msg":"no"}', "E0101 12:00:00 a.go:1] no", "panic: nil map", "KeyError: 'a'"]
    show([{"at": 1, "lane": "log", "text": text} for text in ["level=info msg=errors:0", *errors]])
    expect(page.locator(".bad .what")).to_have_text(errors)
    assert len(set(page.locator(".row").evaluate_all("all => all.map(row => getComputedStyle(row).background)"))) == 2


def test_a_number_is_not_found_inside_a_uid_a_name_or_a_time(page, show):
    others = ["uid 409a1c2e-7409-4090-a409-12ab34cd5409", "pod web-409xz", "at 12:00:00.409 revision 14090"]
    show([request(1, "update pods a", 409), *({"at": 1, "lane": "log", "text": text} for text in others)])
    page.get_by_label("Filter").fill("409")
    expect(page.locator(".what")).to_have_text(["update pods a → 409"])
    page.get_by_label("Filter").fill("-409 -4090")
    expect(page.locator(".what")).to_have_text(others)
    page.get_by_label("Filter").fill("409a1c2e")
    expect(page.locator(".what")).to_have_text(others[:1])


def test_it_works_by_keyboard(page, show):
    def tab_to(locator):
        for _ in range(30):
            page.keyboard.press("Tab")
            if locator.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"Tab never reaches {locator}")

    show()
    tab_to(page.get_by_role("slider"))
    page.keyboard.press("Home")
    expect(page.get_by_text("apply Widget/a")).to_be_in_viewport()
    tab_to(page.locator("summary"))
    page.keyboard.press("Enter")
    expect(page.get_by_text('"colour": "teal"')).to_be_visible()
    tab_to(page.locator("ins").get_by_role("button", name="show all"))
    page.keyboard.press("Enter")
    expect(page.locator("ins:focus")).to_have_text(f"{'same ' * 99}port=443")
    tab_to(page.get_by_role("button", name="+2 more"))
    page.keyboard.press("Space")
    expect(page.get_by_text("buried")).to_be_visible()

    page.keyboard.press("/")
    page.keyboard.type("line")
    expect(page.locator(".row")).to_have_count(60)
    tab_to(page.get_by_role("button", name="Go to the failure"))
    page.keyboard.press("Enter")
    expect(page.locator("#moment")).to_be_focused()


@pytest.mark.parametrize("window", [PHONE, LOW], ids=["phone", "low"])
@pytest.mark.parametrize(("entries", "place"), [(STORY, ".linked"), (NO_FAULT, "#moment")], ids=["fault", "failure"])
def test_a_small_window_opens_on_the_cause_and_the_fault_or_else_the_failure(page, show, window, entries, place):
    page.set_viewport_size(window)
    show(entries)
    expect(page.locator(".hints")).to_be_in_viewport(ratio=1)
    expect(page.locator(place)).to_be_in_viewport(ratio=0.9)
    page.get_by_label("Filter").fill("data.file")
    assert page.evaluate("[document.documentElement, rows].every(each => each.scrollWidth <= innerWidth)")


@pytest.mark.parametrize("window", [PHONE, LOW], ids=["phone", "low"])
def test_many_causes_are_never_cut_off_and_leave_the_rows_in_reach(page, show, window):
    page.set_viewport_size(window)
    show(hints=HINTS * 2)
    header, causes = page.locator("header").bounding_box(), page.locator(".hints").bounding_box()
    assert causes["y"] + causes["height"] <= header["y"] + header["height"]
    page.get_by_role("button", name="Go to the failure").click()
    expect(page.locator("#moment")).to_be_in_viewport(ratio=1)
    expect(page.get_by_text("line 57")).to_be_in_viewport()


def test_the_cause_shows_where_scripts_are_forbidden(browser, show, tmp_path):
    show()
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto((tmp_path / "timeline.html").as_uri())
        expect(page.locator(".hints")).to_contain_text("Its role lacks")
        expect(page.get_by_text("The timeline needs scripts")).to_be_visible()


def test_a_run_that_passed_opens_on_its_end(page, show):
    show(NO_FAULT, at=None, hints=[])
    expect(page.locator(".failure")).to_have_count(0)
    expect(page.get_by_text("line 59")).to_be_in_viewport()


def test_markup_stays_text(page, show):
    entries = [{"at": 1, "lane": lane, "text": MARKUP} for lane in ("test", "fault", "request", "log")]
    show([*entries, changed(1, (MARKUP, MARKUP, {MARKUP: MARKUP}), subject=MARKUP)], text=MARKUP, hints=[MARKUP])
    page.get_by_label("Filter").fill("<img")
    expect(page.locator(".row", has_text=MARKUP)).to_have_count(5)
    expect(page.locator("img")).to_have_count(0)
    expect(page).to_have_title(MARKUP)


def test_a_large_timeline_is_cut_and_drawn_a_part_at_a_time(page, show):
    entries = [{"at": number / 1000, "lane": "log", "text": f"line {number}."} for number in range(1, 80_001)]
    show([{"at": 0, "lane": "test", "text": "the first step"}, *entries], 70)
    expect(page.locator(".omissions")).to_contain_text("50,000 of 80,001")
    expect(page.get_by_text("line 70000.")).to_be_in_viewport()
    assert page.locator(".row").count() < 1000

    page.locator("canvas").click(position={"x": 84, "y": 10})
    expect(page.get_by_text("the first step")).to_be_in_viewport()
    page.get_by_role("button", name="later").press("Enter")
    expect(page.locator(".row:focus")).to_be_in_viewport()
    page.get_by_role("button", name="Go to the failure").click()
    expect(page.locator("#moment")).to_be_in_viewport()
    page.get_by_label("Filter").fill("41234.")
    expect(page.locator(".row")).to_have_count(1)
