"""Puts the cluster back as the next test must find it.

What the test made goes first, while the controller still runs to take off its finalizers. Then whatever else
differs from the pristine cluster is removed, changed back or made again, until nothing differs.
"""

import contextlib

from harness.api.client import ApiError, Object
from harness.api.discovery import CRDS, EVENTS, NAMESPACES, PODS
from harness.clusters.removal import forget_stored_versions, remove
from harness.controllers.supervisor import Supervisor
from harness.errors import Breakdown
from harness.host.waiting import wait_until
from harness.nodes.protocol import is_good_answer
from harness.run import admission
from harness.run.nodes import changed_nodes, restore_nodes
from harness.run.pristine import Drift, Pristine, has_foreign_status, has_other_managers, stored_versions
from harness.timeline.entries import FAULT, HARNESS, TEST, Version
from harness.timeline.recorder import PATIENCE

FINALIZER_PATIENCE = 5
_ROUNDS = 8


class CannotPutBack(Breakdown):
    """The next test needs a new cluster."""


class CleanUp:
    def __init__(self, supervisor: Supervisor, pristine: Pristine, nodes: dict[str, Object]) -> None:
        self._supervisor = supervisor
        self._cluster = supervisor.cluster
        self._timeline = supervisor.cluster.recorder.timeline
        self._pristine = pristine
        self._nodes = nodes
        self._taken_away: set[str] = set()  # UIDs of what was deleted here in order to be made again

    def run(self) -> None:
        """It kills the controller if it has to take away what the controller may remember."""
        self._cluster.catch_up()
        self._cluster.nodes.reset(keeping=is_good_answer)
        own = self._own_objects()
        self._remove(own)
        self._cluster.nodes.reset()
        for attempt in range(_ROUNDS):
            if own or attempt:  # or what a finalizer has just deleted would seem to be left over
                self._cluster.catch_up()
            drift = self._drift()
            if not drift:
                break
            if attempt > 1:  # it may be the controller that makes things again
                self._dismiss_writer_of(drift.added)
            self._undo(drift)
        else:
            raise CannotPutBack(f"something keeps changing {drift}")
        self._dismiss_writer_of(changed_nodes(self._cluster, self._nodes))
        restore_nodes(self._cluster, self._nodes)
        self._cluster.backend.add_ons.reset()
        self._sweep_events()

    def _own_objects(self) -> list[Version]:
        """They go newest first and before the rest, since their finalizers may need the rest, such as a Secret."""
        own = []
        for creation in self._timeline.provenance.creations(TEST) + self._timeline.provenance.creations(FAULT):
            version = self._timeline.find(creation.uid)
            is_container = version and version.resource in (NAMESPACES, CRDS)
            if version and not version.deleted and not is_container and not self._pristine.get(version.address):
                own.append(version)
        return own[::-1]

    def _drift(self) -> Drift:
        """What the harness alone did to the release, in an upgrade or a restart, stays as it is."""
        drift = self._pristine.drift()
        provenance = self._timeline.provenance
        installed = {each.uid for each in self._supervisor.installed}
        adoptions = 0
        for version in drift.added:
            is_own = provenance.is_the_controllers(version.uid) and self._is_for_itself(version)
            if is_own or (version.uid in installed and provenance.writers(version) <= {HARNESS}):
                self._pristine.adopt(version, is_the_controllers=is_own)
                adoptions += 1
        if adoptions:
            drift = self._pristine.drift()  # their children now have a lasting owner
        for now, was in drift.changed[:]:
            is_by_harness = provenance.writers(now) == {HARNESS} and provenance.has_written_since(HARNESS, was)
            if is_by_harness and not has_other_managers(was, now):
                self._pristine.adopt(now)
                drift.changed.remove((now, was))
        for was in drift.missing[:]:
            deletion = provenance.deletion(was)
            if deletion and deletion.actor == HARNESS and was.uid not in self._taken_away:
                self._pristine.forget(was)
                drift.missing.remove(was)
        return drift

    def _is_for_itself(self, version: Version) -> bool:
        """Its leader lock, which it may take at any time, and CRDs of its own, which are slow to make again."""
        if version.resource == CRDS:
            return self._timeline.provenance.was_made_at_start(version.uid)
        is_lock = version.is_chatter and version.resource != EVENTS
        return is_lock and not version.owners and self._pristine.has_namespace(version.namespace)

    def _undo(self, drift: Drift) -> None:
        if self._supervisor.rendered and any(self._is_the_releases(each) for each in drift.added):
            self._uninstall()  # an upgrade or a failed start brought them, and others have written to them since
            return
        if drift.added:
            self._remove_additions(drift.added)
            return  # a namesake may have been in the way of what is missing
        self._dismiss_controller()
        for now, was in drift.changed:
            self._change_back(now, was)
        releases_own = []
        for was in sorted(drift.missing, key=lambda each: each.resource != NAMESPACES):
            self._pristine.forget(was)
            if self._is_the_releases(was) or self._pristine.is_the_controllers(was):
                releases_own.append(was)
            else:
                self._make_again(was)
        if releases_own:
            self._uninstall()
        admission.await_reload(self._cluster, [*(now for now, _ in drift.changed), *drift.missing])

    def _uninstall(self) -> None:
        """The next test that asks for the release installs it afresh."""
        self._dismiss_controller()
        self._supervisor.install(None)
        self._remove(self._pristine.release_controllers_own())

    def _is_the_releases(self, version: Version) -> bool:
        return any(each.uid == version.uid for each in self._supervisor.installed)

    def _remove_additions(self, added: list[Version]) -> None:
        namespaces = [each for each in added if each.resource == NAMESPACES]
        names = {each.name for each in namespaces}
        others = [each for each in added if each.resource not in (NAMESPACES, CRDS) and each.namespace not in names]
        crds = [each for each in added if each.resource == CRDS]
        self._remove(others)
        if namespaces:
            self._close(namespaces)
        if any(self._may_be_remembered(each) for each in others + crds):
            self._dismiss_controller()
        self._remove(crds)

    def _may_be_remembered(self, version: Version) -> bool:
        """Whether the controller made it to stay. It expects to lose what goes with the test's objects."""
        if not self._timeline.provenance.is_the_controllers(version.uid) or version.is_chatter or version.is_going:
            return False
        return not version.owners or bool(self._pristine.uids() & {owner.uid for owner in version.owners})

    def _sweep_events(self) -> None:
        """Those in the namespaces that stay, where Events about nodes are too."""
        for namespace in {event.namespace for event in self._timeline.live(EVENTS) if self._cluster.may_change(event)}:
            if namespace in self._timeline.scope and self._pristine.has_namespace(namespace):
                self._cluster.api.call("DELETE", EVENTS.path(namespace))

    def _close(self, namespaces: list[Version]) -> None:
        for each in namespaces:
            with contextlib.suppress(ApiError):  # a webhook may refuse, and is out of the way in a later round
                self._cluster.api.delete(each.path, each.uid)
            self._cluster.created.discard(each.uid)
        names = {each.name for each in namespaces}
        for name in names & {pod.namespace for pod in self._timeline.live(PODS)}:
            self._cluster.api.call("DELETE", PODS.path(name), {"gracePeriodSeconds": 0})
        self._cluster.catch_up()
        custom = {crd.name for crd in self._timeline.live(CRDS)}
        held = []
        for version in self._timeline.live():
            if version.namespace in names:
                lingers = version.resource.name in custom or version.resource == PODS
                if lingers or "finalizers" in version.object["metadata"]:
                    held.append(version)
        self._remove(held)
        self._cluster.finish_namespaces(namespaces)

    def _remove(self, objects: list[Version]) -> None:
        if not objects:
            return
        for each in objects:
            if original := self._pristine.get(each.address):  # it, or a namesake that stands in its way
                self._taken_away.add(original.uid)
        patience = FINALIZER_PATIENCE if self._supervisor.is_running else 0
        if not remove(self._cluster, objects, patience):
            self._dismiss_controller()
        self._cluster.await_kinds_gone({each.name for each in objects if each.resource == CRDS})
        admission.await_reload(self._cluster, objects)

    def _change_back(self, now: Version, was: Version) -> None:
        if not now.is_going and (not self._is_the_releases(now) or now.resource in (NAMESPACES, CRDS)):
            with contextlib.suppress(ApiError):  # a field may be immutable, so it has to be made again
                self._replace(now, was)
                return
        if now.resource == NAMESPACES:
            self._taken_away.update(
                each.uid for each in self._timeline.live() if now.name in (each.namespace, each.name)
            )
            self._close([now])
        else:
            self._remove([now])

    def _replace(self, now: Version, was: Version) -> None:
        content = was.object
        content["metadata"]["resourceVersion"] = str(now.revision)
        try:
            stored = self._cluster.api.call("PUT", was.path, content)
            if "status" in was.resource.subresources and has_foreign_status(was, now):
                stored = self._cluster.api.call("PUT", f"{was.path}/status", stored | {"status": content.get("status")})
            if was.resource == CRDS:
                forget_stored_versions(self._cluster, was.path, but=stored_versions(was))
                stored = self._cluster.api.call("GET", was.path)
        except ApiError as error:
            if error.code != 409:
                raise
            return  # it has changed again, and the next round sees how
        self._pristine.adopt(Version.of(0, was.resource, stored))
        if was.resource == CRDS:
            if not wait_until(lambda: self._cluster.serves_versions_of(stored), PATIENCE):
                raise CannotPutBack(f"the server does not serve {was.name} in its earlier versions")
            self._cluster.recorder.relist(was.name)

    def _make_again(self, was: Version) -> None:
        if was.resource == CRDS:
            raise CannotPutBack(f"{was.title} was deleted, and its objects with it")
        content = was.object
        kept = ("name", "namespace", "labels", "annotations", "finalizers")
        content["metadata"] = {key: value for key, value in content["metadata"].items() if key in kept}
        try:
            stored = self._cluster.api.call("POST", was.resource.path(was.namespace), content)
        except ApiError as error:
            if error.code != 409:  # the control plane makes some of its own again
                raise CannotPutBack(f"{was.title} was deleted, and could not be made again: {error}") from None
            stored = self._cluster.api.call("GET", was.path)
        self._pristine.adopt(Version.of(0, was.resource, stored))

    def _dismiss_writer_of(self, objects: list[Version]) -> None:
        if any(self._timeline.provenance.was_written_by_controller(each) for each in objects):
            self._dismiss_controller()

    def _dismiss_controller(self) -> None:
        self._supervisor.dismiss()
        self._supervisor.webhooks.lift()
