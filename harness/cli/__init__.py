"""The `kube-harness` command.

Each subcommand is a module of this package with `add_arguments(parser)` and `run(arguments) -> exit code`.
Only the chosen one is imported, so that `--help` is instant and one command never pays for another.
"""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

from harness.errors import HarnessError

_COMMANDS = {
    "init": "write a conftest, a first test and a GitHub workflow for the project in a folder",
    "doctor": "check the tools, the container engine and the limits of this machine, and give cures",
    "tools": "fetch the programs that a run needs, so that it needs no network, and list them",
    "clean": "remove kept clusters, and whatever dead runs have left",
    "sweep": "run passing tests again and again, each time with one fault, and report what breaks",
    "explore": "with no test written: edit the project's samples field by field, sweep, and write a test per alarm",
    "run": "run a command, such as `go test ./test/e2e`, against a cluster with the controller, as one test",
    "up": "start a cluster and the controller for kubectl, and write the timeline when stopped",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    name = _top_parser().parse_args(words[:1]).command
    command = importlib.import_module(f"{__name__}.{name}")
    parser = argparse.ArgumentParser(prog=f"kube-harness {name}", description=_COMMANDS[name], allow_abbrev=False)
    command.add_arguments(parser)
    try:
        return int(command.run(_parse(parser, words[1:])))
    except HarnessError as error:
        print(f"{parser.prog}: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as after `| head`; Python would try the pipe again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141


def _parse(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    """A command that sets a default for `passed_on` gets the words that it doesn't know there.

    One that sets a default for `after_dashes` gets there, unread, all that follows `--`.
    """
    if parser.get_default("after_dashes") is not None and "--" in words:
        parser.set_defaults(after_dashes=words[words.index("--") + 1 :])
        words = words[: words.index("--")]
    if parser.get_default("passed_on") is None:
        return parser.parse_args(words)
    arguments, unknown = parser.parse_known_args(words)
    arguments.passed_on = unknown
    return arguments


def _top_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="kube-harness", description="Test Kubernetes controllers end to end.")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in _COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser
