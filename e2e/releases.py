"""The reference controller's releases: a command for the embedded cluster, and an image for real nodes."""

import sys

from harness import Release
from reference.defects import MANIFEST_DEFECTS


def reference(manifests, **env):
    return Release(
        [f"manifests/{manifests}"],
        command=[sys.executable, "-m", "reference"],
        image="kube-harness/reference:dev",
        env=env,
    )


OLD = reference("old", REFERENCE_RELEASE="old")
NEW = reference("new")


def with_defect(name):
    if name in MANIFEST_DEFECTS:
        return reference(f"defects/{name}")
    return reference("new", REFERENCE_DEFECT=name)
