"""Why a kubelet doesn't start a container, in the words that it puts in the status and in Events."""

import re
from dataclasses import dataclass

from harness.api.client import Object
from harness.nodes.needs import CLAIM, SECRET, Need

CREATING = "ContainerCreating"

# The grammar of an image reference: [registry/]path[:tag][@digest].
_LABEL = r"[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?"
_REGISTRY = rf"(?:{_LABEL}(?:\.{_LABEL})*|\[[a-fA-F0-9:]+\])(?::[0-9]+)?"
_PART = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_DIGEST = r"sha256:[a-f0-9]{64}|sha384:[a-f0-9]{96}|sha512:[a-f0-9]{128}"
_IMAGE = re.compile(rf"(?:{_REGISTRY}/)?{_PART}(?:/{_PART})*(?::\w[\w.-]{{0,127}})?(?:@(?:{_DIGEST}))?", re.ASCII)

# By each reason that `will_wait` takes: the message in the status, and the reason of the Event that tells of it.
WAITS = {
    "ImagePullBackOff": ('Back-off pulling image "{image}"', "Failed"),
    "ErrImagePull": ('failed to pull and unpack image "{image}": not found', "Failed"),
    "ErrImageNeverPull": ('Container image "{image}" is not present with pull policy of Never', "ErrImageNeverPull"),
    "InvalidImageName": (
        'Failed to apply default image tag "{image}": couldn\'t parse image name "{image}": invalid reference format',
        "InspectFailed",
    ),
    "CreateContainerConfigError": ("failed to generate the container's configuration", "Failed"),
    "CreateContainerError": ("failed to create the container", "Failed"),
    CREATING: ("Failed to create pod sandbox: failed to setup network for sandbox", "FailedCreatePodSandBox"),
}


@dataclass(frozen=True)
class Hold:
    """One reason to wait, and the Warning Event that tells of it."""

    reason: str
    message: str
    event_reason: str
    event_message: str


def for_reason(reason: str, image: str) -> Hold:
    template, event_reason = WAITS[reason]
    message = template.format(image=image)
    if reason == "ErrImagePull":
        return Hold(reason, message, event_reason, f'Failed to pull image "{image}": {message}')
    if reason == "ImagePullBackOff":
        return Hold(reason, message, event_reason, f"Error: {reason}")
    return Hold(reason, message, event_reason, message)


def for_image(image: str) -> Hold | None:
    """Whether a registry has an image can't be known here, but whether any could have it can."""
    return None if _IMAGE.fullmatch(image) else for_reason("InvalidImageName", image)


def for_user(container: Object, pod: Object) -> Hold | None:
    context = pod["spec"].get("securityContext", {}) | container.get("securityContext", {})
    if not context.get("runAsNonRoot") or context.get("runAsUser") != 0:
        return None
    meta = pod["metadata"]
    place = f'pod: "{meta["name"]}_{meta["namespace"]}({meta["uid"]})", container: {container["name"]}'
    return _bad_configuration(f"container's runAsUser breaks non-root policy ({place})")


def for_need(need: Need, namespace: str) -> Hold:
    if need.kind == CLAIM:
        why = f"error processing PVC {namespace}/{need.name}: PVC is not bound"
        return Hold(CREATING, "", "FailedMount", f"Unable to attach or mount volumes: {why}")
    if not need.key:
        why = f'{need.kind.lower()} "{need.name}" not found'
    elif not need.volume:
        why = f"couldn't find key {need.key} in {need.kind} {namespace}/{need.name}"
    elif need.kind == SECRET:
        why = f"references non-existent secret key: {need.key}"
    else:
        why = f"configmap references non-existent config key: {need.key}"
    if need.volume:
        return Hold(CREATING, "", "FailedMount", f'MountVolume.SetUp failed for volume "{need.volume}" : {why}')
    return _bad_configuration(why)


def _bad_configuration(message: str) -> Hold:
    return Hold("CreateContainerConfigError", message, "Failed", f"Error: {message}")
