"""A field may have any value that a reference had, and no other."""

import json
from dataclasses import replace

import pytest

from harness import HarnessError
from harness.api.noise import CONFLICT_ANNOTATION, RIVAL_FINALIZER
from harness.oracle.comparison import Comparison, Observation, compare, disagreements
from harness.oracle.generated import Generated
from harness.oracle.ignoring import Ignored
from harness.oracle.snapshot import CREATED, UserRules
from harness.timeline.entries import CLUSTER
from tests.oracle.made_up import WHOLE, child, compared, conditions, config, pod, rows, run, secret, site

EDIT = Comparison("edit", "", "a new object has", has_history="found")
LOST_POD = replace(EDIT, view="parts")


def policy(**spec):
    return run(child("NetworkPolicy", "shop", spec=spec))


def test_a_finding_says_what_each_side_has():
    (finding,) = compared(
        run(site(conditions=conditions(Ready=False))), run(site(conditions=conditions(Ready=True)))
    ).findings
    assert finding.message == 'Site/shop status.conditions[Ready].status: "False", where a reference has "True"'


def test_a_missing_object_is_one_finding():
    (finding,) = compared(run(), run(config(a="1", b="2"))).findings
    assert finding.message == "ConfigMap/shop: none, where a reference has 1 object"


def test_a_duration_that_varies_is_a_note_and_allows_only_its_own_values():
    references = [run(site(phase="Done")), run(site(phase="Done", seconds=1)), run(site(phase="Done"))]
    varying = disagreements(references, Generated(references))

    assert (varying.findings, [each.key for each in varying.notes]) == ([], ["unstable Site status.seconds"])
    assert not any(rows(each, *references) for each in references)
    assert rows(run(site(phase="Done", seconds=6)), *references) == ["Site/shop status.seconds"]


def test_a_word_or_an_object_that_varies_is_unstable():
    references = [run(site(winner="red"), config()), run(site(winner="red")), run(site(winner="blue"))]
    keys = [each.key for each in disagreements(references, Generated(references)).findings]
    assert keys == ["unstable Site ConfigMap/* missing", "unstable Site status.winner"]


def test_arguments_keep_their_order():
    assert rows(policy(args=["--min", "9", "--max", "1"]), policy(args=["--min", "1", "--max", "9"]))


def test_the_order_that_a_deleted_object_had_is_not_one_of_the_references():
    def deployment(args, **more):
        return child("Deployment", "shop", spec={"args": list(args)}, **more)

    references = [run(deployment("ab", is_gone=True), deployment("ba")) for _ in range(2)]
    assert rows(run(deployment("ab")), *references, how=EDIT) == ["Deployment/shop spec.args"]


def test_the_items_of_a_list_stay_whole():
    def rules(*verbs):
        return policy(rules=[{"resources": [kind], "verbs": [verb]} for kind, verb in zip("ab", verbs, strict=True)])

    assert rows(rules("delete", "get"), rules("get", "delete"))
    assert rows(rules("get", "get"), rules("get", "delete"), rules("delete", "get"))


def test_a_list_is_unordered_if_the_references_have_it_in_several_orders():
    references = policy(hosts=list("abc")), policy(hosts=list("bac"))
    assert rows(policy(hosts=list("cba")), *references) == []
    assert rows(policy(hosts=list("cbb")), *references) == ["NetworkPolicy/shop spec.hosts"]


@pytest.mark.parametrize(("field", "is_ordered"), [("containers", False), ("initContainers", True)])
def test_a_list_is_unordered_if_its_schema_says_so_but_init_containers_run_in_order(field, is_ordered):
    def make(names):
        meta = {"managedFields": [{"fieldsV1": {"f:spec": {f"f:{field}": {'k:{"name":"a"}': {}}}}}]}
        return run(pod("web", meta, spec={field: [{"name": name} for name in names]}))

    assert rows(make("ba"), make("ab")) == [f"Pod/web spec.{field} (order)"] * is_ordered


@pytest.mark.parametrize("empty", [[], {}, "", {"inner": {}}])
def test_absent_against_empty_is_a_note(empty):
    outcome = compared(policy(extra=empty), policy())
    assert (len(outcome.findings), len(outcome.notes)) == (0, 1)


