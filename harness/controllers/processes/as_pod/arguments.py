"""The Deployment's arguments, as they follow the command of a host process."""

import re
from collections.abc import Sequence

from harness.api.client import Object

_FLAG = re.compile(r"--?([A-Za-z][^=\s]*)(=.*)?", re.DOTALL)


def pod_arguments(container: Object, command: Sequence[str]) -> list[str]:
    """Less the flags that `command` gives itself."""
    overridden = {_flag_name(word) for word in command[1:]} - {""}
    arguments: list[str] = []
    for group in _grouped(_words_of(container)):
        if _flag_name(group[0]) not in overridden:
            arguments += group
    return arguments


def _words_of(container: Object) -> list[str]:
    """The container's `command` begins with the image's own program, but some manifests put flags after that."""
    command = [str(word) for word in container.get("command") or []]
    flags = [index for index, word in enumerate(command) if word.startswith("--") and _flag_name(word)]
    return (command[flags[0] :] if flags else []) + [str(word) for word in container.get("args") or []]


def _flag_name(word: str) -> str:
    found = _FLAG.fullmatch(word)
    return found[1] if found else ""


def _grouped(words: list[str]) -> list[list[str]]:
    """Each word alone, but for a value that follows its flag."""
    groups: list[list[str]] = []
    takes_value = False
    for word in words:
        if takes_value and not _flag_name(word) and word != "--":
            groups[-1].append(word)
        else:
            groups.append([word])
        takes_value = bool(_flag_name(word)) and "=" not in word
    return groups
