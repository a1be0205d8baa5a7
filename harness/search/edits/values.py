"""Values that a schema allows. Where a field's name or form is well known, they also make sense.

A value that passes the schema and means nothing only shows how a controller says no, so the sensible ones come first.
The edges are kept apart from them, since an edit that is refused hides those that are made with it.
"""

import functools
import math
import re
from collections.abc import Iterator
from typing import Any

from harness.api.client import Object
from harness.api.validation import IS_RESOURCE, fits
from harness.faults.edit import WORD
from harness.search.edits.patterns import texts_matching
from harness.search.edits.shapes import NEEDED, part_of, type_of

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
    r"^storageclass(name)?$": ["standard", WORD],
    r"^serviceaccount(name)?$": ["default", WORD],
    r"loglevel$": ["debug", "info"],
    r"cpu$": ["100m", "200m"],
    r"storage(size)?$": ["1Gi", "100Gi"],
    r"(memory|size|capacity|sizelimit)$": ["1Gi", "2Gi"],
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
_ANY_TEXT += [f"http://127.0.0.1:0/{WORD}", f"https://127.0.0.1:0/{WORD}"]
_BLOCKS: dict[str, list[Object]] = {
    r"claimresources$": [{"requests": {"storage": "1Gi"}}],
    r"resources$": [{"requests": {"cpu": "100m", "memory": "64Mi"}, "limits": {"cpu": "200m", "memory": "128Mi"}}],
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
    r"^nodeselectorterms$": [{"matchExpressions": [_ON_LINUX]}],
    r"^matchexpressions$": [_ON_LINUX],
    r"tolerations$": [{"key": WORD, "operator": "Exists", "effect": "NoSchedule"}],
    r"env(vars)?$": [{"name": WORD.upper(), "value": "yes"}],
    r"(containers|sidecars)$": [{"name": WORD, "image": f"example.com/{WORD}:1.0"}],
    r"volumes$": [{"name": WORD, "emptyDir": {}}],
    r"probe$": [{"exec": {"command": ["true"]}}],
    r"pullsecrets$": [{"name": WORD}],
}
_PLAIN_TYPES = {"string": str, "integer": int, "boolean": bool}
_NO_RULES = {"type", "description", "format", "default"}
_REFERENCE = {"name", "key", "namespace", "optional", "kind", "group", "apiGroup", "apiVersion"}


def values_for(name: str, schema: Object, current: Any = None) -> list[Any]:
    """Other values than the present one, the most sensible first. For a list's item, `name` is the list's."""
    return _fitting(_candidates(name, schema, current), schema, current)


def edges_for(name: str, schema: Object, current: Any = None) -> list[Any]:
    """Values that the schema allows, and that a controller's author may not have thought of."""
    form = type_of(schema)
    edges: list[Any] = []
    if form == "array":
        edges.append([])
    elif "enum" not in schema and _is_number(schema, current):
        lowest, highest = _bounds(schema)
        edges.append(0)
        if lowest >= -1:
            edges.append(lowest)
        if highest <= _LARGEST_COUNT or (math.isfinite(highest) and _NOT_A_COUNT.search(name)):
            edges.append(highest)
    elif form == "string" and name.lower().endswith(("image", "imagename")):
        folder, slash, last = (current or f"example.com/{WORD}").partition("@")[0].rpartition("/")
        edges += [folder + slash + last.partition(":")[0], f"example.com:5000/{WORD}"]  # no tag, though a colon
    elif form == "object" and current is None:
        whole = whole_reference(schema)
        for left_out in whole:
            edges.append({key: part for key, part in whole.items() if key != left_out})
    return _fitting(iter(edges), schema, current)


def has_usual_block(name: str) -> bool:
    return bool(_known(_BLOCKS, name))


def whole_reference(schema: Object) -> Object:
    """A value that names an object, and a key in it if it can. Empty if this is not the schema of a reference."""
    fields = schema.get("properties", {})
    if "name" not in fields or not fields.keys() <= _REFERENCE:
        return {}
    return _smallest_block(schema) | {key: smallest(key, fields[key]) for key in ("name", "key") if key in fields}


def smallest(name: str, schema: Object) -> Any:
    """A value with no more than the schema requires."""
    form = type_of(schema)
    if form == "object":
        return _smallest_block(schema)
    if form == "array":
        item = schema.get("items") or {}
        choices = values_for(name, item) or [smallest(name, item)]
        return [choices[index % len(choices)] for index in range(max(1, schema.get("minItems", 0)))]
    return (values_for(name, schema) or edges_for(name, schema) or [WORD])[0]


