"""kind's configuration file: a ClusterConfig in kind's words, merged with the user's own file.

kubeadm takes flags as a mapping up to 1.35, and as a list from 1.36 (v1beta4). Our patches give a mapping and no
apiVersion, which is the one form that kind converts to either.
"""

import re
from pathlib import Path
from typing import Any

import yaml

from harness.api.client import Object
from harness.clusters.config import NODE_GRACE_SECONDS, TOLERATION_SECONDS, ClusterConfig
from harness.errors import HarnessError
from harness.host.tools import table
from harness.versions import numbers

_ADMIN = "/etc/kubernetes/super-admin.conf"
_CLIENT = {"leader-elect": "false", "kube-api-qps": "500", "kube-api-burst": "1000"}
_JOINED = ("enable-admission-plugins", "runtime-config", "feature-gates")  # lists, to which each party adds


def stock_image(kubernetes: str) -> str:
    """By digest if the table has one. Any other is asked for by its tag, so an exact version is never swapped."""
    pinned = table.pinned_node_version(kubernetes)
    if pinned:
        return f"kindest/node:v{pinned}@sha256:{table.NODE_IMAGES[pinned][1]}"
    oldest = min(map(numbers, table.NODE_IMAGES))[:2]
    if numbers(kubernetes) < oldest:
        raise HarnessError(
            f"There is no stock kind image for Kubernetes {kubernetes}. Choose {oldest[0]}.{oldest[1]} or later "
            "with --harness-kubernetes, or name an image with --harness-node-image."
        )
    return f"kindest/node:v{kubernetes}" if len(numbers(kubernetes)) == 3 else f"kindest/node:v{kubernetes}.0"


def version_in(image: str) -> str | None:
    """The Kubernetes that a node image's tag names, if it names one."""
    found = re.search(r":v?(1\.\d\d(\.\d+)?)(@|-|$)", image)
    return found[1] if found else None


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
    merged["featureGates"] = _merge(merged.get("featureGates"), dict(config.feature_gates))
    last_patch = {"kind": "ClusterConfiguration", "apiServer": {"extraArgs": _api_server_flags(config, merged, file)}}
    merged["kubeadmConfigPatches"].append(yaml.safe_dump(last_patch))
    return merged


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
        "failCgroupV1": False,  # from 1.35 a kubelet would refuse to start on such a machine
        "nodeLeaseDurationSeconds": 4,
        "nodeStatusUpdateFrequency": "4s",
        "nodeStatusReportFrequency": "5m",
    }


def _api_server_flags(config: ClusterConfig, merged: Object, file: Path | None) -> dict[str, str]:
    """A later patch replaces a flag's value. So for a flag that is a list, this one repeats what came before."""
    lists: dict[str, list[str]] = {name: [] for name in _JOINED}
    lists["enable-admission-plugins"].append("NodeRestriction")
    for name, key in ("feature-gates", "featureGates"), ("runtime-config", "runtimeConfig"):
        for item, value in (merged.get(key) or {}).items():
            lists[name].append(f"{item}={str(value).lower()}")
    for patch in merged["kubeadmConfigPatches"]:
        for name, value in _flags_in(patch, file).items():
            if name in lists and value:
                lists[name].append(str(value))
    if config.strict_owners:
        lists["enable-admission-plugins"].append("OwnerReferencesPermissionEnforcement")

    flags = {"enable-admission-plugins": ",".join(lists["enable-admission-plugins"])}
    for flag in config.api_server_flags:
        name, has_value, value = flag.removeprefix("--").partition("=")
        if name in lists:
            lists[name].append(value)
            value = ",".join(lists[name])
        flags[name] = value if has_value else "true"
    return flags


def _flags_in(patch: str, file: Path | None) -> Object:
    """The API server's flags in a kubeadm patch, in either form."""
    flags: Object = {}
    try:
        for document in yaml.safe_load_all(patch):
            given = ((document or {}).get("apiServer") or {}).get("extraArgs") or {}
            if isinstance(given, list):
                given = {each["name"]: each.get("value") for each in given}
            flags |= given
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError):
        raise HarnessError(
            f"--harness-kind-config: in {file}, this is not a patch of kubeadm's configuration:\n{patch}"
        ) from None
    return flags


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
