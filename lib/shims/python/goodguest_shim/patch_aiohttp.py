"""aiohttp, which has a transport of its own and ignores HTTPS_PROXY unless told otherwise."""

from __future__ import annotations

from functools import wraps
from types import ModuleType

from .notes import NOTES_FILE, note_refusal
from .proxy import Proxy, origin_of
from .tls_settings import PIN, explain, unmet_setting

SCHEMES = {"ws": "http", "wss": "https"}


def apply(proxy: Proxy, connector: ModuleType) -> None:
    from aiohttp.client_exceptions import ClientSSLError
    from aiohttp.client_reqrep import Fingerprint
    from yarl import URL

    proxy_url = URL(origin_of(False, proxy.host, proxy.port))
    own_connect = connector.TCPConnector.connect

    def forward(request) -> None:
        request.proxy, request.proxy_auth, request.proxy_headers = proxy_url, None, None
        # aiohttp sends absolute form, with no tunnel, for any request that it takes to be plain.
        request.is_ssl = lambda: False
        if request.url.scheme in SCHEMES:
            request.url = request.url.with_scheme(SCHEMES[request.url.scheme])
        request.headers.update(proxy.headers)

    def check_tls_settings(request, tcp_connector) -> None:
        # A request's own setting takes the place of its connector's.
        given = tcp_connector._ssl if request.ssl in (None, True) else request.ssl
        if setting := PIN if isinstance(given, Fingerprint) else unmet_setting(given):
            raise ClientSSLError(request.connection_key, OSError(1, explain(setting, request.url.host)))

    @wraps(own_connect)
    async def connect(self, req, *args, **kwargs):
        proxy.note_if_outside_browser(req.url.raw_host, req.url.port, req.url.raw_path)
        if proxy.is_direct(req.url.raw_host, req.url.port):
            req.proxy = None
        else:
            if req.is_ssl():
                check_tls_settings(req, self)
            forward(req)
        return await own_connect(self, req, *args, **kwargs)

    connector.TCPConnector.connect = connect
    if NOTES_FILE:
        _watch_refusals(proxy)


def _watch_refusals(proxy: Proxy) -> None:
    from aiohttp.client_reqrep import ClientResponse

    own_start = ClientResponse.start

    @wraps(own_start)
    async def start(self, *args, **kwargs):
        started = await own_start(self, *args, **kwargs)
        if not proxy.is_direct(self.url.raw_host, self.url.port):
            note_refusal(self.headers.get)
        return started

    ClientResponse.start = start
