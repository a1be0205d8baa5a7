import itertools
import random

import pytest

from harness.api.validation import fits
from harness.errors import HarnessError
from harness.faults import catalogue
from harness.faults.edit import Edit
from harness.search import edits
from harness.search.edits import REFUSED, STOPS_PODS, SWITCHES_OFF, values
from harness.search.edits.planning import value_at
from tests.support.schemas import COUNT, MAP, SWITCH, TEXT, block, list_of

LEAVES = [
    TEXT,
    SWITCH,
    TEXT | {"enum": ["A", "B"]},
    TEXT | {"pattern": "^[a-z]{2}-(east|west)-[0-9]+$"},
    TEXT | {"minLength": 20},
    COUNT | {"minimum": 2, "maximum": 5},
    COUNT | {"minimum": 100, "multipleOf": 8},
    {"x-kubernetes-int-or-string": True},
    list_of(TEXT) | {"x-kubernetes-list-type": "set"},
    block(a=TEXT, b=COUNT) | {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
]
TLS = block(enabled=SWITCH, ca=block(name=TEXT, key=TEXT), port=COUNT, strict=SWITCH)


def any_schema(chance, depth):
    form = chance.choice(["leaf", "list", "map", "block", "block"]) if depth else "leaf"
    if form == "leaf":
        return chance.choice(LEAVES)
    if form == "list":
        return list_of(any_schema(chance, depth - 1)) | {"maxItems": 2}
    if form == "map":
        return {"type": "object", "additionalProperties": any_schema(chance, depth - 1)}
    names = chance.sample(["image", "resources", "env", "size", "a.b/c", "port", "name", "enabled"], 3)
    return block(names[:1], **{name: any_schema(chance, depth - 1) for name in names})


def any_plan(seed):
    chance = random.Random(seed)
    schema = block(["spec"], spec=block(["a"], a=any_schema(chance, 3), b=any_schema(chance, 3)))
    content = values.smallest("", schema)
    return content, schema, edits.plan(content, schema, seed)


def planned(spec, schema, seed=0):
    """By each edit's text, in the plan's order."""
    return {str(each.edit)[5:]: each for each in edits.plan({"spec": spec}, block(spec=schema), seed)}


@pytest.mark.parametrize("seed", range(40))
def test_each_edit_changes_its_field_within_the_schema_and_is_read_back_from_its_text(seed):
    content, schema, plan = any_plan(seed)

    assert plan and fits(content, schema)
    for each in plan:
        edited = each.edit.applied_to(content)
        assert edited != content and fits(edited, schema), each
        assert each.value is None or value_at(edited, each.path) == each.value
        assert Edit.parse(catalogue.parse(f"edit {each.edit} Shop/corner").action) == each.edit


@pytest.mark.parametrize("seed", range(40))
def test_each_edit_is_in_one_batch_and_shows_there_in_any_order(seed):
    content, _, plan = any_plan(seed)

    batches = edits.batches(plan)

    assert sorted(map(plan.index, itertools.chain(*batches))) == list(range(len(plan)))
    for batch in batches:
        made = [each.edit for each in batch]
        edited = edits.applied(made, content)
        assert edited == edits.applied(made[::-1], content)
        assert len({each.risk for each in batch}) == 1
        for each in batch:
            if isinstance(each.value, str | int):
                assert value_at(edited, each.path) == each.value


def test_every_sort_of_edit_is_planned():
    schema = block(
        size=COUNT | {"minimum": 2, "maximum": 5},
        tier=TEXT | {"enum": ["A", "B"]},
        tls=TLS,
        debug=SWITCH,
        tags=MAP,
        args=list_of(TEXT),
        image=TEXT,
    )
    spec = {"size": 3, "tier": "A", "debug": True, "tags": {"a/b": "c"}, "args": ["x"], "image": "hub:5000/web:1.2"}

    found = planned(spec, schema)

    assert {"size=2", "size=5", 'tier="B"', "debug=false", 'tags["a/b"]-', "args[0]-", 'args[1]="explored"'} < {*found}
    assert {"args=[]", 'image="hub:5000/web"', 'image="hub:5000/web:1.3"', "tls={}", 'tls={"enabled":true}'} < {*found}
    references = ['{"name":"explored","key":"explored"}', '{"name":"explored"}', '{"key":"explored"}']
    assert {f'tls={{"ca":{each}}}' for each in references} < {*found}


@pytest.mark.parametrize(
    "rules",
    [
        {"pattern": r"^arn:aws:iam::\d{12}:role/[\w+=,.@-]+$"},
        {"pattern": r"^([a-z]+\.)+(com|org)$", "maxLength": 20},
        {"pattern": "^#[0-9A-F]{6}$"},
        {"pattern": "^x[^x]+$", "minLength": 12},
    ],
)
def test_a_field_with_a_pattern_gets_a_value(rules):
    assert planned({}, block(code=TEXT | rules))


def test_a_new_item_does_not_repeat_a_key():
    keyed = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["id"]}
    schema = block(slots=list_of(block(["id"], id=COUNT)) | keyed)

    found = planned({"slots": [{"id": 1}, {"id": 2}]}, schema)

    assert 'slots[2]={"id":1}' not in found and "slots[0].id=2" not in found and "slots[1].id=3" in found


