"""Fills in {kubeconfig} and {port:NAME}. Other braces stay, since commands and templates have their own."""

import re
from collections.abc import Callable, Iterable

from harness.host.ports import reserve_port

_PLACEHOLDER = re.compile(r"\{kubeconfig\}|\{port:(?:(?P<process>[\w./-]+)/)?(?P<name>[\w.-]+)\}")

# Given a process's name and a port's, as in {port:PROCESS/NAME}, the number.
PortFinder = Callable[[str, str], int]


def free_ports(texts: Iterable[str]) -> dict[str, int]:
    """A port for each name in one process's command and environment."""
    ports: dict[str, int] = {}
    for text in texts:
        for found in _PLACEHOLDER.finditer(text):
            if found["name"] and not found["process"] and found["name"] not in ports:
                ports[found["name"]] = reserve_port()
    return ports


def fill(text: str, kubeconfig: str, ports: dict[str, int], port_of_other: PortFinder) -> str:
    def value(found: re.Match[str]) -> str:
        if found["process"]:
            return str(port_of_other(found["process"], found["name"]))
        return str(ports[found["name"]]) if found["name"] else kubeconfig

    return _PLACEHOLDER.sub(value, text)
