"""What a healthy cluster makes and changes all the time, whatever a test does.

Rest, the checks, the sweep, the reports and the clean-up all ask here, so that they agree. Kinds go by group and
plural, since a custom kind may be called `leases` too.
"""

# Older controllers hold their leader lock in a ConfigMap or an Endpoints, under this annotation.
LOCK_ANNOTATION = "control-plane.alpha.kubernetes.io/leader"
# On what an add-on of the harness's keeps in place by itself, such as the default StorageClass.
BUILT_IN_LABEL = "kube-harness.invalid/built-in"

# The marks that a `conflict` leaves on an object. They are the harness's, and no part of how a run ends.
CONFLICT_ANNOTATION = "kube-harness/conflict"
RIVAL_FINALIZER = "kube-harness.example/rival"
RIVAL_CONDITION = "KubeHarnessRival"

RESTART_ANNOTATION = "kubectl.kubernetes.io/restartedAt"  # in a pod template, by `kubectl rollout restart`

_CHATTER = {("", "events"), ("events.k8s.io", "events"), ("coordination.k8s.io", "leases")}
_DERIVED = {
    ("", "endpoints"),
    ("discovery.k8s.io", "endpointslices"),
    ("networking.k8s.io", "ipaddresses"),
    ("storage.k8s.io", "csinodes"),
    ("certificates.k8s.io", "certificatesigningrequests"),
}
_FURNITURE = {("", "configmaps", "kube-root-ca.crt"), ("", "serviceaccounts", "default")}


def is_chatter(group: str, plural: str) -> bool:
    """Events and Leases, which a controller at rest still writes."""
    return (group, plural) in _CHATTER


def is_lock(group: str, plural: str, encoded: bytes) -> bool:
    """An old leader lock, which is renewed as a Lease is. The annotation reads alike in every encoding."""
    return not group and plural in ("configmaps", "endpoints") and LOCK_ANNOTATION.encode() in encoded


def is_derived(group: str, plural: str) -> bool:
    """What the control plane keeps for Services and nodes, and removes with them."""
    return (group, plural) in _DERIVED


def is_furniture(group: str, plural: str, name: str) -> bool:
    """What the control plane puts in every namespace."""
    return (group, plural, name) in _FURNITURE
