"""Each part of a failure's text is told once, and none is lost."""

from dataclasses import replace

import pytest

from harness import HarnessError
from harness.plugin.reporting import _context
from harness.report.page import _verdict
from harness.report.records import header
from tests.support.objects import config_map


def test_the_page_has_all_of_a_message_with_a_blank_line_in_it(kube):
    kube.apply(config_map())
    failure = kube._recording.failure("It failed", ["first\n\nthe cause"])
    assert header(kube._recording, "test", failure)["failure"]["message"] == "It failed\n  first\n\nthe cause"


def test_a_verb_that_had_no_effect_has_one_excerpt(kube):
    kube.apply(config_map())
    recording = replace(kube._recording, timeout=0)
    with pytest.raises(HarnessError) as raised:
        recording.require(lambda: False, "Pod/a did not start")
    assert "".join([str(raised.value), *_context(recording, raised.value)]).count("apply ConfigMap/") == 1
    message = header(recording, "test", raised.value)["failure"]["message"]
    assert message == "HarnessError: Pod/a did not start within 0 s"


def test_on_the_page_a_cause_that_only_repeats_the_failure_comes_last():
    death = "The controller exited. Its last lines:\n  a long traceback"
    verdict = _verdict({"failure": {"message": death}, "hints": [death, "Its role lacks a rule"], "omissions": []})
    causes = verdict.partition("Likely cause")[2]
    assert causes.index("Its role lacks") < causes.index("a long traceback")
