"""The small costs that every test pays many times."""

import contextlib
import http.client
import threading
import time
from collections.abc import Callable, Iterator

from benchmarks.common import Pair, embedded, one_test, side_by_side, timed
from harness import expect
from harness.host import loop
from harness.host.certificates import trusting
from harness.host.ports import LOOPBACK
from harness.run.environment import Environment
from harness.timeline.entries import CONTROLLER

_SMALL_OBJECT = "/api/v1/namespaces/kube-system"


@contextlib.contextmanager
def _connection(environment: Environment, port: int | None = None) -> Iterator[Callable[..., http.client.HTTPResponse]]:
    """The leanest client there is: one kept-alive connection, and no parsing."""
    endpoint = environment.cluster.api.endpoint
    port = port or int(endpoint.url.rpartition(":")[2])
    connection = http.client.HTTPSConnection(
        LOOPBACK, port, context=trusting(environment.cluster.backend.authority.certificate)
    )
    headers = {"Authorization": endpoint.authorization() or "", "Content-Type": "application/merge-patch+json"}

    def request(method: str, path: str, body: str | None = None) -> http.client.HTTPResponse:
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        assert response.status == 200, response.read()
        return response

    with contextlib.closing(connection):
        yield request


def test_overhead() -> Pair:
    with embedded() as environment, _connection(environment) as direct:

        def empty_test() -> None:
            with one_test(environment):
                pass

        empty_test()
        return side_by_side(lambda: timed(empty_test), lambda: timed(lambda: direct("GET", _SMALL_OBJECT).read()), 200)


def proxied_get() -> Pair:
    with embedded() as environment, one_test(environment):
        gate = environment.supervisor.proxy.gate(CONTROLLER)
        loop.call(gate.open)
        with (
            _connection(environment, gate.port(LOOPBACK, environment.cluster.backend.authority)) as proxied,
            _connection(environment) as direct,
        ):
            return side_by_side(
                lambda: timed(lambda: proxied("GET", _SMALL_OBJECT).read()),
                lambda: timed(lambda: direct("GET", _SMALL_OBJECT).read()),
                2000,
            )


def noticing() -> Pair:
    """From the moment that a write is sent to the moment that a waiting thread has it."""
    with (
        embedded() as environment,
        one_test(environment) as test_run,
        _connection(environment) as writer,
        _connection(environment) as watcher,
    ):
        subject = test_run.kube.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "subject"}})
        maps = f"/api/v1/namespaces/{test_run.kube.namespace}/configmaps"
        watch = watcher("GET", f"{maps}?watch=1&fieldSelector=metadata.name%3Dsubject")

        def after_a_write(wait_for: Callable[[str], None]) -> float:
            value, sent = str(time.time_ns()), []

            def write() -> None:
                sent.append(time.perf_counter())
                writer("PATCH", f"{maps}/subject", f'{{"data": {{"n": "{value}"}}}}').read()

            timer = threading.Timer(0.02, write)  # by then the waiter is waiting
            timer.start()
            wait_for(value)
            noticed = time.perf_counter()
            timer.join()
            return noticed - sent[0]

        def read_watch(value: str) -> None:
            while value.encode() not in watch.readline():
                pass

        return side_by_side(
            lambda: after_a_write(lambda value: expect(subject).to_match({"data": {"n": value}})),
            lambda: after_a_write(read_watch),
            200,
        )
