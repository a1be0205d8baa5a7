"""Stands in for an agent in a pod that reports through the API: by annotating the pod, or in its owner's status.

Each is a pod's program, so it starts and ends with the container, which is ready once it has reported.
"""

import asyncio
import base64
import contextlib
import json
from collections.abc import Mapping

from harness.api.client import Api, ApiError, Object
from harness.api.discovery import PODS, SECRETS, Resource
from harness.nodes.protocol import ContainerRun
from harness.timeline.recorder import Recorder

# A text, or where to read it: {"volume": NAME, "key": FILE}, with "field" for a dotted path in that file's JSON.
Annotation = str | Mapping[str, str]

_CONFIG_MAPS = Resource("", "v1", "configmaps", "ConfigMap", namespaced=True)
_MERGE = "application/merge-patch+json"
_PAUSE = 0.05


async def annotate(api: Api, recorder: Recorder, wanted: Mapping[str, Annotation], run: ContainerRun) -> int:
    """It follows the record, so it asks the server for nothing until a value has changed."""
    metadata, reported = run.pod["metadata"], None
    while True:
        values = {key: _value(each, run.pod, recorder) for key, each in wanted.items()}
        if values != reported and run.is_reachable():
            patch = {"metadata": {"uid": metadata["uid"], "annotations": values}}
            with contextlib.suppress(ApiError):  # the pod has gone, or a webhook is down: an agent would try again
                path = PODS.path(metadata["namespace"], metadata["name"])
                await api.request("PATCH", path, patch, _MERGE)
                reported = values
                run.is_up()
        await asyncio.sleep(_PAUSE if values == reported else 1)


async def set_owner_status(api: Api, recorder: Recorder, status: Object, run: ContainerRun) -> int:
    """Once for each start. The owner is the topmost, which is the object that the user made."""
    patch = {"status": json.loads(json.dumps(status).replace("{pod}", run.pod["metadata"]["name"]))}
    owner = recorder.timeline.find(run.pod["metadata"]["uid"], PODS)
    seen = set()
    while owner and owner.owners and owner.uid not in seen:
        seen.add(owner.uid)
        owner = recorder.timeline.find(owner.owners[0].uid)
    while owner and seen:
        try:
            await api.request("PATCH", owner.resource.path(owner.namespace, owner.name, "status"), patch, _MERGE)
            break
        except ApiError as error:
            run.log(f"kube-harness could not set the status of {owner.title}: {error}\n".encode())
            await asyncio.sleep(1)
    run.is_up()
    return await asyncio.Future[int]()


def _value(annotation: Annotation, pod: Object, recorder: Recorder) -> str | None:
    """None, for no annotation, while the file or its field is missing."""
    if isinstance(annotation, str):
        return annotation
    text = _file(annotation["volume"], annotation["key"], pod, recorder)
    if text is None or "field" not in annotation:
        return text
    try:
        value = json.loads(text)
        for key in annotation["field"].split("."):
            value = value[key]
    except (ValueError, LookupError, TypeError):
        return None
    return value if isinstance(value, str) else json.dumps(value)


def _file(volume_name: str, key: str, pod: Object, recorder: Recorder) -> str | None:
    volume: Object = next((each for each in pod["spec"].get("volumes", []) if each["name"] == volume_name), {})
    resource = SECRETS if "secret" in volume else _CONFIG_MAPS
    name = volume.get("secret", {}).get("secretName") or volume.get("configMap", {}).get("name")
    for version in recorder.timeline.live(resource):
        if (version.namespace, version.name) == (pod["metadata"]["namespace"], name):
            text: str | None = version.object.get("data", {}).get(key)
            return base64.b64decode(text).decode(errors="replace") if text and resource == SECRETS else text
    return None
