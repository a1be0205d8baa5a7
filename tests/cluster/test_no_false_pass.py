"""Rules 1 to 5 of the design. Each test sets up something that a naive check would pass, and sees it refused."""

import os
import signal

import pytest

from harness import Gone, HarnessError, expect
from tests.support.objects import config_map, deployment, widget
from tests.support.puppet import PUPPET, about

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
        cluster._site.api.call("PATCH", path, state)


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

    def test_end_at_once_when_the_controller_dies(self, kube, controller, settings):
        controller.restart()
        os.kill(about(kube)["pid"], signal.SIGKILL)
        with pytest.raises(HarnessError, match=r"(?s)killed by signal 9.*puppet: started"):
            expect(settings).to_match(BAD, timeout=3600)

    def test_do_not_take_a_stopped_controller_for_a_settled_one(self, controller):
        controller.stop()
        with pytest.raises(HarnessError, match="not running"):
            expect(controller).to_settle(quiet=0.1)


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
            cluster._site.recorder.relist("configmaps")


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

    def test_an_empty_pattern_is_an_error(self, settings):
        with pytest.raises(HarnessError, match="no pattern"):
            expect(settings).never({})

    def test_a_misspelt_resource_is_not_an_empty_list_of_requests(self, controller):
        with pytest.raises(HarnessError, match="Did you mean 'pods'"):
            controller.requests("create pod")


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

    def test_ownership_runs_through_deleted_links(self, cluster, kube):
        web, other = kube.apply_all([deployment(cluster, "web", 1), deployment(cluster, "other", 1)])
        survivor = kube.pods(owner=web).first
        survivor.patch({"metadata": {"finalizers": ["example.com/stay"]}})
        replica_set = kube.list("ReplicaSet", owner=web).first
        web.delete()
        expect(replica_set).to_be_gone()

        assert list(kube.pods(owner=web)) == [survivor]
        assert kube.pods(owner=other).first != survivor
