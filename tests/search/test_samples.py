import ssl
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import harness
from harness import HarnessError, object_from, stand_in_secret
from harness.project.objects import title
from harness.search import references, samples
from harness.search.companions import Companion
from harness.search.edits import made_up
from harness.search.samples import OWN_NAMESPACE, Candidate
from tests.support.schemas import OPEN, TEXT, block, crd, thing, with_rules

KINDS = {("test.example", "Shop"), ("test.example", "Mall")}
PIN = block(name=TEXT, key=TEXT) | {"description": "Selects a key of a Secret."}
SHOP = crd("Shop", block(spec=OPEN | {"properties": {"pin": PIN}}))
MALL = crd("Mall", block(spec=block(["doorSecret"], doorSecret=TEXT)))
LOGIN = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"word": "s3cretValue"}}


def titles(candidate):
    return [title(each.content) for each in candidate.companions]


def test_a_sample_comes_after_what_it_names_in_other_files(tmp_path):
    objects = [thing("Shop", "a", mall="plaza"), thing("Mall", "plaza", key="door"), thing("Secret", "door")]
    for index, each in enumerate([*objects, thing("Mall", "other")]):
        (tmp_path / f"{index}.yaml").write_text(yaml.dump(each))

    found = {title(each.main): each for each in samples.given([tmp_path], KINDS)}

    wanted = {"Shop/a": ["Secret/door", "Mall/plaza"], "Mall/plaza": ["Secret/door"], "Mall/other": []}
    assert {name: titles(each) for name, each in found.items()} == wanted
    assert [each.file.name for each in found["Shop/a"].companions] == ["2.yaml", "1.yaml"]


def test_a_sample_moves_with_the_fields_that_name_its_namespace():
    shop = thing("Shop", "a", "town", mallRef={"namespace": "town"}, namespaces=["town", "port"], city="town")

    moved = Candidate("", "given", shop).placed(OWN_NAMESPACE)

    spec = {"mallRef": {"namespace": OWN_NAMESPACE}, "namespaces": [OWN_NAMESPACE, "port"], "city": "town"}
    assert moved.main == thing("Shop", "a", **spec) and moved.namespaces() == ["port"]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"env": [{"valueFrom": {"secretKeyRef": {"name": "x", "key": "k"}}}]}, "Secret/x k"),
        ({"secret": {"secretName": "x", "items": [{"key": "k"}]}}, "Secret/x k"),
        ({"pin": {"name": "x", "key": "k"}}, "Secret/x k"),
        ({"cacheSecret": "x"}, "Secret/x username password"),
        ({"tls": {"secretName": "x"}}, "Secret/x ca.crt tls.crt tls.key"),
        ({"imagePullSecrets": [{"name": "x"}]}, "Secret/x .dockerconfigjson"),
        ({"caConfigMapRef": {"name": "x"}}, "ConfigMap/x ca.crt"),
        ({"from": {"kind": "ConfigMap", "name": "x"}}, "ConfigMap/x"),
        ({"disk": {"storageClass": "x"}}, "StorageClass/x"),
        ({"mallRef": {"name": "x"}}, "Mall/x"),
        ({"mallName": "x"}, "Mall/x"),
        ({"scaleTargetRef": {"name": "x"}}, "Deployment/x"),
        ({"secretRef": {"name": "x", "optional": True}}, ""),
        ({"issuerRef": {"kind": "Issuer", "name": "x"}}, ""),
        ({"serviceAccountName": "default", "priorityClassName": "system-node-critical"}, ""),
        ({"secretKey": "x", "name": "x", "shopName": "x", "secretName": "Not A Name"}, ""),
    ],
)
def test_references_are_told_by_convention(spec, expected):
    named = references.named_by(thing("Shop", "a", **spec), [SHOP, MALL])

    assert "".join(" ".join([each.title, *each.keys]) for each in named) == expected


def test_what_is_named_and_missing_gets_a_stand_in_unless_the_controller_makes_it():
    keys = [{"secretKeyRef": {"name": "till", "key": key}} for key in ("pin", "code")]
    shop = thing("Shop", "a", till=keys, tlsSecret="door", outputSecret="receipt", mallName="plaza")
    candidate = Candidate("", "given", shop, (Companion(thing("Secret", "door")),))

    supplied = candidate.with_stand_ins([SHOP, MALL], but=["Secret/receipt"])

    assert titles(supplied) == ["Secret/door", "Secret/till", "Secret/explored", "Mall/plaza"]
    assert supplied.companions[1].supplied == (
        "Supplied a made-up Secret/till with the keys pin, code, which Shop/a names in spec.till[0].secretKeyRef."
    )
    assert supplied.with_stand_ins([SHOP, MALL], but=["Secret/receipt"]) == supplied


