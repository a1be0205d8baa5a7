"""A broken hold fails the test, however its block was left."""

import asyncio
import contextlib
import sys
import threading

import pytest

from harness import HarnessError, expect
from tests.support.objects import config_map

BAD = {"data": {"state": "bad"}}


def in_a_cancelled_task(hold, act):
    async def guard():
        with hold:
            await asyncio.Event().wait()

    async def main():
        task = asyncio.create_task(guard())
        await asyncio.sleep(0)
        act()
        task.cancel()

    asyncio.run(main())


def in_a_task_that_nobody_asks(hold, act):
    async def guard():
        with hold:
            act()

    async def main():
        await asyncio.gather(guard(), return_exceptions=True)

    asyncio.run(main())


def in_a_generator_left_early(hold, act):
    def rounds():
        with hold:
            yield from range(3)

    for _ in rounds():
        act()
        break


def behind_an_expected_timeout(hold, act):
    with pytest.raises(AssertionError, match="did not match"), hold:
        act()
        expect(lambda: 1).to_match(2, timeout=0)


def behind_an_exit(hold, act):
    with pytest.raises(SystemExit), hold:
        act()
        sys.exit()


def in_a_thread(hold, act):
    def guard():
        with contextlib.suppress(AssertionError), hold:  # as the thread would lose it
            act()

    thread = threading.Thread(target=guard)
    thread.start()
    thread.join()


WAYS = [
    in_a_cancelled_task,
    in_a_task_that_nobody_asks,
    in_a_generator_left_early,
    behind_an_expected_timeout,
    behind_an_exit,
    in_a_thread,
]


@pytest.fixture
def settings(kube):
    return kube.apply(config_map(state="good"))


@pytest.mark.xfail(strict=True, raises=AssertionError, reason="the verdict comes when the body has ended")
@pytest.mark.parametrize("leave", WAYS)
def test_a_broken_hold_fails_the_test(settings, leave):
    try:
        leave(expect(settings).never(BAD), lambda: settings.patch(BAD))
    except AssertionError as early:
        raise RuntimeError("the body itself must pass") from early


def test_what_comes_after_the_block_does_not_count(settings):
    for leave in WAYS:
        leave(expect(settings).never(BAD), lambda: None)
    settings.patch(BAD)


@pytest.mark.parametrize("skip", [pytest.skip, pytest.xfail])
def test_a_skip_does_not_hide_a_breach(settings, skip):
    with pytest.raises(BaseException, match="never should") as outcome, expect(settings).never(BAD):
        settings.patch(BAD)
        skip("no matter")
    assert isinstance(outcome.value, AssertionError)


def test_a_hold_is_not_entered_twice_at_once(settings):
    hold = expect(settings).never(BAD)
    with hold, pytest.raises(HarnessError, match="open already"), hold:
        pass
