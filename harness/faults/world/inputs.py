"""The test's inputs, played in another way. A controller that acts on the state and not on the way there ends alike."""

import contextlib
import dataclasses
import itertools
import json
from collections.abc import Callable, Iterator

from harness.api.calls import Address
from harness.api.client import ApiError, Object
from harness.api.discovery import CRDS, NAMESPACES, PODS
from harness.faults.base import Alarm, NotReached
from harness.faults.catalogue import END, FaultSpec
from harness.faults.world.stage import Checkpoint, Stage
from harness.faults.world.strike import Strike, first_and_last
from harness.faults.world.survey import state_of
from harness.host import loop
from harness.nodes.protocol import PodRule
from harness.timeline.entries import Version, Write

__tracebackhide__ = True

# A controller that won't carry out a spec may go on trying, and need not say that it has caught up with it.
IDLE_AFTER_A_REFUSAL = frozenset({"accepted", "quiet", "generation", "kept"})
_CONTAINERS = [(each.group, each.plural) for each in (NAMESPACES, CRDS)]


class Replaying(Strike):
    """Deletes the test's objects, and makes them again by sending the test's own requests once more."""

    def _delete(self, objects: list[Version]) -> None:
        """One at a time and newest first, since a finalizer may need the older ones."""
        stage = self.stage
        for each in reversed(objects):
            stage.tell(f"delete {each.title}")
            stage.recording.api.delete(each.path, each.uid, propagationPolicy="Background")

            def has_gone(version: Version = each) -> bool:
                latest = stage.timeline.find(version.uid, version.resource)
                return not latest or latest.deleted

            if not stage.timeline.wait(has_gone, stage.recovery):
                raise NotReached(f"{each.title} did not go when it was deleted")

    def _send(self, writes: list[Write], uids: dict[str, str]) -> None:
        """`uids` gains the new UID of each object by its old one, which later requests may name."""
        for write in writes:
            if not write.sent or (write.creates and write.address[:2] in _CONTAINERS):
                continue
            body = write.sent.body
            for old, new in uids.items():
                body = body.replace(old.encode(), new.encode())
            self.stage.tell(f"again: {write.verb} {write.resource} {write.name}")
            try:
                _, reply = loop.run(
                    self.stage.recording.api.send(dataclasses.replace(write.sent, body=_unguarded(body)))
                )
            except ApiError as error:
                raise NotReached(f"an input could not be made again: {error}") from None
            if write.creates:
                uids[write.uid] = json.loads(reply)["metadata"]["uid"]

    def _require_alike(self, problems: Callable[[], list[str]], told: set[str], headline: str) -> None:
        """`told` is what the controller said of the edits. If it says less of the new objects, it had refused one."""
        found = self.stage.until_right(problems)
        says_now = said(self.stage.survey.own())
        if found and says_now and told - says_now:
            self.remark = f"The controller had refused an edit, and said so: {min(told - says_now)}"
        elif found:
            raise Alarm(headline, found)

    def _told(self) -> set[str]:
        """What the controller says of the test's objects now, and its warnings since the first edit."""
        stage = self.stage
        for write in itertools.chain(*stage.inputs()):
            if _is_edit(stage, write):
                return said(stage.survey.own()) | stage.survey.warnings(stage.timeline.entries.index(write))
        return set()


class Recreate(Replaying):
    @classmethod
    def openings(cls, kind: str, stage: Stage) -> Iterator[FaultSpec]:
        places = [pause for pause in stage.pauses() if pause.subjects and stage.can_replay(pause)]
        for pause in first_and_last(places):
            for role in pause.subjects:
                yield FaultSpec(kind, target=role, nth=pause.number)
                if role not in pause.held:  # it could not go without the controller's seeing it
                    yield FaultSpec(kind, "unseen", role, pause.number)

    def strike(self) -> None:
        stage = self.stage
        before = stage.at_rest()
        told = self._told()
        old = self._target(stage.survey.subjects())
        writes = _life_of(old.address, stage.inputs())
        if self.spec.action == "unseen":
            with stage.unseen():
                self._delete([old])
                self._send(writes, {})
        else:
            self._delete([old])
            with stage.unseen() if len(writes) > 1 else contextlib.nullcontext():
                self._send(writes, {})

        def problems() -> list[str]:
            now = stage.survey.picture()
            return stage.differences(before, now) + before.other_states(now)

        headline = f"{old.title} was deleted and made again, and does not reach the state of the old one"
        self._require_alike(problems, told, headline)


