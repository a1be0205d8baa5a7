"""Really takes a permission away, so that admission plugins and the authorizer see what they would in the field."""

from collections.abc import Collection
from types import TracebackType

from harness.api.client import Object
from harness.controllers.install.rendered import Program
from harness.controllers.rbac.access import Access
from harness.controllers.rbac.role_rules import Grant, subtract
from harness.controllers.supervisor import Supervisor
from harness.errors import HarnessError
from harness.host.waiting import wait_until
from harness.proxy.on import On
from harness.timeline.entries import FAULT
from harness.timeline.recording import Recording
from harness.timeline.writes import client_of

__tracebackhide__ = True


class Revocation:
    def __init__(self, supervisor: Supervisor, recording: Recording, on: str, programs: Collection[Program]) -> None:
        assert supervisor.rendered
        self._recording = recording
        self._text = on
        self._revoked = supervisor.revoked
        self._users = " or ".join(sorted({each.user for each in programs}))
        self._accesses = [Access(supervisor.cluster, supervisor.rendered, each) for each in programs]
        self._api = client_of(FAULT, recording.recorder)
        self._on = On.parse(on, recording.recorder.discovery.served, in_a_role=True)
        self._originals: dict[str, list[Object]] = {}  # each edited role's rules, by its path
        self._taken: list[tuple[Access, Grant, str]] = []  # whose grant, and a namespace where it applied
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
            if not wait_until(lambda: len(self._still_allowed()) == len(self._taken), self._recording.timeout):
                raise HarnessError(f"The server still refuses the controller to {self._text}.")

    def _revoke(self) -> None:
        served = self._recording.recorder.discovery.served
        edits = {}
        for access in self._accesses:
            for path, role, namespace in access.own_roles():
                remaining, taken = subtract(role.get("rules") or [], self._on, served)
                if taken:
                    self._originals[path] = role["rules"]
                    self._taken += [(access, grant, namespace or self._recording.namespace) for grant in taken]
                    edits[path] = remaining
        for path, rules in edits.items():  # only now, since two accounts may share a role
            self._api.call("PATCH", path, {"rules": rules})
        self._revoked.append(self._on)
        if not self._taken:
            raise HarnessError(
                f"No role of the release lets {self._users} {self._text}, so there is nothing to take away. "
                "Roles that the harness did not create, such as cluster-admin, are never edited."
            )
        if not wait_until(lambda: not self._still_allowed(), self._recording.timeout):
            reason = next(iter(self._still_allowed()), {}).get("reason")
            raise HarnessError(
                f"The controller may still {self._text}, through a role that isn't the release's: {reason}"
            )

    def _still_allowed(self) -> list[Object]:
        reviews = [access.review(grant, namespace) for access, grant, namespace in self._taken]
        return [review for review in reviews if review["allowed"]]

    def _restore(self) -> None:
        if self._on in self._revoked:
            self._revoked.remove(self._on)
        while self._originals:
            path, rules = self._originals.popitem()
            self._api.call("PATCH", path, {"rules": rules})
