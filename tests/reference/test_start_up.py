import subprocess
import sys

import pytest

from reference.defects import DEFECTS
from reference.variants import CORRECT, OldBatchJobs, choose_reconcilers


@pytest.fixture
def refusal(pytestconfig):
    def refusal(**env):
        command = [sys.executable, "-m", "reference"]
        done = subprocess.run(command, env=env, cwd=pytestconfig.rootpath, capture_output=True, text=True, timeout=60)
        assert done.returncode == 1
        assert "Traceback" not in done.stderr
        return done.stderr

    return refusal


@pytest.mark.parametrize("name", DEFECTS)
def test_a_defect_replaces_one_reconciler(name):
    chosen = choose_reconcilers({"REFERENCE_DEFECT": name})
    assert len(chosen) == len(CORRECT)
    assert set(chosen) - set(CORRECT) == {DEFECTS[name]}


def test_the_old_release_is_chosen_by_name():
    assert set(choose_reconcilers({"REFERENCE_RELEASE": "old"})) - set(CORRECT) == {OldBatchJobs}


def test_an_unknown_defect_lists_the_known_ones(refusal):
    message = refusal(REFERENCE_DEFECT="typo")
    assert "REFERENCE_DEFECT=typo is unknown" in message
    assert all(name in message for name in DEFECTS)


def test_with_no_cluster_it_says_what_to_set(refusal):
    assert "set KUBECONFIG" in refusal()


def test_a_broken_kubeconfig_is_named_but_not_quoted(refusal, tmp_path):
    path = tmp_path / "config"
    path.write_text("token: [s3cret")
    message = refusal(KUBECONFIG=str(path))
    assert str(path) in message
    assert "s3cret" not in message
