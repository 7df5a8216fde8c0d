"""These libraries choose a proxy by themselves, and would use it for some hosts that should go direct."""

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
    # The package websockets asks this, with a host and a port.
    own_bypass = request.proxy_bypass
    request.proxy_bypass = lambda host, *args: _is_direct(proxy, f"//{host}") or own_bypass(host, *args)


def apply_to_requests(proxy: Proxy, utils: ModuleType) -> None:
    own_select = utils.select_proxy

    @wraps(own_select)
    def select_proxy(url, proxies):
        return None if _is_direct(proxy, url) else own_select(url, proxies)

    utils.select_proxy = select_proxy


def apply_to_urllib3(proxy: Proxy, poolmanager: ModuleType) -> None:
    own_open = poolmanager.ProxyManager.urlopen

    @wraps(own_open)
    def urlopen(self, method, url, *args, **kwargs):
        if not _is_direct(proxy, url):
            return own_open(self, method, url, *args, **kwargs)
        if not hasattr(self, "_goodguest_direct"):
            settings = {key: value for key, value in self.connection_pool_kw.items() if "proxy" not in key}
            self._goodguest_direct = poolmanager.PoolManager(headers=self.headers, **settings)
        return self._goodguest_direct.urlopen(method, url, *args, **kwargs)

    poolmanager.ProxyManager.urlopen = urlopen


def apply_to_websocket_client(proxy: Proxy, http: ModuleType) -> None:
    own_connect = http.connect

    @wraps(own_connect)
    def connect(url, options, settings, *args):
        if _is_direct(proxy, url):
            settings.no_proxy = ["*"]
        return own_connect(url, options, settings, *args)

    http.connect = connect


def _is_direct(proxy: Proxy, url: str) -> bool:
    parts = urlsplit(url)
    try:
        port = parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        # The library has its own error for a bad port.
        return False
    proxy.note_if_outside_browser(parts.hostname or "", port, parts.path)
    return proxy.is_direct(parts.hostname or "", port)
