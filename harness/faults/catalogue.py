"""Each kind of fault by its name, and the reading of a fault's text."""

from harness.errors import HarnessError
from harness.faults import steps
from harness.faults.kinds import children, edits, inputs, pods, requests, restarts, subjects
from harness.faults.outline import Outline
from harness.faults.script import Act, Expect, Kind, Script, do
from harness.faults.spec import FaultSpec, split_outside_json
from harness.faults.world import World
from harness.oracle import health
from harness.oracle.comparison import Comparison


class Sequence(Kind):
    """Several inputs and faults in a row, which must lead where the same inputs do with no fault.

    Faults on requests alone are in force from the start of the test. With other steps, all begin at its end.
    """

    name = "sequence"
    example = "fail create pods #1; edit spec.replicas=2 Website/shop"
    group = ""
    inputs = ("edit", "recreate", "neighbour")
    faults = ("crash_after", "lose_reply", "fail", "miss_events", "delay_watch", "evict_pod", "unready_pod")

    def parse(self, text: str, rest: str) -> FaultSpec:
        parts = tuple(parse(part) for part in split_outside_json(rest, ";"))
        for part in parts:
            if part.kind not in (*self.inputs, *self.faults):
                allowed = ", ".join([*self.inputs, *self.faults])
                raise HarnessError(f"{text!r}: a sequence can't have {part.kind}. Its steps are {allowed}.")
        return FaultSpec(self.name, parts=parts)

    def script(self, spec: FaultSpec, outline: Outline) -> Script:
        acts: list[Act] = []
        reference = [do(_as_the_test_left_them), *inputs.A_NEW_OBJECT]
        for part in spec.parts:
            acts += self._acts(part)
            if part.kind in self.inputs:
                reference += [do(steps.rest), *self._acts(part)]
        spares_the_process = all(part.kind != "miss_events" for part in spec.parts)
        if all(part.kind in API_KINDS for part in spec.parts):
            ending = requests.AS_THE_CLEAN_RUNS
            return Script(tuple(acts), rest_of_test="must pass", ending=ending, spares_the_process=spares_the_process)
        signs = frozenset({health.UNHEALTHY} if any(part.kind.endswith("_pod") for part in spec.parts) else ())
        story = "It ends otherwise than the same inputs do with no fault"
        expect = Expect(Comparison("ending", story, "with no fault it has", "parts", declined_by=signs), "reference")
        return Script(
            steps=(*acts, expect),
            reference=tuple(reference),
            spares_the_process=spares_the_process,
            makes_up_a_spec=True,
        )

    def _acts(self, part: FaultSpec) -> list[Act]:
        kind = KINDS[part.kind]
        if isinstance(kind, requests.OnARequest):
            return [do(kind.arm, part)]
        if isinstance(kind, pods.OnAPod):
            return [*kind.acts(part.target), do(steps.rest)]
        if part.kind == "edit":
            return [do(edits.edit, part.target, edits.groups_in(part.action)[-1]), do(steps.rest)]
        return [do(inputs.recreate if part.kind == "recreate" else subjects.add_neighbour, part.target), do(steps.rest)]


_CLASSES: list[type[Kind]] = [
    *(requests.CrashAfterWrite, requests.LostReply, requests.FailedRequest, requests.LostRace),
    *(requests.MissedEvents, requests.DelayedWatch),
    *(pods.FailPod, pods.UnreadyPod, pods.EvictPod, pods.CutOffPod, pods.Age),
    *(children.DeleteChild, children.DeleteJob, children.EditChild, children.RestartChild),
    *(restarts.Upgrade, restarts.Rewind),
    *(inputs.Recreate, inputs.Skip, inputs.Fresh, inputs.Undo),
    *(inputs.SlowRollout, inputs.EditUnready, inputs.EditMidway, inputs.Rotate, inputs.ComeLate),
    *(subjects.Foreground, subjects.Rename, subjects.Neighbour, subjects.LateBinding),
    *(edits.EditFields, Sequence),
]
KINDS = {each.name: each() for each in _CLASSES}
API_KINDS = tuple(name for name, kind in KINDS.items() if kind.group == "api")
WORLD_KINDS = tuple(name for name, kind in KINDS.items() if kind.group == "world")
EDIT, SEQUENCE = edits.EditFields.name, Sequence.name


def parse(text: str) -> FaultSpec:
    name, *rest = text.split(maxsplit=1) or [""]
    if name not in KINDS:
        raise HarnessError(
            f'{text!r}: there is no fault {name!r}. Write one such as "crash_after create pods #2" or '
            f'"evict_pod web-* #2". The kinds are {", ".join(KINDS)}.'
        )
    last = text.split()[-1]
    if last.startswith("#") and not last.strip("#0"):
        raise HarnessError(f"{text!r}: the count starts at #1.")
    return KINDS[name].parse(text, "".join(rest))


def script_of(spec: FaultSpec, outline: Outline) -> Script:
    return KINDS[spec.kind].script(spec, outline)


def is_beginning(words: object) -> bool:
    """Whether some fault could begin so: "conflict", "fail create" or "fail create pods"."""
    name, *rest = (words.split() if isinstance(words, str) else []) or [""]
    if name in API_KINDS and rest:
        return rest[0] in KINDS[name].actions and len(rest) <= (4 if rest[2:3] == ["to"] else 3)
    return name in KINDS


def _as_the_test_left_them(world: World) -> None:
    world.manifests = world.objects.manifests(world.checkpoints[-1])
