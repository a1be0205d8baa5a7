from harness import expect


def service(name, **spec):
    spec = {"type": "LoadBalancer", "ports": [{"port": 80}], **spec}
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec}


def address(one):
    expect(one).to_match(lambda now: "ingress" in now["status"]["loadBalancer"])
    return one.read()["status"]["loadBalancer"]["ingress"][0]["ip"]


def test_each_load_balancer_gets_an_address_of_its_own(kube):
    passed_over = [kube.apply(service("a", loadBalancerClass="test.example/own")), kube.apply(service("b", type=None))]
    first, second = kube.apply(service("c")), kube.apply(service("d"))
    assert address(first) != address(second)
    assert [one.read()["status"]["loadBalancer"] for one in passed_over] == [{}, {}]

    first.patch({"spec": {"loadBalancerIP": "192.0.2.77"}})
    expect(first).to_match({"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.77"}]}}})
