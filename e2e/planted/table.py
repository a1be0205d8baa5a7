"""A pytest plugin that makes a test of each row in bugs.py. `make planted` loads it, with shops/happy_paths.py.

It plays a worker of the search, with the search's own parts, so that one cluster serves many rows. The fix's clean runs
serve all rows of a test. The bug makes one of its own, which must be sound and must give a plan that has the case.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from _pytest.runner import runtestprotocol

from e2e.planted.bugs import ROWS
from harness.faults import catalogue
from harness.faults.spec import END, FaultSpec
from harness.plugin import trials
from harness.search import edits
from harness.search.cases import Cases
from harness.search.exchange import Job
from harness.search.plan import GROUPS, plan
from harness.search.runs import Attempt

CRD = Path(__file__).with_name("shops") / "deploy/crd.yaml"
SPARE_STEP = catalogue.parse("lose_reply create configmaps #1")


def pytest_addoption(parser):
    parser.addoption("--replays", type=int, default=1, help="how often each case must show its bug")


def pytest_configure(config):
    trials.check_all_by_default(config)
    config.pluginmanager.register(trials.Trials(config), trials.NAME)
    config.pluginmanager.register(Table(config))


def pytest_generate_tests(metafunc):
    rows = [row for row in ROWS if f"test_{row.test}" == metafunc.function.__name__]
    metafunc.fixturenames.append("row")
    metafunc.parametrize("row", rows, ids=[f"{row.fault.split()[0]}-{row.bug}" for row in rows])


class Table:
    """Runs each row in place of its item. pytest hears of the row, and of none of the runs that it takes."""

    def __init__(self, config):
        folder = tempfile.TemporaryDirectory(prefix="clean-runs-")
        config.add_cleanup(folder.cleanup)
        self._folder, self._options = Path(folder.name), config.option
        self._learnt, self._item, self._runs = set(), None, []

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item, nextitem):
        if trials.TRIAL in item.stash:
            runtestprotocol(item, log=False, nextitem=nextitem)
            return True
        self._item, self._runs = item, []
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        phases = {
            "setup": self._learn,
            "call": lambda: self._demonstrate(item.callspec.params["row"]),
            "teardown": lambda: item.session._setupstate.teardown_exact(nextitem),
        }
        for when, work in phases.items():
            if when != "call" or item.originalname in self._learnt:
                report = pytest.TestReport.from_item_and_call(
                    item, pytest.CallInfo.from_call(work, when, KeyboardInterrupt)
                )
                report.sections.append(("runs", "\n".join(self._runs)))
                item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    def run(self, attempt):
        run = trials.run_again(self._item, attempt, self._item).run
        self._runs.append(f"{run.seconds:5.1f} s  {self._options.bug or 'the fix'}: {attempt.fault} {attempt.label}")
        return run

    def ease_the_load(self, suspicion=None, *, only_if_crowded=False):
        return False

    def _do(self, bug, *faults):
        """With new `Cases` each time, so that no reference that a confirmation adds outlasts it."""
        self._options.bug, test = bug, self._item.originalname
        return Cases(test, self, self._folder, lambda *_: "", lambda _: "").do(Job(test, faults))

    def _learn(self):
        if self._item.originalname not in self._learnt:
            done = self._do("")
            assert not done.results, f"The fix is not silent with no fault: {told(done.results[0])}"
            assert [each.is_healthy for each in done.health] == [True], done.health
            self._learnt.add(self._item.originalname)

    def _demonstrate(self, row):
        self._options.bug = row.bug
        clean = self.run(Attempt())
        assert clean.has_passed and not clean.violations, (
            f"The happy path shows it: {clean.failure or clean.violations}"
        )
        spec = catalogue.parse(row.fault)
        planned = planned_for(spec.kind, clean)
        assert row.fault in planned, f"It is not in the plan: {planned}"

        longer = replace(spec, parts=(SPARE_STEP, *spec.parts)) if spec.parts else spec
        for _ in range(self._options.replays):
            (found,) = self._do(row.bug, str(longer)).results
            keys = [each.key for each in (found.notes if row.is_note else found.findings)]
            is_found = found.verdict == ("pass" if row.is_note else "alarm") and row.key in keys
            assert is_found and found.fault == row.fault, f"With the bug: {told(found)}"

        (fixed,) = self._do("", row.fault).results
        assert fixed.verdict in ("pass", "slow") and not fixed.notes, f"With the fix: {told(fixed)}"


def planned_for(kind, clean):
    """The faults of one kind, from a clean run. Edits come from the schema."""
    if kind != catalogue.EDIT:
        return [case.fault for case in plan({"": [clean.outline]}, GROUPS["all"]) if case.kind == kind]
    (shop,) = clean.endings[END].subjects
    schema = yaml.safe_load(CRD.read_text())["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    return [str(FaultSpec(kind, str(each.edit), shop.title)) for each in edits.plan(shop.recorded.content, schema, 0)]


def told(result):
    lines = [f"{each.key}: {each.message}" for each in (*result.findings, *result.notes)]
    return "\n".join([f"{result.verdict} for {result.fault}. {result.reason}", *lines, result.timeline])
