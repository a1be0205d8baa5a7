"""The kinds that the controller knows. They are few and fixed, so it needs no discovery."""

from dataclasses import dataclass

GROUP = "reference.example.com"
MANAGED = {"app.kubernetes.io/managed-by": "reference"}


@dataclass(frozen=True)
class Resource:
    api_version: str
    kind: str
    managed_only: bool = False  # Watch only our own objects of a kind that the cluster has many of.

    def path(self, namespace: str = "", name: str = "") -> str:
        root = "apis" if "/" in self.api_version else "api"
        scope = f"namespaces/{namespace}" if namespace else ""
        parts = (root, self.api_version, scope, f"{self.kind.lower()}s", name)
        return "/" + "/".join(part for part in parts if part)

    @property
    def label(self) -> str:
        """The label by which a child names its owner of this kind."""
        return f"{GROUP}/{self.kind.lower()}"


EVENTS = Resource("v1", "Event")
NODES = Resource("v1", "Node")
PODS = Resource("v1", "Pod", managed_only=True)
SERVICES = Resource("v1", "Service", managed_only=True)
REPLICA_SETS = Resource("apps/v1", "ReplicaSet", managed_only=True)

BATCH_JOBS = Resource(f"{GROUP}/v1", "BatchJob")
NODE_CONFIGS = Resource(f"{GROUP}/v1", "NodeConfig")
NODE_POOLS = Resource(f"{GROUP}/v1", "NodePool")
POD_GROUPS = Resource(f"{GROUP}/v1", "PodGroup")
ROLLOUTS = Resource(f"{GROUP}/v1", "Rollout")
TRAINING_JOBS = Resource(f"{GROUP}/v1", "TrainingJob")
WORKFLOWS = Resource(f"{GROUP}/v1", "Workflow")
