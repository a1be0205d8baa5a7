"""--harness-cover: makes the folder that all workers' controllers write to, and says at the end what came of it."""

from pathlib import Path

import pytest


class CoverageFolder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._earlier = self._data_files()
        except OSError as error:
            raise pytest.UsageError(
                f"--harness-cover={folder} cannot be used as a folder: {error.strerror}. Name another."
            ) from None

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        written = self._data_files() - self._earlier
        terminalreporter.section("the controller's coverage")
        if not written:
            terminalreporter.line(
                f"Nothing was written to {self._folder}. The controller must run on the host, be built for "
                "coverage, as with `go build -cover`, and exit by itself on SIGTERM."
            )
            return
        terminalreporter.line(f"Files written to {self._folder}: {len(written)}.")
        if self._earlier:
            terminalreporter.line(f"Files there from before this run, which a report counts too: {len(self._earlier)}.")
        if any(name.startswith("covcounters.") for name in written):
            terminalreporter.line(f"See it with: go tool covdata percent -i={self._folder}")

    def _data_files(self) -> set[str]:
        """Go writes its covmeta file at the start, so that one proves nothing."""
        return {each.name for each in self._folder.iterdir() if not each.name.startswith("covmeta.")}
