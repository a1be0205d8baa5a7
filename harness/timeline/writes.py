"""Puts the writes of one of the harness's own clients on the timeline, under an actor's name."""

import dataclasses
import json
from collections.abc import Awaitable, Callable

from harness.api.calls import Call
from harness.api.client import Api, Sent
from harness.timeline.entries import HARNESS, TEST, Write
from harness.timeline.recorder import Recorder


def client_of(actor: str, recorder: Recorder) -> Api:
    return recorder.api.observed_by(_WriteLog(actor, recorder))


class _WriteLog:
    def __init__(self, actor: str, recorder: Recorder) -> None:
        self._actor = actor
        self._recorder = recorder

    async def around(self, sent: Sent, send: Callable[[], Awaitable[tuple[int, bytes]]]) -> tuple[int, bytes]:
        timeline = self._recorder.timeline
        if self._actor != HARNESS:  # its probes and repairs make no namespace the test's
            timeline.scope.extend(Call.parse(sent.method, sent.path, sent.query), is_the_controllers=False)
        answer = await (timeline.outage.bridge(send, lambda answer: answer[0]) if self._actor == TEST else send())
        self._note(sent, *answer)
        return answer

    def _note(self, sent: Sent, code: int, reply: bytes) -> None:
        call = Call.parse(sent.method, sent.path, sent.query)
        if not call.stores or code >= 300:
            return
        meta = json.loads(reply).get("metadata") or {}
        call.name = call.name or meta.get("name", "")
        call.creates = code == 201 and not call.subresource
        timeline = self._recorder.timeline
        if self._actor != HARNESS:
            timeline.scope.extend(call, is_the_controllers=False)  # a namespace's name may be known only now
        call.actor = self._actor
        write = Write(**dataclasses.asdict(call), at=timeline.now(), code=code)
        write.uid = "" if call.verb == "delete" else meta.get("uid", "")
        write.revision = int(meta.get("resourceVersion") or 0) if write.uid else 0
        write.sent = sent if self._actor == TEST else None
        timeline.add(write)
