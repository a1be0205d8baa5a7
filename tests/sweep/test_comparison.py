"""End states: what is taken out of them, what is learnt to vary, and what is left to blame on a fault."""

import json
import random
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import HarnessError
from harness.api.discovery import NODES, PODS, Resource
from harness.api.noise import RIVAL_FINALIZER
from harness.sweep.baseline import Baseline, Observation
from harness.sweep.ignoring import Ignored, marker_for
from harness.timeline.entries import Version
from harness.timeline.facts import Mask, end_state

SECRETS = Resource("", "v1", "secrets", "Secret", namespaced=True)
quick = settings(derandomize=True, deadline=None, max_examples=40)


def version(resource, name, namespace="ns-1", meta=None, **content):
    metadata = {"name": name, "namespace": namespace, "uid": str(uuid.uuid4()), "resourceVersion": "1"}
    return Version.of(0, resource, {"metadata": metadata | (meta or {}), **content})


def observed(*versions, namespace="ns-1", **more):
    return Observation(end_state(versions, Mask(namespace, versions)), **more)


def pod(name="a", **status):
    return version(PODS, name, status=status)


def run_of(chance, phases):
    """The same pods each time, but for all that a cluster picks by itself."""
    namespace, nodes = f"test-{chance.getrandbits(24):06x}", [f"kind-{chance.getrandbits(24):x}-{n}" for n in "12"]
    versions = [version(NODES, name, "", status={"bootID": chance.random()}) for name in nodes]
    for phase in phases:
        name = "web-" + "".join(chance.choices("bcdfghjklmnpqrstvwxz2456789", k=5))
        at = f"2026-01-01T00:{chance.randrange(60):02}:00Z"
        conditions = [{"type": kind, "status": "True", "lastTransitionTime": at} for kind in chance.sample("ABC", 3)]
        status = {"phase": phase, "podIP": f"10.0.0.{chance.randrange(255)}", "message": f"{namespace}/{name} at {at}"}
        meta = {"generateName": "web-", "generation": chance.randrange(9)}
        spec = {"nodeName": chance.choice(nodes)}
        versions.append(version(PODS, name, namespace, meta, spec=spec, status=status | {"conditions": conditions}))
    chance.shuffle(versions)
    return observed(*versions, namespace=namespace)


phase_lists = st.lists(st.sampled_from(["Running", "Failed", "Succeeded"]), max_size=4)


@quick
@given(st.integers(), phase_lists, phase_lists)
def test_runs_differ_exactly_when_their_outcomes_do(seed, clean, faulted):
    chance = random.Random(seed)
    baseline = Baseline([run_of(chance, clean) for _ in range(3)])

    assert baseline.instabilities() == []
    assert bool(baseline.differences(run_of(chance, faulted))) == (sorted(clean) != sorted(faulted))


@quick
@given(
    st.lists(
        st.dictionaries(st.sampled_from("abc"), st.integers(0, 2) | st.text("xy1", max_size=6)), min_size=3, max_size=3
    )
)
def test_a_clean_run_is_never_blamed(statuses):
    runs = [observed(pod(**status)) for status in statuses]
    assert not any(Baseline(runs).differences(run) for run in runs)


def test_a_condition_is_compared_by_its_type():
    def ready(status):
        return observed(pod(conditions=[{"type": "Other", "status": "False"}, {"type": "Ready", "status": status}]))

    assert Baseline([ready("True")] * 3).differences(ready("False")) == [
        'Pod/a status.conditions[Ready].status: expected "True", got "False"'
    ]


def test_a_missing_object_is_one_line():
    baseline = Baseline([observed(pod(phase="Running"), pod("b"))] * 3)
    assert baseline.differences(observed(pod("b"))) == ["Pod/a: expected 1 object, got 0 objects"]


def test_a_name_and_a_token_of_the_controllers_own_are_learnt():
    def run(phase="Running", count=1):
        return observed(
            *(pod(f"job-{uuid.uuid4().hex[:8]}", token=uuid.uuid4().hex, phase=phase) for _ in range(count))
        )

    baseline = Baseline([run(), run(), run()])

    assert baseline.instabilities() == baseline.differences(run()) == []
    assert baseline.differences(run("Failed")) == ['Pod/job-* status.phase: expected "Running", got "Failed"']
    assert baseline.differences(run(count=2)) == ["Pod/job-*: expected 1 object, got 2 objects"]


