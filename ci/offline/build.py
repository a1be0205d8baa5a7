"""Usage: build.py CACHE K8S ENGINE LINKS

Builds what ci/kind-offline needs and CACHE lacks, from Debian's packages and the harness's tools: ENGINE, a
node image for Kubernetes K8S, and a base image for the reference controller. Links to them go in LINKS.
"""

import functools
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import debian
from archive import write_image
from filelock import FileLock

from harness import HarnessError
from harness.host import tools
from harness.host.tools import table
from harness.versions import numbers

HERE = Path(__file__).parent
NODE_FILES = HERE / "node"
SOURCES = sorted(file for file in [*HERE.glob("*.py"), *NODE_FILES.rglob("*")] if file.is_file())
CACHE = Path(sys.argv[1], hashlib.sha256(b"".join(map(Path.read_bytes, SOURCES))).hexdigest()[:12])
K8S, ENGINE, LINKS = sys.argv[2], sys.argv[3], Path(sys.argv[4])
REPOSITORY = "offline.invalid"  # as in kind.yaml
# Debian's etcd serves for as long as kubeadm chooses etcd's flags by the image's tag.
HAS_DEBIANS_ETCD = numbers(K8S) < (1, 35)
ETCD_TAG = "3.5.16-0" if HAS_DEBIANS_ETCD else f"{table.ETCD.version}-0"


def cached(name: str) -> Callable[[Callable[[Path], None]], Callable[[], Path]]:
    """Turn a recipe that fills a folder into a function that gives the folder, filled once."""
    result, partial = CACHE / name, CACHE / f"{name}.partial"

    def build(recipe: Callable[[Path], None]) -> Path:
        with FileLock(CACHE / f"{name}.lock"):
            if not result.exists():
                print(f"kind-offline: building {name} in {CACHE}", file=sys.stderr)
                subprocess.run(["rm", "-rf", "--one-file-system", partial], check=True)
                partial.mkdir()
                recipe(partial)
                partial.rename(result)
        return result

    return lambda recipe: functools.partial(build, recipe)


@cached("newer-programs")
def newer_programs(root: Path) -> None:
    # Debian 12's Docker can't start a privileged container without CAP_SYS_RESOURCE, and its etcd is too old.
    debian.unpack(root, "trixie", ["docker.io", "docker-cli", "etcd-server"])


@cached("podman")
def podman(root: Path) -> None:
    # Installed on the machine, it would answer `make e2e` outside the namespace too.
    debian.bootstrap(root, "extract", ["podman", "netavark", "aardvark-dns", "catatonit", "runc"])
    subprocess.run(["cp", "--archive", root / "lib", root / "usr"], check=True)


@cached("node-system")
def node_system(root: Path) -> None:
    runtime = ["systemd", "containerd", "runc", "containernetworking-plugins"]
    utilities = ["conntrack", "ethtool", "iproute2", "iptables", "kmod", "mount", "procps"]
    debian.bootstrap(root, "essential", runtime + utilities)
    # These would change the host's kernel or take its console.
    masked = ["systemd-sysctl", "systemd-binfmt", "systemd-modules-load", "getty@", "console-getty"]
    subprocess.run(["chroot", root, "systemctl", "--quiet", "mask", *masked], check=True)
    for plugin in (root / "usr/lib/cni").iterdir():
        if plugin.name not in {"host-local", "loopback", "ptp"}:
            plugin.unlink()


@cached("inner-system")
def inner_system(root: Path) -> None:
    """The lowest layer of the images that run on a node: the C library, kube-proxy's tools and a pause."""
    debian.bootstrap(root, "extract", ["busybox-static", "conntrack", "iptables"])
    for family in ("iptables", "ip6tables"):
        for suffix in ("", "-save", "-restore"):
            (root / f"usr/sbin/{family}{suffix}").symlink_to("xtables-nft-multi")
    shutil.rmtree(next(root.glob("usr/lib/*/gconv")))


def kubernetes_programs() -> dict[str, Path]:
    names = [*table.CONTROL_PLANE, *table.NODE.programs, "kubectl", "etcd"]
    try:
        found = tools.find_all(names, K8S, build=bool(os.environ.get("BUILD")))
    except HarnessError as error:
        raise SystemExit(f"kind-offline: {error}") from None
    programs = {name: tool.path for name, tool in found.items()}
    if HAS_DEBIANS_ETCD:
        programs["etcd"] = newer_programs() / "usr/bin/etcd"
    return programs


