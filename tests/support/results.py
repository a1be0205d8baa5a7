"""Results of a search, made up for the tests of what stores and shows them."""

import dataclasses

from harness.oracle.findings import Difference, Finding
from harness.search.results import PASS, Health, Plan, Result, Results

TEST = "test_site.py::test_up"
PLAN = Plan("sweep", "site-operator", (TEST,), ("fail", "edit"), (1, 1), 0, "build-1", "manifests-1")
HEALTHY = Health("Site/blog", TEST, True, supplied=("Supplied a made-up Secret/login.",), is_main=True)
STUCK = Health("Site/shop", TEST, False, ("Its phase is Pending.",), '[[pods]]\nserve = "8080"', is_main=True)


def finding(key, reference="80", found="443"):
    field = key.split()[-1]
    differences = (Difference(f"ConfigMap/site {field}", reference, found),)
    return Finding(key, f"{field} is not as in a new object", differences, f"harness_ignore = ConfigMap {field}")


def result(number, verdict=PASS, *keys, **more):
    """Number 0 is about the clean runs."""
    fields = {"test": TEST, "fault": f"fail create pods #{number}" if number else "", "verdict": verdict}
    return Result(**fields | {"findings": tuple(map(finding, keys))} | more)


def results_of(*cases, plan=None, **more):
    plan = dataclasses.replace(PLAN, **plan or {})
    return Results(plan, cases={each.case: each for each in cases}, **{"is_finished": True} | more)
