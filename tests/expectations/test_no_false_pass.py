"""Rules 1 to 5 of the design. Each test sets up something that a naive check would pass, and sees it refused."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Gone, HarnessError, expect
from tests.support.objects import config_map, deployment, pod, widget
from tests.support.puppet import PUPPET, Client, about

GOOD, BAD = {"data": {"state": "good"}}, {"data": {"state": "bad"}}
DONE = {"status": {"phase": "Done"}}


@pytest.fixture
def release():
    return PUPPET


@pytest.fixture
def settings(kube):
    return kube.apply(config_map(state="good"))


def refused(message):
    return pytest.raises(AssertionError, match=message)


def behind_our_back(cluster, kube, *patches):
    """Writes that the harness doesn't wait for."""
    for state in patches:
        path = f"/api/v1/namespaces/{kube.namespace}/configmaps/settings"
        cluster._cluster.api.call("PATCH", path, state)


class TestWaits:
    def test_start_from_a_fresh_read(self, cluster, kube, settings):
        for _ in range(20):
            behind_our_back(cluster, kube, GOOD, BAD)
            with refused('data.state: expected "good", got "bad"'):
                expect(settings).to_match(GOOD, timeout=0)

    @pytest.mark.parametrize("pattern", [DONE, lambda one: one["status"]["phase"] == "Done"], ids=["dict", "function"])
    def test_skip_a_status_about_an_older_spec(self, kube, pattern):
        one = kube.apply(widget(size=1))
        one.patch_status({"phase": "Done", "observedGeneration": 1})
        one.patch({"spec": {"size": 2}})
        with refused("stale: observedGeneration is 1, generation is 2"):
            expect(one).to_match(pattern, timeout=0)
        with refused("stale"):
            expect(kube.list("Widget").where(pattern)).to_have_count(1, timeout=0)

        expect(one).to_match({"spec": {"size": 2}}, timeout=0)
        expect(one).to_match(lambda now: now["spec"]["size"] == 2, timeout=0)
        one.patch_status({"observedGeneration": 2})
        expect(one).to_match(pattern, timeout=0)

    def test_skip_a_condition_about_an_older_spec(self, kube):
        one = kube.apply(widget(size=1))
        one.patch_status({"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]})
        expect(one).to_have_condition("Ready", timeout=0)
        one.patch({"spec": {"size": 2}})
        with refused("stale"):
            expect(one).to_have_condition("Ready", timeout=0)

    def test_take_a_status_for_stale_when_all_its_conditions_are(self, kube):
        one = kube.apply(widget(size=1))
        one.patch_status({"phase": "Done", "conditions": [{"type": "Ready", "observedGeneration": 1}]})
        one.patch({"spec": {"size": 2}})
        for pattern in DONE, lambda now: now["status"]["phase"] == "Done":
            with refused("stale: observedGeneration is 1"):
                expect(one).to_match(pattern, timeout=0)

    def test_match_no_stale_condition_among_fresh_ones(self, kube):
        one = kube.apply(widget(size=1))
        one.patch({"spec": {"size": 2}})
        ready, seen = {"type": "Ready", "status": "True"}, {"type": "Seen", "status": "True"}
        one.patch_status({"conditions": [ready | {"observedGeneration": 1}, seen | {"observedGeneration": 2}]})
        expect(one).to_match({"status": {"conditions": [seen]}}, timeout=0)
        with refused("stale"):
            expect(one).to_match({"status": {"conditions": [ready]}}, timeout=0)
        with refused("stale"):
            expect(kube.list("Widget").where({"status": {"conditions": [ready]}})).to_have_count(1, timeout=0)

    def test_see_writes_in_a_namespace_that_the_test_made(self, kube, controller):
        other = kube.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"generateName": "other-"}})
        puppet, done = Client(about(kube)["kubeconfig"]), threading.Event()

        def loop():
            while not done.is_set():
                puppet.call("DELETE", f"/api/v1/namespaces/{other.name}/configmaps/none")

        with ThreadPoolExecutor() as pool:
            pool.submit(loop)
            try:
                with refused("delete configmaps none"):
                    expect(controller).to_settle(quiet=1, timeout=1.1)
            finally:
                done.set()

    def test_end_at_once_when_the_controller_dies(self, kube, controller, settings):
        controller.restart()
        os.kill(about(kube)["pid"], signal.SIGKILL)
        with pytest.raises(HarnessError, match=r"(?s)killed by signal 9.*puppet: started"):
            expect(settings).to_match(BAD, timeout=3600)

    def test_do_not_take_a_stopped_controller_for_a_settled_one(self, controller):
        controller.stop()
        with pytest.raises(HarnessError, match="not running"):
            expect(controller).to_settle(quiet=0.1)


