"""What only real nodes have to get right. test_parity.py covers the verbs themselves."""

import pytest

from e2e.releases import NEW
from harness import Unsupported, expect
from tests.nodes.test_storage import claim, volume_of
from tests.support.objects import deployment, pod

pytestmark = pytest.mark.kind

RESTRICTED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "readOnlyRootFilesystem": True,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


def test_the_cluster_is_as_configured(cluster, kube, pytestconfig):
    assert cluster.version.startswith(pytestconfig.getoption("harness_kubernetes") or "1.34")
    runtimes = [node.read()["status"]["nodeInfo"]["containerRuntimeVersion"] for node in kube.nodes()]
    assert [runtime.partition(":")[0] for runtime in runtimes] == ["containerd"] * 2
    assert 'name="PodLogsQuerySplitStreams",stage="ALPHA"} 1' in cluster.kubectl("get", "--raw", "/metrics")

    manager = kube.list("Pod", {"component": "kube-controller-manager"}, namespace="kube-system").first
    assert any(word.endswith(",-cronjob") for word in manager.read()["spec"]["containers"][0]["command"])


def test_a_rule_reaches_a_controllers_pods_before_they_are_ready(cluster, kube):
    web = kube.get("Deployment", "web")
    pods = kube.pods(owner=web)
    rule = pods.will_stay_unready()
    with expect(pods).never({"status": {"containerStatuses": [{"ready": True}]}}):
        kube.apply(deployment(cluster))
        expect(pods.where({"status": {"phase": "Running"}})).to_have_count(2)

    rule.cancel()
    expect(pods).to_have_condition("Ready", timeout=0)


def test_the_stand_in_takes_a_real_programs_place_in_a_restricted_namespace(cluster, kube):
    policy = {"pod-security.kubernetes.io/enforce": "restricted"}
    kube.get("Namespace", kube.namespace).patch({"metadata": {"labels": policy}})
    container = {
        "name": "main",
        "image": cluster.stand_in_image,
        "imagePullPolicy": "Always",
        "command": ["python", "train.py"],
        "startupProbe": {"httpGet": {"port": 8080}},
        "securityContext": RESTRICTED,
    }
    one = kube.apply(pod(cluster, restartPolicy="Never", containers=[container]))
    expect(one).to_have_condition("Ready")

    one.set_ready(False)
    assert one.logs() == ""
    one.exit(255)
    expect(one).to_match({"status": {"phase": "Failed"}}, timeout=0)


def test_another_image_really_runs_and_takes_no_orders(cluster, kube):
    program = ["python3", "-uc", "import signal; print('hello'); signal.pause()"]
    container = {"name": "main", "image": cluster._cluster.backend.load_image(NEW.image), "command": program}
    one = kube.apply(pod(cluster, containers=[container]))
    expect(one).to_have_condition("Ready")

    for verb in (lambda: one.exit(1), one.oom_kill, lambda: one.set_ready(False)):
        with pytest.raises(Unsupported, match=r"really runs .*reference:dev.*cluster\.stand_in_image"):
            verb()
    with pytest.raises(Unsupported, match="takes no orders"):
        kube.pods().will_exit(1)
    expect(one).to_match(lambda _: one.logs() == "hello\n")


def test_a_real_program_runs_real_commands_and_finds_its_data_again(cluster, kube):
    data = kube.apply(claim())
    container = {
        "name": "main",
        "image": cluster._cluster.backend.load_image(NEW.image),
        "command": ["python3", "-c", "import signal; signal.pause()"],
        "securityContext": {"runAsUser": 1234},
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]

    def run(name, program):
        one = kube.apply(pod(cluster, name, containers=[container], volumes=volumes))
        expect(one).to_have_condition("Ready")
        return cluster.kubectl("exec", "-n", kube.namespace, name, "--", "python3", "-c", program)

    run("writer", "open('/data/note', 'w').write('kept')")
    expect(volume_of(kube, data)).to_match(lambda now: "nodeAffinity" in now["spec"])
    assert run("reader", "print(open('/data/note').read())") == "kept\n"


def test_a_deleted_node_comes_back(kube):
    node = kube.nodes().first
    node.delete()
    expect(node).to_be_gone()

    kube._context.cluster.nodes.reset()
    expect(kube.nodes()).to_have_count(2)
