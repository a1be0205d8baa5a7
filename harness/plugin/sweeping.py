"""The pytest side of `kube-harness sweep`, which loads it with `-p`.

It makes a pytest process one of the sweep's workers: in place of running what it collected, it runs the jobs that
it is sent, until it is dismissed.
"""

import os
import textwrap
from collections.abc import Generator
from pathlib import Path

import allure
import pytest

from harness.clusters.kinds import CLUSTERS
from harness.controllers.controller import Controller
from harness.controllers.supervisor import Supervisor
from harness.faults.base import NotReached
from harness.faults.catalogue import FaultSpec
from harness.plugin import markers, options, trials
from harness.report.artifacts import PAGE
from harness.sweep import workers
from harness.sweep.baseline import CLEAN_RUNS, Baseline, Difference
from harness.sweep.commands import replay_command
from harness.sweep.confirmation import Confirmation, Judgement
from harness.sweep.exchange import Collected, Done, Eased, EaseTheLoad, Exchange, Job, SawPorts, WarmedUp
from harness.sweep.moments import moments_in
from harness.sweep.plan import Case
from harness.sweep.results import ALARM, ERROR, UNSTABLE, Result
from harness.sweep.trial import Outcome

__tracebackhide__ = True

_AT_ONCE = pytest.StashKey[int | None]()
_MOST_LINES, _MOST_DIFFERENCES = 8, 50


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--harness-sweep-folder", type=Path, help="private to `kube-harness sweep`")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, object]:
    """Takes over the options that are about the sweep as a whole, before their own plugins read them."""
    folder, given = config.getoption("harness_sweep_folder"), config.option
    asked = getattr(given, "numprocesses", None)
    most = getattr(given, "maxprocesses", None)
    config.stash[_AT_ONCE] = max(1, min(asked, most or asked)) if isinstance(asked, int) else None
    given.numprocesses, given.maxfail = 0, 0
    temporary = Path(given.basetemp or folder.parent / "tmp")
    temporary.mkdir(parents=True, exist_ok=True)
    given.basetemp = temporary / f"popen-{folder.name}"
    if getattr(given, "xmlpath", None):
        (folder / workers.JUNIT_TARGET).write_text(str(Path(given.xmlpath).expanduser().resolve()))
        given.xmlpath = str(folder / workers.JUNIT)
    os.environ["PYTEST_XDIST_WORKER"] = folder.name
    os.environ["PYTEST_XDIST_TESTRUNUID"] = folder.parent.name
    return (yield)


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    if options.option(config, "fault"):
        raise pytest.UsageError("A sweep chooses its own faults. Narrow them with --faults, or replay one with pytest.")
    if options.option(config, "cluster") == "existing" and (config.stash[_AT_ONCE] or 1) > 1:
        raise pytest.UsageError("On an existing cluster, workers would fight over one release. Leave out -n.")
    trials.check_all_by_default(config)
    config.pluginmanager.register(trials.Trials(config), trials.NAME)
    config.pluginmanager.register(JobLoop(config))