def test_a_verb_with_no_effect_is_no_failed_expectation(cluster, kube):
    stuck = kube.apply(pod(cluster, nodeSelector={"disk": "none"}))
    object.__setattr__(kube._recording, "timeout", 0)
    with pytest.raises(HarnessError, match="Pod/one did not start"):
        stuck.exit(1)


class TestHolds:
    def test_judge_the_state_at_entry(self, settings):
        with refused("did what it never should"), expect(settings).never(GOOD):
            settings.patch(BAD)

    @pytest.mark.parametrize("hold", [lambda e: e.always(GOOD), lambda e: e.never(BAD)], ids=["always", "never"])
    def test_see_a_state_that_healed_just_before_the_end(self, cluster, kube, settings, hold):
        for _ in range(20):
            with refused('"bad"'), hold(expect(settings)):
                behind_our_back(cluster, kube, BAD, GOOD)

    def test_see_a_member_that_came_and_went(self, kube):
        with refused("ConfigMap/brief"), expect(kube.list("ConfigMap")).never(BAD):
            kube.apply(config_map("brief", state="bad")).delete()

    def test_see_a_zero_that_the_server_leaves_out(self, cluster, kube):
        web = kube.apply(deployment(cluster, "web", 1))
        expect(web).to_match({"status": {"readyReplicas": 1}})
        with refused("leaves out"), expect(web).never({"status": {"readyReplicas": 0}}):
            kube.pods(owner=web).first.set_ready(False)
            expect(web).to_match({"status": {"readyReplicas": None}})

    def test_pass_when_nothing_breaks_them(self, settings):
        with expect(settings).always(GOOD), expect(settings).never(BAD):
            settings.patch({"data": {"other": "1"}})
        expect(settings).to_stay(GOOD, seconds=0.05)

    def test_are_broken_by_deletion(self, settings):
        with refused("it was deleted"), expect(settings).always(GOOD):
            settings.delete()

    def test_passing_through_ignores_the_state_at_entry(self, settings):
        with refused("did not reach state 1 of 1"), expect(settings).passes_through(GOOD, timeout=0):
            pass

    def test_passing_through_needs_a_later_version_for_each_pattern(self, settings):
        with refused("state 2 of 2"), expect(settings).passes_through(BAD, BAD, timeout=0):
            settings.patch(BAD)

    def test_passing_through_minds_the_order(self, settings):
        with expect(settings).passes_through(BAD, GOOD, timeout=0):
            settings.patch(BAD)
            settings.patch(GOOD)
        with refused("state 2 of 2"), expect(settings).passes_through(GOOD, BAD, timeout=0):
            settings.patch(BAD)
            settings.patch(GOOD)

    def test_a_gap_in_the_record_is_an_error(self, cluster, kube):
        with pytest.raises(HarnessError, match="gap"), expect(kube.list("ConfigMap")).never(BAD):
            cluster._cluster.recorder.relist("configmaps")


