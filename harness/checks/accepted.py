"""`accepted`: no write is refused every time. Many controllers log such a refusal, and carry on as if all were well."""

from harness.api.discovery import CRDS, Resource
from harness.checks.evidence import Evidence, Violation, lacks_its_namespace
from harness.timeline.entries import Request

__tracebackhide__ = True


def check(evidence: Evidence) -> list[Violation]:
    if evidence.wait(lambda: not _lasting_refusals(evidence)):
        return []
    findings = []
    for tries in _lasting_refusals(evidence):
        last = tries[-1]
        title = " ".join(filter(None, [last.verb, last.resource, last.name]))
        count = "once, and never tried it again" if len(tries) == 1 else f"{len(tries)} times"
        details = [f"{last.code} {last.message}", f"the controller tried it {count}"]
        if last.code == 404 and not _kinds_of(evidence, last):
            details.append(f"the cluster serves no {last.plural}.{last.group}: list its CRD in the manifests")
        elif last.code == 404 and last.subresource:
            details.append("its CRD has no status subresource: add `subresources: {status: {}}`")
        findings.append(
            Violation(f"the server never accepts {title}", details, tries[0].at, f"{last.verb} {last.resource}")
        )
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
            nameless = (*key[:-1], "")
            if nameless in refused and _server_chose_name(evidence, write):
                del refused[nameless]
    going = {each.address for each in evidence.timeline.latest() if each.is_going} if refused else set()
    # One refusal may be a race with the object's deletion.
    return [tries for tries in refused.values() if len(tries) > 1 or tries[0].address not in going]


def _is_refusal(evidence: Evidence, write: Request) -> bool:
    if write.code == 404 and write.subresource == "status" and not write.is_injected:
        ours = _kinds_of(evidence, write)
        return bool(ours) and not any("status" in each.subresources for each in ours)
    if write.code == 404 and write.creates and not write.is_injected:
        return _kind_never_existed(evidence, write) or lacks_its_namespace(write, evidence.timeline)
    return write.has_failed and write.code != 429  # which is how a disruption budget says "not yet"


def _kinds_of(evidence: Evidence, write: Request) -> list[Resource]:
    kinds = evidence.recording.recorder.discovery.served
    return [each for each in kinds if each.group == write.group and each.plural == write.plural]


def _kind_never_existed(evidence: Evidence, write: Request) -> bool:
    definitions = {each.name for each in evidence.timeline.latest(CRDS)}  # a deleted one is a race
    return not _kinds_of(evidence, write) and f"{write.plural}.{write.group}" not in definitions


def _server_chose_name(evidence: Evidence, write: Request) -> bool:
    made = evidence.timeline.find(write.uid)
    return made is None or "generateName" in made.object["metadata"]
