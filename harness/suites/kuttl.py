"""Finds KUTTL's tests, and prepares one for a run."""

import contextlib
import math
import os
import re
from dataclasses import dataclass
from pathlib import Path

from yaml import Node

from harness.errors import HarnessError
from harness.host.shadow import Shadow
from harness.suites import files
from harness.suites.files import items, put, text
from harness.suites.protocol import Invocation, Setting

_GROUPS = "kuttl.dev", "kudo.dev"
_DEFAULT_TIMEOUT = 30
_STEP = re.compile(r"\d+-[^.]+(\.gotmpl)?\.yaml")  # KUTTL passes over any other file, and passes a test with no step
_CHECK = re.compile(r"\d+-(assert|errors)\b")
_NO_CLUSTER_OF_ITS_OWN = ["--start-kind=false", "--start-control-plane=false", "--attach-control-plane-output=false"]


@dataclass(frozen=True)
class KuttlTest:
    file: Path  # its first step
    configuration: Path | None
    program = "kubectl-kuttl"

    @property
    def name(self) -> str:
        return self.file.parent.name

    @property
    def is_in_test_dirs(self) -> bool:
        return self.file.parent.parent in _suites_of(self.configuration)

    def prepare(self, setting: Setting) -> Invocation:
        original = self.file.parent
        shadow = Shadow(setting.scratch / "root")
        for file in files.step_files(shadow.copy(original)):
            _stretch_step(file, setting)
        start = _working_folder(self.configuration) if self.configuration else original.parent
        cwd, programs = shadow.make_real(start), _projects_bin(start)
        if programs and not os.path.lexists(cwd / "bin"):
            (cwd / "bin").symlink_to(programs)
        (cwd / "kubeconfig").unlink(missing_ok=True)  # KUTTL writes one there, and must not do so through a link

        # KUTTL runs each folder in the suite's. Here the others are links, which it passes over.
        arguments = ["test", str(shadow.of(original.parent)), "--skip-delete", *_NO_CLUSTER_OF_ITS_OWN]
        arguments += ["--report=xml", f"--artifacts-dir={setting.scratch}", f"--report-name={setting.report.stem}"]
        suite, remarks = _suite_in(self.configuration), []
        if suite:
            remarks = _drop_background_commands(suite)
            files.write(setting.scratch / "kuttl-test.yaml", [suite])
            arguments.append(f"--config={setting.scratch / 'kuttl-test.yaml'}")
        if not text(suite, "namespace"):
            arguments.append(f"--namespace={setting.namespace}")
        own = _seconds(suite) or _DEFAULT_TIMEOUT
        arguments.append(f"--timeout={math.ceil(setting.timeout(own, covers_writes=True))}")
        return Invocation(arguments, cwd, remarks=remarks)


def configuration_for(path: Path) -> Path | None:
    return files.find_configuration(path, ["kuttl-test.yaml"], "", "TestSuite")


def find_tests(path: Path) -> list[KuttlTest]:
    configuration = configuration_for(path)
    if path.is_dir():
        tops = [path]
    elif configuration == path:
        tops = _suites_of(path)
        for name in _test_dirs(path):
            if not any((folder / name).is_dir() for folder in path.parents):
                raise HarnessError(f"{path} names {name} in testDirs, and there is no such folder.")
    else:
        return []
    tests: list[KuttlTest] = []
    for top in tops:
        for folder in files.folders_under(top):
            steps = _steps_in(folder)
            if steps and not any(folder.is_relative_to(test.file.parent) for test in tests):
                test = KuttlTest(steps[0], configuration or configuration_for(folder))
                if _is_wanted(test, path) and not _holds_tests(test):
                    tests.append(test)
    return tests


def _steps_in(folder: Path) -> list[Path]:
    return [each for each in files.step_files(folder) if _STEP.fullmatch(each.name)]


