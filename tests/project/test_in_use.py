"""Whole runs in a project that has kube-harness.toml and no conftest."""

import shutil
import sys

import pytest

from harness import HarnessError
from harness.api.toml_files import as_toml
from harness.project import building
from tests.support.puppet import FOLDER

FILE = f"""
    version = 1
    build = "echo built >> builds.log; cp puppet/main.py built.py"
    manifests = ["puppet"]
    command = [{as_toml(sys.executable)}, "built.py"]

    [[pods]]
    labels = {{ app = "job" }}
    name = "ends-*"
    exit = 3

    [[pods]]
    name = "never-made"
    answers = {{ "ls" = "nothing" }}

    [[pods]]
    name = "stays"
    log = "hello"

    [[pods]]
    labels = {{ app = "agent" }}
    owner_status = {{ conditions = [{{ type = "Seen", status = "True", message = "{{pod}}" }}] }}

    [[pods]]
    name = "stays"
    annotations = {{ agent = "up", version = {{ volume = "settings", key = "a.json", field = "spec.version" }} }}
"""
WITH_RULES = """
    from harness import expect

    PORTS = {"ports": [{"port": 80}]}

    def test_rules(kube, cluster, controller):
        def pod(name, app, **more):
            spec = {"restartPolicy": "Never", "containers": [{"name": "main", "image": cluster.stand_in_image}]}
            spec["volumes"] = [{"name": "settings", "configMap": {"name": "settings"}}]
            metadata = {"name": name, "labels": {"app": app}, **more}
            return kube.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})

        data = {"a.json": '{"spec": {"version": 1}}'}
        settings = kube.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": data})
        expect(pod("ends-1", "job")).to_match({"status": {"phase": "Failed"}})
        expect(pod("ends-2", "web")).to_have_condition("Ready")
        stays = pod("stays", "job")
        expect(stays).to_have_condition("Ready")
        assert stays.logs() == "hello\\n"
        expect(stays).to_match({"metadata": {"annotations": {"agent": "up", "version": "1"}}})
        settings.patch({"data": {"a.json": '{"spec": {"version": 2}}'}})
        expect(stays).to_match({"metadata": {"annotations": {"version": "2"}}})

        owner = kube.apply({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "owner"}, "spec": PORTS})
        reference = {"apiVersion": "v1", "kind": "Service", "name": "owner", "uid": owner.uid}
        pod("agent", "agent", ownerReferences=[reference])
        expect(owner).to_match({"status": {"conditions": [{"type": "Seen", "message": "agent"}]}})
"""


@pytest.fixture
def project(project):
    (project.folder / "conftest.py").unlink()
    shutil.copytree(FOLDER, project.folder / "shop/puppet")
    project.write("shop/kube-harness.toml", FILE)
    return project


def test_a_test_below_the_file_gets_its_release_and_its_rules(project):
    project.write("shop/deep/down/test_it.py", WITH_RULES)
    assert "1 passed" in project.pytest()


def test_parallel_workers_share_one_build(project):
    project.write("shop/test_it.py", "def test_it(release, previous_release): assert previous_release is None")
    assert "2 passed" in project.pytest("-n2", "--dist=each")
    assert (project.folder / "shop/builds.log").read_text() == "built\n"


def test_a_fixture_wins_and_then_nothing_is_built(project):
    project.write("shop/conftest.py", "import pytest\n@pytest.fixture\ndef release(): return 'own'")
    project.write("shop/test_it.py", "def test_it(release): assert release == 'own'")
    project.pytest()
    assert not (project.folder / "shop/builds.log").exists()


def test_run_needs_no_conftest_and_loads_none_of_other_tests(project):
    project.write("shop/tests/conftest.py", "import of_the_projects_own_environment")
    assert "1 passed" in project.command("run", "shop", "--", "kubectl", "get", "configmaps")


def test_the_children_of_a_process_that_has_built_do_not_build(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBE_HARNESS_BUILT", "")
    build = building.Build("echo built >> log", tmp_path)
    building.build(build)
    building.build_among_workers(build, tmp_path, cover=False)
    assert (tmp_path / "log").read_text() == "built\n"


def test_a_failed_build_is_told_to_each_worker_and_runs_once(tmp_path):
    build = building.Build("echo tried >> log; echo no compiler >&2; false | cat; true", tmp_path)
    for _ in range(2):
        with pytest.raises(HarnessError, match="failed with status 1:\nno compiler"):
            building.build_among_workers(build, tmp_path, cover=False)
    assert (tmp_path / "log").read_text() == "tried\n"
