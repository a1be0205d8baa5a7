"""Where each tool comes from. That depends on the version and the platform alone, never on which host answers."""

import enum
import platform
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from harness.errors import HarnessError
from harness.versions import OLDEST_KUBERNETES, numbers

LINUX, LINUX_ARM, MAC_INTEL, MAC_ARM = "linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64"
_COMMON = (LINUX, LINUX_ARM, MAC_INTEL, MAC_ARM)
_ANY_LINUX = (LINUX, LINUX_ARM, "linux/ppc64le", "linux/s390x")

# The series that conda-forge has, and the patch releases of them. It has stopped following Kubernetes.
_KUBERNETES_ON_CONDA = (
    *("1.29", "1.30", "1.31", "1.32", "1.33", "1.34"),
    *("1.29.4", "1.30.3", "1.31.4", "1.32.2", "1.32.3", "1.33.2", "1.33.3", "1.33.4", "1.34.0", "1.34.3"),
)
NEWEST_KIND = "0.33.0"


class Source(enum.StrEnum):
    CONDA = "conda-forge"
    RELEASE = "official release"
    GO = "built with Go"


@dataclass(frozen=True, eq=False)
class Upstream:
    """Programs that are fetched together. `name` is conda-forge's, and names the folder in the cache."""

    name: str
    programs: tuple[str, ...]
    on_conda: Collection[str]  # platforms
    released_for: Collection[str]
    conda_version: str = ""  # for Kubernetes, both versions are the cluster's
    version: str = ""


CONTROL_PLANE = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
# conda-forge builds its Kubernetes for Apple silicon on Intel with no target set, which gives Intel programs.
SERVER = Upstream("kubernetes-server", CONTROL_PLANE, [LINUX], _ANY_LINUX)
CLIENT = Upstream("kubernetes-client", ("kubectl",), [LINUX], _COMMON + _ANY_LINUX)
NODE = Upstream("kubernetes-node", ("kubelet", "kube-proxy", "kubeadm"), [LINUX], _ANY_LINUX)
ETCD = Upstream("etcd", ("etcd",), [LINUX], _COMMON + _ANY_LINUX, "3", "3.6.17")
KIND = Upstream("kubernetes-kind", ("kind",), [LINUX], _COMMON, "0.31", NEWEST_KIND)
HELM = Upstream("kubernetes-helm", ("helm",), [*_COMMON, "linux/ppc64le"], [], "4", "4.2.0")
KUSTOMIZE = Upstream("kustomize", ("kustomize",), [LINUX, MAC_INTEL, MAC_ARM], _ANY_LINUX, "5", "5.8.1")
ACTIONLINT = Upstream("actionlint", ("actionlint",), _COMMON, [], "1", "1.7.12")

KUBERNETES = (SERVER, CLIENT, NODE)
PROJECTS = (*KUBERNETES, ETCD, KIND, HELM, KUSTOMIZE, ACTIONLINT)

# From kind's release notes: the kind that built each node image, and its digest. A series stands for its first here.
NODE_IMAGES = {
    "1.31.14": ("0.31", "6f86cf509dbb42767b6e79debc3f2c32e4ee01386f0489b3b2be24b0a55aac2b"),
    "1.32.11": ("0.31", "5fc52d52a7b9574015299724bd68f183702956aa4a2116ae75a63cb574b35af8"),
    "1.33.7": ("0.31", "d26ef333bdb2cbe9862a0f7c3803ecc7b4303d8cea8e814b481b09949d353040"),
    "1.34.3": ("0.31", "08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48"),
    "1.34.11": ("0.33", "44e222ee2132dab25ff87301682f89eb82c7880ea3a1bf543bfe9708fd08d67d"),
    "1.35.0": ("0.31", "452d707d4862f52530247495d180205e029056831160e22870e37e3f6c1ac31f"),
    "1.35.8": ("0.33", "07b2536e30b803ed61d1677a79df6115f798ce64c80f9e22f6ed45afd09323c0"),
    "1.36.4": ("0.33", "099e049362a1526b2db71494e1947aae99bd16290d7c895f2b7ea312e3cbfaed"),
    "1.37.0": ("0.33", "a1ed56cfb0e7b93589bdf97c8cd566405a265939e3620fc4f5de89adff580ae5"),
}
NEWEST_KUBERNETES = "1.37"


@dataclass(frozen=True)
class Package:
    """One row of the table. `version` is exact, or is a series that stands for its newest release."""

    project: Upstream
    version: str
    platform: str
    source: Source

    def __str__(self) -> str:
        return f"{self.project.name} {self.version} for {self.platform}"


@dataclass(frozen=True)
class Offer:
    """A package that its source is known to have. `install` puts the programs in a folder's bin/."""

    version: str
    install: Callable[[Path], None]


def this_platform() -> str:
    """In Go's words, which the releases use."""
    machine = platform.machine().lower()
    architecture = {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine)
    return f"{platform.system().lower()}/{architecture}"


def package_of(tool: str, kubernetes: str, platform: str) -> Package:
    """conda-forge's if it has one, or else the project's own release, or else a build."""
    project = _project_of(tool)
    if project is SERVER and numbers(kubernetes) < OLDEST_KUBERNETES:
        oldest = ".".join(map(str, OLDEST_KUBERNETES))
        raise HarnessError(f"Kubernetes {kubernetes} is too old. Choose {oldest} or later with --harness-kubernetes.")
    if platform in project.on_conda and _conda_will_do(project, kubernetes):
        return Package(project, project.conda_version or kubernetes, platform, Source.CONDA)
    source = Source.RELEASE if platform in project.released_for else Source.GO
    return Package(project, project.version or kubernetes, platform, source)


def pinned_node_version(kubernetes: str) -> str | None:
    """The key in NODE_IMAGES for a version or a series."""
    for version in NODE_IMAGES:
        if kubernetes in (version, version.rpartition(".")[0]):
            return version
    return None


def _conda_will_do(project: Upstream, kubernetes: str) -> bool:
    if project is KIND:
        return _is_of_older_kind(kubernetes)
    if project is ETCD or project in KUBERNETES:  # its etcd 3.4 is too old for any other
        return kubernetes in _KUBERNETES_ON_CONDA
    return True


def _is_of_older_kind(kubernetes: str) -> bool:
    """Node images that came after kind 0.31 have a containerd into which it can't load images."""
    wanted = numbers(kubernetes)
    for version, (kind, _) in NODE_IMAGES.items():
        if numbers(version)[:2] == wanted[:2]:
            return kind == KIND.conda_version and wanted <= numbers(version)
    return wanted < min(map(numbers, NODE_IMAGES))


def _project_of(tool: str) -> Upstream:
    known: list[str] = []
    for project in PROJECTS:
        if tool in project.programs:
            return project
        known += project.programs
    raise HarnessError(f"There is no tool named {tool!r}. Choose from {', '.join(sorted(known))}.")
