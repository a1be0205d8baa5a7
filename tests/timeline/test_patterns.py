import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.timeline.diffs import changes
from harness.timeline.patterns import mismatches
from harness.timeline.staleness import staleness

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)
keys = st.sampled_from(["a", "b", "name"])
scalars = st.sampled_from([0, 1, True, False, "", "x"])
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner), max_leaves=8)
small_objects = st.lists(st.dictionaries(keys, st.integers(0, 1), min_size=1), min_size=1, max_size=4)


@pytest.mark.parametrize(
    ("pattern", "actual", "matches"),
    [
        ({"a": 1}, {"a": 1, "b": 2}, True),
        ({"a": True}, {"a": 1}, False),
        ({"a": 0}, {"a": False}, False),
        ({"a": 1}, {"a": "1"}, False),
        ({"a": 1}, {"a": 1.0}, True),
        ({"a": None}, {}, True),
        ({"a": None}, {"a": 0}, False),
        ({"a": 0}, {}, False),
        ({"a": {"b": None}}, {}, True),
        ({"a": {"b": None}}, {"a": "text"}, False),
        ({"a": [], "b": {}}, {}, True),
        ({"a": [], "b": {}}, {"a": [], "b": {}}, True),
        ({"a": []}, {"a": [1]}, False),
        ({"a": {}}, {"a": {"b": 1}}, False),
        ([2, 1], [1, 2, 3], True),
        ([1, 1], [1, 2], False),
        ([{"a": 1}, {"a": 1, "b": 1}], [{"a": 1, "b": 1}, {"a": 1}], True),
    ],
)
def test_matching(pattern, actual, matches):
    assert (not mismatches(pattern, actual)) == matches


def test_a_mismatch_in_a_list_is_told_of_the_item_with_the_same_type():
    actual = {"conditions": [{"type": "A", "status": "True"}, {"type": "B", "status": "False"}]}
    (found,) = mismatches({"conditions": [{"type": "B", "status": "True"}]}, actual)
    assert str(found) == 'conditions[1].status: expected "True", got "False"'


@seeded
@given(values)
def test_anything_matches_itself(value):
    assert not mismatches(value, value)


@seeded
@given(small_objects, small_objects)
def test_list_matching_agrees_with_trying_every_assignment(wanted, items):
    assignments = itertools.permutations(items, len(wanted))
    possible = any(all(w.items() <= i.items() for w, i in zip(wanted, each, strict=True)) for each in assignments)
    assert (not mismatches(wanted, items)) == possible


@seeded
@given(st.dictionaries(keys, values), st.dictionaries(keys, values))
def test_objects_differ_exactly_when_there_are_changes(before, after):
    assert bool(changes(before, after)) == (before != after)


def test_changes_name_conditions_by_type_and_skip_bookkeeping():
    def version(number, status):
        return {"metadata": {"resourceVersion": number}, "status": {"conditions": [{"type": "A", "status": status}]}}

    assert [str(each) for each in changes(version("1", "True"), version("2", "False"))] == [
        "status.conditions[A].status True → False"
    ]


@pytest.mark.parametrize(("observed", "stale"), [(1, True), ("1", True), (2, False), (None, False), ("6cf7b", False)])
def test_staleness(observed, stale):
    assert bool(staleness({"metadata": {"generation": 2}, "status": {"observedGeneration": observed}})) == stale