class TestEmptiness:
    def test_a_dict_needs_a_member(self, kube):
        nothing = kube.list("ConfigMap", labels={"app": "misspelt"})
        with refused("there are none"):
            expect(nothing).to_match(GOOD, timeout=0)
        with refused("there are none"):
            expect(nothing).to_stay(GOOD, seconds=0.01)
        with refused("there are none"), expect(nothing).always(GOOD):
            pass

    def test_only_what_was_seen_can_be_gone(self, kube, settings):
        for subject in kube.get("ConfigMap", "misspelt"), kube.list("Widget"):
            with refused("never existed"):
                expect(subject).to_be_gone()
        with refused("nobody has deleted it"):
            expect(settings).to_be_gone(timeout=0)
        settings.delete()
        expect(kube.get("ConfigMap", "settings")).to_be_gone()

    def test_a_member_that_stopped_matching_has_not_gone(self, kube, settings):
        settings.patch(BAD)
        good = kube.list("ConfigMap").where(GOOD)
        with refused("ConfigMap/settings is no longer among them, but still exists"):
            expect(good).to_be_gone(timeout=0)
        kube.apply(config_map("other", state="good")).delete()
        expect(good).to_be_gone()

    def test_an_orphan_has_not_gone(self, kube, settings):
        owners = [{"apiVersion": "v1", "kind": "ConfigMap", "name": "settings", "uid": settings.uid}]
        orphan, sibling = kube.apply_all([config_map("orphan"), config_map("sibling")])
        for child in orphan, sibling:
            child.patch({"metadata": {"ownerReferences": owners}})
        sibling.delete()
        orphan.patch({"metadata": {"ownerReferences": None}})
        children = kube.list("ConfigMap", owner=settings)
        with refused("ConfigMap/orphan is no longer among them"):
            expect(children).to_be_gone(timeout=0)
        orphan.delete()
        expect(children).to_be_gone()

    def test_a_name_is_no_member(self, kube, settings):
        assert settings in kube.list("ConfigMap")
        assert settings not in kube.list("Widget")
        with pytest.raises(HarnessError, match="a str is never among them"):
            assert "settings" not in kube.list("ConfigMap")

    def test_deleting_a_whole_collection_is_among_the_deletes(self, kube, controller):
        Client(about(kube)["kubeconfig"]).call("DELETE", f"/api/v1/namespaces/{kube.namespace}/configmaps")
        assert [each.verb for each in controller.requests("delete configmaps")] == ["deletecollection"]
        assert controller.requests("delete widgets") == []

    @pytest.mark.parametrize(
        ("pattern", "why"),
        [(lambda one: one["spec"]["Size"] == 1, "asked for 'Size'"), ({"spec": {"size": 0}}, "leaves out")],
        ids=["typo", "zero"],
    )
    def test_a_filter_that_cannot_tell_finds_no_proof_of_none(self, kube, pattern, why):
        one, filtered = kube.apply(widget(extras={})), kube.list("Widget").where(pattern)
        with refused(why):
            expect(filtered).to_have_count(0, timeout=0)
        with pytest.raises(HarnessError, match=why):
            len(filtered)
        with pytest.raises(HarnessError, match=why), expect(filtered).never(DONE):
            pass
        one.delete()
        expect(filtered).to_have_count(0)

    def test_a_filter_may_pass_over_members_that_lack_its_key(self, kube, settings):
        good = kube.list("ConfigMap").where(lambda one: one["data"]["state"] == "good")
        kube.apply(config_map("other", colour="red"))
        expect(good).to_have_count(1, timeout=0)
        assert list(good) == [settings]

    def test_a_handle_is_no_proof_that_its_object_exists(self, kube):
        with pytest.raises(HarnessError, match="does not exist"):
            assert kube.get("ConfigMap", "misspelt")

    def test_an_empty_pattern_is_an_error(self, settings):
        with pytest.raises(HarnessError, match="no pattern"):
            expect(settings).never({})

    def test_a_misspelt_resource_is_not_an_empty_list_of_requests(self, controller):
        with pytest.raises(HarnessError, match="Did you mean 'pods'"):
            controller.requests("create pod")
        with pytest.raises(HarnessError, match="No request"):
            controller.requests("update widgets/finalizers")

    def test_a_competing_status_that_the_server_would_ignore_is_an_error(self, controller):
        with pytest.raises(HarnessError, match="patch_status"):
            controller.faults.conflict("update widgets/status", DONE)


