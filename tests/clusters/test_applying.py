"""What `kubectl apply` takes, `kube.apply` takes, and stores the same."""

import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import HarnessError, Helm, Refused
from harness.api.client import encode
from tests.support.layouts import chart, thing, write
from tests.support.objects import config_map, deployment, widget

TWICE = [{"name": "LEVEL", "value": "info"}, {"name": "LEVEL", "value": "debug"}]
EXPORTED = {
    "uid": "0f0f0f0f-0000-4000-8000-000000000000",
    "resourceVersion": "7",
    "creationTimestamp": "2020-01-01T00:00:00Z",
}


def idle(cluster, pod=None, **container):
    content = deployment(cluster, replicas=0, **(pod or {}))
    content["spec"]["template"]["spec"]["containers"][0] |= container
    return content


MANIFESTS = {
    "odd characters": lambda cluster: config_map(title="🔥 é \x85 \u2028 \x7f \ufeff"),
    "a custom kind's empty key": lambda cluster: widget(size=None, extras={"a": None, "b": [{"c": None}]}),
    "an empty limit": lambda cluster: idle(cluster, {"nodeSelector": {"a": None}}, resources={"limits": {"cpu": None}}),
    "two variables of a name": lambda cluster: idle(cluster, env=TWICE),
    "two ports of a number": lambda cluster: idle(cluster, ports=[{"containerPort": 80}, {"containerPort": 80}]),
    "an empty item": lambda cluster: idle(cluster, {"imagePullSecrets": [None]}),
    "an export": lambda cluster: config_map(a="1") | {"metadata": {"name": "exported", **EXPORTED}},
    "an odd name": lambda cluster: thing("rbac.authorization.k8s.io/v1", "Role", "who reads? #1"),
}


@pytest.mark.parametrize("name", MANIFESTS)
def test_it_stores_what_kubectl_stores(cluster, kube, name):
    def substance(content):
        return {key: value for key, value in content.items() if key not in ("metadata", "status")}

    manifest = MANIFESTS[name](cluster)
    flags = ["--namespace", kube.namespace, "--dry-run=server", "--output=json"]
    wanted = json.loads(cluster.kubectl("apply", *flags, "--filename=-", input=json.dumps(manifest)))

    first = kube.apply(manifest).read()
    again = kube.apply(manifest).read()

    assert substance(first) == substance(again) == substance(wanted)
    assert first["metadata"].get("generation") == again["metadata"].get("generation")


def test_what_an_apply_leaves_out_goes_with_or_without_a_repeated_key(cluster, kube):
    def apply(selector, env, **annotations):
        content = idle(cluster, {"nodeSelector": {selector: "yes"}}, env=env)
        if annotations:
            content["metadata"]["annotations"] = annotations
        stored = kube.apply(content).read()
        pod = stored["spec"]["template"]["spec"]
        return (
            pod["nodeSelector"],
            pod["containers"][0]["env"],
            {"ours", "theirs"} & set(stored["metadata"]["annotations"]),
        )

    kube.apply(idle(cluster)).patch({"metadata": {"annotations": {"theirs": "1"}}})
    assert apply("a", TWICE[:1], ours="1") == ({"a": "yes"}, TWICE[:1], {"ours", "theirs"})
    assert apply("b", TWICE) == ({"b": "yes"}, TWICE, {"theirs"})
    assert apply("c", TWICE[1:]) == ({"c": "yes"}, TWICE[1:], {"theirs"})


def test_a_repeated_key_hides_no_other_mistake(cluster, kube):
    with pytest.raises(Refused, match="imagePullPolicy"):
        kube.apply(idle(cluster, env=TWICE, imagePullPolicy="Seldom"))
    with pytest.raises(HarnessError, match="imagePulPolicy") as error:
        kube.apply(idle(cluster, env=TWICE, imagePulPolicy="Never"))
    assert not isinstance(error.value, Refused)


def test_a_charts_empty_key_is_read_as_helm_reads_it(kube, tmp_path):
    write(tmp_path, chart("shop", {"a.yaml": [config_map(empty=None), widget(size=None)]}))
    settings, one = kube.apply_all(Helm(tmp_path / "shop"))
    assert (settings.read()["data"], one.read()["spec"]) == ({"empty": ""}, {})


def test_a_refused_patch_does_not_quote_the_object(cluster, kube):
    web = kube.apply(idle(cluster))
    with pytest.raises(HarnessError, match=r"^Deployment.spec has no field 'replicaz'. Did you mean 'replicas'\?$"):
        web.patch({"spec": {"replicaz": 1}})
    with pytest.raises(Refused, match=r"patch of Deployment/web: json: cannot unmarshal string .*spec\.replicas"):
        web.patch({"spec": {"replicas": "two"}})


@settings(derandomize=True, deadline=None, database=None)
@given(st.text())
def test_any_text_is_sent_so_that_json_and_yaml_read_it_alike(text):
    assert json.loads(encode({"a": text})) == yaml.safe_load(encode({"a": text})) == {"a": text}
