"""The administrator's client: plain dicts over HTTP, with a timeout and without hidden retries.

The official client's typed models, shared discovery cache and resent writes are all unwanted in a test rig.
"""

import copy
import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Protocol, Self

import aiohttp

from harness.api.endpoint import Endpoint
from harness.errors import HarnessError
from harness.host import loop, redaction

Object = dict[str, Any]

MANAGER = "kube-harness"
MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"
APPLY = "application/apply-patch+yaml"

# No code or reason tells a misspelt field from an invalid value: the server uses 400, 422 and 500 for both.
_UNKNOWN_FIELD = re.compile(r"strict decoding error|field not declared in schema")
# A refused patch is quoted with the whole of the object that it would have given.
_QUOTED_PATCH = re.compile(r'^.*? is invalid: patch: Invalid value: "(?:[^"\\]|\\.)*": ')
_TO_ESCAPE = re.compile("[\x7f-\uffff]")


def encode(body: object) -> bytes:
    """JSON that is also YAML, as which the server reads an apply.

    YAML has no escaped surrogate pairs, so an emoji goes as it is. It forbids or folds some other characters, so
    those go escaped.
    """
    text = json.dumps(body, ensure_ascii=False)
    return _TO_ESCAPE.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode()


def bare_status(patch: Object) -> Object:
    """A patch of a status may be given with its "status" key or without."""
    return patch["status"] if patch.keys() == {"status"} and isinstance(patch["status"], dict) else patch


class ApiError(HarnessError):
    """A request failed. Code 0 means that the server gave no answer.

    `reason` and `message` are the server's own, such as "Invalid" and its text, however the error is retold.
    """

    def __init__(self, code: int, message: str, details: str = "", reason: str = "") -> None:
        super().__init__(_QUOTED_PATCH.sub("", message))
        self.code = code
        self.message = message
        self.details = details
        self.reason = reason

    @staticmethod
    def of(code: int, body: bytes) -> "ApiError":
        try:
            status = json.loads(body)
            message, reason = status["message"], status.get("reason", "")
            causes = (status.get("details") or {}).get("causes", [])
            details = " ".join(cause.get("message", "") for cause in causes)
        except (ValueError, KeyError, AttributeError, TypeError):
            message, reason, details = body.decode(errors="replace").strip() or f"HTTP {code}", "", ""
        kind = ApiError if _UNKNOWN_FIELD.search(message) else Refused
        return kind(code, message, details, reason)

    def retold(self, text: str) -> Self:
        """The same error, in words that say what was being done."""
        error = type(self)(self.code, self.message, self.details, self.reason)
        error.args = (text,)
        return error


class Refused(ApiError):
    """The server refused a request. A misspelt field is not this, or a test of validation would pass on a typo."""


@dataclass(frozen=True)
class Sent:
    """A request as it went to the server."""

    method: str
    path: str
    query: dict[str, str]
    media: str
    body: bytes


class WriteObserver(Protocol):
    """Hears of a client's writes, on the loop."""

    async def around(self, sent: Sent, send: Callable[[], Awaitable[tuple[int, bytes]]]) -> tuple[int, bytes]:
        """`send` makes the request, and gives the reply's code and body."""


