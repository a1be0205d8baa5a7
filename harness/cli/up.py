"""`kube-harness up`: the cluster and the controller, for kubectl or any other client, until Ctrl-C."""

import argparse

from harness.cli.run import become_pytest


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(passed_on=[])
    parser.usage = "%(prog)s [pytest arguments]"
    parser.epilog = (
        "The controller is that of kube-harness.toml or a `release` fixture. Options such as --harness-cluster go to "
        "pytest. With --harness-checks, those checks run when it is stopped."
    )


def run(arguments: argparse.Namespace) -> int:
    become_pytest(["-pharness.plugin.up", *arguments.passed_on])
