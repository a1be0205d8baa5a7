"""What `will_serve` answers: the request as a test's function sees it, and the reply that its routes give."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from harness.errors import HarnessError
from harness.network.faults import METHODS

Routes = Mapping[str, object] | Callable[["HttpRequest"], object]
_EXAMPLE = '{"GET /status": {"role": "primary"}}'


@dataclass(frozen=True)
class HttpRequest:
    """One request to what `will_serve` answers. `pod` is a handle on the pod that it went to, or None outside."""

    method: str
    host: str
    path: str
    query: Mapping[str, str]
    headers: Mapping[str, str] = field(repr=False)
    body: bytes = field(repr=False)
    pod: Any = None

    @property
    def json(self) -> Any:
        return json.loads(self.body)


@dataclass(frozen=True)
class HttpReply:
    code: int
    body: bytes
    media: str


def check_routes(routes: object) -> None:
    if callable(routes):
        return
    if not isinstance(routes, Mapping):
        raise HarnessError(f"routes must be a dict such as {_EXAMPLE}, or a function of the request.")
    for key, value in routes.items():
        method, path = _split(key) if isinstance(key, str) else ("", "")
        if method not in ("", *METHODS) or not path.startswith(("/", "*")) or "?" in path:
            raise HarnessError(
                f'The route {key!r} is not "METHOD /path" or "/path", with the method in capitals and no query. '
                f"For example: {_EXAMPLE}"
            )
        if not callable(value):
            _as_reply(value, f"The reply to {key!r}")


def reply_to(request: HttpRequest, routes: Routes) -> HttpReply | None:
    """None if no route is for the request. The first that matches wins."""
    if callable(routes):
        return _as_reply(routes(request), "What it returned")
    for key, value in routes.items():
        method, path = _split(key)
        if method in ("", request.method) and (request.path == path or fnmatchcase(request.path, path)):
            return _as_reply(value(request) if callable(value) else value, "What it returned")
    return None


def _split(key: str) -> tuple[str, str]:
    method, space, path = key.strip().partition(" ")
    return (method, path.strip()) if space and not method.startswith("/") else ("", key.strip())


def _as_reply(value: object, title: str) -> HttpReply:
    code = 200
    if isinstance(value, tuple):
        if len(value) != 2 or not isinstance(value[0], int) or not 200 <= value[0] <= 599:
            raise HarnessError(f"{title} is a tuple, and so must be (status, body), with a status from 200 to 599.")
        code, value = value
    if value is None:
        return HttpReply(code, b"", "text/plain")
    if isinstance(value, bytes):
        return HttpReply(code, value, "application/octet-stream")
    if isinstance(value, str):
        return HttpReply(code, value.encode(errors="replace"), "text/plain; charset=utf-8")
    try:
        return HttpReply(code, json.dumps(value).encode(), "application/json")
    except (TypeError, ValueError) as error:
        raise HarnessError(f"{title} must be JSON data, text, bytes or (status, body): {error}.") from None
