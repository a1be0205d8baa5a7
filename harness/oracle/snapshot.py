"""A run at one moment, as plain data, and the same in terms that any other run can share.

What the server allocated is known from the record, so nothing is guessed from its looks. Each such value is named
after its holder, as in "<address of Pod/web-0>". That keeps symbols one to one: the address of a pod that has gone is
not that of its successor.
"""

import base64
import contextlib
import functools
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from harness.api.client import Object
from harness.oracle.ignoring import is_ignored
from harness.timeline.entries import CLUSTER, CONTROLLER, TEST

# What is counted. REMOVED and REMADE are of objects that were there before a case's steps.
CREATED, DELETED, REMOVED, REMADE = "created", "deleted", "deleted that should have stayed", "made again"
AT_ONCE, ENTERED = "at once", "reached"
TIME = "<time>"
OUTSIDE = "Outside"  # the kind of what an outside host keeps

_A_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)?"
_UID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_TIME_OR_UID = re.compile(f"(?P<time>{_A_TIME})|{_UID}")
# An ordinal, a generated suffix or a hash: a number, or a word with a digit or with no vowel.
_PARTICULAR = re.compile(rf"{_UID}|(?<![a-z0-9])(\d+|(?=[a-z]*\d)[a-z0-9]{{5,}}|[b-df-hj-np-tv-xz]{{5,}})(?![a-z0-9])")
_SHORT_ID = re.compile(r"[A-Za-z]\d+")
_HASH_LABELS = ("pod-template-hash", "controller-revision-hash", "controller.kubernetes.io/hash")
_FORMER = "<former>"  # after a generated name that no object has now, or a hash that no pod has
_NODE_PORTS = ("nodePort", "healthCheckNodePort")
_LONGEST_STEM = 58  # the server cuts a longer generateName


@dataclass(frozen=True)
class Recorded:
    """The last version of one object, and its part in the test."""

    content: Object
    made_by: str = CLUSTER  # or TEST, or CONTROLLER
    subjects: tuple[str, ...] = ()  # the titles of the test's objects that it descends from
    is_subject: bool = False  # it is one of the test's, and the controller works on it
    is_gone: bool = False
    acts: tuple[str, ...] = ()  # what the controller did to it: CREATED, DELETED, REMOVED or REMADE


@dataclass(frozen=True)
class Shared:
    """An object with nothing in it that is particular to one run, and with none of the ignored fields."""

    title: str
    content: Object
    recorded: Recorded

    @property
    def kind(self) -> str:
        return self.title.partition("/")[0]


@dataclass(frozen=True)
class UserRules:
    """What the user has said of fields and kinds."""

    ignored: tuple[str, ...] = ()
    healthy: dict[str, Object] = field(default_factory=dict)  # patterns, by kind
    declined: dict[str, Object] = field(default_factory=dict)
    runs_once: tuple[str, ...] = ()


@dataclass(frozen=True)
class Snapshot:
    """The objects of a run, and what happened on the way to them."""

    namespace: str
    objects: tuple[Recorded, ...]
    surroundings: dict[str, str] = field(default_factory=dict)  # symbols for the cluster's names, addresses and UIDs
    counts: dict[str, dict[str, int]] = field(default_factory=dict)  # AT_ONCE by kind, and ENTERED by state
    warnings: dict[str, str] = field(default_factory=dict)  # the controller's Warning Events about subjects, by reason
    troubles: tuple[str, ...] = ()  # what it keeps failing at
    writes: int = 0  # of the controller
    calls: int = 0  # to pods and outside hosts, with commands
    rules: UserRules = field(default_factory=UserRules)

    @functools.cached_property
    def shared(self) -> list[Shared]:
        """Those that are gone are among them."""
        symbols = _Symbols(self)
        objects = []
        for each in self.objects:
            kind, meta = each.content["kind"], each.content["metadata"]
            content = _kept(kind, _readable(each.content), "", self.rules.ignored)
            recorded = replace(each, subjects=tuple(map(symbols.in_title, each.subjects)))
            objects.append(Shared(symbols.title(kind, meta), symbols.put_in(content), recorded))
        return objects

    @property
    def live(self) -> list[Shared]:
        return [each for each in self.shared if not each.recorded.is_gone]

    @property
    def subjects(self) -> list[Shared]:
        return [each for each in self.live if each.recorded.is_subject]

    @functools.cached_property
    def unordered(self) -> set[tuple[str, str]]:
        """The lists that the schema calls maps or sets, by kind and path. The server says so in managedFields."""
        found: set[tuple[str, str]] = set()
        for each in self.objects:
            for entry in each.content["metadata"].get("managedFields", []):
                _find_unordered(each.content["kind"], entry.get("fieldsV1", {}), "", found)
        return found


def role_of(name: str) -> str:
    """The same for the objects that play one part, such as the pods of a StatefulSet. It names, and never judges."""
    return re.sub(r"\*(-\*)+", "*", _PARTICULAR.sub("*", name))


