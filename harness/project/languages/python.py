"""Python operators: kopf's handlers, and scripts that use a Kubernetes client themselves.

Each gets an environment of its own, since what it pins may differ from what the harness does.
"""

import ast
import functools
import re
import shlex
import warnings
from dataclasses import dataclass
from pathlib import Path

from harness.project import images
from harness.project.building import FOLDER
from harness.project.languages.executable import Executable
from harness.project.objects import dig, words
from harness.project.tree import Tree, remoteness

_HANDLERS = ("@kopf.on.", "@kopf.timer", "@kopf.daemon", "@kopf.index", "@on.")
_STARTS_KOPF = ("kopf.run(", "kopf.operator(")
_WATCHES = ("Watch(", ".watch(", ".async_watch(")
_FALLS_BACK = ("load_kube_config", "load_config(", "KubeConfig.from_env", "KubeConfig.from_file")
_NEEDS_POD = ("load_incluster_config", "from_service_account(")
_RELATIVE_FILE = re.compile(r"""["'](\w[-\w./]*\.(?!py["'])\w+)["']""")
# The packages behind imports. No other is guessed from an import's name, which on an index could be anybody's.
_CLIENTS = {name: name.replace("_", "-") for name in ("kopf", "kubernetes", "kubernetes_asyncio", "kr8s", "lightkube")}
_CLIENTS["pykube"] = "pykube-ng"
_PACKAGES = _CLIENTS | {"yaml": "pyyaml", "jinja2": "jinja2", "requests": "requests"}
_KOPF_TAKES_VALUE = ("-n", "--namespace", "-L", "--liveness", "-P", "--peering", "-p", "--priority", "--log-format")
_LAUNCHERS = ("uv", "poetry", "pipenv", "pdm", "run")
_VENV = f"{FOLDER}/venv"


class _KopfOperator(Executable):
    """Its files and modules are in `program` already, so only kopf's options are passed on."""

    def arguments(self, command: list[str]) -> list[str]:
        options, _ = _split_kopf_command(command)
        has_scope = any(word.startswith(("-n", "-A", "--namespace", "--all-namespaces")) for word in options)
        return options + ([] if has_scope else ["--all-namespaces"])


class _Script(Executable):
    """A file, a module or a console script that the interpreter runs."""

    def arguments(self, command: list[str]) -> list[str]:
        return command[_script_position(command) + 1 :]


@dataclass(frozen=True)
class _Start:
    """The files that a command starts from, and what the command calls its program."""

    files: tuple[Path, ...]
    name: str
    function: str = ""  # of a console script


