"""Python operators: kopf's handlers, and scripts that use a Kubernetes client themselves.

Each gets an environment of its own, since what it pins may differ from what the harness does.
"""

import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from harness.api.client import Object
from harness.project import images
from harness.project.languages.executable import Executable
from harness.project.objects import dig, words
from harness.project.project import Build, BuildStep, Built, Word
from harness.project.tree import Tree, remoteness

_HANDLER = re.compile(r"@kopf\.(on\.|timer|daemon|index)|^from kopf import .*\bon\b", re.MULTILINE)
_STARTS_KOPF = re.compile(r"\bkopf\.(run|operator)\(")
_IS_SCRIPT = re.compile(r"""__name__ *== *["']__main__["']""")
_WATCHES = re.compile(r"\bWatch\(|\.(async_)?watch\(")
_IMPORT = re.compile(
    r"^\s*(?:from\s+([\w.]+)\s+import\s+\(?([\w\s,]+?)\)?\s*(?:#.*)?$|import\s+([\w., ]+))", re.MULTILINE
)
_TOP_IMPORT = re.compile(r"^\s*(?:from|import)\s+(\w+)", re.MULTILINE)
_FALLS_BACK = re.compile(r"load_kube_config|load_config\(|KubeConfig\.from_(env|file)")
_NEEDS_POD = re.compile(r"load_incluster_config|from_service_account\(")
# The packages behind imports. No other is guessed from an import's name, which on an index could be anybody's.
_CLIENTS = {
    "kopf": "kopf",
    "kubernetes": "kubernetes",
    "kubernetes_asyncio": "kubernetes-asyncio",
    "kr8s": "kr8s",
    "lightkube": "lightkube",
    "pykube": "pykube-ng",
}
_PACKAGES = _CLIENTS | {"yaml": "pyyaml", "jinja2": "jinja2", "requests": "requests"}
_KOPF_FLAGS_WITH_VALUES = {
    "-n",
    "--namespace",
    "-L",
    "--liveness",
    "-P",
    "--peering",
    "-p",
    "--priority",
    "--log-format",
}
_KOPF_FLAGS_WITH_VALUES |= {"--log-refkey"}

PYTHON = Built("venv/bin/python")


@dataclass(eq=False)
class _KopfOperator(Executable):
    """Its files and modules are in `program` already, so only kopf's options are passed on."""

    def arguments(self, command: list[str]) -> list[str]:
        options, _ = _split_kopf_command(command)
        has_scope = any(re.match(r"-n|-A|--namespace|--all-namespaces", word) for word in options)
        return options + ([] if has_scope else ["--all-namespaces"])


@dataclass(eq=False)
class _Script(Executable):
    def arguments(self, command: list[str]) -> list[str]:
        return command[_script_position(command) + 1 :]


@dataclass
class _Start:
    """The files that a command starts from."""

    files: list[Path]
    is_kopf: bool
    function: str = ""  # of a console script
    names: set[str] = field(default_factory=set)


def find(tree: Tree, commands: list[list[str]]) -> list[Executable]:
    """`commands` are those of the project's images and workloads, which tell which files to start from."""
    files = [file for file in tree.named(r"(?!test_|conftest|setup\.py).*\.py") if remoteness(file) < 2]
    users = [file for file in files if set(_TOP_IMPORT.findall(tree.text(file))) & _CLIENTS.keys()]
    if not users:
        return []
    modules = _Modules(tree, files)
    starts = [_start_named_by(command, modules) for command in commands]
    by_files = {tuple(start.files): start for start in starts if start and set(modules.reached(start.files)) & {*users}}
    central = [file for file in files if remoteness(file) == remoteness(users[0])]
    return [_executable(start, modules) for start in by_files.values() or _likely_starts(central, modules)]


