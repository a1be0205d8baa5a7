"""A host beyond the cluster, such as a cloud's API, that the test plays."""

import asyncio
import copy
import os
import threading
from collections.abc import Callable, Coroutine
from typing import Any

from harness.arguments import require
from harness.errors import HarnessError, Unsupported
from harness.host import loop
from harness.network import seccomp, standing
from harness.network.allowed import is_host
from harness.network.directory import is_cluster_name
from harness.network.programs import check_command
from harness.network.routes import Routes
from harness.network.serving import ServeRule
from harness.objects.pods import StandingRule
from harness.objects.subject import Context

__tracebackhide__ = True


class Outside:
    """What `kube.outside(host)` gives. A host process reaches it by that name, and trusts its certificate."""

    def __init__(self, context: Context, host: str) -> None:
        require("host", host, str, 'kube.outside("api.example.com")')
        name = host.strip().lower().rstrip(".")
        if not is_host(name):
            raise HarnessError(
                f'kube.outside({host!r}) takes a name such as "api.example.com", a glob or an address, '
                "with no scheme, port or path."
            )
        if is_cluster_name(name) or name in ("localhost", "::1") or name.startswith("127.0.0."):
            raise HarnessError(
                f"kube.outside({host!r}) is for a host beyond the cluster and this machine. "
                "For a Service, give its pods a rule: kube.pods().will_serve(...)."
            )
        if seccomp.obstacle():
            raise Unsupported(f"kube.outside cannot answer a host process's dials: {seccomp.obstacle()}.")
        self._context, self._network = context, context.cluster.network
        self._site = loop.call(self._network.sites.of_host, name)

    def __repr__(self) -> str:
        return self._site.name

    def will_serve(
        self,
        port: int,
        routes: Routes,
        *,
        state: dict[Any, Any] | None = None,
        tls: str | None = None,
        optional: bool = False,
    ) -> StandingRule:
        """Answer HTTP and HTTPS. `state` is a dict that the routes keep, which a search compares between runs."""
        title = f"{self} will serve port {port}"
        require("will_serve(state=)", state, dict | None)
        rule = ServeRule(title=title, port=port, routes=routes, namespace=self._context.recording.namespace, tls=tls)
        if state is not None:
            if self._site.state is not None and self._site.state is not state:
                raise HarnessError(f"{self} has a state already. Give each of its rules the same dict.")
            self._site.state, self._site.state_as_given = state, copy.deepcopy(state)
        return self._stand(title, lambda is_up: standing.serve(self._network, rule, self._site, is_up), optional)

    def will_run(self, command: list[str | os.PathLike[str]], *, optional: bool = False) -> StandingRule:
        """Run a program for it. Unless the program binds them itself, ports 80 and 443 lead to its first port."""
        check_command(None if callable(command) else command, self._network.root)
        title = f"{self} will run {os.fspath(command[0])}"
        return self._stand(
            title, lambda is_up: standing.run_outside(self._network, command, self._site, is_up), optional
        )

    def _stand(
        self, title: str, keep: Callable[[Callable[[], None]], Coroutine[Any, Any, None]], optional: bool
    ) -> StandingRule:
        recording, network, site = self._context.recording, self._network, self._site
        recording.require_current()
        has_begun = threading.Event()
        problems: list[str] = []

        async def stand() -> None:
            try:
                await keep(has_begun.set)
            except (HarnessError, OSError) as error:
                problems.append(f'The standing rule "{title}" has failed: {error}')
            finally:
                has_begun.set()

        async def cancel() -> None:
            task.cancel()
            await asyncio.wait([task])

        with recording.timeline.step(title):
            task = loop.call(network.tasks.spawn, stand())
            network.outside_tasks.append(task)
            has_begun.wait()
            if problems:
                raise HarnessError(problems[0])
        dials = site.dials
        recording.timeline.owe(lambda: "".join(problems) or None)
        if not optional:
            unused = f'The standing rule "{title}" was never dialled by a host process.'
            recording.timeline.owe(lambda: None if site.dials > dials else unused)
        return StandingRule(self._context, lambda: loop.run(cancel()), title)
