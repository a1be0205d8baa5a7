from types import SimpleNamespace

import pytest

from harness import HarnessError
from harness.host.waiting import wait_until
from harness.plugin.tracebacks import shorten


def test_an_error_in_the_midst_of_a_wait_shows_no_librarys_frames(request, monkeypatch):
    def die():
        raise HarnessError("It died")

    monkeypatch.setattr(request.config.option, "tbstyle", "short")
    with pytest.raises(HarnessError) as failure:
        wait_until(die, 0)
    report = SimpleNamespace()
    shorten(request.node, failure, report)
    assert "wait_until(die, 0)" in str(report.longrepr)
    assert "tenacity" not in str(report.longrepr)
