from hypothesis import given, settings
from hypothesis import strategies as st

from harness.api.calls import Call
from harness.api.discovery import Resource
from harness.controllers.rbac.role_rules import subtract
from harness.proxy.on import On

SERVED = [
    Resource("", "v1", "pods", "Pod", True, subresources=frozenset({"status"})),
    Resource("batch", "v1", "jobs", "Job", True, subresources=frozenset({"status"})),
]
CALLS = [
    Call(verb, each.plural + sub, each.group)
    for verb in ("get", "update", "delete", "bind")
    for each in SERVED
    for sub in ("", "/status", "/finalizers")
]


def some(*choices):
    return st.lists(st.sampled_from(choices), min_size=1, max_size=2)


def allows(rules, call):
    """RBAC's own matching, written out apart from the code under test."""
    names = {"*", call.resource, "*/" + call.resource.partition("/")[2]}
    return any(
        {"*", call.verb} & {*rule["verbs"]}
        and {"*", call.group} & {*rule["apiGroups"]}
        and names & {*rule["resources"]}
        for rule in rules
    )


rule = st.fixed_dictionaries(
    {
        "apiGroups": some("", "batch", "*"),
        "resources": some("pods", "jobs", "jobs/status", "jobs/finalizers", "*/status", "*"),
        "verbs": some("get", "update", "delete", "*"),
    }
)


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(st.lists(rule, max_size=3), st.sampled_from(["get pods", "write jobs", "update jobs/finalizers", "write *"]))
def test_exactly_the_named_permission_goes(rules, text):
    on = On.parse(text, SERVED, in_a_role=True)
    remaining, _ = subtract(rules, on, SERVED)
    for call in CALLS:
        assert allows(remaining, call) == (allows(rules, call) and not on.matches(call))
