"""Stands in for an agent in a pod that reports by annotating it, often with the version of the settings that it has.

It follows the record, so it asks the server for nothing until something has changed.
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
_PAUSE = 0.05


async def annotate(api: Api, recorder: Recorder, wanted: Mapping[str, Annotation], run: ContainerRun) -> int:
    """The container is ready once it has reported. This goes on until it is cancelled."""
    metadata, reported = run.pod["metadata"], None
    while True:
        values = {key: _value(each, run.pod, recorder) for key, each in wanted.items()}
        if values != reported and run.is_reachable():
            patch = {"metadata": {"uid": metadata["uid"], "annotations": values}}
            with contextlib.suppress(ApiError):  # the pod has gone, or a webhook is down: an agent would try again
                path = PODS.path(metadata["namespace"], metadata["name"])
                await api.request("PATCH", path, patch, "application/merge-patch+json")
                reported = values
                run.is_up()
        await asyncio.sleep(_PAUSE if values == reported else 1)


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
