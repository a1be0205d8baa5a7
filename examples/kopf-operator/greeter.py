"""A kopf operator that keeps a ConfigMap with a message for each Greeting."""

import os

import kopf
from kubernetes import client, config

SALUTATION = os.environ["SALUTATION"]


@kopf.on.startup()
def configure(settings, **_):
    config.load_config()
    settings.scanning.disabled = True  # so that the role needs no right to watch CRDs and namespaces
    settings.execution.default_backoff = 1  # or a handler that failed would be tried again only after a minute


@kopf.on.login()
def login(**kwargs):
    return kopf.login_with_service_account(**kwargs) or kopf.login_with_kubeconfig(**kwargs)


@kopf.on.resume("greetings.example.com")
@kopf.on.create("greetings.example.com")
@kopf.on.update("greetings.example.com", field="spec")
def greet(name, namespace, spec, patch, **_):
    message = f"{SALUTATION}, {spec['name']}!"
    card = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"message": message}}
    kopf.adopt(card)
    client.CoreV1Api().patch_namespaced_config_map(
        name,
        namespace,
        card,
        field_manager="greeter",
        force=True,
        _content_type="application/apply-patch+yaml",
    )
    patch.status["message"] = message
