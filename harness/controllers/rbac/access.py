"""What the controller may do: the roles that bind it, and the server's own word on a grant."""

from collections.abc import Iterator

from harness.api.client import Object
from harness.api.discovery import Resource
from harness.clusters.running import RunningCluster
from harness.controllers.install.rendered import Program, RenderedRelease, namespace_of
from harness.controllers.rbac.role_rules import Grant

_RBAC = "rbac.authorization.k8s.io"
ROLES = Resource(_RBAC, "v1", "roles", "Role", namespaced=True)
CLUSTER_ROLES = Resource(_RBAC, "v1", "clusterroles", "ClusterRole", namespaced=False)
BINDINGS = (
    Resource(_RBAC, "v1", "rolebindings", "RoleBinding", namespaced=True),
    Resource(_RBAC, "v1", "clusterrolebindings", "ClusterRoleBinding", namespaced=False),
)


class Access:
    def __init__(self, cluster: RunningCluster, rendered: RenderedRelease, program: Program) -> None:
        self._cluster = cluster
        self._rendered = rendered
        self._program = program

    def own_roles(self) -> Iterator[tuple[str, Object, str]]:
        """The roles that we created and that bind the controller: path, content, and their namespace, if any."""
        api = self._cluster.api
        for binding in self._bindings():
            namespace = binding["metadata"].get("namespace", "")
            if any(self._is_controller(subject, namespace) for subject in binding.get("subjects") or []):
                kind = ROLES if binding["roleRef"]["kind"] == ROLES.kind else CLUSTER_ROLES
                role = api.find(kind.path(namespace, binding["roleRef"]["name"]))
                for part in self._parts(role) if role else []:
                    if part["metadata"]["uid"] in self._cluster.created:
                        path = kind.path(namespace, part["metadata"]["name"])
                        yield path, part, namespace

    def _bindings(self) -> Iterator[Object]:
        namespaces = {namespace_of(each.object) for each in self._rendered.documents}
        for kind in BINDINGS:
            yield from self._cluster.list_ours(kind, namespaces)

    def _parts(self, role: Object) -> list[Object]:
        """An aggregated role is rewritten from its parts, so it is those that must be edited."""
        if "aggregationRule" not in role:
            return [role]
        wanted = [each.get("matchLabels", {}) for each in role["aggregationRule"].get("clusterRoleSelectors", [])]
        everything = self._cluster.list_ours(CLUSTER_ROLES, set())
        labelled = ((each, each["metadata"].get("labels", {}).items()) for each in everything)
        return [each for each, labels in labelled if any(want and want.items() <= labels for want in wanted)]

    def _is_controller(self, subject: Object, namespace: str) -> bool:
        if subject["kind"] == "ServiceAccount":
            identity = subject.get("namespace") or namespace, subject["name"]
            return identity == (self._program.namespace, self._program.account)
        return subject["name"] in (self._program.user, *self._groups())

    def _groups(self) -> list[str]:
        return [
            "system:authenticated",
            "system:serviceaccounts",
            f"system:serviceaccounts:{self._program.namespace}",
        ]

    def review(self, grant: Grant, namespace: str) -> Object:
        resource, _, subresource = grant.resource.partition("/")
        attributes = {
            "verb": grant.verb,
            "group": grant.group,
            "resource": resource,
            "subresource": subresource,
        }
        spec: Object = {"user": self._program.user, "groups": self._groups()}
        if grant.resource.startswith("/"):
            spec["nonResourceAttributes"] = {"verb": grant.verb, "path": grant.resource}
        else:
            spec["resourceAttributes"] = attributes | {"name": grant.name, "namespace": namespace}
        review = self._cluster.api.call("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec})
        verdict: Object = review["status"]
        return verdict
