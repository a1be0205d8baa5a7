"""The conftest and the first tests, as Python source. None of them can pass unless the project's code runs."""

import dataclasses
import json
import textwrap
from pathlib import Path

from harness.cli.starter.layout import Layout
from harness.project.project import Build, BuildStep, Built, Filled, Manifest, Project, Word
from harness.rendering.sources import Helm

BUILD_FOLDER = ".build"

_WIDTH = 120
_INDENT = "    "

_RUN = """
def run(*command, **options):
    subprocess.run(command, cwd=ROOT, check=True, **options)
"""

_FILLED = '''
def filled(file, replacements):
    """The objects of a manifest, with its placeholders filled in."""
    text = (ROOT / file).read_text()
    for placeholder, value in replacements.items():
        text = text.replace(placeholder, value)
    return [content for content in yaml.safe_load_all(text) if content]
'''

_NO_PROJECT = """\
# No controller was found here. To test one, uncomment this, give it your manifests and your command,
# and add `controller` to each test's arguments.
#
# import pytest
#
# from harness import Release
#
#
# @pytest.fixture(scope="session")
# def release():
#     return Release(["deploy"], command=["bin/my-controller"])
"""

_START_TEST = """
def test_the_controller_watches_the_cluster_and_is_denied_nothing(controller):
    controller.restart()
    expect(controller).to_settle()

    requests = controller.requests()
    assert [str(request) for request in requests if request.code == 403] == []
    assert {claim}
"""

_SAMPLE_TEST = """
@pytest.mark.harness_checks("permitted")
def test_the_controller_acts_on_a_sample(kube, controller):
    def writes():
        found = controller.requests("write *") + controller.requests("create events")  # no leader lock is among them
        return [str(request) for request in found if 200 <= request.code < 300]

    expect(controller).to_settle()
    earlier = len(writes())
{apply}

    expect(writes).to_match(lambda found: len(found) > earlier)
"""

_POD_TEST = """
def test_a_deployment_replaces_an_evicted_pod(kube, cluster):
    web = kube.apply(f'''
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: web
        spec:
          selector:
            matchLabels:
              app: web
          template:
            metadata:
              labels:
                app: web
            spec:
              containers:
                - name: main
                  image: {cluster.stand_in_image}
    ''')
    expect(web).to_have_condition("Available")

    evicted = kube.pods(owner=web).first
    evicted.evict()

    expect(evicted).to_be_gone()
    expect(kube.pods(owner=web)).to_have_count(1)
""".replace("'''", '"""')


def conftest(project: Project, layout: Layout) -> str:
    if project.is_empty:
        return _NO_PROJECT
    writer = _Writer()
    body = ['"""The controller runs on this machine, as the ServiceAccount in its manifests."""']
    if project.problems:
        advice = f"Fill in the `release` fixture in {layout.folder}/conftest.py, and then remove its `pytest.fail`."
        body.append(writer.call("pytest.fail", [_Paragraphs([advice, *project.problems])], {"pytrace": False}, 1))
    if project.builds:
        body += ["BUILD.mkdir(exist_ok=True)", 'with FileLock(BUILD / "lock"):  # parallel workers share one build']
        body += [textwrap.indent(writer.build(build), _INDENT) for build in project.builds]
    manifests = [_listed(each, layout) for each in project.manifests] or ["deploy"]
    arguments = dict(project.arguments)
    if "env" in arguments:
        arguments["env"] = {name: _AsText(value) for name, value in arguments["env"].items()}
    body.append(writer.call("return Release", [manifests], arguments, 1))
    fixture = '\n@pytest.fixture(scope="session")\ndef release():\n' + textwrap.indent("\n".join(body), _INDENT) + "\n"

    has_placeholders = any(isinstance(each, Filled) for each in project.manifests)
    helpers = [_RUN] * bool(project.builds) + [_FILLED] * has_placeholders
    return "\n".join([_heading("".join([*helpers, fixture])), *helpers, fixture])


def _listed(manifest: Manifest, layout: Layout) -> object:
    """A Release's paths start at the rootdir. If that is the project's top, they can be written plainly."""
    if isinstance(manifest, Path) and not layout.is_apart:
        return manifest.as_posix()
    if isinstance(manifest, Helm) and not layout.is_apart:
        return dataclasses.replace(manifest, chart=Path(manifest.chart).as_posix())
    return manifest


