"""A bad node configuration is rolled back.

A node that fails on a new config still has the old one as `current`. The Machine Config Operator judged by
that alone, so once the bad config was deleted the node looked done, was never retargeted, and failed on for
ever.
"""

import pytest

from e2e.story import GROUP, condition, failure_mode, manifest, step
from harness import expect

pytestmark = failure_mode(
    "A bad node configuration is rolled back", "https://github.com/openshift/machine-config-operator/pull/554"
)

ROLE = {"example.com/role": "worker"}
READY = condition("Ready")
UNTIL_REPLACED = 3600  # Holds a node in Working for as long as the test likes.


def says(**annotations):
    return {"metadata": {"annotations": {f"{GROUP}/{key}": value for key, value in annotations.items()}}}


def said(node, key):
    return node["metadata"].get("annotations", {}).get(f"{GROUP}/{key}")


def is_available(node):
    ready = any(each["type"] == "Ready" and each["status"] == "True" for each in node["status"]["conditions"])
    return ready and said(node, "current") == said(node, "desired") and said(node, "state") == "Done"


def at_most_unavailable(limit):
    def within_max_unavailable(nodes):
        return sum(not is_available(node) for node in nodes) <= limit

    return within_max_unavailable


def target_of(pool, *configs):
    """Waits until the pool has merged just these configs, and gives the target that it made of them."""
    expect(pool).to_match(lambda it: it["status"]["configs"] == list(configs))
    return pool.read()["status"]["target"]


def expect_updated(pool, target):
    expect(pool).to_match({"status": {"target": target, **condition("Updated")["status"]}})


@pytest.fixture
def add_config(kube, controller):
    def add_config(name, path, seconds=0):
        return kube.apply(manifest("NodeConfig", name, labels=ROLE, files={path: name}, applySeconds=seconds))

    return add_config


@pytest.fixture
def settle(kube, add_config):
    """Gives a pool that has settled on the config `base`, its nodes, and that target."""

    def settle(max_unavailable=1, size=3):
        with step(f"a pool of {size} nodes settles on its first config"):
            for node in list(kube.nodes())[:size]:
                node.patch({"metadata": {"labels": ROLE}})
            add_config("base", "/etc/motd")
            spec = {"nodeSelector": ROLE, "configSelector": ROLE, "maxUnavailable": max_unavailable}
            pool = kube.apply(manifest("NodePool", "workers", **spec))
            target = target_of(pool, "base")
            expect_updated(pool, target)
            nodes = kube.nodes().where({"metadata": {"labels": ROLE}})
            expect(nodes).to_have_count(size)
        return pool, nodes, target

    return settle


@pytest.mark.happy_path
def test_pool_takes_a_new_config_to_its_own_nodes(kube, settle, add_config):
    pool, nodes, _ = settle(size=2)

    with step("a new config reaches the nodes one at a time"), expect(nodes).always(at_most_unavailable(1)):
        add_config("time", "/etc/chrony.conf")
        target = target_of(pool, "base", "time")
        expect_updated(pool, target)
        expect(nodes).to_match(says(desired=target, current=target, state="Done"))

    with step("the node outside the pool is left alone, and the old target goes"):
        expect(kube.nodes().where(says(desired=None))).to_have_count(1)
        expect(kube.list("NodeConfig", labels={f"{GROUP}/nodepool": pool.name})).to_have_count(1)

    with step("deleting the pool releases its nodes"):
        pool.delete()
        expect(pool).to_be_gone()
        expect(nodes).to_match(says(desired=None, current=None, state=None))


