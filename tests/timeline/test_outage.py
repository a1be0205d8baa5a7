"""A write of the test's that a sweep's crash cuts off."""

import pytest

from harness.host import loop
from harness.timeline.outage import Outage


@pytest.mark.parametrize(("code", "crashes", "answer"), [(500, True, 200), (500, False, 500), (403, True, 403)])
def test_it_is_sent_again_only_if_the_crash_may_have_caused_the_error(code, crashes, answer):
    outage, codes = Outage(), [code, 200]

    async def write():
        if crashes:
            outage.begin()
            outage.end()
        return codes.pop(0)

    assert loop.run(outage.bridge(write, int)) == answer
