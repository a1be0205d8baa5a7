import base64
import ssl

import pytest

from harness import HarnessError
from harness.api.manifests import Document
from harness.clusters import cert_manager
from tests.support.layouts import crd, thing, webhook

SERVICE = {"name": "shop", "namespace": "default"}
ALLOWED = {"cert-manager.io/allow-direct-injection": "true"}


@pytest.fixture
def bundles(_harness_run):
    """What is injected, under an annotation, into a webhook configuration, a CRD and an APIService."""

    def bundles(annotation, value, *others):
        converting = crd()
        converting["spec"]["conversion"] = {"strategy": "Webhook", "webhook": {"clientConfig": {"service": SERVICE}}}
        api = thing("apiregistration.k8s.io/v1", "APIService", "v1.store.example", spec={"service": SERVICE})
        targets = [webhook("shop")[1], converting, api]
        for target in targets:
            target["metadata"]["annotations"] = {f"cert-manager.io/{annotation}": value}
        documents = [Document(each, "a.yaml") for each in [*targets, *others]]
        hooks, converting, api, *rest = (each.object for each in cert_manager.stand_in(_harness_run.cluster, documents))
        places = [hooks["webhooks"][0]["clientConfig"], converting["spec"]["conversion"]["webhook"]["clientConfig"]]
        [bundle] = {each.get("caBundle") for each in [*places, api["spec"]]}
        return bundle, rest

    return bundles


def test_every_target_gets_the_authority_that_its_annotation_names(kube, bundles):
    spec = {"secretName": "tls", "dnsNames": ["shop.default.svc"], "secretTemplate": {"annotations": ALLOWED}}
    certificate = thing("cert-manager.io/v1", "Certificate", "serving", "default", spec=spec)
    for annotation, value in [("inject-ca-from", "default/serving"), ("inject-ca-from-secret", "default/tls")]:
        bundle, [secret] = bundles(annotation, value, certificate)
        assert bundle == secret["data"]["ca.crt"]

    kube.apply(thing("v1", "Secret", "own", annotations=ALLOWED, stringData={"ca.crt": "an authority"}))
    assert base64.b64decode(bundles("inject-ca-from-secret", f"{kube.namespace}/own")[0]) == b"an authority"
    assert bundles("inject-ca-from-secret", f"{kube.namespace}/not-yet")[0] is None

    injected = base64.b64decode(bundles("inject-apiserver-ca", "true")[0]).decode()
    published = kube.get("ConfigMap", "kube-root-ca.crt", namespace="default").read()["data"]["ca.crt"]
    assert ssl.PEM_cert_to_DER_cert(injected) == ssl.PEM_cert_to_DER_cert(published)
    assert bundles("inject-apiserver-ca", "false")[0] is None


def test_a_secret_that_does_not_allow_injection_is_refused(bundles):
    with pytest.raises(HarnessError, match=r"a\.yaml: .* Secret default/tls.*allow-direct-injection"):
        bundles("inject-ca-from-secret", "default/tls", thing("v1", "Secret", "tls", "default"))
