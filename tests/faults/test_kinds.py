"""The faults that only a sweep makes: watch faults that end by themselves, and a conflict with a finalizer."""

import pytest

from harness import expect
from harness.api.noise import RIVAL_FINALIZER
from harness.faults import windows
from harness.faults.catalogue import KINDS, parse
from harness.faults.passing import passing_states
from harness.faults.world import World
from harness.host import loop
from harness.host.waiting import wait_until
from harness.oracle.snapshot import UserRules
from harness.search.observer import Observer
from tests.support.objects import config_map, widget
from tests.support.puppet import PUPPET, Client, about


@pytest.fixture
def release():
    return PUPPET


@pytest.fixture
def world(_harness_run, controller, kube):
    world = World(_harness_run.recording, _harness_run.supervisor, controller, kube, 1)
    with world.on_end, world.on_disarm:
        yield world


@pytest.fixture
def arm(world):
    def arm(text):
        spec = parse(text)
        KINDS[spec.kind].arm(world, spec)
        return world.armed[-1]

    return arm


@pytest.fixture
def watch(watch):
    return (event["type"] for event in watch)


def test_events_are_lost_from_the_nth_of_a_type_until_the_watch_expires(kube, puppet, arm, maps, watch):
    rule = arm("miss_events deleted configmaps #2")
    for each in kube.apply_all([config_map("a"), config_map("b")]):
        each.delete()

    assert list(watch) == ["ADDED", "ADDED", "DELETED", "ERROR"]
    assert (rule.fired, rule.is_over()) == (1, False)
    with puppet.open("GET", f"{maps}?watch=1"):
        assert rule.is_over()


def test_lost_events_are_not_waited_for_in_a_new_process_that_never_asks_for_them(kube, controller, world, arm, watch):
    rule = arm("miss_events added configmaps #1")
    kube.apply(config_map())
    assert list(watch) == ["ERROR"]
    world.supervisor.replicas[0].note("ready")  # as one does that lost the event while it was starting
    assert not rule.is_over()

    controller.restart()

    assert rule.is_over()


def test_a_new_process_whose_watch_expires_is_waited_for(kube, controller, world, arm, maps, watch, monkeypatch):
    monkeypatch.setattr(windows, "LULL", 600)
    monkeypatch.setattr(windows, "LONGEST_LOSS", 600)
    rule = arm("miss_events added configmaps #1")
    kube.apply(config_map())
    assert wait_until(lambda: rule.fired, 30)
    controller.restart()
    puppet = Client(about(kube)["kubeconfig"])
    version = puppet.call("GET", maps)[1]["metadata"]["resourceVersion"]

    with puppet.open("GET", f"{maps}?watch=1&resourceVersion={version}"):
        loop.call(world.supervisor.proxy.remove, rule)

    assert not rule.is_over()


def test_a_frozen_watch_thaws_with_nothing_lost(kube, arm, watch, monkeypatch):
    monkeypatch.setattr(windows, "FREEZE", 0.5)
    rule = arm("delay_watch added configmaps #1")
    kube.apply(config_map()).delete()

    assert [next(watch), next(watch)] == ["ADDED", "DELETED"]
    assert rule.timeline.now() - rule.opened_at >= 0.49


@pytest.mark.parametrize(
    ("patch", "is_wiped"), [({"data": {"a": "b"}}, False), ({"metadata": {"finalizers": []}}, True)]
)
def test_the_rivals_finalizer_is_missed_if_wiped_and_never_holds_up_a_deletion(
    kube, puppet, arm, checks, maps, patch, is_wiped
):
    settings = kube.apply(config_map())
    arm("conflict patch configmaps")

    assert puppet.call("PATCH", f"{maps}/settings", patch)[0] == 200

    assert any(RIVAL_FINALIZER in each.object["metadata"].get("finalizers", []) for each in settings.history())
    settings.delete()
    expect(settings).to_be_gone()
    if is_wiped:
        assert RIVAL_FINALIZER in checks.complaint("kept")
    else:
        checks.are_silent("kept")


def test_a_fault_that_names_a_state_meets_the_first_write_that_says_it(kube, puppet, arm):
    path = f"/apis/test.example/v1/namespaces/{kube.namespace}/widgets/{kube.apply(widget()).name}/status"
    arm("fail patch widgets/status to Ready=True")

    codes = []
    for ready in ("False", "True", "True"):
        codes.append(puppet.call("PATCH", path, {"status": {"conditions": [{"type": "Ready", "status": ready}]}})[0])

    assert codes == [200, 500, 200]


@pytest.mark.parametrize("lost_a_race", [True, False])
def test_a_warning_about_a_child_that_was_there_already_is_no_refusal(world, kube, puppet, maps, lost_a_race):
    rules = [{"apiGroups": [""], "resources": ["events"], "verbs": ["create", "list"]}]
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "events"}}
    binding = {"kind": "RoleBinding", "roleRef": {"kind": "Role", "name": "events"}}
    binding["subjects"] = [{"kind": "Group", "name": "system:serviceaccounts"}]
    kube.apply_all([role | {"rules": rules}, role | binding])
    events = f"/api/v1/namespaces/{kube.namespace}/events"
    assert wait_until(lambda: puppet.call("GET", events)[0] == 200, 10)  # the role takes a moment
    one = kube.apply(widget())
    codes = [puppet.call("POST", maps, config_map())[0] for _ in range(1 + lost_a_race)]
    event = {
        "metadata": {"name": "a"},
        "involvedObject": {"namespace": kube.namespace, "uid": one.uid},
        "type": "Warning",
    }
    event |= {"reason": "FailedCreate", "message": "Failed to create the settings"}
    assert puppet.call("POST", events, event)[0] == 201
    world.supervisor.cluster.catch_up()

    warnings = Observer(world, UserRules()).snapshot().warnings

    assert codes == ([201, 409] if lost_a_race else [201])
    assert warnings == ({} if lost_a_race else {"FailedCreate": "Failed to create the settings"})


@pytest.mark.parametrize(
    ("condition", "is_waited_for"),
    [
        ({"type": "Progressing", "status": "True", "reason": "Scaling"}, True),
        ({"type": "Reconciling", "status": "True"}, True),
        ({"type": "Progressing", "status": "False"}, False),
        ({"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"}, False),
    ],
)
def test_silence_is_no_rest_while_the_status_says_that_work_is_under_way(kube, world, condition, is_waited_for):
    made = kube.apply(widget())
    path = f"/apis/test.example/v1/namespaces/{kube.namespace}/widgets/{made.name}/status"
    world.api.call("PATCH", path, {"status": {"conditions": [condition]}})
    expect(made).to_have_condition(condition["type"], condition["status"])

    assert bool(passing_states(world.timeline, world.objects)) == is_waited_for
