"""The tests of a sample, as Python source in public names. Each is one step longer than the one that only makes it."""

import json
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from harness.api.client import Object
from harness.explore.visit import Specimen
from harness.project.objects import name_of
from harness.search.samples import OWN_NAMESPACE

_WIDTH = 110
_INDENT = "    "
_HEADING = "import pytest\n\nfrom harness import expect\n"


@dataclass(frozen=True)
class Script:
    """Makes a sample and lets it come to rest. Then it may edit it, or delete it."""

    name: str
    subject: Specimen
    patch: Object | None = None
    deletes: bool = False

    @property
    def is_shortest(self) -> bool:
        return not self.patch and not self.deletes

    @property
    def waits(self) -> int:
        """The number of checkpoints that it passes while the sample is made."""
        return 1 + bool(self.subject.last_child)

    def source(self, markers: Iterable[str] = ()) -> str:
        subject, candidate = self.subject, self.subject.candidate
        settle = f"expect(controller).to_settle({'' if subject.quiet == 1 else f'quiet={subject.quiet:g}'})"
        lines = ['kube.pods().will_answer("")  # each exec succeeds, with no output'] * subject.answers_any_exec
        lines += [_call("kube.apply", each.content) for each in candidate.companions]
        lines.append(_call("kube.apply" if self.is_shortest else "sample = kube.apply", candidate.main))
        if subject.last_child:
            kind, name, namespace = subject.last_child
            where = f', namespace="{namespace}"' if namespace else ""
            child = f"kube.get({json.dumps(kind)}, {json.dumps(name)}{where})"
            lines.append(f"expect({child}).to_match({json.dumps({'metadata': {'name': name}})})")
        lines.append(settle)
        if self.patch:
            lines += ["", _call("sample.patch", self.patch), settle]
        if self.deletes:
            lines += ["", "sample.delete()", "expect(sample).to_be_gone()", settle]
        decorators = "".join(f"@pytest.mark.{each}\n" for each in markers)
        return f"{decorators}def {self.name}(kube, controller):\n{textwrap.indent(chr(10).join(lines), _INDENT)}\n"

    def waivers(self, but_for: str = "") -> list[str]:
        failing = [check for check in self.subject.failures if check and check != but_for]
        return [f'harness_waive("{check}", reason="it fails on this sample alone")' for check in failing]


def scripts_of(subjects: Sequence[Specimen]) -> list[Script]:
    """The shortest tests of all samples come first. A sample that the controller can't bear gets only that one."""
    shortest, longer, names = [], [], set[str]()
    for subject in subjects:
        main = subject.candidate.main
        stem = name = f"test_{identifier(main['kind'])}_{identifier(name_of(main))[:30]}"
        while name in names:
            name = f"{stem}_{len(names)}" if name == stem else f"{name}_"
        names.add(name)
        shortest.append(Script(name, subject))
        if subject.is_served and not subject.is_fatal:
            for field, patch in subject.stories.items():
                longer.append(Script(f"{name}_with_new_{identifier(field)}", subject, patch=patch))
            if "clean" not in subject.failures:
                longer.append(Script(f"{name}_is_deleted", subject, deletes=True))
    return [*shortest, *longer]


def module(about: str, tests: Iterable[str]) -> str:
    text = about.replace("\\", "\\\\").replace('"""', '\\"\\"\\"')
    body = "\n\n".join(tests)
    heading = _HEADING if "pytest." in body else _HEADING.partition("\n\n")[2]
    return f'"""{text}\n"""\n\n{heading}\n\n{body}'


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
