"""What `kube-harness init` writes and says. ci/check-adoption and field/ run the result with real operators."""

import importlib.metadata
import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from harness.cli import main
from harness.host import tools
from harness.project import settings, setup
from tests.support.layouts import GO_MOD, INSTALL, KOPF, chart, deployment, go_main, rights, thing, write

EXAMPLES = Path(__file__).parents[2] / "examples"
WORKFLOW = ".github/workflows/kube-harness.yml"
PROJECT = KOPF | INSTALL


def copy(example, to):
    tests = shutil.ignore_patterns("e2e", "bin", "conftest.py", "test_*", "pytest.ini", "__pycache__", settings.NAME)
    return shutil.copytree(EXAMPLES / example, to / example, ignore=tests)


def init(folder, *words, tests="e2e"):
    assert main(["init", str(folder), *words]) == 0
    test = (folder / tests / "test_first.py").read_text()
    compile(test, "test_first.py", "exec")
    return settings.read(folder / settings.NAME), test


@pytest.mark.go
def test_a_kubebuilder_project_gets_a_short_file_and_no_conftest(tmp_path, capsys):
    project = copy("go-operator", tmp_path)
    found, test = init(project)
    assert found.build.script == "go build -o .kube-harness/website ./cmd"
    assert found.release.manifests == (project / "config/default",)
    assert 'kube.apply("../config/samples/web_v1_website.yaml")' in test
    assert capsys.readouterr().out.endswith(" && pytest e2e\n")
    assert "setup-go" in (project / WORKFLOW).read_text()
    assert not list(project.rglob("conftest.py"))


def test_a_kopf_operator_gets_its_chart_and_an_environment_of_its_own(tmp_path):
    project = copy("kopf-operator", tmp_path)
    found, _ = init(project)
    assert found.release.manifests[0].chart == project / "chart"
    assert found.release.command[:3] == (".kube-harness/venv/bin/kopf", "run", "greeter.py")
    schema = found.file.read_text().partition("\n")[0].removeprefix("#:schema ")
    assert "manifests" in json.loads((project / schema).read_text())["properties"]


def test_the_projects_text_stays_text_in_the_file(tmp_path):
    odd = ["--say='a' \"b\" \\n é 😀", "x" * 120]
    files = {'it\'s "ours"/op.py': KOPF["op.py"], 'it\'s "ours"/requirements.txt': "kopf"}
    found, _ = init(write(tmp_path, INSTALL | files))
    assert """-r 'it'"'"'s "ours"/requirements.txt'\n""" in found.build.script
    found.file.unlink()
    assert init(tmp_path, "--command", shlex.join(["run", *odd]))[0].release.command == ("run", *odd)


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (INSTALL | {"src/Main.java": ""}, "No Go, Rust or Python program"),
        ({"src/Main.java": ""}, "None was found"),
        (KOPF | chart("shop", {"a.yaml": '{{ fail "give a key" }}'}), "give a key"),
    ],
)
def test_when_it_is_unsure_it_says_why_and_writes_nothing(tmp_path, capsys, files, said):
    before = sorted(write(tmp_path, files).rglob("*"))
    assert main(["init", str(tmp_path)]) == 2
    complaint = capsys.readouterr().err
    assert said in complaint and "--manifests PATH... --command PROGRAM" in complaint
    assert sorted(tmp_path.rglob("*")) == before


def test_a_file_written_by_hand_settles_it(tmp_path):
    by_hand = 'version = 1\nmanifests = ["deploy"]\ncommand = ["java", "Main.java"]'
    _, test = init(write(tmp_path, INSTALL | {"Main.java": "", settings.NAME: by_hand}))
    assert "(controller)" in test


