import os
import resource
import sys

import pytest

from harness.cli import main
from harness.host import tools

EMBEDDED = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")


@pytest.fixture
def doctor(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))  # so no engine is found, whatever the machine has
    monkeypatch.delenv("KIND_EXPERIMENTAL_PROVIDER", raising=False)

    def doctor(*words):
        code = main(["doctor", *words])
        return code, " ".join("".join(capsys.readouterr()).split())

    return doctor


def test_a_machine_that_runs_these_tests_is_well(doctor, project):
    for name in EMBEDDED:
        tools.find(name, project.kubernetes)
    code, said = doctor(f"--kubernetes={project.kubernetes}")
    assert code == 0
    assert f"ok kube-apiserver {project.kubernetes}" in said
    assert "note container engine none answers" in said and "docker is not on PATH" in said


def test_an_empty_cache_stays_empty_and_kind_needs_an_engine(doctor, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("KUBE_HARNESS_TOOLS", raising=False)
    code, said = doctor("--cluster=kind")
    assert code == 1
    assert "note kind is not in the cache" in said
    assert "FAIL container engine" in said and "Start Docker or Podman" in said
    assert not (tmp_path / "cache").exists()


def test_kind_has_no_stock_image_of_an_old_version(doctor):
    assert "note node image has no stock one" in doctor("--cluster=kind", "--kubernetes=1.29")[1]
    assert "node image" not in doctor("--cluster=kind", "--kubernetes=1.34")[1]


def test_supplied_tools_must_be_there_and_run(doctor, monkeypatch, tmp_path):
    monkeypatch.setenv("KUBE_HARNESS_TOOLS", str(tmp_path))
    (tmp_path / "etcd").write_bytes(b"for another platform")
    (tmp_path / "etcd").chmod(0o755)
    (tmp_path / "kube-apiserver").touch(0o644)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    code, said = doctor()
    assert code == 1
    assert "FAIL etcd does not run" in said and f"Replace {tmp_path / 'etcd'}" in said
    assert "FAIL kube-apiserver is unusable" in said and "note helm is not in the cache" in said


def test_a_platform_with_no_binaries_needs_go(doctor, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("KUBE_HARNESS_TOOLS", raising=False)
    monkeypatch.setattr(tools.table, "this_platform", lambda: "darwin/amd64")
    code, said = doctor()
    assert code == 1
    assert "FAIL kube-apiserver must be built on this platform Install Go." in said


def test_a_run_folder_that_others_can_write_to(project):
    (folder := project.tmp / f"kube-harness-{os.getuid()}").mkdir()
    folder.chmod(0o777)
    assert "is not private to this user" in project.command("doctor", expect=1)


def test_a_low_limit_gets_a_cure(doctor, monkeypatch, tmp_path):
    monkeypatch.setenv("KUBE_HARNESS_TOOLS", str(tmp_path))
    monkeypatch.setattr(resource, "getrlimit", lambda _: (256, 256))
    assert "note open files 256 Each watch is a connection. Run `ulimit -n" in doctor()[1]


def test_a_bad_version(doctor):
    assert doctor("--kubernetes=latest") == (
        2,
        "kube-harness doctor: --kubernetes=latest must be a version such as 1.34.",
    )


def test_kind_needs_its_extra(doctor, monkeypatch):
    assert "ok pytest-kind is installed" in doctor("--cluster=kind")[1]
    monkeypatch.setitem(sys.modules, "pytest_kind", None)
    said = doctor("--cluster=kind")[1]
    assert "FAIL pytest-kind is not installed" in said and "with [kind] after" in said
