import re

import pytest
import yaml

from harness import ClusterConfig, HarnessError
from harness.clusters.kind.config import kind_config, stock_image, version_in
from harness.host import inotify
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


def test_flags_that_are_lists_are_joined_with_those_of_a_v1beta4_patch(tmp_path):
    patch = {
        "apiVersion": "kubeadm.k8s.io/v1beta4",
        "kind": "ClusterConfiguration",
        "apiServer": {"extraArgs": [{"name": "enable-admission-plugins", "value": "AlwaysPullImages"}]},
    }
    theirs = {"kind": "Cluster", "runtimeConfig": {"a/v1": "true"}, "kubeadmConfigPatches": [yaml.safe_dump(patch)]}
    (tmp_path / "kind.yaml").write_text(yaml.safe_dump(theirs))
    flags = ["--runtime-config=b/v1=true", "--enable-admission-plugins=X", "--feature-gates=B=false", "--profiling"]
    config = ClusterConfig(strict_owners=False, feature_gates={"A": True}, api_server_flags=flags)

    last_patch = yaml.safe_load(kind_config(config, tmp_path / "kind.yaml")["kubeadmConfigPatches"][-1])
    assert "apiVersion" not in last_patch
    assert last_patch["apiServer"]["extraArgs"] == {
        "enable-admission-plugins": "NodeRestriction,AlwaysPullImages,X",
        "runtime-config": "a/v1=true,b/v1=true",
        "feature-gates": "A=true,B=false",
        "profiling": "true",
    }


def test_strict_owners_can_be_turned_off():
    assert admission_plugins(kind_config(ClusterConfig(strict_owners=False), None)) == "NodeRestriction"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "No such file"),
        ("a: [", "not one YAML document"),
        ("kind: Pod", "needs `kind: Cluster`"),
        ("{kind: Cluster, kubeadmConfigPatches: ['a: [']}", "not a patch of kubeadm's"),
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


@pytest.mark.parametrize(
    ("asked", "image"),
    [
        ("1.34", r"v1\.34\.3@sha256:[0-9a-f]{64}"),
        ("1.37", r"v1\.37\.0@sha256:[0-9a-f]{64}"),
        ("1.35.8", r"v1\.35\.8@sha256:[0-9a-f]{64}"),
        ("1.36.1", r"v1\.36\.1"),
        ("1.52", r"v1\.52\.0"),
    ],
)
def test_a_stock_image_has_the_version_that_was_asked_for(asked, image):
    assert re.fullmatch(f"kindest/node:{image}", stock_image(asked))


def test_a_version_before_the_stock_images_is_refused():
    with pytest.raises(HarnessError, match=r"1\.31 or later.*--harness-node-image"):
        stock_image("1.30")


def test_the_version_of_an_image_is_read_from_its_tag():
    images = [stock_image("1.36"), "host:5000/node:1.37", "node:v1.38.0-rc.1", "node:latest", "10.1.36.1:5000/node"]
    assert [version_in(image) for image in images] == ["1.36.4", "1.37", "1.38.0", None, None]


def test_too_many_nodes_for_the_inotify_limit_get_a_warning(tmp_path, monkeypatch):
    monkeypatch.setattr(inotify, "FOLDER", tmp_path)
    assert inotify.shortage(8) is None
    (tmp_path / "max_user_instances").write_text("128\n")
    assert inotify.shortage(4) is None
    assert "allows 128. Run `sudo sysctl fs.inotify.max_user_instances=512`" in inotify.shortage(8)


def test_no_engine_gives_each_ones_cause_and_the_cure(tmp_path, monkeypatch):
    (tmp_path / "docker").write_text("#!/bin/sh\necho 'the daemon is down' >&2\nexit 1\n")
    (tmp_path / "docker").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv(PROVIDER, raising=False)

    causes = r"docker does not answer \(the daemon is down\); podman is not on PATH"
    with pytest.raises(HarnessError, match=f"{causes}.\n.*--harness-cluster=embedded"):
        find_engine()
