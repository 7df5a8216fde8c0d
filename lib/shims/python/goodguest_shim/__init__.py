"""Sends a program's HTTP requests, https included, to the goodguest proxy in absolute form."""

import os
import sys
from functools import partial

from . import (
    patch_aiohttp,
    patch_http_client,
    patch_httpcore,
    patch_libcurl,
    patch_no_proxy,
    patch_scrapy,
    patch_subprocess,
    tls_settings,
)
from .imports import AfterImport
from .proxy import Proxy

# Each library is reached through the transport that it shares with others.
PATCHES = {
    "http.client": patch_http_client.apply,  # urllib, urllib3, requests
    "httpcore": patch_httpcore.apply,  # httpx
    "httpcore2": patch_httpcore.apply,  # httpx2
    "aiohttp.connector": patch_aiohttp.apply,
    "scrapy.core.downloader.handlers.http11": patch_scrapy.apply,
    "pycurl": patch_libcurl.apply_to_pycurl,
    "curl_cffi": patch_libcurl.apply_to_curl_cffi,
    "ssl": tls_settings.watch_contexts,
    "urllib.request": patch_no_proxy.apply_to_urllib,
    "requests.utils": patch_no_proxy.apply_to_requests,
    "urllib3.poolmanager": patch_no_proxy.apply_to_urllib3,
    "websocket._http": patch_no_proxy.apply_to_websocket_client,
    "subprocess": patch_subprocess.apply,
}


def install() -> None:
    if any(isinstance(finder, AfterImport) for finder in sys.meta_path):
        return
    proxy = Proxy.from_environment(os.environ)
    AfterImport({name: partial(patch, proxy) for name, patch in PATCHES.items()}).install()
