"""Puts the `[[pods]]` and `[[outside]]` rules of kube-harness.toml in force, by the verbs that a test would use."""

import fnmatch
import os
from pathlib import Path
from typing import cast

from harness.api.client import Object
from harness.api.toml_files import Table
from harness.errors import HarnessError
from harness.objects.collection import ALL_NAMESPACES
from harness.objects.kube import Kube
from harness.objects.outside import Outside
from harness.objects.pods import Pods
from harness.project.settings import ProjectSettings, routes_of

_OF_THE_CLUSTER = ("kube-system", "local-path-storage")


def apply(settings: ProjectSettings, kube: Kube) -> None:
    if not settings.file:
        return
    for rule in (*settings.pods, *settings.outside):
        try:
            subject = kube.outside(rule["host"]) if "host" in rule else _chosen(rule, kube)
            _apply_programs(rule, subject, settings.file.parent)
            if isinstance(subject, Pods):
                _apply_to_pods(rule, subject)
        except HarnessError as error:
            raise type(error)(f"A rule in {settings.file}: {error}") from None


def _chosen(rule: Table, kube: Kube) -> Pods:
    def is_meant(pod: Object) -> bool:
        name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
        return namespace not in _OF_THE_CLUSTER and fnmatch.fnmatchcase(name, rule.get("name", "*"))

    return cast(Pods, kube.list("Pod", rule.get("labels"), namespace=ALL_NAMESPACES)).where(is_meant)


def _apply_programs(rule: Table, subject: Pods | Outside, folder: Path) -> None:
    for each in rule.get("serve", ()):
        subject.will_serve(each["port"], routes_of(each), tls=each.get("tls"), optional=True)
    if "run" in rule:
        is_a_file = [os.path.isfile(folder / word) for word in rule["run"]]  # noqa: PTH113 (a word may be too long)
        is_a_file[0] &= os.sep in rule["run"][0]
        words = [str(folder / word) if own else word for word, own in zip(rule["run"], is_a_file, strict=True)]
        subject.will_run(words, optional=True, **({"container": rule["container"]} if "container" in rule else {}))


def _apply_to_pods(rule: Table, pods: Pods) -> None:
    for match, answer in rule.get("answers", {}).items():
        pods.will_answer(match, **(answer if isinstance(answer, dict) else {"stdout": answer}))
    if "annotations" in rule:
        pods.will_annotate(rule["annotations"], optional=True)
    if "owner_status" in rule:
        pods.will_set_owner_status(rule["owner_status"], optional=True)
    if "log" in rule:
        pods.will_log(rule["log"])
    if "exit" in rule:
        pods.will_exit(**(rule["exit"] if isinstance(rule["exit"], dict) else {"code": rule["exit"]}))
    if "exit_when_stopped" in rule:
        pods.will_exit_when_stopped(rule["exit_when_stopped"])
    if rule.get("stop_slowly"):
        pods.will_stop_slowly(rule["stop_slowly"])
    if "wait" in rule:
        pods.will_wait(rule["wait"])
    if rule.get("stay_unready"):
        pods.will_stay_unready()
