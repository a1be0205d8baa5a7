"""`kube-harness run -- COMMAND`: a whole command as one test, with the general checks and the timeline."""

import argparse
import os
import shlex
import sys
from typing import NoReturn

from harness.errors import HarnessError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(passed_on=[], after_dashes=[])
    parser.usage = "%(prog)s [pytest arguments] -- COMMAND..."
    parser.epilog = (
        "The controller is that of kube-harness.toml or a `release` fixture. Options such as --harness-cluster go to "
        "pytest, and --harness-checks is `all` unless you name others. Exits 1 if the command or a check fails."
    )


def run(arguments: argparse.Namespace) -> int:
    if not arguments.after_dashes:
        raise HarnessError("Give the command after two dashes, as in `kube-harness run -- go test ./test/e2e`.")
    become_pytest([f"--harness-run={shlex.join(arguments.after_dashes)}", *arguments.passed_on])


def become_pytest(words: list[str]) -> NoReturn:
    """So that signals reach the test, and its output comes as it is written."""
    os.execv(sys.executable, [sys.executable, "-P", "-m", "pytest", "-q", "-s", *words])
