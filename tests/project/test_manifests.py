"""What a survey installs, and which samples it finds."""

import contextlib
import copy
import random
from pathlib import Path

import pytest
import yaml

from harness import HarnessError
from harness.project.survey import Unsure, survey
from tests.support.layouts import INSTALL, KOPF, chart, crd, deployment, rights, shop, thing, webhook, write


@pytest.fixture
def look(tmp_path):
    return lambda files, **given: survey(write(tmp_path, KOPF | files), **given)


def kustomization(*resources):
    return f"resources: [{', '.join(resources)}]\n"


def test_the_kustomization_that_installs_everything_wins(look):
    project = look(
        {
            "config/manager/manager.yaml": deployment(),
            "config/manager/kustomization.yaml": kustomization("manager.yaml"),
            "config/default/kustomization.yaml": kustomization("../manager"),
            "config/broken/kustomization.yaml": kustomization("absent.yaml"),
            "config/whole/rest.yaml": [crd(), *rights()],
            "config/whole/kustomization.yaml": kustomization("../manager", "rest.yaml"),
            "config/openshift/kustomization.yaml": kustomization("../whole"),
        }
    )
    assert project.manifests == ["config/whole"]


def test_plain_files_are_gathered_by_what_refers_to_what(look):
    account, role, binding = rights()
    settings = {"envFrom": [{"configMapRef": {"name": "settings"}}]}
    project = look(
        {
            "my deploy/operator.yaml": deployment(**settings),
            "my deploy/fake-database.yaml": deployment("database", "default"),
            "my deploy/account.yaml": account,
            "my deploy/settings.yaml": thing("v1", "ConfigMap", "settings"),
            "my deploy/shop.yaml": shop(),
            "examples/other.yaml": thing("v1", "ConfigMap", "other"),
            "rbac/roles.yaml": [role, binding],
            "rbac/roles-openshift.yaml": [role, binding],
            "api/definitions/shop.yaml": crd(),
            "api/definitions/till.json": yaml.safe_dump(crd("Till"), default_flow_style=True),
            "api/patch.yaml": thing("apiextensions.k8s.io/v1", "CustomResourceDefinition", "shops.store.example"),
            "api/legacy.yaml": crd(api_version="v1beta1"),
            "test/crds/route.yaml": crd("Route", "route.example"),
            "vendor/a.yaml": deployment("vendored"),
            "compose.yaml": "services: {}\n",
        }
    )
    assert sorted(map(str, project.manifests)) == [
        *("api/definitions", "my deploy/account.yaml", "my deploy/operator.yaml", "my deploy/settings.yaml"),
        "rbac/roles.yaml",
    ]


def test_a_chart_gets_its_crds_and_the_values_that_it_insists_on(look):
    templates = {
        "all.yaml": [*rights(), deployment()],
        "key.yaml": yaml.safe_dump(thing("v1", "ConfigMap", "key"))
        + 'data: {a: {{ required "Set it" .Values.api.key }}}',
        "monitor.yaml": thing("monitoring.coreos.com/v1", "ServiceMonitor", "shop"),
    }
    project = look(chart("charts/shop", templates, "api: {}") | chart("charts/shop-crds", {"crd.yaml": crd()}))
    values = {"api": {"key": "placeholder"}}
    assert project.manifests == [{"helm": "charts/shop-crds"}, {"helm": "charts/shop", "values": values}]
    assert project.arguments["omit"] == ["ServiceMonitor"]


def test_a_switch_for_crds_is_turned_on(look):
    templates = {
        "all.yaml": [*rights(), deployment()],
        "crd.yaml": f"{{{{ if .Values.crds.enabled }}}}\n{yaml.safe_dump(crd())}{{{{ end }}}}",
    }
    project = look(chart("shop", templates, "crds: {enabled: false}"))
    assert project.manifests == [{"helm": "shop", "values": {"crds": {"enabled": True}}}]


