"""Which of a project's programs runs in which of its workloads. Names are the evidence, since images aren't built."""

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.api.client import Object
from harness.errors import HarnessError
from harness.host.ledger import Ledger
from harness.project import images, objects
from harness.project.languages import go, python, rust
from harness.project.languages.executable import Executable
from harness.project.tree import Tree, remoteness

SURE = 6  # from this score on, the manifests name the program outright
_SOUNDS_LIKE_ONE = re.compile("operator|controller|manager")


@dataclass(frozen=True)
class Pair:
    """A program, and the workload that it runs in."""

    executable: Executable
    workload: Object | None
    command: list[str]  # as it would be in the container
    score: float = 0
    image: images.Image | None = None

    @property
    def container(self) -> Object:
        return objects.controller_container(self.workload) if self.workload else {}


class ProjectPrograms:
    """A project's programs. The user's `command` names the source of the main one, or else is run in its place."""

    def __init__(self, tree: Tree, ledger: Ledger, command: list[str]) -> None:
        self._tree, self._given = tree, command
        self._images = images.find(tree)
        self._python = python.Finder(tree)
        self._compiled: list[Executable] = []
        self.failures: list[str] = []  # why some could not be looked for
        for language, find in [("Go", go.find), ("Rust", rust.find)]:
            try:
                self._compiled += find(tree, ledger)
            except HarnessError as error:
                self.failures.append(f"Programs in {language} could not be listed. Is it installed? {error}")

    def found(self, workloads: Sequence[Object] = ()) -> list[Executable]:
        commands = [self._command(each, image) for each in [*workloads, None] for image in [None, *self._images]]
        return self._compiled + self._python.find([each for each in commands if each])

    def pairs(self, installed: list[Object]) -> list[Pair]:
        """The main controller is first."""
        executables = self.found(objects.workloads(installed))
        if not self._given:
            return self._best(executables, installed)
        named = [each for each in executables if [each.source] == list(map(Path, self._given))]
        if named:
            return self._best([dataclasses.replace(named[0], watches=True)], installed, insist=True)[:1]
        unknown = Executable("", Path(), "", [], set(), watches=True)
        pairs = self._best(executables, installed) or self._best([unknown], installed, insist=True)
        if not pairs:
            return []
        main = pairs[0]
        given = Executable("", Path(), "", self._given, set(), False, main.executable.needs_pod, main.executable.code)
        arguments = main.executable.arguments(main.command) if len(self._given) == 1 else []  # or it has its own
        return [dataclasses.replace(main, executable=given, command=["", *arguments], score=SURE)]

    def rivals(self, pairs: list[Pair]) -> list[Executable]:
        """The programs that fit the main workload about as well as the chosen one, if nothing names that outright."""
        main = pairs[0]
        if self._given or main.score >= SURE:
            return []
        running = [pair.executable.source for pair in pairs]
        others = [each for each in self.found() if each.watches and _is_central(each) and each.source not in running]
        return [each for each in others if self._pair(each, main.workload).score > main.score - 1]

    def _best(self, executables: list[Executable], installed: list[Object], *, insist: bool = False) -> list[Pair]:
        """Only Deployments can run side by side."""
        workloads = objects.workloads(installed)
        usable = [each for each in executables if insist or (each.watches and _is_central(each))]
        if not workloads:
            return sorted((self._pair(each, None) for each in usable), key=lambda pair: -pair.score)[:1]
        found = self._match(objects.of_kind(workloads, "Deployment"), executables, installed)
        found = found or self._match(workloads, executables, installed)[:1]
        return found or ([self._pair(usable[0], workloads[0])] if insist else [])

    def _match(self, workloads: list[Object], executables: list[Executable], installed: list[Object]) -> list[Pair]:
        likely = [each for each in workloads if _may_be_a_controller(each, installed)]
        candidates = [self._pair(executable, workload) for workload in likely for executable in executables]
        chosen: dict[int, Pair] = {}
        for pair in sorted(candidates, key=lambda pair: -pair.score):
            assert pair.workload
            if id(pair.workload) not in chosen and _fits(pair, list(chosen.values()), installed):
                chosen[id(pair.workload)] = pair
        return sorted(
            chosen.values(), key=lambda pair: not _SOUNDS_LIKE_ONE.search(objects.name_of(pair.workload or {}))
        )

    def _pair(self, executable: Executable, workload: Object | None) -> Pair:
        image = self._image_of(executable)
        command = self._command(workload, image)
        if not workload:
            score = 2 * bool(image) + 0.25 * bool(_SOUNDS_LIKE_ONE.search(" ".join(executable.names)))
            return Pair(executable, None, command, score, image)
        is_nameless = not image and not objects.words(objects.controller_container(workload), "command")
        if is_nameless and not (command and Path(command[0]).name in executable.names):
            command = ["", *command]  # the image's entrypoint, which no Dockerfile here tells
        score = _score(executable, workload, self._command(workload, None))
        is_the_entrypoint = image in self._images[:1] and not objects.controller_container(workload).get("command")
        return Pair(executable, workload, command, score + 2 * is_the_entrypoint, image)

    def _image_of(self, executable: Executable) -> images.Image | None:
        for image in self._images:
            command = self._command(None, image)
            if any(Path(word).name in executable.names for word in command[:3]):
                return image
        is_the_only_one = len(self._images) == 1 and self._compiled == [executable]
        return self._images[0] if is_the_only_one else None

    def _command(self, workload: Object | None, image: images.Image | None) -> list[str]:
        """By Kubernetes' rules for a container's `command` and `args`, and its image's."""
        container = objects.controller_container(workload) if workload else {}
        command, args = objects.words(container, "command"), objects.words(container, "args")
        if image and not command:
            command, args = image.entrypoint, args or image.cmd
        return images.unwrapped(command + args, self._tree)


