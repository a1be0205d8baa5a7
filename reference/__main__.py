"""`python -m reference`: choose the reconcilers from the environment and run them until told to stop."""

import asyncio
import contextlib
import logging
import os
import signal
import sys
from collections.abc import Sequence

from reference.runtime.client import Client
from reference.runtime.credentials import Credentials, find_credentials
from reference.runtime.errors import ConfigError
from reference.runtime.informer import Informers
from reference.runtime.reconciler import Reconciler
from reference.variants import choose_reconcilers

log = logging.getLogger("reference")


async def run(credentials: Credentials, classes: Sequence[type[Reconciler]]) -> None:
    task = asyncio.current_task()
    assert task is not None
    # Every reconcile can be cut short at any point, so there is nothing to drain.
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)

    log.info("running %s against %s", ", ".join(cls.__name__ for cls in classes), credentials.server)
    with contextlib.suppress(asyncio.CancelledError):
        async with contextlib.aclosing(Client(credentials)) as client, asyncio.TaskGroup() as tasks:
            informers = Informers(client)
            for cls in classes:
                tasks.create_task(cls(client, informers).run())
            for informer in informers.values():
                tasks.create_task(informer.run())


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
    try:
        classes = choose_reconcilers(os.environ)
        credentials = find_credentials(os.environ)
    except ConfigError as error:
        sys.exit(f"reference: {error}")
    asyncio.run(run(credentials, classes))


if __name__ == "__main__":
    main()
