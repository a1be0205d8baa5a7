"""A rule's program lives as long as its container, and the API server reaches what listens for a pod."""

import asyncio
import contextlib
import re
import socket
import subprocess

import kubernetes.stream
import pytest
from kubernetes import client, config

from harness import expect
from harness.host import loop
from harness.nodes.protocol import PodRule, new_pods
from tests.support.objects import pod

LARGE = bytes(range(256)) * 1000


class Program:
    """Notes each start and end, and comes up or exits when it is told to."""

    def __init__(self):
        self.story, self.runs, self.codes = [], [], asyncio.Queue()

    async def __call__(self, run):
        self.story.append(f"start {run.container}")
        self.runs.append(run)
        run.log(b"half a ")
        run.log(b"line\nand the start of another")
        try:
            return await self.codes.get()
        finally:
            await asyncio.sleep(0.05)  # a clean-up that takes time
            self.story.append("end")

    def come_up(self, run):
        expect(lambda: len(self.runs)).to_match(run)
        loop.call(self.runs[-1].is_up)


@pytest.fixture
def nodes(cluster):
    return cluster._cluster.nodes


@pytest.fixture
def program(nodes, kube):
    program = Program()
    nodes.add_rule(PodRule("run", new_pods(kube._recording.timeline), program=program))
    return program


def test_a_program_is_up_before_its_pod_is_ready_and_ends_with_each_run(cluster, kube, program):
    one = kube.apply(pod(cluster, containers=[{"name": name, "image": "example/db:1"} for name in ("db", "aid")]))
    with expect(one).never({"status": {"conditions": [{"type": "Ready", "status": "True"}]}}):
        expect(lambda: program.story).to_match(["start db"])
    program.come_up(1)
    expect(one).to_have_condition("Ready")
    assert program.runs[0].pod["status"]["podIP"] == one.read()["status"]["podIP"]
    assert one.logs() == "half a line\n"

    one.exit(1)
    assert program.story[:2] == ["start db", "end"]
    program.come_up(2)
    expect(one).to_have_condition("Ready")
    one.delete()
    expect(one).to_be_gone()
    assert program.story == ["start db", "end"] * 2


def test_a_container_exits_with_its_program(cluster, kube, program):
    one = kube.apply(pod(cluster, restartPolicy="Never"))
    loop.call(program.codes.put_nowait, 3)
    expect(one).to_match(
        {"status": {"phase": "Failed", "containerStatuses": [{"state": {"terminated": {"exitCode": 3}}}]}}
    )
    assert one.logs() == "half a line\nand the start of another"


def test_a_rule_for_new_pods_spares_the_old_and_its_end_stops_the_programs(cluster, kube, nodes):
    expect(kube.apply(pod(cluster, "old"))).to_have_condition("Ready")
    program = Program()
    rule = PodRule("run", new_pods(kube._recording.timeline), program=program)
    nodes.add_rule(rule)
    new = kube.apply(pod(cluster, "new"))
    expect(lambda: [run.pod["metadata"]["name"] for run in program.runs]).to_match(["new"])

    nodes.remove_rule(rule)
    assert program.story == ["start main", "end"]
    expect(new).to_have_condition("Ready")


@pytest.fixture
def echoing(cluster, kube, nodes, monkeypatch):
    """A pod whose port 7 sends back what it gets, and whose port 80 greets."""
    one = kube.apply(pod(cluster))
    expect(one).to_have_condition("Ready")
    address = one.read()["status"]["podIP"]

    async def serve(reader, writer, port):
        with contextlib.closing(writer):
            if port == 80:
                await reader.readuntil(b"\r\n\r\n")
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\nConnection: close\r\n\r\nhello")
            while port == 7 and (data := await reader.read(4096)):
                writer.write(data)

    tasks = []

    async def dial(host, port):
        if host != address or port not in (7, 80):
            raise ConnectionRefusedError("connection refused")
        near, far = socket.socketpair()
        tasks.append(asyncio.create_task(serve(*await asyncio.open_connection(sock=far), port)))
        return await asyncio.open_connection(sock=near)

    monkeypatch.setattr(nodes, "dial", dial)
    return one


def echo_of(connection, data):
    connection.sendall(data)
    received = b""
    while len(received) < len(data) and (piece := connection.recv(65536)):
        received += piece
    return received


@pytest.mark.parametrize("websockets", ["true", "false"])
def test_kubectl_forwards_a_port(cluster, kube, echoing, websockets, tmp_path):
    command = [cluster.tool("kubectl"), f"--kubeconfig={cluster.kubeconfig}", "port-forward", "-n", kube.namespace]
    command += ["--address=127.0.0.1", "one", ":7", ":9"]
    env = {"KUBECTL_PORT_FORWARD_WEBSOCKETS": websockets, "HOME": str(tmp_path)}
    with subprocess.Popen(command, env=env, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as kubectl:
        try:
            echo, shut = (int(re.search(r":(\d+) ->", kubectl.stdout.readline())[1]) for _ in range(2))
            for data in (b"ping", LARGE):
                with socket.create_connection(("127.0.0.1", echo), timeout=30) as connection:
                    assert echo_of(connection, data) == data
            with socket.create_connection(("127.0.0.1", shut), timeout=30):
                assert "error forwarding port 9: connection refused" in kubectl.communicate(timeout=30)[1]
        finally:
            kubectl.kill()


def test_the_python_client_forwards_a_port(cluster, kube, echoing):
    with config.new_client_from_config(str(cluster.kubeconfig)) as api:
        connect = client.CoreV1Api(api).connect_get_namespaced_pod_portforward
        forward = kubernetes.stream.portforward(connect, "one", kube.namespace, ports="7,9")
        with contextlib.closing(forward):
            assert echo_of(forward.socket(7), b"ping" * 100) == b"ping" * 100
            expect(lambda: forward.error(9)).to_match("error forwarding port 9: connection refused")


def test_a_request_is_proxied_to_a_pod(cluster, kube, echoing):
    assert cluster.kubectl("get", "--raw", f"/api/v1/namespaces/{kube.namespace}/pods/one:80/proxy/") == "hello"
