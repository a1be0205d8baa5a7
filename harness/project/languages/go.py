"""Go programs: each main package that reaches a Kubernetes client through the project's own packages."""

import re
from collections import defaultdict
from pathlib import Path

from harness.project import images
from harness.project.languages.executable import Executable, Flag
from harness.project.project import Build, BuildStep, Built, Word
from harness.project.tree import Tree, remoteness

_MAIN = re.compile(r"^package main\b", re.MULTILINE)
_IGNORED = re.compile(r"^//(go:build| \+build) (ignore|tools)\b", re.MULTILINE)
_IMPORT = re.compile(r'^\s*(?:import\s+)?(?:[\w.]+\s+)?"([^"\s]+)"', re.MULTILINE)
_CLIENT = re.compile(r'"(k8s\.io/client-go|sigs\.k8s\.io/controller-runtime|knative\.dev/pkg|[^"\s]*/library-go)\b')
_WATCHES = re.compile(
    r"\bNewManager\(|\bmanager\.New\(|\bNew\w*Informer\w*\(|\bNewControllerManagedBy\(|\bsharedmain\.|\.Watch\("
)
_NEEDS_POD = re.compile(r"\bInClusterConfig\(|kubernetes\.io/serviceaccount|\bleader\.Become\(")
_FLAG = re.compile(
    r'\.(?:String|U?[Ii]nt\d*)(?:Var)?(?P<short>P)?\(\s*(?:&?[\w.]+,\s*)?(?P<name>"[\w.-]+"|\w+),\s*'
    r'(?(short)"\w?",\s*)(?P<default>"[^"\n]*"|[\w.]+)?'
)
_CONSTANT = re.compile(r'\b(?!const |var )(\w+)(?: +\w+)? *=\s*("[^"\n]*"|\d+)\s*(?://.*)?$', re.MULTILINE)
_FOR_BARE_IMAGES = {"timetzdata", "netgo", "osusergo", "static_build"}  # build tags that a host has no use for
_SAYS_NOTHING = {"", "cmd", "main", "app", "src"}


def find(tree: Tree) -> list[Executable]:
    packages: dict[Path, list[Path]] = defaultdict(list)
    for file in tree.named(r".*(?<!_test)\.go"):
        if not _IGNORED.search(tree.text(file)):
            packages[file.parent].append(file)
    modules = {_module_path(tree, file): file.parent for file in reversed(tree.named(r"go\.mod"))}

    found: list[Executable] = []
    for folder, files in packages.items():
        module = tree.nearest(folder, "go.mod")
        if not module or remoteness(files[0]) == 2 or not _MAIN.search(tree.text(files[0])):
            continue
        sources = _reached_from(folder, packages, modules, tree)
        code = "\n".join(tree.text(file) for file in sources)
        if _CLIENT.search(code):
            name = _own_name(folder, module, tree)
            binary = Built(name if all(name not in each.names for each in found) else "-".join(folder.parts) or "main")
            outputs, tags = _as_its_project_builds_it(folder, module.parent, tree)
            executable = Executable(
                language="Go",
                tool="go",
                source=folder,
                build=Build((BuildStep(_build_command(folder, module.parent, binary, tags)),)),
                program=[binary],
                names={name, *outputs},
                watches=bool(_WATCHES.search(code)),
                needs_pod=bool(_NEEDS_POD.search(code)),
                code=code,
                flags=_flags(sources, code, tree),
            )
            found.append(executable)
    return found


def _module_path(tree: Tree, go_mod: Path) -> str:
    declared = re.search(r'^module\s+"?([^"\s]+)', tree.text(go_mod), re.MULTILINE)
    return declared[1] if declared else ""


def _own_name(folder: Path, go_mod: Path, tree: Tree) -> str:
    if folder != go_mod.parent and folder.name not in _SAYS_NOTHING:
        return folder.name
    return re.sub(r"/v\d+$", "", _module_path(tree, go_mod)).rpartition("/")[2] or "manager"


def _reached_from(main: Path, packages: dict[Path, list[Path]], modules: dict[str, Path], tree: Tree) -> list[Path]:
    """The files of a package, and of the project's packages that it imports at any depth."""
    reached = [main]
    for folder in reached:
        for file in packages[folder]:
            for imported in _IMPORT.findall(tree.text(file).partition("\nfunc ")[0]):
                for path, top in modules.items():
                    package = top / imported.removeprefix(path).lstrip("/")
                    if f"{imported}/".startswith(f"{path}/") and package in packages and package not in reached:
                        reached.append(package)
    return [file for folder in reached for file in packages[folder]]


def _flags(files: list[Path], code: str, tree: Tree) -> list[Flag]:
    constants = dict(_CONSTANT.findall(code))

    def value(expression: str) -> str:
        literal = expression if re.match(r'["\d]', expression) else constants.get(expression.rpartition(".")[2], "")
        return str(literal).strip('"')

    parses_global_flags = bool(re.search(r"flag\.(Parse\(\)|CommandLine)", code))
    flags = []
    for file in files:
        text = tree.text(file)
        if re.search(r'flag"|/cobra"', text):
            first_function = len(text.partition("\nfunc ")[0])
            for found in _FLAG.finditer(text):
                is_global = parses_global_flags and found.start() < first_function
                flags.append(Flag(value(found["name"]), value(found["default"] or ""), file, is_global))
    return [flag for flag in flags if flag.name]


def _as_its_project_builds_it(folder: Path, module: Path, tree: Tree) -> tuple[set[str], set[str]]:
    """The names that Makefiles and Dockerfiles give to this package's binary, and the build tags that they use."""
    outputs: set[str] = set()
    tags: set[str] = set()
    for file in tree.named("(GNU)?[Mm]akefile", r".*\.mk", images.DOCKERFILES):
        for line in images.logical_lines(tree.text(file)):
            for arguments in re.findall(r"(?:\bgo|\$[({]GO\w*[)}]) build\b([^&;|]*)", line):
                words = images.split(re.sub(r"(^|\s)-?(-o|-tags)=", r"\1\2 ", arguments))
                if "-o" in words[:-1] and _package_built(words) in (folder, folder.relative_to(module)):
                    outputs.add(Path(words[words.index("-o") + 1]).name)
                    if "-tags" in words[:-1] and re.search(images.DOCKERFILES, file.name):
                        tags |= set(re.split("[ ,]", words[words.index("-tags") + 1]))
    return outputs, {tag for tag in tags - _FOR_BARE_IMAGES if re.fullmatch(r"\w+", tag)}


def _package_built(words: list[str]) -> Path:
    if words[-2] == "-o":
        return Path()
    last = Path(words[-1])
    return last.parent if last.suffix == ".go" else last


def _build_command(folder: Path, module: Path, binary: Built, tags: set[str]) -> tuple[Word, ...]:
    words: list[Word] = ["go", "build"]
    if module != Path():
        words += ["-C", module.as_posix()]
    if tags:
        words.append(f"-tags={','.join(sorted(tags))}")
    return (*words, "-o", binary, f"./{folder.relative_to(module).as_posix()}".removesuffix("/."))
