"""The general checks at their edges. The test makes the controller's requests itself, with the puppet's credentials."""

import threading

import pytest

from harness import HarnessError, expect
from harness.checks import grants
from harness.timeline.entries import Gap
from tests.support.objects import config_map, pod
from tests.support.puppet import PUPPET

HELD = {"metadata": {"finalizers": ["example.com/held"]}}


@pytest.fixture
def release():
    return PUPPET


@pytest.fixture
def repeat(puppet):
    """Makes a request a few times, and then again and again until the test ends."""
    done, threads = threading.Event(), []

    def repeat(*request, period=0.02, first=8):
        def run(times):
            while times and not done.wait(period):
                puppet.call(*request)
                times -= 1

        run(first)
        threads.append(threading.Thread(target=run, args=[10**6]))
        threads[-1].start()

    yield repeat
    done.set()
    for thread in threads:
        thread.join()


def owned_by(owner, name="child", **options):
    reference = {"apiVersion": "test.example/v1", "kind": "Widget", "name": owner.name, "uid": owner.uid, **options}
    return {"metadata": {"name": name, "ownerReferences": [reference]}}


class TestPermitted:
    def test_gathers_the_missing_rules(self, kube, checks, puppet):
        for method in "GET", "DELETE":
            puppet.call(method, f"/api/v1/namespaces/{kube.namespace}/services/web")
        puppet.call("GET", "/metrics")
        complaint = checks.complaint("permitted")
        assert '- apiGroups: [""]\n      resources: ["services"]\n      verbs: ["delete", "get"]' in complaint
        assert '- nonResourceURLs: ["/metrics"]' in complaint

    def test_is_silent_on_denials_that_the_test_caused(self, controller, checks, puppet, maps):
        with controller.faults.fail("list configmaps", 403):
            assert puppet.call("GET", maps)[0] == 403
        with controller.without_permission("create configmaps"):
            assert puppet.call("POST", maps, config_map())[0] == 403
            checks.are_silent("permitted")
        checks.are_silent("permitted")

    def test_reports_a_policy_until_the_request_gets_through(self, cluster, kube, checks, puppet):
        namespace, create = kube.get("Namespace", kube.namespace), f"/api/v1/namespaces/{kube.namespace}/pods"
        needy = pod(cluster, serviceAccountName="missing")
        assert puppet.call("POST", create, needy)[0] == 403
        assert f"error looking up service account {namespace.name}/missing" in checks.complaint("permitted")

        assert puppet.call("POST", create, pod(cluster))[0] == 201
        checks.are_silent("permitted")


class TestQuiet:
    def test_counts_writes_that_change_nothing(self, checks, one, path, repeat):
        repeat("PATCH", path, {"spec": {"size": 1}})
        complaint = checks.complaint("quiet", patience=1.5)
        assert "patch widgets one" in complaint
        assert "these writes change nothing" in complaint

    def test_looks_longer_for_a_loop_that_is_slower_than_its_window(self, checks, one, path, repeat):
        repeat("PATCH", path, {"spec": {"size": "big"}}, period=0.45, first=3)
        assert "it is refused: 422" in checks.complaint("quiet", patience=2)

    def test_outwaits_the_back_off_of_a_write_that_is_always_refused(self, checks, puppet, one, path, repeat):
        invalid = "PATCH", path, {"spec": {"size": "big"}}
        puppet.call(*invalid)
        puppet.call(*invalid)
        repeat(*invalid, period=1.2, first=1)
        assert "it is refused: 422" in checks.complaint("quiet", patience=2)

    def test_ignores_events_and_reads(self, kube, checks, one, path, repeat):
        repeat("POST", f"/api/v1/namespaces/{kube.namespace}/events", {})
        repeat("GET", path)
        checks.are_silent("quiet")


class TestGeneration:
    def test_goes_by_the_newest_condition_if_the_status_has_none_of_its_own(self, checks, puppet, one, path):
        def report(**generations):
            conditions = [{"type": name, "observedGeneration": seen} for name, seen in generations.items()]
            puppet.call("PATCH", f"{path}/status", {"status": {"conditions": conditions}})

        one.patch({"spec": {"size": 2}})
        report(Ready=2, Audited=1)
        checks.are_silent("generation")
        report(Ready=1, Audited=1)
        assert "observedGeneration 1, but generation 2" in checks.complaint("generation")

    def test_leaves_alone_a_status_that_the_test_writes(self, checks, one):
        one.patch_status({"observedGeneration": 1})
        one.patch({"spec": {"size": 2}})
        checks.are_silent("generation")


