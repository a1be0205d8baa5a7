"""Verdicts from runs, the results file, merging, and what the command does with bad input."""

import itertools
import json

import pytest

from harness.cli import main
from harness.faults.catalogue import FaultSpec
from harness.sweep import results
from harness.sweep.baseline import Baseline, Difference, Observation
from harness.sweep.confirmation import Confirmation
from harness.sweep.results import Moment, Result
from harness.sweep.summary import Summary
from harness.sweep.trial import Outcome

FAULT = FaultSpec.parse("fail create pods")
RIGHT, OTHER = Observation({"Pod/a": ["exists"]}), Observation({"Pod/a": ["exists"], "Pod/a port": ["1"]})
MORE = {"Pod/b": ["created"]}
RUNS = {
    "passes": {"has_fired": True, "observation": RIGHT},
    "fails": {"has_fired": True, "failure": "wrong"},
    "differs": {"has_fired": True, "failure": "wrong", "observation": OTHER},
    "is late": {"has_fired": True, "observation": RIGHT, "lateness": "late"},
    "misses": {"observation": RIGHT},
    "fails unfired": {"failure": "wrong"},
    "breaks down": {"has_fired": True, "failure": "etcd has ended", "is_breakdown": True},
    "misses reused": {"observation": RIGHT, "has_reused": True},
    "fails reused": {"has_fired": True, "failure": "wrong", "has_reused": True},
    "skips": {"has_fired": True},
    "clean": {"observation": RIGHT},
    "makes more": {"has_fired": True, "failure": "wrong", "observation": Observation(RIGHT.state, MORE)},
    "unhurried": {"observation": Observation(RIGHT.state, is_unhurried=True)},
    "unhurried makes more": {"observation": Observation(RIGHT.state, MORE, is_unhurried=True)},
    "clean but other": {"observation": OTHER},
}


class Story:
    """Plays the runs that follow the first."""

    def __init__(self, later, is_crowded):
        self.later, self._is_crowded, self._is_eased = later, is_crowded, False

    def run(self, asked):
        name = self.later.pop(0)
        assert self._is_eased or not name.startswith(("fails", "differs", "clean"))
        assert (asked.fault is None) == name.startswith(("clean", "unhurried"))
        assert asked.is_unhurried == name.startswith("unhurried")
        return Outcome(asked.fault, **RUNS[name])

    def ease_the_load(self, *, only_if_crowded=False):
        self._is_eased |= self._is_crowded or not only_if_crowded
        return self._is_crowded


@pytest.mark.parametrize(
    ("runs", "is_crowded", "verdict"),
    [
        (["passes"], True, "pass"),
        (["misses"], True, "not-reached"),
        (["skips"], False, "not-reached"),
        (["fails unfired"], False, "unstable"),
        (["fails unfired", "passes"], True, "pass"),
        (["fails unfired", "fails unfired"], True, "unstable"),
        (["is late"], False, "slow"),
        (["is late", "passes"], True, "pass"),
        (["is late", "is late"], True, "slow"),
        (["is late", "fails", "fails"], True, "alarm"),
        (["breaks down", "breaks down"], False, "error"),
        (["breaks down", "passes"], False, "pass"),
        (["breaks down", "fails", "fails"], False, "alarm"),
        (["fails", "breaks down"], False, "error"),
        (["misses reused", "passes"], False, "pass"),
        (["fails reused", "fails"], False, "alarm"),
        (["fails reused", "passes", "fails reused"], False, "pass"),
        (["fails reused", "passes", "passes"], False, "unstable"),
        (["fails", "fails"], True, "alarm"),
        (["fails", "passes"], True, "unstable"),
        (["fails", "misses"], False, "unstable"),
        (["differs", "clean", "differs"], False, "alarm"),
        (["differs", "clean but other", "passes"], False, "pass"),
        (["differs", "clean but other", "differs", "differs"], False, "alarm"),
        (["makes more", "clean", "unhurried", "makes more"], False, "alarm"),
        (["makes more", "clean", "unhurried makes more", "passes"], False, "pass"),
    ],
)
def test_an_alarm_needs_a_second_run_at_ease_and_a_pass_needs_a_fault_that_fired(runs, is_crowded, verdict):
    story = Story(runs[1:], is_crowded)

    judgement = Confirmation(Baseline([RIGHT] * 3)).judge(Outcome(FAULT, **RUNS[runs[0]]), None, story)

    assert judgement.verdict == verdict
    assert not story.later


