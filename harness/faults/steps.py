"""The steps that several kinds of fault share: making, editing and deleting the test's objects, and holding pods."""

import contextlib
import json
from collections.abc import Iterator

from harness.api.calls import Address
from harness.api.client import ApiError, Object
from harness.api.discovery import PODS
from harness.errors import Breakdown, ControllerDied, HarnessError, Unsupported
from harness.faults.objects import as_manifest, merge_patch
from harness.faults.outline import OWN_NAMESPACE, NotReached, Patch
from harness.faults.world import Declined, World
from harness.network.faults import NetworkFault
from harness.nodes.protocol import PodRule, new_pods
from harness.objects.pod import Pod
from harness.timeline.entries import Request, Version

__tracebackhide__ = True

_LONGEST_TIMER = 4  # times the time for recovery


def rest(world: World) -> None:
    world.rest()


def await_a_timer(world: World) -> None:
    """Learn whether the controller polls: it does if it writes again with nothing to prompt it."""
    position = len(world.timeline.entries)

    def has_written() -> bool:
        return any(each.is_write and not each.is_chatter for each in world.timeline.of(Request, position))

    world.polls = world.timeline.wait(has_written, _LONGEST_TIMER * world.recovery + world.quiet, poll=0.2)


def restart(world: World) -> None:
    world.controller.restart()


def send(world: World, method: str, path: str, body: Object, **query: str) -> Object:
    try:
        return world.api.call(method, path, body, **query)
    except ApiError as error:
        if error.code == 0:
            raise
        world.timeline.check()  # a webhook that has died refuses everything
        raise Declined(f"the server refused it: {error}") from None


def create(world: World, manifest: Object, **query: str) -> Version:
    resource = world.recording.recorder.resource(manifest["kind"], manifest["apiVersion"])
    if not query:
        world.tell(f"create {manifest['kind']}/{manifest['metadata']['name']}")
    made = send(world, "POST", resource.path(manifest["metadata"].get("namespace", "")), manifest, **query)
    made["metadata"].setdefault("resourceVersion", "0")  # a dry run has none
    version = Version.of(world.timeline.now(), resource, made)
    world.recording.recorder.reach(resource, version.revision, version.namespace, version.name)
    return version


def delete(world: World, version: Version) -> None:
    """It returns when the object has gone."""
    world.tell(f"delete {version.title}")
    try:
        world.api.delete(version.path, version.uid, propagationPolicy="Background")
    except ApiError as error:
        raise NotReached(f"the server refused to delete {version.title}: {error}") from None
    if not world.wait(lambda: world.latest(version).deleted):
        raise NotReached(f"{version.title} did not go when it was deleted")


def delete_own(world: World, role: str) -> None:
    delete(world, world.find(role, world.objects.own()))


def clear(world: World) -> None:
    """Take away the subjects and all that they leave, so that what is made next is as new as the test's own was."""
    subjects = world.objects.subjects()
    for subject in reversed(subjects):  # a finalizer may need the older ones
        delete(world, subject)
    namespaces = {world.recording.namespace, *(each.namespace for each in subjects if each.namespace)}
    own = {each.uid for each in world.objects.own()}

    def is_cleared() -> bool:
        left = []
        for each in world.timeline.live():
            is_child = world.timeline.provenance.is_the_controllers(each.uid) and not each.is_chatter
            is_derived = each.resource.plural in ("pods", "persistentvolumeclaims")
            is_from_before = world.objects.is_older(each.uid) or each.namespace not in namespaces
            is_the_tests = each.uid in own or any(owner.uid in own for owner in world.objects.ancestors(each))
            if (is_child or is_derived) and not is_the_tests and not is_from_before:
                left.append(each)
        for each in left:
            if not each.owners and not each.is_going:
                world.cluster.api.delete(each.path, each.uid)
        return not left

    world.wait(is_cleared)
    world.has_outside_leftovers = not world.cluster.network.are_states_as_given()


def create_missing(world: World) -> None:
    """Make each of the test's objects that isn't there, as it was last asked for."""
    play(world, world.manifests, only_missing=True)


def play(world: World, manifests: dict[Address, Object], *, only_missing: bool = False) -> None:
    """Bring the test's objects to these manifests, with one write each."""
    now = world.objects.manifests()
    live = {each.address: each for each in world.objects.own()}
    for address, version in reversed(live.items()):
        if address not in manifests and not only_missing:
            delete(world, version)
    for address, manifest in manifests.items():
        text = json.dumps(manifest)
        for former in world.objects.own(also_gone=True):  # a later object may name an earlier one by its UID
            if former.address in live:
                text = text.replace(former.uid, live[former.address].uid)
        if address not in live:
            live[address] = create(world, json.loads(text))
        elif not only_missing and (patch := merge_patch(now.get(address, {}), json.loads(text))):
            world.tell(f"edit {live[address].title}")
            send(world, "PATCH", live[address].path, patch)


def change(world: World, changes: tuple[Patch, ...], is_undoing: bool = False) -> None:
    """Make the edits that the test made in a clean run, or take them back."""
    for each in changes:
        version = world.find(each.role, world.objects.own())
        text = json.dumps(each.undoing if is_undoing else each.patch).replace(OWN_NAMESPACE, world.recording.namespace)
        world.tell(f"{'take back the edit of' if is_undoing else 'edit'} {version.title}")
        send(world, "PATCH", version.path, json.loads(text))


def copy_of(version: Version, manifests: dict[Address, Object], **meta: str) -> Object:
    manifest = manifests.get(version.address) or as_manifest(version.object)
    return manifest | {"metadata": manifest["metadata"] | meta}


def hold_new_pods(world: World) -> None:
    """They run, and don't turn Ready."""
    world.tell("new pods will not turn Ready")
    world.add_pod_rule(PodRule("stay unready", new_pods(world.timeline)))


def add_network_fault(world: World, fault: NetworkFault) -> None:
    world.armed.append(fault)
    world.on_disarm.callback(world.cluster.network.remove, fault)
    world.cluster.network.add(fault)


def release_pods(world: World) -> None:
    world.tell("the pods are left alone again")
    for rule in world.pod_rules:
        world.cluster.nodes.remove_rule(rule)
    world.pod_rules.clear()


def pod_of(world: World, role: str) -> Pod:
    version = world.find(role, world.objects.ready_pods())
    pod = world.kube.get(PODS.kind, version.name, namespace=version.namespace)
    assert isinstance(pod, Pod)
    return pod


def make_unready(world: World, role: str) -> None:
    """Until `release_pods`."""
    pod = world.find(role, world.objects.ready_pods())
    world.tell(f"{pod.title} turns unready")
    world.add_pod_rule(PodRule("stay unready", lambda each: each.uid == pod.uid))

    def has_shown() -> bool:
        return all(each.uid != pod.uid for each in world.objects.ready_pods())

    if not world.wait(has_shown):
        raise NotReached(f"{pod.title} did not turn unready")


@contextlib.contextmanager
def unless_it_goes() -> Iterator[None]:
    """A controller may delete or stop a pod as soon as it turns bad."""
    try:
        yield
    except (Breakdown, ControllerDied, Unsupported):
        raise
    except HarnessError:
        pass
