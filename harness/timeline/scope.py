"""Which namespaces are the test's. Requests, faults, rest, the checks, the sweep and the reports all ask here.

They are cluster scope, and each namespace that the test, the release or the controller made or wrote in.
"""

from collections.abc import Collection, Iterator

from harness.api.calls import Call
from harness.api.discovery import NAMESPACES


class Scope:
    def __init__(self, *, is_shared: bool = False, earlier: Collection[str] = ()) -> None:
        """`earlier` are the namespaces of earlier tests, on which a reused controller may still be at work.

        On a shared cluster it also works for other people, so there its writes bring no namespace into scope.
        """
        self._is_shared = is_shared
        self._earlier = earlier
        # With no namespace given, any client writes to `default`.
        self._names = frozenset({""} if is_shared else {"", "default"})

    def __contains__(self, namespace: str) -> bool:
        return namespace in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._names))

    def add(self, namespace: str) -> None:
        if namespace not in self._names:
            self._names |= {namespace}  # a new set, since other threads may be reading the old

    def admits(self, namespace: str) -> bool:
        """Whether a request of the controller in this namespace is this test's business, even its first there."""
        return namespace in self._names or not (self._is_shared or namespace in self._earlier)

    def extend(self, call: Call, *, is_the_controllers: bool) -> None:
        """Take in where a write goes. It is called before the write is sent, since its events may come first."""
        if not call.is_write or (is_the_controllers and not self.admits(call.namespace)):
            return
        self.add(call.namespace)
        if call.creates and call.address[:2] == (NAMESPACES.group, NAMESPACES.plural):
            self.add(call.name)
