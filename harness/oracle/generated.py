"""What a controller makes up anew in each run: parts of names, passwords, certificates, the order of a list.

It is learnt from references alone, and never from how a value looks. A value is generated if it is new in each of
three references or more. Only the part that is new becomes a symbol, so the rest of a file that holds a password is
still compared.
"""

import difflib
import functools
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from harness.oracle.snapshot import Shared, Snapshot, label_of, with_texts

ENOUGH_REFERENCES = 3
SYMBOL = "<generated>"

Place = tuple[str, str]  # an object's title, and a path in it
Values = dict[Place, set[str]]  # the generated ones of one run

_WORD = re.compile(r"[A-Za-z0-9]+")
_BINARY = r"\A.*\\x[89a-f][0-9a-f].*"  # as a Secret's bytes are decoded
# A key, a certificate or a long encoded value is one token, or its parts could agree by chance.
_TOKEN = re.compile(rf"{_BINARY}|-----BEGIN.*?-----END[^-]*-----|[A-Za-z0-9+/]{{60,}}=*|[A-Za-z0-9]+|.", re.DOTALL)
_BY_CHANCE = re.compile(r"\S{0,2}|[-_+/=.]+")  # between two holes, this is what random values happen to share
_SHORTEST_VALUE = 6  # shorter ones may agree by chance, as two durations do
_SHORTEST_SECRET = 12  # a value as long is known again wherever it stands
_MOST_TOKENS = 2000  # that are lined up one by one, which takes time by their square


@dataclass(frozen=True)
class Template:
    """A text with holes, each for a generated part of about the length that the references had there."""

    text: str
    pattern: re.Pattern[str]
    usual: frozenset[str]  # what every reference has at the same place, such as the other arguments of a command

    @classmethod
    def of(cls, values: Sequence[str], usual: set[str]) -> "Template":
        constants = _constant_parts(values)
        samples = [_pattern_for(constants, [".*?"] * (len(constants) - 1)).fullmatch(each) for each in values]
        if not all(samples):
            constants = ["", ""]
            samples = [re.fullmatch("(.*)", each, re.DOTALL) for each in values]
        holes = []
        for index in range(1, len(constants)):
            holes.append(_hole_for([sample[index] for sample in samples if sample]))
        return cls(SYMBOL.join(constants), _pattern_for(constants, holes), frozenset(usual))


