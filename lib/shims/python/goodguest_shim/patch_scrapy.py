"""Scrapy, whose transport is Twisted's."""

from __future__ import annotations

from functools import wraps
from types import ModuleType
from urllib.parse import urlsplit

from .notes import NOTES_FILE, note_refusal
from .proxy import Proxy, origin_of


def apply(proxy: Proxy, http11: ModuleType) -> None:
    from scrapy.http import Request

    downloader = getattr(http11, "ScrapyAgent", None) or http11._ScrapyAgent
    own_get_agent = downloader._get_agent

    @wraps(own_get_agent)
    def get_agent(self, request, *args, **kwargs):
        url = urlsplit(request.url)
        is_direct = proxy.is_direct(url.hostname or "", url.port or (443 if url.scheme == "https" else 80))
        meta = {**request.meta, "proxy": None if is_direct else origin_of(False, proxy.host, proxy.port)}
        # For an http URL, Scrapy picks an agent that sends any URL in absolute form, with no tunnel.
        agent = own_get_agent(self, Request("http://localhost/", meta=meta), *args, **kwargs)
        own_request = agent.request

        def send(method, uri, headers, *args, **kwargs):
            headers.removeHeader(b"Proxy-Authorization")
            if not is_direct:
                for name, value in proxy.headers.items():
                    headers.setRawHeaders(name, [value])
            answer = own_request(method, uri, headers, *args, **kwargs)
            return answer.addCallback(_note) if NOTES_FILE and not is_direct else answer

        agent.request = send
        return agent

    downloader._get_agent = get_agent


def _note(response):
    note_refusal(lambda name: response.headers.getRawHeaders(name, [None])[0])
    return response
