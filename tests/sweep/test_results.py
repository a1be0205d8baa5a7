"""Verdicts from runs, the results file, merging, and what the command does with bad input."""

import itertools
import json

import pytest

from harness.cli import main
from harness.faults.catalogue import FaultSpec
from harness.sweep import results
from harness.sweep.baseline import Baseline, Observation
from harness.sweep.confirmation import Confirmation
from harness.sweep.results import Result
from harness.sweep.trial import Outcome

FAULT = FaultSpec.parse("fail create pods")
RIGHT, OTHER = Observation({"Pod/a": ["exists"]}), Observation({"Pod/a": ["exists"], "Pod/a port": ["1"]})
RUNS = {
    "passes": {"has_fired": True, "observation": RIGHT},
    "fails": {"has_fired": True, "failure": "wrong"},
    "differs": {"has_fired": True, "failure": "wrong", "observation": OTHER},
    "misses": {"observation": RIGHT},
    "fails unfired": {"failure": "wrong"},
    "skips": {"has_fired": True},
    "clean": {"observation": RIGHT},
    "clean but other": {"observation": OTHER},
}


@pytest.mark.parametrize(
    ("story", "verdict"),
    [
        (["passes"], "pass"),
        (["misses"], "not-reached"),
        (["skips"], "not-reached"),
        (["fails unfired"], "unstable"),
        (["fails", "fails"], "alarm"),
        (["fails", "passes"], "unstable"),
        (["fails", "misses"], "unstable"),
        (["differs", "clean", "differs"], "alarm"),
        (["differs", "clean but other", "passes"], "pass"),
        (["differs", "clean but other", "differs", "differs"], "alarm"),
    ],
)
def test_an_alarm_needs_two_runs_and_a_pass_needs_a_fault_that_fired(story, verdict):
    first, *later = story

    def run(asked):
        name = later.pop(0)
        assert (asked.fault is None) == name.startswith("clean")
        return Outcome(asked.fault, **RUNS[name])

    assert Confirmation(Baseline([RIGHT] * 3)).judge(Outcome(FAULT, **RUNS[first]), None, run)[0] == verdict
    assert not later


def result(verdict, fault="fail create pods #1", reason=""):
    return Result("t.py::t", fault, verdict, reason, "pytest t.py::t", 1.5)


@pytest.mark.parametrize(
    ("verdict", "fault", "code"),
    [
        ("pass", "f", 0),
        ("slow", "f", 0),
        ("not-reached", "f", 0),
        ("alarm", "f", 1),
        ("unstable", "", 1),
        ("alarm", "", 2),
    ],
)
def test_exit_code(verdict, fault, code):
    assert results.exit_code([result("pass"), result(verdict, fault)]) == code


def test_the_graver_of_two_results_stands_in_any_order():
    for order in itertools.permutations(map(result, results.VERDICTS)):
        assert results.merge(order) == [result("alarm")]


def test_shards_merge_into_one_summary_grouped_by_cause(tmp_path, capsys):
    surplus = "It did not end as the clean runs did\n  Pod/a-*: {} created, against 2 in the clean runs"
    shards = [
        [result("alarm", "lose_reply create pods #1", surplus.format(3)), result("not-reached", "fail delete a #1")],
        [result("alarm", "lose_reply create pods #2", surplus.format(4)), result("alarm", reason="Job/a did not go")],
    ]
    files = [str(tmp_path / name) for name in ("1.json", "2.json")]
    for name, shard in zip(("1.json", "2.json"), shards, strict=True):
        results.save(tmp_path / name, shard)

    assert main(["sweep", "--merge", *files, "--json", str(tmp_path / "all.json")]) == 1

    said = capsys.readouterr().out
    assert results.load(tmp_path / "all.json") == shards[0] + shards[1]
    assert said.count("ALARM") == 2
    assert "1 more case of the same cause:\n    lose_reply create pods #2" in said
    assert said.endswith("4 cases in 1 test: 0 pass, 3 alarm, 0 slow, 0 unstable, 1 not-reached\n")


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "is not JSON"),
        ("[]", "format version None"),
        ('{"version": 2, "cases": []}', "format version 2"),
        ('{"version": 1}', 'no list of "cases"'),
        ('{"version": 1, "cases": [{"test": "t"}]}', "case 1 must have"),
        (json.dumps({"version": 1, "cases": [vars(result("fine"))]}), "the verdict 'fine'"),
    ],
)
def test_a_file_that_cannot_be_resumed_is_named_and_left_alone(tmp_path, capsys, content, complaint):
    file = tmp_path / "out.json"
    file.write_text(content)

    assert main(["sweep", "--json", str(file), "--resume"]) == 2

    assert complaint in (said := capsys.readouterr().err) and str(file) in said
    assert file.read_text() == content


@pytest.mark.parametrize("words", ["--shard 3/2", "--shard 0/2", "--budget 0", "--budget soon", "--faults crash"])
def test_a_bad_option_is_refused(words, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["sweep", *words.split()])
    assert f"argument {words.split()[0]}" in capsys.readouterr().err


def test_a_sweep_that_pytest_refuses_keeps_the_last_results(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results.save(tmp_path / "out.json", [result("alarm")])

    assert main(["sweep", "misspelt.py", "--json", "out.json"]) == 2

    assert "not found: misspelt.py" in capsys.readouterr().err
    assert results.load(tmp_path / "out.json") == [result("alarm")]
