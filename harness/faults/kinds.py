"""What each kind of fault in the catalogue does."""

from harness.faults.base import CaseFault
from harness.faults.catalogue import API_KINDS, WORLD_KINDS, FaultSpec
from harness.faults.editing import EditField
from harness.faults.on_the_api import ApiFault
from harness.faults.world.children import DeleteChild
from harness.faults.world.inputs import Fresh, Recreate, Skip, Undo
from harness.faults.world.pods import Age, EvictPod, FailPod, UnreadyPod
from harness.faults.world.restarts import Rewind, Upgrade
from harness.faults.world.stage import Stage

FAULTS: dict[str, type[CaseFault]] = {
    **dict.fromkeys(API_KINDS, ApiFault),
    "fail_pod": FailPod,
    "unready_pod": UnreadyPod,
    "evict_pod": EvictPod,
    "age": Age,
    "delete_child": DeleteChild,
    "upgrade": Upgrade,
    "rewind": Rewind,
    "recreate": Recreate,
    "skip": Skip,
    "fresh": Fresh,
    "undo": Undo,
    "edit": EditField,
}


def fault_for(spec: FaultSpec, stage: Stage) -> CaseFault:
    return FAULTS[spec.kind](spec, stage)


def openings(stage: Stage) -> list[str]:
    """The faults in the world for which a clean run had a place."""
    specs: list[FaultSpec] = []
    for kind in WORLD_KINDS:
        specs += FAULTS[kind].openings(kind, stage)
    return list(dict.fromkeys(map(str, specs)))
