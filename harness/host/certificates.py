"""A throwaway certificate authority. Its keys are elliptic-curve ones, which take no time to make."""

import ssl

import trustme

from harness.host.redaction import learn


class Authority:
    def __init__(self, certificate: bytes | None = None, key: bytes | None = None) -> None:
        self._ca = trustme.CA.from_pem(certificate, key) if certificate and key else trustme.CA()
        learn(self.key)

    @property
    def certificate(self) -> bytes:
        return self._ca.cert_pem.bytes()

    @property
    def key(self) -> bytes:
        return self._ca.private_key_pem.bytes()

    def issue(self, *names: str) -> tuple[bytes, bytes]:
        """A server's certificate and key, as PEM."""
        leaf = self._ca.issue_cert(*names)
        learn(leaf.private_key_pem.bytes())
        return leaf.cert_chain_pems[0].bytes(), leaf.private_key_pem.bytes()

    def server_context(self, *names: str) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._ca.issue_cert(*names).configure_cert(context)
        return context


def trusting(certificate: bytes) -> ssl.SSLContext:
    """A client's context that trusts this authority alone."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=certificate.decode())
    return context
