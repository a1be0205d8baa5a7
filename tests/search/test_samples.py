from pathlib import Path

import yaml

from harness.project.objects import title
from harness.search import samples
from harness.search.samples import OWN_NAMESPACE, Candidate

CRD = yaml.safe_load((Path(__file__).parents[1] / "explore/shops/deploy/crd.yaml").read_text())
KINDS = {("test.example", "Shop"), ("test.example", "Mall")}


def thing(kind, name, namespace=None, **spec):
    meta = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": "v1" if kind == "Secret" else "test.example/v1", "kind": kind, "metadata": meta, "spec": spec}


def test_a_sample_comes_after_what_it_names_in_other_files(tmp_path):
    objects = [thing("Shop", "a", mall="plaza"), thing("Mall", "plaza", key="door"), thing("Secret", "door")]
    for index, each in enumerate([*objects, thing("Mall", "other")]):
        (tmp_path / f"{index}.yaml").write_text(yaml.dump(each))

    found = {title(each.main): list(map(title, each.companions)) for each in samples.given([tmp_path], KINDS)}

    assert found == {"Shop/a": ["Secret/door", "Mall/plaza"], "Mall/plaza": ["Secret/door"], "Mall/other": []}


def test_a_sample_moves_with_the_fields_that_name_its_namespace():
    shop = thing("Shop", "a", "town", mallRef={"namespace": "town"}, namespaces=["town", "port"], city="town")

    moved = Candidate("", "given", shop).placed(OWN_NAMESPACE)

    spec = {"mallRef": {"namespace": OWN_NAMESPACE}, "namespaces": [OWN_NAMESPACE, "port"], "city": "town"}
    assert moved.main == thing("Shop", "a", **spec) and moved.namespaces() == ["port"]


def test_a_secret_that_is_named_and_missing_gets_a_stand_in():
    shop = thing("Shop", "a", till={"secretKeyRef": {"name": "till", "key": "pin"}}, tlsSecret="door")

    made = Candidate("", "given", shop, (thing("Secret", "door"),)).with_stand_ins().companions

    assert list(map(title, made)) == ["Secret/till", "Secret/door"] and list(made[0]["stringData"]) == ["pin"]


def test_the_schema_gives_the_smallest_object_first():
    specs = [each.main["spec"] for each in samples.from_schema(CRD)]

    assert list(specs[0]) == ["image"] and specs[-1]["cache"] == {}


def test_a_scaffolds_sample_is_a_placeholder():
    specs = [None, {}, {"foo": "bar"}, {"image": "a"}]

    found = [Candidate("", "found", {"kind": "Shop", "spec": spec}).is_placeholder for spec in specs]

    assert found == [True, True, True, False]
