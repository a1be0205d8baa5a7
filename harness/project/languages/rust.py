"""Rust programs: each binary of a package that uses the `kube` crate, itself or through its workspace."""

import re
import tomllib
from pathlib import Path

from harness.api.client import Object
from harness.project.languages.executable import Executable
from harness.project.objects import dig, items, words
from harness.project.project import Build, BuildStep, Built, Word
from harness.project.tree import Tree, remoteness

_CLIENT = re.compile(r"\bkube(_runtime|_client)?::")
_WATCHES = re.compile(r"\bController::(new|for_\w+)\(|\b(watcher|reflector)\(|\.watch\(")
_NEEDS_POD = re.compile(r"::incluster\w*\(|::from_cluster_env\(|kubernetes\.io/serviceaccount")
_PRINTS_CRDS = re.compile(r"::crd\(\)")


def find(tree: Tree) -> list[Executable]:
    packages = {file.parent: _read(tree, file) for file in tree.named(r"Cargo\.toml") if remoteness(file) < 2}
    packages = {folder: manifest for folder, manifest in packages.items() if dig(manifest, "package", "name")}
    found = []
    generators = []
    for folder, manifest in packages.items():
        code = _code(folder, packages, tree)
        if not _CLIENT.search(code):
            continue
        for name, main in _binaries(folder, manifest, tree).items():
            step, binary = _build(folder, manifest, name, tree)
            own = tree.text(main)
            if _PRINTS_CRDS.search(own) and "print" in own and not re.search(r"\.await\b", own):
                crds = Built(f"{name}.yaml")
                generators.append((Build((step, BuildStep((binary,), output=crds))), crds))
                continue
            executable = Executable(
                language="Rust",
                tool="cargo",
                source=main,
                build=Build((step,)),
                program=[binary],
                names={name},
                watches=bool(_WATCHES.search(code)),
                needs_pod=bool(_NEEDS_POD.search(code)),
                code=code,
            )
            found.append(executable)
    for executable in found:
        executable.crd_generator = generators[0] if generators else None
    return found


def _read(tree: Tree, file: Path) -> Object:
    try:
        return tomllib.loads(tree.text(file))
    except tomllib.TOMLDecodeError:
        return {}


def _code(folder: Path, packages: dict[Path, Object], tree: Tree) -> str:
    """The source of a package, and of the project's packages that it depends on at any depth."""
    reached = [folder]
    for each in reached:
        for other, manifest in packages.items():
            if manifest["package"]["name"] in (packages[each].get("dependencies") or {}) and other not in reached:
                reached.append(other)
    manifests = {each / "Cargo.toml" for each in reached}
    files = [file for file in tree.named(r".*\.rs") if tree.nearest(file.parent, "Cargo.toml") in manifests]
    return "\n".join(tree.text(file) for file in files if remoteness(file) <= remoteness(folder / "Cargo.toml"))


def _binaries(folder: Path, manifest: Object, tree: Tree) -> dict[str, Path]:
    """By name, as Cargo finds them: those that are declared, and those in the usual places."""
    usual = {manifest["package"]["name"]: folder / "src/main.rs"}
    for file in tree.named(r".*\.rs"):
        if file.parent == folder / "src/bin":
            usual[file.stem] = file
        elif file.parent.parent == folder / "src/bin" and file.name == "main.rs":
            usual[file.parent.name] = file
    declared = {}
    for target in items(manifest, "bin"):
        name = str(target.get("name"))
        declared[name] = folder / target["path"] if "path" in target else usual.get(name, folder / "src/main.rs")
    undeclared = {name: file for name, file in usual.items() if tree.has(file) and file not in declared.values()}
    return undeclared | declared


def _build(folder: Path, manifest: Object, name: str, tree: Tree) -> tuple[BuildStep, Path]:
    """It builds where `cargo build` usually does, so that what is built there already is used."""
    workspaces = [each for each in [folder, *folder.parents] if "workspace" in _read(tree, each / "Cargo.toml")]
    target = (workspaces[0] if workspaces else folder) / "target"
    command: list[Word] = ["cargo", "build", "--bin", name, "--target-dir", target.as_posix()]
    if folder != Path():
        command += ["--manifest-path", (folder / "Cargo.toml").as_posix()]
    for each in items(manifest, "bin"):
        if each.get("name") == name and words(each, "required-features"):
            command.append(f"--features={','.join(words(each, 'required-features'))}")
    return BuildStep(tuple(command)), target / "debug" / name
