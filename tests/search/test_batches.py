"""What becomes of a batch of edits that did not pass."""

from harness.faults.edit import Edit
from harness.oracle.findings import Finding
from harness.search.cases import _smaller_groups
from harness.search.runs import Judgement

GROUP = {
    name: Edit(("spec", "template"), {"spec": {"containers": [{"name": "main"}], name: "x"}})
    for name in ("dnsPolicy", "subdomain", "hostname")
}


def test_an_edit_that_a_refusal_names_leaves_the_batch_though_all_share_their_path():
    refusal = Judgement(
        "declined", "spec.template.spec.containers: ok, spec.template.spec.dnsPolicy: Unsupported value"
    )
    assert _smaller_groups(GROUP, refusal) == [("subdomain", "hostname")]


def test_an_edit_that_a_finding_names_goes_first_and_alone():
    alarm = Judgement("alarm", "", (Finding("key", "Pod/web spec.subdomain: nothing"),))
    assert _smaller_groups(GROUP, alarm) == [("subdomain",), ("dnsPolicy", "hostname")]


def test_a_small_batch_that_names_nobody_is_halved_only_for_a_finding():
    assert _smaller_groups(GROUP, Judgement("declined", "no")) == []
    assert _smaller_groups(GROUP, Judgement("alarm", "", (Finding("key", "a panic"),))) == [
        ("dnsPolicy",),
        ("subdomain", "hostname"),
    ]
