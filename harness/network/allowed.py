"""The real hosts that `Release(allow=)` opens the way to, and how a host is written."""

import fnmatch
import ipaddress
import string
from collections.abc import Sequence

from harness.arguments import require
from harness.errors import HarnessError

EVERYTHING = "*"
_EXAMPLE = '["api.example.com:443", "*.example.org", "10.1.0.0/16"]'
_HOST_CHARACTERS = set(string.ascii_lowercase + string.digits + ".-_*")


class Allowed:
    """A list of hosts, each with a port or without. A host is a name, a glob, an address or a range of addresses."""

    def __init__(self, entries: str | Sequence[str] = ()) -> None:
        if entries == EVERYTHING:
            entries = [EVERYTHING]
        require("allow", entries, list[str], f'{_EXAMPLE}, or "*" for every host')
        self._entries = []
        for entry in entries:
            host, port = split_port(entry.strip().lower())
            if not (is_host(host) or _range_of(host)) or port is None:
                raise HarnessError(f"allow has {entry!r}, which is not HOST or HOST:PORT. For example: {_EXAMPLE}")
            self._entries.append((host.rstrip("."), port))

    def __bool__(self) -> bool:
        return bool(self._entries)

    @property
    def is_everything(self) -> bool:
        return (EVERYTHING, 0) in self._entries

    def has_name(self, name: str) -> bool:
        """Whether some port of a host of this name may be reached."""
        return any(fnmatch.fnmatchcase(name, host) for host, _ in self._entries)

    def admits(self, name: str, address: str, port: int) -> bool:
        for host, allowed_port in self._entries:
            addresses = _range_of(host)
            is_the_host = ipaddress.ip_address(address) in addresses if addresses else fnmatch.fnmatchcase(name, host)
            if is_the_host and allowed_port in (0, port):
                return True
        return False

    def plain_names(self) -> list[str]:
        return [host for host, _ in self._entries if "*" not in host and not _range_of(host)]


def split_port(text: str) -> tuple[str, int | None]:
    """The host and the port of HOST, HOST:PORT or [IPV6]:PORT. The port is 0 for any, and None if it is no port."""
    host, colon, port = text.rpartition(":")
    if not colon or (":" in host and not host.endswith("]")):
        return text.strip("[]"), 0
    if port == "*":
        return host.strip("[]"), 0
    return host.strip("[]"), int(port) if port.isdecimal() and 0 < int(port) < 65536 else None


def with_port(host: str, port: int) -> str:
    if not port:
        return host
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_host(text: str) -> bool:
    """Whether it is a name, a glob of names, or one address."""
    return (bool(text) and set(text) <= _HOST_CHARACTERS) or ("/" not in text and bool(_range_of(text)))


def _range_of(host: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network | None:
    try:
        return ipaddress.ip_network(host, strict=False)
    except ValueError:
        return None