class Fresh(Replaying):
    @classmethod
    def openings(cls, kind: str, stage: Stage) -> Iterator[FaultSpec]:
        for pause in reversed(stage.pauses()):
            if pause.subjects and len(stage.inputs(pause)) > 1 and stage.can_replay(pause):
                yield FaultSpec(kind, nth=pause.number)

    def strike(self) -> None:
        stage = self.stage
        before = stage.at_rest()
        told = self._told()
        own, inputs = stage.survey.own(), stage.inputs()
        self._delete(own)
        stage.rest()
        uids: dict[str, str] = {}
        with stage.unseen():
            for each in own:
                self._send(_life_of(each.address, inputs), uids)
        self._require_alike(
            lambda: stage.differences(before, stage.survey.picture()),
            told,
            "The edits led to other children than their last version does by itself",
        )


class Skip(Replaying):
    """The controller misses the state between the last two inputs before the checkpoint."""

    @classmethod
    def openings(cls, kind: str, stage: Stage) -> Iterator[FaultSpec]:
        counts = set()
        for pause in stage.pauses():
            count = len(stage.inputs(pause))
            if count > 1 and count not in counts and stage.can_replay(pause):
                counts.add(count)
                yield FaultSpec(kind, nth=pause.number)

    def strike(self) -> None:
        stage = self.stage
        before = stage.at_rest()
        told = self._told()
        inputs = stage.inputs()
        if len(inputs) < 2:
            raise NotReached("this run had made fewer than two inputs at that point")
        self._delete(stage.survey.own())
        uids: dict[str, str] = {}
        for writes in inputs[:-2]:
            stage.rest()
            self._send(writes, uids)
        stage.rest()
        with stage.unseen():
            self._send(inputs[-2] + inputs[-1], uids)
        self._require_alike(
            lambda: stage.differences(before, stage.survey.picture()),
            told,
            "It ends differently when it doesn't see the state between two inputs",
        )


class Undo(Strike):
    """The test's next edit after the checkpoint turns out bad, since no new pod gets Ready, and is taken back."""

    _rule: PodRule | None = None

    @classmethod
    def openings(cls, kind: str, stage: Stage) -> Iterator[FaultSpec]:
        for pause in stage.pauses():
            following = stage.inputs()[len(stage.inputs(pause)) :]
            is_next = following and _comes_next(stage, pause, following[0][0])
            if is_next and pause.subjects and all(_is_edit(stage, write) for write in following[0]):
                yield FaultSpec(kind, nth=pause.number)

    def at_checkpoint(self, number: int) -> None:
        stage = self.stage
        if number == self.spec.nth != END:
            with stage.acting("new pods will not turn Ready"):
                self._before = stage.at_rest()
                self._inputs_before = len(stage.inputs())
                self._originals = {each.uid: each for each in stage.survey.own()}
                self._pods_before = stage.timeline.live(PODS)
                old = {pod.uid for pod in self._pods_before}
                self._rule = PodRule(
                    "stay unready", lambda pod: pod.uid not in old and pod.namespace in stage.timeline.scope
                )
                stage.supervisor.cluster.nodes.add_rule(self._rule)
        elif self._is_due():
            self._carry_out(is_at_end=number == END)

    def while_waiting(self) -> None:
        if self._is_due():
            self._carry_out(is_at_end=False)

    def strike(self) -> None:
        stage, nodes = self.stage, self.stage.supervisor.cluster.nodes
        assert self._rule
        stage.rest()
        told = said(stage.survey.own()) | said(list(self._originals.values()))
        position = len(stage.timeline.entries)
        nodes.remove_rule(self._rule)
        if not stage.is_calm:
            raise NotReached("the controller was down or under the test's own fault after the edit")
        self._free_pods_of_old_templates()
        for write in {each.uid: each for each in stage.inputs()[self._inputs_before]}.values():
            if write.uid in self._originals and not self._take_back(self._originals[write.uid]):
                return

        def problems() -> list[str]:
            now = stage.survey.picture()
            return stage.differences(self._before, now) + self._before.other_states(now)

        found = stage.until_right(problems)
        refusals = (said(stage.survey.own()) - told) | stage.survey.warnings(position)
        if found and refusals:
            self.remark = f"The controller refused to go back, and said so: {min(refusals)}"
            self.idle_checks = IDLE_AFTER_A_REFUSAL
        elif found:
            raise Alarm("A bad edit was taken back, and things do not return to how they were", found)

    def _is_due(self) -> bool:
        return (
            bool(self._rule)
            and not self._has_struck
            and not self.remark
            and len(self.stage.inputs()) > self._inputs_before
        )

    def _free_pods_of_old_templates(self) -> None:
        """It is the edit that is bad. A pod that is just like one from before it would have been Ready."""
        assert self._rule
        templates = [_template(pod) for pod in self._pods_before]
        for pod in self.stage.timeline.live(PODS):
            if pod.uid in self._rule.taken and not pod.is_going and pod.object["spec"].get("nodeName"):
                self.stage.supervisor.cluster.nodes.set_ready(pod.object, _template(pod) in templates)

    def _take_back(self, original: Version) -> bool:
        stage = self.stage
        latest = stage.timeline.find(original.uid, original.resource) or original
        stage.tell(f"take back the edit of {original.title}")
        try:
            stage.recording.api.call("PATCH", original.path, reverse_patch(_editable(latest), _editable(original)))
        except ApiError as error:
            self.remark = f"The server refused to take the edit back: {error}"
            return False
        return True


