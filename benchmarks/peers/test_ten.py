"""The ten tests for the harness. envtest/ and chainsaw/ have the same ten."""

import pytest

from harness import Refused, expect


@pytest.fixture
def website(cluster, controller):
    def make(version="v1", **spec):
        return {
            "apiVersion": f"web.example.com/{version}",
            "kind": "Website",
            "metadata": {"name": "shop"},
            "spec": {"image": cluster.stand_in_image, **spec},
        }

    return make


def servers_of(kube):
    servers = kube.get("Deployment", "shop")
    expect(servers).to_match({"spec": {"replicas": 2}})
    return servers


def ingress_class_of(kube):
    ingress_class = kube.get("IngressClass", f"{kube.namespace}.shop")
    expect(ingress_class).to_match({"spec": {"controller": "web.example.com/ingress"}})
    return ingress_class


def test_replicas_default_to_two(kube, website):
    expect(kube.apply(website())).to_match({"spec": {"replicas": 2}})


def test_unpinned_create_is_refused(kube, website):
    with pytest.raises(Refused, match="must be pinned"):
        kube.apply(website(image="shop:latest"))


def test_unpinned_update_is_refused(kube, website):
    site = kube.apply(website())
    with pytest.raises(Refused, match="must be pinned"):
        site.patch({"spec": {"image": "shop:latest"}})


def test_old_version_is_converted(kube, website):
    kube.apply(website("v1alpha1", size=3))
    expect(kube.get("Website", "shop")).to_match({"spec": {"replicas": 3}})


def test_deployment_is_owned(kube, website):
    site = kube.apply(website())
    expect(servers_of(kube)).to_match({"metadata": {"ownerReferences": [{"uid": site.uid, "controller": True}]}})


def test_ingress_class_is_made(kube, website):
    kube.apply(website())
    ingress_class_of(kube)


def test_resize_reaches_the_deployment(kube, website):
    site = kube.apply(website())
    servers = servers_of(kube)
    site.patch({"spec": {"replicas": 3}})
    expect(servers).to_match({"spec": {"replicas": 3}})


def test_deleted_deployment_comes_back(kube, website):
    kube.apply(website())
    servers = servers_of(kube)
    servers.delete()
    expect(servers).to_be_gone()
    servers_of(kube)


def test_ready_servers_are_counted(kube, website):
    expect(kube.apply(website())).to_match({"status": {"readyReplicas": 2}})


def test_deletion_removes_the_ingress_class(kube, website):
    site = kube.apply(website())
    ingress_class = ingress_class_of(kube)
    site.delete()
    expect(ingress_class).to_be_gone()
    expect(site).to_be_gone()
