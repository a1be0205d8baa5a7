"""Causes, exit codes, and the results file: saving, merging and resuming."""

import dataclasses
import json
import random

import pytest

from harness.errors import HarnessError
from harness.search.case import Case
from harness.search.results import (
    ALARM,
    DECLINED,
    ERROR,
    NOT_REACHED,
    OTHER_SHARDS,
    PASS,
    SLOW,
    UNSTABLE,
    Moment,
    by_cause,
    exit_code,
    load,
    merge,
    resumed,
    save,
)
from tests.support.results import HEALTHY, PLAN, STUCK, TEST, finding, result, results_of


@pytest.fixture
def stored(tmp_path):
    def stored(content):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.json"
        if isinstance(content, dict):
            path.write_text(json.dumps(content))
        else:
            save(path, content)
        return path

    return stored


def test_keys_that_come_together_are_one_cause_and_a_further_key_is_another():
    found = results_of(result(1, ALARM, "a", "b", "c"), result(2, ALARM, "a", "b"), result(3, UNSTABLE, "a", "b"))
    both, further = by_cause(found)
    assert ([each.key for each in both.findings], len(both.results), both.first.fault[-1]) == (["a", "b"], 3, "2")
    assert ([each.key for each in further.findings], further.results) == (["c"], (found.cases[further.first.case],))


def test_every_key_is_in_exactly_one_cause_with_all_the_cases_that_show_it():
    for seed in range(100):
        chance = random.Random(seed)
        cases = [result(number, ALARM, *chance.sample("abcde", chance.randint(1, 3))) for number in range(5)]
        told = [(each.key, set(cause.results)) for cause in by_cause(results_of(*cases)) for each in cause.findings]
        keys = sorted({each.key for case in cases for each in case.findings})
        assert sorted(told) == [(key, {case for case in cases if finding(key) in case.findings}) for key in keys]


@pytest.mark.parametrize(
    ("cases", "more", "code"),
    [
        ([result(1), result(2, SLOW), result(3, NOT_REACHED), result(4, DECLINED)], {}, 0),
        ([result(1), result(2, ALARM, "new")], {}, 1),
        ([result(1, ALARM, "known")], {}, 0),
        ([result(1, ALARM, "known", "new")], {}, 1),
        ([result(1, UNSTABLE)], {}, 1),
        ([result(1, ALARM)], {}, 1),
        ([result(1), result(0, ALARM, "new")], {}, 1),
        ([result(1), result(0, ALARM, "known")], {}, 0),
        ([result(0, ALARM, "known")], {}, 2),
        ([result(1, ALARM, "new"), result(0, ALARM)], {}, 2),
        ([result(1, ALARM, "new"), result(0, ERROR)], {"plan": {"command": "explore"}}, 1),
        ([result(1), result(0, ERROR)], {"plan": {"command": "explore"}}, 2),
        ([result(1), result(2, ERROR)], {}, 2),
        ([], {}, 2),
        ([result(1, DECLINED)], {}, 2),
        ([result(1), result(2, NOT_REACHED), result(3, NOT_REACHED)], {}, 2),
        ([result(1)], {"is_finished": False}, 2),
        ([result(1)], {"health": [HEALTHY, STUCK]}, 2),
        ([result(1, ALARM, "known")], {"health": [STUCK]}, 2),
        ([result(1, ALARM, "new")], {"health": [STUCK]}, 1),
        ([result(1)], {"health": [HEALTHY, dataclasses.replace(STUCK, is_main=False)]}, 0),
    ],
)
def test_exit_code(cases, more, code):
    assert exit_code(results_of(*cases, **more), {"known"}) == code


def test_a_file_holds_everything(stored):
    alarm = result(1, ALARM, "a", notes=(finding("n"),), moments=(Moment("1", "fault", "é\ud800"),), repeats=(2, 3))
    whole = results_of(
        alarm,
        result(2, waiver="harmless", seconds=1.5),
        health=[HEALTHY, STUCK],
        left_out={"by --budget": [Case(TEST, "fail create pods #3")]},
        tests_left_out={"with no controller": ["test_other.py::test_it"]},
        remarks=["A remark."],
        earlier={result(4).case: result(4)},
    )
    assert load(stored(whole)) == whole


OLD_ROW = {"test": TEST, "fault": "fail create pods #1", "verdict": PASS, "reason": "", "replay": "", "seconds": 1}


def test_format_1_keeps_its_waivers_causes_and_timelines(stored):
    reason = "It ended otherwise\n  Pod/a: {} created\n  timeline: artifacts/t.html"
    rows = [OLD_ROW | {"fault": f"fail #{n}", "verdict": ALARM, "reason": reason.format(n)} for n in (1, 2)]
    old = load(stored({"version": 1, "cases": [*rows, OLD_ROW | {"reason": "Waived (harmless): It failed"}]}))
    (cause,) = by_cause(old)
    assert (len(cause.results), cause.first.timeline, cause.first.reason) == (2, "artifacts/t.html", reason.format(1))
    assert old.cases[result(1).case].waiver == "harmless"


