import pytest

from harness import HarnessError, expect


@pytest.fixture
def website(cluster):
    def make(version="v1", **spec):
        return {
            "apiVersion": f"web.example.com/{version}",
            "kind": "Website",
            "metadata": {"name": "shop"},
            "spec": {"image": cluster.stand_in_image, **spec},
        }

    return make


def test_a_website_gets_two_servers_by_default(kube, controller, website):
    site = kube.apply(website())

    expect(site).to_match({"spec": {"replicas": 2}, "status": {"readyReplicas": 2}})
    expect(kube.pods(owner=site)).to_have_count(2)


def test_an_unpinned_image_is_refused(kube, controller, website):
    with pytest.raises(HarnessError, match="must be pinned"):
        kube.apply(website(image="shop:latest"))


def test_the_old_version_is_converted(kube, controller, website):
    kube.apply(website("v1alpha1", size=3))

    expect(kube.get("Website", "shop")).to_match({"spec": {"replicas": 3}, "status": {"readyReplicas": 3}})


def test_a_deletion_is_finished_after_a_crash(kube, controller, website):
    site = kube.apply(website())
    ingress_class = kube.get("IngressClass", f"{kube.namespace}.shop")
    expect(ingress_class).to_match({"spec": {"controller": "web.example.com/ingress"}})

    controller.kill()
    site.delete()
    expect(site).to_match({"metadata": {"finalizers": ["web.example.com/ingress-class"]}})
    controller.start()

    expect(ingress_class).to_be_gone()
    expect(site).to_be_gone()


def test_a_restarted_manager_takes_the_lease_without_waiting_for_it_to_expire(kube, controller, website):
    site = kube.apply(website(replicas=1))
    expect(site).to_match({"status": {"readyReplicas": 1}})

    controller.kill()
    controller.start()
    site.patch({"spec": {"replicas": 2}})

    expect(site).to_match({"status": {"readyReplicas": 2}}, timeout=12)  # the Lease lasts 15 s
