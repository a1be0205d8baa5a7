"""Between Allure and the timeline: steps go both ways, and all that Allure stores is redacted first."""

import contextlib
import os
from collections import deque
from pathlib import Path
from typing import Any

import allure
import allure_commons
import pluggy

from harness.host.redaction import redact
from harness.report import allure_tidying, artifacts
from harness.timeline.entries import Step
from harness.timeline.rows import controller_log
from harness.timeline.timeline import Timeline

_hook = pluggy.HookimplMarker("allure")

VERSION_PARAMETER = "Kubernetes"  # each test that has a cluster gets it

_LONGEST_TEXT = 2 * 1024 * 1024  # a single-file report holds every attachment
_CUT = "(the start is left out; see {})\n"
_TEXT_FIELDS = ("name", "value", "message", "trace", "description", "descriptionHtml", "url")
_NESTED_FIELDS = ("steps", "parameters", "statusDetails", "attachments", "befores", "afters", "labels", "links")


class _OwnTitle(str):
    """Of a step that is in the timeline already."""


class _Redacted(bytes):
    """An attachment that needs no second pass."""


class _RedactedFile(str):
    """The path of one. A second pass could break its markup."""


def step(text: str) -> contextlib.AbstractContextManager[object]:
    context: contextlib.AbstractContextManager[object] = allure.step(_OwnTitle(text))
    return context


def attach(folder: Path, timeline: Timeline) -> None:
    """Call it on the test's own thread: Allure loses attachments that are made on others."""
    allure.attach.file(_RedactedFile(folder / artifacts.PAGE), artifacts.PAGE, allure.attachment_type.HTML)
    for name in artifacts.TEXT, artifacts.EVENT_LIST:
        allure.attach(_Redacted(_end_of(folder / name)), name, allure.attachment_type.TEXT)
    allure.attach(_Redacted(_timed_log(folder / artifacts.LOG, timeline)), artifacts.LOG, allure.attachment_type.TEXT)


def _timed_log(path: Path, timeline: Timeline) -> bytes:
    """The file is as the controller printed it, for tools to read. Here each line gets its time, for people."""
    kept: deque[bytes] = deque()
    size, is_cut = 0, False
    with path.open("rb") as file:
        for line, text in zip(controller_log(timeline), file, strict=False):
            kept.append(f"{line.at:+7.2f}  ".encode() + text[: _LONGEST_TEXT // 2].rstrip(b"\n") + b"\n")
            size += len(kept[-1])
            while size > _LONGEST_TEXT:
                size -= len(kept.popleft())
                is_cut = True
    return (_CUT.format(path).encode() if is_cut else b"") + b"".join(kept)


def _end_of(path: Path) -> bytes:
    with path.open("rb") as file:
        if path.stat().st_size <= _LONGEST_TEXT:
            return file.read()
        file.seek(-_LONGEST_TEXT, os.SEEK_END)
        return (_CUT.format(path) + file.read().decode(errors="ignore")).encode()


class Bridge:
    """A plugin of Allure's own."""

    def __init__(self, results: Path | None) -> None:
        self.timeline: Timeline | None = None
        self._results = results
        self._open: dict[str, tuple[Timeline, Step]] = {}
        allure_commons.plugin_manager.register(self)

    def close(self) -> None:
        allure_commons.plugin_manager.unregister(self)

    @_hook
    def start_step(self, uuid: str, title: str) -> None:
        if self.timeline and not isinstance(title, _OwnTitle):
            self._open[uuid] = self.timeline, Step(self.timeline.now(), str(title), "story")
            self.timeline.add(self._open[uuid][1])

    @_hook
    def stop_step(self, uuid: str, exc_val: BaseException | None) -> None:
        if uuid in self._open:
            timeline, story = self._open.pop(uuid)
            story.until, story.failed = timeline.now(), exc_val is not None

    @_hook(tryfirst=True)
    def report_result(self, result: Any) -> None:
        _redact_model(result)
        if any(each.name == VERSION_PARAMETER for each in result.parameters):  # other tests are none of our business
            allure_tidying.tidy(result)

    @_hook(tryfirst=True)
    def report_container(self, container: object) -> None:
        _redact_model(container)

    @_hook(trylast=True)
    def report_attached_data(self, body: str | bytes, file_name: str) -> None:
        if not isinstance(body, _Redacted):
            self._redact_file(file_name)

    @_hook(trylast=True)
    def report_attached_file(self, source: object, file_name: str) -> None:
        if not isinstance(source, _RedactedFile):
            self._redact_file(file_name)

    def _redact_file(self, name: str) -> None:
        """A hook cannot change what the next one is given, so an attachment is put right once it is written."""
        if self._results:
            with contextlib.suppress(UnicodeDecodeError, FileNotFoundError):  # a picture, or another run's
                text = (self._results / name).read_bytes().decode()
                if (redacted := redact(text)) != text:
                    (self._results / name).write_bytes(redacted.encode())


def _redact_model(model: object) -> None:
    for field in _TEXT_FIELDS:
        if isinstance(text := getattr(model, field, None), str):
            setattr(model, field, redact(text))
    for field in _NESTED_FIELDS:
        nested = getattr(model, field, None) or []
        for part in nested if isinstance(nested, list) else [nested]:
            _redact_model(part)
