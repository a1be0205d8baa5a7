"""Runs the general checks in the middle of a test, so that their verdicts can be studied without an inner pytest."""

import pytest

from harness.checks.examination import examine
from harness.checks.names import CHECKS
from harness.errors import CheckFailed


class Checks:
    def __init__(self, test_run):
        self._test_run = test_run

    def expect_upgrade(self):
        self._test_run.checks = frozenset(["undisturbed"])

    def are_silent(self, *names):
        self._test_run.checks = frozenset()
        examine(self._test_run.evidence, names or CHECKS)

    def complaint(self, name, patience=0.5):
        """What a check says, less the excerpt. A check that will fail waits out the timeout, so that is cut short."""
        object.__setattr__(self._test_run.recording, "timeout", patience)
        with pytest.raises(CheckFailed) as failure:
            self.are_silent(name)
        return str(failure.value).partition("\n\n")[0]
