"""Claims on the default class. The same tests run on kind, where a real kubelet mounts the volumes."""

import dataclasses
import json

import pytest

from harness import HarnessError, expect
from harness.nodes.addons.default_class import PROVISIONER
from tests.support.objects import pod
from tests.support.puppet import PUPPET

BOUND = {"status": {"phase": "Bound"}}
DEFAULT = {"storageclass.kubernetes.io/is-default-class": "true"}


def claim_spec(size="1Gi", **spec):
    return {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}, **spec}


def claim(name="data", **spec):
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": claim_spec(**spec)}


def volume(name, size="5Gi", **labels):
    spec = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": size}, "hostPath": {"path": "/tmp/unused"}}
    return {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name, "labels": labels}, "spec": spec}


def storage_class(name, provisioner=PROVISIONER, annotations=None, **more):
    metadata = {"name": name, "annotations": annotations or {}}
    kind = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass"}
    return kind | {"metadata": metadata, "provisioner": provisioner, **more}


def volume_of(kube, one):
    expect(one).to_match(BOUND, timeout=10)  # Kubernetes' own second look, after 15 s, must not be needed
    return kube.get("PersistentVolume", one.read()["spec"]["volumeName"])


def test_a_claim_binds_grows_and_goes(kube):
    data = kube.apply(claim())
    disk = volume_of(kube, data)
    expect(data).to_match({"spec": {"storageClassName": "standard"}, "status": {"capacity": {"storage": "1Gi"}}})

    data.patch({"spec": {"resources": {"requests": {"storage": "1500Mi"}}}})
    expect(data).to_match({"status": {"capacity": {"storage": "1500Mi"}}})
    expect(disk).to_match({"spec": {"capacity": {"storage": "1500Mi"}}}, timeout=0)

    data.delete()
    expect(disk).to_be_gone()