def test_a_token_that_varies_must_still_be_there():
    baseline = Baseline([observed(pod(token=uuid.uuid4().hex)) for _ in range(3)])
    assert "got nothing" in baseline.differences(observed(pod()))[0]


@pytest.mark.parametrize("values", [(1, 2, 3), ("red", "green", "yellow"), ("ab123", "ab123", "cd456"), (1, None, 1)])
def test_an_unstable_field_is_reported_and_the_rest_still_judged(values):
    baseline = Baseline([observed(pod(winner=value, phase="Running")) for value in values])

    assert [line.partition(":")[0] for line in baseline.instabilities()] == ["Pod/a status.winner"]
    assert baseline.differences(observed(pod(winner="other", phase="Running"))) == []
    assert len(baseline.differences(observed(pod(winner="other", phase="Failed")))) == 1


def test_an_object_that_is_there_only_sometimes_is_unstable_whole():
    baseline = Baseline([observed(pod(phase="Running")), observed(), observed()])
    assert baseline.instabilities() == ["Pod/a: 1 object, then 0 objects, then 0 objects"]
    assert baseline.differences(observed(pod(reason="new"))) == []


def test_a_clean_run_on_another_cluster_excuses_its_port_and_shows_what_is_unstable():
    baseline = Baseline([observed(pod(port=41001, winner="a"))] * 3).excusing(observed(pod(port=42002, winner="b")))
    assert baseline.differences(observed(pod(port=43003, winner="c"))) == []
    assert baseline.instabilities() == ['Pod/a status.winner: "a", then "b"']


def test_only_extra_creates_and_deletes_count():
    def churn(*acts):
        return Observation({}, {"Pod/a": list(acts)})

    baseline = Baseline([churn("created")] * 3)

    assert baseline.surplus(churn()) == []
    assert baseline.surplus(churn("created", "deleted", "created")) == [
        "Pod/a: 1 deleted, against 0 in the clean runs",
        "Pod/a: 2 created, against 1 in the clean runs",
    ]
    varying = Baseline([churn("created"), churn(), churn()])
    assert varying.surplus(churn("created", "created")) == []
    assert varying.surplus(churn(*["created"] * 5)) == ["Pod/a: 5 created, against 1 in the clean runs"]


def test_an_unhurried_run_allows_its_own_counts_and_nothing_else():
    unhurried = observed(pod(phase="Failed"), churn={"Pod/b": ["created"]}, is_unhurried=True)
    baseline = Baseline([observed(pod(phase="Running"))] * 3).excusing(unhurried)

    assert baseline.surplus(Observation({}, {"Pod/b": ["created"]})) == []
    assert baseline.surplus(Observation({}, {"Pod/b": ["created"] * 2})) == [
        "Pod/b: 2 created, against 0 in the clean runs"
    ]
    assert baseline.differences(unhurried) == ['Pod/a status.phase: expected "Running", got "Failed"']


def test_the_sweeps_own_marks_are_no_difference():
    meta = {"finalizers": [RIVAL_FINALIZER], "annotations": {"kube-harness/conflict": "1"}}
    assert observed(version(PODS, "a", meta=meta)) == observed(version(PODS, "a"))


def test_a_secret_is_compared_but_not_kept():
    one, other = (observed(version(SECRETS, "key", data={"key": value})) for value in ("aHVudGVyMg==", "b3RoZXI="))
    assert Baseline([one] * 3).differences(other) == ["Secret/key data.key: expected [redacted], got [redacted]"]
    assert "aHVudGVyMg" not in json.dumps(one.state)


@pytest.mark.parametrize("stem", ["job-worker-", "job.worker-"])
def test_a_nodes_name_is_masked_only_where_it_stands_whole(stem):
    nodes = [version(NODES, f"worker-{number}", "") for number in "123"]

    def run(pods, node):
        return observed(*nodes, *(version(PODS, stem + number, spec={"nodeName": node}) for number in pods))

    baseline = Baseline([run("12", "worker-1")] * 3)
    assert baseline.differences(run("12", "worker-3")) == []
    assert baseline.side_by_side(run("13", "worker-1")) == [
        (f"Pod/{stem}2", "1 object", "0 objects"),
        (f"Pod/{stem}3", "0 objects", "1 object"),
    ]


