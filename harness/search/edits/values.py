"""Values that a schema allows. Where a field's name or form is well known, they also make sense.

A value that passes the schema and means nothing only shows how a controller says no, so the sensible ones come first.
"""

import contextlib
import math
import re
import warnings
from collections.abc import Iterator
from typing import Any

from harness.api.client import Object
from harness.faults.edit import WORD

_LARGEST_COUNT = 10  # a number may count pods, and a bound of two billion would fill the cluster
_NOT_A_COUNT = re.compile(r"port$|percent|weight|seconds|priority|mode$", re.IGNORECASE)
_QUANTITY = re.compile(r"(\d+)(m|[kMGT]|[KMGT]i)")
_DURATION = re.compile(r"(\d+(ms|s|m|h))+")
_ON_LINUX = {"key": "kubernetes.io/os", "operator": "In", "values": ["linux"]}
_SELECTOR = {"matchLabels": {WORD: "yes"}}

# By a field's name. The first pattern that is found in it counts.
_TEXTS = {
    r"pullpolicy$": ["Always", "IfNotPresent"],
    r"image(name)?$": [f"example.com/{WORD}:1.0", f"example.com/{WORD}:2.0"],
    r"^restartpolicy$": ["OnFailure", "Never", "Always"],
    r"^dnspolicy$": ["Default", "ClusterFirst"],
    r"^protocol$": ["TCP", "UDP"],
    r"^operator$": ["Exists"],
    r"^effect$": ["NoSchedule", "NoExecute"],
    r"^topologykey$": ["kubernetes.io/hostname"],
    r"^whenunsatisfiable$": ["ScheduleAnyway"],
    r"^accessmodes?$": ["ReadWriteOnce"],
    r"^servicetype$": ["NodePort", "ClusterIP"],
    r"^storageclass(name)?$": ["standard"],
    r"^serviceaccount(name)?$": ["default"],
    r"loglevel$": ["debug", "info"],
    r"cpu$": ["100m", "200m"],
    r"(memory|storage|size|capacity|sizelimit)$": ["1Gi", "2Gi"],
    r"(timeout|interval|duration|period|ttl|delay|retention)$": ["7m", "11m"],
    r"(schedule|cron)$": ["0 3 1 1 *", "0 4 1 1 *"],
    r"timezone$": ["Etc/UTC"],
    r"version$|^tag$": ["1.0.0", "1.0.1"],
    # A controller may call what it is given, so no address leads off this machine or to a port that is in use.
    r"(url|uri|endpoint)s?$": [f"http://127.0.0.1:0/{WORD}"],
    r"(host|hostname|domain|server)s?$": ["localhost"],
    r"(cidr|range)s?$": ["127.0.0.0/8"],
    r"(^ip|address)(s|es)?$": ["127.0.0.1"],
    r"(path|dir|directory)$": [f"/{WORD}"],
}
_FORMATS = {
    "date-time": ["2099-01-01T00:00:00Z"],
    "date": ["2099-01-01"],
    "duration": ["7m"],
    "byte": ["ZXhwbG9yZWQ="],
    "uuid": ["00000000-0000-4000-8000-000000000000"],
    "email": [f"{WORD}@example.com"],
    "uri": [f"http://127.0.0.1:0/{WORD}"],
    "hostname": ["localhost"],
    "ipv4": ["127.0.0.1"],
    "ipv6": ["::1"],
    "cidr": ["127.0.0.0/8"],
}
_ANY_TEXT = [WORD, f"{WORD}-2", "1", "2", "1Gi", "7m", "1.0.0", "v1", "50%", f"/{WORD}", f"{WORD}/a", WORD.upper()]
_BLOCKS: dict[str, list[Object]] = {
    r"resources$": [
        {"requests": {"cpu": "100m", "memory": "64Mi"}, "limits": {"cpu": "200m", "memory": "128Mi"}},
        {"requests": {"storage": "1Gi"}},
    ],
    r"^(requests|limits)$": [{"memory": "128Mi"}],
    r"^affinity$": [
        {
            "nodeAffinity": {
                "requiredDuringSchedulingIgnoredDuringExecution": {
                    "nodeSelectorTerms": [{"matchExpressions": [_ON_LINUX]}]
                }
            }
        }
    ],
    r"nodeselector$": [{"kubernetes.io/os": "linux"}],
    r"selector$": [_SELECTOR],
    r"^matchexpressions$": [_ON_LINUX],
    r"tolerations$": [{"key": WORD, "operator": "Exists", "effect": "NoSchedule"}],
    r"env(vars)?$": [{"name": WORD.upper(), "value": "yes"}],
    r"(containers|sidecars)$": [{"name": WORD, "image": f"example.com/{WORD}:1.0"}],
    r"volumes$": [{"name": WORD, "emptyDir": {}}],
    r"probe$": [{"exec": {"command": ["true"]}}],
    r"pullsecrets$": [{"name": WORD}],
}


