"""Several processes and replicas, each with its own account, log, requests and faults."""

import psutil
import pytest

from harness import HarnessError, Release, expect
from tests.support.crew import CREW, member, order

MANIFESTS = member("left") + member("right")
PAIR = Release(
    MANIFESTS,
    command={name: [*CREW, "copier", f"--name={name}", "--port={port:metrics}"] for name in ("left", "right")},
)


def replicated(lock):
    return Release(member("left"), command=[*CREW, "copier", f"--lock={lock}"], replicas=2)


@pytest.fixture
def release():
    return PAIR


def await_copy(kube, name):
    copy = kube.get("ConfigMap", f"{name}-copy")
    expect(copy).to_match({"kind": "ConfigMap"})
    return copy.read()


def await_log(controller, text):
    assert controller._recording.timeline.wait(lambda: text in controller.logs(), 30), controller.logs()


def test_each_process_has_its_own_requests_log_faults_and_account(kube, controller):
    left, right = controller["left"], controller["crew/right"]
    assert controller.replicas == [left, right]

    with right.faults.fail("create configmaps", code=403):
        kube.apply(order("a", "left"))
        await_copy(kube, "a")
        kube.apply(order("b", "right"))
    with left.without_permission("create configmaps"):
        kube.apply(order("c", "left"))
        kube.apply(order("d", "right"))
        await_log(left, "copied c 403")
        await_copy(kube, "d")

    assert [each.code for each in left.requests("create configmaps")] == [201, 403]
    assert [each.code for each in right.requests("create configmaps")] == [403, 201]
    assert len(controller.requests("create configmaps")) == 4
    assert "serviceaccount:crew:left" in left.requests("create configmaps")[1].message
    assert "serviceaccount:crew:right" in right.requests("create configmaps")[0].message
    assert "right" not in left.logs()
    assert "right copied b" in controller.logs()


def test_a_crash_or_a_kill_ends_one_process_and_a_death_names_it(kube, controller):
    with controller.faults.crash_after("create configmaps"):
        kube.apply(order("a", "left"))
    assert (repr(controller["left"]), repr(controller["right"])) == (
        "<Controller left stopped>",
        "<Controller right running>",
    )
    kube.apply(order("b", "right"))
    pid = await_copy(kube, "b")["data"]["pid"]

    controller.start()
    controller["left"].kill()
    kube.apply(order("c", "right"))
    assert await_copy(kube, "c")["data"]["pid"] == pid
    assert f"at {controller['left'].port('metrics')}" in controller["left"].logs()

    psutil.Process(int(pid)).kill()
    with pytest.raises(HarnessError, match="The process right was killed by signal 9"):
        await_copy(kube, "nothing")


def test_a_slip_is_named_with_its_cure(controller):
    slips = {
        r"no process named 'middle'.*left, right": lambda: controller["middle"],
        r"controller\[name\]": lambda: controller.port("metrics"),
        r"no \{port:health\}.*: metrics": lambda: controller["left"].port("health"),
        "whole controller": lambda: controller["left"].upgrade(PAIR),
        r"command=\{'middle'.*left, right": lambda: controller.upgrade(Release(MANIFESTS, command={"middle": CREW})),
    }
    for error, slip in slips.items():
        with pytest.raises(HarnessError, match=error):
            slip()


@pytest.mark.parametrize("release", [replicated("Lease"), replicated("ConfigMap")], ids=["Lease", "ConfigMap"])
def test_the_standby_takes_over_from_a_killed_leader(kube, controller):
    first = controller.leader
    (standby,) = [each for each in controller.replicas if each is not first]
    kube.apply(order("a"))
    await_copy(kube, "a")
    assert "a-copy" not in [each.name for each in standby.requests("create configmaps")]

    first.kill()
    assert controller.leader is standby
    kube.apply(order("b"))
    await_copy(kube, "b")
    assert "b-copy" in [each.name for each in standby.requests("create configmaps")]
