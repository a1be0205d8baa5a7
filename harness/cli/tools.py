"""`kube-harness tools`. After it, a run of the same version needs no network."""

import argparse
from collections.abc import Iterable

from harness import versions
from harness.errors import HarnessError
from harness.host import tools


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="TOOL", help="only these, such as etcd or kubectl")
    parser.add_argument(
        "--kubernetes",
        default=versions.DEFAULT_KUBERNETES,
        metavar="VERSION",
        help="the version to fetch them for (default: %(default)s)",
    )
    parser.add_argument("--cluster", choices=list(tools.FOR_CLUSTER), help="only what this one needs (default: both)")
    parser.add_argument("--build", action="store_true", help="build what is missing with Go, and download no binary")
    parser.add_argument("--list", action="store_true", help="show all that the cache holds, and fetch nothing")


def run(arguments: argparse.Namespace) -> int:
    kubernetes = versions.from_option(arguments.kubernetes)
    if arguments.list:
        if arguments.names or arguments.cluster or arguments.build:
            raise HarnessError("--list shows the whole cache. Give it no tool, --cluster or --build.")
        held = list(tools.cached())
        _show(held)
        if not held:
            print(f"The cache, {tools.cache()}, holds no tools.")
        return 0
    names = arguments.names or _needed_by(arguments.cluster)
    _show(tools.find_all(names, kubernetes, build=arguments.build).values())
    return 0


def _needed_by(cluster: str | None) -> list[str]:
    names: list[str] = []
    for each in [cluster] if cluster else tools.FOR_CLUSTER:
        names += tools.FOR_CLUSTER[each]
    return [*names, *tools.FOR_MANIFESTS]


def _show(found: Iterable[tools.Tool]) -> None:
    for tool in found:
        print(f"{tool.path.name:24} {tool.version:8} {tool.origin:18} {tool.path}")
