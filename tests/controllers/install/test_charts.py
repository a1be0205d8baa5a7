"""A chart is installed and upgraded as Helm would do it."""

import dataclasses
import sys

import pytest
import yaml

from harness import HarnessError, Helm, Release, expect
from harness.clusters.installing import renderer_for
from harness.controllers.install.installation import Installation
from tests.support.layouts import chart, crd, thing, write

IDLE = """
import os, time
from tests.support.puppet.main import Client
Client(os.environ["KUBECONFIG"]).call("GET", "/version")
time.sleep(600)
"""


def hook(content, events, weight=0, policy=None):
    annotations = {"helm.sh/hook": events, "helm.sh/hook-weight": str(weight)}
    if policy:
        annotations["helm.sh/hook-delete-policy"] = policy
    return content | {"metadata": content["metadata"] | {"annotations": annotations}}


def note(name, annotations=None, **data):
    return thing("v1", "ConfigMap", name, annotations=annotations, data=data)


def job(name, account="default", **spec):
    containers = [{"name": "main", "image": "setup:{{ .Values.tag }}"}]
    pod = {"restartPolicy": "Never", "serviceAccountName": account, "containers": containers}
    return thing("batch/v1", "Job", name, spec={"template": {"spec": pod}, **spec})


def only_at(tag, content):
    return f"{{{{ if eq .Values.tag {tag!r} }}}}\n".replace("'", '"') + yaml.safe_dump(content) + "{{ end }}"


TEMPLATES = {
    "account.yaml": thing("v1", "ServiceAccount", "shop"),
    "facts.yaml": note(
        "facts",
        upgrade="{{ .Release.IsUpgrade }}",
        release="{{ .Release.Name }} {{ .Release.Revision }}",
        sees='{{ .Capabilities.APIVersions.Has "store.example/v1/Shop" }}',
    ),
    "hooks.yaml": [
        hook(job("migrate", "migrator"), "pre-install,pre-upgrade", 1),
        hook(thing("v1", "ServiceAccount", "migrator"), "pre-install,pre-upgrade", -1, "hook-succeeded"),
        hook(note("a-second"), "pre-install", 5),
        hook(note("welcome"), "post-install"),
        hook(note("upgraded"), "post-upgrade"),
        hook(note("farewell"), "pre-delete"),
    ],
    "old.yaml": only_at("1", note("old")),
    "kept.yaml": only_at("1", note("kept", {"helm.sh/resource-policy": "keep"})),
    "monitor.yaml": thing("monitoring.example/v1", "Monitor", "shop"),
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("charts"), chart("shop", TEMPLATES)) / "shop"

    def shop(tag):
        return Release(
            [crd(), Helm(folder, values={"tag": tag}, name="corner")],
            namespace="shops",
            omit=["Monitor"],
            command=[sys.executable, "-c", IDLE],
            service_account="shops/shop",
        )

    return shop


@pytest.fixture(scope="module")
def release(shop):
    return shop("1")


@pytest.mark.harness_checks("undisturbed")
def test_hooks_run_in_order_at_an_installation_and_at_an_upgrade(kube, controller, shop):
    def notes():
        found = {each.name: each.read() for each in kube.list("ConfigMap", namespace="shops")}
        del found["kube-root-ca.crt"]
        return dict(sorted(found.items(), key=lambda each: int(each[1]["metadata"]["resourceVersion"])))

    migration = kube.get("Job", "migrate", namespace="shops").read()
    assert migration["status"]["succeeded"] == 1
    assert int(migration["metadata"]["resourceVersion"]) < int(notes()["a-second"]["metadata"]["resourceVersion"])
    assert list(notes()) == ["a-second", "facts", "kept", "old", "welcome"]
    assert notes()["facts"]["data"] == {"upgrade": "false", "release": "corner 1", "sees": "true"}
    assert {each.name for each in kube.list("ServiceAccount", namespace="shops")} == {"default", "shop"}

    controller.upgrade(shop("2"))

    again = kube.get("Job", "migrate", namespace="shops").read()
    assert again["metadata"]["uid"] != migration["metadata"]["uid"]
    assert again["status"]["succeeded"] == 1
    assert list(notes()) == ["a-second", "kept", "welcome", "facts", "upgraded"]
    assert notes()["facts"]["data"]["upgrade"] == "true"
    assert notes()["facts"]["data"]["release"] == "corner 2"
    assert notes()["facts"]["metadata"]["labels"] == {"app.kubernetes.io/managed-by": "Helm"}
    assert "labels" not in notes()["upgraded"]["metadata"]