def test_a_missing_compiler_is_said(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert main(["init", str(write(tmp_path, GO_MOD | INSTALL | {"main.go": go_main()}))]) == 2
    assert "go is not on PATH" in capsys.readouterr().err


def test_a_wrong_binding_is_said_in_place_of_the_next_step(tmp_path, capsys):
    init(write(tmp_path, KOPF | {"all.yaml": [*rights(namespace="a", bound_in="b"), deployment(namespace="a")]}))
    said = capsys.readouterr().out
    assert "Finding: ClusterRoleBinding/shop" in said and "Next:" not in said


def test_a_project_s_own_tests_and_settings_are_left_alone(tmp_path):
    mine = {"e2e/run_test.go": "package e2e\n", "tox.ini": "[pytest]\n", "broken/a/chainsaw-test.yaml": ""}
    suite = {"tests/a/chainsaw-test.yaml": thing("chainsaw.kyverno.io/v1alpha1", "Test", "a", spec={"steps": []})}
    write(tmp_path, PROJECT | mine | suite)
    init(tmp_path, tests="e2e_harness")

    assert [file.name for file in (tmp_path / "e2e").iterdir()] == ["run_test.go"]
    assert not (tmp_path / "pytest.ini").exists()
    assert (tmp_path / "e2e_harness/pytest.ini").read_text().endswith("harness_suite =\n    ../tests\n")
    assert "pytest e2e_harness " in (tmp_path / WORKFLOW).read_text()


def test_nothing_is_overwritten(tmp_path, capsys):
    mine = {
        "e2e/conftest.py": "from harness import Release\ndef release(): ...\n",
        "e2e/test_first.py": "# mine\n",
        settings.NAME: "version = 1\n",
    }
    write(tmp_path, PROJECT | mine)
    (tmp_path / WORKFLOW).parent.mkdir(parents=True)
    (tmp_path / WORKFLOW).symlink_to(tmp_path / "elsewhere")
    init(tmp_path)
    assert {name: (tmp_path / name).read_text() for name in mine} == mine
    assert not (tmp_path / "elsewhere").exists()
    said = capsys.readouterr().out
    assert 'manifests = ["deploy/all.yaml"]' in said and "conftest.py wins over" in said


def test_the_workflow_explores_each_pull_request_with_nothing_that_a_fork_lacks(tmp_path):
    init(write(tmp_path, PROJECT))
    subprocess.run([tools.find("actionlint", "1.34"), tmp_path / WORKFLOW], check=True)
    text = (tmp_path / WORKFLOW).read_text()
    assert "vars." not in text and "secrets." not in text
    quick, nightly = (
        step for step in yaml.safe_load(text)["jobs"]["explore"]["steps"] if "explore" in step.get("run", "")
    )
    assert "--budget 5m --since" in quick["run"] and quick["if"] == "github.event_name == 'pull_request'"
    assert "--json explore.json --resume" in nightly["run"]


def test_explore_writes_the_file_once_and_an_earlier_conftest_still_wins(tmp_path):
    first = setup.for_explore(write(tmp_path, PROJECT))
    assert first.folder == tmp_path and first.settings.build and "Wrote kube-harness.toml" in first.said[0]
    assert setup.for_explore(tmp_path).said == []
    for folder in ("explored", "e2e"):
        found = setup.for_explore(write(tmp_path, {f"{folder}/conftest.py": "def release(): ..."}))
        assert (found.folder, found.settings.build) == (tmp_path / folder, None)


@pytest.mark.parametrize(
    ("url", "source"),
    [
        ("https://me:secret@git.example/team/kube-harness", '"git+https://git.example/team/kube-harness@abc"'),
        ("file:///home/me/kube-harness", '""'),
    ],
)
def test_the_workflow_installs_from_where_this_copy_came_if_a_runner_can(tmp_path, monkeypatch, url, source):
    (tmp_path / "direct_url.json").write_text(json.dumps({"url": url, "vcs_info": {"vcs": "git", "commit_id": "abc"}}))
    monkeypatch.setattr(importlib.metadata, "distribution", lambda _: importlib.metadata.Distribution.at(tmp_path))
    assert main(["init", str(tmp_path)]) == 0
    assert f"KUBE_HARNESS_URL: {source}\n" in (tmp_path / WORKFLOW).read_text()


def test_a_place_that_cannot_be_written_is_an_error_with_no_traceback(tmp_path, capsys):
    assert main(["init", str(tmp_path / "absent")]) == 2
    assert "is not a folder" in capsys.readouterr().err
    (tmp_path / ".github").write_text("a file")
    assert main(["init", str(tmp_path)]) == 2
    assert "Cannot write" in capsys.readouterr().err