class TestKept:
    def test_a_status_may_be_rewritten_but_an_added_condition_must_stay(self, controller, checks, puppet, one, path):
        audited = {"type": "Audited", "status": "True"}
        with controller.faults.conflict("patch widgets/status", patch_status={"phase": "Odd", "conditions": [audited]}):
            puppet.call("PATCH", f"{path}/status", {"status": {"phase": "Done"}})
        checks.are_silent("kept")
        puppet.call("PATCH", f"{path}/status", {"status": {"conditions": [{"type": "Ready"}]}})
        assert "lost status.conditions[Audited]" in checks.complaint("kept")

    def test_a_spec_that_is_put_back_is_lost(self, controller, checks, puppet, one, path):
        with controller.faults.conflict("patch widgets", {"spec": {"size": 5}}):
            puppet.call("PATCH", path, {"spec": {"size": 1}})
        assert "lost spec.size" in checks.complaint("kept")

    @pytest.mark.parametrize("left", [None, ["example.com/held"]], ids=["wiped", "kept"])
    def test_a_finalizer_must_outlast_the_controllers_own(self, kube, controller, checks, puppet, one, path, left):
        with controller.faults.conflict("patch widgets", HELD):
            puppet.call("PATCH", path, {"metadata": {"finalizers": ["example.com/held", "test.example/own"]}})
        one.delete()
        puppet.call("PATCH", path, {"metadata": {"finalizers": left}})
        if left:
            one._recording.api.call("PATCH", path, {"metadata": {"finalizers": None}})  # its owner comes for it
            checks.are_silent("kept")
        else:
            assert "lost metadata.finalizers[example.com/held]" in checks.complaint("kept")

    def test_the_test_may_take_it_away(self, controller, checks, puppet, one, path):
        with controller.faults.conflict("patch widgets", HELD):
            puppet.call("PATCH", path, {})
        one.patch({"metadata": {"finalizers": None}})
        puppet.call("PATCH", path, {})  # changes nothing, so it returns the test's revision
        checks.are_silent("kept")

    def test_refuses_a_record_with_a_gap(self, controller, checks, puppet, one, path):
        with controller.faults.conflict("patch widgets"):
            puppet.call("PATCH", path, {})
        one._recording.timeline.add(Gap(0, one._resource, frozenset([one.uid])))
        with pytest.raises(HarnessError, match="its history has a gap"):
            checks.are_silent("kept")


class TestClean:
    def test_names_the_finalizer_that_holds_an_object(self, checks, puppet, one, path):
        one.patch(HELD)
        puppet.call("PATCH", path, {"metadata": {"finalizers": ["example.com/held", "test.example/stuck"]}})
        complaint = checks.complaint("clean", patience=2)
        assert "Widget/one does not go: it is held by the finalizer test.example/stuck\n" in complaint

    def test_takes_off_the_tests_own_finalizers_and_lets_fixtures_delete_again(self, kube, checks, puppet, one, maps):
        puppet.call("POST", maps, owned_by(one))
        for each in one, kube.get("ConfigMap", "child"):
            each.patch(HELD)
        checks.are_silent("clean")
        assert puppet.call("GET", f"{maps}/child")[0] == 404
        one.delete()

    def test_allows_what_the_test_orphaned_but_not_what_never_had_an_owner(self, checks, puppet, one, maps):
        puppet.call("POST", maps, owned_by(one))
        puppet.call("POST", maps, config_map("stray"))
        one.delete(propagation="Orphan")
        expect(one).to_be_gone()
        complaint = checks.complaint("clean")
        assert "ConfigMap/stray, which the controller made, outlives" in complaint
        assert "child" not in complaint


def test_no_check_passes_on_a_record_that_overflowed(checks, one, monkeypatch):
    monkeypatch.setattr("harness.timeline.timeline.RECORD_LIMIT", 0)
    with pytest.raises(HarnessError, match="cannot be judged"):
        checks.are_silent()
    monkeypatch.undo()
    one.patch({"spec": {"size": 2}})


def test_grants_that_only_admission_uses_count_as_used(kube, checks, puppet, one, maps):
    finalizers, delete = ("test.example", "widgets/finalizers", "update"), ("", "configmaps", "delete")

    def used():
        checks.are_silent("quiet")
        return grants.used(one._recording.timeline) & {finalizers, delete}

    puppet.call("POST", maps, owned_by(one))
    assert used() == set()
    puppet.call("POST", maps, owned_by(one, "blocker", blockOwnerDeletion=True))
    assert used() == {finalizers}
    puppet.call("PATCH", f"{maps}/child", {"metadata": {"ownerReferences": None}})
    assert used() == {finalizers, delete}