@pytest.mark.catches("updated-by-current-only", step="when the pool says Updated, every node is Done")
def test_deleting_a_bad_config_rolls_the_failing_node_back(settle, add_config):
    pool, nodes, good = settle(max_unavailable=1)

    with expect(nodes).always(at_most_unavailable(1)), expect(nodes).always(READY):
        with step("a bad config reaches a node, which fails on it again and again"):
            config = add_config("broken", "not/absolute", seconds=0.2)
            failing = nodes.where(says(desired=target_of(pool, "base", "broken"))).first
            with (
                expect(failing).always(says(current=good)),
                expect(failing).never({"spec": {"unschedulable": True}}),
                expect(failing).passes_through(*(says(state=s) for s in ("Degraded", "Working", "Degraded"))),
                # Only `state` changes on the node, and the pool's count follows it.
                expect(pool).passes_through(*({"status": {"degraded": count}} for count in (1, 0, 1))),
            ):
                pass

        with step("the bad config is deleted"):
            config.delete()
            expect_updated(pool, good)

        with step("when the pool says Updated, every node is Done"):
            states = [[said(node.read(), key) for key in ("desired", "current", "state")] for node in nodes]
            assert states == [[good, good, "Done"]] * 3
            expect(pool).to_match({"status": {"updated": 3, "unavailable": 0, "degraded": 0}})


@pytest.mark.parametrize(("setting", "limit"), [(1, 1), (2, 2), ("50%", 1), (0, 1)])
def test_bad_config_reaches_no_more_than_max_unavailable(settle, add_config, setting, limit):
    pool, nodes, good = settle(max_unavailable=setting)

    with expect(nodes).always(at_most_unavailable(limit)):
        with step(f"a bad config reaches {limit} of the three nodes"):
            config = add_config("broken", "not/absolute")
            bad = target_of(pool, "base", "broken")
            expect(nodes.where(says(desired=bad))).to_have_count(limit)
            expect(pool).to_match({"status": {"degraded": limit, "unavailable": limit, "updated": 0}})

        with step("they roll back, though they use up the whole budget"):
            config.delete()
            expect_updated(pool, good)

        with step("a good config reaches all three, within the same budget"):
            add_config("time", "/etc/chrony.conf")
            expect_updated(pool, target_of(pool, "base", "time"))


@pytest.mark.catches("max-unavailable-exceeded", step="the target changes twice, and the limit holds")
@pytest.mark.parametrize("limit", [1, 2])
def test_limit_holds_when_the_target_changes_mid_rollout(settle, add_config, limit):
    pool, nodes, _ = settle(max_unavailable=limit)

    with step(f"a slow config holds {limit} of the nodes in Working"):
        slow = add_config("kernel", "/boot/cmdline", seconds=UNTIL_REPLACED)
        busy = nodes.where(says(state="Working"))
        expect(busy).to_have_count(limit)
        held = {node.name for node in busy}

    with (
        step("the target changes twice, and the limit holds"),
        expect(nodes).always(at_most_unavailable(limit)),
    ):
        add_config("time", "/etc/chrony.conf")
        retargeted = nodes.where(says(desired=target_of(pool, "base", "kernel", "time")))
        expect(retargeted).to_match(lambda them: held <= {node["metadata"]["name"] for node in them})

        slow.delete()
        expect_updated(pool, target_of(pool, "base", "time"))


def test_node_that_is_not_ready_uses_up_the_budget(settle, add_config):
    pool, nodes, old = settle(max_unavailable=1)
    *_, down = nodes
    others = nodes.where(lambda node: node["metadata"]["name"] != down.name)

    with expect(nodes).always(at_most_unavailable(1)):
        with step("a node goes down"):
            down.fail()
            expect(pool).to_match({"status": {"unavailable": 1}})

        with step("a new config is given to that node alone"), expect(others).always(says(desired=old)):
            add_config("time", "/etc/chrony.conf")
            target = target_of(pool, "base", "time")
            expect(down).to_match(says(desired=target))
            expect(pool).to_stay({"status": {"updated": 0, "unavailable": 1}}, seconds=0.5)

        with step("the node comes back, and the rollout goes on"):
            down.recover()
            expect_updated(pool, target)
