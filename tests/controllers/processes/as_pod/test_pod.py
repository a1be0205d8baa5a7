"""What a host process finds with as_pod=True."""

import json
import sys
from pathlib import Path

import pytest

from harness import HarnessError, Release, Unsupported
from harness.controllers.processes import own_root
from tests.support.crew import member, require_mount_namespace

# Prints what it sees whenever that changes. It knows nothing of KUBECONFIG.
REPORTER = """
import http.client, json, os, socket, ssl, sys, time
from pathlib import Path
account = Path("/var/run/secrets/kubernetes.io/serviceaccount")
def get(path):
    tls = ssl.create_default_context(cafile=account / "ca.crt")
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
    link = http.client.HTTPSConnection(host, port, context=tls)
    link.request("GET", path, headers={"Authorization": "Bearer " + (account / "token").read_text()})
    return link.getresponse()
pods = f"/api/v1/namespaces/{(account / 'namespace').read_text()}/pods"
pod, watch = json.load(get(f"{pods}/{socket.gethostname()}")), get(f"{pods}?watch=1")
is_fresh = not os.path.exists("/tmp/scratch")
Path("/tmp/scratch").touch()
said = None
while True:
    names = ["/etc/crew/level", "/etc/crew/word", "/etc/crew/labels", "/etc/crew/late", "/crew.conf"]
    seen = {name: Path(name).read_text() for name in names if os.path.exists(name)}
    seen |= {"arguments": sys.argv[1:], "phase": pod["status"]["phase"], "is_fresh": is_fresh}
    seen |= {"is_own": os.environ["UID"] == pod["metadata"]["uid"], "is_writable": os.access("/etc/crew", os.W_OK)}
    if seen != said:
        print(json.dumps(said := seen))
    time.sleep(0.02)
"""
META = {"name": "settings", "namespace": "crew"}
SETTINGS = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": META, "data": {"level": "low"}}
SECRET = {"apiVersion": "v1", "kind": "Secret", "metadata": META, "stringData": {"key": "abc"}}
PROJECTED = [
    {"configMap": {"name": "settings"}},
    {"secret": {"name": "settings", "items": [{"key": "key", "path": "word"}]}},
    {"secret": {"name": "absent", "optional": True}},
    {"downwardAPI": {"items": [{"path": "labels", "fieldRef": {"fieldPath": "metadata.labels"}}]}},
]
MANIFESTS = member(
    "reporter",
    resources=["pods"],
    args=["--home=$(WHERE)", "--level=high", "--health=:8081"],
    env=[
        {"name": "WHERE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}},
        {"name": "UID", "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}},
    ],
    volumes=[
        {"name": "all", "projected": {"sources": PROJECTED}},
        {"name": "one", "configMap": {"name": "settings"}},
        {"name": "tmp", "emptyDir": {}},
    ],
    volumeMounts=[
        {"name": "all", "mountPath": "/etc/crew"},
        {"name": "one", "mountPath": "/crew.conf", "subPath": "level"},
        {"name": "tmp", "mountPath": "/tmp"},
    ],
)


def reporter(*more):
    return Release([*MANIFESTS, *more], command=[sys.executable, "-c", REPORTER, "--level=mine"], as_pod=True)


@pytest.fixture
def release():
    require_mount_namespace()
    return reporter(SETTINGS, SECRET)


def test_it_gets_its_pods_arguments_files_and_identity(kube, controller):
    def await_report(wanted):
        def has_come():
            lines = controller.logs().splitlines()
            return bool(lines) and wanted.items() <= json.loads(lines[-1]).items()

        assert controller._recording.timeline.wait(has_come, 30, poll=0.02), controller.logs()

    controller.restart()
    await_report(
        {
            "arguments": ["--level=mine", "--home=crew", "--health=:8081"],
            "/etc/crew/level": "low",
            "/etc/crew/word": "abc",
            "/etc/crew/labels": 'part="reporter"',
            "/crew.conf": "low",
            "phase": "Running",
            "is_own": True,
            "is_fresh": True,
            "is_writable": False,
        }
    )
    assert not Path("/etc/crew").exists()
    assert not Path("/crew.conf").exists()

    kube.get("ConfigMap", "settings", namespace="crew").patch({"data": {"level": "high", "late": "yes"}})
    await_report({"/etc/crew/level": "high", "/etc/crew/late": "yes", "/crew.conf": "low"})

    with pytest.raises(HarnessError, match=r"mounts the Secret crew/settings, which does not exist\. Add it"):
        controller.upgrade(reporter(SETTINGS))


def test_a_forbidden_mount_namespace_is_named_with_its_cure(_harness_run, tmp_path, monkeypatch):
    unshare = tmp_path / "unshare"
    unshare.write_text("#!/bin/sh\necho 'write failed /proc/self/uid_map' >&2; exit 1")
    unshare.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setattr(own_root, "_trial", own_root._trial.__wrapped__)
    cure = "uid_map.*sysctl kernel.apparmor" if sys.platform == "linux" else "only Linux"
    with pytest.raises(Unsupported, match=f"as_pod=True.*{cure}"):
        _harness_run.with_controller(reporter(SETTINGS, SECRET))
