"""http.client, and through it every library whose connections descend from its HTTPConnection."""

from __future__ import annotations

from functools import wraps
from types import ModuleType

from .notes import NOTES_FILE, note_refusal
from .proxy import Proxy, origin_of
from .tls_settings import CLIENT_CERTIFICATE, PIN, explain, unmet_setting


def apply(proxy: Proxy, client: ModuleType) -> None:
    base = client.HTTPConnection
    put_request, put_header = base.putrequest, base.putheader

    def is_forwarded(connection) -> bool:
        # Docker's client and its kin say "localhost", and then open a Unix socket in their own connect().
        owner = type(connection).connect.__module__
        if connection.host == "localhost" and not owner.endswith(("http.client", "urllib3.connection")):
            return False
        return not proxy.is_direct(connection.host, connection.port or connection.default_port)

    def divert(cls: type) -> None:
        own_connect = cls.connect
        if hasattr(own_connect, "is_diverted"):
            return

        @wraps(own_connect)
        def connect(self):
            if not is_forwarded(self):
                return own_connect(self)
            if setting := self.default_port == 443 and _unmet_setting(self):
                # Otherwise urllib3 blames the proxy.
                self._has_connected_to_proxy = True
                raise client.ssl.SSLError(1, explain(setting, self._tunnel_host or self.host))
            sockets = client.socket
            self.sock = sockets.create_connection((proxy.host, proxy.port), self.timeout)
            self.sock.setsockopt(sockets.IPPROTO_TCP, sockets.TCP_NODELAY, 1)
            # urllib3 looks at these. It is the proxy that verifies the site's certificate.
            self.is_verified = self._has_connected_to_proxy = True
            return None

        connect.is_diverted = True
        cls.connect = connect

    @wraps(put_request)
    def putrequest(self, method, url, *args, **kwargs):
        proxy.note_if_outside_browser(self.host, self.port, url or "")
        if not is_forwarded(self):
            return put_request(self, method, url, *args, **kwargs)
        if not url or url.startswith("/"):
            # A library that follows HTTPS_PROXY has asked for a tunnel to the site.
            host, port = (
                (self._tunnel_host, self._tunnel_port) if self._tunnel_host else (self.host, self.port)
            )
            url = origin_of(self.default_port == 443, host, port or self.default_port) + (url or "/")
        self._goodguest_is_proxied = True
        put_request(self, method, url, *args, **kwargs)
        for name, value in proxy.headers.items():
            put_header(self, name, value)
        return None

    @wraps(put_header)
    def putheader(self, header, *values):
        # putrequest() has sent the password. A library's own copy could follow a redirect to a direct host.
        if not (proxy.authorization and header.lower() == "proxy-authorization"):
            put_header(self, header, *values)

    def init_subclass(cls: type, **kwargs) -> None:
        super(base, cls).__init_subclass__(**kwargs)
        divert(cls)

    base.putrequest, base.putheader = putrequest, putheader
    # Libraries bring a connect() of their own, so each subclass is diverted as it is defined.
    base.__init_subclass__ = classmethod(init_subclass)
    if NOTES_FILE:
        _watch_refusals(base)
    classes = [base]
    for cls in classes:
        divert(cls)
        classes.extend(cls.__subclasses__())


def _unmet_setting(connection) -> str | None:
    """http.client keeps its TLS settings in a context. urllib3 and httplib2 keep some beside it."""
    get = vars(connection).get
    if get("cert_file"):
        return CLIENT_CERTIFICATE
    if get("assert_fingerprint") or get("assert_hostname"):
        return PIN
    context = get("ssl_context") or get("_context")
    return unmet_setting(context, get("ca_certs"), get("ca_cert_dir"), get("ca_cert_data"))


def _watch_refusals(base: type) -> None:
    get_response = base.getresponse

    @wraps(get_response)
    def getresponse(self):
        response = get_response(self)
        if hasattr(self, "_goodguest_is_proxied"):
            note_refusal(response.getheader)
        return response

    base.getresponse = getresponse
