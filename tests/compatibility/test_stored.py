"""What each release stored, made afresh by its own code, and then handed to today's harness."""

import json
import re
import shlex
from pathlib import Path

import pytest

from tests.compatibility.releases import each_release, second_release

pytestmark = pytest.mark.compatibility

TESTS = """
    import sys
    import pytest
    from harness import Release, expect

    @pytest.fixture(scope="session")
    def release():
        return Release(["manifests/new"], command=[sys.executable, "-m", "reference"])

    @pytest.fixture
    def submit(cluster, kube, controller):
        def submit():
            job = kube.apply({
                "apiVersion": "reference.example.com/v1",
                "kind": "TrainingJob",
                "metadata": {"name": "one"},
                "spec": {"workers": 1, "template": {"image": cluster.stand_in_image}},
            })
            expect(job).to_have_condition("Running")
            return job
        return submit

    def test_runs(submit):
        submit()

    def test_fails(controller, submit):
        with controller.faults.fail("create pods"):
            job = submit()
        expect(job).to_have_condition("Succeeded", timeout=0)
"""


@pytest.fixture
def project(project):
    project.write("test_it.py", TESTS)
    return project


def cases_in(file):
    return json.loads(file.read_text())["cases"]


@each_release
def test_a_sweeps_results_are_merged_resumed_and_replayed(old_project, old_code):
    stored, merged = old_project.folder / "stored.json", old_project.folder / "merged.json"
    sweep = ["sweep", "test_it.py::test_runs", "--faults=fail", "--budget=0.01", f"--json={stored}"]
    old_project.command(*sweep, PYTHONPATH=str(old_code))
    (case,) = cases_in(stored)

    old_project.command("sweep", "--merge", stored, f"--json={merged}")
    (kept,) = cases_in(merged)
    assert case.items() <= kept.items()

    # The file doesn't say which build passed, so its case is kept for the order, and counts for nothing.
    assert "1 case in 1 test: 1 pass" in old_project.command(*sweep, "--resume")
    earlier, new = cases_in(stored)
    assert (case | {"earlier": True}).items() <= earlier.items()
    assert new["fault"] != case["fault"]

    assert "1 passed" in old_project.pytest(*shlex.split(case["replay"])[1:])


@second_release
def test_what_explore_wrote_for_an_alarm_opens_whole_fails_on_the_bug_and_passes_on_the_fix(shops, old_code):
    bug, quick = {"BUG": "only-at-creation"}, "--harness-recovery=1"  # this operator retries at once
    explore = ["explore", "--faults=edit", "-n1", "--budget=0.1", "--json=stored.json", quick]
    shops.command(*explore, expect=1, PYTHONPATH=str(old_code), **bug)
    (case,) = cases_in(shops.folder / "stored.json")

    assert "data.currency" in shops.command("sweep", "--merge", "stored.json", "--json=merged.json", expect=1)
    (kept,) = cases_in(shops.folder / "merged.json")
    assert case["cause"] and case["moments"] and case.items() <= kept.items()

    replay = shlex.split(case["replay"])[1:]
    assert "data.currency" in shops.pytest(*replay, expect=1, **bug)
    shops.pytest(*replay, "explored/explored_samples.py::test_shop_corner")


@each_release
def test_a_reader_of_timeline_jsonl_finds_every_field_that_it_knew(old_project, old_code):
    def fields_after_a_failure(**env):
        old_project.pytest("test_it.py::test_fails", expect=1, **env)
        (file,) = old_project.folder.glob("artifacts/*/timeline.jsonl")  # the new run takes the old one's place
        records = [json.loads(line) for line in file.read_text().splitlines()]
        fields = set()
        for record in records:
            for name, value in record.items():
                if value is not None:
                    fields.add((record.get("lane", "header"), name, float if type(value) is int else type(value)))
        return records[0], fields

    old_header, old_fields = fields_after_a_failure(PYTHONPATH=str(old_code))
    new_header, new_fields = fields_after_a_failure()
    assert new_header["namespace"] != old_header["namespace"]
    assert new_header["version"] == old_header["version"]
    assert {lane for lane, _, _ in old_fields} >= {"header", "test", "fault", "request", "object"}
    assert old_fields - new_fields == set()


@each_release
def test_a_kept_cluster_is_reused_or_removed(old_project, old_code, on_chosen_cluster):
    words = ["test_it.py::test_runs", "--harness-keep", on_chosen_cluster]
    (kubeconfig,) = re.findall(r"export KUBECONFIG=(.*)", old_project.pytest(*words, PYTHONPATH=str(old_code)))
    try:
        assert "kube-system" in old_project.kubectl(kubeconfig, "get", "namespaces")
        said = old_project.pytest(*words)
        assert kubeconfig in said or not Path(kubeconfig).exists() or "1 kept by earlier runs" in said
    finally:
        old_project.command("clean")
    old_project.assert_nothing_is_left(within=10)
