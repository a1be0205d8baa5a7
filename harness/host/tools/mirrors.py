"""The hosts that tools come from. A variable can replace each with a mirror of the same layout."""

import os
import re
from dataclasses import dataclass

from harness.errors import HarnessError


@dataclass(frozen=True)
class Host:
    usual: str
    variable: str

    @property
    def url(self) -> str:
        mirror = os.environ.get(self.variable)
        if not mirror:
            return self.usual
        setting = f"{self.variable}={mirror.rpartition('@')[2]}"
        if not re.match(r"https?://[^/\s]", mirror):
            raise HarnessError(f"{setting} must begin with https:// or http://.")
        if re.search(r"://.*[/?#\s].*@", mirror):  # a part of the login would be taken for the host
            raise HarnessError(f"{setting} has /, ?, # or a space before its @. Percent-encode it, as in %2F for /.")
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
