"""Finds known values in a text, however they were spelt, wrapped or cut short.

Values are looked up by runs of six characters, called grams, so the time that a search takes depends on the length
of the text and not on how many values are known.
"""

import base64
import json
import re
import urllib.parse
from collections.abc import Iterator

SHORTEST = 6  # a shorter value, such as "true", would blot out ordinary words

Span = tuple[int, int]

_GRAM = SHORTEST
_EDGES = (5, 4)  # next to "...", so few characters give a value away
_STRIDE = 14  # with a gram at every 14th character, any piece of 19 holds one
_MOST_GRAMS = 4096  # of one spelling; past that, they lie further apart
_MOST_PLACES = 8  # of one gram; what so many values share tells nothing about any of them
_FEW = 200
_LARGE = 64 * 1024
_MOST_REMEMBERED = 4096

_CUT = re.compile(r"\.\.\.|…|\n")
_LONG_WORD = re.compile(r"[\w+/=-]{20,}")
_SPACE = re.compile(r"(?:\s|\\[nrt])+")
_DIFF_LINE = re.compile(r"^E? +(?:[-+] +)?(\S.{5,})$", re.MULTILINE)
_LAST_LITERAL = re.compile(r"""(?:^|[\s(\[{=])b?(['"])((?:\\.|(?!\1)[^\\]){6,200}?)(?:\1[,)\]}]*|\.\.\.)$""")
_HEADING = re.compile(r"-----.*|[\w\s\"'\[\]-]*[:{\[\]]")  # a line that holds no value, such as `metadata:`
_SETTING = re.compile(
    r"""(?:pass|passw(?:or)?d|token|secret|key)["']?[ \t]*[:=][ \t]*["']?([^\s"',;&]+)|://[^\s:/@]*:([^\s/@]+)@""",
    re.IGNORECASE,
)