def result(verdict, fault="fail create pods #1", reason="", **more):
    return Result("t.py::t", fault, verdict, reason, "pytest t.py::t", 1.5, **more)


@pytest.mark.parametrize(
    ("of_cases", "of_clean_runs", "code"),
    [
        ("pass slow not-reached", "", 0),
        ("slow", "", 0),
        ("pass alarm", "", 1),
        ("alarm error", "", 1),
        ("pass", "unstable", 1),
        ("pass", "alarm", 2),
        ("pass", "error", 2),
        ("pass error", "", 2),
        ("not-reached", "", 2),
        ("", "", 2),
    ],
)
def test_exit_code(of_cases, of_clean_runs, code):
    found = [*map(result, of_cases.split()), *(result(verdict, "") for verdict in of_clean_runs.split())]
    assert results.exit_code(found) == code


def test_the_graver_of_two_results_stands_in_any_order():
    for order in itertools.permutations(map(result, results.VERDICTS)):
        assert results.merge(order) == [result("alarm")]


def test_shards_merge_into_one_summary_grouped_by_cause_and_not_by_wording(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shown = {"differences": (Difference("Pod/a-*", "2", "3"),), "moments": (Moment("0.1", "fault", "cut"),)}
    shards = [
        [result("alarm", "lose_reply create pods #1", "One too many", cause="Pod/a-*", **shown)],
        [result("alarm", "lose_reply create pods #2", "In other words", cause="Pod/a-*")],
        [result("alarm", reason="One too many", cause="Job/b"), result("not-reached", "fail delete a #1")],
        [result("pass", "fail delete b #1", "Waived (or so it reads): no"), result("pass", "conflict x", waiver="w")],
    ]
    for number, shard in enumerate(shards):
        results.save(tmp_path / str(number), shard)

    assert main(["sweep", "--merge", *"0123", "--json", "all.json", "--markdown", "all.md"]) == 1

    said, markdown = capsys.readouterr().out, (tmp_path / "all.md").read_text()
    assert results.load(tmp_path / "all.json") == [each for shard in shards for each in shard]
    assert said.count("ALARM") == markdown.count("### Alarm") == 2
    assert "1 more case of the same cause:\n    lose_reply create pods #2" in said
    assert said.endswith("6 cases in 1 test: 1 pass, 3 alarm, 0 slow, 0 unstable, 1 not-reached, 1 waived\n")
    assert "| Fault | pass | alarm | not-reached | waived |" in markdown and "| `fail` | 1 | 1 | 1 |  |" in markdown
    assert "Pod/a-*" in (tmp_path / "artifacts/sweep.html").read_text()


def test_version_1_keeps_its_waivers_causes_and_timelines(tmp_path):
    surplus = "It did not end as the clean runs did\n  Pod/a-*: {} created, against 2\n  timeline: artifacts/{}.html"
    rows = [("alarm", surplus.format(3, "a")), ("alarm", surplus.format(4, "b")), ("alarm", "Job/a did not go")]
    rows.append(("pass", "Waived (known (for now)): Job/a did not go"))
    cases = [
        {"test": "t", "fault": f"fail create pods #{n}", "verdict": verdict, "reason": why, "replay": "", "seconds": 1}
        for n, (verdict, why) in enumerate(rows, 1)
    ]
    (tmp_path / "old.json").write_text(json.dumps({"version": 1, "cases": cases}))

    loaded = results.load(tmp_path / "old.json")

    assert [{name: vars(each)[name] for name in cases[0]} for each in loaded] == cases
    assert results.by_cause(loaded, "alarm") == [loaded[:2], loaded[2:3]]
    assert [each.waiver for each in loaded] == ["", "", "", "known (for now)"]
    assert [each.timeline for each in loaded] == ["artifacts/a.html", "artifacts/b.html", "", ""]


def test_a_reason_cannot_break_out_of_its_block_in_markdown():
    assert "````text\n```\n# not a heading\n" in Summary([result("alarm", reason="```\n# not a heading")]).markdown()


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "is not JSON"),
        ("[]", "format version None"),
        ('{"version": 3, "cases": []}', "format version 3"),
        (json.dumps({"version": 2, "cases": [vars(result("pass", moments=[[1]]))]}), '"moments" must be'),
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