class JobLoop:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._exchange = Exchange(config.getoption("harness_sweep_folder"))
        self._item: pytest.Item  # the test of the job in hand
        self._confirmations: dict[str, Confirmation] = {}
        self._clean_runs: list[Outcome] = []
        self._is_warm = False
        self._unseen: Supervisor | None = None  # whose ports the sweep has yet to hear of

    @pytest.fixture(scope="session")
    def worker_id(self) -> str:
        """As under xdist, for fixtures that share something among workers."""
        return os.environ["PYTEST_XDIST_WORKER"]

    @pytest.fixture(scope="session")
    def testrun_uid(self) -> str:
        return os.environ["PYTEST_XDIST_TESTRUNUID"]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        given = self._config.option
        if given.collectonly or (session.testsfailed and not given.continue_on_collection_errors):
            return None  # pytest's own loop ends the session, and says why
        items = {item.nodeid: item for item in session.items if trials.is_sweepable(item)}
        settings = options.settings(self._config)
        is_light = CLUSTERS[settings.cluster].is_light and not settings.keep
        others = sum(not trials.is_sweepable(item) for item in session.items)
        self._exchange.to_sweep.post(
            Collected(list(items), others, self._config.stash[_AT_ONCE], is_light, self._config.rootpath)
        )
        while True:
            job = self._exchange.to_worker.wait()
            if not isinstance(job, Job):
                return True
            if job.case.test not in items:
                self._exchange.to_sweep.post(Done([_not_collected(job.case)]))
                continue
            self._item = items[job.case.test]
            # pytest wants to be told the next test as it ends one, and a worker doesn't know it by then.
            session._setupstate.teardown_exact(self._item)
            self._exchange.to_sweep.post(self._try(job) if job.case.fault else self._learn())

    def run(self, outcome: Outcome) -> Outcome:
        trials.run_again(self._item, outcome, self._item)
        session = self._item.session
        if session.shouldfail or session.shouldstop:  # a cluster that can't start is nobody's verdict
            raise session.Failed(session.shouldfail or session.shouldstop)
        return outcome

    def ease_the_load(self, *, only_if_crowded: bool = False) -> bool:
        self._exchange.to_sweep.post(EaseTheLoad(only_if_crowded))
        answer = self._exchange.to_worker.wait()
        if not isinstance(answer, Eased):
            raise KeyboardInterrupt
        return answer.was_crowded

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, request: pytest.FixtureRequest) -> Generator[None, object, object]:
        value = yield
        if isinstance(value, Controller) and not self._is_warm:
            self._is_warm = True
            self._exchange.to_sweep.post(WarmedUp())
            self._unseen = request.getfixturevalue("_harness_run").supervisor
        return value

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        """In Allure, a fault that never fired is neither green nor red, and clean runs that differ are tagged."""
        try:
            yield
        except NotReached as error:
            pytest.skip(f"not-reached: {error}")
        finally:
            if self._unseen:
                self._exchange.to_sweep.post(SawPorts(False))
                self._unseen = None
        if len(self._clean_runs) == CLEAN_RUNS:
            for result in _instability(item, trials.baseline_of(self._clean_runs)):
                allure.dynamic.tag(UNSTABLE)
                allure.attach(result.reason, UNSTABLE, allure.attachment_type.TEXT)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        outcome = item.stash[trials.OUTCOME]
        if report.skipped and not outcome.fault:  # an expected failure counts as one
            outcome.failure, outcome.observation = "", None
        return report

    def _learn(self) -> Done:
        done = self._make_clean_runs()
        if not done.results:
            return done
        first = done.results[0]
        if not self.ease_the_load(only_if_crowded=first.verdict != ERROR) and first.verdict != ERROR:
            return done
        done = self._make_clean_runs()
        if done.results:
            return done
        remark = f"{first.test} had its clean runs made again, with the load eased. At first: {first.reason}"
        return Done([], done.runs, remark=remark)

    def _make_clean_runs(self) -> Done:
        runs = self._clean_runs
        while len(runs) < CLEAN_RUNS and all(map(trials.has_passed, runs)):
            runs.append(Outcome())
            self.run(runs[-1])
        self._clean_runs = []
        last = runs[-1]
        if last.failure:
            verdict = ERROR if last.is_breakdown else ALARM
            return Done([_result(self._item, Judgement(verdict, f"It fails with no fault: {last.failure}", last))])
        if not trials.has_passed(last):
            return Done([])
        baseline = trials.baseline_of(runs)
        return Done(_instability(self._item, baseline), baseline.runs)

    def _try(self, job: Job) -> Done:
        if job.case.test not in self._confirmations:
            self._confirmations[job.case.test] = Confirmation(Baseline(job.runs))
        confirmation = self._confirmations[job.case.test]
        for control in job.controls:
            confirmation.excuse(control)
        fault, baseline = FaultSpec.parse(job.case.fault), confirmation.baseline
        first = self.run(Outcome(fault, baseline, may_reuse=confirmation.may_reuse))
        judgement = confirmation.judge(first, markers.waiver_of(self._item, fault), self)
        found = [_result(self._item, judgement)]
        if confirmation.baseline.instabilities() != baseline.instabilities():
            found += _instability(self._item, confirmation.baseline)
        controls, confirmation.controls = confirmation.controls, []
        remark = judgement.remark and f"{job.case.test}  {fault}\n{textwrap.indent(judgement.remark, '  ')}"
        return Done(found, controls=controls, remark=remark)


def _instability(item: pytest.Item, baseline: Baseline) -> list[Result]:
    lines = baseline.instabilities()[:_MOST_LINES]
    reason = "\n  ".join(["Its clean runs end differently", *lines])
    return [_result(item, Judgement(UNSTABLE, reason, Outcome(seconds=baseline.seconds)))] if lines else []


def _not_collected(case: Case) -> Result:
    reason = "One worker collected this test, and another did not. Give it an ID that is the same in every run."
    return Result(case.test, case.fault, ERROR, reason, "", 0, cause="not collected")


def _differences(run: Outcome) -> tuple[Difference, ...]:
    """A run that failed at one of the test's own assertions is shown as it stood then, against the clean runs' end."""
    if run.differences or run.observation or not (run.baseline and run.last_seen):
        return tuple(run.differences)
    return tuple(run.baseline.side_by_side(run.last_seen)[:_MOST_DIFFERENCES])


def _result(item: pytest.Item, judgement: Judgement) -> Result:
    invocation, run = item.config.invocation_params, judgement.outcome
    fault = str(run.fault or "")
    test = f"{os.path.relpath(item.path, invocation.dir)}::{item.nodeid.partition('::')[2]}"
    page = Path(run.artifacts, PAGE)
    has_page = bool(run.failure and run.artifacts) and page.is_file()
    return Result(
        item.nodeid,
        fault,
        judgement.verdict,
        f"{judgement.reason}\n  timeline: {page}" if has_page else judgement.reason,
        replay_command(test, fault, item.config.option.file_or_dir, invocation.args),
        round(run.seconds, 2),
        waiver=judgement.waiver,
        cause=run.cause,
        effect=run.effect,
        differences=_differences(run),
        timeline=str(page) if has_page else "",
        moments=moments_in(page.parent) if has_page else (),
    )
