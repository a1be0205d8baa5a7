"""client-go with its newer ways turned on: lists as streams (WatchList), and CBOR."""

import dataclasses

import pytest

from harness import expect
from harness.plugin.options import option
from harness.versions import numbers
from tests.support.client_go import client_go, replication_controller

OWNERS = "replicationcontrollers"


def having(pods):
    return {"status": {"readyReplicas": pods}}


def with_flags(release, *flags):
    return dataclasses.replace(release, command=[*release.command, *flags])


class TestStreamingLists:
    """Where the server has no streaming lists, it refuses the attempt, and client-go falls back on a plain one."""

    @pytest.fixture
    def release(self, cluster):
        if numbers(cluster.version) < (1, 30):
            pytest.skip("client-go has streaming lists from 1.30")
        return with_flags(client_go(cluster), "--feature-gates=WatchListClient=true")

    @pytest.mark.parametrize("verb", ["fail", "hold"])
    def test_the_second_list_is_that_of_the_second_start(self, kube, cluster, controller, verb):
        controller.stop()
        owner = kube.apply(replication_controller(cluster))
        with getattr(controller.faults, verb)(f"list {OWNERS}", nth=2, times=None) as fault:
            controller.start()
            expect(owner).to_match(having(2))
            assert fault.fired == 0

            controller.restart()
            fault.wait()
            owner.patch({"spec": {"replicas": 3}})
            expect(kube.pods()).to_stay(lambda pods: len(pods) < 3, seconds=0.3)
        expect(owner).to_match(having(3))

    def test_one_refusal_covers_the_stream_and_the_list_that_follows_it(self, kube, cluster, controller):
        controller.stop()
        owner = kube.apply(replication_controller(cluster))
        with controller.faults.fail(f"list {OWNERS}", 503) as fault:
            controller.start()
            expect(owner).to_match(having(2))

        refused = [request.verb for request in controller.requests(f"list {OWNERS}") if request.code == 503]
        assert (refused, fault.fired) == (["watch", "list"], 1)

    def test_the_objects_of_a_list_are_not_events(self, kube, cluster, controller):
        controller.stop()
        owner = kube.apply(replication_controller(cluster, replicas=1))
        with controller.faults.miss_events(OWNERS) as fault:
            controller.start()
            expect(kube.pods()).to_have_count(1)  # so the list got through
            fault.wait()  # its own write of the status is the first news
            owner.patch({"spec": {"replicas": 2}})
            expect(kube.pods()).to_stay(lambda pods: len(pods) == 1, seconds=0.3)
        expect(owner).to_match(having(2))

        served = {request.verb for request in controller.requests(f"list {OWNERS}") if request.code == 200}
        assert served == {"watch"} or numbers(cluster.version) < (1, 35)


class TestCbor:
    @pytest.fixture
    def cluster_config(self, cluster_config, pytestconfig):
        if numbers(option(pytestconfig, "kubernetes")) < (1, 32):
            pytest.skip("the server speaks CBOR from 1.32")
        return dataclasses.replace(cluster_config, feature_gates={"CBORServingAndStorage": True})

    @pytest.fixture
    def release(self, cluster):
        gates = "--feature-gates=ClientsAllowCBOR=true,ClientsPreferCBOR=true"
        return with_flags(client_go(cluster), gates, "--kube-api-content-type=application/cbor", "--v=4")

    def test_events_arrive_and_can_be_missed(self, kube, cluster, controller):
        owner = kube.apply(replication_controller(cluster, replicas=1))
        expect(owner).to_match(having(1))
        assert controller.requests("create pods")[0].name == kube.pods().first.name

        with controller.faults.miss_events(OWNERS, name=owner.name) as fault:
            owner.patch({"spec": {"replicas": 2}})
            fault.wait()
            expect(kube.pods()).to_stay(lambda pods: len(pods) == 1, seconds=0.3)
        expect(owner).to_match(having(2))
        assert "too old resource version" in controller.logs()
