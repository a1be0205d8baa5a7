"""Fills in {kubeconfig} and {port:NAME}. Other braces stay, since commands and templates have their own."""

import functools
import re

from harness.host.ports import reserve_port

_PLACEHOLDER = re.compile(r"\{kubeconfig\}|\{port:([\w.-]+)\}")


class Placeholders:
    def __init__(self, kubeconfig: str) -> None:
        self._kubeconfig = kubeconfig
        self.port = functools.cache(lambda name: reserve_port())

    def fill(self, text: str) -> str:
        return _PLACEHOLDER.sub(lambda found: str(self.port(found[1])) if found[1] else self._kubeconfig, text)
