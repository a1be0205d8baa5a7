"""The places in a manifest that tell the API server to call a webhook, or the server of an API."""

from harness.api.client import Object
from harness.api.discovery import CRDS, Resource

_GROUP = "admissionregistration.k8s.io"
MUTATING = Resource(_GROUP, "v1", "mutatingwebhookconfigurations", "MutatingWebhookConfiguration", False)
VALIDATING = Resource(_GROUP, "v1", "validatingwebhookconfigurations", "ValidatingWebhookConfiguration", False)
ADMISSION = (MUTATING, VALIDATING)
API_SERVICES = Resource("apiregistration.k8s.io", "v1", "apiservices", "APIService", False)


def is_admission(content: Object) -> bool:
    return content["kind"] in (MUTATING.kind, VALIDATING.kind)


def client_configs(content: Object) -> list[Object]:
    """The object's own `clientConfig` dicts, so that changing one changes the object."""
    hooks: list[object] = []
    if is_admission(content):
        hooks = content.get("webhooks") or []
    elif content["kind"] == CRDS.kind:
        hooks = [((content.get("spec") or {}).get("conversion") or {}).get("webhook")]
    return [hook["clientConfig"] for hook in hooks if isinstance(hook, dict) and hook.get("clientConfig")]


def callers(content: Object) -> list[Object]:
    """Those that the API server really calls, and an APIService's spec, which has `service` and `caBundle` alike."""
    if content["kind"] == CRDS.kind and len((content.get("spec") or {}).get("versions") or []) < 2:
        return []  # scaffolds give a conversion webhook to a CRD of one version too, and it may not even work
    if content["kind"] == API_SERVICES.kind and (content.get("spec") or {}).get("service"):
        return [content["spec"]]
    return client_configs(content)