def test_a_row_of_format_2_is_written_again_whole(stored):
    more = {"cause": "c", "differences": [["a", "1", "2"]], "moments": [["1", "fault", "x"]], "timeline": "t.html"}
    row = OLD_ROW | {"verdict": ALARM, "reason": "It differs", "waiver": "", "effect": "changed"} | more
    merged = merge([stored({"version": 2, "cases": [row]}), stored({"version": 2, "cases": [OLD_ROW]})])
    (again,) = json.loads(stored(merged).read_text())["cases"]
    assert row.items() <= again.items()
    assert exit_code(merged) == 1


@pytest.mark.parametrize(
    ("more", "code"),
    [
        ({}, 0),
        ({"effect": "declined"}, 2),
        ({"fault": "", "verdict": ALARM, "cause": "c"}, 2),
        ({"fault": "", "verdict": ALARM, "effect": "sample"}, 1),
    ],
)
def test_a_row_of_format_2_means_what_it_meant(stored, more, code):
    assert exit_code(load(stored({"version": 2, "cases": [OLD_ROW | more]}))) == code


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ({"version": 4}, "format version 4"),
        ({"version": 3, "cases": []}, 'the file has no "plan"'),
        ({"version": 2}, 'no list of "cases"'),
        ({"version": 2, "cases": [OLD_ROW | {"verdict": "fine"}]}, "case 1 has the verdict 'fine'"),
        ({"version": 2, "cases": [OLD_ROW | {"seconds": "1"}]}, '"seconds" of case 1 must be a number'),
        ({"version": 2, "cases": [OLD_ROW | {"moments": [["a"]]}]}, "must be a list of 3"),
        ({"version": 1, "cases": [3]}, "case 1 must be an object"),
    ],
)
def test_a_damaged_file_is_named_with_what_is_wrong(stored, content, complaint):
    with pytest.raises(HarnessError, match=rf"0\.json.*{complaint}"):
        load(stored(content))


def shard(index, *cases, count=2, plan=None, **more):
    return results_of(*cases, plan={"shard": (index, count)} | (plan or {}), **more)


def test_shards_merge_in_any_order_and_merge_again(stored):
    left_out = {"by --budget": [result(3).case], OTHER_SHARDS: [result(2).case]}
    one = stored(shard(1, result(1), result(0, ALARM, "a"), left_out=left_out, health=[HEALTHY]))
    sick = dataclasses.replace(HEALTHY, is_healthy=False)
    two = stored(shard(2, result(2), result(0, ALARM, "b"), health=[sick]))
    merged = merge([two, one])
    assert merged == merge([one, two]) == merge([stored(merged)])
    assert (len(merged.cases), merged.left_out, merged.health) == (3, {"by --budget": [result(3).case]}, [sick])
    assert [each.key for each in merged.cases[result(0).case].findings] == ["a", "b"]


@pytest.mark.parametrize(
    ("other", "complaint"),
    [
        (None, "missing: shard 2/2"),
        (shard(1), "are both shard 1/2"),
        (shard(2, count=3), "differ in: number of shards"),
        (shard(2, plan={"build": "other"}), "differ in: build"),
        (shard(2, plan={"manifests": "other"}), "differ in: manifests"),
        (shard(2, plan={"tests": ("other",)}), "differ in: tests"),
        (shard(2, plan={"kinds": ("fail",)}), "differ in: kinds"),
        ({"version": 2, "cases": [OLD_ROW]}, "differ in: build"),
    ],
)
def test_what_is_not_one_whole_search_is_not_merged(stored, other, complaint):
    with pytest.raises(HarnessError, match=complaint):
        merge([stored(each) for each in (shard(1, result(1)), other) if each])


def test_an_unfinished_shard_stays_in_sight(stored):
    merged = merge([stored(shard(1, result(1))), stored(shard(2, result(2), is_finished=False))])
    again = merge([stored(merged)])
    assert exit_code(again) == 2
    assert again.remarks[0].startswith("Shard 2/2 did not finish")


def test_resume_keeps_only_what_this_search_would_run():
    other_test, other_kind = result(2, test="test_gone.py::test_gone"), result(3, fault="conflict update pods #1")
    going_on = resumed(results_of(result(1), other_test, other_kind, result(4, ERROR), result(0, ALARM)), PLAN)
    assert list(going_on.cases) == [result(1).case]
    assert "gave 1 of these cases" in going_on.remarks[0]
    assert not going_on.is_finished


@pytest.mark.parametrize("change", [{"build": "build-2"}, {"manifests": "manifests-2"}])
def test_old_passes_do_not_vouch_for_new_code(change):
    going_on = resumed(results_of(result(1), health=[HEALTHY]), dataclasses.replace(PLAN, **change))
    assert (going_on.cases, going_on.health, going_on.turns()) == ({}, [], {result(1).case: 1})


def test_nightly_runs_on_new_builds_go_round_all_the_cases_and_try_an_alarm_first(stored):
    cases = [result(1), result(2, ALARM, "a"), result(3), result(4), result(5)]
    last, nights = stored(results_of()), []
    for night in range(5):
        tonight = resumed(load(last), dataclasses.replace(PLAN, build=f"night-{night}"))
        turns = tonight.turns()
        for each in sorted(cases, key=lambda each: turns.get(each.case, 0))[:2]:
            tonight.cases[each.case] = each
        nights.append("".join(case.fault[-1] for case in tonight.cases))
        last = stored(tonight)
    assert nights == ["12", "23", "24", "25", "21"]
