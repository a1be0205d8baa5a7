"""Webhooks, leader election and the Deployment's environment, for a controller on the host."""

import dataclasses
import json
import socket

import pytest

from harness import HarnessError, Unsupported, expect
from harness.host.ports import LOOPBACK, reserve_port
from tests.support.doorman import doorman
from tests.support.objects import config_map

UNWELCOME = config_map("unwelcome", refuse="CREATE")


@pytest.fixture
def release():
    return doorman()


def assert_guarded(kube):
    with pytest.raises(HarnessError, match="not on the list"):
        kube.apply(UNWELCOME)


def test_a_webhook_answers_until_the_controller_stops_and_again_once_it_starts(kube, controller):
    assert_guarded(kube)
    controller.stop()
    with pytest.raises(HarnessError, match="failed calling webhook"):
        kube.apply(config_map())
    controller.start()
    assert_guarded(kube)


@pytest.mark.parametrize("release", [doorman("--port={port:webhook}", "--dawdle=1", failurePolicy="Ignore")])
def test_no_request_slips_past_a_webhook_that_is_slow_to_listen(kube, controller):
    assert_guarded(kube)


def test_the_services_port_and_the_deployments_certificate_folder_serve_too(kube, controller):
    port = reserve_port()
    controller.upgrade(doorman(f"--port={port}", "--certificates=/etc/doorman", port=port))
    assert_guarded(kube)


def test_a_controller_whose_webhook_is_left_out_still_gets_a_certificate_for_its_server(kube, controller):
    controller.upgrade(dataclasses.replace(doorman(), omit=["ValidatingWebhookConfiguration"]))
    kube.apply(UNWELCOME)
    socket.create_connection((LOOPBACK, controller.port("webhook"))).close()


def test_a_fixed_port_serves_although_another_program_has_it(kube, controller):
    with socket.create_server((LOOPBACK, 0)) as other:
        port = other.getsockname()[1]
        controller.upgrade(doorman(f"--port={port}", port=port))
        assert_guarded(kube)


def test_a_webhook_that_other_pods_serve_needs_real_nodes(controller):
    with pytest.raises(Unsupported, match=r"webhook\.yaml.*other pods.*kind"):
        controller.upgrade(doorman(serviceSelects="somebody-else"))


def test_a_webhook_that_names_no_certificate_is_not_mended_in_silence(controller):
    with pytest.raises(HarnessError, match=r"webhook\.yaml.*'default/doorman', and there is no Certificate"):
        controller.upgrade(dataclasses.replace(doorman(), omit=["Certificate"]))


def test_a_certificate_becomes_a_secret_without_cert_manager(kube, controller):
    secret = kube.get("Secret", "doorman-tls", namespace="default").read()
    assert secret["data"].keys() == {"tls.crt", "tls.key", "ca.crt"}


@pytest.fixture
def must_be_gone_afterwards():
    """Set up before the lease, so that it is torn down after the lease's clean-up."""
    paths = []
    yield paths
    assert paths
    assert [path for api, path in paths if api.find(path)] == []


@pytest.mark.parametrize("is_running", [True, False])
def test_a_webhook_cannot_keep_a_tests_objects_alive(must_be_gone_afterwards, kube, controller, is_running):
    kube.apply(config_map("stubborn", refuse="DELETE"))
    path = f"/api/v1/namespaces/{kube.namespace}/configmaps/stubborn"
    must_be_gone_afterwards.append((controller._supervisor.cluster.api, path))
    if not is_running:
        controller.kill()


def test_a_lease_is_vacated_for_the_next_process_unless_somebody_else_took_it(kube, controller):
    lease = kube.get("Lease", "doorman", namespace="default")
    first = lease.read()["spec"]["holderIdentity"]
    controller.kill()
    controller.start()
    assert lease.read()["spec"]["holderIdentity"] not in (first, "")

    lease.patch({"spec": {"holderIdentity": "rival"}})
    controller.restart()
    assert lease.read()["spec"]["holderIdentity"] == "rival"
    lease.delete()
    expect(lease).to_be_gone()


def test_the_deployments_environment_reaches_the_process_and_the_release_has_the_last_word(controller):
    controller.upgrade(doorman(greeting="ahoy", env={"DOORMAN_MOOD": "kind"}))
    said = [json.loads(line) for line in controller.logs().splitlines() if line.startswith("{")]
    assert said[-1] == {
        "DOORMAN_WORD": "swordfish",
        "DOORMAN_HOME": "default",
        "DOORMAN_GREETING": "ahoy from default",
        "DOORMAN_MOOD": "kind",
    }
