"""What `publish` prints and writes, and the file of known findings."""

import pytest

from harness.errors import HarnessError
from harness.oracle.findings import Finding
from harness.search import known
from harness.search.coverage import Coverage, FileCoverage, Function
from harness.search.results import ALARM, DECLINED, ERROR, NOT_REACHED, PASS, merge, save
from harness.search.summary import publish
from tests.support.results import HEALTHY, STUCK, TEST, finding, result, results_of


@pytest.fixture
def published(tmp_path, capsys, monkeypatch):
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)

    def published(results, accept=False, known_file=None):
        code = publish(results, tmp_path, known_file=known_file, accept=accept, markdown=tmp_path / "summary.md")
        return code, capsys.readouterr().out

    return published


@pytest.fixture
def known_file(tmp_path):
    return tmp_path / known.NAME


def test_health_comes_first_and_the_headline_last(published, tmp_path):
    cases = result(1), result(2, DECLINED, reason="The server refused it"), result(3, ALARM, "a")
    code, text = published(results_of(*cases, health=[HEALTHY, STUCK], left_out={"by --budget": [result(4).case]}))
    lines = text.splitlines()
    assert lines[:3] == [
        f"Health: Site/shop is stuck  ({TEST})",
        "  Its phase is Pending.",
        "  Add to kube-harness.toml:",
    ]
    assert lines[-2:] == [
        "3 of 4 cases run. Findings: 1 new, 0 known, 0 no longer found",
        "3 cases in 1 test: 1 pass, 1 alarm, 0 slow, 0 unstable, 0 not-reached, 1 declined",
    ]
    assert "Left out: 1 case by --budget (1 fail)" in text
    markdown = (tmp_path / "summary.md").read_text()
    assert markdown.index("is stuck") < markdown.index(lines[-1]) < markdown.index("### Alarm")
    assert code == 1


def test_an_alarm_is_told_once_with_all_that_is_needed_to_act_on_it(published):
    long = finding("differs ConfigMap data.conf", "x" * 300 + "port=80" + "y" * 300, "x" * 300 + "port=443" + "y" * 300)
    more = {"findings": (long,), "reason": "spec.tls was removed", "replay": "pytest it", "timeline": "t.html"}
    _, text = published(results_of(result(1, ALARM, **more), result(2, ALARM, **more)))
    assert text.count("ALARM") == 1
    assert f"ALARM  {TEST}  fail create pods #1\n  spec.tls was removed\n  data.conf is not as in a new object" in text
    for part in "xport=80y", "xport=443y", "replay: pytest it", "timeline: t.html", long.cure, f'key = "{long.key}"':
        assert part in text
    assert "x" * 100 not in text


def test_a_note_is_listed_once_and_fails_nothing(published):
    code, text = published(results_of(*(result(number, notes=(finding("idle spec.size"),)) for number in (1, 2))))
    assert (code, text.count("spec.size is not")) == (0, 1)


def test_code_counts_as_never_reached_only_if_no_shard_reached_it(published, tmp_path):
    resize, delete = Function("site.go", 10, "resize"), Function("site.go", 30, "delete")
    for index, reached, unreached in (1, 2, (resize, delete)), (2, 3, (delete,)):
        coverage = Coverage((FileCoverage("site.go", reached, 4),), unreached)
        save(tmp_path / f"{index}.json", results_of(result(index), plan={"shard": (index, 2)}, coverage=coverage))
    _, text = published(merge([tmp_path / "1.json", tmp_path / "2.json"]))
    assert "own code:\n   75%  site.go\n1 function never reached:\n  delete  site.go:30\n" in text


def test_accepting_keeps_what_the_user_wrote_and_then_only_a_new_finding_fails(published, known_file):
    theirs = '# ours\r\nversion = 1\r\n\r\n[[finding]]\r\nkey = "z"  # see the ticket\r\nreason = "later"'
    known_file.write_bytes(theirs.encode())
    awkward = 'differs "a\\b" \x7f😀\ttab'
    found = results_of(result(1, ALARM, awkward, "z"))
    assert published(found)[0] == 1
    assert published(found, accept=True)[0] == 0
    accepted = known_file.read_bytes()
    assert accepted.startswith(theirs.encode())
    assert list(known.load(known_file)) == ["z", awkward]

    code, text = published(found, accept=True)
    assert (code, known_file.read_bytes()) == (0, accepted)
    assert "ALARM" not in text
    assert text.endswith("0 alarm, 0 slow, 0 unstable, 0 not-reached, 1 known\n")
    code, text = published(results_of(result(1, ALARM, "z", "new")))
    assert code == 1
    assert "1 new, 1 known, 1 no longer found" in text