def holds_a_pod(schema: Object) -> bool:
    """Whether it is a pod's spec, or a template around one, or a list of those."""
    fields = (schema.get("items") or schema).get("properties", {})
    return "containers" in fields or any(holds_a_pod(fields[name]) for name in ("spec", "template") if name in fields)


def required_by(schema: Object) -> list[str]:
    """With those of the first choice, where the schema offers several."""
    choices = [*schema.get("allOf", []), *schema.get("oneOf", [])[:1], *schema.get("anyOf", [])[:1]]
    return [name for part in [schema, *choices] for name in part.get("required", [])]


def _fitting(candidates: Iterator[Any], schema: Object, current: Any) -> list[Any]:
    # Most fields have a type and no rule, and checking their values would take most of the time.
    plain_type = _PLAIN_TYPES.get(schema.get("type", "")) if schema.keys() <= _NO_RULES else None
    found: list[Any] = []
    for value in candidates:
        is_new = value is not None and value != current and value not in found
        if is_new and (type(value) is plain_type or fits(value, schema)):
            found.append(value)
    return found


def _is_number(schema: Object, current: Any) -> bool:
    if type_of(schema) == "int-or-string":  # one with a pattern is a quantity
        return isinstance(current, int) or "pattern" not in schema
    return type_of(schema) in ("integer", "number")


def _candidates(name: str, schema: Object, current: Any) -> Iterator[Any]:
    form = type_of(schema)
    if current is None and form not in ("object", "array"):
        yield schema.get("example")
    if "enum" in schema:
        yield from [each for each in _known(_TEXTS, name) if each in schema["enum"]]
        yield from schema["enum"]
    elif form == "boolean":
        yield from (not schema.get("default", False), bool(schema.get("default")))
    elif _is_number(schema, current):
        yield from _numbers(name, schema, None if isinstance(current, str) else current)
    elif form == "int-or-string":
        yield from _texts(name if _known(_TEXTS, name) else "memory", schema, current)
    elif form == "string":
        yield from _texts(name, schema, current)
    elif form == "array":
        yield smallest(name, schema)
    else:
        yield from _known(_BLOCKS, name)
        yield whole_reference(schema) or None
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
        is_needed = is_needed or (name in ("spec", "template") and holds_a_pod(part) and NEEDED not in schema)
        if name not in block and (is_needed or len(block) < schema.get("minProperties", 0)):
            block[name] = smallest(name, part)
    if "backoffLimit" in schema.get("properties", {}) and "containers" in block.get("template", {}).get("spec", {}):
        block["template"]["spec"]["restartPolicy"] = "Never"  # a Job refuses a pod's default
    if schema.get(IS_RESOURCE):
        block = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": WORD}} | block
    return block


def _numbers(name: str, schema: Object, current: float | None) -> Iterator[float]:
    step = schema.get("multipleOf", 1)
    usual = schema.get("default") if current is None else current
    if isinstance(usual, int | float):
        yield usual + step
        if usual > step:
            yield usual - step
    elif name.lower().endswith("port"):
        yield 30080 if name == "nodePort" else 8080
    else:
        first = step * math.ceil(max(_bounds(schema)[0], 1) / step)
        yield 30 if name.lower().endswith("seconds") else first
        yield first + step


def _texts(name: str, schema: Object, current: object) -> list[str]:
    """Those of the best source that has any which fit."""
    for source in _sources(name, schema, current):
        fitting = _fitting(iter(source), schema, current)
        if fitting:
            return fitting[:2]
    return []


def _sources(name: str, schema: Object, current: object) -> Iterator[list[str]]:
    usual = schema.get("default") if current is None else current
    yield _FORMATS.get(schema.get("format", ""), [])
    yield _like(name, usual) if isinstance(usual, str) else []
    yield _known(_TEXTS, name)
    yield _ANY_TEXT[:2]
    shortest = schema.get("minLength", 1)
    yield [*_ANY_TEXT, *texts_matching(schema.get("pattern", ""), shortest), "a" * shortest, "b" * shortest]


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
    return table.get(_first_match(tuple(table), name.lower()), [])


@functools.cache
def _first_match(patterns: tuple[str, ...], name: str) -> str:
    return next((pattern for pattern in patterns if re.search(pattern, name)), "")


def _bounds(schema: Object) -> tuple[float, float]:
    lowest = schema.get("minimum", -math.inf) + bool(schema.get("exclusiveMinimum"))
    highest = schema.get("maximum", math.inf) - bool(schema.get("exclusiveMaximum"))
    return lowest, highest