class SecretIndex:
    """The spellings of some values, arranged for searching. Values can be added, and not removed."""

    def __init__(self) -> None:
        self._spellings: set[str] = set()
        self._lengths: dict[str, tuple[int, ...]] = {}  # of the spellings that begin with a gram
        self._places: dict[str, tuple[tuple[str, int], ...]] = {}  # a gram's spellings, and its offset in each
        self._tails: set[str] = set()
        self._short_heads: set[str] = set()
        self._short_tails: set[str] = set()
        self._remembered: dict[tuple[int, int], list[Span]] = {}

    def add(self, value: str) -> None:
        self._remembered.clear()
        is_large = len(value) > _LARGE
        for spelling in _as_text(value):
            if self._add_whole(spelling):
                self._add_edges(spelling)
                self._add_middle(spelling)
        for spelling in () if is_large else _as_codes(value):
            if self._add_whole(spelling):
                self._add_edges(spelling)
        for part in _parts(value):
            if self._add_whole(part) and not is_large:
                self._add_edges(part)

    def find(self, text: str) -> list[Span]:
        """A report shows one text several times over, so the answers are remembered, without the texts."""
        key = (len(text), hash(str(text)))  # a subclass may have no hash
        if key not in self._remembered:
            if len(self._remembered) >= _MOST_REMEMBERED:
                self._remembered.clear()
            self._remembered[key] = [*self._wholes(text), *self._pieces(text), *self._stumps(text)]
        return self._remembered[key]

    def _add_whole(self, spelling: str) -> bool:
        """Says whether it is new."""
        if len(spelling) < SHORTEST or spelling in self._spellings:
            return False
        self._spellings.add(spelling)
        self._tails.add(spelling[-_GRAM:])
        lengths = self._lengths.get(spelling[:_GRAM], ())
        if len(spelling) not in lengths:
            self._lengths[spelling[:_GRAM]] = (*lengths, len(spelling))
        return True

    def _add_edges(self, spelling: str) -> None:
        self._add_gram(spelling, 0)
        self._add_gram(spelling, len(spelling) - _GRAM)
        for size in _EDGES:
            self._short_heads.add(spelling[:size])
            self._short_tails.add(spelling[-size:])

    def _add_middle(self, spelling: str) -> None:
        stride = max(_STRIDE, len(spelling) // _MOST_GRAMS)
        offsets = set(range(stride, len(spelling), stride))
        if len(spelling) <= _LARGE:  # pytest wraps a string at its spaces
            for space in _SPACE.finditer(spelling):
                offsets.update([space.start() - _GRAM, space.end()])
        for offset in offsets:
            if 0 < offset < len(spelling) - _GRAM:
                self._add_gram(spelling, offset)

    def _add_gram(self, spelling: str, offset: int) -> None:
        gram = spelling[offset : offset + _GRAM]
        self._places[gram] = ((spelling, offset), *self._places.get(gram, ()))[:_MOST_PLACES]

    def _wholes(self, text: str) -> Iterator[Span]:
        for start in self._starts(text):
            for length in self._lengths[text[start : start + _GRAM]]:
                end = start + length
                if text[end - _GRAM : end] in self._tails and text[start:end] in self._spellings:
                    yield start, end

    def _starts(self, text: str) -> Iterator[int]:
        """Where the first gram of any spelling is. With few of them, one search for each beats a loop in Python."""
        heads = self._lengths
        if len(heads) > _FEW or len(text) < _FEW:
            yield from (start for start in range(len(text)) if text[start : start + _GRAM] in heads)
            return
        for head in heads:
            start = text.find(head)
            while start >= 0:
                yield start
                start = text.find(head, start + 1)

    def _pieces(self, text: str) -> Iterator[Span]:
        """The stretches that may be out of the middle of a value, and are."""
        for start, end in _possible_pieces(text):
            piece = text[start:end]
            for spelling, origin in self._alignments(text, start, min(end, start + 300)):
                if origin <= start and spelling.startswith(piece, start - origin):
                    yield start, end
                    break

    def _stumps(self, text: str) -> Iterator[Span]:
        """The start of a value just before "...", and the end of one just after it."""
        start, follows_cut = 0, False
        for boundary in _CUT.finditer(f"{text}\n"):
            is_cut = boundary[0] != "\n"
            if is_cut:
                yield from self._head_ending(text, start, boundary.start())
            if follows_cut:
                yield from self._tail_starting(text, start, boundary.start())
            start, follows_cut = boundary.end(), is_cut

    def _head_ending(self, text: str, start: int, end: int) -> Iterator[Span]:
        for size in _EDGES:
            if end - size >= start and text[end - size : end] in self._short_heads:
                yield end - size, end
        for spelling, origin in self._alignments(text, start, end):
            fits = origin >= 0 and spelling.startswith(text[end - _GRAM : end], end - _GRAM - origin)
            if fits and spelling.startswith(text[origin:end]):
                yield origin, end
                return

    def _tail_starting(self, text: str, start: int, end: int) -> Iterator[Span]:
        for size in _EDGES:
            if start + size <= end and text[start : start + size] in self._short_tails:
                yield start, start + size
        longest = start
        for spelling, origin in self._alignments(text, start, end):
            stop = origin + len(spelling)
            is_longer = origin <= start and longest < stop <= len(text)
            fits = is_longer and spelling.startswith(text[start : start + _GRAM], start - origin)
            if fits and spelling.endswith(text[start:stop]):
                longest = stop
        if longest > start:
            yield start, longest

    def _alignments(self, text: str, start: int, end: int) -> Iterator[tuple[str, int]]:
        """Each spelling that shares a gram with the stretch, and where in the text that spelling would begin."""
        for position in range(start, end - _GRAM + 1):
            for spelling, offset in self._places.get(text[position : position + _GRAM], ()):
                yield spelling, position - offset


def _possible_pieces(text: str) -> Iterator[Span]:
    """Long words, and what is on a line of pytest's diffs, where long strings are wrapped or partly skipped."""
    for word in _LONG_WORD.finditer(text):
        yield word.span()
    for line in _DIFF_LINE.finditer(text):
        yield line.span(1)
        start = max(line.start(1), line.end() - 240)
        literal = _LAST_LITERAL.search(text[start : line.end()])
        if literal:
            yield start + literal.start(2), start + literal.end(2)


def _as_text(value: str) -> Iterator[str]:
    """As it is, in base64, and as Python and JSON quote it."""
    raw = value.encode(errors="surrogateescape")
    if len(raw) >= SHORTEST - 1:
        yield base64.b64encode(raw).decode()
    if len(raw) >= SHORTEST:
        yield value.strip()
        yield repr(value)[1:-1]
        yield repr(raw)[2:-1]
        yield json.dumps(value)[1:-1]


def _as_codes(value: str) -> Iterator[str]:
    """The rarer and longer spellings."""
    raw = value.encode(errors="surrogateescape")
    if len(raw) < SHORTEST:
        return
    quoted = json.dumps(value, ensure_ascii=False)[1:-1]
    yield quoted
    yield json.dumps(quoted)[1:-1]
    yield re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", quoted)  # as Go writes JSON
    yield urllib.parse.quote(raw, safe="")
    yield urllib.parse.quote_plus(raw)
    yield base64.urlsafe_b64encode(raw).decode().rstrip("=")
    yield raw.hex()
    yield " ".join(map(str, raw))  # as Go prints bytes


def _parts(value: str) -> Iterator[str]:
    """What a program takes out of a file or a URL: the lines, and the passwords."""
    for line in value.splitlines():
        line = line.strip()
        if not _HEADING.fullmatch(line):
            yield line
            yield json.dumps(line)[1:-1]
    for setting in _SETTING.finditer(value):
        yield setting[1] or setting[2]
