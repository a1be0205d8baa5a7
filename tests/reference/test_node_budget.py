from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reference.apis.nodepools import NodePools, max_unavailable, merge
from reference.apis.nodes import NodeState

POOLS = NodePools.__new__(NodePools)  # The decisions need no client.

configs = st.sampled_from(["old", "bad", "new"])
node = st.tuples(st.booleans(), st.just("pool"), configs, configs, st.sampled_from(["Working", "Done", "Degraded"]))
settled = configs.map(lambda config: (True, "pool", config, config, "Done"))
pools = st.lists(node | settled, max_size=8).map(lambda rows: [NodeState(str(i), *r) for i, r in enumerate(rows)])
seeded = settings(derandomize=True, database=None, deadline=None)


def unavailable(nodes):
    return sum(not node.available for node in nodes)


def retargeted(nodes, budget):
    chosen = POOLS.to_retarget(nodes, "new", budget)
    return [replace(node, desired="new") if node in chosen else node for node in nodes]


@pytest.mark.parametrize(
    ("setting", "nodes", "expected"),
    [
        (1, 3, 1),
        (2, 3, 2),
        (0, 3, 1),
        ("50%", 3, 1),
        ("50%", 4, 2),
        ("10%", 3, 1),
        ("100%", 3, 3),
        ("29%", 100, 29),
    ],
)
def test_max_unavailable(setting, nodes, expected):
    assert max_unavailable(setting, nodes) == expected


@seeded
@given(pools, st.integers(1, 4))
def test_retargeting_never_takes_a_pool_over_its_budget(nodes, budget):
    assert unavailable(retargeted(nodes, budget)) <= max(budget, unavailable(nodes))


@seeded
@given(pools, st.integers(1, 4))
def test_a_node_is_left_behind_only_if_it_is_available_and_the_budget_is_spent(nodes, budget):
    after = retargeted(nodes, budget)
    for node in after:
        if node.desired != "new":
            assert node.available
            assert unavailable(after) >= budget


def test_the_later_config_wins_a_file_and_the_slowest_sets_the_pace():
    first = {"files": {"/a": "1", "/b": "1"}, "applySeconds": 3}
    assert merge([first, {"files": {"/b": "2"}}]) == {"files": {"/a": "1", "/b": "2"}, "applySeconds": 3}