def test_the_namespace_that_the_bindings_expect_is_used(look):
    project = look({"deploy/all.yaml": [crd(), *rights(bound_in="shops"), deployment()]})
    assert (project.arguments["namespace"], len(project.manifests)) == ("shops", 1)


def test_a_binding_for_another_namespace_is_a_finding_and_is_not_mended(look):
    project = look({"deploy/all.yaml": [*rights(namespace="a", bound_in="system"), deployment(namespace="a")]})
    assert project.manifests == ["deploy/all.yaml"]
    (finding,) = project.obstacles
    assert "ClusterRoleBinding/shop names the ServiceAccount system/shop, but the controller runs as a/shop" in finding


def test_an_old_example_without_the_programs_rights_is_passed_over(look):
    _, role, binding = rights("default")
    of_others = role | {"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}
    files = {
        "example/a-first/operator.yaml": [deployment(account="default"), of_others, binding],
        "example/crds/shop.yaml": crd(),
        "example/rbac/operator/all.yaml": [*rights(), deployment()],
    }
    assert look(files).manifests == ["example/crds/shop.yaml", "example/rbac/operator/all.yaml"]


def test_a_chart_whose_roles_miss_the_crds_is_not_replaced_by_an_administrator(look):
    account, role, binding = rights()
    templates = {"all.yaml": [crd(), account, role | {"rules": []}, binding, deployment()]}
    with pytest.raises(Unsure, match=r"--manifests chart\n +No role that it binds to shop lets it use store"):
        look(chart("chart", templates) | {"crd.yaml": crd()})


def test_of_two_examples_that_would_do_the_user_chooses(look):
    files = {f"examples/{name}/all.yaml": INSTALL["deploy/all.yaml"] for name in ("one", "two")}
    with pytest.raises(Unsure, match=r"--manifests examples/one/all.yaml\n  --manifests examples/two/all.yaml"):
        look(files)
    assert look(files, manifests=[Path("examples/two")]).manifests == ["examples/two"]


def test_the_parts_of_a_broken_kustomization_are_not_taken_for_the_whole(look):
    files = {
        "config/default/kustomization.yaml": kustomization("../manager", "../absent"),
        "config/manager/kustomization.yaml": kustomization("manager.yaml"),
        "config/manager/manager.yaml": deployment(),
        "config/rbac/all.yaml": rights(),
    }
    with pytest.raises(Unsure, match=r"(?s)It binds no role.*could not build .*config/default"):
        look(files)


@pytest.mark.parametrize("placeholder", ["REPLACE_NAMESPACE", "${NAMESPACE}", "<your namespace>", "{{ namespace }}"])
def test_a_placeholder_for_the_namespace_is_filled_in(look, placeholder):
    text = yaml.safe_dump_all([*rights(bound_in="HERE"), deployment()]).replace("HERE", placeholder)
    project = look({"deploy/all.yaml": text})
    assert project.manifests == [{"file": "deploy/all.yaml", "replace": {placeholder: "operator-system"}}]
    assert project.arguments["namespace"] == "operator-system"


def test_a_controller_with_no_roles_is_said_to_run_as_an_administrator(look):
    project = look({"artifacts/examples/crd.yaml": crd()})
    assert project.manifests[0] == "artifacts/examples/crd.yaml"
    assert project.manifests[-1]["roleRef"]["name"] == "cluster-admin"
    assert "a missing permission won't show" in project.notes[1]


def test_what_no_cluster_serves_is_said(look):
    with pytest.raises(Unsure, match=r"apiextensions\.k8s\.io/v1beta1, which Kubernetes no longer serves"):
        look({"deploy/all.yaml": [crd(api_version="v1beta1"), *rights(), deployment()]})


def test_only_samples_that_fit_the_schema_are_offered_and_the_plainest_first(look):
    samples = {
        "config/samples/scaffold.yaml": shop(foo="bar"),
        "examples/invalid.yaml": shop(),
        "examples/a-big-one.yaml": shop("mine"),
        "examples/minimal.yaml": shop(size=2),
        "examples/words.yaml": shop(size="two"),
    }
    minimal, big = look(INSTALL | samples).samples
    assert (minimal.file, minimal.is_as_written) == (Path("examples/minimal.yaml"), True)
    assert (big.objects, big.is_as_written) == ([shop()], False)


@pytest.mark.parametrize(("text", "is_offered"), [("$IMAGE", False), ("${IMAGE}", False), ("ls $HOME", True)])
def test_a_template_is_no_sample(look, text, is_offered):
    open_crd = crd()
    open_crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"] = {}
    files = {"deploy/all.yaml": [open_crd, *rights(), deployment()], "samples/shop.yaml": shop(text=text)}
    assert bool(look(files).samples) == is_offered


def test_a_sample_that_is_named_for_no_special_case_comes_before_a_shorter_one(look):
    samples = {"samples/shop.closed.yaml": shop(size=1), "samples/store_v1_shop.yaml": shop(size=100)}
    assert look(INSTALL | samples).samples[0].file.name == "store_v1_shop.yaml"


def test_a_sample_goes_where_a_namespaced_controller_sees_it(look):
    project = look({"deploy/all.yaml": [crd(), *rights(scope="", bound_in="a"), deployment()], "shop.yaml": shop()})
    assert project.samples[0].objects == [shop("a")]


def test_suites_of_chainsaw_and_kuttl_are_noticed(look):
    names = ["test/e2e/a/chainsaw-test.yaml", "test/e2e/more/b/chainsaw-test.yaml", "tests/kuttl/c/00-assert.yaml"]
    assert look(dict.fromkeys(names, "")).suites == [Path("test/e2e"), Path("tests/kuttl")]


def test_a_manifest_that_cannot_be_read_is_not_passed_over_in_silence(look):
    broken = {"deploy/all.YAML": yaml.safe_dump_all([*rights(), deployment()]).replace("\n  name", "\n\tname")}
    with pytest.raises(Unsure, match=r"deploy/all\.YAML, line"):
        look(broken)
    assert look(INSTALL).notes[0].startswith("Passed over:")


def test_no_slip_in_a_manifest_gives_a_traceback(look):
    def places(value):
        for key, item in (
            value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else []
        ):
            yield value, key
            yield from places(item)

    chance = random.Random(1)
    for _ in range(40):
        mounts = {
            "volumes": [{"name": "v", "secret": {"secretName": "s"}}],
            "volumeMounts": [{"name": "v", "mountPath": "/v"}],
        }
        workload = deployment(
            args=["--port=80"], env=[{"name": "A", "value": "1"}], ports=[{"containerPort": 80}], **mounts
        )
        files = {
            "all.yaml": [*rights(), workload, *webhook("shop-operator")],
            "crd.yaml": [crd()],
            "shop.yaml": [shop()],
        }
        for holder, key in chance.sample([place for each in files.values() for place in places(each)], 3):
            holder[key] = copy.deepcopy(chance.choice([None, "text", 3, [], ["a"], {}, {"a": {}}, [{}]]))
        with contextlib.suppress(HarnessError):
            assert look(files).arguments["command"]


def test_aggregated_roles_and_settings_in_the_controller_s_namespace_are_gathered(look):
    account, role, binding = rights(namespace="shops", bound_in="shops")
    whole = role | {"rules": [], "aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {"part": "yes"}}]}}
    files = {
        "external-shop/account.yaml": [account, whole, binding],
        "external-shop/controller.yaml": deployment(namespace="shops"),
        "external-shop/logging.yaml": thing("v1", "ConfigMap", "logging", "shops"),
        "external-shop/part.yaml": role | {"metadata": {"name": "part", "labels": {"part": "yes"}}},
    }
    unwanted = {"elsewhere/viewer.yaml": role | {"metadata": {"name": "viewer"}}}
    assert sorted(map(str, look(files | unwanted).manifests)) == list(files)
