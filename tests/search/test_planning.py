"""Fault texts, plans, shards and replay commands."""

import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from e2e.planted.bugs import ROWS
from harness import HarnessError
from harness.faults.catalogue import API_KINDS, KINDS, parse
from harness.faults.outline import Checkpoint, Outline
from harness.search.commands import replay_command
from harness.search.exchange import Done
from harness.search.plan import GROUPS, plan
from tests.support.agendas import agenda_of

quick = settings(derandomize=True, deadline=None, max_examples=40)
names = st.sampled_from(["create pods", "update jobs.batch/status", "delete pods", "patch nodes", "modified pods"])
runs = st.lists(
    st.dictionaries(names, st.integers(1, 4)).map(lambda actions: Outline(actions=actions)), min_size=1, max_size=3
)


def faults(*counts, kinds=API_KINDS):
    return [case.fault for case in plan({"t": [Outline(actions=each) for each in counts]}, kinds)]


@quick
@given(st.dictionaries(st.sampled_from("abc"), runs), st.integers(1, 5))
def test_each_planned_fault_reads_back_and_is_in_one_shard(tests, shards):
    cases = plan(tests, GROUPS["all"])
    assert len(set(cases)) == len(cases)
    for case in cases:
        assert str(parse(case.fault)) == case.fault
        assert sum(case.is_in_shard(index + 1, shards) for index in range(shards)) == 1


def test_each_write_gets_each_fault_that_can_act_on_it():
    assert faults({"create pods": 1}) == [f"{kind} create pods #1" for kind in ("crash_after", "lose_reply", "fail")]
    assert faults({"create pods": 1, "patch nodes": 2}, kinds=["conflict"]) == [
        "conflict patch nodes #1",
        "conflict patch nodes #2",
    ]


@pytest.mark.parametrize(
    ("runs", "states"),
    [
        (["Pending Running Done"], []),
        (["Pending Running Running Done"], ["Done"]),
        (["Pending Pending Running Done", "Pending Running Done"], ["Done", "Running"]),
        (["Pending Running Done", "Pending Done"], ["Done"]),
    ],
)
def test_a_write_of_a_status_whose_count_may_shift_is_aimed_at_by_its_state(runs, states):
    name, observations = "update jobs/status", []
    for run in runs:
        writes = [(f"phase={phase}", f"Before{phase}=False") for phase in run.split()]
        observations.append(Outline(actions={name: len(writes)}, states={name: writes}))

    by_state = [case.fault for case in plan({"t": observations}, ["conflict", "crash_after"]) if "#" not in case.fault]

    assert by_state == [f"conflict {name} to phase={state}" for state in states]
    for text in by_state:
        spec = parse(text)
        assert str(spec) == text and spec.begins_with(text) and spec.begins_with(f"conflict {name} #3")
        assert not spec.begins_with(f"conflict {name} to phase=Other")


def test_a_watched_kind_is_disturbed_at_its_first_and_last_event_of_each_type():
    assert faults({"modified pods": 9}) == [
        f"{kind} modified pods #{nth}" for nth in (1, 9) for kind in ("miss_events", "delay_watch")
    ]


def test_the_most_promising_come_first_and_what_may_not_be_reached_last():
    counts = [{"update a/status": status, "create b": 3} for status in (1, 2)]
    assert [fault.removeprefix("fail ") for fault in faults(*counts, kinds=["fail"])] == [
        "create b #1",
        "create b #3",
        "update a/status #1",
        "create b #2",
        "update a/status #2",
    ]


def test_a_budget_is_shared_among_the_tests():
    learnt = [Outline(actions={"create pods": 2})]
    assert [case.test for case in plan({"a": learnt, "b": learnt}, ["fail"])] == list("abab")


@quick
@given(st.dictionaries(st.sampled_from("abcdefgh"), runs))
def test_every_kind_has_a_turn_before_any_has_two(tests):
    kinds = [case.kind for case in plan(tests, GROUPS["all"])]
    assert set(kinds[: len(set(kinds))]) == set(kinds)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "no fault"),
        ("crash_after pods", "is not"),
        ("fail create pods 2", "is not"),
        ("crash create pods", "no fault 'crash'"),
        ("conflict create pods", "acts on update, patch"),
        ("miss_events create pods", "acts on added, modified, deleted"),
        ("fail create pods #0", "starts at #1"),
    ],
)
def test_a_fault_that_could_never_fire_is_refused(text, complaint):
    with pytest.raises(HarnessError, match=complaint):
        parse(text)