class Generated:
    """What some references that had the same inputs show to be generated, beside what is `known` from others."""

    def __init__(self, references: Sequence[Snapshot], known: "Generated | None" = None) -> None:
        self._names: list[tuple[set[str], set[str]]] = []  # the words that last, and the names with a star for the rest
        self._templates: dict[Place, list[Template]] = defaultdict(list)
        self._unordered: set[tuple[str, str]] = set()  # by kind and path
        if known:
            self._names, self._unordered = list(known._names), set(known._unordered)
            self._templates.update({place: list(each) for place, each in known._templates.items()})
        if len(references) >= ENOUGH_REFERENCES:
            self._learn_names(references)
            self._learn_values([self._renamed(each) for each in references])
        self._references = [(each, self._with_symbols(each)) for each in references]  # each case looks at them again
        if len(references) > 1:
            self._learn_orders([objects for _, (objects, _) in self._references])
        for each in references:
            self._unordered |= each.unordered

    def is_unordered(self, kind: str, path: str) -> bool:
        """`path` has `[]` for each item. Conditions are a map by Kubernetes' conventions, whatever a CRD says."""
        return path.endswith(".conditions") or (kind, path) in self._unordered

    def put_in(self, snapshot: Snapshot) -> tuple[list[Shared], Values]:
        """Its objects with a symbol for each generated value, and those values by their places."""
        for reference, with_symbols in self._references:
            if reference is snapshot:
                return with_symbols
        return self._with_symbols(snapshot)

    def _with_symbols(self, snapshot: Snapshot) -> tuple[list[Shared], Values]:
        values: Values = defaultdict(set)

        def note(each: Shared, path: str, parts: Sequence[str]) -> None:
            for number, part in enumerate(parts):
                if len(part) >= _SHORTEST_VALUE and not part.isdigit() and not each.recorded.is_gone:
                    values[each.title, path[1:] + (f" (part {number + 1})" if number else "")].add(part)

        def by_template(each: Shared, path: str, text: str) -> str | None:
            for template in self._templates.get((each.title, path), []):
                if text not in template.usual and (found := template.pattern.fullmatch(text)):
                    note(each, path, found.groups())
                    return template.text
            return None

        def by_value(each: Shared, path: str, text: str) -> str | None:
            """A file that an edit has changed fits no template, and still holds the password."""
            if not any(value in text for value in secrets):
                return None
            pattern = re.compile("|".join(map(re.escape, sorted(secrets, key=len, reverse=True))))
            note(each, path, pattern.findall(text))
            return pattern.sub(SYMBOL, text)

        titles, objects = {title for title, _ in self._templates}, self._renamed(snapshot)
        objects = [_with_leaves(each, by_template) if each.title in titles else each for each in objects]
        secrets = {value for parts in values.values() for value in parts if len(value) >= _SHORTEST_SECRET}
        objects = [_with_leaves(each, by_value) if _holds_any(each, secrets) else each for each in objects]
        return objects, dict(values)

    def _renamed(self, snapshot: Snapshot) -> list[Shared]:
        """With a star, wherever it stands, for each generated word of a name."""
        words: set[str] = set()
        for lasting, patterns in self._names:
            for name in _names_in(snapshot):
                new_words = set(_WORD.findall(name)) - lasting
                if new_words and _starred(name, lasting) in patterns:
                    words |= new_words
        generated = re.compile(rf"(?<![A-Za-z0-9])({'|'.join(words)})(?![A-Za-z0-9])")
        starred = functools.partial(generated.sub, "*")
        objects = []
        for each in snapshot.shared:
            if _holds_any(each, words):
                each = replace(each, title=starred(each.title), content=with_texts(each.content, starred))
            objects.append(each)
        return objects

    def _learn_names(self, references: Sequence[Snapshot]) -> None:
        names = [_names_in(each) for each in references]
        seen: Counter[str] = Counter()
        for of_one in names:
            seen.update(set(_WORD.findall(" ".join(of_one))))
        lasting = {word for word, count in seen.items() if count > 1}
        starred = [{_starred(name, lasting) for name in of_one} - of_one for of_one in names]
        patterns = set.intersection(*starred)
        if patterns:
            self._names.append((lasting, patterns))

    def _learn_values(self, references: list[list[Shared]]) -> None:
        by_place: dict[Place, list[set[str]]] = defaultdict(lambda: [set() for _ in references])
        for number, objects in enumerate(references):
            for each in objects:
                for path, value in _leaves(each.content, ""):
                    by_place[each.title, path][number].add(str(value))
        for place, values in by_place.items():
            usual = set.intersection(*values)
            new = {frozenset(each - usual) for each in values}
            # Of many references two may agree, as when they ran on one process.
            is_new_each_time = len(new) >= max(ENOUGH_REFERENCES, len(values) - 1) and all(new)
            if is_new_each_time and sum(map(len, new)) == len(frozenset().union(*new)):
                self._templates[place].insert(0, Template.of(sorted(frozenset().union(*new)), usual))

    def _learn_orders(self, references: list[list[Shared]]) -> None:
        orders: dict[tuple[str, str, tuple[str, ...]], set[tuple[str, ...]]] = defaultdict(set)
        for objects in references:
            for each in objects:
                for path, items in [] if each.recorded.is_gone else _lists(each.content, ""):  # it had another spec
                    order = tuple(label_of(item) or json.dumps(item, sort_keys=True) for item in items)
                    orders[each.title, path[1:], tuple(sorted(order))].add(order)
        for (title, path, _), seen in orders.items():
            if len(seen) > 1:
                self._unordered.add((title.partition("/")[0], path))


