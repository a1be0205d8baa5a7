"""Each pod and node verb as a story that runs on any cluster, and ends with its pod at rest."""

import pytest

from harness import expect
from harness.versions import numbers
from tests.support.objects import config_map, pod

STORIES = {}


def story(tell):
    STORIES[tell.__name__] = tell
    return tell


def ready(cluster, kube, **spec):
    one = kube.apply(pod(cluster, **spec))
    expect(one).to_have_condition("Ready")
    return one


def delete(one):
    one.delete()
    expect(one).to_be_gone()


def phase(name):
    return {"status": {"phase": name}}


def container(**status):
    return {"status": {"containerStatuses": [status]}}


def stand_in(cluster, name, **more):
    return {"name": name, "image": cluster.stand_in_image, **more}


def waiting(reason):
    return container(state={"waiting": {"reason": reason}})


def secret(name, **data):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}


def await_warning(kube, text):
    events = kube.list("Event").where(lambda event: event["type"] == "Warning" and text in event["message"])
    expect(lambda: len(events) > 0).to_match(True)


def mounting(cluster, kube, **source):
    main = stand_in(cluster, "main", volumeMounts=[{"name": "v", "mountPath": "/v"}])
    return kube.apply(pod(cluster, containers=[main], volumes=[{"name": "v", **source}]))


def variable(source, name, key, **more):
    return {"name": f"{name}_{key}".upper(), "valueFrom": {source: {"name": name, "key": key, **more}}}


def another_stand_in(cluster):
    """The same program under a second name."""
    name, nodes = cluster.stand_in_image + "-again", cluster._cluster.nodes
    if nodes.runs_images:
        for node in nodes._machines.workers:
            nodes._machines.engine.shell(
                node, 'ctr -n k8s.io images tag --force "$1" "$2"', cluster.stand_in_image, name
            )
    return name


def set_image(cluster, kube, image):
    cluster.kubectl("set", "image", "-n", kube.namespace, "pod/one", f"main={image}")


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
    delete(ready(cluster, kube))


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


@story
def late_secret_for_the_environment(cluster, kube):
    one = kube.apply(pod(cluster, containers=[stand_in(cluster, "main", envFrom=[{"secretRef": {"name": "late"}}])]))
    expect(one).to_match(waiting("CreateContainerConfigError"))
    await_warning(kube, "late")
    kube.apply(secret("late"))
    expect(one).to_have_condition("Ready")


@story
def missing_key_holds_back_one_container(cluster, kube):
    kube.apply(config_map("settings", other="1") | {"binaryData": {"mode": "AA=="}})
    main = stand_in(cluster, "main", env=[variable("configMapKeyRef", "settings", "mode")])
    one = kube.apply(pod(cluster, containers=[main, stand_in(cluster, "other")]))
    held = {"name": "main", "state": {"waiting": {"reason": "CreateContainerConfigError"}}}
    expect(one).to_match({"status": {"containerStatuses": [held, {"name": "other", "ready": True}]}})
    await_warning(kube, "mode")


@story
def init_container_lacks_a_key(cluster, kube):
    kube.apply(secret("login", user="u"))
    prepare = stand_in(cluster, "prepare", env=[variable("secretKeyRef", "login", "password")])
    one = kube.apply(pod(cluster, initContainers=[prepare]))
    held = {"state": {"waiting": {"reason": "CreateContainerConfigError"}}}
    expect(one).to_match({"status": {"initContainerStatuses": [held]}})
    await_warning(kube, "password")


@story
def late_config_map_for_a_volume(cluster, kube):
    one = mounting(cluster, kube, configMap={"name": "late", "items": [{"key": "mode", "path": "mode"}]})
    await_warning(kube, "not found")
    kube.apply(config_map("late", other="1"))
    await_warning(kube, "mode")
    kube.apply(config_map("late") | {"binaryData": {"mode": "AA=="}})
    expect(one).to_have_condition("Ready")