class Finder:
    """The project's Python files, how they import each other, and which of them start a controller."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._files = [file for file in tree.named(r"(?!test_|conftest|setup\.py).*\.py") if remoteness(file) < 2]
        self._imports = functools.cache(lambda file: _imports(tree.text(file)))
        self._users = [file for file in self._files if self._imported_tops([file]) & _CLIENTS.keys()]
        self._executable = functools.cache(self._make_executable)

    def find(self, commands: list[list[str]]) -> list[Executable]:
        """`commands` are those of the project's images and workloads, which tell which files to start from."""
        if not self._users:
            return []
        starts = dict.fromkeys(filter(None, map(self._start_named_by, commands)))
        named = [start for start in starts if set(self._reached(*start.files)) & set(self._users)]
        return [self._executable(start) for start in named or self._likely_starts()]

    def _start_named_by(self, command: list[str]) -> _Start | None:
        _, targets = _split_kopf_command(command)
        if targets:
            files = [self._at(each) if each.endswith(".py") else self._named(each) for each in targets]
            return _Start(tuple(filter(None, files)), "kopf") if all(files) else None
        script = "".join(command[_script_position(command) :][:1])
        name = Path(script).name
        for settings in map(self._tree.data, self._tree.named(r"pyproject\.toml")):
            entry = dig(settings, "project", "scripts", name) or dig(settings, "tool", "poetry", "scripts", name)
            module, _, function = str(entry or "").partition(":")
            if function and (found := self._named(module)):
                return _Start((found,), name, function)
        found = self._at(script) if script.endswith(".py") else None
        found = found or (self._named(script, "__main__.py") if "-m" in command else None)
        return _Start((found,), name) if found else None

    def _likely_starts(self) -> list[_Start]:
        """For a project that doesn't say: a script that runs a controller, or else all of kopf's handlers."""
        files = [file for file in self._files if remoteness(file) == remoteness(self._users[0])]
        scripts = []
        for file in files:
            if file.name == "__main__.py" or "__main__" in self._tree.text(file):
                code = self._code(file)
                if _has(code, _STARTS_KOPF) or (_has(code, _WATCHES) and not _has(code, _HANDLERS)):
                    scripts.append(_Start((file,), file.name))
        handlers = [file for file in files if _has(self._tree.text(file), _HANDLERS)]
        if not handlers or any(set(handlers) & set(self._reached(*each.files)) for each in scripts):
            return scripts
        # A file that another imports must not be loaded too, or its handlers would be registered twice.
        tops: list[Path] = []
        for file in sorted(handlers, key=lambda each: -len(self._reached(each))):
            if file not in self._reached(*tops):
                tops.append(file)
        return [_Start(tuple(tops), "kopf")]

    def _make_executable(self, start: _Start) -> Executable:
        first, is_kopf, code = start.files[0], start.name == "kopf", self._code(*start.files)
        program = [f"{_VENV}/bin/kopf", "run"] if is_kopf else [f"{_VENV}/bin/python"]
        for file in start.files:
            top = self._top(file)
            module = ".".join(file.relative_to(top).with_suffix("").parts).removesuffix(".__init__")
            is_only_a_module = file.name == "__init__.py" or any(each[0] == "." for each in self._imports(file))
            if start.function:
                program += ["-c", f"from {module} import {start.function}; {start.function}()"]
            else:
                program += ["-m", module] if top != file.parent and is_only_a_module else [file.as_posix()]
        reached = self._reached(*start.files)
        lacks_fallback = any(_has(t, _NEEDS_POD) and not _has(t, _FALLS_BACK) for t in map(self._tree.text, reached))
        needs_path = self._top(first) != first.parent or start.function
        return (_KopfOperator if is_kopf else _Script)(
            language="Python",
            source=first,
            build=_environment(first, self._imported_tops(reached), self._tree),
            program=program,
            names={start.name, first.stem},
            watches=is_kopf or _has(code, _STARTS_KOPF + _WATCHES),
            needs_pod=lacks_fallback or "kubernetes.io/serviceaccount" in code,
            code=code,
            env={"PYTHONPATH": self._top(first).as_posix()} if needs_path else {},
            files=self._files_beside(first, code),
        )

    def _files_beside(self, script: Path, code: str) -> dict[str, str]:
        """What it opens by relative paths, as if it had been started in its own folder or one above."""
        files = {}
        for name in map(Path, _RELATIVE_FILE.findall(code)):
            for folder in script.parents[:-1]:
                if self._tree.has(folder / name) and not self._tree.has(name):
                    files[name.as_posix()] = (folder / name).as_posix()
        return files

    def _at(self, path: str) -> Path | None:
        """The file that best matches a path in an image, where it may have been copied or linked anywhere."""
        parts = Path(path).parts
        for start in range(len(parts)):
            matching = [file for file in self._files if file.parts[-len(parts[start:]) :] == parts[start:]]
            if matching:
                return max(matching, key=lambda file: "kopf" in self._imported_tops(self._reached(file)))
        return None

    def _named(self, module: str, package_file: str = "__init__.py") -> Path | None:
        path = module.strip(".").replace(".", "/")
        endings = (f"/{path}.py", f"/{path}/{package_file}")
        return next((file for file in self._files if f"/{file.as_posix()}".endswith(endings)), None)

    def _reached(self, *files: Path) -> list[Path]:
        reached = list(files)
        for file in reached:
            for name in self._imports(file):
                found = None if name.partition(".")[0] in _CLIENTS else self._named(name)
                if found and found not in reached:
                    reached.append(found)
        return reached

    def _code(self, *files: Path) -> str:
        return "\n".join(map(self._tree.text, self._reached(*files)))

    def _imported_tops(self, files: list[Path]) -> set[str]:
        return {name.partition(".")[0] for file in files for name in self._imports(file)}

    def _top(self, file: Path) -> Path:
        """The folder from which the file's imports of its own project start."""
        top = file.parent
        while top != Path() and self._tree.has(top / "__init__.py"):
            top = top.parent
        imported = self._imported_tops([file]) - _CLIENTS.keys()
        for folder in [top, *top.parents][:-1]:  # a package needs no __init__.py
            if folder.name in imported and not self._tree.has(folder / f"{folder.name}.py"):
                top = folder.parent
        return top


def _has(code: str, signs: tuple[str, ...]) -> bool:
    return any(sign in code for sign in signs)