class TestPatterns:
    @pytest.mark.parametrize(
        ("kind", "pattern", "error"),
        [
            ("Pod", {"status": {"phaze": "Failed"}}, "Pod.status has no field 'phaze'. Did you mean 'phase'"),
            ("Pod", {"spec": {"containers": [{"imag": "x"}]}}, r"containers\[\] has no field 'imag'"),
            ("Pod", {"status": {"conditions": [{"status": True}]}}, "of type string"),
            ("Widget", {"status": {"state": "Bad"}}, "Widget.status has no field 'state'"),
            ("Widget", {"metadata": {"label": {"a": "b"}}}, "Did you mean 'labels'"),
            ("Widget", {"spec": {"size": True}}, "of type integer"),
        ],
    )
    def test_a_field_that_the_schema_lacks_is_an_error(self, kube, kind, pattern, error):
        with pytest.raises(HarnessError, match=error):
            expect(kube.list(kind)).never(pattern)

    def test_free_form_fields_take_any_key(self, kube):
        one = kube.apply(widget(extras={"a": {"b": 1}}))
        expect(one).to_match({"spec": {"extras": {"a": {"b": 1}}}, "metadata": {"labels": {"x": None}}}, timeout=0)

    def test_a_missing_key_is_not_yet_in_a_wait_and_an_error_in_a_hold(self, settings):
        with refused("asked for 'stat'"):
            expect(settings).to_match(lambda now: now["data"]["stat"] == "good", timeout=0)
        with (
            pytest.raises(HarnessError, match="asked for 'stat'"),
            expect(settings).never(lambda now: now["data"]["stat"] == "bad"),
        ):
            pass

    def test_an_item_that_next_cannot_find_is_not_yet(self, settings):
        with refused("found nothing"):
            expect(settings).to_match(lambda now: next(each for each in now["data"] if each == "x") == "", timeout=0)

    def test_a_function_must_answer_with_a_bool(self, settings):
        with pytest.raises(HarnessError, match="must return a bool"), expect(settings).never(lambda now: None):
            pass

    def test_a_function_cannot_alter_the_record(self, settings):
        expect(settings).to_match(lambda now: now["data"].pop("state") == "good")
        expect(settings).to_match(GOOD, timeout=0)


class TestIdentity:
    def test_a_namesake_is_another_object(self, kube, settings):
        settings.delete()
        namesake = kube.apply(config_map(state="good"))

        assert namesake != settings
        with refused("it was deleted"):
            expect(settings).to_match(GOOD, timeout=0)
        for verb in settings.read, settings.delete, lambda: settings.patch(BAD):
            with pytest.raises(Gone):
                verb()
        expect(settings).to_be_gone(timeout=0)
        expect(namesake).to_match(GOOD, timeout=0)

    def test_a_hold_that_begins_with_no_object_is_about_the_name(self, kube):
        with refused("never should"), expect(kube.get("ConfigMap", "settings")).never(BAD):
            kube.apply(config_map(state="good")).delete()
            kube.apply(config_map(state="bad"))

    def test_an_owner_may_come_and_go_inside_a_hold(self, kube):
        kube.apply(widget()).delete()
        with refused("ConfigMap/child"), expect(kube.list("ConfigMap", owner=kube.get("Widget", "one"))).never(BAD):
            owner, child = kube.apply(widget()), config_map("child", state="bad")
            reference = {"apiVersion": "test.example/v1", "kind": "Widget", "name": "one", "uid": owner.uid}
            child["metadata"]["ownerReferences"] = [reference]
            kube.apply(child)
            owner.delete()

    def test_ownership_runs_through_deleted_links(self, cluster, kube):
        web, other = kube.apply_all([deployment(cluster, "web", 1), deployment(cluster, "other", 1)])
        survivor = kube.pods(owner=web).first
        survivor.patch({"metadata": {"finalizers": ["example.com/stay"]}})
        replica_set = kube.list("ReplicaSet", owner=web).first
        web.delete()
        expect(replica_set).to_be_gone()

        assert list(kube.pods(owner=web)) == [survivor]
        assert kube.pods(owner=other).first != survivor
