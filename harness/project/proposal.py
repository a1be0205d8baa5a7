"""What a survey proposes for kube-harness.toml, in that file's own terms, and how it is written there."""

from dataclasses import dataclass, field
from pathlib import Path

from harness.api.client import Object
from harness.api.toml_files import Table, as_toml
from harness.project.building import FOLDER
from harness.project.samples import Example

Entry = str | Table  # of `manifests`

_WIDTH = 120
_COMMENTS = {
    "build": "Runs once before the tests. Here and below, paths start at this file's folder.",
    "manifests": "The CRDs, the roles and the Deployment, which is held at zero replicas.",
    "command": "Starts the controller on this machine, as its ServiceAccount.",
    "omit": "Objects that can't work on a test cluster.",
    "as_pod": "The process gets its Deployment's args and volumes, and a pod's credentials.",
    "files": "Files that its image would have, and the project's own.",
}
_MORE = """\
# `kube-harness explore` finds samples by itself, and says what to add below if one doesn't get healthy.
# samples = [{sample}]
"""


@dataclass
class Proposal:
    """One way to install and run a project's controller."""

    summary: str
    manifests: list[Entry] = field(default_factory=list)
    objects: list[Object] = field(default_factory=list)  # as they will be installed
    builds: list[str] = field(default_factory=list)  # shell scripts
    arguments: Table = field(default_factory=dict)  # the other keys of the release
    watches: bool = False  # its code has watches, so a test may insist on one
    samples: list[Example] = field(default_factory=list)  # the likeliest to work alone is first
    suites: list[Path] = field(default_factory=list)  # of Chainsaw and KUTTL
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # why it may be the wrong way
    obstacles: list[str] = field(default_factory=list)  # what must be mended before the controller can work

    def text(self) -> str:
        keys = {"build": "\n".join(self.builds), "manifests": self.manifests, **self.arguments}
        parts = [f"#:schema {FOLDER}/schema.json\nversion = 1\n"]
        for key, value in keys.items():
            comment = f"# {_COMMENTS[key]}\n" if key in _COMMENTS else ""
            if value:
                parts.append(comment + _assignment(key, value))
        sample = self.samples[0].file.as_posix() if self.samples else "config/samples"
        return "\n".join([*parts, _MORE.format(sample=as_toml(sample))])


def _assignment(key: str, value: object) -> str:
    line = f"{key} = {as_toml(value)}\n"
    if isinstance(value, str) and "\n" in value:
        escaped = "".join(f"{as_toml(each)[1:-1]}\n" for each in value.split("\n"))
        return f'{key} = """\n{escaped}"""\n'
    if len(line) > _WIDTH and isinstance(value, list):
        return f"{key} = [\n" + "".join(f"  {as_toml(each)},\n" for each in value) + "]\n"
    if len(line) > _WIDTH and isinstance(value, dict):
        return "".join(_assignment(f"{key}.{as_toml(name)}", each) for name, each in value.items())
    return line