def _imports(text: str) -> list[str]:
    """Each module that it may import. A relative one begins with a dot."""
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError):  # it may be for a later Python, so its one-line imports must do
        lines = [line.strip() for line in text.splitlines() if line.lstrip().startswith(("import ", "from "))]
        return [name for line in lines if line != text for name in _imports(line.replace("(", "_"))]
    names = []
    for node in nodes:
        if isinstance(node, ast.Import):
            names += [each.name for each in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            names += [module, *(f"{module}.{each.name}" for each in node.names)]
    return names


def _split_kopf_command(command: list[str]) -> tuple[list[str], list[str]]:
    """kopf's options, and the files and modules that it is to load."""
    names = [Path(word).name for word in command]
    options: list[str] = []
    targets: list[str] = []
    rest = iter(command[names.index("kopf") + 2 :] if "kopf" in names else [])
    for word in rest:
        if word in (*_KOPF_TAKES_VALUE, "--log-refkey"):
            options += [word, next(rest, "")]
        elif word.startswith("--module="):
            targets.append(word.partition("=")[2])
        elif word not in ("-m", "--module"):
            (options if word.startswith("-") else targets).append(word)
    return options, targets


def _script_position(command: list[str]) -> int:
    """Where the script, module or console script is in a command, after any interpreter and its options."""
    for position, word in enumerate(command):
        if not word.startswith("-") and Path(word).name.rstrip("0123456789.") not in ("python", *_LAUNCHERS):
            return position
    return len(command)


def _environment(file: Path, imported: set[str], tree: Tree) -> str:
    """A script that makes it. That needs the network, so it is done again only if the dependencies' file changes."""
    declared_in, requirements = _requirements(file.parent, tree)
    declared = " ".join([*requirements, tree.text(declared_in)]).lower().replace("_", "-")
    if "-r" not in declared.split()[1:] and "--hash" not in declared:
        requirements += [package for name, package in _PACKAGES.items() if name in imported and package not in declared]
    is_current = f"{_VENV}/done -nt {shlex.quote(str(declared_in))}" if tree.has(declared_in) else f"-e {_VENV}/done"
    return (
        f"if ! [ {is_current} ]; then\n  python3 -m venv --clear {_VENV}\n"
        f"  {_VENV}/bin/pip install --quiet {shlex.join(requirements)}\n  touch {_VENV}/done\nfi"
    )


def _requirements(start: Path, tree: Tree) -> tuple[Path, list[str]]:
    """The file that pip will read the dependencies from, if any, and pip's arguments for them."""
    for folder in [start, *start.parents]:
        for name in ("requirements.txt", "requirements/base.txt", "requirements/prod.txt", "requirements.in"):
            if tree.has(folder / name):
                return folder / name, ["-r", (folder / name).as_posix()]
        pyproject, editable = folder / "pyproject.toml", ["--editable", f"./{folder.as_posix()}".removesuffix("/.")]
        if tree.has(folder / "setup.py") or _is_installable(pyproject, tree):
            return folder / "setup.py" if tree.has(folder / "setup.py") else pyproject, editable
        listed = words(tree.data(pyproject), "project", "dependencies")
        listed = listed or _pinned(dig(tree.data(pyproject), "tool", "poetry", "dependencies"))
        listed = listed or _pinned(dig(tree.data(folder / "Pipfile"), "packages"))
        if listed:
            return Path(), listed
    for file in tree.named(r"requirements\.txt"):
        if remoteness(file) == 0:
            return file, ["-r", file.as_posix()]
    return Path(), _installed_in_images(tree)


def _is_installable(pyproject: Path, tree: Tree) -> bool:
    """Many a pyproject.toml only lists dependencies, and pip would find no package to build."""
    settings = tree.data(pyproject)
    name = dig(settings, "project", "name") or dig(settings, "tool", "poetry", "name")
    if not name or "build-system" not in settings or dig(settings, "tool", "poetry", "package-mode") is False:
        return False
    module = str(name).lower().replace("-", "_").replace(".", "_")
    has_package = any(tree.has(pyproject.parent / top / module / "__init__.py") for top in ("", "src"))
    return has_package or "packages" in tree.text(pyproject)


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
            requirements.append(name + extras + (version if version.startswith(("<", ">", "=", "!", "~=")) else ""))
    return requirements


def _installed_in_images(tree: Tree) -> list[str]:
    found = []
    for file in tree.named(images.DOCKERFILES)[:1]:
        for line in images.logical_lines(tree.text(file)):
            for arguments in re.findall(r"\bpip3? install ([^&;|]*)", line):
                found += [word for word in images.split(arguments) if re.fullmatch(r"\w[-\w\[\],.=<>~]*", word)]
    return [word for word in found if not word.endswith((".txt", ".whl")) and word != "pip"]
