"""What `sweep` and `explore` make of their words, before any cluster starts."""

import pytest

from harness.cli import main
from harness.cli.explore import _split
from harness.search import results
from tests.support.results import result, results_of


def test_a_yaml_file_after_an_option_of_the_harness_is_its_value(tmp_path):
    file = tmp_path / "kind.yaml"
    file.touch()

    assert _split(["--harness-kind-config", str(file)]) == ([], [f"--harness-kind-config={file}"])
    assert _split(["--showlocals", str(file)]) == ([file], ["--showlocals"])


def test_a_file_that_cannot_be_resumed_is_named_and_left_alone(tmp_path, capsys):
    file = tmp_path / "out.json"
    file.write_text('{"version": 1}')

    assert main(["sweep", "--json", str(file), "--resume"]) == 2

    assert str(file) in capsys.readouterr().err
    assert file.read_text() == '{"version": 1}'


@pytest.mark.parametrize("words", ["--shard 3/2", "--shard 0/2", "--budget 0", "--budget soon", "--faults crash"])
def test_a_bad_option_is_refused(words, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["sweep", *words.split()])
    assert f"argument {words.split()[0]}" in capsys.readouterr().err


def test_a_sweep_that_pytest_refuses_keeps_the_last_results(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    last = results_of(result(1, "alarm", "ending Pod"))
    results.save(tmp_path / "out.json", last)

    assert main(["sweep", "misspelt.py", "--json", "out.json"]) == 2

    assert "not found: misspelt.py" in capsys.readouterr().err
    assert results.load(tmp_path / "out.json") == last
