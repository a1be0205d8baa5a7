"""Loads those parts of the plugin that a run's options and markers ask for."""

import pytest

from harness.plugin import options

_FROM_THE_FILE = {"cluster_config", "release", "previous_release"}


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    given = early_config.known_args_namespace
    is_asked = given.harness_run is not None or given.harness_suite or early_config.getini("harness_suite")
    if is_asked and not (given.help or given.version):
        from harness.plugin import foreign

        foreign.register(early_config)


def pytest_configure(config: pytest.Config) -> None:
    options.check(config)
    if options.keeps(config):
        from harness.plugin.keep import KeptClusters

        config.pluginmanager.register(KeptClusters())
    cover = options.path(config, "cover")
    if cover and not hasattr(config, "workerinput"):
        from harness.plugin.cover import CoverageFolder

        config.pluginmanager.register(CoverageFolder(cover))
    config.addinivalue_line("markers", "harness_checks(*names): run these general checks, or all, when the test ends")
    config.addinivalue_line("markers", "harness_waive(*names, fault, reason): leave checks out, or accept an alarm")
    config.addinivalue_line("markers", "harness_ignore(*fields, reason): leave these out of a sweep's comparison")
    config.addinivalue_line("markers", "harness_fault(fault): run the test clean, and then with this fault of a sweep")
    if config.getoption("harness_fault") is not None or options.option(config, "fault"):
        config.pluginmanager.import_plugin("harness.plugin.replay")


def pytest_collection_finish(session: pytest.Session) -> None:
    ours = [item for item in session.items if _FROM_THE_FILE.intersection(getattr(item, "fixturenames", ()))]
    session.config.stash[options.TEST_FOLDERS] = {item.path.parent for item in ours}
    marked = [item for item in session.items if item.get_closest_marker("harness_fault")]
    if marked:
        from harness.plugin import replay

        replay.follow_markers(session.config, marked)
