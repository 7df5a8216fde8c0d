"""An agent that knows nothing of proxies: python agent.py CLIENT URL... prints [status, body] for each URL.

It POSTs to a URL that ends in /echo, and prints only the first line of one that ends in /stream.
"""

import asyncio
import json
import sys
from importlib import import_module

# A body that looks like a request must arrive as it was sent.
UPLOAD = [b"GET /inner HTTP/1.1\r\n", b"end"]


async def upload():
    for chunk in UPLOAD:
        yield chunk


def request_for(url, body):
    return ("POST", body) if url.endswith("/echo") else ("GET", None)


def report(url, status, chunks):
    body = b""
    for chunk in chunks:
        body += chunk
        if url.endswith("/stream"):
            break
    print(json.dumps([status, body.decode()]))


async def report_async(url, status, chunks):
    gathered = []
    async for chunk in chunks:
        gathered.append(chunk)
        if url.endswith("/stream"):
            break
    report(url, status, gathered)


def with_urllib(urls):
    from urllib.request import HTTPError, urlopen

    for url in urls:
        try:
            response = urlopen(url, request_for(url, iter(UPLOAD))[1])
        except HTTPError as error:
            response = error
        with response:
            report(url, response.code, response)


def with_urllib3(urls):
    from urllib3 import PoolManager

    pool = PoolManager()
    for url in urls:
        method, body = request_for(url, b"".join(UPLOAD))
        response = pool.request(method, url, body=body, preload_content=False)
        report(url, response.status, response.stream())
        response.close()


def with_requests(urls, trust_env=True):
    import requests

    with requests.Session() as session:
        session.trust_env = trust_env
        for url in urls:
            method, body = request_for(url, iter(UPLOAD))
            with session.request(method, url, data=body, stream=True) as response:
                report(url, response.status_code, response.iter_content(None))


def with_httpx(urls, trust_env=True, package="httpx"):
    with import_module(package).Client(follow_redirects=True, trust_env=trust_env) as client:
        for url in urls:
            method, body = request_for(url, iter(UPLOAD))
            with client.stream(method, url, content=body) as response:
                report(url, response.status_code, response.iter_bytes())


async def with_async_httpx(urls):
    import httpx

    async with httpx.AsyncClient(follow_redirects=True, timeout=None) as client:
        for url in urls:
            method, body = request_for(url, upload())
            async with client.stream(method, url, content=body) as response:
                await report_async(url, response.status_code, response.aiter_bytes())


async def with_aiohttp(urls, trust_env=False):
    import aiohttp

    async with aiohttp.ClientSession(trust_env=trust_env) as session:
        for url in urls:
            method, body = request_for(url, upload())
            async with session.request(method, url, data=body) as response:
                await report_async(url, response.status, response.content.iter_any())


CLIENTS = {
    "urllib": with_urllib,
    "urllib3": with_urllib3,
    "requests": with_requests,
    "requests-ignoring-env": lambda urls: with_requests(urls, trust_env=False),
    "httpx": with_httpx,
    "httpx-ignoring-env": lambda urls: with_httpx(urls, trust_env=False),
    "httpx-async": lambda urls: asyncio.run(with_async_httpx(urls)),
    "httpx2": lambda urls: with_httpx(urls, package="httpx2"),
    "aiohttp": lambda urls: asyncio.run(with_aiohttp(urls)),
    "aiohttp-trusting-env": lambda urls: asyncio.run(with_aiohttp(urls, trust_env=True)),
}

CLIENTS[sys.argv[1]](sys.argv[2:])
