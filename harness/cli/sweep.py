"""`kube-harness sweep`: its options, and its exit code."""

import argparse
import re
from pathlib import Path

from rich.console import Console

from harness.errors import HarnessError
from harness.faults.catalogue import KINDS
from harness.sweep import results
from harness.sweep.driver import Sweep
from harness.sweep.summary import summary

_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(passed_on=[])
    parser.usage = "%(prog)s [options] [pytest arguments]"
    parser.epilog = (
        "All else goes to pytest: paths, -k, -m, -n, --alluredir, and --harness-recovery=SECONDS for a controller that "
        "is slow to retry. Exits 1 on an alarm or an unstable test, and 2 if a test fails with no fault."
    )
    add = parser.add_argument
    add("--faults", type=_faults, default=tuple(KINDS), metavar="A,B", help=f"only these, of {', '.join(KINDS)}")
    add("--budget", type=_seconds, metavar="TIME", help="start no more cases after this long: 90, 90s, 5m or 1h")
    add("-x", "--exitfirst", action="store_true", help="start no more cases after the first alarm")
    add("--shard", type=_shard, default=(1, 1), metavar="I/N", help="run the Ith of N shares of the cases")
    add("--json", type=Path, metavar="FILE", help="write the results here, as they come")
    add("--resume", action="store_true", help="keep the cases that are in the --json file, and run the rest")
    add("--merge", type=Path, nargs="+", metavar="FILE", help="run nothing, and sum up these results files")


def run(arguments: argparse.Namespace) -> int:
    if arguments.merge:
        return _merge(arguments)
    if arguments.resume and not arguments.json:
        raise HarnessError("--resume needs --json FILE, the results to go on from.")
    earlier = results.load(arguments.json) if arguments.resume and arguments.json.exists() else []
    sweep = Sweep(arguments.passed_on, arguments.faults, arguments.budget, arguments.shard, arguments.json)
    sweep.exit_first = arguments.exitfirst
    sweep.results = {each.case: each for each in earlier}
    try:
        sweep.run(Console(stderr=True))
    finally:
        if sweep.results or any(sweep.left_out.values()):
            print(summary(list(sweep.results.values()), sweep.left_out, sweep.passed_over), flush=True)
    return results.exit_code(sweep.results.values())


def _merge(arguments: argparse.Namespace) -> int:
    if arguments.passed_on or arguments.resume or arguments.budget:
        raise HarnessError("--merge runs nothing, so it takes only results files and --json.")
    merged = results.merge(result for path in arguments.merge for result in results.load(path))
    if not merged:
        raise HarnessError("These files hold no case, so they show nothing. Run the sweeps again.")
    if arguments.json:
        results.save(arguments.json, merged)
    print(summary(merged, {}, {}))
    return results.exit_code(merged)


def _faults(text: str) -> tuple[str, ...]:
    names = tuple(name.strip() for name in text.split(","))
    if unknown := [name for name in names if name not in KINDS]:
        raise argparse.ArgumentTypeError(f"there is no fault {unknown[0]!r}. Use {', '.join(KINDS)}")
    return names


def _seconds(text: str) -> float:
    if not (found := re.fullmatch(r"(\d+(?:\.\d+)?)([smh]?)", text)) or not float(found[1]):
        raise argparse.ArgumentTypeError(f"{text!r} must be a time above 0, such as 90, 90s, 5m or 1h")
    return float(found[1]) * _UNITS[found[2]]


def _shard(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"(\d+)/(\d+)", text)) or not 1 <= int(found[1]) <= int(found[2]):
        raise argparse.ArgumentTypeError(f"{text!r} must be I/N with I from 1 to N, such as 2/3")
    return int(found[1]), int(found[2])
