"""Run by test_reports.py, on two workers. Most of these fail on purpose, as carelessly as they can."""

import base64
import json
import logging
import os
import signal
import sys
import warnings
from pathlib import Path

import allure
import pytest

from harness import ClusterConfig, Release, expect
from tests.support.objects import WIDGET_CRD, config_map
from tests.support.puppet import FOLDER, Client, about

LEAKS = Path(os.environ["LEAKS"])  # each test notes here what must appear nowhere
SAY = LEAKS.with_name(f"say-{os.getpid()}")


def secret_value():
    return noted(f"s3cr3t {os.urandom(12).hex()}")


def noted(value):
    with LEAKS.open("a") as leaks:
        leaks.write(f"{value}\n")
    return value


def secret(value, name="db"):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"password": value}}


@pytest.fixture(scope="session")
def cluster_config():
    return ClusterConfig(manifests=[WIDGET_CRD])


@pytest.fixture(scope="session")
def release():
    """The puppet, which also logs whatever is written to a file."""
    SAY.touch()
    script = 'tail -f "$0" & exec "$@"'
    return Release([FOLDER], command=["sh", "-c", script, SAY, sys.executable, FOLDER / "main.py"])


@pytest.fixture
def puppet(kube, controller):
    return Client(about(kube)["kubeconfig"])


@allure.step("log in with {password}")
def log_in(password, token):
    allure.attach(f"{password} {token}", "login")


def test_careless(cluster, kube, controller, puppet, tmp_path):
    value, made = secret_value(), secret_value()
    noted(puppet.token)
    admin = noted(json.loads(cluster.kubeconfig.read_text())["users"][0]["user"]["token"])
    key = cluster._cluster.backend.authority.key.decode()
    noted(key.splitlines()[1][12:48])  # the rest of the line is the same in every key
    with SAY.open("a") as log:  # before anyone could know that it is a secret
        log.write(f"using {made} {base64.b64encode(made.encode())} {puppet.token}\n{key}said it all\n")
    (tmp_path / "secret.json").write_text(json.dumps(secret(made, "other")))
    cluster.kubectl("apply", "-n", kube.namespace, "-f", tmp_path / "secret.json")
    db = kube.apply(secret(value))
    db.patch({"stringData": {"password": secret_value()}})
    log_in(value, admin)
    print(value, admin)
    logging.getLogger().warning(db.read())
    kube._recording.timeline.wait(lambda: "said it all" in controller.logs(), 10, poll=0.05)
    assert db.read()["data"] == {"password": puppet.token}


def test_secret_mismatch(kube):
    db = kube.apply(secret(secret_value()))
    wrong = noted(base64.b64encode(os.urandom(12)).decode())
    pattern = {"data": {"password": wrong}}
    expect(db).to_match(pattern, timeout=0)


def test_refused_secret(kube):
    kube.apply(secret(secret_value()) | {"data": {"token": secret_value()}})


def test_failed_kubectl(cluster):
    cluster.kubectl("create", "secret", "generic", "No_Good", f"--from-literal=password={secret_value()}")


def test_other_ways_out(kube, subtests, record_property):
    file, key = "url: http://hooks/0\n" * 1000 + f"password: {secret_value()}\n", secret_value().replace(" ", "-")
    wrapped = f"correct horse {secret_value()} {'and some more words ' * 6}"
    for number, value in enumerate([file, key, wrapped]):
        kube.apply(secret(value, f"s{number}"))
    kube.apply(config_map() | {"data": {key: "bob"}})
    warnings.warn(key, stacklevel=1)
    record_property("login", {"key": key})
    with subtests.test(key, key=key):
        print(json.dumps(file))
        assert {"k": wrapped} == {"k": "x"}


def test_expected_to_fail(kube):
    value = secret_value()
    kube.apply(secret(value))
    pytest.xfail(value)


def test_an_ordinary_word(kube):
    kube.apply(secret("pigeon" + "post"))
    expect(kube.apply(config_map("pigeon" + "post-settings"))).to_match({"data": {"x": "y"}}, timeout=0)


def test_plain_assert(kube, puppet):
    with allure.step("the user's own step"):
        kube.apply(config_map())
        status, _ = puppet.call("GET", f"/api/v1/namespaces/{kube.namespace}/services")
        assert status == 200


def test_controller_exit(kube, controller):
    os.kill(about(kube)["pid"], signal.SIGKILL)
    kube._recording.timeline.wait(lambda: bool(kube._recording.timeline.death), 10, checked=False)
    pytest.fail("nothing happened", pytrace=False)


@pytest.fixture
def leak(kube, puppet):
    puppet.call("POST", f"/api/v1/namespaces/{kube.namespace}/configmaps", config_map("stray"))


@pytest.mark.harness_checks("clean")
def test_asked_by_marker(kube, leak):
    object.__setattr__(kube._recording, "timeout", 0.2)


@pytest.mark.harness_checks
@pytest.mark.harness_waive("clean", reason="it is meant to stay")
def test_waived(leak):
    pass


def test_not_asked(leak):
    pass


def test_asked_by_option(kube, puppet):
    puppet.call("GET", "/api/v1/nodes")


@pytest.mark.harness_checks("tidy")
def test_unknown_check(controller):
    pass


@pytest.mark.harness_waive("quiet")
def test_no_reason(controller):
    pass


@pytest.mark.harness_waive("quiet", "it polls")
def test_misplaced_reason(controller):
    pass


@pytest.mark.harness_checks
def test_no_controller(kube):
    pass
