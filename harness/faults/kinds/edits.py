"""Fields of one of the test's objects get other values.

No test says what should follow, so the controller is its own measure. The edit must lead where a new object with that
spec does, and taking it back must lead back.
"""

import json
import re
from collections.abc import Callable

from harness.api.client import Object
from harness.errors import HarnessError
from harness.faults import steps
from harness.faults.edit import Edit, path_text
from harness.faults.kinds.inputs import A_NEW_OBJECT, as_a_new_object, taken_back
from harness.faults.objects import editable, merge_patch
from harness.faults.outline import NotReached, Outline
from harness.faults.script import Expect, Kind, Look, Script, Step, do
from harness.faults.spec import END, FaultSpec, split_outside_json
from harness.faults.world import Declined, World

__tracebackhide__ = True

AND, THEN = " and ", " then "

_FORM = re.compile(r"(?P<action>.+?) +(?P<target>[A-Z]\w*/[^\s\"]+)(?: +#(?P<nth>[0-9]{1,9}))?", re.DOTALL)
_LONGEST_VALUE = 80


class EditFields(Kind):
    """Edits that are joined by "and" are made at once. What comes before a "then" only sets the scene."""

    name = "edit"
    example = "spec.replicas=0 Website/shop"
    group = ""  # only `explore` plans these, since they come from a schema and not from a clean run

    def parse(self, text: str, rest: str) -> FaultSpec:
        found = _FORM.fullmatch(rest.strip())
        if not found:
            raise HarnessError(f'{text!r} is not in the form of "{self.name} {self.example}".')
        action = THEN.join(AND.join(map(str, group)) for group in groups_in(found["action"]))
        return FaultSpec(self.name, action, found["target"], int(found["nth"] or END))

    def script(self, spec: FaultSpec, outline: Outline) -> Script:
        *earlier, edits = groups_in(spec.action)
        acts: list[Step] = []
        for group in earlier:
            acts += [do(edit, spec.target, group), Look()]
        story = f"In {spec.target}, {in_words(edits)}"
        acts += [do(edit, spec.target, edits), Expect(as_a_new_object(story), "reference")]
        acts += [do(_take_back, spec.target), taken_back(story)]
        return Script(checkpoint=spec.nth, steps=tuple(acts), reference=A_NEW_OBJECT, makes_up_a_spec=True)


def groups_in(action: str) -> list[list[Edit]]:
    groups = []
    for group in split_outside_json(action, THEN):
        groups.append([Edit.parse(text) for text in split_outside_json(group, AND)])
    return groups


def in_words(edits: list[Edit]) -> str:
    first = edits[0]
    value = json.dumps(first.value, ensure_ascii=False)
    value = value if len(value) <= _LONGEST_VALUE else f"{value[:_LONGEST_VALUE]}…"
    words = f"{path_text(first.path)} was {'removed' if first.value is None else f'set to {value}'}"
    return words + (f", with {len(edits) - 1} more edits" if edits[1:] else "")


def edit(world: World, role: str, edits: list[Edit]) -> None:
    """Of several, those that the server refuses are dropped. What is made next gets the edited spec too."""
    subject = world.find(role, world.objects.own())
    original = editable(subject.object)

    def patch(wanted: Object, **query: str) -> Object:
        return steps.send(world, "PATCH", subject.path, merge_patch(original, wanted), **query)

    def create(wanted: Object, **query: str) -> Object:
        """The server validates an object before it looks at the name, so another is given."""
        manifest = steps.copy_of(subject, world.manifests, name=f"{subject.name[:-1]}0")
        return steps.create(world, _with_spec(manifest, wanted), **query).object

    world.tell(f"in {subject.title}, {in_words(edits)}")
    wanted, dropped = _accepted(original, edits, patch)
    # A field that can't be changed can still be set from the start, and the controller must bear that.
    stored = editable(patch(wanted)) if len(dropped) < len(edits) else _accepted(original, edits, create)[0]
    world.dropped_edits |= dropped
    world.manifests[subject.address] = _with_spec(steps.copy_of(subject, world.manifests), stored)
    if len(dropped) == len(edits):
        raise Declined(dropped[str(edits[0])], is_reference_worth_making=stored != original)


def _accepted(original: Object, edits: list[Edit], write: Callable[..., Object]) -> tuple[Object, dict[str, str]]:
    """The object with each edit that the server takes in a dry run, and why it doesn't take the others."""

    def with_edits(content: Object, some: list[Edit]) -> Object:
        for each in some:
            try:
                content = each.applied_to(content)
            except LookupError:
                raise NotReached(f"the object has no place for {each}") from None
        write(content, dryRun="All")
        return content

    try:
        return with_edits(original, edits), {}
    except Declined as refusal:
        if len(edits) == 1:
            return original, {str(edits[0]): str(refusal)}
    content, dropped = original, {}
    for each in edits:
        try:
            content = with_edits(content, [each])
        except Declined as refusal:
            dropped[str(each)] = str(refusal)
    return content, dropped


def _with_spec(manifest: Object, spec: Object) -> Object:
    return {key: manifest[key] for key in ("apiVersion", "kind", "metadata")} | spec


def _take_back(world: World, role: str) -> None:
    subject = world.find(role, world.objects.own())
    world.tell(f"take back the edit of {subject.title}")
    patch = merge_patch(editable(subject.object), editable(world.originals[role].object))
    steps.send(world, "PATCH", subject.path, patch)
