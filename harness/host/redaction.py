"""Keeps tokens, keys and Secret data out of all that we show. Whatever is printed or stored goes through here.

In an object, a secret is known by its place (`conceal`). In text, it is known by its shape or because the value
was seen earlier (`redact`). Text is redacted when it is shown, not when it is recorded: a controller may log a
value before the watch tells us that it is a Secret's, and tests must get the truth from `.read()` and `.logs()`.
"""

import base64
import contextlib
import re
import threading
from collections.abc import Iterable, Iterator
from typing import Any, Self

from harness.host.secret_index import SHORTEST, SecretIndex, Span

MASK = "[redacted]"

_MEGABYTE = 1024 * 1024
_ROOM_BETWEEN_TESTS, _ROOM_IN_A_TEST = _MEGABYTE, 128 * _MEGABYTE
_OVERHEAD = 256  # what a value costs beyond its characters
_MOST_NAMES = 20_000
_BATCH, _LONGEST_KEY = _MEGABYTE // 4, 16_000
_DATA_FIELDS = ("data", "stringData")
_SHAPES = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.{0,16000}?-----END [A-Z ]*PRIVATE KEY-----|(?:\\n|[\s\w+/=])*+)"
    r"|LS0tLS1CRUdJTi[\w+/=]*"  # PEM, in base64
    r"|eyJ[\w-]{8,4000}+\.[\w-]{8,}+\.[\w-]*"  # a JSON web token
    r"|(?:Bearer|uthorization: Basic) (?P<credential>[\w.~+/=-]{16,})"
)

_WORD = re.compile(r"[A-Za-z][a-z]{0,13}")
_NAME = re.compile(r"[a-z]{1,14}(?:[-._](?:[a-z]{1,20}|[a-z0-9]{1,10}))*")
_JOINED_BEFORE = re.compile(r"[A-Za-z0-9\]][-./_\[]?\Z")
_JOINED_AFTER = re.compile(r"""[-./_\[]?[A-Za-z0-9]|["']:""")
_ESCAPE_BEFORE = re.compile(r"(?:\\[a-z]|\\u\w{4}|\\x\w\w|%\w\w|\[[\d;]*m)\Z")
_CREDENTIAL_BEFORE = re.compile(r"""(?:(?:pass\w*|token|secret)["']? ?[:=] ?["']?|\s-p)\Z""", re.IGNORECASE)
_NAME_CHARACTERS = re.compile(r"[a-z0-9-]*")


class _Memory:
    """The secret values, and the names of objects, that this process has seen. In each, the last seen is last."""

    def __init__(self) -> None:
        self.names: dict[str, None] = {}
        self._values: dict[str, None] = {}
        self._size = 0
        self._index = SecretIndex()
        self._unindexed: list[str] = []  # most tests show no text at all, so indexing waits for a search
        self._lock = threading.RLock()
        self._searching = threading.Lock()  # apart from the other, so that a long search never holds up a watch

    def add(self, value: str) -> None:
        with self._lock:
            if value in self._values:
                del self._values[value]
            else:
                self._size += len(value) + _OVERHEAD
                self._unindexed.append(value)
            self._values[value] = None
            self.shrink(_ROOM_IN_A_TEST)

    def add_name(self, name: str) -> None:
        with self._lock:
            self.names[name] = self.names.pop(name, None)
            if len(self.names) > _MOST_NAMES:
                del self.names[next(iter(self.names))]

    def shrink(self, limit: int) -> None:
        """Past the limit, keep the latest values that fit in half of it. A large one doesn't push out the small."""
        with self._lock:
            if self._size <= limit:
                return
            kept, self._size = [], 0
            for value in reversed(self._values):
                if self._size + len(value) + _OVERHEAD <= limit // 2:
                    kept.append(value)
                    self._size += len(value) + _OVERHEAD
            self._values = dict.fromkeys(reversed(kept))
            self._index = SecretIndex()
            self._unindexed = list(self._values)

    def find(self, text: str) -> list[Span]:
        with self._searching:
            with self._lock:
                index, new = self._index, self._unindexed
                self._unindexed = []
            for value in new:
                index.add(value)
            return index.find(text)


_memory = _Memory()


def learn(value: str | bytes) -> None:
    """From now on, redact this value."""
    if isinstance(value, str):
        value = value.encode(errors="replace")
    _memory.add(value.decode(errors="surrogateescape"))


def learn_secret(secret: object) -> None:
    """Learn the data of a Secret or of a patch for one, which may be as malformed as a server would refuse."""
    if isinstance(secret, list):
        for operation in secret:
            learn_secret(_set_by(operation))
    for field in _DATA_FIELDS:
        data = secret.get(field) if isinstance(secret, dict) else None
        for key, value in data.items() if isinstance(data, dict) else ():
            if value is not None and key != "namespace":  # a ServiceAccount's token comes with that
                learn(_decoded(str(value)) if field == "data" else str(value))


