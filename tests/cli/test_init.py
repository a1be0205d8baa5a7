"""What `kube-harness init` writes. That the result passes, with a real operator, is ci/check-adoption's part."""

import importlib.metadata
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.cli import main
from harness.host import tools
from tests.support.doorman import CHART

EXAMPLES = Path(__file__).parents[2] / "examples"
WORKFLOW = ".github/workflows/kube-harness.yml"
ACCOUNT = "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: a}\n"


def copy(example, to):
    tests = shutil.ignore_patterns("e2e", "bin", "conftest.py", "test_*", "pytest.ini", "__pycache__")
    return shutil.copytree(EXAMPLES / example, to / example, ignore=tests)


def init(folder):
    assert main(["init", str(folder)]) == 0
    for file in folder.glob("e2e/*.py"):
        compile(file.read_text(), file, "exec")
    return (folder / "e2e/conftest.py").read_text(), (folder / "e2e/test_first.py").read_text()


def test_a_kubebuilder_project_is_built_and_run_on_free_ports(tmp_path):
    project = copy("go-operator", tmp_path)
    conftest, test = init(project)
    for part in ['"./cmd"', '["config/default"]', "--webhook-port={port:webhook}", "--health-probe-bind-address=0"]:
        assert part in conftest
    assert "--metrics-addr" not in conftest
    assert '"websites.web.example.com"' in test
    assert 'kube.apply("../config/samples/web_v1_website.yaml")' in test
    assert "setup-go" in (project / WORKFLOW).read_text()
    subprocess.run([tools.find("actionlint", "1.34"), project / WORKFLOW], check=True)


def test_a_kopf_operator_is_installed_from_its_chart(tmp_path):
    conftest, test = init(copy("kopf-operator", tmp_path))
    assert '[Helm("chart")]' in conftest
    assert '"greeter.py"]' in conftest
    assert '"greetings.example.com"' in test


def test_a_chart_that_cannot_be_rendered_is_reported(tmp_path, capsys):
    project = copy("kopf-operator", tmp_path)
    (project / "chart/templates/key.yaml").write_text('{{ required "give a key" .Values.key }}')
    init(project)
    assert "give a key" in capsys.readouterr().out


def test_a_webhook_for_built_in_kinds_is_not_installed_without_its_controller(tmp_path):
    shutil.copytree(CHART, tmp_path / "chart")
    conftest, _ = init(tmp_path)
    assert "ClusterConfig(manifests=[])" in conftest
    assert 'Release([Helm("chart")]' in conftest


def test_plain_manifests_are_found_among_other_yaml(tmp_path):
    for name in ["my deploy/install.yaml", "my deploy/other-install.yaml", "vendor/a.yaml", "examples/b.yaml"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(ACCOUNT)
    (tmp_path / "compose.yaml").write_text("services: {}\n")
    conftest, _ = init(tmp_path)
    assert 'ClusterConfig(manifests=["my deploy/install.yaml"])' in conftest


def test_nothing_is_overwritten(tmp_path, capsys):
    mine = {"e2e/conftest.py": "# mine\n", "e2e/test_first.py": "# mine too\n", "tox.ini": "[pytest]\n"}
    (tmp_path / "e2e").mkdir()
    for name, text in mine.items():
        (tmp_path / name).write_text(text)
    (tmp_path / WORKFLOW).parent.mkdir(parents=True)
    (tmp_path / WORKFLOW).symlink_to(tmp_path / "elsewhere")
    init(tmp_path)
    assert {name: (tmp_path / name).read_text() for name in mine} == mine
    assert not (tmp_path / "elsewhere").exists()
    assert not (tmp_path / "pytest.ini").exists()
    assert "def cluster_config" in capsys.readouterr().out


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
    (tmp_path / "e2e").write_text("a file")
    assert main(["init", str(tmp_path)]) == 2
    assert "Cannot write" in capsys.readouterr().err
