"""httpcore, which carries the requests of httpx, both sync and async."""

from __future__ import annotations

from functools import wraps
from types import ModuleType

from .notes import NOTES_FILE, note_refusal
from .proxy import Proxy, origin_of
from .tls_settings import explain, unmet_setting


def apply(proxy: Proxy, httpcore: ModuleType) -> None:
    def forwarded(pool, request):
        url = request.url
        is_on_the_web = url.scheme in (b"http", b"https", b"ws", b"wss") and not pool._uds
        if is_on_the_web:
            proxy.note_if_outside_browser(url.host.decode(), url.origin.port, url.target.decode("latin-1"))
        if not is_on_the_web or proxy.is_direct(url.host.decode(), url.origin.port):
            return request
        is_secure = url.scheme in (b"https", b"wss")
        if setting := is_secure and unmet_setting(pool._ssl_context):
            raise httpcore.ConnectError(explain(setting, url.host.decode()))
        origin = origin_of(is_secure, url.host.decode(), url.origin.port)
        target = origin.encode() + url.target if url.target.startswith(b"/") else url.target
        headers = [field for field in request.headers if field[0].decode().title() not in proxy.headers]
        headers.extend(proxy.headers.items())
        return httpcore.Request(
            request.method,
            httpcore.URL(scheme=b"http", host=proxy.host.encode(), port=proxy.port, target=target),
            headers=headers,
            content=request.stream,
            extensions={name: value for name, value in request.extensions.items() if name != "target"},
        )

    def connect_plainly(pool_class: type, connection_class: type) -> None:
        """forwarded() has already chosen where each request goes, so a pool must not add its own proxy."""
        create = pool_class.create_connection

        @wraps(create)
        def create_connection(self, origin):
            if not (getattr(self, "_proxy_url", None) or getattr(self, "_proxy", None)):
                return create(self, origin)
            return connection_class(
                origin=origin,
                ssl_context=self._ssl_context,
                keepalive_expiry=self._keepalive_expiry,
                retries=self._retries,
                network_backend=self._network_backend,
            )

        pool_class.create_connection = create_connection

    handle = httpcore.ConnectionPool.handle_request
    handle_async = httpcore.AsyncConnectionPool.handle_async_request

    @wraps(handle)
    def handle_request(self, request):
        sent = forwarded(self, request)
        response = handle(self, sent)
        if NOTES_FILE and sent is not request:
            _note(response)
        return response

    @wraps(handle_async)
    async def handle_async_request(self, request):
        sent = forwarded(self, request)
        response = await handle_async(self, sent)
        if NOTES_FILE and sent is not request:
            _note(response)
        return response

    httpcore.ConnectionPool.handle_request = handle_request
    httpcore.AsyncConnectionPool.handle_async_request = handle_async_request
    for pool_class, connection_class in (
        (httpcore.ConnectionPool, httpcore.HTTPConnection),
        (httpcore.AsyncConnectionPool, httpcore.AsyncHTTPConnection),
    ):
        for cls in (pool_class, *pool_class.__subclasses__()):
            connect_plainly(cls, connection_class)


def _note(response) -> None:
    headers = {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in response.headers}
    note_refusal(headers.get)