def test_a_pod_runs_with_every_kind_of_claim(cluster, kube):
    modes = ["ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod"]
    kube.apply(storage_class("late", volumeBindingMode="WaitForFirstConsumer"))
    claims = [claim(mode.lower(), accessModes=[mode]) for mode in modes]
    claims += [claim("late", storageClassName="late"), claim("block", volumeMode="Block")]
    names = [kube.apply(each).name for each in claims]
    volumes = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in names]
    volumes.append({"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec()}}})
    container = {
        "name": "main",
        "image": cluster.stand_in_image,
        "volumeMounts": [{"name": name, "mountPath": f"/{name}"} for name in [*names[:-1], "scratch"]],
        "volumeDevices": [{"name": "block", "devicePath": "/dev/block"}],
    }
    one = kube.apply(pod(cluster, containers=[container], volumes=volumes))
    expect(one).to_have_condition("Ready")

    scratch = volume_of(kube, kube.get("PersistentVolumeClaim", "one-scratch"))
    one.delete()
    expect(scratch).to_be_gone()


def test_a_clone_waits_for_its_source(kube):
    clone = kube.apply(claim("clone", dataSource={"kind": "PersistentVolumeClaim", "name": "data"}))
    volume_of(kube, kube.apply(claim("later")))
    assert clone.read()["status"]["phase"] == "Pending"
    kube.apply(claim("data"))
    volume_of(kube, clone)


def test_a_clone_waits_until_its_source_is_bound_and_must_be_as_large(kube):
    source = kube.apply(claim("data", size="2Gi", storageClassName="late"))
    reference = {"kind": "PersistentVolumeClaim", "name": "data"}
    clone = kube.apply(claim("clone", size="2Gi", dataSourceRef=reference))
    small = kube.apply(claim("small", size="1Gi", dataSource=reference))
    volume_of(kube, kube.apply(claim("later")))
    assert clone.read()["status"]["phase"] == "Pending"

    kube.apply(storage_class("late"))
    source.patch({"metadata": {"annotations": {"look": "now"}}})  # or Kubernetes takes 15 s
    volume_of(kube, clone)
    expect(small).to_stay({"status": {"phase": "Pending"}}, seconds=0.5)


def test_a_restore_waits_until_its_snapshot_is_ready(kube):
    group = "snapshot.storage.k8s.io"
    kube.apply(f"""
        apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: {{name: volumesnapshots.{group}, annotations: {{api-approved.kubernetes.io: unapproved}}}}
        spec:
          group: {group}
          scope: Namespaced
          names: {{kind: VolumeSnapshot, plural: volumesnapshots}}
          versions:
            - name: v1
              served: true
              storage: true
              schema: {{openAPIV3Schema: {{type: object, x-kubernetes-preserve-unknown-fields: true}}}}
    """)
    snapshot = kube.apply({"apiVersion": f"{group}/v1", "kind": "VolumeSnapshot", "metadata": {"name": "night"}})
    restore = kube.apply(claim("restore", dataSource={"apiGroup": group, "kind": "VolumeSnapshot", "name": "night"}))
    snapshot.patch({"status": {"readyToUse": False}})
    expect(restore).to_stay({"status": {"phase": "Pending"}}, seconds=0.5)
    snapshot.patch({"status": {"readyToUse": True, "restoreSize": "1Gi"}})
    volume_of(kube, restore)


def test_claims_can_be_made_to_bind_on_first_use_for_one_test(cluster, kube):
    add_ons = cluster._cluster.backend.add_ons
    add_ons.bind_on_first_use()
    for _ in range(2):
        kube.apply(storage_class("fast"))
    assert [each.read()["volumeBindingMode"] for each in kube.list("StorageClass")] == ["WaitForFirstConsumer"] * 2
    claims = kube.apply_all([claim("plain"), claim("fast", storageClassName="fast")])
    expect(kube.list("PersistentVolumeClaim")).to_stay({"status": {"phase": "Pending"}}, seconds=0.5)

    kube.apply(
        pod(
            cluster, volumes=[{"name": each.name, "persistentVolumeClaim": {"claimName": each.name}} for each in claims]
        )
    )
    for each in claims:
        volume_of(kube, each)
    add_ons.reset()
    assert kube.get("StorageClass", "standard").read()["volumeBindingMode"] == "Immediate"


def test_a_retained_volume_outlives_its_claim(kube):
    kube.apply(storage_class("kept", reclaimPolicy="Retain"))
    kept, other = kube.apply(claim("kept", storageClassName="kept")), kube.apply(claim("other"))
    retained, deleted = volume_of(kube, kept), volume_of(kube, other)
    kept.delete()
    expect(retained).to_match({"status": {"phase": "Released"}})
    other.delete()
    expect(deleted).to_be_gone()  # so the provisioner has had its look at both
    assert "deletionTimestamp" not in retained.read()["metadata"]


def test_a_claim_with_no_class_still_gets_the_tests_own_volume(kube):
    for each in (volume("small", "1Mi"), volume("plain"), volume("named", "9Gi"), volume("fast", "9Gi", tier="fast")):
        kube.apply(each)
    selector = {"matchExpressions": [{"key": "tier", "operator": "In", "values": ["fast", "faster"]}]}
    assert volume_of(kube, kube.apply(claim("a", volumeName="named"))).name == "named"
    assert volume_of(kube, kube.apply(claim("b", selector=selector))).name == "fast"
    assert volume_of(kube, kube.apply(claim("c"))).name == "plain"
    assert volume_of(kube, kube.apply(claim("d"))).name.startswith("pvc-")


@pytest.mark.parametrize(("name", "annotations"), [("standard", {}), ("theirs", DEFAULT)])
def test_the_default_class_stands_back_for_the_tests_own(kube, name, annotations):
    theirs = kube.apply(storage_class(name, "disks.test.example", annotations))
    assert [each.read()["provisioner"] for each in kube.list("StorageClass")] == ["disks.test.example"]

    theirs.delete()
    expect(kube.list("StorageClass").where({"provisioner": PROVISIONER})).to_have_count(1)


def test_the_default_class_stays_if_the_other_is_refused(kube):
    with pytest.raises(HarnessError, match="reclaimPolicy"):
        kube.apply(storage_class("standard", reclaimPolicy="Shred"))
    assert kube.get("StorageClass", "standard").read()["provisioner"] == PROVISIONER


@pytest.mark.parametrize("act", ["change", "delete", "replace", "look"])
def test_each_test_finds_the_default_class_as_it_was(kube, act):
    standard = kube.get("StorageClass", "standard")
    assert (standard.read()["provisioner"], standard.read()["allowVolumeExpansion"]) == (PROVISIONER, True)
    if act == "change":
        standard.patch({"allowVolumeExpansion": False})
    elif act == "delete":
        standard.delete()
    elif act == "replace":
        kube.apply(storage_class("standard", "disks.test.example"))


def test_kubectl_can_apply_a_class_of_the_same_name(cluster, kube):
    cluster.kubectl("apply", "-f", "-", input=json.dumps(storage_class("standard", "disks.test.example")))
    assert kube.get("StorageClass", "standard").read()["provisioner"] == "disks.test.example"


class TestWithARelease:
    @pytest.fixture
    def release(self):
        theirs = storage_class("theirs", annotations=DEFAULT)
        return dataclasses.replace(PUPPET, manifests=[*PUPPET.manifests, theirs])

    @pytest.mark.parametrize("turn", [1, 2])
    def test_its_default_class_is_the_only_one(self, kube, controller, turn):
        assert [each.name for each in kube.list("StorageClass")] == ["theirs"]
        assert volume_of(kube, kube.apply(claim())).read()["spec"]["storageClassName"] == "theirs"

    def test_ours_is_back_once_it_has_gone(self, kube):
        assert [each.name for each in kube.list("StorageClass")] == ["standard"]