class _Modules:
    """The project's Python files, and how they import each other."""

    def __init__(self, tree: Tree, files: list[Path]) -> None:
        self.tree, self.files = tree, files

    def at(self, path: str) -> Path | None:
        """The file that best matches a path in an image, where it may have been copied anywhere."""
        parts = Path(path).parts
        for start in range(len(parts)):
            matching = [file for file in self.files if file.parts[-len(parts[start:]) :] == parts[start:]]
            if matching:
                return max(matching, key=lambda file: "kopf" in self.tree.text(file))
        return None

    def named(self, module: str, package_file: str = "__init__.py") -> Path | None:
        path = module.strip(".").replace(".", "/")
        endings = (f"/{path}.py", f"/{path}/{package_file}")
        return next((file for file in self.files if f"/{file.as_posix()}".endswith(endings)), None)

    def imported_by(self, file: Path) -> list[Path]:
        names = []
        for module, members, plain in _IMPORT.findall(self.tree.text(file)):
            names += [module, *(f"{module}.{member}" for member in re.findall(r"\w+", members))]
            names += re.findall(r"[\w.]+", plain)
        found = [self.named(name) for name in names if name.strip(".") and name.partition(".")[0] not in _CLIENTS]
        return [each for each in found if each and each != file]

    def reached(self, files: list[Path]) -> list[Path]:
        reached = list(files)
        for file in reached:
            reached += [each for each in dict.fromkeys(self.imported_by(file)) if each not in reached]
        return reached

    def top(self, file: Path) -> Path:
        """The folder from which the file's imports of its own project start."""
        top = file.parent
        while top != Path() and self.tree.has(top / "__init__.py"):
            top = top.parent
        imported = _TOP_IMPORT.findall(self.tree.text(file))
        for folder in [top, *top.parents][:-1]:  # a package needs no __init__.py
            if (
                folder.name in imported
                and folder.name not in _CLIENTS
                and not self.tree.has(folder / f"{folder.name}.py")
            ):
                top = folder.parent
        return top

    def is_in_a_package(self, file: Path) -> bool:
        """Whether it can be run only as a module."""
        has_relative_imports = re.search(r"^\s*from \.", self.tree.text(file), re.MULTILINE)
        return self.top(file) != file.parent and bool(has_relative_imports or file.name == "__init__.py")

    def dotted(self, file: Path) -> str:
        return ".".join(file.relative_to(self.top(file)).with_suffix("").parts).removesuffix(".__init__")


def _split_kopf_command(command: list[str]) -> tuple[list[str], list[str]]:
    """kopf's options, and the files and modules that it is to load."""
    names = [Path(word).name for word in command]
    start = names.index("kopf") + 2 if "kopf" in names else len(command)
    options: list[str] = []
    targets: list[str] = []
    rest = iter(command[start:])
    for word in rest:
        if word in _KOPF_FLAGS_WITH_VALUES:
            options += [word, next(rest, "")]
        elif word.startswith("--module="):
            targets.append(word.partition("=")[2])
        elif word not in ("-m", "--module"):
            (options if word.startswith("-") else targets).append(word)
    return options, targets


def _script_position(command: list[str]) -> int:
    """Where the script, module or console script is in a command, after any interpreter and its options."""
    for position, word in enumerate(command):
        if not re.fullmatch(r"python[\d.]*|uv|poetry|pipenv|pdm|run|-.*", Path(word).name):
            return position
    return len(command)


def _start_named_by(command: list[str], modules: _Modules) -> _Start | None:
    _, targets = _split_kopf_command(command)
    if targets:
        files = [modules.at(each) if each.endswith(".py") else modules.named(each) for each in targets]
        return _Start([each for each in files if each], is_kopf=True, names={"kopf"}) if all(files) else None
    script = "".join(command[_script_position(command) :][:1])
    names = {Path(script).name}
    for file in modules.tree.named(r"pyproject\.toml"):
        settings = _toml(modules.tree, file)
        entry = dig(settings, "project", "scripts", Path(script).name)
        entry = entry or dig(settings, "tool", "poetry", "scripts", Path(script).name)
        module, _, function = str(entry or "").partition(":")
        found = modules.named(module) if function else None
        if found:
            return _Start([found], is_kopf=False, function=function, names=names)
    if script.endswith(".py"):
        found = modules.at(script)
    else:
        found = modules.named(script, "__main__.py") if "-m" in command else None
    return _Start([found], is_kopf=False, names=names) if found else None


def _likely_starts(files: list[Path], modules: _Modules) -> list[_Start]:
    """For a project that doesn't say: a script that runs a controller, or else all of kopf's handlers."""
    text = modules.tree.text
    scripts = []
    for file in files:
        if file.name == "__main__.py" or _IS_SCRIPT.search(text(file)):
            code = "\n".join(map(text, modules.reached([file])))
            if _STARTS_KOPF.search(code) or (_WATCHES.search(code) and not _HANDLER.search(code)):
                scripts.append(_Start([file], is_kopf=False, names={file.name}))
    handlers = [file for file in files if _HANDLER.search(text(file))]
    if not handlers or any(set(handlers) & set(modules.reached(each.files)) for each in scripts):
        return scripts
    # A file that another imports must not be loaded too, or its handlers would be registered twice.
    tops: list[Path] = []
    for file in sorted(handlers, key=lambda each: -len(modules.reached([each]))):
        if file not in modules.reached(tops):
            tops.append(file)
    return [_Start(tops, is_kopf=True, names={"kopf"})]


