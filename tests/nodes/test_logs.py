"""What a pod's log says. The same tests run on kind, where the stand-in really prints it."""

import pytest

from harness import HarnessError, expect
from tests.support.objects import pod


def test_a_log_is_there_when_the_pod_has_ended(cluster, kube):
    text = '{"größe": "100% \\\\n $HOME *"}\n\n  second line'
    kube.pods().will_log(text)
    kube.pods().will_exit(0)
    one = kube.apply(pod(cluster, restartPolicy="Never"))
    expect(one).to_match({"status": {"phase": "Succeeded"}})

    assert one.logs() == text + "\n"
    assert cluster.kubectl("logs", "--follow", "-n", kube.namespace, "one") == text + "\n"


def test_each_rule_adds_to_the_log_of_each_run(cluster, kube):
    def logs(*options):
        return cluster.kubectl("logs", "-n", kube.namespace, "one", *options)

    one = kube.apply(pod(cluster))
    expect(one).to_have_condition("Ready")
    first = kube.pods().will_log("starting")
    kube.pods().will_log("serving")
    first.cancel()
    expect(one.logs).to_match("starting\nserving\n")
    assert logs("--tail=1") == "serving\n"
    assert logs("--limit-bytes=5") == "start"
    assert [line.split()[1] for line in logs("--timestamps", "--since=1h").splitlines()] == ["starting", "serving"]
    assert logs("--since-time=2999-01-01T00:00:00Z") == ""
    with pytest.raises(HarnessError, match='previous terminated container "main" in pod "one" not found'):
        logs("--previous")

    one.exit(1)
    expect(one).to_match({"status": {"containerStatuses": [{"restartCount": 1, "ready": True}]}})
    expect(one.logs).to_match("serving\n")
    assert logs("--previous") == "starting\nserving\n"


def test_an_init_container_logs_only_if_it_is_named(cluster, kube):
    kube.pods().will_log("migrated", container="prepare")
    kube.pods().will_log("serving")
    one = kube.apply(pod(cluster, initContainers=[{"name": "prepare", "image": cluster.stand_in_image}]))
    expect(one).to_have_condition("Ready")
    expect(lambda: [one.logs("prepare"), one.logs()]).to_match(["migrated\n", "serving\n"])