@pytest.mark.parametrize(
    "spec",
    [{"ingress": [{}]}, {"podSelector": {}}, {"from": {"namespaceSelector": {}}}, {"storageClassName": ""}, {"n": 0}],
)
def test_an_empty_value_that_means_something_is_a_finding(spec):
    assert rows(policy(**spec), policy())


def test_an_empty_label_is_a_label():
    assert rows(run(pod("web", {"labels": {"a": "1", "primary": ""}})), run(pod("web", {"labels": {"a": "1"}})))


@pytest.mark.parametrize(("times", "messages"), [(3, []), (9, ["ConfigMap/copy: 9 created, where a reference has 3"])])
def test_a_count_may_be_no_higher_than_a_references(times, messages):
    def made(times):
        return run(*(child("ConfigMap", "copy", is_gone=each > 0, acts=(CREATED,)) for each in range(times)))

    outcome = compared(made(times), made(1), made(1), made(3), how=replace(WHOLE, counts=(CREATED,)))
    assert [each.message for each in outcome.findings] == messages


def test_a_key_is_the_same_whatever_the_subject_is_called_and_whichever_label_is_left():
    def keys(name, ordinal, label):
        found, reference = (run(pod(f"{name}-{ordinal}", {"labels": each}, of=name)) for each in ({label: "x"}, {}))
        return [each.key for each in compared(found, reference).findings]

    assert keys("shop", 0, "team") == keys("blog", 12, "tier") == ["ending Site Pod/* metadata.labels.*"]


def test_a_key_that_is_set_aside_hides_nothing_else():
    seen = Observation(WHOLE, run(config(hash="2", port="81")))
    outcome = compare(seen, [run(config(hash="1", port="80"))], Generated([]), {"ending Site ConfigMap/* data.hash"})
    assert [each.key for each in outcome.findings] == ["ending Site ConfigMap/* data.port"]


@pytest.mark.parametrize("found", [{"key": "hunter2"}, {"key": "letmein", "more": "hunter2"}, {}])
def test_a_secret_is_compared_and_never_shown(found):
    outcome = compared(run(secret("login", **found)), run(secret("login", key="letmein")))
    assert outcome.findings
    assert not any(text in repr(outcome) for text in ("hunter2", "aHVudGVy", "letmein", "bGV0bWVp"))


def test_the_searchs_own_marks_are_no_difference():
    marks = {"finalizers": [RIVAL_FINALIZER], "annotations": {CONFLICT_ANNOTATION: "1"}}
    outcome = compared(run(pod("web", marks)), run(pod("web")))
    assert outcome.findings == outcome.notes == []


def sized(size, *ignored):
    status = {"size": size, "sizeLeft": size, "conditions": [{"type": "Ready", "message": size}]}
    return run(site(**status), rules=UserRules(ignored))


@pytest.mark.parametrize(
    ("ignored", "left"),
    [
        ("Site status.size", ["conditions[Ready].message", "sizeLeft"]),
        ("Site status.conditions[].message", ["size", "sizeLeft"]),
        ("* status.conditions[Ready]", ["size", "sizeLeft"]),
        ("Site status.size*", ["conditions[Ready].message"]),
        ("Site status", []),
        ("Job status", ["conditions[Ready].message", "size", "sizeLeft"]),
    ],
)
def test_an_ignored_field_is_left_out_and_no_other(ignored, left):
    assert rows(sized(2, ignored), sized(1, ignored)) == [f"Site/shop status.{path}" for path in left]


def test_the_printed_marker_leaves_the_field_out():
    cures = [each.cure for each in compared(sized(2), sized(1)).findings]
    ignored = [json.loads(each.partition("(")[2].rpartition(",")[0]) for each in cures]
    assert len(ignored) == 3
    assert rows(sized(2, *ignored), sized(1, *ignored)) == []