def test_the_next_test_finds_an_installation_and_no_trace_of_an_upgrade(kube, controller, release):
    names = {each.name for each in kube.list("ConfigMap", namespace="shops")}
    assert names == {"a-second", "facts", "kept", "old", "welcome", "kube-root-ca.crt"}
    expect(kube.list("Pod", namespace="shops")).to_have_count(1)

    with pytest.raises(HarnessError, match=r"'Monitor/shap', which matches nothing.* choose from Monitor/shop"):
        controller.upgrade(dataclasses.replace(release, omit=["Monitor/shap"]))


def test_a_hook_that_fails_stops_the_installation_and_is_named(kube, tmp_path):
    failing = hook(job("check", "nobody", activeDeadlineSeconds=1), "pre-install", policy="hook-failed")
    write(tmp_path, chart("shop", {"all.yaml": [failing, note("never")]}, "tag: 1"))
    with pytest.raises(HarnessError, match=r'as rendered: the hook Job/check failed: .* omit=\["Job/check"\]'):
        kube.apply_all(Helm(tmp_path / "shop"))
    expect(kube.list("Job")).to_have_count(0)
    assert "never" not in [each.name for each in kube.list("ConfigMap")]


def test_a_hook_whose_pod_is_held_back_says_what_it_lacks(kube, tmp_path, monkeypatch):
    def give_up_once_warned(has_ended, patience):
        expect(kube.list("Event").where({"reason": "Failed"})).to_have_count(1)
        assert not has_ended()

    monkeypatch.setattr("harness.clusters.hooks.wait_until", give_up_once_warned)
    held = job("check")
    held["spec"]["template"]["spec"]["containers"][0]["envFrom"] = [{"secretRef": {"name": "login"}}]
    write(tmp_path, chart("shop", {"all.yaml": hook(held, "pre-install")}, "tag: 1"))
    with pytest.raises(HarnessError, match=r'Job/check did not end within \d+ s: Error: secret "login" not found'):
        kube.apply_all(Helm(tmp_path / "shop"))


LOOKING = """
apiVersion: v1
kind: ConfigMap
metadata: {name: seen}
data:
  kept: {{ dig "data" "kept" (randAlpha 12) (lookup "v1" "ConfigMap" .Release.Namespace "seen") }}
  given: {{ dig "data" "key" "" (lookup "v1" "Secret" .Release.Namespace "given") | b64dec | quote }}
  revision: "{{ .Release.Revision }}"
"""


def test_lookup_finds_the_last_revision_and_the_tests_own_objects_but_no_earlier_installation(
    _harness_run, kube, tmp_path
):
    write(tmp_path, chart("shop", {"seen.yaml": LOOKING}))
    installation = Installation(_harness_run.cluster)

    def release(step):
        source = Helm("shop", values={"step": step})
        return Release([source], root=tmp_path, namespace=kube.namespace, command=["true"], service_account="a/b")

    def seen(rendered):
        return rendered.documents[0].object["data"]

    first = installation.read(release(1))
    installation.apply(first.documents)
    second = installation.read(release(2), first)
    third = installation.read(release(1), second)
    assert seen(third) == seen(first) | {"revision": "3"}

    assert installation.read(release(1)) is first
    assert seen(installation.read(release(3)))["kept"] != seen(first)["kept"]

    kube.apply(thing("v1", "Secret", "given", stringData={"key": "by the test"}))
    assert seen(installation.read(release(1)))["given"] == "by the test"


def test_a_chart_sees_what_is_served_or_listed_before_it_and_nothing_else(_harness_run, tmp_path):
    apis = ["policy/v1", "policy/v1beta1", "store.example/v1/Own", "store.example/v1/Off"]
    sees = " ".join(f'{{{{ .Capabilities.APIVersions.Has "{api}" }}}}' for api in apis)
    files = chart("shop", {"a.yaml": note("sees", apis=sees), "b.yaml": LOOKING}, "extra: {enabled: false}")
    files["shop/Chart.yaml"] += "dependencies: [{name: extra, version: 1.0.0, condition: extra.enabled}]\n"
    files["shop/templates/c.yaml"] = '{{ $_ := lookup "store.example/v1" "Own" "" "" }}'
    files |= chart("shop/charts/extra", {}) | {
        "shop/charts/extra/crds/a.yaml": crd("Off"),
        "shop/crds/a.yaml": crd("Own"),
    }
    given = thing("v1", "Secret", "given", stringData={"key": "listed"})

    documents = renderer_for(_harness_run.cluster, write(tmp_path, files)).read([given, Helm("shop")])

    data = {each.object["metadata"]["name"]: each.object.get("data") for each in documents}
    assert (data["sees"]["apis"], data["seen"]["given"]) == ("true false true false", "listed")
