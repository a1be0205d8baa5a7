"""Snapshots written out in a few lines. Each has a namespace and UIDs of its own, as a real run's would."""

import base64
import random
import string
import uuid

from harness.oracle.comparison import Comparison, Observation, compare
from harness.oracle.generated import Generated
from harness.oracle.snapshot import Recorded, Snapshot
from harness.timeline.entries import CONTROLLER, TEST

WHOLE = Comparison("ending", "", "a reference has", "whole")

chance = random.Random(0)  # conftest.py seeds it anew for each test


def token(length=24, letters=string.ascii_letters + string.digits):
    return "".join(chance.choices(letters, k=length))


def child(kind, name, meta=None, *, by=CONTROLLER, of="shop", is_gone=False, acts=(), **content):
    metadata = {"name": name, "uid": str(uuid.UUID(int=chance.getrandbits(128)))} | (meta or {})
    content = {"apiVersion": "v1", "kind": kind, "metadata": metadata, **content}
    return Recorded(content, by, (f"Site/{of}",), is_gone=is_gone, acts=acts)


def site(name="shop", spec=None, **status):
    content = child("Site", name, {"generation": 2}, spec=spec or {}, status=status).content
    return Recorded(content, TEST, is_subject=True)


def conditions(**statuses):
    return [{"type": name, "status": str(status)} for name, status in statuses.items()]


def pod(name, meta=None, *, phase="Running", address=None, spec=None, **more):
    status = {"phase": phase, "conditions": conditions(Ready=phase == "Running")}
    if address:
        status["podIPs"] = [{"ip": address}]
    return child("Pod", name, meta, spec={"containers": []} | (spec or {}), status=status, **more)


def config(name="shop", of="shop", **data):
    return child("ConfigMap", name, of=of, data=data)


def secret(name, **data):
    return child("Secret", name, data={key: base64.b64encode(text.encode()).decode() for key, text in data.items()})


def run(*objects, **fields):
    return Snapshot(**{"namespace": f"test-{token(6)}", "objects": objects, "writes": 1} | fields)


def compared(found, *references, how=WHOLE, clean=(), **moments):
    return compare(Observation(how, found, **moments), references, Generated(references, Generated(clean)))


def rows(found, *references, **more):
    """What differs, as the first column of an alarm's table has it."""
    return [row.subject for each in compared(found, *references, **more).findings for row in each.differences]


def thrice(make):
    return [make() for _ in range(3)]
