"""Pods that answer, at their addresses and through Services and names. `test_in_isolation.py` runs this."""

import contextlib
import sys
from pathlib import Path

import psutil
import pytest

from harness import expect
from harness.host.certificates import Authority
from harness.network.advice import unanswered
from harness.report.hints import likely_causes
from tests.support.dialler import FOLDER, ask, in_python
from tests.support.objects import pod_spec
from tests.support.puppet import Client

ECHO = [sys.executable, FOLDER / "echo.py"]
LABELS = {"app": "db"}
READY = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}


def service(name, **spec):
    spec = {"selector": LABELS, "ports": [{"name": "web", "port": 80, "targetPort": "web"}]} | spec
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec}


@pytest.fixture
def make_set(kube, cluster):
    """Makes the ready pods db-0 and so on, behind the Service `db` and the headless `peers`."""

    def make_set(replicas=1, volumes=(), claims=(), **container):
        spec = pod_spec(cluster, volumes=list(volumes))
        spec["containers"][0] |= {"ports": [{"name": "web", "containerPort": 8000}], **container}
        body = {"replicas": replicas, "serviceName": "peers", "podManagementPolicy": "Parallel"}
        body |= {"selector": {"matchLabels": LABELS}, "template": {"metadata": {"labels": LABELS}, "spec": spec}}
        body["volumeClaimTemplates"] = list(claims)
        stateful_set = {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db"}, "spec": body}
        kube.apply_all([service("db"), service("peers", clusterIP="None"), stateful_set])
        pods = [kube.get("Pod", f"db-{number}") for number in range(replicas)]
        for pod in pods:
            expect(pod).to_match(READY)
        return pods

    return make_set


def address(pod):
    return pod.read()["status"]["podIP"]


def test_a_pod_is_served_by_its_address_its_services_and_its_names(kube, controller, make_set):
    kube.pods(LABELS).will_serve(8000, lambda request: f"{request.pod.name} {request.query['q']}")
    (pod,) = make_set()
    kube.apply(service("alias", type="ExternalName", externalName=f"db.{kube.namespace}.svc.cluster.local"))
    ip, namespace = address(pod), kube.namespace
    hosts = [f"{ip}:8000", kube.get("Service", "db").read()["spec"]["clusterIP"], f"alias.{namespace}.svc"]
    hosts += [f"db.{namespace}", f"db.{namespace}.svc.cluster.local.", f"peers.{namespace}.svc:8000"]
    hosts += [f"db-0.peers.{namespace}.svc.cluster.local:8000", f"{ip.replace('.', '-')}.{namespace}.pod:8000"]

    for host in hosts:
        assert ask(controller, "fetch", f"http://{host}/?q=1") == [200, "db-0 1"], host

    requests = controller.calls("GET db-0")
    assert [each.host for each in requests] == [host.partition(":")[0].rstrip(".") for host in hosts]
    assert {each.target for each in requests} == {"GET db-0:8000/", "GET db/"}


def test_an_unready_pod_drops_out_of_its_services(kube, controller, make_set):
    kube.pods(LABELS).will_serve(8000, lambda request: request.pod.name)
    first, second = make_set(2)
    kube.apply(service("all", clusterIP="None", publishNotReadyAddresses=True))

    def served():
        return {ask(controller, "fetch", f"http://db.{kube.namespace}")[1] for _ in range(4)}

    assert served() == {"db-0", "db-1"}
    first.set_ready(False)
    assert served() == {"db-1"}
    assert ask(controller, "look_up", f"peers.{kube.namespace}.svc") == [address(second)]
    assert "error" in ask(controller, "look_up", f"db-0.peers.{kube.namespace}.svc")
    assert len(ask(controller, "look_up", f"all.{kube.namespace}.svc")) == 2
    assert ask(controller, "fetch", f"http://{address(first)}:8000") == [200, "db-0"]
    second.set_ready(False)
    assert "refused" in ask(controller, "fetch", f"http://db.{kube.namespace}")
    assert controller.calls()[-1].why == "the Service has no ready pod"


def test_connections_end_with_the_container_and_with_the_pod(kube, controller, make_set, _harness_run):
    kube.pods(LABELS).will_serve(8000, {})
    (pod,) = make_set()
    ip = address(pod)
    for end in (lambda: pod.exit(1), pod.delete):
        expect(pod).to_match(READY)
        ask(controller, "hold", ip, 8000)
        end()
        assert "reset" in ask(controller, "wait_for_the_end")
    assert "refused" in ask(controller, "hold", ip, 8000)
    assert unanswered(_harness_run.recording.timeline) == []


def test_the_advice_for_a_pod_has_its_own_port_and_works_as_printed(kube, controller, make_set, _harness_run):
    make_set()
    assert "refused" in ask(controller, "fetch", f"http://db.{kube.namespace}")

    (advice,) = unanswered(_harness_run.recording.timeline)
    assert advice.python == 'kube.pods({"app": "db"}).will_serve(8000, {"/*": {}})'
    assert advice.python in likely_causes(_harness_run.recording)[0]
    eval(advice.python)
    assert ask(controller, "fetch", f"http://db.{kube.namespace}") == [200, "{}"]


def test_a_pod_serves_the_certificate_of_a_secret(kube, controller, make_set, _harness_run):
    kube.pods(LABELS).will_serve(8000, {"/": "ok"}, tls="{label:app}-server")
    make_set()
    authority, host = Authority(), f"db-0.peers.{kube.namespace}.svc"
    fetch = "fetch", f"https://{host}:8000", "GET", "", authority.certificate.decode()
    assert "error" in ask(controller, *fetch)
    assert "no Secret db-server" in unanswered(_harness_run.recording.timeline)[0].what

    data = dict(zip(["tls.crt", "tls.key"], map(bytes.decode, authority.issue(host)), strict=True))
    kube.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db-server"}, "stringData": data})
    assert ask(controller, *fetch) == [200, "ok"]


def test_a_pod_is_cut_off_from_the_controller_alone(kube, controller, make_set):
    kube.pods(LABELS).will_run([*ECHO, "8000"])
    first, second = make_set(2)
    ask(controller, "hold", address(first), 8000)

    with controller.faults.cut_off(first):
        assert "reset" in ask(controller, "wait_for_the_end")
        assert "refused" in ask(controller, "tcp", address(first), 8000, "1")
        assert ask(controller, "tcp", address(second), 8000, "call('db-0.peers', 8000, '1 + 1')") == "2"

    assert ask(controller, "tcp", address(first), 8000, "1") == "1"
    with controller.faults.lose_reply("dial db-1:8000"):
        assert "reset" in ask(controller, "tcp", address(second), 8000, "open('was asked', 'w')")
    assert ask(controller, "tcp", address(second), 8000, "os.listdir()") == "['was asked']"


def test_a_program_gets_what_its_container_would_and_nothing_of_the_machine(kube, controller, make_set, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "madeUpKey0123456789")
    kube.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "conf"}, "data": {"db.conf": "fast"}})
    kube.pods(LABELS).will_run([*ECHO, "{args}", "{pod}"])
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    (pod,) = make_set(
        volumes=[{"name": "conf", "configMap": {"name": "conf"}}],
        claims=[{"metadata": {"name": "data"}, "spec": claim}],
        volumeMounts=[{"name": "conf", "mountPath": "/etc/db"}, {"name": "data", "mountPath": "/srv/kept"}],
        args=["$(PORT)", "/etc/db/db.conf", "/metrics"],
        env=[
            {"name": "PORT", "value": "8000"},
            {"name": "DATA", "value": "/srv/kept/rows"},
            {"name": "LOG", "value": "/var/log/made-up.log"},
            {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
        ],
    )

    def value(expression):
        return ask(controller, "tcp", f"db.{kube.namespace}", 80, expression)

    assert value("open(sys.argv[2]).read(), sys.argv[3:]") == "('fast', ['/metrics', 'db-0'])"
    assert value("os.environ['POD_IP'], os.environ.get('AWS_SECRET_ACCESS_KEY')") == f"('{address(pod)}', None)"
    assert "refused" in value("call('192.0.2.7', 7007, '')")
    assert value("[open(os.environ[each], 'w').write('x') for each in ('DATA', 'LOG')]") == "[1, 1]"
    assert not Path("/var/log/made-up.log").exists()
    assert pod.logs() == "listening\n"

    program = psutil.Process(int(value("os.getpid()")))
    pod.delete()
    expect(pod).to_be_gone()
    expect(kube.get("Pod", "db-0")).to_match(READY)
    assert not program.is_running()
    assert value("[os.path.exists(os.environ[each]) for each in ('DATA', 'LOG')]") == "[True, False]"


def test_a_programs_exit_is_its_containers(kube, controller, make_set, _harness_run):
    kube.pods(LABELS).will_run([*ECHO, "8000"])
    (pod,) = make_set()

    ask(controller, "tcp", address(pod), 8000, "sys.exit('out of luck')")

    expect(pod).to_match({"status": {"containerStatuses": [{"lastState": {"terminated": {"exitCode": 1}}}]}})
    assert "out of luck" in "".join(likely_causes(_harness_run.recording))
    assert ask(controller, "tcp", address(pod), 8000, "1") == "1"


def test_the_api_server_leads_to_a_served_pod(kube, cluster, make_set):
    kube.pods(LABELS).will_serve(8000, {"GET /role": "primary"})
    make_set()
    path = f"/api/v1/namespaces/{kube.namespace}/services/db:web/proxy/role"
    assert kube.run([cluster.tool("kubectl"), "get", "--raw", path]) == "primary"

    from kubernetes import client, stream

    api = client.CoreV1Api(cluster.client())
    forwarded = stream.portforward(api.connect_get_namespaced_pod_portforward, "db-0", kube.namespace, ports="8000")
    with contextlib.closing(forwarded.socket(8000)) as link:
        link.sendall(b"GET /role HTTP/1.0\r\n\r\n")
        assert link.makefile().read().endswith("primary")


def test_the_controllers_port_forwarding_is_among_its_calls(kube, controller, make_set, _harness_run):
    make_set()
    client = Client(ask(controller, "evaluate", "os.environ['KUBECONFIG']"))
    headers = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec_WebSocket_Key": "AAAAAAAAAAAAAAAAAAAAAA=="}
    headers |= {"Sec_WebSocket_Version": "13", "Sec_WebSocket_Protocol": "v4.channel.k8s.io"}

    with client.open("GET", f"/api/v1/namespaces/{kube.namespace}/pods/db-0/portforward?ports=8000", **headers):
        expect(lambda: [each.target for each in controller.calls()]).to_match(["dial db-0:8000"])

    assert "will_serve(8000" in unanswered(_harness_run.recording.timeline)[0].python


def test_a_pod_on_a_failed_node_does_not_answer(kube, controller, make_set):
    kube.pods(LABELS).will_serve(8000, {"/": "ok"})
    (pod,) = make_set()
    node = kube.get("Node", pod.read()["spec"]["nodeName"])
    node.fail()
    assert "refused" in ask(controller, "fetch", f"http://{address(pod)}:8000")
    node.recover()
    assert ask(controller, "fetch", f"http://{address(pod)}:8000") == [200, "ok"]


def test_the_kubernetes_service_leads_through_the_proxy(controller):
    assert ask(controller, "fetch", "https://kubernetes.default.svc/version")[0] == 401


OWN = [
    {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "dialler", "namespace": "default"},
        "spec": {
            "selector": {"matchLabels": {"app": "dialler"}},
            "template": {
                "metadata": {"labels": {"app": "dialler"}},
                "spec": {"containers": [{"name": "main", "image": "none"}]},
            },
        },
    },
    service("own", selector={"app": "dialler"}, ports=[{"port": 80, "targetPort": 8080}]),
]


@pytest.mark.parametrize(
    "release", [in_python(OWN, deployment="dialler", service_account="default/puppet")], indirect=True, ids=[""]
)
def test_the_releases_own_service_leads_to_its_host_process(controller):
    assert ask(controller, "fetch", "http://own", "POST", '["evaluate", "6 * 7"]') == [200, "42"]
