"""Many pods, many events and many tests. Each size runs in a new process, so that its memory is its own."""

import functools
import multiprocessing
import resource
import statistics
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import psutil

from benchmarks.common import Pair, embedded, one_test, timed
from harness import expect
from harness.api.client import Object

_NODES = 50


@dataclass(frozen=True)
class Cost:
    seconds: float
    memory: float  # the peak of the pytest side, in bytes


def ready_against_bound() -> Pair:
    return _apart(_pods, 1000).seconds, _apart(_pods, 1000, False).seconds


def time_at_ten_times(what: str) -> Pair:
    large, usual = _two_sizes(what)
    return large.seconds, usual.seconds


def memory_at_ten_times(what: str) -> Pair:
    large, usual = _two_sizes(what)
    return large.memory, usual.memory


def time_of_last_tests() -> Pair:
    """The median test of the last hundred in a thousand, against that of the second hundred."""
    seconds = [cost.seconds for cost in _thousand_tests()]
    return statistics.median(seconds[900:]), statistics.median(seconds[100:200])


def memory_after_last_test() -> Pair:
    costs = _thousand_tests()
    return costs[-1].memory, costs[199].memory


def _two_sizes(what: str) -> tuple[Cost, Cost]:
    if what == "tests":
        costs = _thousand_tests()
        large, usual = (Cost(sum(each.seconds for each in costs[:n]), costs[n - 1].memory) for n in (1000, 100))
        return large, usual
    work, size = {"pods": (_pods, 100), "events": (_events, 1000)}[what]
    return _apart(work, 10 * size), _apart(work, size)


@functools.cache
def _apart(work: Callable[..., Cost], *arguments: object) -> Cost:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


@functools.cache
def _thousand_tests() -> list[Cost]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_tests, 1000).result()


def _pods(count: int, simulate: bool = True) -> Cost:
    """Without `simulate` the nodes ignore their pods, and the clock stops when all are bound."""
    with embedded(_NODES) as environment:
        test_run = one_test(environment).__enter__()  # never left: the cluster goes whole
        if not simulate:
            environment.cluster.recorder.listeners.clear()
        goal: Object = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
        goal = goal if simulate else {"status": {"conditions": [{"type": "PodScheduled", "status": "True"}]}}
        template = {
            "metadata": {"labels": {"app": "many"}},
            "spec": {"containers": [{"name": "main", "image": test_run.public_cluster.stand_in_image}]},
        }
        spec = {"replicas": count, "selector": {"matchLabels": {"app": "many"}}, "template": template}

        def create() -> None:
            test_run.kube.apply(
                {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": "a"}, "spec": spec}
            )
            expect(test_run.kube.pods().where(goal)).to_have_count(count)

        return Cost(timed(create), _peak_memory())


def _events(count: int) -> Cost:
    with embedded() as environment, one_test(environment) as test_run:
        subject = test_run.kube.apply(_config_map())

        def change() -> None:
            with expect(subject).never({"data": {"n": "never"}}):
                for number in range(count):
                    subject.patch({"data": {"n": str(number)}})

        return Cost(timed(change), _peak_memory())


def _tests(count: int) -> list[Cost]:
    with embedded() as environment:

        def test() -> None:
            with one_test(environment) as test_run:
                expect(test_run.kube.apply(_config_map())).to_match({"data": {"n": "0"}})

        return [Cost(timed(test), psutil.Process().memory_info().rss) for _ in range(count)]


def _config_map() -> Object:
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "subject"}, "data": {"n": "0"}}


def _peak_memory() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