def test_a_name_made_from_a_kind_nodes_is_the_same_on_another_cluster():
    def run(cluster):
        nodes = [version(NODES, f"{cluster}-{role}", "") for role in ("control-plane", "worker")]
        return observed(*nodes, pod(f"agent-{cluster}-worker"))

    assert Baseline([run("kind-1f")] * 3).differences(run("kind-2e")) == []


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("Pod status.size", ["conditions[Ready].message", "sizeLeft"]),
        ("Pod status.conditions[].message", ["size", "sizeLeft"]),
        ("* status.conditions[Ready]", ["size", "sizeLeft"]),
        ("Pod status.size*", ["conditions[Ready].message"]),
        ("Pod status", []),
        ("Job status", ["conditions[Ready].message", "size", "sizeLeft"]),
    ],
)
def test_an_ignored_field_is_left_out_and_no_other(text, left):
    def differences(value, *ignored):
        pods = [[pod(size=n, sizeLeft=n, conditions=[{"type": "Ready", "message": n}])] for n in (1, value)]
        clean, case = (Observation(end_state(each, Mask("ns-1", each, ignored))) for each in pods)
        return [each.subject for each in Baseline([clean] * 3).side_by_side(case)]

    assert differences(2, Ignored.parse(text)) == [f"Pod/a status.{path}" for path in left]
    printed = [json.loads(marker_for(subject).partition("(")[2].rpartition(",")[0]) for subject in differences(2)]
    assert differences(2, *map(Ignored.parse, printed)) == []


@pytest.mark.parametrize("text", ["status.size", "Pod", "pods status.size", "Pod/a status", "* *", 3])
def test_what_is_not_a_kind_and_a_field_is_refused(text):
    with pytest.raises(HarnessError, match="is not a kind and a field"):
        Ignored.parse(text)


@pytest.mark.parametrize(
    ("field", "clean", "found", "is_remark"),
    [
        ("status.retryCount", [], ["1"], True),
        ("metadata.annotations.example.com/attempts", ['"1"'], ['"3"'], True),
        ("status.retryCount", ["2"], ["1"], False),
        ("status.retryCount", ["1"], ["500"], False),
        ("status.retriesLeft", ["1"], ["2"], False),
        ("status.failed", ["1"], ["2"], False),
    ],
)
def test_a_count_of_attempts_that_is_a_little_higher_is_a_remark(field, clean, found, is_remark):
    def run(values):
        return Observation({"Job/a": ["exists"]} | ({f"Job/a {field}": values} if values else {}))

    baseline = Baseline([run(clean)] * 3)
    assert (bool(baseline.retry_counts(run(found))), bool(baseline.differences(run(found)))) == (
        is_remark,
        not is_remark,
    )


def test_a_child_with_another_hash_in_its_name_is_judged_by_its_content():
    def children(*names, image="a"):
        versions = [version(SECRETS, f"web-{name}", hash=name, image=image) for name in names]
        return observed(*versions).state

    wanted = children("7557dd7cd8")
    between = Baseline([Observation({}, asked=wanted)] * 3).between

    assert between(wanted, children("c96f876c7")) == []
    assert between(wanted, children("c96f876c7", image="b")) == ['Secret/web-7557dd7cd8 image: expected "a", got "b"']
    assert between(wanted, children("c96f876c7", "844b6c6ddf")) == [
        "Secret/web-7557dd7cd8: expected 1 object, got 2 objects"
    ]
    assert between(children("shard1"), children("shard2"))


def test_an_autoscalers_status_is_no_outcome_and_its_spec_is():
    kind = Resource("autoscaling", "v2", "horizontalpodautoscalers", "HorizontalPodAutoscaler", namespaced=True)

    def scaler(most, current):
        return observed(version(kind, "web", spec={"maxReplicas": most}, status={"currentReplicas": current}))

    baseline = Baseline([scaler(5, 1)] * 3)

    assert not baseline.differences(scaler(5, 3)) and baseline.differences(scaler(4, 1))
