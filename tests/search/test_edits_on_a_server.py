"""What needs the server's own types, or its judgement."""

import pytest

from harness import stand_in_secret
from harness.api.client import ApiError
from harness.search import companions, edits
from harness.search.edits import KubernetesTypes, made_up
from tests.support.schemas import COUNT, MAP, OPEN, SWITCH, TEXT, block, crd, list_of, thing, with_rules


@pytest.fixture
def api(_harness_run):
    return _harness_run.cluster.api


@pytest.fixture
def types(api):
    definitions = {}
    for path in KubernetesTypes.PATHS:
        definitions |= api.find(path)["components"]["schemas"]
    return KubernetesTypes(definitions)


def dry_run(api, path):
    def refusal(content):
        try:
            api.call("POST", path, content, dryRun="All")
        except ApiError as error:
            return error.message
        return ""

    return refusal


def early_values(plan):
    found = {}
    for each in plan:
        if not each.is_late:
            found.setdefault(each.field, []).append(each.value)
    return found


def test_a_block_with_no_schema_is_edited_as_the_type_that_its_name_gives(types):
    schema = block(spec=block(statefulSet=block(spec=OPEN), settings=OPEN))

    plan = edits.plan({"spec": {}}, schema, 0, types)

    early = early_values(plan)
    assert early["spec.statefulSet.spec.replicas"] == [1]
    assert early["spec.statefulSet.spec.template.spec.tolerations"][0][0]["effect"] == "NoSchedule"
    assert not any(each.field.startswith("spec.settings.") for each in plan)
    lateness = [each.is_late for each in plan]
    assert lateness == sorted(lateness) and lateness.count(False) < 40 and len(plan) > 1000


def test_a_block_with_no_schema_is_edited_as_the_type_that_it_fits(types):
    toleration = {"key": "a", "operator": "Exists"}
    spec = {"worker": {"spec": {"tolerations": [toleration]}}, "podTemplate": {"colour": "red"}}

    plan = edits.plan({"spec": spec}, block(spec=block(worker=OPEN, podTemplate=OPEN)), 0, types)

    early = early_values(plan)
    assert None in early["spec.worker.spec.tolerations[]"] and "spec.worker.spec.nodeSelector" in early
    assert {each.field for each in plan if "podTemplate." in each.field} == {"spec.podTemplate.colour"}


def test_a_copy_of_a_type_gets_few_early_edits_and_the_originals_choices(types):
    toleration = block(key=TEXT, operator=TEXT, value=TEXT, effect=TEXT, tolerationSeconds=COUNT)
    own = block(**dict.fromkeys(["host", "user", "database", "table"], TEXT))

    plan = edits.plan({"spec": {}}, block(spec=block(tolerations=list_of(toleration), sink=own)), 0, types)

    assert {each.is_late for each in plan if each.field.startswith("spec.sink")} == {False}
    assert {each.is_late for each in plan if each.field.startswith("spec.tolerations[].")} == {True}
    assert {each.value for each in plan if each.name == "effect"} == {"NoSchedule", "NoExecute", "PreferNoSchedule"}


def test_early_edits_of_a_workload_make_sense_to_the_server(kube, api, types):
    pod = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "web", "image": "web:1"}]}}
    content = {"spec": {"podTemplate": pod}}
    refusal = dry_run(api, f"/api/v1/namespaces/{kube.namespace}/podtemplates")

    plan = edits.plan(content, block(spec=block(["podTemplate"], podTemplate=OPEN)), 0, types)

    additions = [each.edit for each in plan if not each.is_late and not each.risk and each.value is not None]
    assert len(additions) > 10
    for edit in additions:
        template = edit.applied_to(content)["spec"]["podTemplate"]
        assert not refusal({"metadata": {"name": "a"}, "template": template}), edit


def test_an_edit_that_breaks_a_rule_in_cel_is_mended(kube, api):
    needs_size = {"rule": "self.kind != 'Disk' || has(self.size)", "message": "a disk needs a size"}
    spec = block(
        bucket=with_rules(TEXT, "self.startsWith('s3://')"),
        store=with_rules(block(["kind"], kind=TEXT | {"enum": ["Memory", "Disk"]}, size=TEXT), needs_size),
        source=with_rules(block(url=TEXT, file=TEXT), "has(self.url) != has(self.file)"),
        range=with_rules(block(["low", "high"], low=COUNT, high=COUNT), "self.low < self.high"),
        never=with_rules(SWITCH, "false"),
        motd=TEXT,
    )
    schema = block(spec=spec)
    kube.apply(crd("Depot", schema))
    refusal = dry_run(api, f"/apis/test.example/v1/namespaces/{kube.namespace}/depots")
    content = thing("Depot", "a", store={"kind": "Memory"}, source={"url": "a"})
    plan = {str(each.edit): each for each in edits.plan(content, schema, 0)}

    def mended(text):
        found = edits.accepted(plan[text], content, schema, refusal)
        assert not found or not refusal(found.edit.applied_to(content))
        return found and str(found.edit)

    assert mended('spec.motd="explored"') == 'spec.motd="explored"'
    assert mended('spec.bucket="explored"') == 'spec.bucket="s3://"'
    assert mended('spec.store.kind="Disk"').startswith('spec.store={"kind":"Disk","size":')
    assert mended('spec.source.file="explored"') == 'spec.source={"file":"explored"}'
    assert mended('spec.range={"low":1,"high":1}') == 'spec.range={"low":1,"high":2}'
    assert mended("spec.never=true") is None


def test_the_longest_name_is_the_longest_that_the_server_takes(kube, api):
    definition = crd("Tag", with_rules(block(spec=MAP), "size(self.metadata.name) < 40"))
    kube.apply(definition)
    refusal = dry_run(api, f"/apis/test.example/v1/namespaces/{kube.namespace}/tags")

    name = made_up.longest_name(definition)

    assert not refusal(thing("Tag", name)) and refusal(thing("Tag", f"{name}g"))
    assert not refusal(thing("Tag", made_up.dotted_name(definition)))


def test_the_server_takes_each_stand_in(kube):
    names = dict.fromkeys(["tlsSecret", "configMapName", "storageClassName", "serviceAccountName"], "made-up")
    shop = thing("Shop", "a", **names, priorityClassName="made-up", imagePullSecrets=[{"name": "pull"}])
    shop["spec"]["targetRef"] = {"kind": "StatefulSet", "name": "made-up"}

    made = kube.apply_all([each.content for each in companions.stand_ins(shop, [])])

    assert len(made) == 7
    assert kube.get("Secret", "made-up").read()["type"] == "kubernetes.io/tls"
    assert kube.apply(stand_in_secret("login", ["pin"])).read()["data"].keys() == {"pin"}
