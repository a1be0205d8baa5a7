"""The existing cluster is this suite's own embedded one, which is compared with itself before and after."""

import contextlib
import json
import shutil
from pathlib import Path

import pytest

from harness import Gone, expect
from harness.api.discovery import CRDS
from harness.host.waiting import wait_until
from tests.support.objects import config_map, widget
from tests.support.runs import PATIENCE

INNER = Path(__file__).with_name("on_existing.py")


@pytest.fixture
def existing(project, cluster, kube):
    """The options for a cluster that has a stranger's objects on it."""
    kube.apply_all([config_map("theirs", owner="somebody"), widget("theirs")])
    with contextlib.suppress(Gone):
        kube.get("ConfigMap", "puppet", namespace="default").delete()
    shutil.copy(INNER, project.folder / "test_it.py")
    project.env["THEIRS"] = kube.namespace
    return ["--harness-cluster=existing", f"--harness-kubeconfig={cluster.kubeconfig}"]


def contents(cluster):
    """The version of each object, but for those that change by themselves and earlier tests' dying namespaces."""
    running = cluster._cluster
    kinds = [each for each in running.recorder.watchable() if each.plural not in ("events", "leases")]
    listings = {each.name: running.api.find(each.path()) or {"items": []} for each in kinds}
    return {
        (kind, meta.get("namespace", ""), meta["name"]): meta["resourceVersion"]
        for kind, listing in listings.items()
        for meta in (item["metadata"] for item in listing["items"])
    }


def differences(before, after, dying):
    changed = (key for key in before.keys() | after.keys() if before.get(key) != after.get(key))
    return sorted(key for key in changed if not dying & set(key[1:]))


@pytest.fixture
def assert_unchanged(cluster, kube, existing):
    expect(kube.get("ConfigMap", "kube-root-ca.crt")).to_match({"kind": "ConfigMap"})
    dying = {each.name for each in kube.list("Namespace").where({"status": {"phase": "Terminating"}})}
    before, kubeconfig = contents(cluster), cluster.kubeconfig.read_bytes()

    def check():
        assert differences(before, contents(cluster), dying) == []
        assert cluster.kubeconfig.read_bytes() == kubeconfig

    return check


def test_a_suite_leaves_the_cluster_as_it_was(project, cluster, existing, assert_unchanged):
    run, running = (
        project.start(*existing, "--harness-checks=all", "-k", "not killed and not parallel"),
        cluster._cluster,
    )

    def has_gadgets():
        return any(crd.name == "gadgets.test.example" for crd in running.recorder.timeline.live(CRDS))

    # The inner run has to wait until the collector meets its CRD. This spares it half a minute.
    wait_until(lambda: has_gadgets() or run.process.poll() is not None, PATIENCE)
    running.backend.learn_kinds(admission_is_stale=False)

    assert "skipped" not in run.finish()
    assert_unchanged()
    project.assert_nothing_is_left()

    kinds = {each.path(): each for each in running.recorder.discovery.served}
    reads = [json.loads(line) for line in (project.folder / "reads.jsonl").read_text().splitlines()]
    assert len(reads) > 100
    whole = {kinds[path].plural for path, is_narrowed in reads if path in kinds and not is_narrowed}
    assert whole == {"gadgets", "nodes"}  # the two that its tests list
    assert not [path for path, _ in reads if path in kinds and kinds[path].namespaced]


def test_a_killed_run_is_undone(project, existing, assert_unchanged):
    run = project.start(*existing, "-k", "killed")
    project.hear("ready", run)
    rival = project.pytest(*existing, "-k", "killed", expect=1)
    assert "belongs to another run of the harness" in rival

    run.kill()
    project.assert_nothing_is_left(within=PATIENCE)
    assert_unchanged()


def test_parallel_workers_may_not_share_a_release(project, existing):
    output = project.pytest(*existing, "-n2", "-k", "parallel", expect=1)
    assert "2 xdist workers would fight over one release" in output


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--harness-cluster=existing"], "go together"),
        (["--harness-kubeconfig=config"], "go together"),
        (["--harness-cluster=existing", "--harness-kubeconfig=config", "--harness-keep"], "not an existing one"),
    ],
)
def test_options_that_make_no_sense_together(pytester, words, message):
    result = pytester.runpytest_inprocess(*words)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert message in result.stderr.str()