def test_an_edit_that_may_hide_others_is_marked_and_kept_apart():
    schema = block(paused=SWITCH, replicas=COUNT, retries=COUNT, secretName=TEXT, nodeSelector=MAP, motd=TEXT)

    found = planned({"replicas": 2}, schema)

    risks = {text: each.risk for text, each in found.items()}
    assert risks["paused=true"] == risks["replicas=0"] == SWITCHES_OFF
    assert risks['secretName="explored"'] == risks['nodeSelector={"explored":"explored"}'] == STOPS_PODS
    assert risks["retries=0"] == REFUSED
    assert risks["paused=false"] == risks["replicas=3"] == risks['motd="explored"'] == ""
    assert [found["paused=true"]] in edits.batches(list(found.values()))
    assert found["paused=true"].is_switch and not found["replicas=3"].is_switch


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("spec.a=1", "spec.b-", True),
        ('spec.tls={"port":1}', 'spec.tls={"ca":{"name":"a"}}', True),
        ('spec.users=[{"name":"a","x":1}]', 'spec.users=[{"name":"a","y":1}]', True),
        ("spec.a=1", "spec.a=2", False),
        ("spec.tls-", "spec.tls.port=1", False),
        ("spec.users[0]-", "spec.users[1].x=1", False),
        ("spec.tls={}", 'spec.tls={"port":1}', False),
        ('spec.tls={"enabled":true}', 'spec.tls={"port":1}', False),
        ("spec.tls.enabled=false", "spec.tls.port=1", False),
        ('spec.volumes[1]={"name":"a","nfs":{}}', 'spec.volumes[1]={"name":"a","csi":{}}', False),
    ],
)
def test_edits_are_independent_if_each_still_shows_beside_the_other(first, second, expected):
    one, other = Edit.parse(first), Edit.parse(second)

    assert edits.are_independent(one, other) == edits.are_independent(other, one) == expected


def test_two_edits_that_add_one_block_are_merged():
    given = ['spec.tls={"port":1}', "spec.a=1", 'spec.tls={"ca":"x"}']

    assert list(map(str, edits.merged([*map(Edit.parse, given)]))) == ['spec.tls={"port":1,"ca":"x"}', "spec.a=1"]


def test_a_field_is_tried_again_with_the_switches_near_it_on():
    found = planned({}, block(tls=TLS, debug=SWITCH, paused=SWITCH, other=block(motd=TEXT)))
    plan = list(found.values())

    def switched(text):
        return edits.applied(edits.with_switches_on(found[text], plan), {"spec": {}})["spec"]

    assert switched('tls={"port":8080}') == {"tls": {"port": 8080, "enabled": True, "strict": True}}
    assert switched('tls={"ca":{"name":"explored-2","key":"explored"}}')["tls"].keys() == {"ca", "enabled"}
    assert edits.with_switches_on(found['other={"motd":"explored"}'], plan) == []


def test_stories_roll_count_grow_and_switch():
    schema = block(image=TEXT, members=COUNT, retries=COUNT, disk=block(size=TEXT), memory=TEXT, debug=SWITCH, tls=TLS)
    content = {"spec": {"image": "web:1", "members": 3, "disk": {"size": "10Gi"}, "memory": "1Gi"}}

    told = edits.stories(edits.plan(content, block(spec=schema), 0), content)

    assert str(told.roll[0].edit) == 'spec.image="web:2"'
    assert [[each.value for each in counts] for counts in told.counts] == [[1, 3, 2]]
    assert [str(each.edit) for each in told.growth] == ['spec.disk.size="20Gi"']
    assert [str(each.edit) for each in told.switches] == ['spec.tls={"enabled":true}', "spec.debug=true"]


def test_a_huge_block_does_not_crowd_out_the_other_fields_and_a_seed_fixes_the_order():
    huge = block(**{f"a{i}": block(**{f"b{j}": TEXT for j in range(20)}) for i in range(20)})
    schema = block(template=huge, size=COUNT, debug=SWITCH)

    found = list(planned({"template": {}}, schema))

    assert len(found) > 800
    assert {each[:4] for each in found[:3]} == {"temp", "size", "debu"}
    assert found == list(planned({"template": {}}, schema)) != list(planned({"template": {}}, schema, seed=1))


def test_a_fault_keeps_the_spaces_and_marks_in_its_value():
    text = 'edit spec.motd="a  #0 Shop/b" Shop/corner #2'

    assert str(catalogue.parse(text)) == text and catalogue.parse(text).nth == 2


@pytest.mark.parametrize("text", ["edit", "edit spec.size=1", "edit spec.size=one Shop/a", "edit spec.size Shop/a"])
def test_a_malformed_edit_is_refused_with_an_example(text):
    with pytest.raises(HarnessError, match=r"spec\.replicas=0"):
        catalogue.parse(text)


def test_a_made_up_template_has_a_pod_that_could_run():
    container = block(["name"], name=TEXT, image=TEXT, imagePullPolicy=TEXT)
    pod = block(spec=block(["containers"], containers=list_of(container)))

    job = values.smallest("job", block(spec=block(backoffLimit=COUNT, template=pod)))

    made = job["spec"]["template"]["spec"]
    assert made["restartPolicy"] == "Never" and made["containers"][0].keys() == {"name", "image"}
