import re

import pytest
import yaml

from harness import ClusterConfig, HarnessError
from harness.clusters.kind.config import kind_config, stock_image
from harness.host.engine import PROVIDER, find_engine

THEIRS = """
kind: Cluster
networking: {podSubnet: 10.1.0.0/16}
featureGates: {Theirs: true, Both: false}
nodes:
  - {role: worker, labels: {size: large}}
  - {role: control-plane, extraPortMappings: [{containerPort: 80}]}
kubeadmConfigPatches:
  - |
    kind: ClusterConfiguration
    apiServer: {extraArgs: {enable-admission-plugins: "AlwaysPullImages"}}
"""


def admission_plugins(merged):
    return yaml.safe_load(merged["kubeadmConfigPatches"][-1])["apiServer"]["extraArgs"]["enable-admission-plugins"]


def test_the_users_file_is_merged_and_the_tests_wishes_hold(tmp_path):
    (file := tmp_path / "kind.yaml").write_text(THEIRS)
    merged = kind_config(ClusterConfig(nodes=2, feature_gates={"Both": True}), file)

    assert merged["networking"] == {"podSubnet": "10.1.0.0/16"}
    assert merged["featureGates"] == {"Theirs": True, "Both": True}
    assert merged["nodes"] == [
        {"role": "control-plane", "extraPortMappings": [{"containerPort": 80}]},
        {"role": "worker", "labels": {"size": "large"}},
        {"role": "worker"},
    ]
    assert admission_plugins(merged) == "NodeRestriction,AlwaysPullImages,OwnerReferencesPermissionEnforcement"


def test_strict_owners_can_be_turned_off():
    assert admission_plugins(kind_config(ClusterConfig(strict_owners=False), None)) == "NodeRestriction"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "No such file"),
        ("a: [", "not one YAML document"),
        ("kind: Pod", "needs `kind: Cluster`"),
        ("{kind: Cluster, nodes: 3}", "`nodes` must be a list"),
        ("{kind: Cluster, nodes: [{role: control-plane}, {}]}", "more than one control-plane"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, text, cause):
    file = tmp_path / "kind.yaml"
    if text:
        file.write_text(text)
    with pytest.raises(HarnessError, match=f"--harness-kind-config: .*{re.escape(str(file))}.*{cause}"):
        kind_config(ClusterConfig(), file)


def test_stock_images_are_pinned_and_an_unknown_version_lists_them():
    assert re.fullmatch(r"kindest/node:v1\.35\.\d+@sha256:[0-9a-f]{64}", stock_image("1.35"))
    with pytest.raises(HarnessError, match=r"1\.32, 1\.33.*--harness-node-image"):
        stock_image("1.20")


def test_no_engine_gives_each_ones_cause_and_the_cure(tmp_path, monkeypatch):
    (tmp_path / "docker").write_text("#!/bin/sh\necho 'the daemon is down' >&2\nexit 1\n")
    (tmp_path / "docker").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv(PROVIDER, raising=False)

    causes = r"docker does not answer \(the daemon is down\); podman is not on PATH"
    with pytest.raises(HarnessError, match=f"{causes}.\n.*--harness-cluster=embedded"):
        find_engine()