def copy_programs(root: Path, folder: str, *programs: Path) -> Path:
    (root / folder).mkdir(parents=True, exist_ok=True)
    for program in programs:
        shutil.copy(program, root / folder)
    return root


@cached(f"node-image-{K8S}")
def node_image(result: Path) -> None:
    with tempfile.TemporaryDirectory(dir=result) as folder:
        work = Path(folder)
        programs = kubernetes_programs()
        version = subprocess.check_output([programs["kubeadm"], "version", "-o", "short"], text=True).strip()
        top = shutil.copytree(NODE_FILES, work / "top")
        copy_programs(top, "usr/bin", programs["kubeadm"], programs["kubectl"], programs["kubelet"])
        (top / "kind/version").write_text(version)
        wanted = top / "etc/systemd/system/multi-user.target.wants"
        wanted.mkdir()
        for unit in wanted.parent.glob("*.service"):
            (wanted / unit.name).symlink_to(f"../{unit.name}")

        def inner_image(role: str, program: Path, tag: str = version.replace("+", "_")) -> None:
            layers = [inner_system(), copy_programs(work / program.name, "usr/local/bin", program)]
            archive = top / f"kind/images/{role}/{program.name}.tar"
            write_image(archive, f"{REPOSITORY}/{program.name}:{tag}", layers)

        for name in table.CONTROL_PLANE:
            inner_image("control-plane", programs[name])
        inner_image("control-plane", programs["etcd"], ETCD_TAG)
        inner_image("every-node", programs["kube-proxy"])
        write_image(
            top / "kind/images/every-node/pause.tar",
            f"{REPOSITORY}/pause:local",
            [copy_programs(work / "pause", "bin", inner_system() / "bin/busybox")],
            Entrypoint=["/bin/busybox", "sleep", "inf"],
        )
        write_image(
            result / "image.tar",
            f"{REPOSITORY}/node:{K8S}",
            [node_system(), top],
            Entrypoint=["/usr/local/bin/entrypoint"],
            StopSignal="SIGRTMIN+3",
        )


@cached("python-image")
def python_image(result: Path) -> None:
    """Stands in for python:slim, with the reference controller's libraries there already."""
    with tempfile.TemporaryDirectory(dir=result) as folder:
        root = Path(folder) / "root"
        debian.bootstrap(root, "extract", ["coreutils", "dash", "python3", "python-is-python3"])
        shutil.rmtree(next(root.glob("usr/lib/*/gconv")))
        (root / "usr/lib/python3.11/EXTERNALLY-MANAGED").unlink()
        site = root / "usr/local/lib/python3.11/dist-packages"
        pip = [
            sys.executable,
            "-m",
            "pip",
            "install",
            "--quiet",
            "--disable-pip-version-check",
            "--no-compile",
        ]
        wheels = ["--python-version=3.11", "--only-binary=:all:", "--root-user-action=ignore"]
        subprocess.run([*pip, *wheels, f"--target={site}", "aiohttp", "pip", "pyyaml"], check=True)
        (root / "usr/bin/pip").write_text('#!/bin/sh\nexec python3 -m pip --disable-pip-version-check "$@"\n')
        (root / "usr/bin/pip").chmod(0o755)
        (root / "tmp").mkdir(exist_ok=True)
        (root / "tmp").chmod(0o1777)
        compile_all = [
            "python3",
            "-m",
            "compileall",
            "-q",
            "-x",
            "/pip/",
            "/usr/lib/python3.11",
            "/usr/local/lib",
        ]
        subprocess.run(["chroot", root, *compile_all], check=True)
        write_image(result / "image.tar", f"{REPOSITORY}/python:local", [root], Cmd=["python3"])


CACHE.mkdir(parents=True, exist_ok=True)
(LINKS / "engine").symlink_to(podman() if ENGINE == "podman" else newer_programs())
(LINKS / "kind.yaml").write_text((HERE / "kind.yaml").read_text().replace("ETCD_TAG", ETCD_TAG))
(LINKS / "node.tar").symlink_to(node_image() / "image.tar")
(LINKS / "python.tar").symlink_to(python_image() / "image.tar")
