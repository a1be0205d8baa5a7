"""Go programs: each main package that reaches a Kubernetes client through the project's own packages."""

import json
import os
import re
import shlex
from pathlib import Path

from harness.api.client import Object
from harness.host import processes
from harness.host.ledger import Ledger
from harness.project import images
from harness.project.building import FOLDER
from harness.project.languages.executable import Executable
from harness.project.objects import items, words
from harness.project.tree import Tree, remoteness

_CLIENTS = ("k8s.io/client-go", "sigs.k8s.io/controller-runtime", "knative.dev/pkg", "github.com/openshift/library-go")
_WATCHES = re.compile(
    r"\bNewManager\(|\bmanager\.New\(|\bNew\w*Informer\w*\(|\bNewControllerManagedBy\(|\bsharedmain\.|\.Watch\("
)
_NEEDS_POD = ("InClusterConfig(", '"/var/run/secrets/kubernetes.io/serviceaccount', "leader.Become(")
_FOR_BARE_IMAGES = {"timetzdata", "netgo", "osusergo", "static_build"}  # build tags that a host has no use for
_SAYS_NOTHING = {"", "cmd", "main", "app", "src"}


def find(tree: Tree, ledger: Ledger) -> list[Executable]:
    modules = {file.parent: _module_path(tree, file) for file in tree.named(r"go\.mod")}
    packages = _packages(tree, ledger, modules) if modules else {}
    found: list[Executable] = []
    for main in packages.values():
        folder, module = main["Dir"], main["Module"]
        if main.get("Name") != "main" or remoteness(folder / "file") == 2:
            continue
        reached = _reached_from(main, packages)
        if not any(each.startswith(_CLIENTS) for package in reached for each in words(package, "Imports")):
            continue
        code = "\n".join(_text(package, tree) for package in reached)
        name = folder.name if folder != module and folder.name not in _SAYS_NOTHING else _module_name(modules[module])
        binary = Path(FOLDER, name if all(name not in each.names for each in found) else "-".join(folder.parts))
        names, tags = _as_its_project_builds_it(folder, module, tree)
        # client-go's own way to load a configuration knows a flag and a pod, but not KUBECONFIG.
        takes_flag = '"kubeconfig",' in _text(main, tree)
        ignores_variable = "BuildConfigFromFlags(" in code and '"KUBECONFIG"' not in code and "GetConfig" not in code
        executable = Executable(
            language="Go",
            source=folder,
            build=_build(folder, module, binary, tags),
            program=[binary.as_posix()],
            names={name, *names},
            watches=bool(_WATCHES.search(code)),
            needs_pod=any(sign in code for sign in _NEEDS_POD) or (ignores_variable and not takes_flag),
            code=code,
            outside_a_pod=["--kubeconfig={kubeconfig}"] if takes_flag else [],
        )
        found.append(executable)
    return found


def _packages(tree: Tree, ledger: Ledger, modules: dict[Path, str]) -> dict[str, Object]:
    """By their import paths. With modules off, Go downloads nothing, and lists the packages of nested modules too."""
    env = os.environ | {"GO111MODULE": "off", "GOTOOLCHAIN": "local", "GOFLAGS": "-buildvcs=false"}
    command = ["go", "list", "-e", "-json=Dir,Name,GoFiles,Imports", "./..."]
    listed = processes.run(ledger, command, env=env, cwd=tree.root)
    packages = {}
    for package in json.loads("[" + listed.replace("}\n{", "},{") + "]"):
        folder = Path(os.path.relpath(Path(package["Dir"]).resolve(), tree.root.resolve()))
        if go_mod := tree.nearest(folder, "go.mod"):
            path = modules[go_mod.parent] / folder.relative_to(go_mod.parent)
            packages[path.as_posix()] = package | {"Dir": folder, "Module": go_mod.parent}
    return packages


def _text(package: Object, tree: Tree) -> str:
    return "\n".join(tree.text(package["Dir"] / name) for name in words(package, "GoFiles"))


def _module_path(tree: Tree, go_mod: Path) -> str:
    for line in tree.text(go_mod).splitlines():
        if line.split()[:1] == ["module"]:
            return line.split()[:2][-1].strip('"')
    return "manager"


def _module_name(path: str) -> str:
    return re.sub(r"/v\d+$", "", path).rpartition("/")[2]


def _reached_from(main: Object, packages: dict[str, Object]) -> list[Object]:
    """A package, and the project's packages that it imports at any depth."""
    reached = [main]
    for package in reached:
        for path in words(package, "Imports"):
            if path in packages and packages[path] not in reached:
                reached.append(packages[path])
    return reached


def _as_its_project_builds_it(folder: Path, module: Path, tree: Tree) -> tuple[set[str], set[str]]:
    """The names that the project's build files give to this package's binary, and the tags that its image has."""
    names: set[str] = set()
    tags: set[str] = set()
    if tree.has(module / "PROJECT") and folder in (module, module / "cmd"):  # where kubebuilder puts it
        names.add("manager")
    for build in items(tree.data(module / ".ko.yaml"), "builds"):
        if _folder_of(module / str(build.get("dir") or "") / str(build.get("main") or "")) == folder:
            names.add(str(build.get("id")))
    for file in tree.named("(GNU)?[Mm]akefile", r".*\.mk", images.DOCKERFILES):
        for line in images.logical_lines(tree.text(file)):
            for arguments in re.findall(r"(?:\bgo|\$[({]GO\w*[)}]) build\b([^&;|]*)", line):
                said = images.split(arguments.replace("=", " ").replace(" --", " -"))
                if "-o" not in said[:-1]:
                    continue
                if _folder_of(Path("" if said[-2] == "-o" else said[-1])) in (folder, folder.relative_to(module)):
                    names.add(Path(said[said.index("-o") + 1]).name)
                    if "-tags" in said[:-1] and re.fullmatch(images.DOCKERFILES, file.name):
                        tags.update(said[said.index("-tags") + 1].replace(",", " ").split())
    return names, {tag for tag in tags - _FOR_BARE_IMAGES if tag.isidentifier()}


def _folder_of(package: Path) -> Path:
    return package.parent if package.suffix == ".go" else package


def _build(folder: Path, module: Path, binary: Path, tags: set[str]) -> str:
    command = ["go", "build"]
    if module != Path():
        command += ["-C", module.as_posix()]
    if tags:
        command.append(f"-tags={','.join(sorted(tags))}")
    package = f"./{folder.relative_to(module).as_posix()}".removesuffix("/.")
    return shlex.join([*command, "-o", os.path.relpath(binary, module), package])
