"""The ways to write that envtest's users expect, and the refusals that they test for."""

import pytest

from harness import Gone, HarnessError, Refused, expect
from tests.support.objects import config_map, pod, widget


def test_indented_text_may_have_several_documents(kube):
    first, second = kube.apply_all("""
# a comment may stand anywhere
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: one}
        data:
          text: |
            ---
              indented
        ---
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: two}
    """)
    assert first.read()["data"] == {"text": "---\n  indented\n"}
    assert second.name == "two"


def test_what_was_read_can_be_applied_though_it_has_changed_or_gone_since(kube):
    one = kube.apply(widget(size=1))
    read = one.read()
    one.patch_status({"phase": "Done"})
    assert kube.apply(read | {"spec": {"size": 2}}) == one
    expect(one).to_match({"spec": {"size": 2}, "status": {"phase": "Done"}}, timeout=0)
    assert "managedFields" in read["metadata"]

    one.delete()
    assert kube.create(read).read()["spec"] == {"size": 1}


def test_create_is_refused_for_what_exists(kube):
    made = kube.create(config_map(a="1"))
    with pytest.raises(Refused, match="ConfigMap/settings") as refusal:
        kube.create(config_map(a="2"))
    assert (refusal.value.code, refusal.value.reason) == (409, "AlreadyExists")
    assert refusal.value.message == 'configmaps "settings" already exists'
    assert made.read()["data"] == {"a": "1"}


def test_each_way_to_write_tells_a_refusal_from_a_misspelling(cluster, kube):
    one, running = kube.apply_all([widget(size=1), pod(cluster)])
    invalid = [
        lambda: kube.apply(config_map(**{"not a key": "1"})),
        lambda: kube.create(widget("two", size="big")),
        lambda: one.patch({"spec": {"size": "big"}}),
        lambda: one.patch_status({"phase": 1}),
        lambda: running.patch([{"op": "add", "path": "/spec/hostname", "value": "other"}]),
    ]
    for write in invalid:
        with pytest.raises(Refused) as refusal:
            write()
        assert (refusal.value.code, refusal.value.reason) == (422, "Invalid")

    misspelt = [
        lambda: kube.apply(widget("two", sise=1)),
        lambda: kube.create(widget("two", sise=1)),
        lambda: kube.apply(config_map() | {"date": {}}),
        lambda: kube.create(config_map() | {"date": {}}),
        lambda: kube.create(config_map() | {"kind": "ConfigMaps"}),
        lambda: one.patch({"spec": {"sise": 1}}),
        lambda: one.patch([{"op": "add", "path": "/spec/sise", "value": 1}]),
        lambda: one.patch([{"op": "replace", "path": "/spec/sise", "value": 1}]),
        lambda: running.patch([{"op": "remove", "path": "/spec/containers/0/date/0"}]),
        lambda: running.patch({"spec": {"hostnme": "other"}}),
    ]
    for write in misspelt:
        with pytest.raises(HarnessError, match=r"sise|date|ConfigMaps|hostnme") as error:
            write()
        assert not isinstance(error.value, Refused)


def test_a_json_patch(kube):
    one = kube.apply(widget(extras={"list": [1, 2, 3]}))
    one.patch([{"op": "remove", "path": "/spec/extras/list/1"}])
    one.patch_status([{"op": "add", "path": "/status", "value": {"phase": "Done"}}])
    assert (one.read()["spec"], one.read()["status"]) == ({"extras": {"list": [1, 3]}}, {"phase": "Done"})
    with pytest.raises(Refused):
        one.patch([{"op": "test", "path": "/status/phase", "value": "New"}])
    with pytest.raises(HarnessError, match='needs a "value"'):
        one.patch([{"op": "add", "path": "/spec/size", "valeu": 1}])
    with pytest.raises(HarnessError, match="Use patch_status"):
        one.patch([{"op": "remove", "path": "/status/phase"}])

    one.delete()
    namesake = kube.apply(widget(size=1))
    with pytest.raises(Gone):
        one.patch([{"op": "remove", "path": "/spec/size"}])
    assert namesake.read()["spec"] == {"size": 1}


def test_kubectl_takes_input(cluster, kube):
    text = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: piped}\ndata: {a: é}\n"
    cluster.kubectl("create", "-n", kube.namespace, "-f", "-", input=text)
    assert kube.get("ConfigMap", "piped").read()["data"] == {"a": "é"}


def test_the_official_client_writes_as_the_test(cluster, kube):
    from kubernetes.client import CoreV1Api

    made = CoreV1Api(cluster.client()).create_namespaced_config_map(kube.namespace, config_map(a="1"))
    assert kube.get("ConfigMap", "settings").uid == made.metadata.uid
    assert kube._recording.provenance.creator(made.metadata.uid) == "test"
