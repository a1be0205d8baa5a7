"""What installing the harness adds to the start-up of a pytest run that doesn't use it.

Three of its dependencies are pytest plugins too, and load by themselves. Somebody who had none of them before
pays for those as well.
"""

from importlib.metadata import entry_points

from benchmarks.common import Pair, project, side_by_side, time_module

DEPENDENCIES = ("pytest-kind", "allure-pytest", "pytest-xdist")


def measure(*others: str) -> Pair:
    """Seconds for one empty test: with the plugins of the harness and of these packages, and without them."""
    ours = {"kube-harness", *others}
    plugins = {each.name: each.dist.name for each in entry_points(group="pytest11") if each.dist}
    with project("def test_empty(): pass\n") as folder:

        def run(packages: set[str]) -> float:
            switches = [f"-pno:{name}" for name, package in plugins.items() if package not in packages]
            return time_module(folder, "pytest", *switches, PYTEST_ADDOPTS="")

        installed = {"kube-harness", *DEPENDENCIES}
        return side_by_side(lambda: run(installed), lambda: run(installed - ours), 15)