@pytest.mark.parametrize("ignored", ["* spec", "* metadata", "* status"])
@pytest.mark.parametrize("view", ["whole", "children", "shape"])
def test_a_whole_block_can_be_ignored(ignored, view):
    claim = child("PersistentVolumeClaim", "data", by=CLUSTER, spec={})
    objects = site(), pod("web", by=CLUSTER), pod("own"), claim, child("ReplicaSet", "web", spec={"replicas": 1})
    snapshot = run(*objects, rules=UserRules((ignored,)))
    assert rows(snapshot, snapshot, how=replace(EDIT, view=view)) == []


@pytest.mark.parametrize("text", ["status.size", "Pod", "pods status.size", "Pod/a status", "* *", 3])
def test_what_is_not_a_kind_and_a_field_is_refused(text):
    with pytest.raises(HarnessError, match="is not a kind and a field"):
        Ignored.parse(text)


def database(**roles):
    pods = [pod(f"db-{name[1:]}", {"labels": {"role": role}}) for name, role in roles.items()]
    primary = next(each for each in pods if each.content["metadata"]["labels"]["role"] == "primary")
    return run(*pods, config(primary=primary.content["metadata"]["name"]))


def test_pods_may_trade_parts_but_each_part_must_be_played():
    before = database(n0="primary", n1="replica")
    assert rows(database(n0="replica", n1="primary"), before, how=LOST_POD) == []
    assert rows(database(n1="primary", n2="replica"), before, how=LOST_POD) == []
    assert rows(database(n0="primary", n1="primary"), before, how=LOST_POD) == ["Pod/db-* metadata.labels.role"]
    assert rows(database(n1="primary"), before, how=LOST_POD) == ["Pod/db-*"]


def test_a_single_pod_may_be_replaced_under_the_next_number():
    assert rows(database(n2="primary"), database(n1="primary"), how=LOST_POD) == []


def test_the_name_of_a_lost_pod_stands_for_no_other():
    stale = run(pod("db-1"), pod("db-2"), config(primary="db-0"))
    assert rows(stale, run(pod("db-0"), pod("db-1"), config(primary="db-0")), how=LOST_POD) == [
        "ConfigMap/shop data.primary"
    ]


def test_a_claim_and_what_has_ended_may_be_kept_and_nothing_else():
    kept = child("PersistentVolumeClaim", "data", spec={}), pod("migrate", phase="Succeeded"), config()
    outcome = compared(run(*kept), run(), how=EDIT)
    assert [each.key for each in outcome.findings] == ["edit Site ConfigMap/* surplus"]
    assert len(outcome.notes) == 2


def test_an_autoscaler_excuses_the_replicas_of_its_target_alone():
    def make(web, db):
        scaler = child("HorizontalPodAutoscaler", "web", spec={"scaleTargetRef": {"kind": "Deployment", "name": "web"}})
        objects = [scaler]
        for name, count in {"web": web, "db": db}.items():
            owner = child("Deployment", name, spec={"replicas": count, "template": {}})
            meta = {"ownerReferences": [{"uid": owner.content["metadata"]["uid"]}]}
            objects += [owner, *(pod(f"{name}-{number}", meta, by=CLUSTER) for number in range(count))]
        return run(*objects)

    assert rows(make(3, 1), make(1, 1), how=EDIT) == []
    assert rows(make(1, 3), make(1, 1), how=EDIT) == ["Deployment/db spec.replicas"]


def test_a_status_may_tell_of_the_past_but_not_by_standing_still():
    previous, new = run(site(revision=1, image="old")), run(site(revision=1, image="new"))
    outcome = compared(run(site(revision=2, image="old")), new, how=EDIT, previous=previous)
    assert [each.key for each in outcome.findings] == ["edit Site status.image"]
    assert [each.key for each in outcome.notes] == ["edit Site status.revision"]


def test_an_object_that_is_made_again_starts_its_own_count():
    made_again = replace(EDIT, has_history="reference")
    assert rows(run(site(revision=1)), run(site(revision=2)), how=made_again, previous=run(site(revision=1))) == []
    assert rows(run(site(phase="Pending")), run(site(phase="Ready")), how=made_again) == ["Site/shop status.phase"]


