"""What is said of a whole run: Allure's environment, and the grants that no test used.

Under xdist this runs in the controlling process, which has no cluster. The facts reach it on the tests' reports.
"""

import fnmatch
from pathlib import Path

import pytest

from harness.checks.names import UNUSED_GRANTS
from harness.plugin import options


@pytest.hookimpl(trylast=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    config = session.config
    if not hasattr(config, "workerinput") and (allure_results(config) or lists_grants(config)):
        config.pluginmanager.register(RunSummary(config))


def allure_results(config: pytest.Config) -> Path | None:
    folder = config.getoption("allure_report_dir", None)
    return config.invocation_params.dir / folder if folder else None


def lists_grants(config: pytest.Config) -> bool:
    return UNUSED_GRANTS in options.listed(config, "checks")


class RunSummary:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._facts: dict[tuple[str, str], None] = {}
        self._granted: set[tuple[str, ...]] = set()
        self._used: set[tuple[str, ...]] = set()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._facts |= dict.fromkeys(getattr(report, "harness_facts", {}).items())
        self._granted.update(map(tuple, getattr(report, "harness_granted", ())))
        self._used.update(map(tuple, getattr(report, "harness_used", ())))

    def pytest_sessionfinish(self) -> None:
        if self._facts and (results := allure_results(self._config)):
            from harness.report import allure_files

            allure_files.write(results, self._facts)

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if lists_grants(self._config) and self._facts:
            terminalreporter.section("grants that no test used")
            nothing = "None." if self._granted else "No test ran a controller with roles of its own."
            terminalreporter.line("\n".join(self._unused()) or nothing)

    def _unused(self) -> list[str]:
        verbs: dict[tuple[str, str], list[str]] = {}
        for role, *grant in sorted(self._granted):
            if not any(all(map(fnmatch.fnmatchcase, use, grant)) for use in self._used):
                group, resource, verb = grant
                plural, slash, sub = resource.partition("/")
                verbs.setdefault((role, f"{plural}{'.' * bool(group)}{group}{slash}{sub}"), []).append(verb)
        return [f"{role}  {resource}: {', '.join(unused)}" for (role, resource), unused in verbs.items()]
