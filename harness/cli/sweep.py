"""`kube-harness sweep`: its options, and how it and `explore` begin and end."""

import argparse
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

from rich.console import Console

from harness.errors import HarnessError
from harness.oracle import ignoring
from harness.project import building, locating, settings
from harness.search import known, results, summary
from harness.search.agenda import Agenda
from harness.search.driver import Driver
from harness.search.plan import GROUPS
from harness.search.progress import duration
from harness.search.results import Plan, Results

_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] [pytest arguments]"
    parser.epilog = (
        "All else goes to pytest: paths, -k, -m, --alluredir, and --harness-recovery=SECONDS for a controller that is "
        "slow to retry. -n N runs so many cases at once; without it, the number follows the load and the memory. "
        "Exits 1 on a new finding, and 2 if the sweep could not show what it was asked to."
    )
    add_shared_arguments(parser, default_faults="api")
    add = parser.add_argument
    add("--run", metavar="COMMAND", help="sweep this command, such as 'go test ./test/e2e', as the only test")
    add("--merge", type=Path, nargs="+", metavar="FILE", help="run nothing, and sum up these results files")
    add("--list-ignored", action="store_true", help="print the fields that are never compared, and run nothing")


def add_shared_arguments(parser: argparse.ArgumentParser, *, default_faults: str) -> None:
    """Those that `explore` has too."""
    parser.set_defaults(passed_on=[])
    add = parser.add_argument
    kinds = f"{', '.join(GROUPS)}, or any of {', '.join(GROUPS['all'])} (default: {default_faults})"
    add("--faults", type=_faults, default=GROUPS[default_faults], metavar="A,B", help=kinds)
    add("--budget", type=_seconds, metavar="TIME", help="end after this long, the build aside: 90, 90s, 5m or 1h")
    add("--exitfirst", action="store_true", help="or -x: end at the first alarm")
    add("--shard", type=_shard, default=(1, 1), metavar="I/N", help="run the Ith of N shares of the cases")
    add("--seed", type=int, default=0, help="fixes the order of edits, and which sequences are made (default: 0)")
    add("--json", type=Path, metavar="FILE", help="write the results here, as they come")
    add("--markdown", type=Path, metavar="FILE", help="write the summary here, for a CI job's page")
    add("--resume", action="store_true", help="go on from the results in the --json file")
    add("--known", type=Path, metavar="FILE", help=f"the findings that fail nothing (default: {known.NAME})")
    add("--accept", action="store_true", help="add this run's findings to that file")


def run(arguments: argparse.Namespace) -> int:
    if arguments.list_ignored:
        print(ignoring.table())
        return 0
    if arguments.merge:
        return _merge(arguments)
    agenda = Agenda(plan_of("sweep", arguments), earlier_results(arguments))
    words = apart(arguments.passed_on)
    if arguments.run is not None:
        words.insert(0, f"--harness-run={arguments.run}")
    file = settings.find(Path.cwd())
    if file and locating.release_file(Path.cwd(), Path.cwd()) == file:  # so that the budget doesn't pay for it
        building.build(settings.read(file).build, cover=any(word.startswith("--harness-cover") for word in words))
    code = search(arguments, words, agenda)
    if not agenda.outlines and not agenda.results.cases:
        raise HarnessError("No test that uses the `controller` fixture was run, so there is nothing to sweep.")
    return code


def plan_of(command: str, arguments: argparse.Namespace) -> Plan:
    """It first makes sure of each file, so that a wrong one costs no run."""
    for file in filter(None, [arguments.json, arguments.markdown]):
        results.require_writable(file)
    known.load(known.file_of(project_folder(), arguments.known, may_be_new=arguments.accept))
    return Plan(command, "", (), tuple(dict.fromkeys(arguments.faults)), arguments.shard, arguments.seed, "", "")


def earlier_results(arguments: argparse.Namespace) -> Results | None:
    if arguments.resume and not arguments.json:
        raise HarnessError("--resume needs --json FILE, the results to go on from.")
    return results.load(arguments.json) if arguments.resume and arguments.json.exists() else None


def search(
    arguments: argparse.Namespace, words: list[str], agenda: Agenda, finish: Callable[[], None] = lambda: None
) -> int:
    """Even an interrupted search tells what it has found. `finish` may add to the results before that."""
    exit_first = arguments.exitfirst or "-x" in words
    driver = Driver(words, agenda, budget=arguments.budget, file=arguments.json, exit_first=exit_first)
    began, code = time.monotonic(), 2
    try:
        driver.run(Console(stderr=True))
    finally:
        if agenda.results.cases or agenda.outlines:
            finish()
            if arguments.json and agenda.is_identified:
                results.save(arguments.json, agenda.results)
            took = duration(time.monotonic() - began)
            print(f"It took {took}, with up to {driver.most_at_once} at once.", file=sys.stderr)
            code = _publish(arguments, agenda.results, agenda.root)
    return code


def project_folder() -> Path:
    file = settings.find(Path.cwd())
    return file.parent if file else Path.cwd()


def _merge(arguments: argparse.Namespace) -> int:
    if arguments.passed_on or arguments.resume or arguments.budget or arguments.run:
        raise HarnessError(
            "--merge runs nothing, so it takes only results files, --json, --markdown, --known and --accept."
        )
    plan_of("sweep", arguments)
    merged = results.merge(arguments.merge)
    if arguments.json:
        results.save(arguments.json, merged)
    return _publish(arguments, merged, Path.cwd())


def _publish(arguments: argparse.Namespace, found: Results, root: Path) -> int:
    file = known.file_of(project_folder(), arguments.known, may_be_new=arguments.accept)
    is_there = file.exists() or arguments.accept
    return summary.publish(
        found, root, known_file=file if is_there else None, accept=arguments.accept, markdown=arguments.markdown
    )


def apart(words: list[str]) -> list[str]:
    """pytest's short switches may be run together, as in -xvs or -vk NAME. This gives each its own word."""
    single = []
    for word in words:
        found = re.fullmatch(r"-([xvqsl]+)([kmnprco].*)?", word, re.DOTALL)
        if found:
            single += [f"-{switch}" for switch in [*found[1], found[2]] if switch]
        else:
            single.append(word)
    return single


def _faults(text: str) -> tuple[str, ...]:
    kinds: list[str] = []
    for name in map(str.strip, text.split(",")):
        if name not in GROUPS["all"] and name not in GROUPS:
            raise argparse.ArgumentTypeError(f"there is no fault {name!r}. Use {', '.join([*GROUPS, *GROUPS['all']])}")
        kinds += GROUPS.get(name, [name])
    return tuple(kinds)


def _seconds(text: str) -> float:
    if not (found := re.fullmatch(r"(\d+(?:\.\d+)?)([smh]?)", text)) or not float(found[1]):
        raise argparse.ArgumentTypeError(f"{text!r} must be a time above 0, such as 90, 90s, 5m or 1h")
    return float(found[1]) * _UNITS[found[2]]


def _shard(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"(\d+)/(\d+)", text)) or not 1 <= int(found[1]) <= int(found[2]):
        raise argparse.ArgumentTypeError(f"{text!r} must be I/N with I from 1 to N, such as 2/3")
    return int(found[1]), int(found[2])
