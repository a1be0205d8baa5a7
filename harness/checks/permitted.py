"""`permitted`: no lasting 403 that the test didn't cause.

Whether a denial lasts is asked of the server, so there is no retry to wait for.
"""

from harness.api.calls import Call
from harness.checks.evidence import Evidence, Violation, unhealed
from harness.controllers.rbac.access import Access
from harness.controllers.rbac.denials import as_rules, missing_grants
from harness.controllers.rbac.misbinding import misbinding
from harness.controllers.rbac.role_rules import Grant
from harness.timeline.entries import TEST, Request

__tracebackhide__ = True


def check(evidence: Evidence) -> list[Violation]:
    return check_roles(evidence) or _check_admission(evidence)


def check_roles(evidence: Evidence) -> list[Violation]:
    rendered = evidence.supervisor.rendered
    assert rendered
    findings = []
    for program in rendered.programs:
        actors = {each.actor for each in evidence.supervisor.replicas if each.program is program}
        refusals = [each for each in _refusals(evidence) if each.actor in actors]
        findings += _check_account(
            evidence,
            Access(evidence.cluster, rendered, program),
            program.user,
            refusals,
        )
    return findings


def _check_account(evidence: Evidence, access: Access, user: str, refusals: list[Request]) -> list[Violation]:
    revoked = evidence.supervisor.revoked
    denied: dict[tuple[Grant, str], Request] = {}
    for request in refusals:
        for grant in missing_grants(request, evidence.timeline):
            if not any(on.matches(Call(grant.verb, grant.resource, grant.group)) for on in revoked):
                denied.setdefault((grant, request.namespace), request)
    lasting = {
        grant: request for (grant, where), request in denied.items() if not access.review(grant, where)["allowed"]
    }
    if not lasting:
        return []
    first = next(iter(lasting.values()))
    causes = {grant: misbinding(request, grant, evidence.timeline) for grant, request in lasting.items()}
    details = [f"{first}", *dict.fromkeys(filter(None, causes.values()))]
    lacking = [grant for grant, cause in causes.items() if not cause]
    if lacking:
        details += [f"add to a role of {user}:", *(f"  {line}" for line in as_rules(lacking))]
    denied_ones = ", ".join(dict.fromkeys(map(str, lasting)))
    return [Violation(f"the controller may not {denied_ones}", details, first.at, ", ".join(sorted(map(str, lasting))))]


def _check_admission(evidence: Evidence) -> list[Violation]:
    """A refusal that is not RBAC's, such as a policy's, lasts unless the same request gets through in time."""
    has_quota = any(each.plural == "resourcequotas" for each in evidence.timeline.provenance.creations(TEST))

    def lasting() -> list[Request]:
        refusals = set(_refusals(evidence))
        return [
            each
            for each in (unhealed(evidence.timeline.of(Request)) if refusals else [])
            if each in refusals
            and not missing_grants(each, evidence.timeline)
            and not (has_quota and "quota" in each.message)
        ]

    if evidence.wait(lambda: not lasting()):
        return []
    return [
        Violation(f"the controller is refused: {each}", at=each.at, about=f"{each.verb} {each.resource}")
        for each in lasting()
    ]


def _refusals(evidence: Evidence) -> list[Request]:
    """Those of the release that runs now. An earlier one's roles are no longer there to ask about."""
    since = evidence.last_upgrade()
    requests = evidence.requests()
    return [each for each in requests if each.code == 403 and each.at >= since and not each.is_injected]
