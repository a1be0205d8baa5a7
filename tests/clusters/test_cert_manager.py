import base64
import ssl

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key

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


def certificate(**spec):
    return thing("cert-manager.io/v1", "Certificate", "serving", "default", spec={"secretName": "tls", **spec})


@pytest.mark.parametrize("reference", ["default/other", "other/serving", "serving", "$(NAMESPACE)/$(NAME)"])
def test_nothing_is_injected_for_a_certificate_that_does_not_exist(bundles, reference):
    assert bundles("inject-ca-from", reference, certificate())[0] is None


def test_a_prerequisites_certificate_is_injected(kube, bundles):
    secret = kube.apply(thing("v1", "Secret", "tls", annotations={"cert-manager.io/certificate-name": "serving"}))
    assert bundles("inject-ca-from", f"{kube.namespace}/serving")[0] is None  # the harness made it, as a release's
    kube._context.cluster.created.discard(secret.uid)
    assert bundles("inject-ca-from", f"{kube.namespace}/serving")[0]


@pytest.mark.parametrize(
    ("wanted", "heading", "bits"),
    [
        (None, "RSA PRIVATE KEY", 2048),
        ({"algorithm": "ECDSA", "size": 384}, "EC PRIVATE KEY", 384),
        ({"algorithm": "ECDSA", "encoding": "PKCS8"}, "PRIVATE KEY", 256),
        ({"algorithm": "Ed25519"}, "PRIVATE KEY", None),
    ],
)
def test_the_key_is_the_one_asked_for_and_outlasts_an_upgrade(bundles, wanted, heading, bits):
    asking = certificate(privateKey=wanted, commonName="shop", dnsNames=["shop.default.svc"])
    _, [secret] = bundles("inject-ca-from", "default/serving", asking)
    files = {name: base64.b64decode(data) for name, data in secret["data"].items()}
    key, issued = load_pem_private_key(files["tls.key"], None), x509.load_pem_x509_certificate(files["tls.crt"])

    assert files["tls.key"].startswith(f"-----BEGIN {heading}-----".encode())
    assert getattr(key, "key_size", None) == bits
    assert (issued.public_key(), issued.subject.rfc4514_string()) == (key.public_key(), "CN=shop")
    issued.verify_directly_issued_by(x509.load_pem_x509_certificate(files["ca.crt"]))
    assert bundles("inject-ca-from", "default/serving", asking)[1] == [secret]


def test_a_key_that_cert_manager_would_not_make_is_refused(bundles):
    with pytest.raises(HarnessError, match=r"a\.yaml: cert-manager would refuse .*RSA with 2048"):
        bundles("inject-ca-from", "default/serving", certificate(privateKey={"size": 1024}))
