"""The pytest side of `kube-harness sweep` and `explore`, which load it with `-p`.

It makes a pytest process one of the search's workers: in place of running what it collected, it runs the jobs that
it is sent, until it is dismissed.
"""

import functools
import os
import signal
from collections.abc import Callable, Generator
from dataclasses import replace
from pathlib import Path

import pytest

from harness.checks.names import RULES
from harness.clusters.kinds import CLUSTERS
from harness.controllers.controller import Controller
from harness.errors import HarnessError
from harness.plugin import markers, options, trials
from harness.plugin.foreign import OnlyTest
from harness.run.testrun import TestRun
from harness.search import fingerprint, workers
from harness.search.cases import Cases
from harness.search.choosing import Chooser, Wanted
from harness.search.commands import replay_command
from harness.search.exchange import Collected, Done, Eased, EaseTheLoad, Exchange, Job, WarmedUp
from harness.search.results import ERROR, UNSTABLE, Result
from harness.search.runs import Attempt, Judgement, Run

__tracebackhide__ = True

_AT_ONCE = pytest.StashKey[int | None]()
_TASK = pytest.StashKey[Callable[[TestRun], None]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--harness-sweep-folder", type=Path, help="private to `kube-harness sweep`")
    parser.addoption("--harness-exploring", action="store_true", help="private to `kube-harness explore`")


@pytest.hookimpl(wrapper=True)  # ahead of the harness's own, which would collect the suites too
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    """Samples are tried as a test beside the release, so they get the fixtures that the user has."""
    if early_config.known_args_namespace.harness_exploring:
        only_test = OnlyTest(early_config, "samples", lambda test_run, _: early_config.stash[_TASK](test_run))
        early_config.pluginmanager.register(only_test, OnlyTest.NAME)
    yield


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
    signal.signal(signal.SIGINT, signal.default_int_handler)  # it ends a job, and a script's `&` has it ignored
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
    """The plugin that takes the place of pytest's own loop."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._folder: Path = config.getoption("harness_sweep_folder")
        self._exchange = Exchange(self._folder)
        self._items: dict[str, pytest.Item] = {}
        self._cases: dict[str, Cases] = {}
        self._job: Job
        self._errors: list[BaseException] = []  # of the last run
        self._is_warm = False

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
        self._exchange.to_search.post(self._collected(session))
        while isinstance(job := self._exchange.to_worker.wait(), Job):
            self._job = job
            if job.test not in self._items and given.harness_exploring:
                self._collect_swept(session, job.test)
            self._exchange.to_search.post(self._do(session, job))
        return True

    def run(self, attempt: Attempt) -> Run:
        item = self._items[self._job.test]
        self._errors = []
        run = trials.run_again(item, attempt, item).run
        if item.session.shouldfail or item.session.shouldstop:  # a cluster that can't start is nobody's verdict
            raise item.session.Failed(item.session.shouldfail or item.session.shouldstop)
        return run

    def ease_the_load(self, suspicion: Judgement | None = None, *, only_if_crowded: bool = False) -> bool:
        unconfirmed = None
        if suspicion:
            job, why = self._job, f"Once, and the search ended before a rerun. {suspicion.reason}".strip()
            replay = self._replay_command(self._items[job.test], job.faults[0], frozenset())
            unconfirmed = Result(job.test, job.faults[0], UNSTABLE, why, replay, findings=suspicion.findings)
        self._exchange.to_search.post(EaseTheLoad(only_if_crowded, unconfirmed))
        answer = self._exchange.to_worker.wait()
        if not isinstance(answer, Eased):
            raise KeyboardInterrupt
        return answer.was_crowded

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, request: pytest.FixtureRequest) -> Generator[None, object, object]:
        value = yield
        if isinstance(value, Controller) and not self._is_warm:
            self._is_warm = True
            rendered = request.getfixturevalue("_harness_run").supervisor.rendered
            build = fingerprint.of_programs(rendered, self._config.rootpath)
            self._exchange.to_search.post(WarmedUp(build, fingerprint.of_manifests(rendered)))
        return value

    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        if call.excinfo and call.when == "setup":
            error = call.excinfo.value
            text = str(error) if isinstance(error, HarnessError) else f"{type(error).__name__}: {error}"
            self._errors.append(HarnessError(f"The controller could not be started. {text}"))
        elif call.excinfo:
            self._errors.append(call.excinfo.value)

    def _collected(self, session: pytest.Session) -> Collected:
        left_out: dict[str, list[str]] = {}
        for item in session.items:
            if not trials.is_sweepable(item):
                left_out.setdefault("without the `controller` fixture", []).append(item.nodeid)
            elif item.get_closest_marker("harness_fault") and "explored" in item.path.parent.parts[-1:]:
                left_out.setdefault("that explore wrote for one fault", []).append(item.nodeid)
            else:
                self._items[item.nodeid] = item
        settings = options.settings(self._config)
        is_light = CLUSTERS[settings.cluster].is_light and not settings.keep
        return Collected(list(self._items), left_out, self._config.stash[_AT_ONCE], is_light, self._config.rootpath)

    def _collect_swept(self, session: pytest.Session, test: str) -> None:
        """The file is written only once the samples are chosen. It gets the fixtures that they were tried with."""
        folder = session.items[0].listchain()[-3]  # the item, its module, and then that
        module = pytest.Module.from_parent(folder, path=self._config.rootpath / test.partition("::")[0])
        self._items.update({item.nodeid: item for item in session.genitems(module)})

    def _do(self, session: pytest.Session, job: Job) -> Done:
        item = self._items.get(job.test)
        if not item:
            reason = "One worker collected this test, and another did not. Give it an ID that is the same in every run."
            return Done([Result(job.test, fault, ERROR, reason) for fault in job.faults or [""]])
        # pytest wants to be told the next test as it ends one, and a worker doesn't know it by then.
        session._setupstate.teardown_exact(item)
        if job.wanted:
            return self._choose(item, job.wanted)
        if job.test not in self._cases:
            replay, waiver = functools.partial(self._replay_command, item), functools.partial(markers.waiver_of, item)
            self._cases[job.test] = Cases(job.test, self, self._folder.parent, replay, waiver)
        return self._cases[job.test].do(job)

    def _choose(self, item: pytest.Item, wanted: Wanted) -> Done:
        def run_test(task: Callable[[TestRun], None]) -> None:
            def checked(test_run: TestRun) -> None:
                trials.require_kinds(self._config, test_run)
                task(test_run)

            self._config.stash[_TASK] = checked
            self.run(replace(Attempt(), is_bare=True, may_reuse=True))
            if self._errors:
                raise self._errors[0]

        recovery = float(options.option(self._config, "recovery"))
        return Done(chosen=Chooser(run_test, wanted, trials.rules_of(item), recovery).choose())

    def _replay_command(self, item: pytest.Item, fault: str, idle_checks: frozenset[str]) -> str:
        invocation = self._config.invocation_params
        test = f"{os.path.relpath(item.path, invocation.dir)}::{item.nodeid.partition('::')[2]}"
        arguments = list(invocation.args)
        if idle_checks:
            checks = markers.checks_of(item) - idle_checks
            arguments.append(f"--harness-checks={','.join(sorted(checks, key=lambda each: (each not in RULES, each)))}")
        paths = self._config.option.file_or_dir
        if self._config.option.harness_exploring:  # the project's folder comes just before that option
            paths = [arguments[arguments.index("--harness-exploring") - 1]]
        return replay_command(test, fault, paths, arguments)
