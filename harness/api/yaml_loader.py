"""Turns YAML or JSON text into plain values, each with the lines it came from.

Values are built from the parser's events, not by a PyYAML loader. That gives kubectl's reading of merges and
reused anchors, and lets a nesting or alias bomb be refused before it has cost any time or memory.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from harness.api.yaml_scalars import as_key, resolve
from harness.errors import HarnessError

MAX_DEPTH = 200
MAX_ALIAS_BYTES = 16 * 2**20
TEMPLATE_CURE = "Render it first; for a chart, list Helm(chart) in the Release"

_VALUE_BYTES = 16
_PARSER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_SLIPS = {
    r"""[^#"']*?(\{\{(?!\{)|\{%|<%)""": f"an unrendered template. {TEMPLATE_CURE}",
    r" *\t": "a tab in the indentation. Use spaces",
    r"([^:]*:| *)\xa0": "a no-break space, as pasted from a web page. Use a plain space",
    r"```": "a Markdown fence. Remove it",
    r" *//": "a `//` comment. YAML's comments start with `#`, and JSON has none",
}
_SPACE = re.compile(r"\s*")


@dataclass(slots=True)
class Lines:
    """The line on which a value begins, and the same for its parts. A tree costs no more when it is deep."""

    line: int = 0
    parts: "dict[str | int, Lines] | None" = None

    def of(self, key: str | int) -> "Lines":
        """A part that has no line of its own, such as a merged field, gets line 0."""
        return (self.parts or {}).get(key) or Lines()


@dataclass(frozen=True)
class Parsed:
    """One document. An alias shares its anchor's value, so copy `value` before changing it."""

    value: Any
    lines: Lines


def read_documents(text: str, origin: str) -> list[Parsed]:
    text = text.removeprefix("\ufeff")
    if text.lstrip().startswith("{"):
        # JSON is nearly YAML, but for objects in a row, tabs, and escaped surrogate pairs.
        try:
            return list(_json_documents(text))
        except (ValueError, RecursionError):
            pass
    builder = _Builder(text)
    try:
        return list(builder.documents())
    except yaml.MarkedYAMLError as error:
        marks = [mark.line + 1 for mark in (error.context_mark, error.problem_mark) if mark]
        context = f" ({error.context} from line {marks[0]})" if error.context else ""
        problem = f"not valid YAML: {error.problem}{context}. Check indentation, quotes and commas"
        raise _error(text, origin, marks, problem) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, max(text.find(chr(error.character)), 0)) + 1
        problem = f"the character U+{error.character:04X} is not allowed in YAML. Remove or escape it"
        raise HarnessError(f"{origin}, line {line}: {problem}.") from None
    except ValueError as error:
        raise _error(text, origin, [builder.line], str(error)) from None


def _json_documents(text: str) -> Iterator[Parsed]:
    decoder, end, line, counted = json.JSONDecoder(), 0, 1, 0
    while (space := _SPACE.match(text, end)) and (start := space.end()) < len(text):
        value, end = decoder.raw_decode(text, start)
        line, counted = line + text.count("\n", counted, start), start
        yield Parsed(value, Lines(line))


def _error(text: str, origin: str, suspects: list[int], problem: str) -> HarnessError:
    """The parser may notice a slip some lines late, and describes it obscurely. No line is quoted: secrets."""
    lines, last = text.split("\n"), suspects[-1]
    for number in range(max(min(suspects[0], last - 2), 1), min(last, len(lines)) + 1):
        for slip, cause in _SLIPS.items():
            if re.match(slip, lines[number - 1][:200]):
                return HarnessError(f"{origin}, line {number}: {cause}.")
    return HarnessError(f"{origin}, line {last}: {problem}.")


class _Builder:
    def __init__(self, text: str) -> None:
        self.line = 1
        self._events = yaml.parse(text, Loader=_PARSER)
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._bytes = 0
        self._alias_bytes = 0

    def documents(self) -> Iterator[Parsed]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                self._anchors = {}
                first = self._next()
                lines = Lines(self.line)
                yield Parsed(self._value(first, lines, depth=0), lines)

    def _next(self) -> Any:
        event: Any = next(self._events)
        self.line = event.start_mark.line + 1
        return event

    def _value(self, event: Any, lines: Lines, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor))
        if depth > MAX_DEPTH:
            raise ValueError(f"values are nested more than {MAX_DEPTH} deep. Flatten them")
        before = self._bytes
        self._bytes += _VALUE_BYTES
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            self._bytes += len(event.value)
            value = resolve(event.value, tag=event.tag, quoted=bool(event.style))
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._sequence(lines, depth + 1)
        else:
            value = self._mapping(lines, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._bytes - before)
        return value

    def _alias(self, name: str) -> Any:
        if name not in self._anchors:
            raise ValueError(f"*{name} has no finished &{name} above it in its document. Add one, or quote it")
        value, size = self._anchors[name]
        self._bytes += size
        self._alias_bytes += size
        if self._alias_bytes > MAX_ALIAS_BYTES:
            raise ValueError(f"aliases expand to more than {MAX_ALIAS_BYTES >> 20} MiB. Use fewer of them")
        return value

    def _sequence(self, lines: Lines, depth: int) -> list[Any]:
        items: list[Any] = []
        lines.parts = {}
        for event in self._until(yaml.SequenceEndEvent):
            own = lines.parts[len(items)] = Lines(self.line)
            items.append(self._value(event, own, depth))
        return items

    def _mapping(self, lines: Lines, depth: int) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        lines.parts = {}
        for event in self._until(yaml.MappingEndEvent):
            key = self._key(event)
            own = lines.parts[key] = Lines(self.line)
            value = self._value(self._next(), own, depth)
            if key == "<<" and not getattr(event, "style", None):
                _merge(fields, value)
            else:
                fields[key] = value
        return fields

    def _key(self, event: Any) -> str:
        if not isinstance(event, yaml.CollectionStartEvent):
            word = self._value(event, Lines(), depth=0)
            if not isinstance(word, dict | list):
                return as_key(word)
        raise ValueError("a key is a list or a mapping. Put it in quotes")

    def _until(self, end: type) -> Iterator[Any]:
        event = self._next()
        while not isinstance(event, end):
            yield event
            event = self._next()


def _merge(fields: dict[str, Any], sources: Any) -> None:
    """As in kubectl, and unlike in the YAML specification, a merge overrides the keys above it."""
    for source in reversed(sources) if isinstance(sources, list) else [sources]:
        if not isinstance(source, dict):
            raise ValueError("`<<` takes a mapping or a list of mappings. Point it at one")
        fields.update(source)