def _holds_tests(test: KuttlTest) -> bool:
    """A suite's folder may have numbered files too, which its tests share. They must not pass for its only test."""
    folder = test.file.parent
    if folder in _suites_of(test.configuration):
        return True
    checking = [each for each in files.folders_under(folder) if _has_checks(each)]
    if not checking or folder in checking or test.is_in_test_dirs:
        return False
    is_among_tests = any(_has_checks(each) for each in folder.parent.iterdir() if each.is_dir())
    return not is_among_tests and not _used_by_steps(folder) & {each.relative_to(folder).parts[0] for each in checking}


def _has_checks(folder: Path) -> bool:
    return os.access(folder, os.R_OK) and any(_CHECK.match(each.name) for each in _steps_in(folder))


def _used_by_steps(folder: Path) -> set[str]:
    """The first part of each path that its steps name. A test may keep all its assertions in such subfolders."""
    paths = []
    for file in _steps_in(folder):
        with contextlib.suppress(HarnessError):  # a template, or a mistake that KUTTL will name
            for step in files.of_kind(files.read(file), "", "TestStep"):
                for key in ("apply", "assert", "error"):
                    paths += [text(each) or text(each, "file") for each in items(step, key)]
                for command in items(step, "commands"):
                    paths += f"{text(command, 'command')} {text(command, 'script')}".split()
    return {path.removeprefix("./").partition("/")[0] for path in paths}


def _is_wanted(test: KuttlTest, path: Path) -> bool:
    """Beside its tests, a project may have other numbered files, such as manifests. `testDirs` tells them apart."""
    under_path = [suite for suite in _suites_of(test.configuration) if path.is_file() or suite.is_relative_to(path)]
    return not under_path or test.file.parent.parent in under_path


def _suite_in(configuration: Path | None) -> Node | None:
    suites = files.of_kind(files.read(configuration), "", "TestSuite") if configuration else []
    return suites[-1] if suites else None


def _suites_of(configuration: Path | None) -> list[Path]:
    if not configuration:
        return []
    cwd = _working_folder(configuration)
    return [(cwd / each).resolve() for each in _test_dirs(configuration)]


def _test_dirs(configuration: Path) -> list[str]:
    return [text(each) for each in items(_suite_in(configuration), "testDirs")]


def _working_folder(configuration: Path) -> Path:
    """Its paths start wherever KUTTL is run. That is the nearest folder from which they lead somewhere."""
    test_dirs = _test_dirs(configuration)
    for folder in configuration.parents:
        if all((folder / each).is_dir() for each in test_dirs):
            return folder
    return configuration.parent


def _projects_bin(start: Path) -> Path | None:
    """KUTTL puts the `bin` of its working folder on PATH, and people run it from the top of their project."""
    nearest = None
    for folder in [start, *start.parents]:
        if not nearest and (folder / "bin").is_dir():
            nearest = folder / "bin"
        if (folder / ".git").exists() or folder == Path.cwd():
            return nearest
    return None


def _drop_background_commands(suite: Node) -> list[str]:
    """This is how a suite starts its controller. A second one, out of the faults' reach, would cover up for ours."""
    commands = items(suite, "commands")
    dropped = [each for each in commands if text(each, "background").lower() in ("true", "yes", "on")]
    commands[:] = [each for each in commands if each not in dropped]
    return [
        f"left out the suite's background command: {text(each, 'command') or text(each, 'script')}" for each in dropped
    ]


def _stretch_step(file: Path, setting: Setting) -> None:
    try:
        documents = files.read(file)
    except HarnessError:  # a template, or a mistake that KUTTL will name
        return
    holders: dict[Node, bool] = {}  # with whether the timeout covers writes
    for group in _GROUPS:
        holders |= dict.fromkeys(files.of_kind(documents, group, "TestAssert"), False)
        for step in files.of_kind(documents, group, "TestStep"):
            holders |= dict.fromkeys(items(step, "commands"), True)
    for holder, covers_writes in holders.items():
        if _seconds(holder):
            put(holder, "timeout", math.ceil(setting.timeout(_seconds(holder), covers_writes=covers_writes)))
    if any(map(_seconds, holders)):
        files.write(file, documents)


def _seconds(holder: Node | None) -> int:
    """0 stands for the default and for no limit alike."""
    return int(text(holder, "timeout")) if text(holder, "timeout").isdecimal() else 0
