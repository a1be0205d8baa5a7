import random

import pytest

from harness.errors import HarnessError
from harness.explore import scripts
from harness.faults.catalogue import FaultSpec
from harness.faults.edit import Edit
from harness.search.edits import planning as edits
from harness.search.edits import values
from harness.search.samples import OWN_NAMESPACE

LEAVES = [
    {"type": "string"},
    {"type": "string", "enum": ["A", "B"]},
    {"type": "string", "pattern": "^[0-9]+$"},
    {"type": "integer", "minimum": 2, "maximum": 5},
    {"type": "boolean"},
    {"x-kubernetes-int-or-string": True},
]


def block(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def any_schema(chance, depth):
    form = chance.choice(["leaf", "list", "map", "block", "block"]) if depth else "leaf"
    if form == "leaf":
        return chance.choice(LEAVES)
    if form == "list":
        return {"type": "array", "items": any_schema(chance, depth - 1), "maxItems": 2}
    if form == "map":
        return {"type": "object", "additionalProperties": any_schema(chance, depth - 1)}
    names = chance.sample(["image", "resources", "env", "size", "a.b/c", "port"], 3)
    return block(names[:1], **{name: any_schema(chance, depth - 1) for name in names})


def planned(spec, schema, seed=0):
    return [str(each.edit) for each in edits.plan({"spec": spec}, block(spec=schema), seed)]


@pytest.mark.parametrize("seed", range(30))
def test_each_edit_changes_the_object_within_its_schema_and_is_read_back_from_its_text(seed):
    chance = random.Random(seed)
    schema = block(["spec"], spec=block(["a"], a=any_schema(chance, 3), b=any_schema(chance, 3)))
    content = values.smallest("", schema)
    plan = edits.plan(content, schema, seed)

    assert plan and values.fits(content, schema)
    for each in plan:
        edited = each.edit.applied_to(content)
        assert edited != content and values.fits(edited, schema), each
        assert Edit.parse(FaultSpec.parse(f"edit {each.edit} Shop/corner").action) == each.edit


def test_every_sort_of_edit_is_planned():
    schema = block(
        size=LEAVES[3],
        tier=LEAVES[1],
        tls=block(secret=LEAVES[0]),
        debug=LEAVES[4],
        tags={"type": "object", "additionalProperties": LEAVES[0]},
        args={"type": "array", "items": LEAVES[0]},
    )

    found = planned({"size": 3, "tier": "A", "debug": True, "tags": {"a/b": "c"}, "args": ["x"]}, schema)

    wanted = ["size=2", "size=5", 'tier="B"', "debug=false", "tls={}", 'tags["a/b"]-', "args[0]-", 'args[1]="explored"']
    assert {f"spec.{each}" for each in wanted} <= set(found)


def test_a_huge_block_does_not_crowd_out_the_other_fields_and_a_seed_fixes_the_order():
    huge = block(**{f"a{i}": block(**{f"b{j}": LEAVES[0] for j in range(50)}) for i in range(50)})
    schema = block(template=huge, size=LEAVES[3], debug=LEAVES[4])

    found = planned({"template": {}}, schema)

    assert len(found) > 5000
    assert {each.split(".")[1][:4] for each in found[:3]} == {"temp", "size", "debu"}
    assert found == planned({"template": {}}, schema) != planned({"template": {}}, schema, seed=1)


def test_a_fault_keeps_the_spaces_and_marks_in_its_value():
    text = 'edit spec.motd="a  #0 Shop/b" Shop/corner #2'

    assert str(FaultSpec.parse(text)) == text and FaultSpec.parse(text).nth == 2


@pytest.mark.parametrize("text", ["edit", "edit spec.size=1", "edit spec.size=one Shop/a", "edit spec.size Shop/a"])
def test_a_malformed_edit_is_refused_with_an_example(text):
    with pytest.raises(HarnessError, match=r"spec\.replicas=0"):
        FaultSpec.parse(text)


def test_a_sample_is_written_as_python_that_gives_it_again():
    content = {"a": ['"\\\n', "😀", None, True, 1.5], "b": {"c" * 90: OWN_NAMESPACE}, "d": f"db.{OWN_NAMESPACE}.svc"}
    kube = type("Kube", (), {"namespace": "ns"})

    assert eval(scripts.literal(content), {"kube": kube}) == content | {"b": {"c" * 90: "ns"}, "d": "db.ns.svc"}


def test_a_made_up_template_has_a_pod_that_could_run():
    container = block(["name"], name=LEAVES[0], image=LEAVES[0], imagePullPolicy=LEAVES[0])
    pod = block(spec=block(["containers"], containers={"type": "array", "items": container}))

    job = values.smallest("job", block(spec=block(backoffLimit=LEAVES[3], template=pod)))

    made = job["spec"]["template"]["spec"]
    assert made["restartPolicy"] == "Never" and made["containers"][0].keys() == {"name", "image"}
