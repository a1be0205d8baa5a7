"""The Deployment's arguments, as they follow the command of a host process."""

import re
from collections.abc import Sequence

from harness.api.client import Object

_FLAG = re.compile(r"--?([A-Za-z][^=\s]*)(=.*)?", re.DOTALL)
_ABOUT_A_PORT = re.compile("addr|port|listen|bind", re.IGNORECASE)
_ABOUT_LISTENING = re.compile("listen|bind", re.IGNORECASE)
_ADDRESS = re.compile(r"(?P<host>(?:https?://)?(?:0\.0\.0\.0|\[::\]|127\.0\.0\.1|localhost|):)?(?P<port>[1-9]\d{1,4})")


def pod_arguments(container: Object, command: Sequence[str]) -> list[str]:
    """Less the flags that `command` gives itself, and with {port:NUMBER} for each port that it would listen on."""
    overridden = {_flag_name(word) for word in command[1:]} - {""}
    arguments: list[str] = []
    for flag, *values in _grouped(_words_of(container)):
        name = _flag_name(flag)
        if name in overridden:
            continue
        if values:
            arguments += [flag, _with_free_port(name, values[0], container)]
        elif name and "=" in flag:
            start, _, value = flag.partition("=")
            arguments.append(f"{start}={_with_free_port(name, value, container)}")
        else:
            arguments.append(flag)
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


def _with_free_port(flag: str, value: str, container: Object) -> str:
    """Each pod has all ports to itself, but host processes must share."""
    found = _ADDRESS.fullmatch(value)
    if not found:
        return value
    host = found["host"] or ""
    is_declared = int(found["port"]) in _declared_ports(container)
    if not host:
        listens = is_declared and bool(_ABOUT_A_PORT.search(flag))
    elif "127.0.0.1" in host or "localhost" in host:  # it may as well be the way to another program
        listens = is_declared or bool(_ABOUT_LISTENING.search(flag))
    else:
        listens = True
    return f"{host}{{port:{found['port']}}}" if listens else value


def _declared_ports(container: Object) -> set[object]:
    ports = {each.get("containerPort") for each in container.get("ports") or []}
    for kind in ("livenessProbe", "readinessProbe", "startupProbe"):
        for action in (container.get(kind) or {}).values():
            if isinstance(action, dict):
                ports.add(action.get("port"))
    return ports