def as_if_still_there(text: str) -> str:
    """With the symbols that its objects had before they went."""
    return text.replace(_FORMER, "").replace(" of a former ", " of ")


def outside(host: str, state: dict[Any, Any]) -> Recorded:
    """What an outside host keeps, as a child of the controller's."""
    return Recorded({"kind": OUTSIDE, "metadata": {"name": host}, "state": _as_json(state)}, CONTROLLER)


def with_texts(value: Any, rewrite: Callable[[str], str]) -> Any:
    """With each key and each text rewritten. Keys that come out alike are numbered, so that no entry is lost."""
    if isinstance(value, list):
        return [with_texts(item, rewrite) for item in value]
    if not isinstance(value, dict):
        return rewrite(value) if isinstance(value, str) else value
    parts: dict[str, list[Any]] = {}
    for key, part in value.items():
        parts.setdefault(rewrite(key), []).append(with_texts(part, rewrite))
    rewritten = {}
    for key, alike in parts.items():
        for number, part in enumerate(sorted(alike, key=_as_text) if alike[1:] else alike, 1):
            rewritten[f"{key} ({number})" if number > 1 else key] = part
    return rewritten


def label_of(item: Any) -> str:
    """What stands for an item of a list in a path."""
    if isinstance(item, dict):
        return str(item.get("name") or item.get("type") or item.get("key") or "")
    return item if isinstance(item, str) and "]" not in item and len(item) < 100 else ""