def _image_name(workload: Object) -> str:
    image = str(objects.controller_container(workload).get("image") or "")
    return re.split("[:@]", image.rpartition("/")[2])[0]


def is_called(workload: Object, installed: list[Object]) -> bool:
    """Whether it serves a webhook or an APIService."""
    references = [reference for each in installed for reference in objects.services_called_by(each)]
    return any(objects.service_of(workload, reference, installed) for reference in references)


def _may_be_a_controller(workload: Object, installed: list[Object]) -> bool:
    has_rights = objects.bindings_of(objects.account_of(workload), installed)
    return bool(has_rights or is_called(workload, installed) or _SOUNDS_LIKE_ONE.search(objects.name_of(workload)))


def _is_central(executable: Executable) -> bool:
    return remoteness(executable.source / "file") == 0


def _fits(pair: Pair, chosen: list[Pair], installed: list[Object]) -> bool:
    """A dashboard or a database beside the controller must not get the controller's program."""
    assert pair.workload
    if not pair.executable.watches and not is_called(pair.workload, installed):
        return False
    if pair.score >= SURE:
        return True
    if not _is_central(pair.executable):
        return False
    same_program = [each for each in chosen if each.executable is pair.executable and each.workload]
    if same_program:  # one binary with a subcommand for each part
        first = same_program[0]
        assert first.workload
        return (_image_name(first.workload), first.command[:1]) == (_image_name(pair.workload), pair.command[:1])
    return not chosen or pair.score >= 3


def _score(executable: Executable, workload: Object, command: list[str]) -> float:
    container = objects.controller_container(workload)
    name = objects.name_of(workload)
    image = str(container.get("image") or "")
    score = 0.0
    if image.startswith("ko://") and image.endswith(f"/{executable.source.as_posix()}"):
        score = 12
    elif command and Path(command[0]).name in executable.names:
        score = 10
    elif _image_name(workload) in executable.names:
        score = SURE

    # What follows is weaker evidence, which alone stays below SURE.
    described = " ".join([name, str(container.get("name")), _image_name(workload), *command])
    if any(each.removesuffix("s") in described for each in executable.names if len(each) > 3):
        score += 3
    flags = [word.lstrip("-").partition("=")[0] for word in command if word.startswith("-")]
    if flags:
        score += sum(f'"{name}"' in executable.code for name in flags) / len(flags)
    score += 0.5 * executable.watches + 0.25 * bool(_SOUNDS_LIKE_ONE.search(" ".join(executable.names)))
    return score + 0.25 * bool(_SOUNDS_LIKE_ONE.search(name)) - 0.001 * len(name)
