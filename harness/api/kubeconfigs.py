"""Copies the current context out of a user's kubeconfig.

With a copy, kubectl never writes to the user's file, and a clean-up finds the same cluster after a switch of context.
"""

import json
import os
from pathlib import Path

import yaml

from harness.api.client import Object
from harness.errors import HarnessError, Unsupported

_FILES = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


def current_context(path: Path) -> str:
    """A kubeconfig of that context alone, which works from any folder."""
    option = f"--harness-kubeconfig={path}"
    try:
        config = yaml.safe_load(path.read_bytes())
    except OSError as error:
        raise HarnessError(f"{option} cannot be read: {error.strerror}.") from None
    except yaml.YAMLError:  # its message quotes the line, which may hold a credential
        raise HarnessError(f"{option} is not valid YAML. Check it with `kubectl config view`.") from None
    try:
        context = _named(config, "context", config["current-context"])
        cluster = _named(config, "cluster", context["cluster"])
        user = _named(config, "user", context["user"])
        if not cluster["server"].startswith("https://"):
            raise HarnessError(f"{option}: the server must be an https:// address.")
    except (KeyError, TypeError, AttributeError):
        raise HarnessError(
            f"{option} has no current context with a cluster and a user. Choose one with "
            f"`kubectl --kubeconfig={path} config use-context NAME`."
        ) from None
    if unusable := {"proxy-url", "as", "as-groups"} & {*cluster, *user}:
        raise Unsupported(f"{option} has `{min(unusable)}`, which the harness can't follow. Give it a file without.")
    for section in (cluster, user):
        section.update({key: str(path.parent / section[key]) for key in _FILES if section.get(key)})
    if os.sep in (user.get("exec") or {}).get("command", ""):
        user["exec"]["command"] = str(path.parent / user["exec"]["command"])
    sections = {"cluster": cluster, "user": user, "context": {"cluster": "harness", "user": "harness"}}
    listed = {f"{key}s": [{"name": "harness", key: value}] for key, value in sections.items()}
    return json.dumps({"apiVersion": "v1", "kind": "Config", "current-context": "harness", **listed}, default=str)


def _named(config: Object, section: str, name: str) -> Object:
    return dict({each["name"]: each[section] for each in config[f"{section}s"]}[name])