def _set_by(operation: object) -> dict[str, object]:
    """What one operation of a JSON patch puts into an object."""
    if not isinstance(operation, dict):
        return {}
    field, _, key = str(operation.get("path")).removeprefix("/").partition("/")
    return {field: {key: operation.get("value")} if key else operation.get("value")}


def learn_name(name: str) -> None:
    """An object has this name, so it is no secret, even if a Secret holds it as a host or a user."""
    _memory.add_name(name)


def forget_old_values() -> None:
    """Call it between tests, so that memory stays level over a long run."""
    _memory.shrink(_ROOM_BETWEEN_TESTS)


def redact(text: str) -> str:
    """The text with a mask over each secret. Line breaks stay, so its lines can still be counted."""
    if len(text) < SHORTEST:
        return text
    spans = [found.span(found.lastgroup or 0) for found in _SHAPES.finditer(text)]
    spans += [span for span in _memory.find(text) if not _is_ordinary(text, *span)]
    if not spans:
        return text
    pieces, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            pieces += [text[done:start], MASK]
        pieces.append(f"\n{MASK}" * text.count("\n", max(start, done), end))
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def redact_lines(lines: Iterable[str]) -> Iterator[str]:
    """`redact` for a text too long to hold. It goes by batches, and never ends one within a key."""
    batch: list[str] = []
    size, full = 0, _BATCH
    for line in lines:
        batch.append(line)
        size += len(line) + 1
        if "-----BEGIN" in line and size < 4 * _BATCH:
            full = max(full, size + _LONGEST_KEY)
        if size > full:
            yield from redact("\n".join(batch)).split("\n")
            batch, size, full = [], 0, _BATCH
    if batch:
        yield from redact("\n".join(batch)).split("\n")


def redact_all(value: Any) -> Any:
    """`redact` for each string in a JSON value, keys too. A key that is an ordinary word is a field's name."""
    if isinstance(value, list):
        return [redact_all(part) for part in value]
    if not isinstance(value, dict):
        return redact(value) if isinstance(value, str) else value
    redacted: dict[str, Any] = {}
    for key, part in value.items():
        shown = key if _WORD.fullmatch(key) else redact(key)
        if shown in redacted:
            shown = f"{shown} {len(redacted) + 1}"
        redacted[shown] = redact_all(part)
    return redacted


def _is_ordinary(text: str, start: int, end: int) -> bool:
    """Whether what matched a value is only part of a name or a field path, as `redis` is in `redisclusters`."""
    found = text[start : min(end, start + 254)]
    before, after = text[max(0, start - 64) : start], text[end : end + 64]
    if found in MASK and before.endswith("["):
        return True
    if _CREDENTIAL_BEFORE.search(before) or after.startswith("@"):
        return False
    is_joined = _JOINED_AFTER.match(after) or (_JOINED_BEFORE.search(before) and not _ESCAPE_BEFORE.search(before))
    if is_joined and _WORD.fullmatch(found):
        return True
    if not _NAME.fullmatch(found):
        return False
    whole_name = _leading_name(before[::-1])[::-1] + found + _leading_name(after)
    return whole_name in _memory.names


def _leading_name(text: str) -> str:
    name = _NAME_CHARACTERS.match(text)
    return name[0] if name else ""


def conceal(resource: str, content: dict[str, Any]) -> dict[str, Any]:
    """An object or a pattern that compares as before, but shows no Secret data, however short."""
    if resource != "secrets":
        return content
    concealed = content | {field: _conceal(content[field]) for field in _DATA_FIELDS if field in content}
    if isinstance(meta := content.get("metadata"), dict) and isinstance(notes := meta.get("annotations"), dict):
        # kubectl, kopf and others keep a copy of the object in an annotation.
        copies = {key: _conceal(text) for key, text in notes.items() if re.search(r'"(stringD|d)ata"', str(text))}
        concealed["metadata"] = meta | {"annotations": notes | copies}
    return concealed


def _conceal(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _conceal(part) for key, part in value.items()}
    return None if value is None else _Concealed(value)


class _Concealed(str):
    _value: object

    def __new__(cls, value: object) -> Self:
        concealed = super().__new__(cls, MASK)
        concealed._value = value
        return concealed

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Concealed) and self._value == other._value

    def __ne__(self, other: object) -> bool:
        return not self == other


def _decoded(value: str) -> str | bytes:
    with contextlib.suppress(ValueError):
        if base64.b64encode(raw := base64.b64decode(value, validate=True)).decode() == value:
            return raw
    return value
