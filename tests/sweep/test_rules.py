"""The faults that only a sweep makes: watch faults that end by themselves, and a conflict with a finalizer."""

import contextlib

import pytest

from harness import expect
from harness.api.noise import RIVAL_FINALIZER
from harness.faults import edit_signs, windows
from harness.faults.base import Alarm
from harness.faults.catalogue import END, FaultSpec
from harness.faults.kinds import fault_for
from harness.faults.world.stage import Stage
from harness.host import loop
from harness.host.waiting import wait_until
from harness.sweep.baseline import Baseline, Observation
from tests.support.objects import config_map, widget
from tests.support.puppet import PUPPET, Client, about


@pytest.fixture
def release():
    return PUPPET


@pytest.fixture
def stage(_harness_run, controller, kube):
    return Stage(_harness_run.recording, _harness_run.supervisor, controller, kube, 1)


@pytest.fixture
def arm(_harness_run, stage):
    def arm(text):
        rule = fault_for(FaultSpec.parse(text), stage).rule
        loop.call(_harness_run.supervisor.proxy.add, rule)
        return rule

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


def test_lost_events_are_not_waited_for_in_a_new_process_that_never_asks_for_them(kube, controller, stage, arm, watch):
    rule = arm("miss_events added configmaps #1")
    kube.apply(config_map())
    assert list(watch) == ["ERROR"]
    stage.supervisor.replicas[0].note("ready")  # as one does that lost the event while it was starting
    assert not rule.is_over()

    controller.restart()

    assert rule.is_over()


def test_a_new_process_whose_watch_expires_is_waited_for(kube, controller, stage, arm, maps, watch, monkeypatch):
    monkeypatch.setattr(windows, "LULL", 600)
    monkeypatch.setattr(windows, "LONGEST_LOSS", 600)
    rule = arm("miss_events added configmaps #1")
    kube.apply(config_map())
    assert wait_until(lambda: rule.fired, 30)
    controller.restart()
    puppet = Client(about(kube)["kubeconfig"])
    version = puppet.call("GET", maps)[1]["metadata"]["resourceVersion"]

    with puppet.open("GET", f"{maps}?watch=1&resourceVersion={version}"):
        loop.call(stage.supervisor.proxy.remove, rule)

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
    kube, puppet, arm, maps, patch, is_wiped
):
    settings, rule = kube.apply(config_map()), arm("conflict patch configmaps")

    assert puppet.call("PATCH", f"{maps}/settings", patch)[0] == 200

    assert any(RIVAL_FINALIZER in each.object["metadata"].get("finalizers", []) for each in settings.history())
    settings.delete()
    expect(settings).to_be_gone()
    assert bool(rule.complaints()) == is_wiped
    loop.run(rule.withdraw())


def test_a_fault_that_names_a_state_meets_the_first_write_that_says_it(kube, puppet, arm):
    path = f"/apis/test.example/v1/namespaces/{kube.namespace}/widgets/{kube.apply(widget()).name}/status"
    arm("fail patch widgets/status to Ready=True")

    codes = []
    for ready in ("False", "True", "True"):
        codes.append(puppet.call("PATCH", path, {"status": {"conditions": [{"type": "Ready", "status": ready}]}})[0])

    assert codes == [200, 500, 200]


@pytest.mark.parametrize("says_so", [True, False])
def test_an_edit_that_is_not_taken_back_is_an_alarm_unless_the_controller_says_so(
    stage, kube, puppet, maps, monkeypatch, says_so
):
    stage.clean_runs, stage.recovery = Baseline([Observation({})]), 0
    fault, one = fault_for(FaultSpec.parse("undo #1"), stage), kube.apply(widget(size=1))
    puppet.call("POST", maps, config_map(size="1"))
    fault.at_checkpoint(stage.note_checkpoint().number)
    one.patch({"spec": {"size": 2}})
    puppet.call("PATCH", f"{maps}/settings", {"data": {"size": "2"}})
    take_back = fault._take_back

    def take_back_and_refuse(original):
        was_taken_back = take_back(original)
        status = {"conditions": [{"type": "Synced", "status": "False", "reason": "CannotShrink"}]} if says_so else {}
        path = f"/apis/test.example/v1/namespaces/{kube.namespace}/widgets/one/status"
        puppet.call("PATCH", path, {"status": status})
        return was_taken_back

    monkeypatch.setattr(fault, "_take_back", take_back_and_refuse)
    fault.at_checkpoint(END)

    with contextlib.nullcontext() if says_so else pytest.raises(Alarm, match="do not return"):
        fault.judge(test_has_passed=True)
    assert ("CannotShrink" in fault.remark, "generation" in fault.idle_checks) == (says_so, says_so)


def test_an_edit_is_not_taken_back_while_the_test_keeps_the_controller_down(stage, kube, controller):
    stage.clean_runs, stage.recovery = Baseline([Observation({})]), 0
    fault, one = fault_for(FaultSpec.parse("undo #1"), stage), kube.apply(widget(size=1))
    fault.at_checkpoint(stage.note_checkpoint().number)
    one.patch({"spec": {"size": 2}})
    controller.kill()

    fault.at_checkpoint(END)

    assert not fault.has_fired and "the test's own fault" in fault.remark


@pytest.mark.parametrize("lost_a_race", [True, False])
def test_a_warning_about_a_child_that_was_there_already_is_no_refusal(stage, kube, puppet, maps, lost_a_race):
    rules = [{"apiGroups": [""], "resources": ["events"], "verbs": ["create"]}]
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "events"}}
    binding = {"kind": "RoleBinding", "roleRef": {"kind": "Role", "name": "events"}}
    binding["subjects"] = [{"kind": "Group", "name": "system:serviceaccounts"}]
    kube.apply_all([role | {"rules": rules}, role | binding])
    events = f"/api/v1/namespaces/{kube.namespace}/events"
    one = kube.apply(widget())
    codes = [puppet.call("POST", maps, config_map())[0] for _ in range(1 + lost_a_race)]
    event = {"metadata": {"name": "a"}, "involvedObject": {"namespace": kube.namespace}, "type": "Warning"}
    event |= {"reason": "FailedCreate", "message": "Failed to create the settings"}
    assert wait_until(lambda: puppet.call("POST", events, event)[0] == 201, 10)  # the role takes a moment
    stage.supervisor.cluster.catch_up()

    complaints = edit_signs.resting(stage, stage.timeline.find(one.uid), stage.start).complaints

    assert codes == ([201, 409] if lost_a_race else [201])
    assert complaints == (set() if lost_a_race else {"Warning FailedCreate: Failed to create the settings"})


def test_a_logged_error_is_a_trouble_only_until_the_controller_gets_further(stage, kube, puppet, maps):
    one = kube.apply(widget())

    def troubles():
        stage.supervisor.cluster.catch_up()
        return edit_signs.resting(stage, stage.timeline.find(one.uid), stage.start).troubles

    stage.timeline.log("2026-01-01T00:00:00Z\tERROR\tReconciler error", "controller")
    assert troubles()
    puppet.call("POST", maps, config_map())
    assert not troubles()
