"""Puts the `[[pods]]` and `[[outside]]` rules of kube-harness.toml in force, by the verbs that a test would use."""

import fnmatch
from typing import cast

from harness.api.client import Object
from harness.api.toml_files import Table
from harness.errors import HarnessError
from harness.objects.collection import ALL_NAMESPACES
from harness.objects.kube import Kube
from harness.objects.pods import Pods
from harness.project.settings import ProjectSettings

_OF_THE_CLUSTER = ("kube-system", "local-path-storage")


def apply(settings: ProjectSettings, kube: Kube) -> None:
    for index, rule in enumerate(settings.pods):
        try:
            _apply_to_pods(rule, _chosen(rule, kube))
        except HarnessError as error:
            raise type(error)(f"{settings.file}, in pods[{index}]: {error}") from None


def _chosen(rule: Table, kube: Kube) -> Pods:
    def is_meant(pod: Object) -> bool:
        name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
        return namespace not in _OF_THE_CLUSTER and fnmatch.fnmatchcase(name, rule.get("name", "*"))

    return cast(Pods, kube.list("Pod", rule.get("labels"), namespace=ALL_NAMESPACES)).where(is_meant)


def _apply_to_pods(rule: Table, pods: Pods) -> None:
    for match, answer in rule.get("answers", {}).items():
        pods.will_answer(match, **(answer if isinstance(answer, dict) else {"stdout": answer}))
    if "exit" in rule:
        pods.will_exit(**(rule["exit"] if isinstance(rule["exit"], dict) else {"code": rule["exit"]}))
    if "exit_when_stopped" in rule:
        pods.will_exit_when_stopped(rule["exit_when_stopped"])
    if rule.get("stay_unready"):
        pods.will_stay_unready()
    if "log" in rule:
        pods.will_log(rule["log"])
    if rule.get("stop_slowly"):
        pods.will_stop_slowly(rule["stop_slowly"])
    if "wait" in rule:
        pods.will_wait(rule["wait"])
