"""The hosts that tools come from. A variable can replace each with a mirror of the same layout."""

import os
import re
from dataclasses import dataclass

from harness.errors import HarnessError

_PROXIES = ("https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY")


@dataclass(frozen=True)
class Host:
    usual: str
    variable: str

    @property
    def url(self) -> str:
        for variable in (self.variable, *_PROXIES):
            _require_encoded_login(variable)
        mirror = os.environ.get(self.variable)
        if not mirror:
            return self.usual
        if not re.match(r"https?://[^/\s]", mirror):
            raise HarnessError(f"{_setting(self.variable)} must begin with https:// or http://.")
        return mirror.rstrip("/")

    @property
    def cure(self) -> str:
        return (
            f"Check the network, or set HTTPS_PROXY, SSL_CERT_FILE or {self.variable}. Or build it with "
            "`kube-harness tools --build`, or put it in a folder that KUBE_HARNESS_TOOLS names."
        )


CONDA_FORGE = Host("conda-forge", "KUBE_HARNESS_CONDA_MIRROR")
KUBERNETES = Host("https://dl.k8s.io", "KUBE_HARNESS_KUBERNETES_MIRROR")
GITHUB = Host("https://github.com", "KUBE_HARNESS_GITHUB_MIRROR")


def without_logins(text: str) -> str:
    """A mirror's or a proxy's address may hold a password, which a message must not."""
    return re.sub(r"(?<=://)[^/\s]+@", "", text)


def _require_encoded_login(variable: str) -> None:
    """Or a part of it would be taken for the host, and be quoted in an error."""
    login = os.environ.get(variable, "").rpartition("@")[0].split("://", 1)[-1]
    if re.search(r"[/?#\s]", login):
        raise HarnessError(
            f"{_setting(variable)} has /, ?, # or a space before its @. Percent-encode it, as in %2F for /."
        )


def _setting(variable: str) -> str:
    return f"{variable}={os.environ[variable].rpartition('@')[2]}"
