"""Where the API server is and how to sign in: from `KUBECONFIG`, or else from the pod's mounted token."""

import base64
import ssl
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import yaml

from reference.runtime.errors import ConfigError
from reference.runtime.objects import Object

MOUNTED = Path("/var/run/secrets/kubernetes.io/serviceaccount")


@dataclass(frozen=True)
class Credentials:
    server: str
    tls: ssl.SSLContext
    token: Callable[[], str]  # The kubelet rotates a mounted token, so it is read for each request.


def find_credentials(environ: Mapping[str, str]) -> Credentials:
    if path := environ.get("KUBECONFIG"):
        try:
            return _from_kubeconfig(yaml.safe_load(Path(path).read_text()))
        except OSError as error:
            raise ConfigError(f"cannot use KUBECONFIG={path}: {error}") from None
        except (yaml.YAMLError, LookupError, TypeError, ValueError):
            # The parser's own message would quote the file, token and all.
            raise ConfigError(
                f"KUBECONFIG={path} needs a current context with server, certificate-authority-data and token"
            ) from None
    if host := environ.get("KUBERNETES_SERVICE_HOST"):
        try:
            return _in_cluster(host, environ.get("KUBERNETES_SERVICE_PORT", "443"))
        except OSError as error:
            raise ConfigError(f"the pod needs its ServiceAccount's token mounted: {error}") from None
    raise ConfigError("no cluster to talk to: set KUBECONFIG, or run in a pod")


def _from_kubeconfig(config: Object) -> Credentials:
    def entry(section: str, name: str) -> Object:
        entries: dict[str, Object] = {item["name"]: item[section] for item in config[f"{section}s"]}
        return entries[name]

    context = entry("context", config["current-context"])
    cluster = entry("cluster", context["cluster"])
    token: str = entry("user", context["user"])["token"]
    authority = base64.b64decode(cluster["certificate-authority-data"]).decode()
    return Credentials(cluster["server"].rstrip("/"), _trusting(authority), lambda: token)


def _in_cluster(host: str, port: str) -> Credentials:
    address = f"[{host}]" if ":" in host else host
    tls = _trusting((MOUNTED / "ca.crt").read_text())
    return Credentials(f"https://{address}:{port}", tls, lambda: (MOUNTED / "token").read_text().strip())


def _trusting(authority: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=authority)
    return context
