"""One test's use of an environment: a fresh namespace and timeline before, a verdict and a clean-up after."""

import contextlib
import functools
import re
import secrets
import warnings
from pathlib import Path

from harness.api.client import ApiError
from harness.api.discovery import CRDS, NAMESPACES
from harness.checks import examination, undisturbed
from harness.checks.evidence import Evidence
from harness.clusters.cluster import Cluster
from harness.clusters.removal import remove
from harness.controllers.controller import Controller
from harness.controllers.install.release import Release
from harness.controllers.install.rendered import RenderedRelease
from harness.faults.verbs import Faults
from harness.host import loop
from harness.objects.kube import Kube
from harness.objects.subject import Context
from harness.report.hints import likely_causes
from harness.run.cleanup import CannotPutBack, CleanUp
from harness.run.environment import Environment
from harness.run.programs import Programs
from harness.timeline.entries import HARNESS, TEST
from harness.timeline.recording import Recording
from harness.timeline.timeline import StepReporter

__tracebackhide__ = True


class TestRun:
    __test__ = False  # or pytest would collect it for its name

    def __init__(
        self, environment: Environment, test: str, folder: Path, artifacts: Path, report_step: StepReporter
    ) -> None:
        self._environment = environment
        self.cluster = environment.cluster
        self.supervisor = environment.supervisor
        environment.is_in_use = True
        recorder = self.cluster.recorder
        timeline = recorder.begin(report_step)
        hints = functools.partial(likely_causes, open_watches=self.supervisor.proxy.watches)
        self.recording = Recording(
            recorder, timeline, _namespace_for(test), self.cluster.settings.timeout, artifacts, hints
        )
        self.public_cluster = Cluster(self.cluster, self.recording, self.kubeconfig)
        self.programs = Programs(self.cluster, self.supervisor.proxy, self.recording, self.kubeconfig)
        context = Context(self.cluster, self.recording)
        self.kube = Kube(context, folder, self._dismiss_earlier_controller, self.programs.output_of)
        self.needs_new_process = False  # of the controller, although an earlier test's would do
        self.release: Release | None = None  # under test
        self.first_release: Release | None = None  # to start on instead, for a sweep that then upgrades
        self.controller: Controller | None = None
        self.checks: frozenset[str] = frozenset()  # the general checks that `conclude` runs
        self._first_locks: dict[str, list[str]] = {}
        self._create_namespace()

    def kubeconfig(self) -> Path:
        """For a program that the test runs. Its writes are recorded as the test's."""
        self._dismiss_earlier_controller()
        return self._environment.test_kubeconfig

    def without_controller(self) -> None:
        self._dismiss_earlier_controller()
        self.cluster.ready()

    def with_controller(self, release: Release) -> Controller:
        supervisor, environment = self.supervisor, self._environment
        self.release = release
        rendered = supervisor.read(self.first_release or release)
        # A check judges a process's whole life, since a denial at start or a loop outlasts the test that met it.
        is_fit = supervisor.is_running and self.checks <= environment.judged_by and not self.needs_new_process
        if supervisor.rendered is not rendered or not is_fit:
            with self.recording.timeline.step("install and start the controller", actor=HARNESS):
                self._start(rendered)
        environment.judged_by = self.checks
        self._first_locks = {each.actor: list(each.gate.locks) for each in supervisor.replicas}
        for each in supervisor.installed:
            self.recording.scope.add(each.namespace)
        faults = Faults(supervisor, self.recording)
        self.controller = Controller(supervisor, self.recording, faults, self._after_upgrade)
        return self.controller

    def conclude(self) -> None:
        """Called when the test's body has passed, to refuse a pass that proves less than it seems to."""
        timeline = self.recording.timeline
        if timeline.breakdown or timeline.overflowed or not timeline.death_was_told:
            timeline.check()
        if unmet := timeline.unmet_duties():
            raise self.recording.failure("\n".join(dict.fromkeys(unmet)))
        if self.checks and self.controller:
            examination.examine(self.evidence, self.checks)

    @property
    def evidence(self) -> Evidence:
        lasting = self._environment.pristine.uids()
        return Evidence(self.recording, self.supervisor, lasting, self._first_locks, self.recording.timeout)

    def end(self, *, passed: bool) -> None:
        if self._environment.is_broken:
            return
        try:
            self._clean_up(passed)
            self._environment.is_in_use = False
        except BaseException as error:
            self.cluster.recorder.break_down("A test could not be cleaned up after.")  # the next gets a new cluster
            if not (isinstance(error, CannotPutBack) and self.cluster.is_disposable):
                raise
            warnings.warn(f"The next test gets a new cluster, since {error}", stacklevel=1)

    def _start(self, rendered: RenderedRelease) -> None:
        supervisor, timeline = self.supervisor, self.recording.timeline
        claimed = self.cluster.claimed()
        supervisor.dismiss()
        timeline.death = None
        if supervisor.rendered is not rendered:
            self._remove_controllers_own()
            if self._environment.keeper:
                self._environment.keeper.make_way_for(rendered)
            supervisor.install(rendered)
        supervisor.start()
        supervisor.was_disturbed = False
        self.cluster.learn_kinds()  # some controllers install their own CRDs
        self.cluster.ready()
        self._environment.pristine.adopt_claims(self.cluster.claimed() - claimed)
        self._adopt_release(rendered)

    def _adopt_release(self, rendered: RenderedRelease) -> None:
        """The release's objects, and what the controller has made for itself, are for every test to find."""
        self.cluster.catch_up()
        provenance = self.recording.provenance
        has_inputs = bool(provenance.creations(TEST))  # a fixture came first, and the controller may be serving it
        installed = {each.uid for each in self.supervisor.installed}
        for version in self.recording.timeline.latest():
            writers = provenance.writers(version)
            if not writers or TEST in writers or self.recording.namespace in (version.namespace, version.name):
                continue
            is_own = provenance.is_the_controllers(version.uid)
            if is_own and has_inputs and version.namespace not in rendered.namespaces and version.resource != CRDS:
                continue
            if version.deleted or version.uid in installed or writers != {HARNESS}:
                self._environment.pristine.adopt(version, is_the_controllers=is_own)

    def _dismiss_earlier_controller(self) -> None:
        """A test that hasn't asked for the controller, or not yet, must not meet the one from an earlier test."""
        if self.supervisor.rendered and not self.controller:
            with self.recording.timeline.step("end an earlier test's controller", actor=HARNESS):
                self.supervisor.dismiss()
            self.supervisor.install(None)
            self._remove_controllers_own()

    def _remove_controllers_own(self) -> None:
        self.supervisor.webhooks.lift()
        remove(self.cluster, self._environment.pristine.release_controllers_own(), patience=0)

    def _after_upgrade(self) -> None:
        if "undisturbed" in self.checks:
            undisturbed.let_upgrade_show(self.evidence)

    def _clean_up(self, passed: bool) -> None:
        supervisor = self.supervisor
        loop.call(supervisor.proxy.clear)
        self.cluster.network.clear_faults()
        supervisor.reviver.wait()
        supervisor.revoked.clear()
        if self.controller:
            supervisor.prepare_clean_up()
        is_as_new = passed and self.controller and not supervisor.was_disturbed
        CleanUp(supervisor, self._environment.pristine, self._environment.pristine_nodes).run()
        self.cluster.network.reset()
        if not is_as_new or not supervisor.is_running:
            supervisor.dismiss()
            supervisor.webhooks.lift()
            self._adopt_standstill()
        self.cluster.recorder.begin()

    def _adopt_standstill(self) -> None:
        """Ending the controller scales its Deployment down, and lifts its webhooks."""
        if not self.supervisor.installed:
            return
        self.cluster.catch_up()
        provenance, pristine = self.recording.provenance, self._environment.pristine
        for each in self.supervisor.installed:
            version = self.recording.timeline.find(each.uid, each.resource)
            if version and HARNESS in provenance.writers(version):
                pristine.adopt(version)

    def _create_namespace(self) -> None:
        api, name = self.cluster.api, self.recording.namespace
        created = api.call("POST", NAMESPACES.path(), {"metadata": {"name": name}})
        self.cluster.recorder.reach(NAMESPACES, int(created["metadata"]["resourceVersion"]), name=name)
        self.recording.scope.add(name)
        self.cluster.enter(name)
        # Pods are refused until it exists, and the built-in controller that makes it takes its time.
        with contextlib.suppress(ApiError):
            api.call("POST", f"/api/v1/namespaces/{name}/serviceaccounts", {"metadata": {"name": "default"}})


def _namespace_for(test: str) -> str:
    words = re.sub(r"[^a-z0-9]+", "-", test.lower())[:32].strip("-")
    return f"{words or 'test'}-{secrets.token_hex(3)}"
