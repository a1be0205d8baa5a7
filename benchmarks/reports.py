"""What a failure's report costs, and what a deep manifest does."""

import base64
import random
import tracemalloc
import uuid

from benchmarks.common import Pair, embedded, one_test, side_by_side, timed
from harness.api import manifests
from harness.host.secret_index import SecretIndex
from harness.report import artifacts
from harness.timeline.entries import Version


def artifacts_against_record() -> Pair:
    """The most memory that writing takes, and the size of a record with 20 versions of a megabyte."""
    with embedded() as environment, one_test(environment) as test_run:
        recording = test_run.recording
        thing = test_run.kube.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "large"}})
        for number in range(20):
            thing.patch({"data": {"text": f"{number} " + "word " * 200_000}})
        tracemalloc.start()
        artifacts.write(recording, AssertionError(), "benchmark")
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        artifacts.discard(recording.artifacts)
        return peak, sum(len(version.packed) for version in recording.timeline.of(Version))


def search_with_many_secrets() -> Pair:
    many, few = _certificates(500), _certificates(5)
    return side_by_side(lambda: _search(many, 5000), lambda: _search(few, 5000), rounds=5)


def search_of_ten_times_the_text() -> Pair:
    index = _certificates(50)
    return side_by_side(lambda: _search(index, 50_000), lambda: _search(index, 5000), rounds=3)


def deep_against_flat() -> Pair:
    return side_by_side(lambda: _load(depth=190), lambda: _load(depth=1), rounds=1)


def _certificates(count: int) -> SecretIndex:
    index = SecretIndex()
    for number in range(count):
        index.add(base64.encodebytes(random.Random(number).randbytes(1100)).decode())
    return index


def _search(index: SecretIndex, lines: int) -> float:
    log = "".join(f'{{"msg":"Reconciling","reconcileID":"{uuid.uuid4()}"}}\n' for _ in range(lines))
    return timed(lambda: index.find(log))


def _load(depth: int) -> float:
    text = "apiVersion: v1\nkind: Thing\nmetadata: {name: a}\nspec: " + "[" * depth + "1," * 1_000_000 + "]" * depth
    return timed(lambda: manifests.parse(text, "benchmark"))