@pytest.mark.parametrize(
    ("words", "covers"),
    [("fail", True), ("fail create  pods", True), ("fail create pods #12", True)]
    + [(words, False) for words in ("fail create pods #1", "fail create pod", "fail update", "", None)],
)
def test_a_waiver_goes_by_whole_words(words, covers):
    assert parse("fail create pods #12").begins_with(words) == covers


def test_a_replay_keeps_the_options_that_shape_a_run():
    arguments = "-q -m 'not slow' -n2 --dist load --rootdir e2e e2e --alluredir=out --clean-alluredir --defect x -kfoo"
    assert replay_command("e2e/t.py::t[a b]", "fail create pods #1", ["e2e"], shlex.split(arguments)) == (
        "pytest 'e2e/t.py::t[a b]' --harness-fault='fail create pods #1' --rootdir e2e --defect x"
    )


def test_of_a_run_of_writes_that_change_nothing_only_the_first_gets_a_fault():
    runs = [Outline(actions={"update services": 5}, idle={"update services": idle}) for idle in ([3, 4], [3, 4], [4])]
    assert sorted(case.fault[-1] for case in plan({"t": runs}, ["fail"])) == ["1", "2", "5"]


def test_of_too_many_cases_those_that_repeat_others_are_left_out():
    counts = {"create pods": 40, "update jobs/status": 30, "added pods": 40, "modified pods": 9}
    repeats = {"create pods": list(range(2, 41)), "update jobs/status": [n for n in range(2, 31) if n != 17]}
    agenda = agenda_of(API_KINDS)
    agenda.finish(agenda.take(None, 1), Done([], [Outline(actions=counts, repeats=repeats)]))

    agenda.close("by --budget")

    left_out = agenda.results.left_out
    assert {case.kind for case in left_out.pop("by --faults")} == {"sequence"}
    planned = {case.fault for case in left_out.pop("by --budget")}
    assert len(planned) == 80 and {fault.split()[0] for fault in planned} == set(API_KINDS)
    assert {f"{kind} update jobs/status #17" for kind in ("crash_after", "fail", "conflict")} <= planned
    ((reason, others),) = left_out.items()
    assert "--faults" in reason and len(others) == 3 * 40 + 4 * 30 + 8 - 80
    assert len(plan(agenda.outlines, ["fail"])) == 70


def test_a_place_that_only_some_clean_runs_had_comes_last():
    runs = [Outline((Checkpoint(0, ready_pods=pods),)) for pods in (("a", "b"), ("b",))]
    assert [case.fault for case in plan({"t": runs}, ["evict_pod"])] == ["evict_pod b", "evict_pod a"]


def test_reads_and_calls_have_names_of_their_own_in_faults():
    counts = {"get secrets": 1, "POST cloud.example/buckets": 1}
    assert faults(counts, kinds=["read"]) == ["fail get secrets #1"]
    assert faults(counts, kinds=["fail"]) == ["fail POST cloud.example/buckets #1"]
    assert [fault.split()[0] for fault in faults(counts, kinds=["call"])] == ["crash_after", "lose_reply", "fail"]


def test_a_seed_fixes_the_sequences():
    tests = {"t": [Outline(actions={"create pods": 9, "delete pods": 9})]}
    first, again, other = (list(plan(tests, ["sequence"], seed)) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    "text",
    [*(f"{name} {kind.example}" for name, kind in KINDS.items()), "fresh", "recreate unseen Job/a", "age delete-*"],
)
def test_a_fault_reads_back(text):
    assert str(parse(text)) == text


@pytest.mark.parametrize("text", ["evict_pod", "evict_pod #2", "fresh web #1", "rewind #1", "undo #0", "age a b"])
def test_a_fault_in_the_world_that_could_not_act_is_refused(text):
    with pytest.raises(HarnessError, match=r"is not in the form of|starts at #1"):
        parse(text)


def test_each_kind_of_fault_has_a_planted_bug():
    assert {parse(row.fault).kind for row in ROWS} == set(KINDS)