@pytest.mark.parametrize(
    ("number", "later", "tally"),
    [
        (1, result(1, PASS), "1 no longer found"),
        (1, result(1, NOT_REACHED), "0 no longer found, 1 not tried"),
        (1, result(1, DECLINED), "0 no longer found, 1 not tried"),
        (1, result(1, ERROR), "0 no longer found, 1 not tried"),
        (1, result(2, PASS), "0 no longer found, 1 not tried"),
        (0, result(2, PASS), "1 no longer found"),
        (0, result(0, ALARM), "0 no longer found, 1 not tried"),
    ],
)
def test_a_finding_is_gone_only_if_its_case_ran(published, number, later, tally):
    published(results_of(result(number, ALARM, "a")), accept=True)
    assert f"0 known, {tally}\n" in published(results_of(later))[1]


@pytest.mark.parametrize(
    "content", [b'\xef\xbb\xbfversion = 1\n[[finding]]\nkey="a"\nreason="r"', b"[[finding]]\nkey=' a '\nreason='r'\n"]
)
def test_a_known_file_as_people_save_it(known_file, content):
    known_file.write_bytes(content)
    assert known.load(known_file) == {"a": known.KnownFinding("a", "r")}


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"version = 2", "1: version can only be 1"),
        (b"[[finding]]\nkey = differs Pod", "is not valid TOML.*line 2"),
        (b'[finding]\nkey = "a"', r"with \[\[finding\]\]"),
        (b'[[findings]]\nkey = "a"', "Did you mean `finding`"),
        (b'[[finding]]\nkey = "a"', "`reason` is missing"),
        (b'[[finding]]\nkey = ["a"]', "2: .* must be text in quotes"),
        (b'[[finding]]\nkey = "a"\nreson = "r"', "3: .* Did you mean `reason`"),
        ("version = 1".encode("utf-16"), "Save it as UTF-8"),
        (b'finding = [{key = "b", reason = "r"}]', "in one list"),
    ],
)
def test_a_bad_known_file_is_named_and_costs_no_finding(published, known_file, capsys, content, complaint):
    known_file.write_bytes(content)
    with pytest.raises(HarnessError, match=f"{known.NAME}.*{complaint}"):
        published(results_of(result(1, ALARM, "a")), accept=True)
    assert "ALARM" in capsys.readouterr().out
    assert known_file.read_bytes() == content


def test_a_known_file_that_is_named_must_be_there(published, tmp_path):
    with pytest.raises(HarnessError, match="--known: there is no file"):
        published(results_of(result(1)), known_file=tmp_path / "typo.toml")


def test_github_gets_an_annotation_for_what_is_new_and_no_command_from_a_message(published, known_file, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    known_file.write_text('[[finding]]\nkey = "old"\nreason = "r"')
    new = result(1, ALARM, findings=(Finding("new", "100% wrong\n::notice::mine"),), fault="edit spec.a=1,2")
    lines = published(results_of(new, result(2, ALARM, "old")))[1].splitlines()
    token = lines[0].removeprefix("::stop-commands::")
    assert lines[-2] == f"::{token}::"
    title = "alarm%3A test_site.py%3A%3Atest_up edit spec.a=1%2C2"
    assert lines[-1].startswith(f"::error file=test_site.py,title={title}::100%25 wrong%0A::notice::mine%0A")


def test_a_message_stays_text_in_markdown_and_in_a_terminal(published, tmp_path):
    _, text = published(results_of(result(1, ALARM, reason="```\n# mine \x1b[2J \ud800")))
    assert r"# mine \x1b[2J \ud800" in text
    assert "````text\n```\n# mine" in (tmp_path / "summary.md").read_text()
