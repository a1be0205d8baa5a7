import os
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.api.manifests import Document
from harness.controllers.processes import leader_election

ROLE = Document({"kind": "Role", "rules": [{"resources": ["leases"]}]}, "a role")


@pytest.mark.parametrize("temporary", [None, "/var/run" if os.getuid() == 0 else os.environ.get("XDG_RUNTIME_DIR")])
def test_the_process_finds_its_namespace_and_still_sees_the_hosts_files(temporary):
    with tempfile.TemporaryDirectory(dir=temporary) as folder:
        Path(folder, "kubeconfig").write_text(" and its kubeconfig")
        rendered = SimpleNamespace(documents=[ROLE], namespace="shop-system")
        launcher = leader_election.launcher(SimpleNamespace(folder=Path(folder)), rendered)
        if not launcher:
            pytest.skip("this machine allows no mount namespaces")
        files = ["/var/run/secrets/kubernetes.io/serviceaccount/namespace", f"{folder}/kubeconfig"]
        assert subprocess.check_output([*launcher, "cat", *files], text=True) == "shop-system and its kubeconfig"
