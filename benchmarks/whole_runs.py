"""Whole pytest processes, from the command to the exit, with warm caches."""

import contextlib
import functools
import statistics
import tempfile
import time
from collections.abc import Iterator

from benchmarks.bare_kind import time_create
from benchmarks.common import KUBERNETES, ROOT, Pair, project, side_by_side, time_module, time_pytest
from harness import ClusterConfig
from harness.api.client import ApiError
from harness.clusters.embedded.backend import EmbeddedBackend
from harness.clusters.protocol import Settings
from harness.host.ledger import Ledger
from harness.host.waiting import wait_until

_TRIVIAL = """
import pathlib, time

def test_trivial(kube):
    pathlib.Path("began").write_text(str(time.time()))
"""
_FIVE = [
    "e2e/test_daemon_exit.py::test_daemon_that_dies_fails_the_workflow[exit 3]",
    "e2e/test_legacy_podgroups.py::test_job_still_pending_at_the_upgrade_gets_its_pods",
    "e2e/test_rollout_eviction.py::test_losing_a_pod_does_not_degrade_a_finished_rollout[eviction]",
    "e2e/test_concurrent_modification.py::test_missing_finalizers_rule_is_a_403_that_heals_when_granted",
    "e2e/test_node_config_rollback.py::test_deleting_a_bad_config_rolls_the_failing_node_back",
]


def trivial_against_binaries() -> Pair:
    return side_by_side(lambda: _trivial()[0], _bare_binaries, 5)


def trivial_against_kind() -> Pair:
    """The baseline is the quickest kind cluster there is: one node."""
    return side_by_side(lambda: _trivial()[0], lambda: time_create(workers=0), 1)


def kept_against_first() -> Pair:
    firsts, seconds = zip(*(_two_kept_runs() for _ in range(5)), strict=True)
    return statistics.median(seconds), statistics.median(firsts)


def first_test_on_kind() -> Pair:
    """Ours ends at the test's first line, when the nodes take pods. kind doesn't wait for them to be Ready."""
    return side_by_side(lambda: _trivial("--harness-cluster=kind")[1], lambda: time_create(workers=1), 2)


def five_scenarios(cluster: str) -> Pair:
    return time_pytest(ROOT, f"--harness-cluster={cluster}", *_FIVE), _plain_stack()


def closed_against_open_network() -> Pair:
    return side_by_side(
        lambda: time_pytest(ROOT, *_FIVE), lambda: time_pytest(ROOT, "-p", "benchmarks.open_network", *_FIVE), 5
    )


def five_scenarios_on_kept_kind() -> Pair:
    """Ours is the second of two runs."""
    arguments = ["--harness-cluster=kind", "--harness-keep", *_FIVE]
    with _own_kept_clusters() as private:
        time_pytest(ROOT, *arguments, **private)
        ours = time_pytest(ROOT, *arguments, **private)
    return ours, _plain_stack()


@functools.cache
def _plain_stack() -> float:
    return time_pytest(ROOT / "benchmarks/plain_stack")


def _trivial(*options: str) -> Pair:
    """Seconds to the process's exit, and to the test's first line."""
    with project(_TRIVIAL) as folder:
        began = time.time()
        return time_pytest(folder, *options), float((folder / "began").read_text()) - began


def _two_kept_runs() -> Pair:
    with project(_TRIVIAL) as folder, _own_kept_clusters() as private:
        return time_pytest(folder, "--harness-keep", **private), time_pytest(folder, "--harness-keep", **private)


@contextlib.contextmanager
def _own_kept_clusters() -> Iterator[dict[str, str]]:
    """An environment in which clusters are kept apart from the user's own, and removed afterwards."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            yield {"TMPDIR": folder}
        finally:
            time_module(ROOT, "harness.cli", "clean", TMPDIR=folder)


def _bare_binaries() -> float:
    """With our flags and an empty etcd, until the controller manager has made the default ServiceAccount."""
    unsaved = ClusterConfig(api_server_flags=["--v=0"])  # with any flag of its own, a cluster uses no saved data
    with (
        contextlib.closing(Ledger()) as ledger,
        contextlib.closing(EmbeddedBackend(Settings(ROOT, kubernetes=KUBERNETES), unsaved, ledger)) as cluster,
    ):

        def is_ready() -> bool:
            with contextlib.suppress(ApiError):
                return bool(cluster.api.find("/api/v1/namespaces/default/serviceaccounts/default"))
            return False

        began = time.perf_counter()
        cluster.start(print)
        cluster.learn_kinds(admission_is_stale=False)
        assert wait_until(is_ready, 60)
        return time.perf_counter() - began
