"""Finds Chainsaw's tests, and prepares one for a run."""

import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from yaml import Node

from harness.errors import HarnessError
from harness.host.shadow import Shadow
from harness.suites import files
from harness.suites.files import at, fields, items, put, text
from harness.suites.protocol import Invocation, Setting

_GROUP = "chainsaw.kyverno.io"
_OUR_TEST_FILE = "kube-harness-test.yaml"
_DEFAULT_TIMEOUTS = {"apply": "5s", "assert": "30s", "cleanup": "30s", "delete": "15s", "error": "30s", "exec": "5s"}
_WAITS = ("assert", "error", "wait")
_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}


@dataclass(frozen=True)
class ChainsawTest:
    file: Path  # the test file, or the first step of a test that has none
    name: str
    configuration: Path | None
    document: int | None = None  # its place in the test file
    scenario: int | None = None
    program = "chainsaw"

    def prepare(self, setting: Setting) -> Invocation:
        shadow = Shadow(setting.scratch / "root")
        folder, options = shadow.copy(self.file.parent), _options(self.configuration)
        _hide_nested_tests(folder, self.file.parent)
        arguments = ["test", str(folder), "--no-color", "--skip-delete", "--repeat-count=1"]
        arguments += ["--report-format=XML", f"--report-path={setting.scratch}", f"--report-name={setting.report.stem}"]
        if self.configuration:
            arguments.append(f"--config={self.configuration}")
        for name, default in _DEFAULT_TIMEOUTS.items():
            arguments.append(
                f"--{name}-timeout={_stretched(text(options, 'timeouts', name) or default, name, setting)}"
            )

        # Chainsaw applies a template only to a namespace that it makes itself.
        names_a_namespace = text(options, "namespace") or text(options, "namespace", "name")
        has_template = bool(at(options, "namespaceTemplate") or at(options, "namespace", "template"))
        if self.document is None:
            if not names_a_namespace:
                arguments.append(f"--namespace={setting.namespace}{'-own' * has_template}")
        else:
            test = files.read(self.file)[self.document]
            spec = at(test, "spec")
            if not names_a_namespace and not text(spec, "namespace"):
                has_template |= bool(at(spec, "namespaceTemplate"))
                put(spec, "namespace", f"{setting.namespace}{'-own' * has_template}")
            self._adapt(spec, folder, setting)
            files.write(folder / _OUR_TEST_FILE, [test])
            arguments.append(f"--test-file={_OUR_TEST_FILE}")

        filters = [text(_discovery(options), f"{word}TestRegex") for word in ("include", "exclude")]
        cwd = shadow.make_real(self.configuration.parent) if self.configuration else folder
        return Invocation(arguments, cwd, may_be_filtered=any(filters))

    def _adapt(self, spec: Node | None, folder: Path, setting: Setting) -> None:
        if self.scenario is not None:
            scenarios = items(spec, "scenarios")
            scenarios[:] = [scenarios[self.scenario]]
        seen: set[Node] = set()  # an anchor may be used many times
        _adapt_block(spec, setting, seen)
        for number, step in enumerate(items(spec, "steps")):
            _adapt_block(step, setting, seen)
            template = folder / text(step, "use", "template")
            if template.is_file():
                documents = files.read(template)
                for document in documents:
                    _adapt_block(at(document, "spec"), setting, seen)
                files.write(folder / f"kube-harness-step-{number}.yaml", documents)
                put(at(step, "use"), "template", f"kube-harness-step-{number}.yaml")


def configuration_for(path: Path) -> Path | None:
    return files.find_configuration(path, [".chainsaw.yaml", ".chainsaw.yml"], _GROUP, "Configuration")


