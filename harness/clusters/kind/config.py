"""kind's configuration file: a ClusterConfig in kind's words, merged with the user's own file."""

import re
from pathlib import Path
from typing import Any

import yaml

from harness.api.client import Object
from harness.clusters.config import ClusterConfig
from harness.clusters.protocol import NODE_GRACE_SECONDS, TOLERATION_SECONDS
from harness.errors import HarnessError

# An image is built for one release of kind. These are 0.31's, the one in the tool cache.
_NODE_IMAGES = {
    "1.31": "kindest/node:v1.31.14@sha256:6f86cf509dbb42767b6e79debc3f2c32e4ee01386f0489b3b2be24b0a55aac2b",
    "1.32": "kindest/node:v1.32.11@sha256:5fc52d52a7b9574015299724bd68f183702956aa4a2116ae75a63cb574b35af8",
    "1.33": "kindest/node:v1.33.7@sha256:d26ef333bdb2cbe9862a0f7c3803ecc7b4303d8cea8e814b481b09949d353040",
    "1.34": "kindest/node:v1.34.3@sha256:08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48",
    "1.35": "kindest/node:v1.35.0@sha256:452d707d4862f52530247495d180205e029056831160e22870e37e3f6c1ac31f",
}
_ADMIN = "/etc/kubernetes/super-admin.conf"
_CLIENT = {"leader-elect": "false", "kube-api-qps": "500", "kube-api-burst": "1000"}


def stock_image(kubernetes: str) -> str:
    if image := _NODE_IMAGES.get(".".join(kubernetes.split(".")[:2])):
        return image
    raise HarnessError(
        f"There is no pinned kind image for Kubernetes {kubernetes}. Choose one of {', '.join(_NODE_IMAGES)} "
        "with --harness-kubernetes, or name an image with --harness-node-image."
    )


def kind_config(config: ClusterConfig, file: Path | None) -> Object:
    """Mappings merge and lists join, the user's last. Their nodes are patterns for ours, in order."""
    theirs = _read(file) if file else {}
    listed = theirs.pop("nodes", None) or []
    workers = [node for node in listed if node.get("role") == "worker"]
    control_planes = [node for node in listed if node.get("role") != "worker"]
    if len(control_planes) > 1:
        raise HarnessError(f"--harness-kind-config: {file} has more than one control-plane node. Keep one.")
    ours = {
        "kind": "Cluster",
        "apiVersion": "kind.x-k8s.io/v1alpha4",
        "nodes": (control_planes or [{"role": "control-plane"}])
        + [workers[n] if n < len(workers) else {"role": "worker"} for n in range(config.nodes)],
        "kubeadmConfigPatches": [yaml.safe_dump(patch) for patch in (_control_plane(config), _kubelet())],
    }
    merged: Object = _merge(ours, theirs)
    # What a test asks for holds whatever the file says.
    required = {
        "featureGates": dict(config.feature_gates),
        "kubeadmConfigPatches": [yaml.safe_dump(_admission(config, merged["kubeadmConfigPatches"]))],
    }
    return dict(_merge(merged, required))


def _control_plane(config: ClusterConfig) -> Object:
    controllers = ["*", "bootstrapsigner", "tokencleaner", *(f"-{name}" for name in config.disable_controllers)]
    return {
        "kind": "ClusterConfiguration",
        "etcd": {"local": {"extraArgs": {"unsafe-no-fsync": "true"}}},
        "apiServer": {
            "extraArgs": {
                "default-not-ready-toleration-seconds": str(TOLERATION_SECONDS),
                "default-unreachable-toleration-seconds": str(TOLERATION_SECONDS),
            }
        },
        "scheduler": {"extraArgs": _CLIENT},
        "controllerManager": {
            "extraArgs": _CLIENT
            | {
                "controllers": ",".join(controllers),
                "node-monitor-grace-period": f"{NODE_GRACE_SECONDS}s",
                "node-monitor-period": "500ms",
                "node-eviction-rate": "100",
                # Owner admission skips admins. Anyone else would make it cache the kinds, before the CRDs.
                "kubeconfig": _ADMIN,
                "use-service-account-credentials": "false",
            },
            "extraVolumes": [
                {"name": "admin", "hostPath": _ADMIN, "mountPath": _ADMIN, "readOnly": True, "pathType": "File"}
            ],
        },
    }


def _kubelet() -> Object:
    # A kubelet renews its Lease four times in each duration.
    return {
        "kind": "KubeletConfiguration",
        "nodeLeaseDurationSeconds": 4,
        "nodeStatusUpdateFrequency": "4s",
        "nodeStatusReportFrequency": "5m",
    }


def _admission(config: ClusterConfig, patches: list[str]) -> Object:
    """A later patch replaces a flag's value, so this one repeats the plugins that the user's name."""
    plugins = [
        "NodeRestriction",
        *re.findall(r"""enable-admission-plugins["']?:\s*["']?([\w,]+)""", "\n".join(patches)),
    ]
    if config.strict_owners:
        plugins.append("OwnerReferencesPermissionEnforcement")
    flags = {"enable-admission-plugins": ",".join(plugins)}
    return {"kind": "ClusterConfiguration", "apiServer": {"extraArgs": flags}}


def _read(file: Path) -> Object:
    try:
        content = yaml.safe_load(file.read_bytes())
    except OSError as error:
        raise HarnessError(f"--harness-kind-config: cannot read {file}: {error.strerror}.") from None
    except yaml.YAMLError as error:
        raise HarnessError(f"--harness-kind-config: {file} is not one YAML document: {error}") from None
    if not isinstance(content, dict) or content.get("kind") != "Cluster":
        raise HarnessError(f"--harness-kind-config: {file} is not kind's configuration. It needs `kind: Cluster`.")
    for key, item, words in ("nodes", dict, "mappings"), ("kubeadmConfigPatches", str, "strings"):
        items = content.get(key) or []
        if not isinstance(items, list) or not all(isinstance(each, item) for each in items):
            raise HarnessError(f"--harness-kind-config: in {file}, `{key}` must be a list of {words}.")
    return content


def _merge(base: Any, over: Any) -> Any:
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {key: _merge(base.get(key), value) for key, value in over.items()}
    if isinstance(base, list) and isinstance(over, list):
        return base + over
    return base if over is None else over
