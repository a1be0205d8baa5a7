"""A webhook and an API that one process serves, with a certificate that the harness or another process issues."""

import dataclasses
import json

import pytest

from harness import HarnessError, Release
from harness.host import loop
from tests.support.crew import CREW, require_mount_namespace
from tests.support.crew.served import ASKING, MANIFESTS, assert_served

SERVER = [*CREW, "server", "--port=8443", "--certificates=/etc/crew"]
UNSERVED = Release(MANIFESTS, deployment="issuer", command=[*CREW, "copier"], omit=["ValidatingWebhookConfiguration"])
REPLICATED = Release(MANIFESTS, command={"server": SERVER, "issuer": [*CREW, "copier"]}, replicas=2)


@pytest.fixture
def release():
    require_mount_namespace()
    return Release(MANIFESTS, command={"server": CREW, "issuer": CREW}, as_pod=True)


def test_the_processes_start_in_whatever_way_their_own_certificate_asks(cluster, kube, controller):
    assert_served(cluster, kube)
    controller["server"].kill()
    with pytest.raises(HarnessError, match="failed calling webhook"):
        kube.apply(ASKING)
    controller["issuer"].restart()  # it need not wait for the server
    controller["server"].start()
    assert_served(cluster, kube)


@pytest.mark.parametrize("release", [REPLICATED])
def test_any_running_replica_answers_with_the_harnesss_certificate(cluster, kube, controller):
    controller["server"].replicas[0].kill()
    assert_served(cluster, kube)


@pytest.mark.parametrize("release", [UNSERVED])
def test_an_api_that_nobody_serves_is_left_out(kube, controller):
    assert [each.name for each in kube.list("APIService") if "crew" in each.name] == []

    with pytest.raises(HarnessError, match=r"(?s)/etc/crew.*Try Release\(as_pod=True\)"):
        controller.upgrade(dataclasses.replace(UNSERVED, command=["cat", "/etc/crew/tls.crt"]))

    # With no configuration in the manifests, it may still register webhooks at run time.
    checking = ["sh", "-c", f"test -s /etc/crew/tls.key && exec {CREW[0]} {CREW[1]} copier"]
    require_mount_namespace()
    omitted = [*UNSERVED.omit, "APIService"]
    controller.upgrade(Release(MANIFESTS, deployment="server", command=checking, omit=omitted, as_pod=True))


def test_a_write_of_the_test_outlasts_a_sweeps_crash_of_the_webhook(_harness_run, kube, controller):
    def crash():
        loop.run(_harness_run.supervisor.crash_and_revive("server"))

    crash()
    with pytest.raises(HarnessError, match="the crew says no"):
        kube.apply(ASKING)

    crash()
    create = 'echo "$0" | kubectl create --validate=false -f - 2>&1 || true'
    assert "the crew says no" in kube.run(["sh", "-c", create, json.dumps(ASKING)])
