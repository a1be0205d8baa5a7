"""Each pod and node verb as a story that runs on any cluster, and ends with its pod at rest."""

from harness import expect
from tests.support.objects import pod

STORIES = {}


def story(tell):
    STORIES[tell.__name__] = tell
    return tell


def ready(cluster, kube, **spec):
    one = kube.apply(pod(cluster, **spec))
    expect(one).to_have_condition("Ready")
    return one


def phase(name):
    return {"status": {"phase": name}}


def container(**status):
    return {"status": {"containerStatuses": [status]}}


def stand_in(cluster, name, **more):
    return {"name": name, "image": cluster.stand_in_image, **more}


@story
def success(cluster, kube):
    ready(cluster, kube, restartPolicy="Never").exit(0)


@story
def kill_for_memory(cluster, kube):
    ready(cluster, kube, restartPolicy="Never").oom_kill()


@story
def restart_then_back_off(cluster, kube):
    one = ready(cluster, kube)
    one.exit(0)
    expect(one).to_match(container(restartCount=1, ready=True))
    one.exit(2)
    expect(one).to_match(container(state={"waiting": {"reason": "CrashLoopBackOff"}}))


@story
def restart_on_failure_only(cluster, kube):
    one = ready(cluster, kube, restartPolicy="OnFailure")
    one.exit(1)
    expect(one).to_match(container(restartCount=1, ready=True))
    one.exit(0)


@story
def two_containers_end_in_turn(cluster, kube):
    one = ready(cluster, kube, restartPolicy="Never", containers=[stand_in(cluster, name) for name in ("main", "aid")])
    one.exit(3)
    one.exit(0, container="aid")


@story
def finish(cluster, kube):
    containers = [stand_in(cluster, name) for name in ("main", "aid")]
    ready(cluster, kube, restartPolicy="Never", containers=containers).finish(3)


@story
def unready_and_back(cluster, kube):
    one = ready(cluster, kube)
    one.set_ready(False)
    one.set_ready(True)


@story
def eviction(cluster, kube):
    one = ready(cluster, kube)
    one.evict()
    expect(one).to_be_gone()


@story
def clean_exit_on_deletion(cluster, kube):
    kube.pods().will_exit_when_stopped(0)
    one = ready(cluster, kube)
    one.delete()
    expect(one).to_be_gone()


@story
def deadline(cluster, kube):
    one = ready(cluster, kube)
    one.patch({"spec": {"activeDeadlineSeconds": 1}})
    expect(one).to_match(phase("Failed"))


@story
def init_container_and_sidecar(cluster, kube):
    inits = [stand_in(cluster, "prepare"), stand_in(cluster, "sidecar", restartPolicy="Always")]
    one = ready(cluster, kube, restartPolicy="Never", initContainers=inits)
    one.exit(0)
    expect(one).to_match(phase("Succeeded"))


@story
def failed_init_container(cluster, kube):
    kube.pods().will_exit(5, container="prepare")
    one = kube.apply(pod(cluster, restartPolicy="Never", initContainers=[stand_in(cluster, "prepare")]))
    expect(one).to_match(phase("Failed"))


@story
def exit_before_readiness(cluster, kube):
    kube.pods().will_exit(7)
    expect(kube.apply(pod(cluster, restartPolicy="Never"))).to_match(phase("Failed"))


@story
def exit_after_readiness(cluster, kube):
    kube.pods().will_exit(7, after=1)
    expect(kube.apply(pod(cluster, restartPolicy="Never"))).to_match(phase("Failed"))


@story
def unready_from_the_start(cluster, kube):
    kube.pods().will_stay_unready()
    one = kube.apply(pod(cluster))
    expect(one).to_match(phase("Running"))
    expect(one).to_stay(container(ready=False), seconds=1.5)


@story
def drain(cluster, kube):
    kube.get("Node", ready(cluster, kube).read()["spec"]["nodeName"]).drain()


@story
def node_failure(cluster, kube):
    one = ready(cluster, kube, tolerations=[{"operator": "Exists"}])
    node = kube.get("Node", one.read()["spec"]["nodeName"])
    node.fail()
    expect(one).to_have_condition("Ready", "False")
    expect(node).to_match({"spec": {"taints": [{"effect": "NoSchedule"}, {"effect": "NoExecute"}]}})
    node.recover()
    expect(one).to_have_condition("Ready")