def _executable(start: _Start, modules: _Modules) -> Executable:
    first = start.files[0]
    texts = [modules.tree.text(file) for file in modules.reached(start.files)]
    code = "\n".join(texts)
    program: list[Word] = [Built("venv/bin/kopf"), "run"] if start.is_kopf else [PYTHON]
    for file in start.files:
        if start.function:
            program += ["-c", f"from {modules.dotted(file)} import {start.function}; {start.function}()"]
        elif modules.is_in_a_package(file):
            program += ["-m", modules.dotted(file)]
        else:
            program.append(file)
    needs_path = modules.top(first) != first.parent or start.function
    lacks_fallback = any(_NEEDS_POD.search(text) and not _FALLS_BACK.search(text) for text in texts)
    return (_KopfOperator if start.is_kopf else _Script)(
        language="Python",
        tool="python3",
        source=first,
        build=_environment(first, code, modules.tree),
        program=program,
        names=start.names | {first.stem},
        watches=start.is_kopf or bool(_STARTS_KOPF.search(code) or _WATCHES.search(code)),
        needs_pod=lacks_fallback or "kubernetes.io/serviceaccount" in code,
        code=code,
        env={"PYTHONPATH": modules.top(first)} if needs_path else {},
    )


def _environment(file: Path, code: str, tree: Tree) -> Build:
    declared_in, requirements = _requirements(file.parent, tree)
    declared = " ".join([*requirements, *map(tree.text, declared_in)]).lower().replace("_", "-")
    imported = [_PACKAGES[name] for name in dict.fromkeys(_TOP_IMPORT.findall(code)) if name in _PACKAGES]
    if "-r" not in declared.split()[1:] and "--hash" not in declared:
        requirements += [name for name in imported if name not in declared]
    create = BuildStep(("python3", "-m", "venv", "--clear", Built("venv")))
    install = BuildStep((PYTHON, "-m", "pip", "install", "--quiet", *requirements))
    return Build((create, install), inputs=tuple(declared_in))


def _requirements(start: Path, tree: Tree) -> tuple[list[Path], list[str]]:
    """The file that declares the dependencies, and pip's arguments for them."""
    for folder in [start, *start.parents]:
        for name in ("requirements.txt", "requirements/base.txt", "requirements/prod.txt", "requirements.in"):
            if tree.has(folder / name):
                return [folder / name], ["-r", (folder / name).as_posix()]
        pyproject = folder / "pyproject.toml"
        settings = _toml(tree, pyproject)
        if tree.has(folder / "setup.py") or _is_installable(settings, folder, tree):
            files = [folder / name for name in ("setup.py", "setup.cfg", "pyproject.toml") if tree.has(folder / name)]
            return files, ["--editable", f"./{folder.as_posix()}".removesuffix("/.")]
        listed = words(settings, "project", "dependencies")
        listed = listed or _pinned(dig(settings, "tool", "poetry", "dependencies"))
        listed = listed or _pinned(dig(_toml(tree, folder / "Pipfile"), "packages"))
        if listed:
            return [], listed
    for file in tree.named(r"requirements\.txt"):
        if remoteness(file) == 0:
            return [file], ["-r", file.as_posix()]
    return [], _installed_in_images(tree)


def _is_installable(settings: Object, folder: Path, tree: Tree) -> bool:
    """Many a pyproject.toml only lists dependencies, and pip would find no package to build."""
    name = dig(settings, "project", "name") or dig(settings, "tool", "poetry", "name")
    if not name or "build-system" not in settings or dig(settings, "tool", "poetry", "package-mode") is False:
        return False
    module = re.sub(r"[-.]", "_", str(name).lower())
    has_package = any(tree.has(folder / top / module / "__init__.py") for top in ("", "src"))
    return has_package or bool(re.search(r"\bpackages\b", tree.text(folder / "pyproject.toml")))


def _pinned(table: object) -> list[str]:
    """Poetry's or Pipenv's dependencies as pip takes them."""
    requirements = []
    for name, wanted in table.items() if isinstance(table, dict) else []:
        version = str(dig(wanted, "version") or wanted)
        numbers = re.fullmatch(r"([~^]|==)?((\d+)(\.\d+)?[\w.]*)", version)
        if numbers and numbers[1] in ("^", "~"):
            series = numbers[3] + ((numbers[4] or "") if numbers[1] == "~" or numbers[3] == "0" else "")
            version = f">={numbers[2]},=={series}.*"
        elif numbers:
            version = f"=={numbers[2]}"
        if name != "python" and not dig(wanted, "git") and not dig(wanted, "path"):
            extras = f"[{','.join(words(wanted, 'extras'))}]" if words(wanted, "extras") else ""
            requirements.append(name + extras + (version if re.match("[<>=!]|~=", version) else ""))
    return requirements


def _installed_in_images(tree: Tree) -> list[str]:
    found = []
    for file in tree.named(images.DOCKERFILES)[:1]:
        for line in images.logical_lines(tree.text(file)):
            for arguments in re.findall(r"\bpip3? install ([^&;|]*)", line):
                found += [word for word in images.split(arguments) if re.fullmatch(r"\w[-\w\[\],.=<>~]*", word)]
    return [word for word in found if not word.endswith((".txt", ".whl")) and word != "pip"]


def _toml(tree: Tree, file: Path) -> Object:
    try:
        return tomllib.loads(tree.text(file))
    except tomllib.TOMLDecodeError:
        return {}