def _hole_for(parts: list[str]) -> str:
    """It is no wider than the references show, or it would take in an argument or a line that was added beside it."""
    shortest, longest = min(map(len, parts)), max(map(len, parts))
    if all(part.isdigit() for part in parts) and longest < 20:
        return r"\d+?"
    slack = 2 + longest // 10 if shortest == longest else longest
    character = "." if any("\n" in part or "\\x" in part for part in parts) else r"[^\n]"
    return f"{character}{{{max(shortest - slack, (shortest + 1) // 2)},{longest + slack}}}?"


def _constant_parts(values: Sequence[str]) -> list[str]:
    """The texts that all the values have, in order. There is a hole between each two."""
    first, *others = (_TOKEN.findall(each) for each in values)
    differing: set[int] = set()  # positions in `first`, doubled: an even one is the gap before a token
    for other in others:
        start = len(_common_start(first, other))
        end = len(_common_start(first[start:][::-1], other[start:][::-1]))
        ours, theirs = first[start : len(first) - end], other[start : len(other) - end]
        spans = [(0, len(ours))]
        if len(ours) <= _MOST_TOKENS:
            matcher = difflib.SequenceMatcher(None, ours, theirs, autojunk=False)
            spans = [(begin, stop) for tag, begin, stop, _, _ in matcher.get_opcodes() if tag != "equal"]
        for begin, stop in spans:
            differing.update(range(2 * (start + begin), 2 * (start + stop) + 1))
    constants, is_in_hole = [""], False
    for position in range(2 * len(first) + 1):
        if position in differing and not is_in_hole:
            is_inside = len(constants) > 1 and _BY_CHANCE.fullmatch(constants[-1])
            constants = [*constants[:-1], ""] if is_inside else [*constants, ""]
            is_in_hole = True
        elif position not in differing and position % 2:
            constants[-1] += first[position // 2]
            is_in_hole = False
    return constants


def _common_start(one: list[str], other: list[str]) -> list[str]:
    size = 0
    while size < min(len(one), len(other)) and one[size] == other[size]:
        size += 1
    return one[:size]


def _pattern_for(constants: list[str], holes: list[str]) -> re.Pattern[str]:
    """Each hole but the last ends at the first place that will do, or a text that doesn't fit would take for ever."""
    pattern = re.escape(constants[0])
    for number, (hole, constant) in enumerate(zip(holes, constants[1:], strict=True), 1):
        part = f"({hole}){re.escape(constant)}"
        pattern += part if number == len(holes) else f"(?>{part})"
    return re.compile(pattern, re.DOTALL)


def _starred(name: str, lasting: set[str]) -> str:
    return _WORD.sub(lambda word: word[0] if word[0] in lasting else "*", name)


def _names_in(snapshot: Snapshot) -> set[str]:
    """Titles, and the paths to each field, in which keys and the names of items stand."""
    names = set()
    for each in snapshot.shared:
        names.add(each.title)
        names.update(f"{each.kind} {path}" for path, _ in _leaves(each.content, ""))
    return names


def _holds_any(each: Shared, texts: set[str]) -> bool:
    """A quick look, which spares most objects a walk through all their fields."""
    whole = json.dumps([each.title, each.content]) if texts else ""
    return any(json.dumps(text)[1:-1] in whole for text in texts)


def _label(item: Any) -> str:
    return label_of(item) if isinstance(item, dict) else ""


def _with_leaves(each: Shared, rewrite: Callable[[Shared, str, str], str | None]) -> Shared:
    """`rewrite` gets each leaf's path and text, and gives None to leave it as it is."""

    def walk(value: Any, path: str) -> Any:
        if isinstance(value, dict):
            return {key: walk(part, f"{path}.{key}") for key, part in value.items()}
        if isinstance(value, list):
            return [walk(item, f"{path}[{_label(item)}]") for item in value]
        return rewrite(each, path, str(value)) or value

    return replace(each, content=walk(each.content, ""))


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _leaves(part, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, f"{path}[{_label(item)}]")
    else:
        yield path, value


def _lists(value: Any, path: str) -> Iterator[tuple[str, list[Any]]]:
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _lists(part, f"{path}.{key}")
    elif isinstance(value, list):
        if len(value) > 1:
            yield path, value
        for item in value:
            yield from _lists(item, f"{path}[]")
