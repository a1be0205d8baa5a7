"""One field of the test's object gets another value. No test says what should follow, so the controller is its own
measure: the edit must lead where a new object with that spec does, and taking it back must lead back.

Most edits pass, so the first round is hasty. Only a difference is looked at again, with time and with a control.
"""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import ClassVar

from harness.api.client import ApiError, Object
from harness.errors import ControllerDied
from harness.faults import edit_signs
from harness.faults.base import Alarm, NotReached
from harness.faults.catalogue import FaultSpec
from harness.faults.edit import CHANGED, DECLINED, NO_EFFECT, NOT_EDITED, REFUSED, Edit
from harness.faults.edit_signs import Resting
from harness.faults.world.inputs import IDLE_AFTER_A_REFUSAL, reverse_patch
from harness.faults.world.stage import Stage
from harness.faults.world.strike import Strike
from harness.timeline.entries import Version

__tracebackhide__ = True


class _Inconclusive(Exception):
    """The case ends here with no alarm. The text says why."""


class EditField(Strike):
    spares_the_process: ClassVar[bool] = True
    idle_checks = IDLE_AFTER_A_REFUSAL  # a value that fits the schema may still be one that it can't carry out

    def __init__(self, spec: FaultSpec, stage: Stage) -> None:
        super().__init__(spec, stage)
        if edit_signs.may_keep_things(spec.action):
            self.idle_checks |= {"clean"}

    def strike(self) -> None:
        stage = self.stage
        self._edit = Edit.parse(self.spec.action)
        stage.rest()
        self._object = self._target(stage.survey.own())
        self._title = self._object.title
        self._first = next(each for each in stage.timeline.of(Version) if each.uid == self._object.uid).object
        self._original = editable(self._object.object)
        self._before = edit_signs.resting(stage, self._object, stage.start)
        self._creation_seconds = stage.timeline.now() - self._object_made_at()
        try:
            wanted = self._edit.applied_to(self._original)
        except LookupError:
            raise NotReached(f"{self._title} has no place for {self._edit}") from None
        try:
            self._try(wanted)
        except _Inconclusive as why:
            self.remark = str(why)

    def _try(self, wanted: Object) -> None:
        try:
            edited = self._change(wanted, f"{self._title} was given {self._edit}")
        except ApiError as error:
            self.effect, self.remark = REFUSED, f"The edit was refused: {error}"
            if self._could_be_created(wanted):  # a field that can't be changed can still be set from the start
                self._make_anew(wanted, f"{self._title} was made with {self._edit}")
            return
        wanted = editable(self._latest().object)  # with the defaults that the server has filled in
        self.effect = NO_EFFECT if edited.is_like(self._before) else CHANGED
        if self.effect == CHANGED:
            self._take_back(edited)
        fresh = self._make_anew(wanted, f"{self._title} was made with {self._edit}")
        if edit_signs.differences(self.stage, self._before.picture.asked, fresh.picture.asked):
            self.effect = CHANGED
        if edit_signs.differences(self.stage, fresh.picture.asked, edited.picture.asked):
            self._look_again(wanted, edited, fresh)
        elif self.effect == NO_EFFECT:
            self.remark = "It changes no child and no status"

    def _take_back(self, edited: Resting) -> None:
        stage, position = self.stage, len(self.stage.timeline.entries)
        story = f"{self._title} was given {self._edit}, and that was taken back"
        try:
            now = self._change(self._original, story)
        except ApiError as error:
            self.remark = f"The server refused to take the edit back: {error}"
            return

        def problems() -> list[str]:
            return edit_signs.ways_from(stage, self._before.picture, stage.survey.picture())

        def refusals() -> set[str]:
            return edit_signs.resting(stage, self._latest(), position).complaints - edited.complaints - usual

        usual = self._before.complaints
        if not problems():
            return
        if not now.complaints - edited.complaints - usual:
            with self._watching(story):
                found = stage.until_right(problems)
            if found and not refusals():
                raise self._alarm_of("back", f"{story}. Things do not return to how they were", found)
        if refusals():
            self.remark = f"The controller refused to go back, and said so: {min(refusals())}"

    def _look_again(self, wanted: Object, edited: Resting, fresh: Resting) -> None:
        """Two new objects show what varies by itself. Then the edit is made once more, and gets its time."""
        stage = self.stage
        self._require_carried_out(edited, fresh)
        made_with = f"{self._title} was made with {self._edit}"
        first = self._given_time(made_with, fresh)
        if not edit_signs.differences(stage, first.picture.asked, edited.picture.asked):
            return
        second = self._given_time(made_with, self._make_anew(wanted, made_with))
        varying = edit_signs.varying(first.picture.asked, second.picture.asked)

        def problems() -> list[str]:
            return edit_signs.differences(stage, second.picture.asked, stage.survey.asked(), varying)

        if not edit_signs.differences(stage, second.picture.asked, edited.picture.asked, varying):
            return
        self._require_carried_out(edited, second)
        made_again = f"{self._title} was made again"
        self._given_time(made_again, self._make_anew(self._original, made_again))
        story, position = f"{self._title} was given {self._edit}", len(stage.timeline.entries)
        try:
            self._change(wanted, story)
        except ApiError as error:
            raise _Inconclusive(f"The edit was refused the second time: {error}") from None
        with self._watching(story):
            found = stage.until_right(problems)
        if found:
            self._require_carried_out(edit_signs.resting(stage, self._latest(), position), second)
            raise self._alarm_of("fresh", f"{story}. Its children are not those of a new object with that spec", found)

    def _require_carried_out(self, edited: Resting, fresh: Resting) -> None:
        why = edit_signs.why_not_comparable(self._edit, self._before, edited, fresh)
        if why:
            self.effect = DECLINED
            raise _Inconclusive(why)

    def _change(self, wanted: Object, story: str) -> Resting:
        """It raises ApiError if the server refuses."""
        stage, position = self.stage, len(self.stage.timeline.entries)
        patch = reverse_patch(editable(self._latest().object), wanted)
        stage.tell(story)
        with self._watching(story):
            stage.recording.api.call("PATCH", self._object.path, patch)
            stage.rest()
        return edit_signs.resting(stage, self._latest(), position)

    def _make_anew(self, wanted: Object, story: str) -> Resting:
        stage, old = self.stage, self._object
        with self._watching(f"{self._title} was deleted, in the course of the edit {self._edit}"):
            stage.tell(f"delete {self._title}")
            try:
                stage.recording.api.delete(old.path, old.uid, propagationPolicy="Background")
            except ApiError as error:
                raise _Inconclusive(f"No new object could be made, since the delete was refused: {error}") from None
            if not stage.timeline.wait(lambda: self._latest().deleted, stage.recovery):
                raise _Inconclusive(f"No new object could be made, since {self._title} did not go")
            stage.rest()
        for namesake in stage.timeline.live(old.resource):
            if namesake.address == old.address and stage.timeline.provenance.is_the_controllers(namesake.uid):
                self.cause = f"edit revives {old.resource.kind}"
                raise Alarm(f"{self._title} was deleted, and the controller made it again")
        position = len(stage.timeline.entries)
        stage.tell(story)
        with self._watching(story):
            try:
                made = stage.recording.api.call("POST", old.resource.path(old.namespace), self._manifest(wanted))
            except ApiError as error:
                raise _Inconclusive(f"The server refused a new object with that spec: {error}") from None
            self._object = Version.of(stage.timeline.now(), old.resource, made)
            stage.rest()
        return edit_signs.resting(stage, self._latest(), position)

    def _given_time(self, story: str, so_far: Resting) -> Resting:
        """Quiet is not finished. A new object gets as long as the test's own took to come to rest."""
        timeline = self.stage.timeline
        with self._watching(story):
            timeline.wait(lambda: False, max(0, self._object.at + self._creation_seconds - timeline.now()))
            self.stage.rest()
        return edit_signs.resting(self.stage, self._latest(), so_far.position)

    def _could_be_created(self, wanted: Object) -> bool:
        """The server validates an object before it finds that the name is taken."""
        path = self._object.resource.path(self._object.namespace)
        try:
            self.stage.recording.api.call("POST", path, self._manifest(wanted), dryRun="All")
        except ApiError as error:
            return error.code == 409
        return True

    @contextlib.contextmanager
    def _watching(self, story: str) -> Iterator[None]:
        """A block in which a crash, a panic or a loop is the alarm."""
        stage, position = self.stage, len(self.stage.timeline.entries)
        try:
            yield
        except ControllerDied as death:
            self.cause = f"edit exit {edit_signs.place_of_crash(stage, position) or self._top_field()}"
            raise ControllerDied(f"{story}. {death}") from None
        signs: list[tuple[str, Callable[[], list[str]]]] = [
            ("panics", lambda: edit_signs.panic(stage, position)),
            ("does not stop writing", lambda: edit_signs.loop(stage, position)),
        ]
        for what, look in signs:
            found = look()
            if found:
                self.cause = f"edit {what} {edit_signs.place_of_crash(stage, position) or self._top_field()}"
                raise Alarm(f"{story}. The controller {what}", found)

    def _alarm_of(self, sort: str, headline: str, found: list[str]) -> Alarm:
        """Edits that go wrong in the same field of the same kind of child most likely have one cause."""
        title, _, field = found[0].partition(": ")[0].partition(" ")
        field = re.sub(r"(labels|annotations|selector|nodeSelector)\..*|\[.*?\]", r"\1", field)
        is_left = "expected nothing" in found[0] or "expected 0 objects" in found[0]
        kinds = f"{self._object.resource.kind} {title.partition('/')[0]}"
        self.cause = f"edit {'left' if is_left else sort} {kinds} {field}"
        return Alarm(headline, found)

    def _top_field(self) -> str:
        return ".".join(map(str, [self._object.resource.kind, *self._edit.path[:2]]))

    def _manifest(self, wanted: Object) -> Object:
        meta = self._first["metadata"]
        kept = {key: meta[key] for key in ("name", "namespace", "labels", "annotations") if key in meta}
        return {"apiVersion": self._first["apiVersion"], "kind": self._first["kind"], "metadata": kept, **wanted}

    def _latest(self) -> Version:
        return self.stage.timeline.find(self._object.uid, self._object.resource) or self._object

    def _object_made_at(self) -> float:
        return next(each.at for each in self.stage.timeline.of(Version) if each.uid == self._object.uid)


def editable(content: Object) -> Object:
    return {key: part for key, part in content.items() if key not in NOT_EDITED}
