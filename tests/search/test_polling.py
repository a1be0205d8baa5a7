"""A status that lags until a timer is no finding. One that lags for ever is."""

from pathlib import Path

import pytest

from harness.search import results

TEST = """
    import itertools, sys
    import pytest
    from harness import Release, expect
    from tests.support.objects import pod, widget
    from tests.support.puppet import FOLDER

    turns = itertools.cycle([True, False])

    @pytest.fixture
    def release():
        return Release([FOLDER], command=[sys.executable, "-S", *{command!r}])

    def test_it(cluster, kube, controller):
        is_pod_first = next(turns)
        if is_pod_first:
            kube.apply(pod(cluster))
        expect(kube.apply(widget())).to_match({{"status": {{"phase": "one" if is_pod_first else "none"}}}})
        expect(kube.apply(pod(cluster))).to_have_condition("Ready")
"""


@pytest.mark.parametrize(
    ("arguments", "keys"),
    [([], []), pytest.param(["no-timer"], ["unstable Widget status.phase"], marks=pytest.mark.planted)],
)
def test_a_controller_is_woken_only_if_it_has_a_timer(project, arguments, keys):
    project.write("test_it.py", TEST.format(command=[str(Path(__file__).with_name("poller.py")), *arguments]))
    words = ["-n", "1", "--faults", "recreate", "--harness-recovery", "2", "--budget", "0.1", "--json", "out.json"]

    said = project.command("sweep", *words, expect=len(keys))

    clean = [each for each in results.load(project.folder / "out.json").cases.values() if not each.fault]
    assert [finding.key for each in clean for finding in each.findings] == keys
    assert ("catches up only on a timer" in said) == (not keys)