class _Symbols:
    """The values that the server allocated in one run, each with the symbol that stands for it."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._namespace = snapshot.namespace
        # A value that the user wrote is a value like any other, whatever it looks like.
        self._written = json.dumps([_as_written(each.content) for each in snapshot.objects if each.made_by == TEST])
        self._names = {each.content["metadata"]["name"] for each in snapshot.objects}
        self._uids: dict[str, str] = {}
        self._symbols = {snapshot.namespace: "<namespace>"}
        self._whole: dict[str, str] = {}  # these count only where they stand whole: worker-1 is not in job-worker-1
        for value, symbol in snapshot.surroundings.items():
            (self._uids if _TIME_OR_UID.fullmatch(value) else self._whole)[value] = symbol
        oldest_first = sorted(snapshot.objects, key=lambda each: not each.is_gone)
        self._learn_names(oldest_first)
        self._compile()
        for each in oldest_first:  # an address may be given out again, and then it is the new holder's
            self._learn_identity(each)
        self._compile()

    def title(self, kind: str, meta: Object) -> str:
        elsewhere = meta.get("namespace", "") not in ("", self._namespace)
        name = f"{meta['namespace']}/{meta['name']}" if elsewhere else meta["name"]
        return self.in_title(f"{kind}/{name}")

    def in_title(self, title: str) -> str:
        return self.in_text(title).replace(_FORMER, "")

    def put_in(self, content: Object) -> Object:
        shared: Object = with_texts(content, self.in_text)
        self._hide_node_ports(shared)
        return shared

    def in_text(self, text: str) -> str:
        if text not in self._rewritten:  # most keys and values come many times
            timeless = _TIME_OR_UID.sub(self._time_or_uid, text)
            self._rewritten[text] = self._pattern.sub(self._symbol, timeless)
        return self._rewritten[text]

    def _symbol(self, found: re.Match[str]) -> str:
        return self._whole.get(found[0]) or self._symbols[found[0]]

    def _hide_node_ports(self, value: Any) -> None:
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(part, dict | list):
                self._hide_node_ports(part)
            elif key in _NODE_PORTS and part and str(part) not in self._written:
                value[key] = "<node port>"

    def _time_or_uid(self, found: re.Match[str]) -> str:
        if found["time"]:
            return found[0] if found[0] in self._written else TIME
        return self._uids.get(found[0], found[0])

    def _learn_names(self, objects: list[Recorded]) -> None:
        hashes, of_pods = set(), set()
        for each in objects:
            labels = each.content["metadata"].get("labels", {})
            own = {labels.get(label, "").rpartition("-")[2] for label in _HASH_LABELS}
            hashes |= own
            if each.content["kind"] == "Pod" and not each.is_gone:
                of_pods |= own
        for value in hashes:
            if len(value) >= 6:
                self._symbols[value] = "*" if value in of_pods else f"*{_FORMER}"
        self._compile()
        for each in objects:
            meta = each.content["metadata"]
            stem = meta.get("generateName", "")[:_LONGEST_STEM]
            if stem and meta["name"][:-5] == stem and not meta["name"].removeprefix(stem).isdigit():
                self._symbols[meta["name"]] = self.in_text(stem) + (f"*{_FORMER}" if each.is_gone else "*")

    def _learn_identity(self, recorded: Recorded) -> None:
        content = recorded.content
        holder = self.title(content["kind"], content["metadata"])
        holder = f"a former {holder}" if recorded.is_gone else holder
        self._uids[content["metadata"].get("uid", "")] = f"<uid of {holder}>"
        if content["kind"] == OUTSIDE:
            self._learn_ids(content["state"], holder)
        for address in _addresses_of(content):
            is_asked_for = content["kind"] == "Service" and f'"{address}"' in self._written
            if not is_asked_for:
                self._whole[address] = f"<address of {holder}>"

    def _learn_ids(self, state: Object, holder: str) -> None:
        """An outside host allocates these, as the server does UIDs. Each is named by the rank of what it stands for."""
        records = {}
        for name, record in _records_in(state):
            is_written = re.search(rf"(?<!\w){re.escape(name)}(?!\w)", self._written)
            is_chosen = is_written or name in self._names or self._namespace in name
            if not is_chosen and (_SHORT_ID.fullmatch(name) or (len(name) > 2 and role_of(name) != name)):
                records[name] = self.in_text(_as_text(record).replace(name, ""))
        ranks = sorted(set(records.values()))
        for name, text in records.items():
            symbols = self._uids if re.fullmatch(_UID, name) else self._whole
            symbols[name] = f"<id {ranks.index(text) + 1} of {holder}>"

    def _compile(self) -> None:
        anywhere = "|".join(map(re.escape, sorted(self._symbols, key=len, reverse=True)))
        whole = "|".join(map(re.escape, sorted(self._whole, key=len, reverse=True))) or "(?!)"
        self._pattern = re.compile(rf"(?<![\w.-])(?:{whole})(?![\w-]|\.\d)|{anywhere}")
        self._rewritten: dict[str, str] = {}


def _addresses_of(content: Object) -> list[str]:
    spec, status = content.get("spec") or {}, content.get("status") or {}
    if content["kind"] == "Pod" and not spec.get("hostNetwork"):
        return [each["ip"] for each in status.get("podIPs", []) if "ip" in each]
    if content["kind"] != "Service" or content.get("apiVersion") != "v1":
        return []
    addresses = [each for each in spec.get("clusterIPs", []) if each != "None"]
    return addresses + [each["ip"] for each in status.get("loadBalancer", {}).get("ingress", []) if "ip" in each]


def _records_in(value: Any) -> Iterator[tuple[str, Any]]:
    """Each value that is kept under a key or has an `id`, with that."""
    for key, part in value.items() if isinstance(value, dict) else enumerate(value):
        names = (key, part.get("id") if isinstance(part, dict) else None)
        yield from ((name, part) for name in names if isinstance(name, str))
        if isinstance(part, dict | list):
            yield from _records_in(part)


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _as_json(part) for key, part in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(_as_json, value), key=_as_text)
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    if hasattr(value, "__dict__"):
        return _as_json(vars(value))
    return value if value is None or isinstance(value, str | int | float) else str(value)


def _as_text(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _as_written(content: Object) -> Object:
    written = {key: part for key, part in content.items() if key not in ("metadata", "status")}
    return {} if content["kind"] == "Service" else written


def _readable(content: Object) -> Object:
    """A Secret's data is decoded, and a file of JSON is read, so that each value inside has a place of its own."""
    if content["kind"] not in ("Secret", "ConfigMap") or not content.get("data"):
        return content
    data: Object = {}
    for key, text in content["data"].items():
        if content["kind"] == "Secret":
            text = base64.b64decode(text or "").decode(errors="backslashreplace")
        data[key] = text
        if text.lstrip().startswith("{"):
            with contextlib.suppress(ValueError):
                data[key] = json.loads(text)
    return content | {"data": data}


def _kept(kind: str, value: Any, path: str, ignored: tuple[str, ...]) -> Any:
    """Without the ignored fields. A block that held nothing else goes with them."""
    if isinstance(value, dict):
        kept = {}
        for key, part in value.items():
            inner = f"{path}.{key}" if path else key
            if not is_ignored(kind, inner, ignored):
                rest = _kept(kind, part, inner, ignored)
                if rest or not part:
                    kept[key] = rest
        return kept
    if isinstance(value, list):
        items = []
        for item in value:
            inner = f"{path}[{label_of(item)}]"
            if not is_ignored(kind, inner, ignored):
                items.append(_kept(kind, item, inner, ignored))
        return items
    return value


def _find_unordered(kind: str, fields: Object, path: str, found: set[tuple[str, str]]) -> None:
    for key, inner in fields.items():
        if key.startswith("f:"):
            _find_unordered(kind, inner, f"{path}.{key[2:]}".removeprefix("."), found)
        elif key.startswith(("k:", "v:")):
            if not path.endswith("initContainers"):  # a map by its schema, but they run in order
                found.add((kind, path))
            _find_unordered(kind, inner, f"{path}[]", found)
