"""What the first release stored, made afresh by its own code, and then handed to today's harness."""

import json
import re
import shlex
from pathlib import Path

import pytest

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


def test_a_sweeps_results_are_merged_resumed_and_replayed(old_project, old_code):
    stored, merged = old_project.folder / "stored.json", old_project.folder / "merged.json"
    sweep = ["sweep", "test_it.py::test_runs", "--faults=fail", "--budget=0.01", f"--json={stored}"]
    old_project.command(*sweep, PYTHONPATH=str(old_code))
    (case,) = cases_in(stored)

    old_project.command("sweep", "--merge", stored, f"--json={merged}")
    (kept,) = cases_in(merged)
    assert case.items() <= kept.items()

    old_project.command(*sweep, "--resume")
    resumed = cases_in(stored)
    assert len(resumed) == 2
    assert any(case.items() <= each.items() for each in resumed)

    assert "1 passed" in old_project.pytest(*shlex.split(case["replay"])[1:])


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
