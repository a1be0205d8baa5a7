"""Manifests of every form reach the server, and its refusals name the line at fault."""

import pytest

from harness import HarnessError, Helm, expect
from harness.api.manifests import Document
from harness.controllers.install.installation import Installation
from tests.support.layouts import crd

POD = """\
apiVersion: v1
kind: Pod
metadata:
  {naming}
spec:
  containers:
    - name: first
      image: a
    - name: second
      image: b
      {field}
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def config_map(name, rest=""):
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n{rest}"


@pytest.fixture
def chart(tmp_path):
    files = {
        "Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
        "values.yaml": "colour: red\nsize: small\n",
        "templates/off.yaml": "# switched off\n{{ if false }}kind: Nothing{{ end }}\n",
        "templates/test.yaml": config_map("test", "  annotations: {helm.sh/hook: test}\n"),
        "templates/settings.yaml": config_map(
            "{{ .Release.Name }}",
            "data:\n"
            '  look: {{ required "give a colour" .Values.colour }} {{ .Values.size }}\n'
            "  version: {{ .Capabilities.KubeVersion.Version }}\n"
            '  widgets: "{{ .Capabilities.APIVersions.Has "test.example/v1/Widget" }}"\n',
        ),
    }
    return write(tmp_path / "my chart", files)


@pytest.mark.parametrize("values", [{"colour": "blue"}, "values file"])
def test_a_chart_is_rendered_for_this_cluster_with_its_values(kube, cluster, chart, tmp_path, values):
    if values == "values file":
        values = write(tmp_path, {"blue.yaml": "colour: blue\n"}) / "blue.yaml"
    [settings] = kube.apply_all(Helm(chart, values=values))
    assert settings.name == "shop"
    assert settings.read()["data"] == {"look": "blue small", "version": f"v{cluster.version}", "widgets": "true"}


def test_mistakes_with_a_chart_name_their_cause(kube, chart):
    with pytest.raises(HarnessError, match=r"(?s)could not render.*settings\.yaml:6.*give a colour"):
        kube.apply_all(Helm(chart, values={"colour": None}))
    with pytest.raises(HarnessError, match=r"is a Helm chart\. Write Helm\("):
        kube.apply_all(chart)
    with pytest.raises(HarnessError, match="is not a chart"):
        kube.apply_all(Helm(chart / "templates"))
    with pytest.raises(HarnessError, match=r"settings\.yaml, line 4: an unrendered template"):
        kube.apply_all(chart / "templates/settings.yaml")


def test_a_kustomization_is_built(kube, tmp_path):
    files = {"kustomization.yaml": "namePrefix: my-\nresources: [a.yaml]\n", "a.yaml": config_map("settings")}
    assert kube.apply(write(tmp_path / "my config", files)).name == "my-settings"


def test_generate_name_makes_a_new_object_each_time(kube):
    manifest = "apiVersion: v1\nkind: ConfigMap\nmetadata: {generateName: note-}\n"
    assert kube.apply(manifest).name != kube.apply(manifest).name


def test_an_object_too_large_for_a_client_side_apply_is_installed(kube):
    large = kube.apply(config_map("large", f"data: {{text: {'x' * 300_000}}}\n"))
    expect(large).to_match(lambda stored: len(stored["data"]["text"]) == 300_000)


@pytest.mark.parametrize("naming", ["name: a", "generateName: a-"])
@pytest.mark.parametrize("field", ["imagePulPolicy: Never", "imagePullPolicy: Seldom"])
def test_a_refused_field_is_named_with_its_own_line(kube, tmp_path, naming, field):
    folder = write(tmp_path, {"pod.yaml": POD.format(naming=naming, field=field)})
    with pytest.raises(HarnessError, match=rf"pod\.yaml, document 1 \(line 1\), line 11: .*{field.split(':')[0]}"):
        kube.apply(folder / "pod.yaml")


def test_an_unknown_kind_is_named_with_its_document(kube, tmp_path):
    folder = write(tmp_path, {"a.yaml": config_map("a", "---\n" + config_map("b").replace("Map", "Mop"))})
    with pytest.raises(HarnessError, match=r"a\.yaml, document 2 \(line 6\).*Did you mean 'ConfigMap'"):
        kube.apply_all(folder)


def test_an_earlier_releases_crd_neither_stands_in_for_a_missing_one_nor_blocks_an_older_one(_harness_run, kube):
    installation = Installation(_harness_run.cluster)

    def install(*contents):
        installation.apply([Document(each, "the release") for each in contents])
        found = [each.read()["spec"] for each in kube.list("CustomResourceDefinition")]
        return {each["names"]["kind"]: each["versions"][0]["name"] for each in found if "stall" in each["group"]}

    newer = crd("Stall", "stall.example")
    newer["spec"]["versions"][0]["name"] = "v2"
    assert install(newer, crd("Till", "stall.example")) == {"Stall": "v2", "Till": "v1"}
    assert install(crd("Stall", "stall.example")) == {"Stall": "v1"}


def storing(version):
    content = crd("Cart", "cart.example")
    [only] = content["spec"]["versions"]
    content["spec"]["versions"] = [only | {"name": name, "storage": name == version} for name in ("v1", "v2")]
    return content


def test_a_version_that_was_stored_is_kept_by_an_upgrade_and_forgotten_by_an_installation(_harness_run, kube):
    installation = Installation(_harness_run.cluster)

    def stored_after(version, **how):
        installation.apply([Document(storing(version), "the release")], **how)
        return kube.get("CustomResourceDefinition", "carts.cart.example").read()["status"]["storedVersions"]

    assert stored_after("v1") == ["v1"]
    assert stored_after("v2", is_upgrade=True) == ["v1", "v2"]
    assert stored_after("v2") == ["v2"]
