"""The order in which an exploration takes its cases, and the files that it writes."""

import ast

from harness.faults.edit import Edit
from harness.faults.outline import Outline
from harness.search import scripts
from harness.search.choosing import Chosen, Wanted
from harness.search.edits import PlannedEdit
from harness.search.exchange import Collected, Done
from harness.search.exploration import Exploration
from harness.search.results import Result
from harness.search.samples import Candidate
from harness.search.trying import Sample
from tests.support.results import HEALTHY, PLAN


def test_edits_come_early_and_often_and_a_fault_goes_to_the_shortest_test_that_has_it(tmp_path):
    edits = [PlannedEdit(Edit(("spec", "size"), size), "spec.size", 0) for size in range(4)]
    candidate = Candidate("a.yaml", "given", {"apiVersion": "x/v1", "kind": "Shop", "metadata": {"name": "a"}})
    sample = Sample(candidate=candidate, role="Shop/a", health=HEALTHY, is_served=True, edits=edits)
    exploration = Exploration(PLAN, None, Wanted(tmp_path, (), 0, 1), tmp_path, None)
    exploration.begin(Collected(["samples"], {}, None, True, tmp_path))
    exploration.finish(exploration.take(None, 1), Done(chosen=Chosen([sample])))

    taken = []
    while exploration.waiting():
        job = exploration.take(None, 1)
        actions = {"create pods": 1} | ({"delete pods": 1} if "deleted" in job.test else {})
        results = [Result(job.test, fault, "pass") for fault in job.faults]
        exploration.finish(job, Done(results, [] if job.faults else [Outline(actions=actions)]))
        taken += [(job.test.partition("test_shop_a")[2], fault.removesuffix(" Shop/a")) for fault in job.faults]

    sizes = [("", f"edit spec.size={size}") for size in range(4)]
    assert taken == [
        sizes[0],
        ("", "fail create pods #1"),
        sizes[1],
        ("_is_deleted", "fail delete pods #1"),
        *sizes[2:],
    ]


def test_whatever_a_controller_logged_stays_text_in_a_written_test():
    written = scripts.module('panic: bad header \x00\x01 """ \\N"', ["def test_it(): pass"])

    module = ast.parse(written)

    assert "panic: bad header" in ast.get_docstring(module) and module.body[-1].name == "test_it"
