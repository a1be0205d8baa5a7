"""Rust programs: each binary of a package that uses the `kube` crate, itself or through its workspace."""

import json
import os
import re
import shlex
from pathlib import Path

from harness.api.client import Object
from harness.host import processes
from harness.host.ledger import Ledger
from harness.project.building import FOLDER
from harness.project.languages.executable import Executable
from harness.project.tree import Tree, remoteness

_CLIENTS = {"kube", "kube-runtime", "kube-client"}
_WATCHES = re.compile(r"\bController::(new|for_\w+)\(|\b(watcher|reflector)\(|\.watch\(")
_NEEDS_POD = ("::incluster", "::from_cluster_env(", "kubernetes.io/serviceaccount")


def find(tree: Tree, ledger: Ledger) -> list[Executable]:
    packages = _packages(tree, ledger)
    found, generators = [], []
    for manifest, package in packages.items():
        reached = _reached_from(manifest, packages)
        if not any(each["name"] in _CLIENTS for file in reached for each in packages[file]["dependencies"]):
            continue
        sources = [file for file in tree.named(r".*\.rs") if tree.nearest(file.parent, "Cargo.toml") in reached]
        code = "\n".join(tree.text(file) for file in sources if remoteness(file) <= remoteness(manifest))
        for target in package["targets"]:
            if "bin" not in target["kind"]:
                continue
            name, main = target["name"], _relative(target["src_path"], tree)
            binary, build = package["target"] / "debug" / name, _build(manifest, package, target)
            if "::crd()" in tree.text(main) and "print" in tree.text(main) and ".await" not in tree.text(main):
                crds = f"{FOLDER}/{name}.yaml"
                generators.append((f"{build}\n{shlex.quote(str(binary))} > {crds}", crds))
                continue
            watches, needs_pod = bool(_WATCHES.search(code)), any(sign in code for sign in _NEEDS_POD)
            found.append(Executable("Rust", main, build, [binary.as_posix()], {name}, watches, needs_pod, code))
    for executable in found:
        executable.crd_generator = generators[0] if generators else None
    return found


def _packages(tree: Tree, ledger: Ledger) -> dict[Path, Object]:
    """As Cargo describes them, by their manifests. `target` is where it usually builds, so that work is used again."""
    packages: dict[Path, Object] = {}
    for file in tree.named(r"Cargo\.toml"):
        if remoteness(file) < 2 and file not in packages:
            command = ["cargo", "metadata", "--no-deps", "--offline", "--format-version=1", f"--manifest-path={file}"]
            workspace = json.loads(processes.run(ledger, command, cwd=tree.root))
            target = _relative(workspace["workspace_root"], tree) / "target"
            for package in workspace["packages"]:
                packages[_relative(package["manifest_path"], tree)] = package | {"target": target}
    return packages


def _reached_from(manifest: Path, packages: dict[Path, Object]) -> list[Path]:
    """A package, and the project's packages that it depends on at any depth."""
    reached = [manifest]
    for file in reached:
        needed = {each["name"] for each in packages[file]["dependencies"]}
        reached += [other for other, package in packages.items() if package["name"] in needed and other not in reached]
    return reached


def _build(manifest: Path, package: Object, target: Object) -> str:
    command = ["cargo", "build", "--bin", target["name"], "--target-dir", package["target"].as_posix()]
    if manifest.parent != Path():
        command += ["--manifest-path", manifest.as_posix()]
    if target.get("required-features"):
        command.append(f"--features={','.join(target['required-features'])}")
    return shlex.join(command)


def _relative(path: str, tree: Tree) -> Path:
    return Path(os.path.relpath(Path(path).resolve(), tree.root.resolve()))
