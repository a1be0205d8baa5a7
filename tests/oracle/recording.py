"""Records the corpus anew: `python -m tests.oracle.recording [TABLE ...]`. It is also the plugin that does the work.

Each project gets one pytest session, and so one cluster. Its cases go through the search's own confirmation.
"""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from harness.faults import catalogue
from harness.plugin import trials
from harness.search.confirmation import Confirmation
from tests.oracle import stored


def pytest_addoption(parser):
    parser.addoption("--record", action="append", help="a table of the corpus")


@pytest.hookimpl(trylast=True)
def pytest_configure(config):
    config.pluginmanager.register(trials.Trials(config), trials.NAME)


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session):
    options = session.config.option
    for name in options.record:
        table = stored.TABLES[name]
        file, _, function = table["test"].partition("::")
        (item,) = (each for each in session.items if each.name == function and each.path == Path(file).resolve())
        usual = {option: getattr(options, option) for option in table.get("options", {})}
        vars(options).update(table.get("options", {}))
        stored.write(name, Recorder(item).cases(table["cases"]))
        vars(options).update(usual)
    session.testsfailed = 0  # runs with a bug fail, as they should
    return True


class Recorder:
    """Runs one test for a confirmation, and keeps what it was asked for."""

    def __init__(self, item):
        self._item = item
        self._runs = []

    def run(self, attempt):
        run = trials.run_again(self._item, attempt, self._item.session).run
        self._runs.append((attempt, run))
        return run

    def ease_the_load(self, suspicion=None, *, only_if_crowded=False):
        return False

    def cases(self, faults):
        confirmation = Confirmation(self)
        last = confirmation.learn()
        assert last.has_passed, f"{self._item.nodeid} fails with no fault: {last.failure or last.breakdown}"
        cases = []
        for fault in faults:
            self._runs = []
            judgement = confirmation.verdict_on(catalogue.parse(fault)).judgement
            print(f"\n{self._item.name}  {fault}: {judgement.verdict} {judgement.reason} {judgement.keys}", flush=True)
            tries = [(attempt, run) for attempt, run in self._runs if attempt.fault and not attempt.is_control]
            references = tries[-1][0].references if tries else confirmation.references
            cases.append(stored.Case(fault, replace(references, earlier=tuple(run for _, run in tries))))
        return cases


def main(names):
    by_folder = {}
    for name in names or stored.TABLES:
        by_folder.setdefault(Path(stored.TABLES[name]["test"]).parent, []).append(name)
    for tables in by_folder.values():
        words = [sys.executable, "-m", "pytest", "-p", __spec__.name, "--harness-recovery=8", "--quiet", "--no-summary"]
        words += [*(f"--record={name}" for name in tables), *{stored.TABLES[name]["test"] for name in tables}]
        subprocess.run(words, check=True, env=os.environ | {"PYTHONPATH": str(Path.cwd())})


if __name__ == "__main__":
    main(sys.argv[1:])