def test_the_time_of_a_restart_is_a_note_and_any_other_annotation_a_finding():
    def make(**annotations):
        return run(child("StatefulSet", "db", spec={"template": {"metadata": {"annotations": annotations}}}))

    restarted = make(restartedAt="2026-01-01T00:00:00Z")
    outcome = compared(restarted, make(), how=EDIT)
    assert (len(outcome.findings), len(outcome.notes)) == (0, 1)
    assert rows(make(paused="true"), make(), how=EDIT)
    assert rows(make(), restarted, how=EDIT)
    assert rows(restarted, make()), "the clean runs had the same past"


@pytest.mark.parametrize(
    ("before", "found", "new", "is_finding"),
    [
        ("web:1 IfNotPresent", "web IfNotPresent", "web Always", False),
        ("host:5000/web Always", "host:5000/web:1 Always", "host:5000/web:1 IfNotPresent", False),
        ("web:1 IfNotPresent", "web:1 IfNotPresent", "web:1 Always", True),
        ("web:1 Always", "web:2 Always", "web:2 IfNotPresent", True),
        ("web:1 IfNotPresent", "web IfNotPresent", "web Never", True),
    ],
)
def test_only_a_pull_policy_that_the_server_gave_an_earlier_image_is_a_note(before, found, new, is_finding):
    def make(text):
        image, policy = text.split()
        containers = [{"name": "web", "image": image, "imagePullPolicy": policy}]
        return run(child("Deployment", "web", spec={"containers": containers}))

    outcome = compared(make(found), make(new), how=EDIT, before=make(before))
    assert (len(outcome.findings), len(outcome.notes)) == (is_finding, not is_finding)


def test_data_that_the_controller_writes_into_the_tests_own_object_must_follow_an_edit():
    def make(text):
        return run(replace(config(rendered=text), is_subject=True, subjects=()))

    assert rows(make("old"), make("new"), how=EDIT, previous=make("old")) == ["ConfigMap/shop data.rendered"]


def test_a_pod_that_was_not_rolled_has_an_old_annotation_and_its_own_do_not_count():
    def make(**annotations):
        template = {"metadata": {"annotations": {"checksum": "new"}}}
        return run(
            child("StatefulSet", "db", spec={"template": template}),
            pod("db-0", {"annotations": annotations}, by=CLUSTER),
        )

    assert rows(make(checksum="new", version="7"), make(checksum="new"), how=EDIT) == []
    assert rows(make(checksum="old"), make(checksum="new"), how=EDIT) == ["Pod/db-* metadata.annotations.checksum"]


def test_a_file_of_json_is_compared_value_by_value():
    reference = run(config(conf='{"port": 80, "hosts": ["a", "b"]}'))
    assert rows(run(config(conf='{"hosts":["a","b"],"port":80}')), reference) == []
    assert rows(run(config(conf='{"port": 81, "hosts": ["a", "b"]}')), reference) == ["ConfigMap/shop data.conf.port"]
    assert rows(run(config(conf='{"port": 80, "hosts": ["a", "b"]')), reference) == ["ConfigMap/shop data.conf"]


def test_a_key_in_a_secrets_file_is_not_shown_in_a_path():
    found, reference = (
        run(secret("api", conf=json.dumps({"keys": [{"key": each}]}))) for each in ("hunter2", "letmein")
    )
    outcome = compared(found, reference)
    assert outcome.findings
    assert "hunter2" not in repr(outcome) and "letmein" not in repr(outcome)


@pytest.mark.parametrize(
    ("before", "found", "new", "taken_back", "is_finding"),
    [(1, 2, 1, 3, False), (1, 1, 2, 1, True), (1, 3, 1, 5, True), (1, 2, 3, 3, True), (1, 2, 1, 1, True)],
    ids=["a revision", "stale", "raised by two", "not as a new object's", "only a new object ignores the spec"],
)
def test_a_number_that_each_edit_raises_by_one_is_a_note(before, found, new, taken_back, is_finding):
    before, found, new, taken_back = (run(config(number=str(each))) for each in (before, found, new, taken_back))
    outcome = compared(found, new, how=EDIT, before=before, previous=before, taken_back=taken_back)
    assert (len(outcome.findings), len(outcome.notes)) == (is_finding, not is_finding)
