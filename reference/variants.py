"""Which reconcilers run. The old release and each defect swap a subclass in for a correct one."""

from collections.abc import Mapping

from reference.apis.batchjobs import BatchJobs
from reference.apis.node_agent import NodeAgent
from reference.apis.nodepools import NodePools
from reference.apis.rollouts import Rollouts
from reference.apis.trainingjobs import TrainingJobs
from reference.apis.workflows import Workflows
from reference.defects import DEFECTS
from reference.runtime.errors import ConfigError
from reference.runtime.objects import Object, name_of
from reference.runtime.reconciler import Reconciler

CORRECT: list[type[Reconciler]] = [Workflows, BatchJobs, Rollouts, TrainingJobs, NodePools, NodeAgent]


class OldBatchJobs(BatchJobs):
    """The old release named a group after its job alone."""

    def group_names(self, job: Object) -> list[str]:
        return [name_of(job)]


RELEASES: dict[str, type[Reconciler]] = {"new": BatchJobs, "old": OldBatchJobs}


def choose_reconcilers(environ: Mapping[str, str]) -> list[type[Reconciler]]:
    chosen = {cls: cls for cls in CORRECT}
    for variable, variants in (("REFERENCE_RELEASE", RELEASES), ("REFERENCE_DEFECT", DEFECTS)):
        if not (name := environ.get(variable)):
            continue
        if name not in variants:
            raise ConfigError(f"{variable}={name} is unknown. Choose one of: {', '.join(variants)}")
        replaced = next(cls for cls in CORRECT if issubclass(variants[name], cls))
        chosen[replaced] = variants[name]
    return list(chosen.values())