def test_a_parent_is_a_copy_of_the_projects_example_even_if_the_two_name_each_other():
    candidate = Candidate("", "given", thing("Shop", "a", mallName="plaza"))

    supplied = candidate.with_stand_ins([SHOP, MALL], examples=[thing("Mall", "other", shopName="b"), candidate.main])

    assert titles(supplied) == ["Shop/b", "Mall/plaza"]


def test_a_selector_gets_pods_unless_the_controller_makes_its_own():
    selector = {"matchLabels": {"app": "web"}}
    watcher = Candidate("", "given", thing("Shop", "a", selector=selector))
    maker = Candidate("", "given", thing("Shop", "a", selector=selector, template={}))

    [workload] = watcher.with_stand_ins([SHOP]).companions

    assert workload.content["spec"]["template"]["metadata"]["labels"] == {"app": "web"}
    assert titles(maker.with_stand_ins([SHOP])) == titles(watcher.with_stand_ins([SHOP], but=["Pod/a-0"])) == []


def test_a_stand_in_has_a_real_certificate_which_is_the_same_in_every_process(tmp_path):
    data = stand_in_secret("a", ["tls.crt", "tls.key"])["stringData"]
    (tmp_path / "pair.pem").write_text(data["tls.crt"] + data["tls.key"])
    program = "import harness; print(harness.stand_in_secret('b', ['ca.crt'])['stringData']['ca.crt'], end='')"

    ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(tmp_path / "pair.pem")

    assert subprocess.check_output([sys.executable, "-c", program], text=True) == data["tls.crt"]


@pytest.mark.parametrize("namespace", [OWN_NAMESPACE, "fixed"])
def test_a_written_test_gets_each_secret_without_holding_its_value(tmp_path, namespace):
    file, folder = tmp_path / "it's a sample.yaml", tmp_path / "explored"
    folder.mkdir()
    login = LOGIN | {"metadata": {"name": "login", "namespace": "town"}}
    file.write_text(yaml.dump_all([login, thing("Shop", "a", secretName="login", tlsSecret="door")]))
    [candidate] = samples.given([file], KINDS)

    secrets = candidate.placed(namespace).with_stand_ins([SHOP]).companions

    assert len(secrets) == 2
    for each in secrets:
        source = each.source(folder)
        assert eval(source, {"harness": harness, "Path": Path, "__file__": folder / "test_a.py"}) == each.content
        assert str(tmp_path) not in source and not any(map(source.count, each.content["stringData"].values()))
    assert Companion(thing("Mall", "a"), file).source(folder) == ""


def test_an_object_that_a_file_lacks_is_an_error(tmp_path):
    (tmp_path / "a.yaml").write_text(yaml.dump(LOGIN))

    with pytest.raises(HarnessError, match=r"a\.yaml has no login\. Name one of these: Secret/login\."):
        object_from(tmp_path / "a.yaml", "login")
    with pytest.raises(HarnessError, match=r'For example: \["password"\]'):
        stand_in_secret("login", "password")


@pytest.mark.parametrize(
    ("schema", "length", "has_dot"),
    [
        (block(), 253, True),
        (block(metadata=block(name=TEXT | {"maxLength": 52})), 52, True),
        (block(metadata=block(name=TEXT | {"pattern": "^[a-z][-a-z0-9]{0,29}$"})), 30, False),
        (with_rules(block(), "self.metadata.name.size() <= 63", "self.metadata.name.matches('^[a-z]+$')"), 63, False),
        (with_rules(block(), "self.metadata.name == 'cluster'"), 0, False),
    ],
)
def test_names_keep_to_the_kinds_rules(schema, length, has_dot):
    definition = crd("Shop", schema)

    assert (len(made_up.longest_name(definition)), "." in made_up.dotted_name(definition)) == (length, has_dot)


def test_the_schema_gives_the_smallest_object_first():
    definition = crd("Shop", block(spec=block(["image"], image=TEXT, cache=block(size=TEXT))))

    specs = [each.main["spec"] for each in samples.from_schema(definition)]

    assert list(specs[0]) == ["image"] and specs[-1]["cache"] == {}


def test_a_scaffolds_sample_is_a_placeholder():
    specs = [None, {}, {"foo": "bar"}, {"image": "a"}]

    found = [Candidate("", "found", {"kind": "Shop", "spec": spec}).is_placeholder for spec in specs]

    assert found == [True, True, True, False]
