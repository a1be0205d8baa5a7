"""One test's use of an environment: a fresh namespace and timeline before, a verdict and a clean-up after."""

import contextlib
import re
import secrets
from pathlib import Path

from harness.api.client import ApiError
from harness.api.discovery import NAMESPACES, NODES
from harness.checks import examination, undisturbed
from harness.checks.evidence import Evidence
from harness.clusters.applying import Applied
from harness.clusters.cluster import Cluster
from harness.controllers.controller import Controller
from harness.controllers.install.release import Release
from harness.faults.verbs import Faults
from harness.host import loop
from harness.objects.kube import Kube
from harness.objects.subject import Context
from harness.run import cleanup
from harness.run.environment import Environment
from harness.timeline.recording import Recording
from harness.timeline.timeline import StepReporter

__tracebackhide__ = True


class TestRun:
    __test__ = False  # or pytest would collect it for its name

    def __init__(
        self, environment: Environment, test: str, folder: Path, artifacts: Path, report_step: StepReporter
    ) -> None:
        self._environment, self.cluster, self.supervisor = environment, environment.cluster, environment.supervisor
        environment.is_in_use = True
        recorder = self.cluster.recorder
        timeline = recorder.begin(report_step)
        self.recording = Recording(recorder, timeline, _namespace_for(test), self.cluster.settings.timeout, artifacts)
        self.applied: list[Applied] = []
        self._context = Context(self.cluster, self.recording)
        self._spared = {version.uid for version in timeline.baseline} | self.cluster.claimed()
        self.public_cluster = Cluster(self.cluster, self.recording)
        self.kube = Kube(self._context, folder, self.applied, self._dismiss_earlier_controller)
        self.controller: Controller | None = None
        self.checks: frozenset[str] = frozenset()  # the general checks that `conclude` runs
        self._create_namespace()

    def without_controller(self) -> None:
        self._dismiss_earlier_controller()
        self.cluster.ready()

    def with_controller(self, release: Release) -> Controller:
        supervisor, timeline = self.supervisor, self.recording.timeline
        rendered = supervisor.read(release)
        if supervisor.rendered is not rendered or not supervisor.is_running:
            before = {version.uid for version in timeline.live()} | self.cluster.claimed()
            with timeline.step("install and start the controller"):
                supervisor.kill()
                timeline.death = None
                if supervisor.rendered is not rendered:
                    if self._environment.keeper:
                        self._environment.keeper.make_way_for(rendered)
                    supervisor.install(rendered)
                supervisor.start()
                self.cluster.learn_kinds()  # some controllers install their own CRDs
                self.cluster.ready()
            # What it makes for itself at start, such as a TestRun, is the release's and not the test's.
            made = (each for each in timeline.live() if each.namespace != self.recording.namespace)
            self._spared |= {each.uid for each in made if each.resource != NAMESPACES} - before
            self._spared |= self.cluster.claimed() - before
        self.controller = Controller(
            supervisor, self.recording, Faults(supervisor, self.recording), self._after_upgrade
        )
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
        assert self.controller
        return Evidence(self._context, self.controller, self.applied, self._spared)

    def end(self, *, passed: bool) -> None:
        if self._environment.is_broken:
            return
        try:
            self._clean_up(passed)
            self._environment.is_in_use = False
        except BaseException:
            self.cluster.recorder.break_down("A test could not be cleaned up after.")  # the next gets a new cluster
            raise

    def _dismiss_earlier_controller(self) -> None:
        """A test that hasn't asked for the controller, or not yet, must not meet the one from an earlier test."""
        if self.supervisor.rendered and not self.controller:
            self.supervisor.kill()
            self.supervisor.install(None)

    def _after_upgrade(self) -> None:
        if "undisturbed" in self.checks:
            undisturbed.let_upgrade_show(self.evidence)

    def _clean_up(self, passed: bool) -> None:
        supervisor, cluster = self.supervisor, self.cluster
        loop.call(supervisor.proxy.clear)
        cluster.nodes.reset()
        if self.controller:
            supervisor.prepare_clean_up()
        installed = {each.uid for each in supervisor.installed}
        if cluster.is_disposable:
            cluster.recorder.catch_up(NODES)
        nodes = {
            node.uid for node in self.recording.timeline.live(NODES) if node.name in self._environment.pristine_nodes
        }
        patience = cleanup.FINALIZER_PATIENCE if supervisor.is_running else 0
        spared = self._spared | installed | nodes
        went = cleanup.delete_objects(cluster, self.recording.namespace, self.applied, spared, patience)
        release_was_changed = bool(self._context.changed & installed)
        is_as_new = passed and went and self.controller and self.controller._is_untouched
        if not is_as_new or release_was_changed or supervisor.keeps_others_waiting:
            supervisor.kill()
            supervisor.webhooks.lift()
        if release_was_changed:
            supervisor.install(supervisor.rendered)
        cleanup.restore_nodes(cluster, self._environment.pristine_nodes)
        cluster.recorder.begin()

    def _create_namespace(self) -> None:
        api, name = self.cluster.api, self.recording.namespace
        created = api.call("POST", NAMESPACES.path(), {"metadata": {"name": name}})
        self.cluster.recorder.reach(NAMESPACES, int(created["metadata"]["resourceVersion"]), name=name)
        self.cluster.enter(name)
        # Pods are refused until it exists, and the built-in controller that makes it takes its time.
        with contextlib.suppress(ApiError):
            api.call("POST", f"/api/v1/namespaces/{name}/serviceaccounts", {"metadata": {"name": "default"}})


def _namespace_for(test: str) -> str:
    words = re.sub(r"[^a-z0-9]+", "-", test.lower())[:32].strip("-")
    return f"{words or 'test'}-{secrets.token_hex(3)}"