def values_for(name: str, schema: Object, current: Any = None) -> list[Any]:
    """Other values than the present one, the most sensible first. For a list's item, `name` is the list's."""
    found: list[Any] = []
    for value in _candidates(name, schema, current):
        if value is not None and value != current and value not in found and fits(value, schema):
            found.append(value)
    return found


def smallest(name: str, schema: Object) -> Any:
    """A value with no more than the schema requires."""
    form = type_of(schema)
    if form == "object":
        return _smallest_block(schema)
    if form == "array":
        item = schema.get("items") or {}
        choices = values_for(name, item) or [smallest(name, item)]
        return [choices[index % len(choices)] for index in range(max(1, schema.get("minItems", 0)))]
    return next(iter(values_for(name, schema)), WORD)


def holds_a_pod(schema: Object) -> bool:
    """Whether it is a pod's spec, or a template around one, or a list of those."""
    fields = (schema.get("items") or schema).get("properties", {})
    return "containers" in fields or any(holds_a_pod(fields[name]) for name in ("spec", "template") if name in fields)


def required_by(schema: Object) -> list[str]:
    """With those of the first choice, where the schema offers several."""
    choices = [*schema.get("allOf", []), *schema.get("oneOf", [])[:1], *schema.get("anyOf", [])[:1]]
    return [name for part in [schema, *choices] for name in part.get("required", [])]


def type_of(schema: Object) -> str:
    if schema.get("x-kubernetes-int-or-string"):
        return "int-or-string"
    return str(schema.get("type", "object"))


def schema_of(value: Any) -> Object:
    """For what a CRD leaves open, the sample itself is all that there is to go by."""
    if isinstance(value, dict):
        return {"type": "object", "properties": {key: schema_of(part) for key, part in value.items()}}
    if isinstance(value, list):
        return {"type": "array", "items": schema_of(value[0] if value else "")}
    return {"type": {bool: "boolean", int: "integer", float: "number"}.get(type(value), "string")}


def part_of(schema: Object, key: str, value: Any = None) -> Object | None:
    """The schema of one field of a block or a map. None if there may be no such field."""
    if key in schema.get("properties", {}):
        return dict(schema["properties"][key])
    if isinstance(schema.get("additionalProperties"), dict):
        return dict(schema["additionalProperties"])
    if schema.get("additionalProperties") or schema.get("x-kubernetes-preserve-unknown-fields"):
        return schema_of(value)
    return None


def fits(value: Any, schema: Object) -> bool:
    """By all but the rules in CEL, which are left to the server."""
    if "enum" in schema:
        return value in schema["enum"]
    form = type_of(schema)
    if isinstance(value, bool):
        return form == "boolean"
    if isinstance(value, int | float):
        is_number = form == "number" or (form in ("integer", "int-or-string") and isinstance(value, int))
        lowest, highest = _bounds(schema)
        return is_number and lowest <= value <= highest and not value % schema.get("multipleOf", value or 1)
    if isinstance(value, str):
        return form in ("string", "int-or-string") and _has_size(value, schema, "Length") and _matches(value, schema)
    if isinstance(value, list):
        item = schema.get("items") or {}
        return form == "array" and _has_size(value, schema, "Items") and all(fits(each, item) for each in value)
    if form != "object" or not isinstance(value, dict) or not _has_size(value, schema, "Properties"):
        return False
    for name in schema.get("required", []):
        if name not in value and "default" not in (part_of(schema, name) or {}):
            return False
    for key, part in value.items():
        part_schema = part_of(schema, key, part)
        if part_schema is None or not fits(part, part_schema):
            return False
    return True


def _candidates(name: str, schema: Object, current: Any) -> Iterator[Any]:
    form = type_of(schema)
    if current is None and form not in ("object", "array"):
        yield schema.get("example")
    if "enum" in schema:
        yield from schema["enum"]
    elif form == "boolean":
        yield from (not schema.get("default", False), bool(schema.get("default")))
    elif form in ("integer", "number"):
        yield from _numbers(name, schema, current)
    elif form == "int-or-string" and (isinstance(current, int) or "pattern" not in schema):
        yield from _numbers(name, schema, current if isinstance(current, int) else None)
    elif form == "int-or-string":
        yield from _texts(name if _known(_TEXTS, name) else "memory", schema, current)
    elif form == "string":
        yield from _texts(name, schema, current)
    elif form == "array":
        yield smallest(name, schema)
    else:
        yield from _known(_BLOCKS, name)
        if isinstance(schema.get("additionalProperties"), dict):
            yield {WORD: smallest(WORD, schema["additionalProperties"])}
        else:
            yield _smallest_block(schema)


