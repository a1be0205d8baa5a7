"""Where an API server is and how to be its administrator. Always explicit: no ambient kubeconfig is read."""

import base64
import json
import ssl
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.errors import HarnessError
from harness.host.certificates import trusting
from harness.host.redaction import learn


@dataclass(frozen=True)
class Endpoint:
    url: str
    admin_tls: ssl.SSLContext
    anonymous_tls: ssl.SSLContext  # with no client certificate, so that the proxy has nothing to lend
    authorization: Callable[[], str | None] = field(repr=False)
    server_name: str | None = None

    @classmethod
    def with_token(cls, url: str, authority: bytes, token: str) -> "Endpoint":
        tls = trusting(authority)
        return cls(url, tls, tls, lambda: f"Bearer {token}")

    @classmethod
    def with_certificate(cls, url: str, authority: bytes, login: Path) -> "Endpoint":
        """`login` holds the client's certificate and its key."""
        admin_tls = trusting(authority)
        admin_tls.load_cert_chain(login)
        return cls(url, admin_tls, trusting(authority), lambda: None)

    @classmethod
    def from_kubeconfig(cls, path: Path) -> "Endpoint":
        """Read the current context, with any of the ways to log in that the official client knows."""
        from kubernetes import client, config  # takes a second, so only clusters that need it pay

        settings = client.Configuration()
        try:
            # It writes keys to files, which beside ours are private and are removed after a crash.
            config.load_kube_config(
                str(path), client_configuration=settings, persist_config=False, temp_file_path=str(path.parent)
            )
        except Exception as error:
            # A YAML error quotes the line, which may hold a credential.
            cause = error if isinstance(error, config.ConfigException) else type(error).__name__
            raise HarnessError(f"{path} is not a usable kubeconfig: {cause}") from None

        def tls() -> ssl.SSLContext:
            context = ssl.create_default_context(cafile=settings.ssl_ca_cert)
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # older kubeadm certificates lack key ids
            if not settings.verify_ssl:
                context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            return context

        def authorization() -> str | None:
            return next((login["value"] for login in settings.auth_settings().values()), None)

        admin_tls = tls()
        if settings.cert_file:
            admin_tls.load_cert_chain(settings.cert_file, settings.key_file)
        return cls(settings.host.rstrip("/"), admin_tls, tls(), authorization, settings.tls_server_name)


def official_client(kubeconfig: Path) -> Any:
    """An ApiClient of the `kubernetes` package. It leaves that package's default configuration alone."""
    from kubernetes import client, config

    settings = client.Configuration()
    config.load_kube_config(
        str(kubeconfig), client_configuration=settings, persist_config=False, temp_file_path=str(kubeconfig.parent)
    )
    settings.proxy = None  # or it would take HTTPS_PROXY
    return client.ApiClient(settings)


def kubeconfig_text(url: str, authority: bytes, token: str, namespace: str = "default") -> str:
    learn(token)
    cluster = {"server": url, "certificate-authority-data": base64.b64encode(authority).decode()}
    context = {"cluster": "harness", "user": "harness", "namespace": namespace}
    return json.dumps(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "harness", "cluster": cluster}],
            "users": [{"name": "harness", "user": {"token": token}}],
            "contexts": [{"name": "harness", "context": context}],
            "current-context": "harness",
        },
        indent=2,
    )
