"""`kube-harness explore`: from a project with no tests to alarms, each with a test that fails."""

import argparse
import contextlib
import dataclasses
import os
import pickle
import re
import sys
import time
from pathlib import Path

from rich.console import Console

from harness.checks.names import UNUSED_GRANTS
from harness.cli import sweep
from harness.errors import HarnessError
from harness.explore import coverage, keeping, scouting, scripts
from harness.explore.itinerary import Itinerary
from harness.explore.scouting import Scouted
from harness.host.ledger import Ledger
from harness.host.processes import Process
from harness.host.redaction import redact
from harness.project import building, setup
from harness.search import samples
from harness.sweep import results
from harness.sweep.commands import for_any_run
from harness.sweep.driver import Sweep
from harness.sweep.progress import duration
from harness.sweep.results import ALARM
from harness.sweep.summary import Summary, many

_BUDGET = 600
_SWITCH = re.compile(r"-[xvqsl]+|-[^-].+|--(harness-keep|clean-alluredir|quiet|verbose)|--.*=.*")
_LAST_LINES = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    sweep.add_shared_arguments(parser, default_faults="all")
    parser.add_argument("--seed", type=int, default=0, help="fixes the order of the edits (default: 0)")
    parser.set_defaults(budget=_BUDGET)
    parser.usage = "%(prog)s [SAMPLE...] [options] [pytest arguments]"
    parser.epilog = (
        "Run it in the project's top folder. A SAMPLE is a file or a folder of manifests; with none, the project's own "
        "examples serve. The budget is 10m unless you give another. Options such as -n and --harness-recovery go to "
        "pytest. Exits 1 on an alarm or an unstable test, and 2 if nothing could be explored or the harness failed."
    )


def run(arguments: argparse.Namespace) -> int:
    began = time.monotonic()
    paths, words = _split(sweep.apart(arguments.passed_on))
    samples.read(paths)
    for file in filter(None, [arguments.json, arguments.markdown]):
        results.require_writable(file)
    earlier = sweep.earlier_results(arguments)
    if not any(word.startswith("--harness-checks=") for word in words):
        words.append("--harness-checks=strict")
    listed = [word for word in words if word.startswith("--harness-checks=")][-1].partition("=")[2]
    checks = [name for name in listed.replace(",", " ").split() if name != UNUSED_GRANTS] or ["all"]

    found = setup.for_explore(Path.cwd())
    for line in found.said:
        _say(line)
    building.build(found.settings.build)
    conftest = found.folder / "conftest.py"
    folder = conftest.parent if conftest.parent.name == keeping.FOLDER else conftest.parent / keeping.FOLDER
    results.require_writable(folder / keeping.SWEPT)
    _say(f"Trying the samples on the release in {os.path.relpath(found.folder)}.")
    scouted = _scout(conftest, words, (Path.cwd(), paths, arguments.seed, max(30, arguments.budget / 10)))
    tests = scripts.scripts_of(scouted.subjects)
    swept = os.path.relpath(keeping.write_swept(folder, tests))
    options = [word for word in words if not word.startswith("--harness-checks")]
    at_once = keeping.alarms_with_no_fault(tests, folder, options)
    for alarm in at_once:
        _say(f"alarm: {alarm.test}")

    itinerary = Itinerary(tests, arguments.faults, arguments.shard, earlier)
    itinerary.results.update({each.case: each for each in at_once})
    exit_first = arguments.exitfirst or "-x" in words
    driver = Sweep([swept, *words], itinerary, budget=arguments.budget, file=arguments.json, exit_first=exit_first)
    usable = [each for each in scouted.subjects if not each.is_fatal]
    try:
        if usable and not (exit_first and at_once):
            edits = many(sum(len(each.edits) for each in usable), "edit")
            _say(f"Exploring {many(len(usable), 'sample')}, with {edits}, for up to {duration(arguments.budget)}.")
            driver.run(Console(stderr=True))
    finally:
        if itinerary.results or itinerary.runs:
            swept_results = [each for each in itinerary.results_in_order() if each not in at_once]
            for group in results.by_cause(swept_results, ALARM):
                alarm = keeping.shortest(group, itinerary.script_of)
                script = itinerary.script_of(alarm.test)
                command = keeping.keep(alarm, script, folder, options, checks)
                itinerary.results[alarm.case] = dataclasses.replace(alarm, replay=command)
            _say(f"It took {duration(time.monotonic() - began)}, with up to {driver.most_at_once} at once.")
            _publish(arguments, scouted, itinerary, driver, folder)
    if any(each.verdict == ALARM and each.is_a_case for each in itinerary.results.values()):
        return 1
    if not coverage.has_met_the_controller(scouted.subjects, itinerary):
        raise HarnessError(
            "The controller wrote nothing for any sample or edit, so this shows nothing. Name a sample that it acts on."
        )
    return results.exit_code(itinerary.results.values())


def _publish(
    arguments: argparse.Namespace, scouted: Scouted, itinerary: Itinerary, driver: Sweep, folder: Path
) -> None:
    """The alarm that has a file stands for its cause."""
    found = sorted(itinerary.results_in_order(), key=lambda each: "--harness-fault" in each.replay)
    if arguments.json:
        results.save(arguments.json, found)
    remarks = [*scouted.remarks, *itinerary.remarks, *coverage.remarks(scouted.subjects, itinerary)]
    if any(each.verdict == ALARM for each in found):
        remarks.append(f"Each alarm has a test in {os.path.relpath(folder)}, which fails until it is mended.")
    summary = Summary(found, itinerary.left_out(driver.why_unfinished), itinerary.passed_over, remarks)
    sweep.publish(summary, driver.root or Path.cwd(), arguments.markdown)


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


def _scout(conftest: Path, words: list[str], request: tuple[Path, list[Path], int, float]) -> Scouted:
    """`request` has the Scout's own arguments."""
    with contextlib.closing(Ledger()) as ledger:
        log = ledger.write_private("scout/pytest.log", "")
        (log.parent / scouting.REQUEST).write_bytes(pickle.dumps(request))
        ours = [f"-p{scouting.PLUGIN}", f"--harness-scout-folder={log.parent}", "--tb=short"]
        command = [sys.executable, "-P", "-m", "pytest", str(conftest.parent), *ours, *for_any_run(words)]
        process = Process(ledger, command, output=log)
        try:
            while process.exit_code is None:
                process.wait(60)
        finally:
            process.kill()
        if not (log.parent / scouting.ANSWER).exists():
            said = "\n".join(log.read_text(errors="replace").strip().splitlines()[-_LAST_LINES:])
            raise HarnessError(f"pytest could not try the samples. It said:\n{redact(said)}")
        answer: Scouted | str = pickle.loads((log.parent / scouting.ANSWER).read_bytes())
    if isinstance(answer, str):
        raise HarnessError(answer)
    return answer


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
