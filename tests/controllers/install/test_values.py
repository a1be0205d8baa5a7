import dataclasses

import pytest

from harness import ClusterConfig, HarnessError, Release
from harness.api.manifests import Document
from harness.controllers.install.rendered import RenderedRelease


def test_equal_values_are_one_key():
    env = {"A": "1"}
    release = Release(["config"], command=["run"], env=env)
    env["A"] = "changed later"

    assert {release: 1}[Release(("config",), command=("run",), env={"A": "1"})]
    assert release != dataclasses.replace(release, env={"A": "2"})
    assert {ClusterConfig(feature_gates={"G": True}): 1}[ClusterConfig(manifests=[], feature_gates={"G": True})]
    assert ClusterConfig(feature_gates={"G": True}) != ClusterConfig(feature_gates={"G": False})


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: Release("config", command=["run"]), "takes a list"),
        (lambda: Release(["config"]), "needs command="),
        (lambda: Release(["config"], command="go run ."), "must be a list"),
        (lambda: Release(["config"], command=["run"], env={"PORT": 80}), "PORT.*must be a string"),
        (lambda: Release(["config"], command=["run"], env=["A=1"]), "env=.*must be a dict"),
        (lambda: Release(["config"], command=["run"], service_account=("a", "b")), "namespace/name"),
        (lambda: Release(["config"], command=["run"], deployment=["a"]), "give command= a dict"),
        (lambda: Release(["config"], command={"a": "run"}), "'a'.*must be a list"),
        (lambda: Release(["config"], command={"a": []}), "nothing for a"),
        (lambda: Release(["config"], command={"a": ["run"]}, deployment="a"), "Leave deployment= out"),
        (lambda: Release(["config"], command=["run"], image={"a": "b"}), "command= must too"),
        (lambda: Release(["config"], image=["a"]), "image=.*must be a string"),
        (lambda: Release(["config"], command=["run"], replicas=0), "1 or more"),
        (lambda: Release(["config"], command=["run"], as_pod="no"), "True or False"),
        (lambda: Release(["config"], command=["run"], service_account="manager"), "namespace/name"),
        (lambda: ClusterConfig(nodes=-1), "whole number"),
        (lambda: ClusterConfig(disable_controllers="job"), r"disable_controllers=\['job'\]"),
        (lambda: ClusterConfig(feature_gates={"G": "true"}), "True or False"),
    ],
)
def test_a_slip_is_named_with_its_cure(make, error):
    with pytest.raises(HarnessError, match=error):
        make()


@pytest.mark.parametrize("spec", [None, {"replicas": 2}, {"template": {"spec": {"containers": {"name": "main"}}}}])
def test_a_deployment_with_no_containers_is_named(spec):
    content = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "shop"}, "spec": spec}
    with pytest.raises(HarnessError, match=r"patch\.yaml: Deployment/shop needs a list of named containers"):
        RenderedRelease.of(Release(["patch.yaml"], command=["true"]), [Document(content, "patch.yaml")])
