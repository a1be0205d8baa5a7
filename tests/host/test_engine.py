"""What is asked of `docker save`. A script stands in for the engine, and notes the words that it is given."""

import contextlib
import json

import pytest

from harness.host.engine import Engine
from harness.host.ledger import Ledger
from tests.support.mirror import tarred

DOCKER = """#!/bin/sh
case "$*" in
info*) echo '{store}' ;;
"save --help") echo '{flags}' ;;
"image inspect"*) echo linux/arm64 ;;
save*) echo "$*" >'{folder}/words' ;;
esac
"""
CONTAINERD = "[[driver-type io.containerd.snapshotter.v1]]"


@pytest.fixture
def save(tmp_path, monkeypatch):
    def save(image, store="[[Backing Filesystem extfs]]", flags="--output --platform"):
        (tmp_path / "docker").write_text(DOCKER.format(store=store, flags=flags, folder=tmp_path))
        (tmp_path / "docker").chmod(0o755)
        archive = tmp_path / "image.tar"
        archive.write_bytes(tarred({"manifest.json": json.dumps([{"RepoTags": ["saved"]}]).encode()}))
        with contextlib.closing(Ledger()) as ledger:
            Engine("docker", ledger).save(image, archive)
        return (tmp_path / "words").read_text().replace(f" --output {archive}", "").strip()

    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    return save


@pytest.mark.parametrize(
    ("image", "saved"), [("app", "app:latest"), ("host:5000/app", "host:5000/app:latest"), ("app:dev", "app:dev")]
)
def test_one_tag_is_saved(save, image, saved):
    assert save(image) == f"save {saved}"


def test_one_platform_is_saved_from_the_containerd_store(save):
    assert save("app:dev", store=CONTAINERD) == "save --platform=linux/arm64 app:dev"
    assert save("app:dev", store=CONTAINERD, flags="--output") == "save app:dev"
