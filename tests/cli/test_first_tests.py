"""The tests that `init` writes, run against a controller that does as little as it can."""

import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from harness.api.noise import LOCK_ANNOTATION
from harness.cli.starter import first_tests
from harness.project.proposal import Proposal
from harness.project.samples import Example
from tests.support.objects import config_map, widget
from tests.support.puppet import PUPPET


@pytest.fixture
def release():
    return PUPPET


def test_to_take_a_leader_lock_is_not_to_act_on_a_sample(kube, controller, puppet, maps):
    written = {}
    exec(first_tests.text(Proposal("", samples=[Example(Path("a.yaml"), [widget()], is_as_written=True)])), written)

    def run_while_it_writes(content):
        def apply(_):
            assert puppet.call("POST", maps, content)[0] == 201
            object.__setattr__(kube._recording, "timeout", 0)

        object.__setattr__(kube._recording, "timeout", patience)
        written["test_the_controller_acts_on_a_sample"](SimpleNamespace(apply=apply), controller)

    patience = kube._recording.timeout
    run_while_it_writes(config_map("child"))
    with pytest.raises(AssertionError, match="The result of writes did not match"):
        run_while_it_writes({"metadata": {"name": "lock", "annotations": {LOCK_ANNOTATION: "{}"}}})


def test_a_controller_that_may_not_make_one_of_a_samples_children_fails(tmp_path, pytestconfig):
    shops = shutil.copytree(Path(__file__).parents[2] / "e2e/planted/shops", tmp_path / "shops")
    role = shops / "deploy/operator.yaml"
    only_maps = 'update]}\n  - {apiGroups: [""], resources: [configmaps], verbs: [create]}'
    role.write_text(role.read_text().replace("create, update]}", only_maps))
    content = yaml.safe_load((shops / "samples/shop.yaml").read_text())
    content["metadata"].pop("namespace", None)
    sample = Example(Path("samples/shop.yaml"), [content], is_as_written=False)
    (shops / "test_first.py").write_text(first_tests.text(Proposal("", samples=[sample])))
    version = pytestconfig.getoption("harness_kubernetes") or "1.34"

    command = [sys.executable, "-m", "pytest", "-k", "sample", f"--harness-kubernetes={version}"]
    done = subprocess.run(command, cwd=shops, capture_output=True, text=True)

    assert done.returncode == 1 and "Check `permitted` failed" in done.stdout
