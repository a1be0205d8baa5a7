import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.controllers.processes import own_root
from tests.support.crew import require_mount_namespace


@pytest.mark.parametrize("temporary", [None, "/var/run" if os.getuid() == 0 else os.environ.get("XDG_RUNTIME_DIR")])
def test_the_process_finds_its_namespace_and_still_sees_the_hosts_files(temporary):
    require_mount_namespace()
    with tempfile.TemporaryDirectory(dir=temporary) as folder:
        Path(folder, "kubeconfig").write_text(" and its kubeconfig")
        Path(folder, "account").mkdir()
        Path(folder, "account/namespace").write_text("shop-system")
        launcher = own_root.launcher(Path(folder), [own_root.Mount(f"{folder}/account", own_root.ACCOUNT_FOLDER)])
        files = [f"{own_root.ACCOUNT_FOLDER}/namespace", f"{folder}/kubeconfig"]
        assert subprocess.check_output([*launcher, "cat", *files], text=True) == "shop-system and its kubeconfig"


def test_a_volume_hides_what_the_host_has_there_but_for_what_the_process_needs(tmp_path):
    require_mount_namespace()
    for name in ("volume", "host/needed", "host/other", "own"):
        (tmp_path / name).mkdir(parents=True)
    mount = own_root.Mount(str(tmp_path / "volume"), str(tmp_path / "host"))
    launcher = own_root.launcher(tmp_path / "own", [mount], "pod-1", needs=[f"--config={tmp_path}/host/needed/file"])
    script = 'touch "$0/new"; ls "$0"; uname -n'
    assert subprocess.check_output([*launcher, "sh", "-c", script, mount.target]).split() == [
        b"needed",
        b"new",
        b"pod-1",
    ]
    assert not (tmp_path / "host/new").exists()
