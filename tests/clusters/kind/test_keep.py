import contextlib
import os
import re
import subprocess

import pytest

from harness.host.engine import find_engine
from harness.plugin.options import option
from tests.support.runs import Project

pytestmark = pytest.mark.kind

SUITE = """
    from harness import expect
    from tests.support.objects import pod

    def test_it(kube, cluster):
        assert "unschedulable" not in kube.nodes().first.read()["spec"]
        assert "by-hand" not in cluster.kubectl("get", "configmaps")
        running = kube.apply(pod(cluster, restartPolicy="Never"))
        running.exit(3)
        expect(running).to_match({"status": {"phase": "Failed"}})
"""


def test_a_kind_cluster_is_kept_reused_and_removed(tmp_path, pytestconfig):
    with contextlib.closing(Project(tmp_path, option(pytestconfig, "kubernetes"))) as project:
        project.write("test_it.py", SUITE)

        def run():
            options = os.environ.get("PYTEST_ADDOPTS", "")  # they may name the node image
            output = project.pytest("--harness-cluster=kind", "--harness-keep", PYTEST_ADDOPTS=options)
            return re.search(r"kind [\d.]+ with 1 node \((.*)\)\n  export KUBECONFIG=(.*)", output).groups()

        try:
            _, kubeconfig = run()
            *_, worker = project.kubectl(kubeconfig, "get", "nodes", "-o=jsonpath={..metadata.name}").split()
            project.kubectl(kubeconfig, "cordon", worker)
            project.kubectl(kubeconfig, "create", "configmap", "by-hand")
            assert run() == ("reused", kubeconfig)
        finally:
            project.command("clean")
        assert worker not in subprocess.check_output([find_engine(), "ps", "--all"], text=True)
        project.assert_nothing_is_left()
