"""Reads a TOML file against a JSON Schema, so that every mistake is told with its line. Spells values as TOML too.

The schema that editors get is the only list of the keys. Only the few keywords that it uses are checked here:
a general validator can say that nothing under `anyOf` fitted, but not which key was meant.
"""

import datetime
import difflib
import json
import re
import tomllib
from pathlib import Path
from typing import Any

from harness.errors import HarnessError

Table = dict[str, Any]
FieldPath = tuple[str | int, ...]

_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "string": ((str,), "text in quotes"),
    "integer": ((int,), "a whole number"),
    "number": ((int, float), "a number"),
    "boolean": ((bool,), "true or false"),
    "array": ((list,), "a list"),
    "object": ((dict,), "a table"),
}


class TomlFile:
    """A file that has been read and fits its schema. Messages never show a value, which may be a secret."""

    def __init__(self, path: Path, schema: Table) -> None:
        self.path, self._schema = path, schema
        try:
            self._text = path.read_text(encoding="utf-8-sig")
            self.content = tomllib.loads(self._text)
        except OSError as error:
            raise HarnessError(f"Cannot read {path}: {error.strerror}.") from None
        except UnicodeDecodeError:
            raise HarnessError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
        except tomllib.TOMLDecodeError as error:
            raise HarnessError(f"{path} is not valid TOML: {error}.") from None
        self._check(self.content, schema, ())

    def mistake(self, place: FieldPath, text: str) -> HarnessError:
        return HarnessError(f"{self.path}:{self._line_of(place)}: {text}")

    def _check(self, value: object, schema: Table, place: FieldPath) -> None:
        schema = self._fitting(value, schema, place)
        name = _dotted(place)
        if "enum" in schema and value not in schema["enum"]:
            raise self.mistake(place, f"{name} can only be {' or '.join(map(as_toml, schema['enum']))}.")
        if isinstance(value, int | float) and value < schema.get("minimum", value):
            raise self.mistake(place, f"{name} must be {schema['minimum']} or more.")
        if isinstance(value, int | float) and value > schema.get("maximum", value):
            raise self.mistake(place, f"{name} must be {schema['maximum']} or less.")
        if not value and ("minItems" in schema or "minProperties" in schema):
            raise self.mistake(place, f"{name} is empty. Fill it in, or leave it out.")
        if isinstance(value, datetime.date | datetime.time):
            raise self.mistake(place, f"{name} is a date or a time, which JSON lacks. Put it in quotes.")
        if isinstance(value, list):
            for index, item in enumerate(value):
                self._check(item, schema.get("items", {}), (*place, index))
        if isinstance(value, dict):
            self._check_table(value, schema, place)

    def _check_table(self, table: Table, schema: Table, place: FieldPath) -> None:
        known, others = schema.get("properties", {}), schema.get("additionalProperties", {})
        where = f" in {_dotted(place)}" if place else ""
        for key, item in table.items():
            if key not in known and others is False:
                raise self.mistake((*place, key), f"There is no key `{key}`{where}. {self._key_meant(key, known)}")
            self._check(item, known.get(key, others), (*place, key))
        for key in schema.get("required", ()):
            if key not in table:
                values = known.get(key, {}).get("enum")
                cure = f" Add `{key} = {as_toml(values[0])}`." if values else ""
                raise self.mistake(place, f"The key `{key}` is missing{where}.{cure}")

    def _key_meant(self, key: str, known: Table) -> str:
        if key in self._schema["properties"]:
            return "It belongs at the top of the file, above the first [table]."
        nearest = difflib.get_close_matches(key.lower(), known, n=1)
        return f"Did you mean `{nearest[0]}`?" if nearest else f"The keys are {', '.join(known)}."

    def _fitting(self, value: object, schema: Table, place: FieldPath) -> Table:
        """Of the forms that the schema allows, the one that the value was meant to have."""
        if "$ref" in schema:
            schema = self._schema["definitions"][schema["$ref"].rpartition("/")[2]]
        forms: list[Table] = schema.get("anyOf", [schema])
        fitting = [form for form in forms if "type" not in form or type(value) in _TYPES[form["type"]][0]]
        if not fitting:
            wanted = " or ".join(dict.fromkeys(_TYPES[form["type"]][1] for form in forms))
            given = next((words for kinds, words in _TYPES.values() if type(value) in kinds), "a date or a time")
            raise self.mistake(place, f"{_dotted(place)} must be {wanted}, not {given}.{_cure(value, forms, place)}")
        if isinstance(value, dict):
            return max(fitting, key=lambda form: _likeness(value, form))
        return fitting[0]

    def _line_of(self, place: FieldPath) -> int:
        """tomllib keeps no positions, so this reads more and more of the file, until the place is in what it read."""
        lines = self._text.split("\n")
        start = 0  # of the statement that is being read, which may have several lines
        for end in range(1, len(lines) + 1):
            try:
                value: Any = tomllib.loads("\n".join(lines[:end]))
                for part in place:
                    value = value[part]
            except tomllib.TOMLDecodeError:
                continue
            except LookupError:
                start = end
                continue
            key = re.compile(rf"\b{re.escape(str(place[-1]))}\b\W*=" if place else "")
            return next((number + 1 for number in range(start, end) if key.search(lines[number])), start + 1)
        return 1


def as_toml(value: object) -> str:
    """On one line."""
    if isinstance(value, dict):
        pairs = [f"{_as_key(key)} = {as_toml(item)}" for key, item in value.items() if item is not None]
        return f"{{ {', '.join(pairs)} }}" if pairs else "{}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_toml, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def _dotted(place: FieldPath) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place).removeprefix(".")


def _as_key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else as_toml(key)


def _likeness(table: Table, form: Table) -> int:
    """How many of the keys that the form needs the table has, or nearly has."""
    return sum(bool(difflib.get_close_matches(key, table, cutoff=0.7)) for key in form.get("required", ()))


def _cure(value: object, forms: list[Table], place: FieldPath) -> str:
    wanted = forms[0]["type"]
    if isinstance(value, dict) and wanted == "array":
        header = ".".join(part for part in place if isinstance(part, str))
        return f" Begin each of its tables with [[{header}]]."
    if isinstance(value, dict) and wanted == "string":
        return " A key with a dot in it needs quotes."
    return ' Write it as ["first", "second"].' if wanted == "array" and isinstance(value, str) else ""
