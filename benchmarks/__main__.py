"""`python -m benchmarks [WORD...]` measures each row, or those whose names hold a word, and prints the ratios.

A miss is reported and is no error: the figures depend on the machine and on what else it is doing.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from benchmarks import against_peers, latency, plugin_startup, reports, scale, search_rate, sweep_cost, whole_runs
from benchmarks.common import NotRun, Pair
from benchmarks.plugin_startup import DEPENDENCIES
from harness import HarnessError
from harness.host.engine import find_engine

FLAT = 1.25
LAST_RELEASE = f"release {search_rate.RELEASE}"


@dataclass(frozen=True)
class Row:
    name: str
    baseline: str
    at_most: float
    measure: Callable[[], Pair]


ROWS = [
    Row("trivial test", "the four binaries, bare", 1.2, whole_runs.trivial_against_binaries),
    Row("trivial test against kind", "kind create", 1 / 4, whole_runs.trivial_against_kind),
    Row("trivial test, kept cluster", "the first run", 0.4, whole_runs.kept_against_first),
    Row("first test on kind", "kind create", 1.5, whole_runs.first_test_on_kind),
    Row("five scenarios, embedded against kind", "plain stack", 1 / 5, partial(whole_runs.five_scenarios, "embedded")),
    Row("five scenarios on kind", "plain stack", 0.8, partial(whole_runs.five_scenarios, "kind")),
    Row("five scenarios on a kept kind", "plain stack", 0.4, whole_runs.five_scenarios_on_kept_kind),
    Row("five scenarios, closed network", 'allow="*", no listener', 1.05, whole_runs.closed_against_open_network),
    Row("peers: ten tests, from a cold start", "envtest", 1, against_peers.against_envtest),
    Row("peers: ten tests, cluster running", "Chainsaw", 1, against_peers.against_chainsaw),
    Row(
        "peers: the same, Chainsaw tuned",
        "no wait for namespaces",
        1,
        partial(against_peers.against_chainsaw, "--fast-namespace-deletion"),
    ),
    Row("set-up and teardown", "a direct GET", 20, latency.test_overhead),
    Row("a wait notices", "a bare watch", 3, latency.noticing),
    Row("a proxied GET", "a direct GET", 2.5, latency.proxied_get),
    Row("1,000 pods Ready", "created and bound", 2, scale.ready_against_bound),
    *(
        Row(f"{cost} at 10 times the {what}", "the usual size", 12, partial(measure, what))
        for what in ("pods", "events", "tests")
        for cost, measure in [("time", scale.time_at_ten_times), ("memory", scale.memory_at_ten_times)]
    ),
    Row("time of tests 901 to 1,000", "tests 101 to 200", FLAT, scale.time_of_last_tests),
    Row("memory after 1,000 tests", "after 200", FLAT, scale.memory_after_last_test),
    Row("memory to write artifacts", "the record", 3, reports.artifacts_against_record),
    Row("redaction with 500 secrets", "with 5", 2, reports.search_with_many_secrets),
    Row("redaction of 10 times the text", "the usual size", 12, reports.search_of_ten_times_the_text),
    Row("a 2 MB manifest, 190 deep", "the same, flat", 2, reports.deep_against_flat),
    Row("an unrelated suite's start", "without the plugin", 1.1, plugin_startup.measure),
    Row("the same, with dependencies", "without all four plugins", 1.3, partial(plugin_startup.measure, *DEPENDENCIES)),
    Row("a sweep's median case", "the clean test", 3, sweep_cost.measure),
    Row("search: an edit, RabbitMQ", LAST_RELEASE, 1 / 10, partial(search_rate.time_of_a_case, "rabbitmq", "edit")),
    Row("search: an edit, JobSet", LAST_RELEASE, 1 / 10, partial(search_rate.time_of_a_case, "jobset", "edit")),
    Row("search: a case on the API", LAST_RELEASE, 1 / 3, partial(search_rate.time_of_a_case, "rabbitmq", "api")),
    Row("search: the first verdict", LAST_RELEASE, 1 / 2, partial(search_rate.first_verdict, "rabbitmq", "edit")),
    Row("memory of a search", LAST_RELEASE, 1, partial(search_rate.peak_memory, "rabbitmq", "edit")),
]


def main(words: list[str]) -> None:
    rows = [row for row in ROWS if not words or any(word in row.name for word in words)]
    if not rows:
        sys.exit(f"No benchmark is named so. There are: {'; '.join(row.name for row in ROWS)}.")
    print(f"{'':38}{'ours':>10}  {'baseline':>10}  {'':24}{'ratio':>7}  {'at most':>7}")
    failures = []
    for row in rows:
        try:
            print(f"{row.name:38}{_outcome(row)}", flush=True)
        except (RuntimeError, HarnessError) as error:
            print(f"{row.name:38}FAILED, see below", flush=True)
            failures.append(f"{row.name}: {error}")
    if failures:
        sys.exit("\n\n".join(failures))


def _outcome(row: Row) -> str:
    if "kind" in row.name and not _has_engine():
        return "not run: no container engine answers"
    try:
        ours, baseline = row.measure()
    except NotRun as reason:
        return f"not run: {reason}"
    ratio, verdict = ours / baseline, "met" if ours <= row.at_most * baseline else "MISSED"
    amounts = f"{_amount(row, ours):>10}  {_amount(row, baseline):>10}"
    return f"{amounts}  {row.baseline:24}{ratio:7.2f}  {row.at_most:7.2f}  {verdict}"


def _amount(row: Row, value: float) -> str:
    if row.name.startswith("memory"):
        return f"{value / 2**20:.0f} MB"
    return f"{value:.2f} s" if value >= 0.1 else f"{value * 1000:.2f} ms"


def _has_engine() -> bool:
    try:
        return bool(find_engine())
    except HarnessError:
        return False


if __name__ == "__main__":
    main(sys.argv[1:])
