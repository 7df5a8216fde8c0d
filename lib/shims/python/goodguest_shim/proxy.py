"""The proxy that the environment names. Reads the variables just as the Node shim does."""

from __future__ import annotations

import re
from base64 import b64encode
from collections.abc import Iterable, Mapping
from ipaddress import ip_address, ip_network
from urllib.parse import unquote_to_bytes, urlsplit

from .notes import note_outside_browser
from .own_ports import OwnPorts

PROXY_VARIABLES = ("https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY")
BYPASS_VARIABLES = ("no_proxy", "NO_PROXY")
# The paths at which a client attaches to a browser.
DEVTOOLS_PATHS = ("/json/version", "/devtools/browser/", "/devtools/page/")


def first_set(environment: Mapping[str, str], names: Iterable[str]) -> str:
    return next(filter(None, (environment.get(name, "").strip() for name in names)), "")


def origin_of(secure: bool, host: str, port: int) -> str:
    scheme, default_port = ("https", 443) if secure else ("http", 80)
    name = f"[{_bare(host)}]" if ":" in host else host.encode("idna").decode()
    return f"{scheme}://{name}" if port == default_port else f"{scheme}://{name}:{port}"


class Proxy:
    def __init__(self, url: str, bypass_list: str) -> None:
        self.url = url if "://" in url else f"http://{url}"
        self.bypass_list = bypass_list
        parts = urlsplit(self.url)
        has_more = parts.path not in ("", "/") or parts.query or parts.fragment
        if parts.scheme != "http" or not parts.hostname or has_more:
            raise ValueError
        self.host, self.port = _bare(parts.hostname), parts.port or 80
        credentials = unquote_to_bytes(f"{parts.username or ''}:{parts.password or ''}")
        self.authorization = None if credentials == b":" else f"Basic {b64encode(credentials).decode()}"
        # What each request to the proxy carries. These clients can be given an https Location.
        self.headers = {"Goodguest-Shim": "https-locations"}
        if self.authorization:
            self.headers["Proxy-Authorization"] = self.authorization
        self.bypass_entries = [entry for entry in bypass_list.replace(",", " ").split() if entry != "*"]
        self.own_ports = OwnPorts(self.port)
        self._is_goodguest = False

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> Proxy:
        try:
            return cls(first_set(environment, PROXY_VARIABLES), first_set(environment, BYPASS_VARIABLES))
        except ValueError:
            # The parser's own message may quote a password.
            message = "HTTPS_PROXY or HTTP_PROXY must name the proxy, as in http://127.0.0.1:8080"
            raise ValueError(message) from None

    def is_direct(self, host: str, port: int) -> bool:
        """Whether this address may skip the proxy: NO_PROXY names it, or it is the agent's own browser."""
        host = _bare(host)
        if (host, port) == (self.host, self.port):
            return False
        is_listed = any(_covers(entry, host, port) for entry in self.bypass_entries)
        return is_listed or self.own_ports.has(host, port)

    def note_if_outside_browser(self, host: str, port: int, path: str) -> None:
        if path.startswith(DEVTOOLS_PATHS) and not self.own_ports.has(_bare(host), port):
            note_outside_browser(f"{host}:{port}")

    def is_goodguest(self) -> bool:
        """Any other proxy would send an https URL that was respelled with http:// in the clear."""
        if not self._is_goodguest:
            import contextlib
            import socket

            fields = "".join(f"{name}: {value}\r\n" for name, value in self.headers.items())
            with contextlib.suppress(OSError), socket.create_connection((self.host, self.port), 30) as peer:
                peer.sendall(f"OPTIONS * HTTP/1.0\r\n{fields}\r\n".encode())
                self._is_goodguest = b"\r\ngoodguest-id:" in peer.recv(4096).lower()
        return self._is_goodguest


def _bare(host: str) -> str:
    return re.sub(r"^\[|[\].]$", "", host.lower())


def _covers(entry: str, host: str, port: int) -> bool:
    """An address, a CIDR range or a name with all below it, perhaps with a port."""
    with_port = re.fullmatch(r"(\[.*\]|[^:]*):([0-9]+)", entry)
    if with_port and int(with_port[2]) != port:
        return False
    name = _bare(with_port[1] if with_port else entry)
    try:
        address = ip_address(host)
    except ValueError:
        domain = re.sub(r"^\*?\.", "", name)
        return host == domain or host.endswith(f".{domain}")
    try:
        return address in ip_network(name, strict=False)
    except ValueError:
        return False