@story
def projected_volume_lacks_a_key(cluster, kube):
    kube.apply(secret("login", user="u"))
    source = {"secret": {"name": "login", "items": [{"key": "password", "path": "password"}]}}
    one = mounting(cluster, kube, projected={"sources": [source]})
    await_warning(kube, "password")
    expect(one).to_match(waiting("ContainerCreating"))


@story
def nothing_optional_or_unused_is_waited_for(cluster, kube):
    kube.apply(secret("login"))
    main = stand_in(
        cluster,
        "main",
        envFrom=[{"configMapRef": {"name": "absent", "optional": True}}],
        env=[variable("secretKeyRef", name, "password", optional=True) for name in ("absent", "login")],
        volumeMounts=[{"name": "optional", "mountPath": "/v"}],
    )
    volumes = [
        {"name": "optional", "secret": {"secretName": "login", "optional": True, "items": [{"key": "k", "path": "k"}]}},
        {"name": "unused", "secret": {"secretName": "absent"}},
    ]
    ready(cluster, kube, containers=[main], volumes=volumes)


@story
def deletion_before_the_start(cluster, kube):
    one = mounting(cluster, kube, secret={"secretName": "absent"})
    await_warning(kube, "absent")
    expect(one).to_match(waiting("ContainerCreating"))
    delete(one)


@story
def root_where_it_is_forbidden(cluster, kube):
    one = kube.apply(pod(cluster, securityContext={"runAsNonRoot": True, "runAsUser": 0}))
    expect(one).to_match(waiting("CreateContainerConfigError"))
    await_warning(kube, "non-root")


@story
def impossible_image(cluster, kube):
    one = kube.apply(pod(cluster, containers=[{"name": "main", "image": "example.invalid/web:"}]))
    expect(one).to_match(waiting("InvalidImageName"))
    await_warning(kube, "invalid reference format")


@story
def image_that_cannot_be_pulled(cluster, kube):
    if not cluster._cluster.nodes.runs_images:
        kube.pods().will_wait("ImagePullBackOff")
    one = kube.apply(pod(cluster, containers=[{"name": "main", "image": "kube-harness.invalid/absent:1"}]))
    expect(one).to_match(waiting("ImagePullBackOff"))


@story
def slow_stop(cluster, kube):
    kube.pods().will_stop_slowly(2)
    delete(ready(cluster, kube))


@story
def kill_after_the_grace_period(cluster, kube):
    kube.pods().will_stop_slowly(600)
    delete(ready(cluster, kube, terminationGracePeriodSeconds=2))


@story
def final_phase_from_somebody_else(cluster, kube):
    one = ready(cluster, kube)
    one.patch_status({"phase": "Failed"})
    one.patch({"metadata": {"annotations": {"look": "now"}}})  # or a kubelet takes up to a minute
    expect(one).to_match(container(state={"terminated": {"exitCode": 143}}))
    expect(one).to_have_condition("PodReadyToStartContainers", "False")


@story
def host_network(cluster, kube):
    ready(cluster, kube, hostNetwork=True)


@story
def changed_image(cluster, kube):
    image = another_stand_in(cluster)
    one = ready(cluster, kube)
    set_image(cluster, kube, image)
    expect(one).to_match(container(restartCount=1, ready=True))


@story
def restart_by_a_rule(cluster, kube):
    if numbers(cluster.version) < (1, 34):
        pytest.skip("restartPolicyRules came with Kubernetes 1.34")
    rules = [{"action": "Restart", "exitCodes": {"operator": "In", "values": [42]}}]
    one = ready(cluster, kube, containers=[stand_in(cluster, "main", restartPolicy="Never", restartPolicyRules=rules)])
    one.exit(42)
    expect(one).to_match(container(restartCount=1, ready=True))
    one.finish(1)
    expect(one).to_match(phase("Failed"), timeout=0)


@story
def added_capacity(cluster, kube):
    node = kube.nodes().first
    node.patch_status({"capacity": {"test.example/gpu": "2"}})
    expect(node).to_match({"status": {"allocatable": {"test.example/gpu": "2"}}})
    ready(cluster, kube, containers=[stand_in(cluster, "main", resources={"limits": {"test.example/gpu": "1"}})])
