from pathlib import Path

from harness.plugin.options import option


def pytest_itemcollected(item):
    """The tests in this folder itself hold for both kinds of node, so they are among those that run on kind too."""
    if item.path.parent == Path(__file__).parent and option(item.config, "cluster") == "kind":
        item.add_marker("kind")