def reverse_patch(now: Object, then: Object) -> Object:
    """The merge patch that leads from one to the other."""
    patch: Object = dict.fromkeys(now.keys() - then.keys())
    for key, value in then.items():
        if isinstance(value, dict) and isinstance(now.get(key), dict):
            if nested := reverse_patch(now[key], value):
                patch[key] = nested
        elif now.get(key) != value:
            patch[key] = value
    return patch


def said(versions: list[Version]) -> set[str]:
    """The conditions of objects, with their reasons."""
    words = set()
    for version in versions:
        for name, value in state_of(version, with_reasons=True).items():
            words.add(f"{version.resource.kind} {name} {value}")
    return words


def _life_of(address: Address, inputs: list[list[Write]]) -> list[Write]:
    """The writes to an object, from the last that created it."""
    life: list[Write] = []
    for write in itertools.chain(*inputs):
        if write.address == address:
            life = [write] if write.creates else [*life, write]
    return life


def _is_edit(stage: Stage, write: Write) -> bool:
    is_own = any(creation.uid == write.uid for creation in stage.timeline.provenance.creations(write.actor))
    return is_own and not write.creates and write.verb in ("update", "patch") and write.subresource in ("", "scale")


def _comes_next(stage: Stage, pause: Checkpoint, write: Write) -> bool:
    following = stage.checkpoints[stage.checkpoints.index(pause) + 1]
    return write in stage.timeline.entries[pause.position : following.position]


def _editable(version: Version) -> Object:
    """What a test may have edited. Annotations are left as they are, since controllers keep their own state there."""
    content = version.object
    content.pop("status", None)
    content["metadata"] = {"labels": version.labels}
    return content


def _template(pod: Version) -> object:
    containers = [
        {key: value for key, value in each.items() if key != "volumeMounts"}
        for each in pod.object["spec"]["containers"]
    ]
    labels = {key: value for key, value in pod.labels.items() if "index" not in key and "pod-name" not in key}
    return containers, labels


def _unguarded(body: bytes) -> bytes:
    """Without the resourceVersion that guarded a write, which belongs to the object's former life."""
    with contextlib.suppress(ValueError, AttributeError, KeyError, TypeError):
        content = json.loads(body)
        del content["metadata"]["resourceVersion"]
        return json.dumps(content).encode()
    return body