def _smallest_block(schema: Object) -> Object:
    block = {}
    for name in required_by(schema):
        part = part_of(schema, name) or {"type": "string"}
        block[name] = part["default"] if "default" in part else smallest(name, part)
    for name, part in schema.get("properties", {}).items():
        # Kubernetes' own schema of a container leaves the image optional, and no pod can do without.
        is_needed = name == "image" and "name" in block and "imagePullPolicy" in schema["properties"]
        is_needed = is_needed or (name in ("spec", "template") and holds_a_pod(part))
        if name not in block and (is_needed or len(block) < schema.get("minProperties", 0)):
            block[name] = smallest(name, part)
    if "backoffLimit" in schema.get("properties", {}) and "containers" in block.get("template", {}).get("spec", {}):
        block["template"]["spec"]["restartPolicy"] = "Never"  # a Job refuses a pod's default
    if schema.get("x-kubernetes-embedded-resource"):
        block = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": WORD}} | block
    return block


def _numbers(name: str, schema: Object, current: float | None) -> Iterator[float]:
    lowest, highest = _bounds(schema)
    step = schema.get("multipleOf", 1)
    usual = schema.get("default") if current is None else current
    if isinstance(usual, int | float):
        yield usual + step
    elif re.search(r"port$", name, re.IGNORECASE):
        yield 30080 if name == "nodePort" else 8080
    else:
        yield 30 if name.lower().endswith("seconds") else step
        yield 2 * step
    yield 0
    if math.isfinite(lowest) and lowest >= -1:
        yield lowest
    if highest <= _LARGEST_COUNT or (math.isfinite(highest) and _NOT_A_COUNT.search(name)):
        yield highest
    if isinstance(usual, int | float) and usual > step:
        yield usual - step


def _texts(name: str, schema: Object, current: object) -> list[str]:
    """Those of the best source that has any which fit."""
    sources = [
        _FORMATS.get(schema.get("format", ""), []),
        _like(name, current) if isinstance(current, str) else [],
        _known(_TEXTS, name),
        _ANY_TEXT[:2],
        [*_ANY_TEXT, *re.findall(r"[A-Za-z][\w-]+", schema.get("pattern", "")), "a" * schema.get("minLength", 1)],
    ]
    for source in sources:
        fitting = [text for text in source if text != current and fits(text, schema)]
        if fitting:
            return fitting[:2]
    return []


def _like(name: str, text: str) -> list[str]:
    """Another text of the same form."""
    quantity = _QUANTITY.fullmatch(text)
    if quantity:
        return [f"{2 * int(quantity[1])}{quantity[2]}", f"{int(quantity[1]) // 2 or 3}{quantity[2]}"]
    if _DURATION.fullmatch(text):
        return ["7m", "11m"]
    if text in ("true", "false"):
        return ["true", "false"]
    if text.isascii() and text.isdigit():
        return [str(int(text) + 1)]
    if re.search(r"(image|imagename|version|tag)$", name, re.IGNORECASE) and "@" not in text:
        start, colon, tag = text.rpartition(":")
        numbered = re.fullmatch(r"(v?(?:\d+\.)*)(\d+)([^/]*)", tag)
        if numbered:
            return [f"{start}{colon}{numbered[1]}{int(numbered[2]) + 1}{numbered[3]}"]
    if "\n" in text:  # a file of some sort, and nearly all of those allow a blank line
        return [f"{text}\n"]
    return []


def _known(table: dict[str, list[Any]], name: str) -> list[Any]:
    for pattern, values in table.items():
        if re.search(pattern, name.lower()):
            return values
    return []


def _bounds(schema: Object) -> tuple[float, float]:
    lowest = schema.get("minimum", -math.inf) + bool(schema.get("exclusiveMinimum"))
    highest = schema.get("maximum", math.inf) - bool(schema.get("exclusiveMaximum"))
    return lowest, highest


def _has_size(value: str | list[Any] | Object, schema: Object, what: str) -> bool:
    return bool(schema.get(f"min{what}", 0) <= len(value) <= schema.get(f"max{what}", math.inf))


def _matches(text: str, schema: Object) -> bool:
    """The pattern is Go's. One that Python can't read is left to the server."""
    with contextlib.suppress(re.error), warnings.catch_warnings(action="ignore"):
        return bool(re.search(schema.get("pattern", ""), text))
    return True
