"""Really takes a permission away, so that admission plugins and the authorizer see what they would in the field."""

from collections.abc import Iterator
from types import TracebackType

from harness.api.client import Object
from harness.controllers.rbac.access import Access
from harness.controllers.rbac.role_rules import Grant, subtract
from harness.controllers.supervisor import Supervisor
from harness.errors import HarnessError
from harness.proxy.on import On
from harness.timeline.entries import FAULT
from harness.timeline.recording import Recording
from harness.timeline.waiting import wait_until
from harness.timeline.writes import client_of

__tracebackhide__ = True


class Revocation:
    def __init__(self, supervisor: Supervisor, recording: Recording, on: str) -> None:
        assert supervisor.rendered
        self._rendered, self._recording, self._text = supervisor.rendered, recording, on
        self._revoked = supervisor.revoked
        self._access = Access(supervisor.cluster, supervisor.rendered)
        self._api = client_of(FAULT, recording.recorder)
        self._on = On.parse(on, recording.recorder.discovery.served, in_a_role=True)
        self._originals: dict[str, list[Object]] = {}  # each edited role's rules, by its path
        self._taken: list[tuple[Grant, str]] = []  # with a namespace where the grant applied
        self._was_entered = False
        unentered = f"without_permission({on!r}) was never entered. Use it in a `with` block."
        recording.timeline.owe(lambda: None if self._was_entered else unentered)

    def __enter__(self) -> None:
        self._was_entered = True
        with self._recording.timeline.step(f"take away the permission to {self._text}"):
            try:
                self._revoke()
            except BaseException:
                self._restore()
                raise

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        with self._recording.timeline.step(f"give back the permission to {self._text}"):
            self._restore()
            if not wait_until(
                lambda: all(self._access.review(*each)["allowed"] for each in self._taken), self._recording.timeout
            ):
                raise HarnessError(f"The server still refuses the controller to {self._text}.")

    def _revoke(self) -> None:
        served = self._recording.recorder.discovery.served
        for path, role, namespace in list(self._access.own_roles()):
            remaining, taken = subtract(role.get("rules") or [], self._on, served)
            if taken:
                self._originals[path] = role["rules"]
                self._taken += [(grant, namespace or self._recording.namespace) for grant in taken]
                self._api.call("PATCH", path, {"rules": remaining})
        self._revoked.append(self._on)
        if not self._taken:
            raise HarnessError(
                f"No role of the release lets {self._rendered.user} {self._text}, so there is nothing to take away. "
                "Roles that the harness did not create, such as cluster-admin, are never edited."
            )

        def still_allowed() -> Iterator[Object]:
            return (review for each in self._taken if (review := self._access.review(*each))["allowed"])

        if not wait_until(lambda: not any(still_allowed()), self._recording.timeout):
            reason = next(still_allowed(), {}).get("reason")
            raise HarnessError(
                f"The controller may still {self._text}, through a role that isn't the release's: {reason}"
            )

    def _restore(self) -> None:
        if self._on in self._revoked:
            self._revoked.remove(self._on)
        while self._originals:
            path, rules = self._originals.popitem()
            self._api.call("PATCH", path, {"rules": rules})
