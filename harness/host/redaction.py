"""Keeps tokens, keys and Secret data out of all that we show. Whatever is printed or stored goes through here.

In an object, a secret is known by its place (`conceal`). In text, it is known by its shape or because the value
was seen earlier (`redact`). Text is redacted when it is shown, not when it is recorded: a controller may log a
value before the watch tells us that it is a Secret's, and tests must get the truth from `.read()` and `.logs()`.
"""

import base64
import contextlib
import functools
import json
import re
import threading
import urllib.parse
from collections.abc import Iterator
from typing import Any, Self

MASK = "[redacted]"
SHORTEST = 6  # a shorter value, such as "true", would blot out ordinary words

_MOST_VALUES, _LONGEST_INDEXED = 2000, 16 * 1024
_EDGE = 4  # of a value that was cut short, this much gives it away
_CUTS = ("...", "…")
_DATA_FIELDS = ("data", "stringData")
_SHAPES = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.{0,16000}?-----END [A-Z ]*PRIVATE KEY-----|(?:\\n|[\s\w+/=])*)"
    r"|LS0tLS1CRUdJTi[\w+/=]*"  # PEM, in base64
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"  # a JSON web token
    r"|(?:Bearer|uthorization: Basic) (?P<credential>[\w.~+/=-]{16,})"
)
_LONG_WORD = re.compile(r"[\w+/=-]{20,}")

_known: dict[str, None] = {}  # the one seen last is last
_edition = 0
_lock = threading.Lock()


def learn(value: str | bytes) -> None:
    """From now on, redact this value."""
    global _edition
    text = value.decode(errors="surrogateescape") if isinstance(value, bytes) else value
    with _lock:
        _edition += text not in _known
        _known[text] = _known.pop(text, None)
        if len(_known) > _MOST_VALUES:
            del _known[next(iter(_known))]


def learn_secret(secret: object) -> None:
    """Learn the data of a Secret or of a patch for one, which may be as malformed as a server would refuse."""
    for field in _DATA_FIELDS:
        data = secret.get(field) if isinstance(secret, dict) else None
        for key, value in data.items() if isinstance(data, dict) else ():
            if value is not None and key != "namespace":  # a ServiceAccount's token comes with that
                learn(_decoded(str(value)) if field == "data" else str(value))


def redact(text: str) -> str:
    """The text with a mask over each secret. Line breaks stay, so its lines can still be counted."""
    spans = [found.span(found.lastgroup or 0) for found in _SHAPES.finditer(text)]
    spans += _index(_edition).spans(text)
    pieces, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            pieces += [text[done:start], MASK]
        pieces.append(f"\n{MASK}" * text.count("\n", max(start, done), end))
        done = max(done, end)
    return "".join([*pieces, text[done:]]) if spans else text


def redact_all(value: Any) -> Any:
    """`redact` for each string in a JSON value."""
    if isinstance(value, dict):
        return {key: redact_all(part) for key, part in value.items()}
    if isinstance(value, list):
        return [redact_all(part) for part in value]
    return redact(value) if isinstance(value, str) else value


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


class _Index:
    """Finds each spelling of each value: whole, or what is left after pytest or we have cut it short."""

    def __init__(self, values: list[str]) -> None:
        spellings = {each for value in values for each in _spellings(value) if len(each) >= SHORTEST}
        self._by_head: dict[str, list[str]] = {}
        self._by_tail: dict[str, list[str]] = {}
        for spelling in spellings:
            self._by_head.setdefault(spelling[:_EDGE], []).append(spelling)
            self._by_tail.setdefault(spelling[-_EDGE:], []).append(spelling)
        self._edges = re.compile("|".join(map(re.escape, self._by_head | self._by_tail)) or "(?!)")
        self._all = "\0".join(each for each in spellings if len(each) <= _LONGEST_INDEXED)

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        yield from (word.span() for word in _LONG_WORD.finditer(text) if word[0] in self._all)
        start = -1
        while edge := self._edges.search(text, start + 1):
            start, end = edge.span()
            for spelling in self._by_head.get(edge[0], ()):
                size = _shared(spelling, text[start : start + len(spelling)])
                if size == len(spelling) or text.startswith(_CUTS, start + size):
                    yield start, start + size
            for spelling in self._by_tail.get(edge[0], ()):
                size = _shared(spelling[::-1], text[max(0, end - len(spelling)) : end][::-1])
                if text.endswith(_CUTS, 0, end - size):
                    yield end - size, end


@functools.lru_cache(maxsize=1)
def _index(edition: int) -> _Index:
    with _lock:
        return _Index(list(_known))


def _spellings(value: str) -> Iterator[str]:
    raw = value.encode(errors="surrogateescape")
    if len(raw) >= _EDGE + 1:
        yield base64.b64encode(raw).decode()
    if SHORTEST <= len(raw) <= _LONGEST_INDEXED:
        quoted = json.dumps(value, ensure_ascii=False)[1:-1]
        by_go = re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", quoted)
        yield from (value.strip(), quoted, by_go, json.dumps(quoted)[1:-1], json.dumps(value)[1:-1])
        yield from (repr(value)[1:-1], repr(raw)[2:-1], urllib.parse.quote(raw, safe=""), raw.hex())
        yield " ".join(map(str, raw))  # as Go prints bytes
        yield from (line.strip() for line in value.splitlines() if not line.startswith("-----"))
    elif len(raw) >= SHORTEST:
        yield value


def _decoded(value: str) -> str | bytes:
    with contextlib.suppress(ValueError):
        if base64.b64encode(raw := base64.b64decode(value, validate=True)).decode() == value:
            return raw
    return value


def _shared(one: str, other: str) -> int:
    """The length of what both begin with."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(one), len(other)))
