"""Which tests and checks a run gets, for a suite and for the marker `harness_fault`. No cluster starts."""

import pytest

from harness.checks.names import GROUPS
from harness.plugin.markers import checks_of

FAULT = '@pytest.mark.harness_fault("fail create pods")\n'


@pytest.fixture
def suite(pytester, monkeypatch):
    pytester.makeconftest("""
        import pytest

        def release(): ...

        def pytest_collection_modifyitems(items):
            for item in items:
                item.add_marker("skip")
    """)
    pytester.makefile(".yaml", **{"build/quick/00-assert": "", "build/slow/00-assert": ""})
    program = pytester.makefile("", **{"bin/kubectl-kuttl": ""})
    program.chmod(0o700)
    monkeypatch.setenv("PATH", str(program.parent), prepend=":")
    return "--harness-suite=build"


def test_ignore_leaves_out_a_test_of_a_suite(pytester, suite):
    items, _ = pytester.inline_genitems(suite, "--ignore=build/slow")
    assert [item.name for item in items] == ["quick"]


def test_a_suite_that_markers_skip_does_not_pass(pytester, suite):
    assert pytester.inline_run(suite).ret == pytest.ExitCode.NO_TESTS_COLLECTED


def test_a_marked_fault_is_judged_by_all_checks_unless_some_are_named(pytester):
    named = '@pytest.mark.harness_checks("calm")\n'
    pytester.makepyfile(f"import pytest\n{FAULT}def test_a(): ...\n{FAULT}{named}def test_b(): ...\ndef test_c(): ...")
    items, _ = pytester.inline_genitems()
    assert list(map(checks_of, items)) == [set(GROUPS["all"]), {"calm"}, set()]


def test_a_second_marked_fault_is_not_dropped_in_silence(pytester):
    pytester.makepyfile(f"import pytest\n{FAULT}{FAULT}def test_a(controller): ...")
    result = pytester.runpytest("--collect-only")
    assert result.ret == pytest.ExitCode.USAGE_ERROR and "a test has one fault" in result.stderr.str()