def find_tests(path: Path, *, only_declared: bool) -> list[ChainsawTest]:
    """With `only_declared`, a suite in which no folder has a test file is not taken for Chainsaw's."""
    configuration = configuration_for(path)
    if path.is_file() and path != configuration:
        is_a_test_file = bool(files.of_kind(files.read(path), _GROUP, "Test"))
        return list(_declared_in(path, configuration)) if is_a_test_file else []
    name = text(_discovery(_options(configuration)), "testFile") or "chainsaw-test"
    tests: list[ChainsawTest] = []
    for folder in files.folders_under(path if path.is_dir() else path.parent):
        test_file = _test_file_in(folder, name)
        if test_file:
            tests += _declared_in(test_file, configuration or configuration_for(folder))
        elif files.step_files(folder):
            first = files.step_files(folder)[0]
            tests.append(ChainsawTest(first, folder.name, configuration or configuration_for(folder)))
    if only_declared and all(test.document is None for test in tests):
        return []
    return tests


def _test_file_in(folder: Path, name: str) -> Path | None:
    for candidate in [name] if Path(name).suffix else [f"{name}.yaml", f"{name}.yml"]:
        if (folder / candidate).is_file():
            return folder / candidate
    return None


def _declared_in(file: Path, configuration: Path | None) -> Iterator[ChainsawTest]:
    """Each scenario is a test of its own, since each needs a namespace and a cluster that the others didn't touch."""
    documents = files.read(file)
    tests = files.of_kind(documents, _GROUP, "Test")
    if not tests:
        raise HarnessError(f"{file} holds no object of the kind Test, from {_GROUP}.")
    names = [text(test, "metadata", "name") or file.parent.name for test in tests]
    for number, test in enumerate(tests):
        name = names[number] if names.count(names[number]) == 1 else f"{names[number]}-{number + 1}"
        place = documents.index(test)
        scenarios = items(test, "spec", "scenarios")
        if not scenarios:
            yield ChainsawTest(file, name, configuration, place)
        for scenario in range(len(scenarios)):
            yield ChainsawTest(file, f"{name}-scenario-{scenario + 1}", configuration, place, scenario)


def _options(configuration: Path | None) -> Node | None:
    documents = files.of_kind(files.read(configuration), _GROUP, "Configuration") if configuration else []
    return at(documents[0], "spec") if documents else None


def _discovery(options: Node | None) -> Node | None:
    """v1alpha1 has these options at the top."""
    return at(options, "discovery") or options


def _hide_nested_tests(copy: Path, original: Path) -> None:
    """Chainsaw would run a folder of steps inside this one too. It follows no link, so they become links."""
    for child in sorted(copy.iterdir()):
        if child.is_dir() and not child.is_symlink() and any(map(files.step_files, files.folders_under(child))):
            shutil.rmtree(child)
            child.symlink_to(original / child.name)


def _adapt_block(block: Node | None, setting: Setting, seen: set[Node]) -> None:
    """A test, a step and a step's template have the same fields for timeouts and clean-up."""
    if at(block, "skipDelete"):
        put(block, "skipDelete", True)
    clean_up = items(block, "cleanup")
    clean_up[:] = [operation for operation in clean_up if not at(operation, "delete")]
    timeouts = [(at(block, "timeouts"), name, name) for name in _DEFAULT_TIMEOUTS]
    for part in ("try", "catch", "finally", "cleanup"):
        for operation in items(block, part):
            timeouts += [(action, "timeout", name) for name, action in fields(operation).items()]
    for holder, key, name in timeouts:
        if text(holder, key) and at(holder, key) not in seen:
            put(holder, key, _stretched(text(holder, key), name, setting))
            seen.update(filter(None, [at(holder, key)]))


def _stretched(duration: str, operation: str, setting: Setting) -> str:
    """What isn't one of Go's durations is left for Chainsaw to refuse."""
    part = rf"(\d*\.?\d+)({'|'.join(_UNITS)})"
    if not re.fullmatch(f"(?:{part})+", duration):
        return duration
    own = sum(float(number) * _UNITS[unit] for number, unit in re.findall(part, duration))
    return f"{setting.timeout(own, covers_writes=operation not in _WAITS):.3f}s" if own else duration
