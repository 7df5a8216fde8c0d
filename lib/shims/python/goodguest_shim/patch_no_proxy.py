"""urllib and requests choose a proxy before http.client is reached, and each misreads some of NO_PROXY."""

from __future__ import annotations

from functools import wraps
from types import ModuleType
from urllib.parse import urlsplit

from .proxy import Proxy


def apply_to_urllib(proxy: Proxy, request: ModuleType) -> None:
    own_open = request.ProxyHandler.proxy_open

    @wraps(own_open)
    def proxy_open(self, req, *args):
        return None if _is_direct(proxy, req.full_url) else own_open(self, req, *args)

    request.ProxyHandler.proxy_open = proxy_open


def apply_to_requests(proxy: Proxy, utils: ModuleType) -> None:
    own_select = utils.select_proxy

    @wraps(own_select)
    def select_proxy(url, proxies):
        return None if _is_direct(proxy, url) else own_select(url, proxies)

    utils.select_proxy = select_proxy


def _is_direct(proxy: Proxy, url: str) -> bool:
    parts = urlsplit(url)
    try:
        port = parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        # The library has its own error for a bad port.
        return False
    return proxy.is_direct(parts.hostname or "", port)