def _heading(code: str) -> str:
    """The imports and constants that this code uses."""
    standard = {"subprocess.": "import subprocess", "ROOT": "from pathlib import Path"}
    others = {"pytest.": "import pytest", "yaml.safe": "import yaml", "FileLock(": "from filelock import FileLock"}
    ours = {"Release(": f"from harness import {'Helm, ' if 'Helm(' in code else ''}Release"}
    constants = {
        "ROOT": "ROOT = Path(__file__).parent.parent",
        "BUILD.mkdir": f'BUILD = Path(__file__).parent / "{BUILD_FOLDER}"',
    }
    blocks = []
    for block in (standard, others, ours, constants):
        blocks.append("".join(f"{line}\n" for use, line in block.items() if use in code))
    return "\n".join(filter(None, blocks))


def first_test(project: Project) -> str:
    if project.is_empty:
        return f"from harness import expect\n\n{_POD_TEST}"
    claim = 'any(request.verb == "watch" for request in requests)' if project.watches else "requests"
    tests = [_START_TEST.format(claim=claim)]
    for sample in project.samples[:1]:
        writer = _Writer()
        if sample.is_as_written and len(sample.objects) == 1:
            apply = writer.call("kube.apply", [f"../{sample.file.as_posix()}"], {}, 1)
        else:
            apply = f"# From {sample.file.as_posix()}\n" + writer.call("kube.apply_all", [sample.objects], {}, 1)
        tests.append(_SAMPLE_TEST.format(apply=textwrap.indent(apply, _INDENT)))
    return "\n".join(["import pytest\n\n" * bool(project.samples) + "from harness import expect\n", *tests])


class _Paragraphs(list[str]):
    """A long message, to be written as a string on several lines."""


@dataclasses.dataclass
class _AsText:
    """A word for a place that takes no path."""

    word: Word


class _Writer:
    """Writes values as Python source, on one line where they fit. `depth` is how far the text will be indented."""

    def call(self, function: str, arguments: list[object], keywords: dict[str, object], depth: int) -> str:
        parts = [self._value(each, depth + 1) for each in arguments]
        parts += [f"{name}={self._value(value, depth + 1)}" for name, value in keywords.items()]
        return _bracketed(f"{function}(", parts, ")", depth)

    def build(self, build: Build) -> str:
        steps = "\n".join(self._step(step) for step in build.steps)
        if build.inputs is None:
            return steps
        # The commands count as an input, so that editing them takes effect too.
        inputs = [
            "Path(__file__).read_text()",
            *(f"(ROOT / {_string(each.as_posix())}).read_text()" for each in build.inputs),
        ]
        lines = [
            f"wanted = {' + '.join(inputs)}",
            'installed = BUILD / "installed"',
            "if not installed.exists() or installed.read_text() != wanted:",
            textwrap.indent(f"{steps}\ninstalled.write_text(wanted)", _INDENT),
        ]
        return "\n".join(lines)

    def _step(self, step: BuildStep) -> str:
        if not step.output:
            return self.call("run", list(step.words), {}, 3)
        words = ", ".join(self._value(word, 0) for word in step.words)
        return f'with ({self._value(step.output, 0)}).open("w") as output:\n{_INDENT}run({words}, stdout=output)'

    def _value(self, value: object, depth: int) -> str:
        match value:
            case Built(path):
                return f"BUILD / {_string(path)}"
            case Path():
                return "ROOT" if value == Path() else f"ROOT / {_string(value.as_posix())}"
            case _AsText(word):
                return _string(word) if isinstance(word, str) else f"str({self._value(word, depth)})"
            case Helm():
                return self.call("Helm", [value.chart], {"values": value.values} if value.values else {}, depth)
            case Filled(file, replacements):
                return self.call("*filled", [file.as_posix(), replacements], {}, depth)
            case _Paragraphs():
                return "\n".join(map(_string, _wrapped(value, _WIDTH - len(_INDENT) * depth - 4)))
            case dict():
                pairs = [f"{_string(key)}: {self._value(item, depth + 1)}" for key, item in value.items()]
                return _bracketed("{", pairs, "}", depth)
            case list():
                return _bracketed("[", [self._value(item, depth + 1) for item in value], "]", depth)
            case str():
                return _string(value)
        return repr(value)


def _bracketed(opening: str, parts: list[str], closing: str, depth: int) -> str:
    line = f"{opening}{', '.join(parts)}{closing}"
    if "\n" not in line and len(_INDENT) * depth + len(line) <= _WIDTH - 10:  # a keyword may come before it
        return line
    return f"{opening}\n" + "".join(textwrap.indent(f"{part},\n", _INDENT) for part in parts) + closing


def _wrapped(paragraphs: list[str], width: int) -> list[str]:
    """Pieces that give the paragraphs again when they are joined."""
    pieces = []
    for line in "\n".join(paragraphs).splitlines():
        pieces += textwrap.wrap(line, width, drop_whitespace=False) or [""]
        pieces[-1] += "\n"
    return pieces


def _string(text: str) -> str:
    return repr(text) if '"' in text and "'" not in text else json.dumps(text, ensure_ascii=False)
