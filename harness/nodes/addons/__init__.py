"""What a cloud adds to a cluster: volumes for claims and addresses for load balancers, on simulated and real nodes."""

import contextlib

from harness.api.client import Object
from harness.errors import Unsupported
from harness.nodes.addons.default_class import DefaultClass
from harness.nodes.addons.load_balancers import LoadBalancers
from harness.nodes.addons.provisioner import Disks, Provisioner
from harness.timeline.recorder import Recorder


class AddOns:
    """Those that a cluster was asked to have. They end with the recorder."""

    def __init__(self, *, storage: bool, load_balancers: bool) -> None:
        self._has_storage, self._has_load_balancers = storage, load_balancers
        self._default_class: DefaultClass | None = None

    def start(self, recorder: Recorder, disks: Disks | None = None) -> None:
        if self._has_storage:
            self._default_class = DefaultClass(recorder)
            self._default_class.start()
            Provisioner(recorder, disks).start()
        if self._has_load_balancers:
            LoadBalancers(recorder).start()

    def making_way_for(self, manifests: list[Object]) -> contextlib.AbstractContextManager[None]:
        """Apply objects within this, since one may be the user's own version of something of ours."""
        return self._default_class.making_way_for(manifests) if self._default_class else contextlib.nullcontext()

    def as_applied(self, manifest: Object) -> Object:
        return self._default_class.as_applied(manifest) if self._default_class else manifest

    def bind_on_first_use(self) -> None:
        """Until `reset`, a claim binds only when a pod uses it, as on a stock kind cluster."""
        if not self._default_class:
            raise Unsupported(
                "Only the harness's own storage can be told when to bind. Use ClusterConfig(storage=True)."
            )
        self._default_class.bind_on_first_use(True)

    def reset(self) -> None:
        """Undo what a test has asked for or changed."""
        if self._default_class:
            self._default_class.bind_on_first_use(False)
        self.restore()

    def restore(self) -> None:
        """Return once what is ours is as it should be, whatever was changed, deleted or stood in its way."""
        if self._default_class:
            self._default_class.restore()
