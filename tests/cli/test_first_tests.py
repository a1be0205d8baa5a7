"""The tests that `init` writes, run against a controller that does as little as it can."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.api.noise import LOCK_ANNOTATION
from harness.cli.starter import suite
from harness.projects.project import Project, Sample
from tests.support.objects import config_map, widget
from tests.support.puppet import PUPPET


@pytest.fixture
def release():
    return PUPPET


def test_to_take_a_leader_lock_is_not_to_act_on_a_sample(kube, controller, puppet, maps):
    written = {}
    exec(suite.first_test(Project(Path(), samples=[Sample(Path("a.yaml"), [widget()], is_as_written=True)])), written)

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
