"""Really takes a permission away, so that admission plugins and the authorizer see what they would in the field."""

from collections.abc import Iterator
from types import TracebackType

from harness.api.client import Object
from harness.api.discovery import Resource
from harness.controllers.role_rules import Grant, subtract
from harness.controllers.supervisor import Supervisor
from harness.errors import HarnessError
from harness.proxy.calls import On
from harness.timeline.scene import Scene
from harness.timeline.waiting import wait_until

__tracebackhide__ = True

_RBAC = "rbac.authorization.k8s.io"
ROLES = Resource(_RBAC, "v1", "roles", "Role", namespaced=True)
CLUSTER_ROLES = Resource(_RBAC, "v1", "clusterroles", "ClusterRole", namespaced=False)
_BINDINGS = (
    Resource(_RBAC, "v1", "rolebindings", "RoleBinding", namespaced=True),
    Resource(_RBAC, "v1", "clusterrolebindings", "ClusterRoleBinding", namespaced=False),
)


class Revocation:
    def __init__(self, supervisor: Supervisor, scene: Scene, on: str) -> None:
        assert supervisor.blueprint
        self._site, self._blueprint, self._scene, self._text = (
            supervisor.site,
            supervisor.blueprint,
            scene,
            on,
        )
        self.on = On.parse(on, scene.recorder.discovery.served)
        self._originals: dict[str, list[Object]] = {}  # each edited role's rules, by its path
        self._taken: list[tuple[Grant, str]] = []  # with a namespace where the grant applied
        self._was_entered = False
        unentered = f"without_permission({on!r}) was never entered. Use it in a `with` block."
        scene.timeline.owe(lambda: None if self._was_entered else unentered)

    def __enter__(self) -> None:
        self._was_entered = True
        with self._scene.timeline.step(f"take away the permission to {self._text}"):
            try:
                self._revoke()
            except BaseException:
                self._restore()
                raise

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        with self._scene.timeline.step(f"give back the permission to {self._text}"):
            self._restore()
            if not wait_until(lambda: all(self._review(*each)["allowed"] for each in self._taken), self._scene.timeout):
                raise HarnessError(f"The server still refuses the controller to {self._text}.")

    def _revoke(self) -> None:
        served = self._scene.recorder.discovery.served
        for path, role, namespace in list(self._own_roles()):
            remaining, taken = subtract(role.get("rules") or [], self.on, served)
            if taken:
                self._originals[path] = role["rules"]
                self._taken += [(grant, namespace) for grant in taken]
                self._scene.api.call("PATCH", path, {"rules": remaining})
        if not self._taken:
            raise HarnessError(
                f"No role of the release lets {self._blueprint.user} {self._text}, so there is nothing to take away. "
                "Roles that the harness did not create, such as cluster-admin, are never edited."
            )

        def still_allowed() -> Iterator[Object]:
            return (review for each in self._taken if (review := self._review(*each))["allowed"])

        if not wait_until(lambda: not any(still_allowed()), self._scene.timeout):
            reason = next(still_allowed(), {}).get("reason")
            raise HarnessError(
                f"The controller may still {self._text}, through a role that isn't the release's: {reason}"
            )

    def _restore(self) -> None:
        while self._originals:
            path, rules = self._originals.popitem()
            self._scene.api.call("PATCH", path, {"rules": rules})

    def _own_roles(self) -> Iterator[tuple[str, Object, str]]:
        """The roles that we created and that bind the controller: path, content, and where they apply."""
        api = self._scene.api
        for binding in (item for kind in _BINDINGS for item in api.call("GET", kind.path())["items"]):
            namespace = binding["metadata"].get("namespace", "")
            if any(self._is_controller(subject, namespace) for subject in binding.get("subjects") or []):
                kind = ROLES if binding["roleRef"]["kind"] == ROLES.kind else CLUSTER_ROLES
                role = api.find(kind.path(namespace, binding["roleRef"]["name"]))
                for part in self._parts(role) if role else []:
                    if part["metadata"]["uid"] in self._site.created:
                        path = kind.path(namespace, part["metadata"]["name"])
                        yield path, part, namespace or self._scene.namespace

    def _parts(self, role: Object) -> list[Object]:
        """An aggregated role is rewritten from its parts, so it is those that must be edited."""
        if "aggregationRule" not in role:
            return [role]
        wanted = [each.get("matchLabels", {}) for each in role["aggregationRule"].get("clusterRoleSelectors", [])]
        everything = self._scene.api.call("GET", CLUSTER_ROLES.path())["items"]
        labelled = ((each, each["metadata"].get("labels", {}).items()) for each in everything)
        return [each for each, labels in labelled if any(want and want.items() <= labels for want in wanted)]

    def _is_controller(self, subject: Object, namespace: str) -> bool:
        if subject["kind"] == "ServiceAccount":
            identity = subject.get("namespace") or namespace, subject["name"]
            return identity == (self._blueprint.namespace, self._blueprint.account)
        return subject["name"] in (self._blueprint.user, *self._groups())

    def _groups(self) -> list[str]:
        return [
            "system:authenticated",
            "system:serviceaccounts",
            f"system:serviceaccounts:{self._blueprint.namespace}",
        ]

    def _review(self, grant: Grant, namespace: str) -> Object:
        resource, _, subresource = grant.resource.partition("/")
        attributes = {
            "verb": grant.verb,
            "group": grant.group,
            "resource": resource,
            "subresource": subresource,
        }
        spec = {
            "user": self._blueprint.user,
            "groups": self._groups(),
            "resourceAttributes": attributes | {"name": grant.name, "namespace": namespace},
        }
        review = self._scene.api.call("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec})
        verdict: Object = review["status"]
        return verdict
