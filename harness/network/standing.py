"""Keeps a `will_serve` or a `will_run` at its site, for as long as the container runs or the rule stands."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from harness.errors import HarnessError
from harness.network.programs import Command, PlayedProgram
from harness.network.serving import ServeRule
from harness.network.sites import Site
from harness.nodes.protocol import ContainerRun

if TYPE_CHECKING:
    from harness.network.network import Network

_CANNOT_START = 127  # as from a shell that lacks the program


async def serve_in_pod(network: "Network", rule: ServeRule, run: ContainerRun) -> int:
    with _site_of(network, run) as site:
        await serve(network, rule, site, run.is_up)
    return 0


async def run_in_pod(network: "Network", title: str, command: Command, run: ContainerRun) -> int:
    run.log(b"")
    with _site_of(network, run) as site:
        program = PlayedProgram(network, f"Pod/{run.pod['metadata']['name']}", command, lambda: site.programs)
        site.programs.insert(0, program)
        try:
            return await program.run(run.pod, run.container, run.log, run.is_up)
        except (HarnessError, OSError) as error:
            problem = f'The standing rule "{title}" could not start its program: {error}'
            network.recorder.timeline.owe(lambda: problem)
            network.note_exit(problem)
            return _CANNOT_START
        finally:
            site.programs.remove(program)


async def serve(network: "Network", rule: ServeRule, site: Site, is_up: Callable[[], None]) -> None:
    """Until it is cancelled, which ends its connections."""
    site.rules.insert(0, rule)
    try:
        is_up()
        await asyncio.Future()
    finally:
        site.rules.remove(rule)
        network.hang_up(lambda call: site.name in (call.uid, call.outside) and call.far_port == rule.port)


async def run_outside(network: "Network", command: Command, site: Site, is_up: Callable[[], None]) -> None:
    """Until it is cancelled. It raises if the program exits."""
    program = PlayedProgram(network, site.name, command, lambda: site.programs)
    site.programs.insert(0, program)
    try:
        await program.run(None, "", lambda line: None, is_up)
        raise HarnessError(program.obituary())
    finally:
        site.programs.remove(program)


@contextlib.contextmanager
def _site_of(network: "Network", run: ContainerRun) -> Iterator[Site]:
    site = network.sites.of_pod(run.pod["metadata"]["uid"])
    site.is_reachable = run.is_reachable
    try:
        yield site
    finally:
        if site.is_empty:
            network.sites.pods.pop(site.name, None)
