"""A pod fails, turns unready or is evicted, perhaps after a long time in which nothing happened."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator

from harness.api.client import ApiError
from harness.api.discovery import PODS
from harness.api.times import has_times
from harness.errors import Breakdown, ControllerDied, HarnessError, Unsupported
from harness.faults.base import Alarm, NotReached
from harness.faults.catalogue import FaultSpec
from harness.faults.world.stage import Checkpoint, Stage
from harness.faults.world.strike import Strike, first_and_last
from harness.faults.world.survey import Picture, is_ready, state_of
from harness.objects.pod import Pod
from harness.timeline.entries import Entry, Version

__tracebackhide__ = True


class PodFault(Strike):
    @classmethod
    def openings(cls, kind: str, stage: Stage) -> Iterator[FaultSpec]:
        places: dict[str, list[int]] = defaultdict(list)
        for pause in stage.pauses():
            for role in pause.ready_pods if cls._fits(pause) else []:
                places[role].append(pause.number)
        for role, numbers in places.items():
            for number in first_and_last(numbers):
                yield FaultSpec(kind, target=role, nth=number)

    @classmethod
    def _fits(cls, pause: Checkpoint) -> bool:
        return True

    def _pod(self) -> tuple[Version, Pod]:
        version = self._target([pod for pod in self.stage.survey.pods() if is_ready(pod)])
        handle = self.stage.kube.get(PODS.kind, version.name, namespace=version.namespace)
        assert isinstance(handle, Pod)
        return version, handle

    def _flap(self, pod: Pod) -> None:
        """Keep a pod unready until rest."""
        with _unless_it_goes():
            pod.set_ready(False)
        self.stage.rest()
        with _unless_it_goes():
            pod.set_ready(True)

    def _require_recovery(self, before: Picture, owners: list[Version], what: str) -> None:
        stage = self.stage
        statuses = stage.survey.statuses(owners, as_given=True)

        def problems() -> list[str]:
            has_told = stage.survey.statuses(owners) != statuses
            return [] if has_told else stage.differences(before, stage.survey.picture())

        if found := stage.until_right(problems):
            raise Alarm(f"After {what}, things are not as before, and no status says so", found)


class UnreadyPod(PodFault):
    def strike(self) -> None:
        before = self.stage.at_rest()
        version, pod = self._pod()
        owners = self.stage.survey.owners(version)
        self._flap(pod)
        self._require_recovery(before, owners, f"{pod} was unready for a while")


class EvictPod(PodFault):
    def strike(self) -> None:
        before = self.stage.at_rest()
        version, pod = self._pod()
        owners = self.stage.survey.owners(version)
        try:
            pod.evict()
        except ApiError as error:
            raise NotReached(str(error)) from None  # a disruption budget forbids it
        self.stage.timeline.wait(lambda: not pod, self.stage.recovery)
        self._require_recovery(before, owners, f"{pod} was evicted")


class FailPod(PodFault):
    """A pod that stays down must show in its owner's status, and the owner must not go on as if all were well."""

    def strike(self) -> None:
        stage, survey = self.stage, self.stage.survey
        before = stage.at_rest()
        version, pod = self._pod()
        self._title = str(pod)
        self._owners = survey.owners(version)
        statuses = survey.statuses(self._owners)
        position = len(stage.timeline.entries)
        with _unless_it_goes():
            pod.finish(1)

        def is_back() -> bool:
            """One that waits out a kubelet's back-off will be."""
            latest = stage.timeline.find(version.uid, PODS)
            is_restarting = latest and not latest.is_going and latest.object["status"].get("phase") == "Running"
            newcomers = [
                each for each in stage.timeline.of(Version, position) if each.resource == PODS and each.uid not in known
            ]
            return bool(is_restarting) or self.spec.target in map(survey.role, newcomers)

        def problems() -> list[str]:
            if is_back() or survey.statuses(self._owners) != statuses:
                return []
            return [f"the status of {', '.join(each.title for each in self._owners)} never changed"]

        known = {each.uid for each in stage.timeline.entries[:position] if isinstance(each, Version)}
        if found := stage.until_right(problems):
            raise Alarm(f"{pod} failed, and was neither restarted nor replaced", found)
        self._states_before = before.states
        self._is_back = is_back
        self._goes_on = not is_back()

    def judge(self, *, test_has_passed: bool) -> None:
        super().judge(test_has_passed=test_has_passed)
        if not (self._goes_on and test_has_passed) or self._is_back():
            return
        assert self.stage.clean_runs
        for owner in self._owners:
            role = self.stage.survey.role(owner)
            ending = state_of(self.stage.timeline.find(owner.uid) or owner)
            is_as_usual = any(endings.get(role) == ending for endings in self.stage.clean_runs.endings)
            if is_as_usual and ending != self._states_before.get(role):
                shown = ", ".join(f"{name} {value}" for name, value in ending.items())
                raise Alarm(
                    f"{self._title} failed and was neither restarted nor replaced, and yet the test passed",
                    [f"{owner.title} ended as it does with no failure: {shown}"],
                )


class Age(PodFault):
    """Time and an unready pod together must bring no state that neither brings alone.

    The same run shows each alone first. Between them the controller restarts, so that it has looked at the aged
    objects, as it would have in the course of a day.
    """

    @classmethod
    def _fits(cls, pause: Checkpoint) -> bool:
        return pause.has_times

    def strike(self) -> None:
        stage = self.stage
        stage.rest()
        self._flap(self._pod()[1])
        stage.rest()
        aged = 0
        for version in stage.survey.own():
            kind = f"{version.resource.kind}.{version.resource.group}".rstrip(".")
            handle = stage.kube.get(kind, version.name, namespace=version.namespace or None)
            if has_times(version.object.get("status")):
                handle.age()
                aged += 1
        if not aged:
            raise NotReached("no status of the test's objects has a time in it")
        stage.controller.restart()
        stage.rest()

        position = len(stage.timeline.entries)
        pod = self._pod()[1]
        self._flap(pod)
        stage.rest()
        known = self._states(stage.timeline.entries[:position])
        if new := sorted(self._states(stage.timeline.entries[position:]) - known):
            raise Alarm(f"A day later, {pod} turning unready brings what neither brings alone", new)

    def _states(self, entries: list[Entry]) -> set[str]:
        own = {each.uid for each in self.stage.survey.own()}
        states = set()
        for entry in entries:
            if isinstance(entry, Version) and entry.uid in own:
                for name, value in state_of(entry, with_reasons=True).items():
                    states.add(f"{entry.title} {name}: {value}")
        return states


@contextlib.contextmanager
def _unless_it_goes() -> Iterator[None]:
    """A controller may delete or stop a pod as soon as it turns bad."""
    try:
        yield
    except (Breakdown, ControllerDied, Unsupported):
        raise
    except HarnessError:
        pass
