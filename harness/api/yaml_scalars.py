"""What an unquoted YAML word means to kubectl.

PyYAML's own rules would give other objects: it fails on a bare `=`, makes dates of timestamps and 750 of
`12:30`, and takes `y` and `1e3` for text. Each rule here is compared with kubectl in the tests.
"""

import base64
import json
import math
import re

Scalar = str | int | float | bool | None

_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(["y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"], True),
    **dict.fromkeys(["n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"], False),
    **dict.fromkeys(["", "~", "null", "Null", "NULL"], None),
}
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]{1,64}|0[oO][0-7]{1,64}|0[bB][01]{1,64}|0|[1-9][0-9]{0,19})")
_OCTAL = re.compile(r"[-+]?0[0-7]{1,64}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_STANDARD_TAG = "tag:yaml.org,2002:"
_TYPES = {"int": (int,), "float": (int, float), "bool": (bool,), "null": (type(None),)}


def resolve(text: str, *, tag: str | None, quoted: bool) -> Scalar:
    """The value of a scalar. Raises ValueError if it has none that JSON can carry."""
    if tag is None:
        return text if quoted else _guess(text)
    name = tag.removeprefix(_STANDARD_TAG)
    if name == "binary":
        return base64.b64decode(text).decode(errors="replace")
    if name not in _TYPES:
        return text
    value = _guess(text)
    if type(value) not in _TYPES[name]:
        raise ValueError(f"{text!r} is not a valid !!{name}. Remove the tag or correct the value")
    return value


def as_key(value: Scalar) -> str:
    """JSON has only text keys, so `80: x` has the key "80", and `on: x` the key "true"."""
    if value is None:
        raise ValueError("a key is empty or null. Put it in quotes")
    return value if isinstance(value, str) else json.dumps(value)


def whole_if_possible(number: float) -> int | float:
    """kubectl sends 2.0 as 2, so it is a valid count of replicas."""
    return int(number) if number.is_integer() and abs(number) < 2**63 else number


def _guess(text: str) -> Scalar:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    if _NOT_FINITE.fullmatch(text):
        raise ValueError(f"{text} is not a number that Kubernetes can store. Put it in quotes")
    digits = re.sub(r"(?<=\d)_(?=\d)" if text[0] == "." else "_", "", text)
    base = 8 if _OCTAL.fullmatch(digits) else 0
    if (base or _INTEGER.fullmatch(digits)) and -(2**63) <= (integer := int(digits, base)) < 2**64:
        return integer if integer < 2**63 else float(integer)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return whole_if_possible(number)
    return text
