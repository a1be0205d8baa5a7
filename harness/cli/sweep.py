"""`kube-harness sweep`: its options, what it writes at the end, and its exit code."""

import argparse
import re
import sys
import time
from pathlib import Path

from rich.console import Console

from harness.errors import HarnessError
from harness.faults.catalogue import API_KINDS, KINDS, WORLD_KINDS
from harness.sweep import page, results
from harness.sweep.agenda import Agenda
from harness.sweep.driver import Sweep
from harness.sweep.progress import duration
from harness.sweep.summary import Summary

_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}
_GROUPS = {"api": tuple(API_KINDS), "world": tuple(WORLD_KINDS), "all": tuple(KINDS)}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] [pytest arguments]"
    parser.epilog = (
        "All else goes to pytest: paths, -k, -m, --alluredir, and --harness-recovery=SECONDS for a controller that is "
        "slow to retry. -n N runs so many cases at once; without it, the number follows the load and the memory. "
        "Exits 1 on an alarm or an unstable test, and 2 if a test fails with no fault, the harness fails in a case, "
        "or no fault fires."
    )
    add_shared_arguments(parser, default_faults="api")
    add = parser.add_argument
    add("--run", metavar="COMMAND", help="sweep this command, such as 'go test ./test/e2e', as the only test")
    add("--merge", type=Path, nargs="+", metavar="FILE", help="run nothing, and sum up these results files")


def add_shared_arguments(parser: argparse.ArgumentParser, *, default_faults: str) -> None:
    """Those that `explore` has too."""
    parser.set_defaults(passed_on=[])
    add = parser.add_argument
    kinds = f"{', '.join(_GROUPS)}, or any of {', '.join(KINDS)} (default: {default_faults})"
    add("--faults", type=_faults, default=_GROUPS[default_faults], metavar="A,B", help=kinds)
    add("--budget", type=_seconds, metavar="TIME", help="start no more cases after this long: 90, 90s, 5m or 1h")
    add("--exitfirst", action="store_true", help="or -x: start no more cases after the first alarm")
    add("--shard", type=_shard, default=(1, 1), metavar="I/N", help="run the Ith of N shares of the cases")
    add("--json", type=Path, metavar="FILE", help="write the results here, as they come")
    add("--markdown", type=Path, metavar="FILE", help="write the summary here, for a CI job's page")
    add("--resume", action="store_true", help="keep the cases that are in the --json file, and run the rest")


def run(arguments: argparse.Namespace) -> int:
    if arguments.markdown:
        results.require_writable(arguments.markdown)
    if arguments.merge:
        return _merge(arguments)
    agenda = Agenda(arguments.faults, arguments.shard, earlier_results(arguments))
    words = apart(arguments.passed_on)
    if arguments.run is not None:
        words.insert(0, f"--harness-run={arguments.run}")
    exit_first = arguments.exitfirst or "-x" in words
    sweep = Sweep(words, agenda, budget=arguments.budget, file=arguments.json, exit_first=exit_first)
    began = time.monotonic()
    try:
        sweep.run(Console(stderr=True))
    finally:
        if sweep.root and (agenda.results or agenda.runs):
            print(
                f"It took {duration(time.monotonic() - began)}, with up to {sweep.most_at_once} at once.",
                file=sys.stderr,
            )
            found = list(agenda.results.values())
            summary = Summary(found, agenda.left_out(sweep.why_unfinished), agenda.passed_over, agenda.remarks)
            publish(summary, sweep.root, arguments.markdown)
    return results.exit_code(agenda.results.values())


def earlier_results(arguments: argparse.Namespace) -> list[results.Result]:
    if arguments.resume and not arguments.json:
        raise HarnessError("--resume needs --json FILE, the results to go on from.")
    return results.load(arguments.json) if arguments.resume and arguments.json.exists() else []


def _merge(arguments: argparse.Namespace) -> int:
    if arguments.passed_on or arguments.resume or arguments.budget or arguments.run:
        raise HarnessError("--merge runs nothing, so it takes only results files, --json and --markdown.")
    merged = results.merge(result for path in arguments.merge for result in results.load(path))
    if not merged:
        raise HarnessError("These files hold no case, so they show nothing. Run the sweeps again.")
    if arguments.json:
        results.save(arguments.json, merged)
    publish(Summary(merged), Path.cwd(), arguments.markdown)
    return results.exit_code(merged)


def publish(summary: Summary, root: Path, markdown: Path | None) -> None:
    file = root / "artifacts" / page.NAME
    try:
        results.write_whole(file, page.render(summary, file.parent))
        print(f"The page of this sweep: {file}", file=sys.stderr)
    except HarnessError as error:  # nobody asked for the page, so it must not cost them the verdict
        print(error, file=sys.stderr)
    try:
        if markdown:
            results.write_whole(markdown, summary.markdown())
    finally:
        print(summary.text(), flush=True)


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
        if name not in KINDS and name not in _GROUPS:
            raise argparse.ArgumentTypeError(f"there is no fault {name!r}. Use {', '.join([*_GROUPS, *KINDS])}")
        kinds += _GROUPS.get(name, [name])
    return tuple(kinds)


def _seconds(text: str) -> float:
    if not (found := re.fullmatch(r"(\d+(?:\.\d+)?)([smh]?)", text)) or not float(found[1]):
        raise argparse.ArgumentTypeError(f"{text!r} must be a time above 0, such as 90, 90s, 5m or 1h")
    return float(found[1]) * _UNITS[found[2]]


def _shard(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"(\d+)/(\d+)", text)) or not 1 <= int(found[1]) <= int(found[2]):
        raise argparse.ArgumentTypeError(f"{text!r} must be I/N with I from 1 to N, such as 2/3")
    return int(found[1]), int(found[2])