class Api:
    _observer: WriteObserver | None = None

    def __init__(self, endpoint: Endpoint, why_down: Callable[[], str] = str) -> None:
        """`why_down` says what has happened to the server, if its owner knows."""
        self.endpoint = endpoint
        self.cures: dict[str, str] = {}  # for failures that only the cluster's owner can explain, by words in them
        self._why_down = why_down
        self._session = loop.call(self._open)

    def observed_by(self, observer: WriteObserver) -> Self:
        """The same client, on the same connections, for one actor's use."""
        view = copy.copy(self)
        view._observer = observer
        return view

    def close(self) -> None:
        loop.run(self._session.close())

    def call(self, method: str, path: str, body: object = None, media: str = "", **query: str) -> Object:
        """Make a request from a test's thread."""
        return loop.run(self.request(method, path, body, media, **query))

    def find(self, path: str) -> Object | None:
        try:
            return self.call("GET", path)
        except ApiError as error:
            if error.code == 404:
                return None
            raise

    def delete(self, path: str, uid: str, **options: object) -> bool:
        """Delete one object and never its namesake. False if it was gone already."""
        try:
            self.call("DELETE", path, {"preconditions": {"uid": uid}, **options})
        except ApiError as error:
            if error.code in (404, 409):
                return False
            raise
        return True

    async def request(self, method: str, path: str, body: object = None, media: str = "", **query: str) -> Object:
        """Make a request from the loop. `media` is the type of the body or, with no body, of the reply."""
        reply: Object = json.loads((await self.exchange(method, path, body, media, **query))[1])
        return reply

    async def exchange(
        self, method: str, path: str, body: object = None, media: str = "", **query: str
    ) -> tuple[int, bytes]:
        media = media or (MERGE if method == "PATCH" else "application/json")
        if "/secrets" in path:  # a refused write never reaches the record, but may be quoted
            redaction.learn_secret(body)
        return await self.send(Sent(method, path, query, media, b"" if body is None else encode(body)))

    async def send(self, sent: Sent) -> tuple[int, bytes]:
        if self._observer and sent.method != "GET":
            code, content = await self._observer.around(sent, lambda: self._send(sent))
        else:
            code, content = await self._send(sent)
        if code >= 400:
            error = ApiError.of(code, content)
            cure = self.cure_for(error.message)
            raise error.retold(f"{error}\n{cure}") if cure else error
        return code, content

    def cure_for(self, message: str) -> str:
        return next((cure for words, cure in self.cures.items() if words in message), "")

    async def _send(self, sent: Sent) -> tuple[int, bytes]:
        try:
            async with self._session.request(
                sent.method,
                self.endpoint.url + sent.path,
                params=sent.query,
                data=sent.body or None,
                headers=self._headers({"Content-Type" if sent.body else "Accept": sent.media}),
                server_hostname=self.endpoint.server_name,
            ) as reply:
                return reply.status, await reply.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._unanswered(f"{sent.method} {sent.path}", error) from None

    async def lines(self, path: str, **query: str) -> AsyncIterator[bytes]:
        """Stream a watch or a log. aiohttp's own line reader refuses lines as long as a large CRD."""
        try:
            async with self._session.get(
                self.endpoint.url + path,
                params=query,
                headers=self._headers({"Accept-Encoding": "identity"}),
                server_hostname=self.endpoint.server_name,
                timeout=aiohttp.ClientTimeout(sock_connect=30),
            ) as reply:
                if reply.status >= 400:
                    raise ApiError.of(reply.status, await reply.read())
                rest = b""
                async for chunk in reply.content.iter_any():
                    *whole, rest = (rest + chunk).split(b"\n")
                    for line in whole:
                        yield line
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._unanswered(f"GET {path}", error) from None

    async def websocket(self, path: str, protocol: str, **query: str) -> aiohttp.ClientWebSocketResponse:
        try:
            return await self._session.ws_connect(
                self.endpoint.url + path,
                protocols=[protocol],
                params=query,
                headers=self._headers({}),
                server_hostname=self.endpoint.server_name,
            )
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._unanswered(f"GET {path}", error) from None

    def _open(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self.endpoint.admin_tls, limit=0),
            timeout=aiohttp.ClientTimeout(total=60),
            headers={"User-Agent": MANAGER},  # the server takes the field manager's name from this
        )

    def _headers(self, headers: dict[str, str]) -> dict[str, str]:
        authorization = self.endpoint.authorization()
        if authorization:
            redaction.learn(authorization.rpartition(" ")[2])
        return headers | {"Authorization": authorization} if authorization else headers

    def _unanswered(self, request: str, error: Exception) -> ApiError:
        cause = self._why_down() or str(error) or "timed out"
        return ApiError(0, f"The API server at {self.endpoint.url} did not answer {request}: {cause}")
