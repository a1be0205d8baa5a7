"""Finding nothing proves nothing where nothing could have been found."""

import pytest

from harness import HarnessError, expect
from tests.support.objects import config_map, deployment, widget

BAD = {"data": {"state": "bad"}}


@pytest.fixture
def other(kube):
    return kube.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"generateName": "other-"}})


def placed(content, namespace, **metadata):
    return content | {"metadata": content["metadata"] | {"namespace": namespace} | metadata}


def owned_by(owner):
    content = owner.read()
    return [{"apiVersion": content["apiVersion"], "kind": content["kind"], "name": owner.name, "uid": owner.uid}]


def assert_refused(collection, message):
    with pytest.raises(HarnessError, match=message):
        expect(collection).to_have_count(0)
    with pytest.raises(HarnessError, match=message):
        len(collection)
    with pytest.raises(HarnessError, match=message), expect(collection).never(lambda members: bool(members)):
        pass


def test_children_are_looked_for_where_their_owner_is(cluster, kube, other):
    web = kube.apply(placed(deployment(cluster, replicas=1), other.name))
    expect(kube.pods(owner=web)).to_have_count(1)
    assert_refused(kube.list("Pod", owner=web, namespace=kube.namespace), "may own only objects in that namespace")
    assert_refused(kube.list("Node", owner=web), "may own only objects in that namespace")


def test_children_of_a_cluster_scoped_owner_that_are_elsewhere(kube, other):
    expect(kube.list("ConfigMap", owner=other)).to_have_count(0)
    kube.apply(placed(config_map(), other.name, ownerReferences=owned_by(other)))
    assert_refused(kube.list("ConfigMap", owner=other), f"they are in the namespace '{other.name}'")
    assert len(kube.list("ConfigMap", owner=other, namespace="*")) == 1


def test_an_owner_that_never_existed(kube):
    assert_refused(kube.pods(owner=kube.get("Deployment", "typo")), "Deployment/typo has not existed")


def test_an_owner_yet_to_come_is_asked_for_once(kube, monkeypatch):
    parent = kube.apply(widget())
    kube.apply_all([placed(config_map(f"c{n}"), kube.namespace, ownerReferences=owned_by(parent)) for n in range(5)])
    children, asked = kube.list("ConfigMap", owner=kube.get("Widget", "later")), []
    recorder = kube._recording.recorder
    catch_up = recorder.catch_up
    monkeypatch.setattr(recorder, "catch_up", lambda kind, *where: (asked.append(kind.kind), catch_up(kind, *where)))
    with expect(children).never(BAD):
        assert asked.count("Widget") == 1
        kube.apply(widget("later"))


def test_a_namespace_that_never_existed(kube):
    assert_refused(kube.list("ServiceAccount", namespace="kube-sytem"), "never existed. Did you mean 'kube-system'")
    with (
        pytest.raises(HarnessError, match="never existed"),
        expect(kube.get("ConfigMap", "a", namespace="no")).never(BAD),
    ):
        pass


def test_a_namespace_may_come_during_a_hold(kube):
    name = f"{kube.namespace}-2"
    with expect(kube.list("ConfigMap", namespace=name)).never(BAD):
        kube.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})


def test_all_namespaces(kube, other):
    marked = {"test": kube.namespace}
    for namespace in kube.namespace, other.name:
        kube.apply(placed(config_map(), namespace, labels=marked))
    found = kube.list("ConfigMap", marked, namespace="*")
    assert [each.read()["metadata"]["namespace"] for each in found] == [kube.namespace, other.name]


def test_all_namespaces_are_not_those_of_earlier_tests(kube):
    assert [each for each in kube.list("ConfigMap", namespace="*") if each.name == "settings"] == []
    accounts = [each.read() for each in kube.list("ServiceAccount", namespace="*")]
    assert {each["metadata"]["namespace"] for each in accounts if "test-" in each["metadata"]["namespace"]} == {
        kube.namespace
    }


def test_a_hold_on_what_has_gone(kube):
    old = kube.apply(config_map())
    old.delete()
    kube.apply(config_map(state="bad"))
    with pytest.raises(HarnessError, match="deleted before the block"), expect(old).never(BAD):
        pass


def test_names_that_nothing_can_have(kube):
    cases = [
        (lambda: kube.pods({"app": "a,b"}), "not a label's value"),
        (lambda: kube.pods({"app=web": None}), "not a label's key"),
        (lambda: kube.get("Deployment", "Web"), "not the name of an object"),
        (lambda: kube.get("Pod", "web-*"), "not the name of an object"),
        (lambda: kube.get("Pod", "web", namespace="*"), "not the name of a namespace"),
    ]
    for misuse, message in cases:
        with pytest.raises(HarnessError, match=message):
            misuse()
    assert kube.get("ClusterRole", "system:node")
