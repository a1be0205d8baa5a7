"""The tests of a sample, as Python source in public names. Each but the first goes on to edit or delete it."""

import json
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.api.client import Object
from harness.project.objects import name_of
from harness.search.edits import PlannedEdit
from harness.search.samples import OWN_NAMESPACE
from harness.search.trying import FINISHING_JOBS, Sample, Story

_WIDTH = 110
_INDENT = "    "
_IMPORTS = {
    "Path(__file__)": "from pathlib import Path\n\n",
    "pytest.": "import pytest\n\n",
    " harness.": "import harness\n",
}


@dataclass(frozen=True)
class SampleTest:
    """Makes a sample and lets it come to rest. Then it may edit it, or delete it."""

    name: str
    sample: Sample
    story: Story | None = None
    deletes: bool = False
    serves_edits: bool = False  # it makes what edits name, and is there only for those edits

    @property
    def is_shortest(self) -> bool:
        return not (self.story or self.deletes or self.serves_edits)

    @property
    def edits(self) -> Sequence[PlannedEdit]:
        return self.sample.naming_edits if self.serves_edits else self.sample.edits if self.is_shortest else ()

    def source(self, folder: Path, markers: Iterable[str] = ()) -> str:
        """For a file in this folder."""
        sample = self.sample
        settle = f"expect(controller).to_settle({'' if sample.quiet == 1 else f'quiet={sample.quiet:g}'})"
        lines = ['kube.pods().will_answer("")  # each exec succeeds, with no output'] * sample.answers_any_exec
        lines += [FINISHING_JOBS] * sample.finishes_jobs
        for companion in (*sample.candidate.companions, *sample.named_by_edits * self.serves_edits):
            lines.append(f"kube.apply({companion.source(folder) or literal(companion.content, 1)})")
        goes_on = self.story or self.deletes
        is_used = sample.healthy_status or goes_on
        lines.append(_call("sample = kube.apply" if is_used else "kube.apply", sample.candidate.main))
        if sample.last_child:
            kind, name, namespace = sample.last_child
            where = f', namespace="{namespace}"' if namespace else ""
            child = f"kube.get({json.dumps(kind)}, {json.dumps(name)}{where})"
            lines.append(f"expect({child}).to_match({json.dumps({'metadata': {'name': name}})})")
        if sample.healthy_status:
            lines.append(_call("expect(sample).to_match", sample.healthy_status))
        if goes_on or not (sample.healthy_status or sample.last_child):
            lines.append(settle)
        for patch in self.story.patches if self.story else ():
            lines += ["", _call("sample.patch", patch), settle]
        if self.deletes:
            lines += ["", "sample.delete()", "expect(sample).to_be_gone()", settle]
        decorators = "".join(f"@pytest.mark.{each}\n" for each in markers)
        return f"{decorators}def {self.name}(kube, controller):\n{textwrap.indent(chr(10).join(lines), _INDENT)}\n"


def tests_of(samples: Sequence[Sample]) -> list[SampleTest]:
    """Only the first sample of a kind gets more than one. They are learnt in this order, the main sample's first."""
    of_each: list[list[SampleTest]] = []
    names, kinds = set[str](), set[tuple[str, str]]()
    for sample in samples:
        main = sample.candidate.main
        name = f"test_{identifier(main['kind'])}_{identifier(name_of(main))[:30]}"
        while name in names:
            name = f"{name}_{len(names)}"
        names.add(name)
        tests = {name: SampleTest(name, sample)}
        if sample.is_lively and sample.candidate.kind not in kinds:
            kinds.add(sample.candidate.kind)
            for story in sample.stories:
                tests[story.name] = SampleTest(f"{name}_{identifier(story.name)}", sample, story)
            if sample.naming_edits:
                tests["named"] = SampleTest(f"{name}_with_what_edits_name", sample, serves_edits=True)
            if sample.health.is_healthy:
                tests["deleted"] = SampleTest(f"{name}_is_deleted", sample, deletes=True)
        of_each.append(list(tests.values()))
    main_tests, *others = of_each
    shortest, longer = [each[0] for each in others], [test for each in others for test in each[1:]]
    return [*main_tests[:2], *shortest[:1], *main_tests[2:], *shortest[1:], *longer]


def module(about: str, tests: Iterable[str]) -> str:
    """Whatever a controller has logged stays text in the docstring."""
    text = about.replace("\\", "\\\\").replace('"', '\\"' if '"""' in about else '"')
    text = "".join(each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in text)
    body = "\n\n".join(tests)
    imports = "".join(line for sign, line in _IMPORTS.items() if sign in body.replace("(harness.", " harness."))
    return f'"""{text}\n"""\n\n{imports}from harness import expect\n\n\n{body}'


def identifier(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_")


def literal(value: object, depth: int = 0) -> str:
    """As Python source, on one line where it fits."""
    if isinstance(value, dict):
        opening, closing = "{}"
        parts = [f"{literal(key)}: {literal(part, depth + 1)}" for key, part in value.items()]
    elif isinstance(value, list):
        opening, closing = "[]"
        parts = [literal(item, depth + 1) for item in value]
    elif value == OWN_NAMESPACE:
        return "kube.namespace"
    elif isinstance(value, str) and OWN_NAMESPACE in value:
        return " + kube.namespace + ".join(map(literal, value.split(OWN_NAMESPACE)))
    else:
        return json.dumps(value) if isinstance(value, str) and value.isascii() and '"' not in value else repr(value)
    line = f"{opening}{', '.join(parts)}{closing}"
    if "\n" not in line and len(_INDENT) * depth + len(line) <= _WIDTH - 20:
        return line
    return f"{opening}\n" + "".join(textwrap.indent(f"{part},\n", _INDENT) for part in parts) + closing


def _call(function: str, content: Object) -> str:
    return f"{function}({literal(content, 1)})"
