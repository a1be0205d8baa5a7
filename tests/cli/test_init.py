"""What `kube-harness init` writes and says. ci/check-adoption and field/ run the result with real operators."""

import importlib.metadata
import json
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from harness.cli import main
from harness.host import tools
from harness.project.survey import survey
from tests.support.layouts import GO_MOD, INSTALL, chart, deployment, go_main, rights, thing, write

EXAMPLES = Path(__file__).parents[2] / "examples"
WORKFLOW = ".github/workflows/kube-harness.yml"
GO_PROJECT = GO_MOD | INSTALL | {"main.go": go_main()}


@pytest.fixture(autouse=True)
def compiler(tmp_path_factory, monkeypatch):
    """A `go` that builds nothing, so that these tests need no Go."""
    folder = write(tmp_path_factory.mktemp("bin"), {"go": "#!/bin/sh\n"})
    (folder / "go").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=":")


def copy(example, to):
    tests = shutil.ignore_patterns("e2e", "bin", "conftest.py", "test_*", "pytest.ini", "__pycache__")
    return shutil.copytree(EXAMPLES / example, to / example, ignore=tests)


def init(folder, tests="e2e"):
    assert main(["init", str(folder)]) == 0
    for file in folder.glob(f"{tests}/*.py"):
        compile(file.read_text(), file, "exec")
    return (folder / tests / "conftest.py").read_text(), (folder / tests / "test_first.py").read_text()


def release_in(folder):
    return runpy.run_path(str(folder / "conftest.py"))["release"].__wrapped__()


def test_a_kubebuilder_project_is_built_and_run_on_free_ports(tmp_path, capsys):
    project = copy("go-operator", tmp_path)
    conftest, test = init(project)
    for part in ['"./cmd"', '["config/default"]', "--webhook-port={port:webhook}", "address=127.0.0.1:{port:"]:
        assert part in conftest
    assert 'kube.apply("../config/samples/web_v1_website.yaml")' in test
    assert capsys.readouterr().out.endswith(" && pytest e2e\n")
    assert "setup-go" in (project / WORKFLOW).read_text()
    subprocess.run([tools.find("actionlint", "1.34"), project / WORKFLOW], check=True)


def test_a_kopf_operator_gets_its_chart_and_an_environment_of_its_own(tmp_path):
    conftest, _ = init(copy("kopf-operator", tmp_path))
    assert '[Helm("chart")]' in conftest
    assert '[BUILD / "venv/bin/kopf", "run", ROOT / "greeter.py"' in conftest


def test_the_conftest_gives_the_release_that_the_survey_does(tmp_path):
    text = yaml.safe_dump_all([*rights(bound_in="${NS}"), deployment(args=["--listen=:80"])])
    write(tmp_path, GO_PROJECT | {"deploy/all.yaml": text})
    init(tmp_path)
    written, surveyed = release_in(tmp_path / "e2e"), survey(tmp_path).release(tmp_path / "e2e/.build")

    assert written.command == surveyed.command == (f"{tmp_path}/e2e/.build/shop", "--listen=127.0.0.1:{port:main}")
    assert written.namespace == surveyed.namespace == "operator-system"
    assert [json.loads(each.text) for each in written.manifests] == [
        *yaml.safe_load_all(surveyed.manifests[0].read_text())
    ]


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        (INSTALL | {"src/Main.java": ""}, "Fill in command="),
        ({"src/Main.java": ""}, "No manifests were found"),
        (GO_MOD | {"main.go": go_main()} | chart("shop", {"a.yaml": '{{ fail "give a key" }}'}), "give a key"),
    ],
)
def test_what_is_left_to_fill_in_is_said_and_fails_every_test(tmp_path, capsys, files, problem):
    _, test = init(write(tmp_path, files))
    said = capsys.readouterr().out
    assert problem in said and "Next:" not in said
    assert test.count("def test_") == test.count("controller):") > 0
    with pytest.raises(pytest.fail.Exception, match=problem):
        release_in(tmp_path / "e2e")


def test_a_missing_compiler_is_said(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("PATH", "")
    init(write(tmp_path, GO_PROJECT))
    said = capsys.readouterr().out
    assert "`go` is not on PATH" in said and "Next:" not in said


def test_a_project_s_own_tests_and_settings_are_left_alone(tmp_path):
    mine = {"e2e/run_test.go": "package e2e\n", "tox.ini": "[pytest]\n", "broken/a/chainsaw-test.yaml": ""}
    suite = {"tests/a/chainsaw-test.yaml": thing("chainsaw.kyverno.io/v1alpha1", "Test", "a", spec={"steps": []})}
    write(tmp_path, GO_PROJECT | mine | suite)
    init(tmp_path, "e2e_harness")

    assert [file.name for file in (tmp_path / "e2e").iterdir()] == ["run_test.go"]
    assert not (tmp_path / "pytest.ini").exists()
    assert (tmp_path / "e2e_harness/pytest.ini").read_text().endswith("harness_suite =\n    ../tests\n")
    assert release_in(tmp_path / "e2e_harness").manifests == (tmp_path / "deploy/all.yaml",)
    assert "pytest e2e_harness " in (tmp_path / WORKFLOW).read_text()


def test_nothing_is_overwritten(tmp_path, capsys):
    mine = {"e2e/conftest.py": "from harness import Release  # mine\n", "e2e/test_first.py": "# mine too\n"}
    write(tmp_path, GO_PROJECT | mine)
    (tmp_path / WORKFLOW).parent.mkdir(parents=True)
    (tmp_path / WORKFLOW).symlink_to(tmp_path / "elsewhere")
    init(tmp_path)
    assert {name: (tmp_path / name).read_text() for name in mine} == mine
    assert not (tmp_path / "elsewhere").exists()
    assert "def release" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("url", "source"),
    [
        ("https://me:secret@git.example/team/kube-harness", '"git+https://git.example/team/kube-harness@abc"'),
        ("file:///home/me/kube-harness", "${{ vars.KUBE_HARNESS_URL }}"),
    ],
)
def test_the_workflow_installs_from_where_this_copy_came_if_a_runner_can(tmp_path, monkeypatch, url, source):
    (tmp_path / "direct_url.json").write_text(json.dumps({"url": url, "vcs_info": {"vcs": "git", "commit_id": "abc"}}))
    monkeypatch.setattr(importlib.metadata, "distribution", lambda _: importlib.metadata.Distribution.at(tmp_path))
    init(tmp_path)
    assert f"KUBE_HARNESS_URL: {source}\n" in (tmp_path / WORKFLOW).read_text()


def test_a_place_that_cannot_be_written_is_an_error_with_no_traceback(tmp_path, capsys):
    assert main(["init", str(tmp_path / "absent")]) == 2
    assert "is not a folder" in capsys.readouterr().err
    (tmp_path / ".github").write_text("a file")
    assert main(["init", str(tmp_path)]) == 2
    assert "Cannot write" in capsys.readouterr().err
