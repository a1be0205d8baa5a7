"""The checks `accepted`, `calm` and `steady`, at their edges. The test makes the controller's requests itself."""

import pytest

from harness import HarnessError
from harness.checks.names import expand
from tests.support.objects import config_map
from tests.support.puppet import PUPPET

EARLY, LATE, LATER = "2030-01-01T00:00:00Z", "2030-01-02T00:00:00Z", "2030-01-03T00:00:00Z"


@pytest.fixture
def release():
    return PUPPET


def test_all_stays_the_first_six():
    assert len(expand(["all"])) == 10 and {"accepted", "calm", "steady", "leader"} < expand(["all"])
    assert expand(["strict"]) == expand(["all", "restartable", "truthful"])


class TestAccepted:
    def test_a_refusal_lasts_until_the_same_write_gets_through(self, checks, puppet, one, path):
        puppet.call("PATCH", f"{path}/status", {"status": {"phase": "New"}})
        puppet.call("PATCH", f"{path}/status", {"status": {"phase": 1}})
        puppet.call("PATCH", path, {"spec": {"size": 2}})
        complaint = checks.complaint("accepted")
        assert "the server never accepts patch widgets/status one\n  422" in complaint
        assert "once, and never tried it again" in complaint

        puppet.call("PATCH", f"{path}/status", {"status": {"phase": "Done"}})
        checks.are_silent("accepted")

    def test_a_namespace_that_does_not_exist_is_a_refusal(self, checks, puppet):
        assert puppet.call("POST", "/api/v1/namespaces/nowhere/configmaps", config_map())[0] == 404
        complaint = checks.complaint("accepted")
        assert 'create configmaps settings\n  404 namespaces "nowhere" not found' in complaint
        assert "subresource" not in complaint

    def test_a_kind_that_is_not_served_is_a_refusal(self, kube, checks, puppet):
        gadgets = f"/apis/test.example/v1/namespaces/{kube.namespace}/gadgets"
        with puppet.open("POST", gadgets, {"metadata": {"name": "one"}}) as response:
            assert response.status == 404
        complaint = checks.complaint("accepted")
        assert "never accepts create gadgets one" in complaint and "serves no gadgets.test.example" in complaint

    def test_a_refused_create_with_no_name_is_not_healed_by_one_with_a_name(self, checks, puppet, maps):
        assert puppet.call("POST", maps, {"metadata": {"generateName": "a-", "labels": {"a": "?"}}})[0] == 422
        assert puppet.call("POST", maps, config_map("other"))[0] == 201
        assert "never accepts create configmaps" in checks.complaint("accepted")
        assert puppet.call("POST", maps, {"metadata": {"generateName": "a-"}})[0] == 201
        checks.are_silent("accepted")

    def test_is_silent_on_what_is_part_of_life(self, controller, checks, puppet, maps):
        frozen = config_map(a="1") | {"immutable": True}
        assert [puppet.call("POST", maps, frozen)[0] for _ in range(2)] == [201, 409]
        assert puppet.call("DELETE", f"{maps}/absent")[0] == 404
        assert [puppet.call("PATCH", f"{maps}/settings", {"data": {"a": "2"}})[0] for _ in range(2)] == [422, 422]
        puppet.call("DELETE", f"{maps}/settings")
        with controller.faults.fail("create configmaps"):
            assert puppet.call("POST", maps, config_map("other"))[0] == 500
        checks.are_silent("accepted")


class TestCalm:
    @pytest.mark.parametrize(
        ("line", "what"),
        [
            ('{"level":"error","msg":"Observed a panic","panic":"nil map"}', "a panic"),
            ("2030/01/01 http: panic serving 127.0.0.1:1: nil map", "a panic"),
            ("thread 'tokio-runtime-worker' (7) panicked at src/main.rs:9:5:", "a panic"),
            ("WARNING: DATA RACE", "a data race"),
            ("Task exception was never retrieved", "an exception that nothing caught"),
        ],
    )
    def test_knows_each_runtimes_words(self, kube, checks, line, what):
        kube._recording.timeline.log(line)
        headline, shown, _ = checks.complaint("calm").splitlines()
        assert f"logged {what}" in headline and shown == f"  {line}"

    def test_tells_a_slip_in_a_kopf_handler_from_a_refused_request(self, kube, checks):
        def fail_with(error):
            for line in "Handler 'a' failed with an exception.", "Traceback (most recent call last):", "  a()", error:
                kube._recording.timeline.log(line)

        fail_with("kubernetes.client.exceptions.ApiException: (409)")
        checks.are_silent("calm")
        fail_with("KeyError: 'cache'")
        assert "an exception that its handler did not catch" in checks.complaint("calm")

    def test_is_silent_on_what_was_caught_and_refuses_a_log_cut_short(self, kube, checks):
        timeline = kube._recording.timeline
        for line in "Traceback (most recent call last):", 'level=info msg="recover from panic: true"':
            timeline.log(line)
        checks.are_silent("calm")
        timeline.log_overflowed = True
        with pytest.raises(HarnessError, match="cannot judge"):
            checks.are_silent("calm")


class TestSteady:
    @pytest.fixture
    def report(self, puppet, path):
        def report(status, time):
            condition = {"type": "Ready", "status": status, "lastTransitionTime": time}
            assert puppet.call("PATCH", f"{path}/status", {"status": {"conditions": [condition]}})[0] == 200

        return report

    def test_the_time_may_move_only_with_the_status(self, checks, one, report):
        report("False", EARLY)
        report("True", LATE)
        checks.are_silent("steady")
        report("True", LATER)
        assert "status.conditions[Ready] stayed True, but its lastTransitionTime moved" in checks.complaint("steady")

    def test_the_test_may_move_it_and_the_controller_put_it_back(self, checks, one, report):
        report("True", LATE)
        one.patch_status({"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": EARLY}]})
        report("True", LATE)
        checks.are_silent("steady")
