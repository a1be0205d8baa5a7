"""The comparison on recorded runs: each case gets its right verdict, and any one change to an object is seen."""

import copy
import functools
import lzma
import random
from dataclasses import replace

import pytest

from harness.oracle.comparison import Comparison, Observation, compare
from harness.oracle.ignoring import is_ignored, is_revision
from harness.oracle.snapshot import label_of
from harness.timeline.entries import CONTROLLER
from tests.oracle import stored

CHANGES = 40  # for each table and view
# To change one of these makes another object or revision, with a symbol of its own.
IDENTITY = ("kind", "metadata", "metadata.name", "metadata.uid", "metadata.labels.pod-template-hash")

read = functools.cache(stored.read)


def test_there_is_no_false_pass_and_no_false_alarm():
    wrong = {"false passes": [], "false alarms": [], "others": []}
    for name, table in stored.TABLES.items():
        for fault, right in table["cases"].items():
            judgement = read(name)[fault].judgement
            if judgement.verdict != right:
                error = "false passes" if right == "alarm" else "false alarms" if judgement.findings else "others"
                wrong[error].append(f"{name}, {fault}: {judgement}")

    assert wrong == {"false passes": [], "false alarms": [], "others": []}


def test_the_files_are_those_of_the_tables_and_hold_nothing_private():
    files = set(stored.FOLDER.glob("*.xz"))
    assert files == set(map(stored.file_of, stored.TABLES))
    assert sum(each.stat().st_size for each in files) < 1_500_000
    for file in files:
        text = lzma.decompress(file.read_bytes()).decode()
        assert not [each for each in ("PRIVATE KEY", '"/home/', '"/root/', '"/Users/', '"/tmp/') if each in text]


@pytest.mark.parametrize("view", ["whole", "children"])
@pytest.mark.parametrize("name", [name for name, table in stored.TABLES.items() if "options" not in table])
def test_any_one_change_is_seen(name, view):
    references = next(iter(read(name).values())).references
    snapshots = [*references.endings(), *(seen.found for _, seen in references.earlier[-1].observations)]
    recorded = max(snapshots, key=lambda each: len(each.live))
    generated, chance = references.generated(), random.Random(f"{name} {view}")

    def differences(objects):
        seen = Observation(Comparison("", "", "", view), replace(recorded, objects=tuple(objects)))
        outcome = compare(seen, [recorded], generated)
        return outcome.findings + outcome.notes

    assert differences(recorded.objects) == []
    unseen = []
    for _ in range(CHANGES):
        objects = list(recorded.objects)
        what = change_one(objects, view, generated, chance)
        if not differences(objects):
            unseen.append(what)
    assert unseen == []


def change_one(objects, view, generated, chance):
    """Changes the list of objects in place, and says how."""
    index = chance.choice([index for index, each in enumerate(objects) if is_compared(each, view)])
    content, kind = copy.deepcopy(objects[index].content), objects[index].content["kind"]
    how = chance.choice(["change", "remove", "add", "swap"] * 3 + ["remove the object", "add an object"])
    places = []
    for holder, key, path, field in places_in(content, "", ""):
        is_left_out = path in IDENTITY or is_all_ignored(kind, path, holder[key])
        is_ordered = not generated.is_unordered(kind, field)
        if not is_left_out and is_in_view(objects[index], path, view) and fits(how, holder[key], is_ordered):
            places.append((holder, key, path))

    if how == "add an object":
        content["metadata"] |= {"name": "added", "uid": "added"}
        objects.append(replace(objects[index], content=content))
        return f"add a {kind}"
    if not places:
        del objects[index]
        return f"remove a {kind}"
    holder, key, path = chance.choice(places)
    value = holder[key]
    if how == "remove":
        del holder[key]
    elif how == "add":
        holder[key] = value | {"added": "1"} if isinstance(value, dict) else [*value, value[0]]
    elif how == "swap":
        value[0], value[-1] = value[-1], value[0]
    else:
        holder[key] = not value if isinstance(value, bool) else f"x {value}" if isinstance(value, str) else value + 1000
    objects[index] = replace(objects[index], content=content)
    return f"{how} {kind} {path}"


def is_compared(recorded, view):
    if recorded.is_gone:
        return False
    if view == "whole":
        return recorded.made_by == CONTROLLER or not is_revision(recorded.content)
    return recorded.is_subject or (recorded.made_by == CONTROLLER and not is_revision(recorded.content))


def is_all_ignored(kind, path, value):
    inside = places_in(value, path, "") if isinstance(value, dict | list) else ()
    leaves = [inner for holder, key, inner, _ in inside if not isinstance(holder[key], dict | list)]
    return all(is_ignored(kind, each) for each in leaves or [path])


def is_in_view(recorded, path, view):
    if view == "whole":
        return True
    if recorded.is_subject:
        return path.startswith("status")
    return path.startswith(("spec", "data", "metadata.labels", "metadata.annotations"))


def fits(how, value, is_ordered):
    if how == "swap":
        return isinstance(value, list) and is_ordered and len(value) > 1 and value[0] != value[-1]
    if how == "add":
        return isinstance(value, dict) or (isinstance(value, list) and bool(value))
    return bool(value) if how == "remove" else how == "change" and isinstance(value, str | int | float)


def places_in(value, path, field):
    """Each field and item, with the block or list that holds it. In a `field`, items have no names."""
    for key, part in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(value, dict):
            inner = f"{path}.{key}".removeprefix("."), f"{field}.{key}".removeprefix(".")
        else:
            inner = f"{path}[{label_of(part)}]", f"{field}[]"
        yield value, key, *inner
        if isinstance(part, dict | list):
            yield from places_in(part, *inner)
