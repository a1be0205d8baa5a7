"""Chainsaw and KUTTL suites, run one test at a time by the project's own programs.

Nothing here knows what their steps mean. It finds the tests, and for each run it changes only what would spoil a
verdict: the namespace, the timeouts, the clean-up, and the settings that start a cluster. Those changes are made in a
copy, so the project's files are never written to.
"""

from pathlib import Path

from harness.errors import HarnessError
from harness.suites import chainsaw, kuttl
from harness.suites.protocol import SuiteTest


def find_tests(path: Path) -> list[SuiteTest]:
    """The tests in or under a folder, or those that a configuration file or a Chainsaw test file stands for."""
    if not path.exists():
        raise HarnessError(f"There is no {path}. Name the folder of a Chainsaw or KUTTL suite.")
    # Both programs take a folder of numbered files for a test, so there the configuration decides.
    is_chainsaws = chainsaw.configuration_for(path) and not kuttl.configuration_for(path)
    chainsaws, kuttls = chainsaw.find_tests(path, only_declared=not is_chainsaws), kuttl.find_tests(path)
    if chainsaws:  # a project may be halfway from one to the other
        ported = {each.file.parent for each in chainsaws if each.document is not None}
        kuttls = [each for each in kuttls if each.is_in_test_dirs and each.file.parent not in ported]
        chainsaws = [
            each
            for each in chainsaws
            if each.document is not None or not any(each.file.is_relative_to(other.file.parent) for other in kuttls)
        ]
    tests: list[SuiteTest] = [*chainsaws, *kuttls]
    if not tests:
        raise HarnessError(
            f"{path} holds no Chainsaw or KUTTL test. One is a folder with a chainsaw-test.yaml, "
            "or with numbered steps such as 00-assert.yaml."
        )
    return tests
