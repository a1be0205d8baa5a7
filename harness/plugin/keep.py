"""Says how to reach and remove kept clusters. It reads their notes, so it knows of xdist workers' clusters too."""

import shlex
import time

import pytest

from harness.host import ledger, undoing


class KeptClusters:
    def __init__(self) -> None:
        self._began = time.time()

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        notes = [note for _, note in ledger.kept()]
        ours = [note for note in notes if note["version"] == undoing.FORMAT_VERSION and note["kept_at"] > self._began]
        if notes:
            terminalreporter.section("kept clusters")
            for note in ours:
                terminalreporter.line(f"{note['title']} ({note['history']})")
                terminalreporter.line(f"  export KUBECONFIG={shlex.quote(note['kubeconfig'])}")
            if others := len(notes) - len(ours):
                terminalreporter.line(f"{others} kept by earlier runs and not used by this one")
            terminalreporter.line("Remove them with `kube-harness clean`.")
