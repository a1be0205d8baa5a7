"""`kube-harness explore`: from a project with no tests to alarms, each with a test that fails."""

import argparse
import contextlib
import os
import re
import sys
import tempfile
from pathlib import Path

from harness.checks.names import UNUSED_GRANTS
from harness.cli import sweep
from harness.errors import HarnessError
from harness.project import building, setup
from harness.search import coverage, keeping, results, samples, since
from harness.search.choosing import Wanted
from harness.search.exploration import Exploration
from harness.search.progress import duration
from harness.search.results import ALARM

_BUDGET = 600
_SWITCH = re.compile(r"-[xvqsl]+|-[^-].+|--(harness-keep|clean-alluredir|quiet|verbose)|--.*=.*")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    sweep.add_shared_arguments(parser, default_faults="all")
    parser.add_argument("--since", metavar="REF", help="first try the fields that have changed since this git commit")
    parser.set_defaults(budget=_BUDGET)
    parser.usage = "%(prog)s [SAMPLE...] [options] [pytest arguments]"
    parser.epilog = (
        "Run it in the project's top folder. A SAMPLE is a file or a folder of manifests; with none, the project's own "
        "examples serve. The budget is 10m unless you give another. Options such as -n and --harness-recovery go to "
        "pytest. Exits 1 on a new finding, and 2 if the main sample is stuck or nothing could be explored."
    )


def run(arguments: argparse.Namespace) -> int:
    paths, options = _split(sweep.apart(arguments.passed_on))
    samples.read(paths)
    plan, earlier = sweep.plan_of("explore", arguments), sweep.earlier_results(arguments)
    if arguments.since:
        since.changes(Path.cwd(), arguments.since, [])  # so that a wrong one costs no run
    project = setup.for_explore(Path.cwd())
    folder = project.folder if project.folder.name == keeping.FOLDER else project.folder / keeping.FOLDER
    results.require_writable(folder / keeping.SWEPT)
    for line in project.said:
        _say(line)

    build = project.settings.build
    cover = _value_of("--harness-cover", options)
    with tempfile.TemporaryDirectory(prefix="coverage-") as temporary:
        is_covered = bool(cover or (build and "go build" in build.script))
        if build:
            _say(f"Building: {build.script.strip()}")
            building.build(build, cover=is_covered)
        _say(f"Exploring for up to {duration(arguments.budget)}.")
        paths = paths or [Path(os.path.relpath(each)) for each in project.settings.samples]
        wanted = Wanted(Path.cwd(), tuple(paths), arguments.seed, max(10, arguments.budget / 10))
        exploration = Exploration(plan, earlier, wanted, folder, arguments.since)
        words = [os.path.relpath(project.folder), "--harness-exploring", *options]
        words += [f"--harness-cover={temporary}"] * (is_covered and not cover)

        def finish() -> None:
            _keep_alarms(exploration, folder, options)
            if is_covered:
                _add_coverage(exploration.results, Path(cover or temporary))

        return sweep.search(arguments, words, exploration, finish)


def _keep_alarms(exploration: Exploration, folder: Path, options: list[str]) -> None:
    """Of the alarms with one cause, that of the shortest test gets the file."""
    listed = _value_of("--harness-checks", options).replace(",", " ").split()
    checks = [name for name in listed if name != UNUSED_GRANTS] or ["all"]
    others = [word for word in options if not word.startswith("--harness-checks")]
    found, tests = exploration.results, exploration.tests
    for cause in results.by_cause(found):
        if cause.verdict == ALARM and cause.findings and not cause.first.file:
            alarm = min(
                cause.results, key=lambda each: (len(each.findings), not tests[each.test].is_shortest, len(each.fault))
            )
            if not found.cases[alarm.case].file:
                waived = exploration.failed_checks[str(tests[alarm.test].sample.candidate)]
                found.cases[alarm.case] = keeping.keep(alarm, tests[alarm.test], folder, others, checks, waived)


def _add_coverage(found: results.Results, folder: Path) -> None:
    try:
        found.coverage = coverage.read(folder, Path.cwd())
    except HarnessError as error:
        found.remarks.append(str(error))


def _value_of(option: str, words: list[str]) -> str:
    return next((word.partition("=")[2] for word in reversed(words) if word.startswith(f"{option}=")), "")


def _split(words: list[str]) -> tuple[list[Path], list[str]]:
    """The samples, and pytest's options. One of the harness's is joined to its value."""
    paths, options = [], list[str]()
    for word in words:
        awaits_value = bool(options) and options[-1].startswith("-") and not _SWITCH.fullmatch(options[-1])
        if word.startswith("-"):
            options.append(word)
        elif awaits_value and options[-1].startswith("--harness-"):
            options[-1] += f"={word}"
        elif awaits_value and not (options[-1].startswith("--") and _holds_yaml(Path(word))):
            options.append(word)  # but YAML is a sample, after a switch that we don't know of
        else:
            paths.append(Path(word))
    for word in options:
        if word.partition("=")[0] in ("--harness-fault", "--harness-run", "--harness-suite"):
            raise HarnessError(f"explore makes its own tests and faults, so it takes no {word.partition('=')[0]}.")
    return paths, options


def _holds_yaml(path: Path) -> bool:
    with contextlib.suppress(OSError):  # such as a name that is too long
        files = path.iterdir() if path.is_dir() else [path]
        return any(each.suffix in (".yaml", ".yml") and each.is_file() for each in files)
    return False


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
