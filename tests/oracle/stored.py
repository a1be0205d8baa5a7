"""The corpus as files: for each table of corpus/cases.toml, its clean runs and its cases' runs as compressed JSON.

Only what the runs saw is kept. How a case is compared comes from its fault's code, so a change there is scored
too. What a test's own assertions and the general checks found is left out: an alarm must come from the comparison.
"""

import json
import lzma
import tomllib
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from harness.faults import catalogue
from harness.faults.outline import Checkpoint, Outline, Patch
from harness.faults.script import Expect
from harness.oracle.comparison import Observation
from harness.oracle.snapshot import Recorded, Snapshot, UserRules
from harness.search.runs import Attempt, References, Run, judge

FORMAT = 1
FOLDER = Path(__file__).with_name("corpus")
TABLES = tomllib.loads((FOLDER / "cases.toml").read_text())

_MOMENTS = ("found", "before", "previous", "at_the_look")


@dataclass
class Case:
    """The runs of one fault, of which the last decides, and their references."""

    fault: str
    references: References

    @property
    def judgement(self):
        attempt = Attempt(catalogue.script_of(catalogue.parse(self.fault), self.references.outline), self.fault)
        return judge(attempt, self.references.earlier[-1], self.references)


def file_of(name):
    return FOLDER / f"{name}.json.xz"


def write(name, cases):
    snapshots = {}  # each one's number, by its text, since most are used several times

    def number_of(snapshot):
        return snapshot and snapshots.setdefault(json.dumps(asdict(snapshot)), len(snapshots))

    def as_json(run):
        observations = []
        for _, seen in run.observations:
            names = {"of": seen.comparison.of, "of_in_reference": seen.comparison.of_in_reference}
            observations.append({"names": names} | {each: number_of(getattr(seen, each)) for each in _MOMENTS})
        return {
            "texts": {"not_reached": run.not_reached, "declined": run.declined, "remark": run.remark},
            "observations": observations,
            "reference": number_of(run.reference),
            "endings": [(moment, number_of(each)) for moment, each in run.endings.items()],
        }

    stored = {"format": FORMAT, "outline": asdict(cases[0].references.outline), "cases": {}}
    for case in cases:
        runs = {part: list(map(as_json, getattr(case.references, part))) for part in ("clean", "controls", "earlier")}
        stored["cases"][case.fault] = runs
    stored["snapshots"] = list(map(json.loads, snapshots))
    file_of(name).write_bytes(lzma.compress(json.dumps(stored, default=sorted).encode()))


def read(name):
    """The cases, by their faults."""
    stored = json.loads(lzma.decompress(file_of(name).read_bytes()))
    assert stored["format"] == FORMAT, "record it anew with `make corpus`"
    snapshots = {number: _snapshot(each) for number, each in enumerate(stored["snapshots"])}
    outline = _outline(stored["outline"])
    cases = {}
    for fault, parts in stored["cases"].items():
        steps = [
            each for each in catalogue.script_of(catalogue.parse(fault), outline).steps if isinstance(each, Expect)
        ]
        runs = {part: tuple(_run(each, steps, snapshots, outline) for each in parts[part]) for part in parts}
        cases[fault] = Case(fault, References(**runs))
    return cases


def _run(stored, steps, snapshots, outline):
    observations = []
    for step, seen in zip(steps, stored["observations"], strict=False):  # a run may end early
        moments = {each: snapshots.get(seen[each]) for each in _MOMENTS}
        observations.append((step, Observation(replace(step.comparison, **seen["names"]), **moments)))
    return Run(
        has_passed=True,
        observations=tuple(observations),
        reference=snapshots.get(stored["reference"]),
        endings={moment: snapshots[number] for moment, number in stored["endings"]},
        outline=outline,
        **stored["texts"],
    )


def _snapshot(stored):
    objects = tuple(Recorded(**_with_tuples(each)) for each in stored["objects"])
    return Snapshot(**_with_tuples(stored) | {"objects": objects, "rules": UserRules(**_with_tuples(stored["rules"]))})


def _outline(stored):
    checkpoints = []
    for each in stored["checkpoints"]:
        edits = tuple(tuple(Patch(**change) for change in edit) for edit in each["next_edits"])
        checkpoints.append(Checkpoint(**_with_tuples(each) | {"next_edits": edits}))
    return Outline(**_with_tuples(stored) | {"checkpoints": tuple(checkpoints)})


def _with_tuples(fields):
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
