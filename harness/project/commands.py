"""From a container's command to one for this machine. Its ports can stay, since the harness moves them."""

import re
import shlex
from pathlib import Path

from harness.api.client import Object
from harness.project import objects
from harness.project.objects import dig, items, name_of
from harness.project.pairing import Pair, is_called
from harness.project.tree import Tree

_ELECTS = re.compile(r"--?(enable-)?leader-elect(ion)?(=true)?")
_VARIABLE = re.compile(r"\$\((\w+)\)|\$\{(\w+)\}|\$(\w+)")
_USUAL_CERTIFICATES = "k8s-webhook-server/serving-certs"
_OF_THE_IMAGE = ("PATH", "HOME", "USER", "LANG", "LC_", "PYTHON", "PIP", "UV_", "POETRY", "VIRTUAL", "GO", "CGO", "SSL")


def why_it_needs_a_pod(pair: Pair, installed: list[Object]) -> str:
    """Empty if a plain process will do."""
    if pair.executable.needs_pod:
        return "its code reads the credentials or the namespace that only a pod has"
    if not pair.workload:
        return ""
    volumes = {str(each.get("name")): each for each in items(objects.pod_of(pair.workload), "volumes")}
    issued = {objects.text(each, "spec", "secretName") for each in objects.of_kind(installed, "Certificate")}
    for mount in items(pair.container, "volumeMounts"):
        path, volume = str(mount.get("mountPath")).rstrip("/"), volumes.get(str(mount.get("name")), {})
        is_named = any(path in word for word in pair.command)
        # The harness hands over a webhook's certificate without a pod, if it is where a flag or the default says.
        is_handed_over = path.endswith(_USUAL_CERTIFICATES) or is_named
        if objects.text(volume, "secret", "secretName") in issued - {""} and is_handed_over:
            continue
        has_content = volume.keys() & {"configMap", "secret", "projected", "downwardAPI"}
        if has_content or (path != "/tmp" and (is_named or f'"{path}' in pair.executable.code)):
            return f"it has files in {path}"
    known = _literal_variables(pair)
    if any(use[1] and use[1] not in known for word in pair.command for use in _VARIABLE.finditer(word)):
        return "its args use variables"
    return ""


def command_of(pair: Pair, tree: Tree, *, as_pod: bool) -> list[str]:
    executable = pair.executable
    arguments = executable.arguments(pair.command)
    appended = objects.words(pair.container, "args")  # as a pod, it gets these from the harness
    own = len(arguments) - len(appended)
    if as_pod and own >= 0 and arguments[own:] == appended:
        return [*executable.program, *_expanded(arguments[:own], pair)]
    words = _expanded(arguments, pair)
    for in_image, in_project in image_files(pair, tree).items():
        words = [word.replace(in_image, in_project) for word in words]
    if as_pod:  # the args name the script by its path in the image, and a shell takes them as its own
        return ["sh", "-c", f"exec {shlex.join([*executable.program, *words])}"]
    # Without a pod's files, a process can't tell in which namespace to keep its Lease.
    return [*executable.program, *(word for word in words if not _ELECTS.fullmatch(word)), *executable.outside_a_pod]


def image_files(pair: Pair, tree: Tree) -> dict[str, str]:
    """The files of the image that its arguments name, such as a configuration, and the project's copies."""
    mounts = tuple(str(each.get("mountPath")) for each in items(pair.container, "volumeMounts"))
    files = {}
    for word in pair.executable.arguments(pair.command):
        path = word.rpartition("=")[2]
        if path.startswith("/") and Path(path).suffix and not path.startswith(mounts) and (own := tree.copied_to(path)):
            files[path] = own.as_posix()
    return files


def env_of(pair: Pair, installed: list[Object]) -> dict[str, str]:
    """A Deployment's variables reach the process by themselves. Those of an image or another workload don't."""
    env, code = dict(pair.executable.env), pair.executable.code
    listed = {str(each.get("name")) for each in items(pair.container, "env")}
    for name, value in (pair.image.env if pair.image else {}).items():
        is_setting = not name.startswith(_OF_THE_IMAGE) and "$" not in value and not value.startswith("/")
        if is_setting and name not in listed and name in code:
            env[name] = value
    # kubebuilder's switch. With no webhook installed, there is no certificate for its server to start with.
    if '"ENABLE_WEBHOOKS"' in code and not (pair.workload and is_called(pair.workload, installed)):
        env["ENABLE_WEBHOOKS"] = "false"
    if pair.workload and pair.workload["kind"] != "Deployment":
        env |= _literal_variables(pair)
    return env


def _expanded(arguments: list[str], pair: Pair) -> list[str]:
    """A word with a variable that has no value here is dropped, with the flag that it belongs to."""
    known = (pair.image.env if pair.image else {}) | _literal_variables(pair)
    expanded: list[str] = []
    for word in arguments:
        word = _VARIABLE.sub(lambda use: known.get(use[1] or use[2] or use[3], use[0]), word)
        if "$" not in word:
            expanded.append(word)
        elif expanded and not word.startswith("-") and expanded[-1].startswith("-") and "=" not in expanded[-1]:
            expanded.pop()
    return expanded


def _literal_variables(pair: Pair) -> dict[str, str]:
    """Those whose values the manifests alone tell."""
    workload = pair.workload or {}
    fields = {"metadata.namespace": dig(workload, "metadata", "namespace"), "metadata.name": name_of(workload)}
    known = {}
    for variable in items(pair.container, "env"):
        field = objects.text(variable, "valueFrom", "fieldRef", "fieldPath")
        value = fields.get(field) if "valueFrom" in variable else variable.get("value", "")
        if value is not None:
            known[str(variable.get("name"))] = str(value)
    return known
