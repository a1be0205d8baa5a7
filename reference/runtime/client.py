"""The API server's verbs over aiohttp.

Each change to an existing object takes the copy that the decision was made from, and is refused with
`Conflict` if the object has moved on. Nothing is retried here: a retry must start from a new read.
"""

import contextlib
import json
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Mapping

import aiohttp

from reference.runtime.credentials import Credentials
from reference.runtime.errors import ApiError, Conflict
from reference.runtime.objects import Key, Object, key_of, uid_of
from reference.runtime.resources import PODS, Resource

log = logging.getLogger(__name__)

WATCH_SECONDS = 300
REQUEST_TIMEOUT = aiohttp.ClientTimeout(total=60, sock_connect=5)
WATCH_TIMEOUT = aiohttp.ClientTimeout(total=WATCH_SECONDS + 30, sock_connect=5)

Labels = Mapping[str, str]


class Client:
    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self._session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=credentials.tls))

    async def aclose(self) -> None:
        await self._session.close()

    async def get(self, resource: Resource, key: Key) -> Object | None:
        try:
            return await self.request("GET", resource.path(*key))
        except ApiError as error:
            if error.code == 404:
                return None
            raise

    async def list(
        self, resource: Resource, namespace: str = "", labels: Labels | None = None, *, may_be_stale: bool = False
    ) -> tuple[list[Object], str]:
        """The objects, and the version to watch from."""
        query = _selecting(labels) | ({"resourceVersion": "0"} if may_be_stale else {})
        reply = await self.request("GET", resource.path(namespace), query=query)
        return reply.get("items") or [], reply["metadata"]["resourceVersion"]

    async def watch(self, resource: Resource, version: str, labels: Labels) -> AsyncGenerator[Object, None]:
        query = {
            "watch": "true",
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(WATCH_SECONDS),
            **_selecting(labels),
        }
        async with self._send("GET", resource.path(), None, query, WATCH_TIMEOUT) as response:
            partial = b""
            async for chunk in response.content.iter_any():  # aiohttp's own line reader has a length limit.
                *lines, partial = (partial + chunk).split(b"\n")
                for event in map(json.loads, filter(None, lines)):
                    if event["type"] == "ERROR":
                        raise ApiError(event["object"].get("code", 500), event["object"].get("message", ""))
                    yield event

    async def create(self, resource: Resource, obj: Object) -> Object:
        body = {"apiVersion": resource.api_version, "kind": resource.kind, **obj}
        return await self.request("POST", resource.path(obj["metadata"].get("namespace", "")), body)

    async def update_status(self, resource: Resource, obj: Object, status: Object) -> Object:
        return await self.request("PUT", f"{resource.path(*key_of(obj))}/status", {**obj, "status": status})

    async def patch(self, resource: Resource, obj: Object, changes: Object) -> Object:
        metadata = {"resourceVersion": obj["metadata"]["resourceVersion"], **changes.get("metadata", {})}
        return await self.request("PATCH", resource.path(*key_of(obj)), {**changes, "metadata": metadata})

    async def delete(self, resource: Resource, obj: Object) -> None:
        """A 404 is an error here too: the retry's read is what proves that the object has gone."""
        options = {"preconditions": {"uid": uid_of(obj)}, "propagationPolicy": "Background"}
        await self.request("DELETE", resource.path(*key_of(obj)), options)

    async def evict(self, pod: Object) -> None:
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": key_of(pod)._asdict(),
            "deleteOptions": {"preconditions": {"uid": uid_of(pod)}},
        }
        await self.request("POST", f"{PODS.path(*key_of(pod))}/eviction", eviction)

    async def request(self, method: str, path: str, body: Object | None = None, query: Labels | None = None) -> Object:
        async with self._send(method, path, body, query, REQUEST_TIMEOUT) as response:
            reply: Object = json.loads(await response.read())
        if method != "GET":
            log.info("%s %s", method, path)
        return reply

    @contextlib.asynccontextmanager
    async def _send(
        self, method: str, path: str, body: Object | None, query: Labels | None, limit: aiohttp.ClientTimeout
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        headers = {
            "Accept": "application/json",
            "Authorization": f"Bearer {self._credentials.token()}",
            "Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json",
            "User-Agent": "reference",
        }
        url = self._credentials.server + path
        try:
            async with self._session.request(
                method, url, params=query, json=body, headers=headers, timeout=limit
            ) as response:
                if not response.ok:
                    raise await _refusal(response)
                yield response
        except (aiohttp.ClientError, OSError, json.JSONDecodeError) as error:
            raise ApiError(0, f"no whole reply to {method} {path}: {type(error).__name__} {error}") from None


async def _refusal(response: aiohttp.ClientResponse) -> ApiError:
    message = await response.text()
    with contextlib.suppress(ValueError, LookupError, TypeError):  # Not every error is a Status.
        message = json.loads(message)["message"]
    retry_after = response.headers.get("Retry-After", "")
    kind = Conflict if response.status == 409 else ApiError
    return kind(response.status, message, int(retry_after) if retry_after.isdigit() else 0)


def _selecting(labels: Labels | None) -> dict[str, str]:
    return {"labelSelector": ",".join(f"{key}={value}" for key, value in labels.items())} if labels else {}
