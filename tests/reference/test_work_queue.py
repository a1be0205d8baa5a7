import asyncio

import pytest

from reference.runtime.queue import LONGEST_DELAY, WorkQueue, backoff


class VirtualTime(asyncio.SelectorEventLoop):
    """Jumps to the next timer in place of waiting for it, so that times are exact and cost nothing."""

    now = 0.0

    def __init__(self):
        super().__init__()
        select = self._selector.select

        def jump(timeout):
            self.now += timeout
            return select(0)

        self._selector.select = jump

    def time(self):
        return self.now


def taken(arrange, work=WorkQueue.done, seconds=100):
    """Each (time, key) that one worker takes, after `arrange(queue)`."""
    log = []

    async def main():
        queue = WorkQueue()
        arrange(queue)
        async with asyncio.timeout(seconds):
            while len(log) < 20:  # A queue that spins would never let the time pass.
                key = await queue.take()
                log.append((round(asyncio.get_running_loop().time(), 3), key))
                work(queue, key)

    with asyncio.Runner(loop_factory=VirtualTime) as runner, pytest.raises(TimeoutError):
        runner.run(main())
    return log


def in_turn(*actions):
    remaining = list(actions)
    return lambda queue, key: (remaining.pop(0) if remaining else WorkQueue.done)(queue, key)


def add(*keys):
    return lambda queue: [queue.add(key) for key in keys]


def test_a_key_waits_once_and_keeps_its_place():
    assert taken(add("a", "b", "a")) == [(0, "a"), (0, "b")]


def test_a_key_is_not_given_out_while_a_worker_has_it():
    assert taken(add("a"), lambda queue, key: queue.add(key)) == [(0, "a")]


def test_changes_during_the_work_bring_one_more_turn():
    def changed_twice(queue, key):
        queue.add(key)
        queue.add(key)
        queue.done(key)

    assert taken(add("a"), in_turn(changed_twice)) == [(0, "a"), (0, "a")]


@pytest.mark.parametrize("delays", [(5, 2), (2, 5)])
def test_the_earliest_timer_wins(delays):
    assert taken(lambda queue: [queue.add_after("a", delay) for delay in delays]) == [(2, "a")]


def test_a_timer_can_be_set_again_once_it_has_rung():
    def again(queue, key):
        queue.add_after(key, 5)
        queue.done(key)

    assert taken(lambda queue: queue.add_after("a", 2), in_turn(again)) == [(2, "a"), (7, "a")]


def test_failures_back_off_until_a_success():
    def succeed_and_change(queue, key):
        queue.done(key)
        queue.add(key)

    log = taken(add("a"), in_turn(WorkQueue.failed, WorkQueue.failed, succeed_and_change, WorkQueue.failed))
    assert [time for time, _ in log] == [0, 0.02, 0.06, 0.06, 0.08]


def test_an_event_does_not_cut_retry_after_short_or_hold_up_other_keys():
    def throttled(queue, key):
        queue.failed(key, at_least=7)
        queue.add(key)

    assert taken(add("a", "b"), in_turn(throttled)) == [(0, "a"), (0, "b"), (7, "a")]


def test_backoff_is_capped_however_long_the_failure_lasts():
    assert backoff(10**6) == LONGEST_DELAY
