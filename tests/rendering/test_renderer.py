"""What each form of `manifests=` gives. No cluster is needed."""

import contextlib

import pytest

from harness import ClusterConfig, HarnessError, Helm, Kustomize, Release
from harness.host import tools
from harness.host.ledger import Ledger
from harness.rendering.renderer import Renderer
from tests.support.layouts import chart, crd, thing, write


@pytest.fixture
def read(tmp_path):
    with contextlib.closing(Ledger()) as ledger:
        renderer = Renderer(tmp_path, ledger, lambda name: tools.find(name, "1.34"), "1.34.0")
        yield lambda *sources, **options: [each.object for each in renderer.read(sources, **options)]


def note(name, namespace=None, **data):
    return thing("v1", "ConfigMap", name, namespace, data=data)


def test_later_values_win_and_a_chart_lands_in_its_own_namespace(read, tmp_path):
    template = [
        note("{{ .Release.Name }}", look="{{ .Values.a }}{{ .Values.b }}{{ .Values.c }} {{ .Release.Namespace }}")
    ]
    write(tmp_path, chart("shop", {"a.yaml": template}, "{a: 0, b: 0, c: 0}") | {"one, two.yaml": "{b: 1, c: 1}"})
    source = Helm("shop", values=["one, two.yaml", {"c": 2}], namespace="shops", name="corner")
    as_helm_marks_it = {
        "name": "corner",
        "namespace": "shops",
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {"meta.helm.sh/release-name": "corner", "meta.helm.sh/release-namespace": "shops"},
    }

    assert read(source, note("plain"), note("placed", "other"), namespace="ours") == [
        note("corner", "shops", look="012 shops") | {"metadata": as_helm_marks_it},
        note("plain", "ours"),
        note("placed", "other"),
    ]
    with pytest.raises(HarnessError, match=r"names .*absent\.yaml, which is not a file"):
        read(Helm("shop", values=["absent.yaml"]))


def test_a_chart_sees_its_own_crds_and_those_before_it_but_none_after_it(read, tmp_path):
    sees = {kind: f'{{{{ .Capabilities.APIVersions.Has "store.example/v1/{kind}" }}}}' for kind in ("A", "B", "C")}
    write(tmp_path, chart("shop", {"a.yaml": note("sees", **sees)}) | {"shop/crds/b.yaml": crd("B")})
    assert read(crd("A"), Helm("shop"), crd("C"))[2]["data"] == {"A": "true", "B": "true", "C": "false"}


def test_what_only_an_upgrade_has_may_be_omitted(read, tmp_path):
    later = thing("v1", "ConfigMap", "later", annotations={"helm.sh/hook": "pre-upgrade"})
    write(tmp_path, chart("shop", {"a.yaml": [note("always"), later]}))
    assert len(read(Helm("shop"), omit=["ConfigMap/later"])) == 1
    assert len(read(Helm("shop"), revisions={("default", "shop"): 2})) == 2


@pytest.mark.parametrize(
    ("entry", "cure"),
    [("ConfigMop", "Did you mean 'ConfigMap'"), ("ConfigMap/b", "choose from ConfigMap/a"), ("Job", "from ConfigMap")],
)
def test_an_omission_that_matches_nothing_is_refused(read, entry, cure):
    with pytest.raises(HarnessError, match=f"omit= has '{entry}', which matches nothing.*{cure}"):
        read(note("a"), omit=[entry])


def test_kustomize_gets_its_flags_and_helm_for_a_chart_in_a_base(read, tmp_path):
    files = {
        "base/kustomization.yaml": "helmCharts: [{name: shop, releaseName: shop}]\n",
        "overlay/kustomization.yaml": "resources: [../base, ../outside.yaml]\n",
        "outside.yaml": note("outside"),
    }
    template = note("from-chart", version="{{ .Capabilities.KubeVersion.Minor }}")
    write(tmp_path, files | chart("base/charts/shop", {"a.yaml": template}))

    found = read(Kustomize("overlay", flags=["--load-restrictor=LoadRestrictionsNone"]))
    assert [each.get("data") or {} for each in found] == [{"version": "34"}, {}]
    with pytest.raises(HarnessError, match=r"(?s)kustomize could not build .*outside\.yaml"):
        read("overlay")
    with pytest.raises(HarnessError, match=r"has no kustomization\.yaml"):
        read(Kustomize("base/charts"))


def test_a_kustomization_for_kustomize_3_is_built_and_left_as_it_is(read, tmp_path):
    files = {
        "base/kustomization.yaml": "resources: [a.yaml]\npatches:\n- patches/more.yaml\n#- patches/off.yaml\n",
        "base/a.yaml": note("a", first="1"),
        "base/patches/more.yaml": note("a", second="2"),
        "top/kustomization.yaml": "bases: [../base/]\npatches: [last.yaml, {path: new.yaml}]\nnamePrefix: old-\n",
        "top/last.yaml": note("a", third="3"),
        "top/new.yaml": note("a", fourth="4"),
    }
    write(tmp_path, files)
    assert read("top") == [note("old-a", "default", first="1", second="2", third="3", fourth="4")]
    assert (tmp_path / "base/kustomization.yaml").read_text() == files["base/kustomization.yaml"]

    (tmp_path / "top/last.yaml").unlink()
    with pytest.raises(HarnessError, match=rf"(?s)could not build.* {tmp_path}/top/last\.yaml"):
        read("top")


def test_every_form_is_a_value_that_nobody_can_change():
    def forms():
        return [note("a"), Helm("shop", values=[{"a": [1]}, "b.yaml"]), Kustomize("config", flags=["--x"])]

    given = forms()
    release, config = Release(given, command=["run"], omit=["Job"]), ClusterConfig(manifests=given, omit=["Job"])
    given[0]["data"]["changed"] = "later"

    assert {release: 1}[Release(tuple(forms()), command=["run"], omit=("Job",))]
    assert {config: 1}[ClusterConfig(manifests=forms(), omit=("Job",))]
    assert Helm("shop", values={"a": 1}) != Helm("shop", values={"a": 2})
    assert "hunter2" not in repr(Release([thing("v1", "Secret", "a", stringData={"a": "hunter2"})], command=["run"]))


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: Helm(["shop"]), "Helm's chart must be a string or a path"),
        (lambda: Helm("shop", values=[3]), r"values=\)\[0\] must be a dict"),
        (lambda: Helm("shop", values={"a": {1}}), "plain values"),
        (lambda: Helm("shop", name="My Shop"), "lower-case"),
        (lambda: Helm("shop", namespace=""), "lower-case"),
        (lambda: Kustomize("config", flags="--enable-helm"), "must be a list"),
        (lambda: Release([["a.yaml"]], command=["run"]), r"manifests\[0\] must be"),
        (lambda: Release([{"kind": "Job"}], command=["run"]), r"manifests\[0\]: `apiVersion` is missing"),
        (lambda: Release(["kind: Job\nmetadata: {}"], command=["run"]), "not a path"),
        (lambda: Release(["a"], command=["run"], namespace=3), "must be a string"),
        (lambda: Release(["a"], command=["run"], omit="Job"), "must be a list"),
        (lambda: ClusterConfig(omit=["a/b/c"]), "takes Kind or Kind/name"),
    ],
)
def test_a_wrong_argument_is_refused_where_it_is_given(make, error):
    with pytest.raises(HarnessError, match=error):
        make()
