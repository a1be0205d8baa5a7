import dataclasses

import pytest

from harness import expect


@pytest.fixture
def release(release):
    return dataclasses.replace(release, replicas=2)


def made_by(process):
    return [each.resource for each in process.requests() if each.code == 201 and each.name.endswith("shop")]


def test_the_standby_finishes_what_a_killed_leader_began_and_makes_nothing_twice(cluster, kube, controller):
    leader = controller.leader
    (standby,) = [each for each in controller.replicas if each is not leader]

    with leader.faults.hold("create deployments") as held:
        site = kube.apply(
            {
                "apiVersion": "web.example.com/v1",
                "kind": "Website",
                "metadata": {"name": "shop"},
                "spec": {"image": cluster.stand_in_image},
            }
        )
        held.wait()
        assert made_by(standby) == []
        leader.kill()

    assert controller.leader is standby
    expect(site).to_match({"status": {"readyReplicas": 2}})
    expect(standby).to_settle()
    assert made_by(leader) == ["ingressclasses"]
    assert made_by(standby) == ["deployments"]
    assert len(kube.pods(owner=site)) == 2
