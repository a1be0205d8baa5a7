"""`accepted`: no write is refused every time. Many controllers log such a refusal, and carry on as if all were well."""

from harness.api.discovery import NAMESPACES
from harness.checks.evidence import Evidence, Finding
from harness.timeline.entries import Request

__tracebackhide__ = True


def check(evidence: Evidence) -> list[Finding]:
    if evidence.timeline.wait(lambda: not _lasting_refusals(evidence), evidence.recording.timeout):
        return []
    findings = []
    for tries in _lasting_refusals(evidence):
        last = tries[-1]
        title = " ".join(filter(None, [last.verb, last.resource, last.name]))
        count = "once, and never tried it again" if len(tries) == 1 else f"{len(tries)} times"
        details = [f"{last.code} {last.message}", f"the controller tried it {count}"]
        if last.code == 404 and last.subresource:
            details.append("its CRD has no status subresource: add `subresources: {status: {}}`")
        findings.append(Finding(f"the server never accepts {title}", details, tries[0].at))
    return findings


def _lasting_refusals(evidence: Evidence) -> list[list[Request]]:
    """The tries of each write that has been refused ever since it last got through, if it ever did."""
    refused: dict[tuple[str, ...], list[Request]] = {}
    since = evidence.last_upgrade()
    for write in evidence.writes():
        key = (write.verb, write.resource, *write.address)
        if write.at >= since and _is_refusal(evidence, write):
            refused.setdefault(key, []).append(write)
        elif write.has_succeeded and write.verb == "delete":  # the usual way round a field that can't be changed
            refused = {other: tries for other, tries in refused.items() if tries[0].address != write.address}
        elif write.has_succeeded:
            refused.pop(key, None)
            refused.pop((*key[:-1], ""), None)  # the server was to choose the name
    going = {each.address for each in evidence.timeline.latest() if each.is_going} if refused else set()
    # One refusal may be a race with the object's deletion.
    return [tries for tries in refused.values() if len(tries) > 1 or tries[0].address not in going]


def _is_refusal(evidence: Evidence, write: Request) -> bool:
    if write.code == 404 and write.subresource == "status" and not write.is_injected:
        kinds = evidence.recording.recorder.discovery.served
        ours = [each for each in kinds if each.group == write.group and each.plural == write.plural]
        return bool(ours) and not any("status" in each.subresources for each in ours)
    if write.code == 404 and write.creates and write.namespace and not write.is_injected:
        # One that existed and has been deleted is a race.
        return all(each.name != write.namespace for each in evidence.timeline.latest(NAMESPACES))
    return write.has_failed and write.code != 429  # which is how a disruption budget says "not yet"
