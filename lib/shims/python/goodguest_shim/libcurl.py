"""Routes the transfers of a libcurl handle, for the packages that bind libcurl.

libcurl asks for a tunnel whenever it sees https://. So, like the wrapper for curl, this respells the URL with
http:// and tells the proxy to use TLS. The program is shown the real URLs and cookies.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from urllib.parse import urlsplit

from .notes import NOTES_FILE, note_refusal
from .proxy import Proxy
from .tls_settings import CLIENT_CERTIFICATE, PIN, explain, unmet_setting

# libcurl's own numbers, which never change.
URL, PROXY, NOPROXY, PRE_PROXY, PROXYHEADER, HTTPPROXYTUNNEL = 10002, 10004, 10177, 10262, 10228, 61
PROXYTYPE, HEADERDATA, HEADERFUNCTION, FOLLOWLOCATION, AUTOREFERER = 101, 10029, 20079, 52, 58
HTTP_VERSION, VERIFYPEER, CAINFO, CAPATH, CAINFO_BLOB = 84, 64, 10065, 10097, 40309
COOKIEFILE, COOKIEJAR, COOKIELIST, SHARE, DEFAULT_PROTOCOL = 10031, 10082, 10135, 10100, 10238
UNIX_SOCKETS = (10231, 10264)
INFO_EFFECTIVE_URL, INFO_REDIRECT_URL, INFO_COOKIELIST = 0x100001, 0x10001F, 0x40001C
HTTP_1_1, COULDNT_CONNECT, SSL_CONNECT_ERROR = 2, 7, 35

UNMET = {
    10025: CLIENT_CERTIFICATE,  # SSLCERT
    40291: CLIENT_CERTIFICATE,  # SSLCERT_BLOB
    10230: PIN,  # PINNEDPUBLICKEY
    10170: PIN,  # ISSUERCERT
    40295: PIN,  # ISSUERCERT_BLOB
    10169: "CRLFILE",
    232: "SSL_VERIFYSTATUS",
    10203: "RESOLVE",
    10243: "CONNECT_TO",
}

# The shim sets these anew for each transfer. They choose the route, or read the response's head.
WITHHELD = {PROXY, NOPROXY, PRE_PROXY, PROXYHEADER, HTTPPROXYTUNNEL, PROXYTYPE, HEADERDATA, HEADERFUNCTION}
# PROXYPORT, PROXYUSERPWD, PROXYUSERNAME and PROXYPASSWORD.
WITHHELD |= {59, 10006, 10175, 10176}

# A redirect from a direct host to one that the proxy judges fails, with this in its error.
NO_WAY_OUT = "goodguest://a-redirect-may-not-leave-NO_PROXY"

# libcurl keeps and sends no Secure cookie for an http URL. The proxy takes one with this mark in its place.
MASK = "~secure~"


class Handle:
    """What a program has set on one libcurl handle, and what its last transfer learnt."""

    def __init__(self, proxy: Proxy, error: Callable[[int, str], Exception], options=()) -> None:
        self._proxy = proxy
        self._error = error
        self.options = dict(options)
        self._url = self._location = None
        self._fields: dict[str, str] = {}

    def prepare(self, setopt, getinfo) -> None:
        """Sets the route for the transfer that is about to start. The functions are the binding's own."""
        options = self.options
        url = os.fsdecode(options.get(URL) or "")
        whole = url if "://" in url else f"{os.fsdecode(options.get(DEFAULT_PROTOCOL) or 'http')}://{url}"
        try:
            parts = urlsplit(whole)
            host, port = parts.hostname or "", parts.port or (443 if parts.scheme in ("https", "wss") else 80)
        except ValueError as error:
            raise self._error(3, f"URL rejected: {error}") from None
        is_local = any(map(options.get, UNIX_SOCKETS))
        is_direct = is_local or self._proxy.is_direct(host, port)
        is_forwarded = not is_direct and parts.scheme in ("http", "https")
        self._url, self._location, self._fields = whole if is_forwarded else None, None, {}

        setopt(HEADERFUNCTION, self._read_header)
        setopt(PROXY, "" if is_local else NO_WAY_OUT if is_direct else self._proxy.url)
        # Empty for what goes to the proxy, so that no redirect leaves it with a respelled URL.
        setopt(NOPROXY, ",".join([host, *self._proxy.bypass_entries]) if is_direct else "")
        uses_cookies = bool(options.keys() & {COOKIEFILE, COOKIEJAR, COOKIELIST, SHARE})
        if uses_cookies:
            setopt(COOKIELIST, "RELOAD")
            _convert_cookies(setopt, getinfo, _masked if is_forwarded else _unmasked)
        if not is_forwarded:
            setopt(PROXYHEADER, [])
            setopt(URL, url)
            return

        is_secure, follows = parts.scheme == "https", options.get(FOLLOWLOCATION)
        if setting := (is_secure or follows) and self._unmet_setting():
            raise self._error(SSL_CONNECT_ERROR, explain(setting, host))
        if not self._proxy.is_goodguest():
            cause = f"no goodguest proxy answers at {self._proxy.host}:{self._proxy.port}"
            raise self._error(COULDNT_CONNECT, f"goodguest: {cause}, so nothing was sent.")
        asked = ["http-locations" if follows else "https-locations"]
        asked += ["cookies"] * uses_cookies + ["referer"] * bool(options.get(AUTOREFERER))
        headers = [f"Goodguest-Shim: {', '.join(asked)}"]
        if is_secure:
            # The proxy could read an unusual spelling of the host otherwise than libcurl does.
            is_plain = re.fullmatch(r"[a-z0-9.-]+", host)
            headers.append(f"Goodguest-Tls: only={host}:{port}" if is_plain else "Goodguest-Tls: required")
            url = re.sub(r"(?i)^\s*https(://[^/?#]*?)(?::443)?(?=[/?#]|$)", r"http\1", whole)
        # Left as https, a URL for port 80 is refused. Respelled, it would mean port 443.
        setopt(URL, whole if is_secure and port == 80 else url)
        setopt(PROXYHEADER, [header.encode() for header in headers])
        setopt(HTTP_VERSION, HTTP_1_1)

    def finish(self, setopt, getinfo) -> None:
        """Leaves the real cookies in the handle, which may write them to a jar when it closes."""
        if COOKIEJAR in self.options or SHARE in self.options:
            _convert_cookies(setopt, getinfo, _unmasked)

    def restore(self, info: int, value):
        """The answer of `getinfo`, as it would be with no proxy."""
        if isinstance(value, list):
            return [_in_kind(_unmasked, line) for line in value]
        real = {INFO_EFFECTIVE_URL: self._url, INFO_REDIRECT_URL: self._location}.get(info)
        return _in_kind(lambda _: real, value) if real and value else value

    def _unmet_setting(self) -> str | None:
        get = self.options.get
        setting = next((name for option, name in UNMET.items() if get(option)), None)
        if setting or not get(VERIFYPEER, True):
            return setting
        return unmet_setting(None, get(CAINFO), get(CAPATH), get(CAINFO_BLOB))

    def _read_header(self, line: bytes) -> int:
        if self._url:
            name, _, value = line.decode("latin-1").partition(":")
            if name.startswith("HTTP/"):
                self._url, self._location, self._fields = self._location or self._url, None, {}
            elif name.lower() == "set-cookie" and f"={MASK}" in value:
                return len(line)
            elif not name.strip():
                self._location = self._fields.get("goodguest-location")
                if NOTES_FILE:
                    note_refusal(self._fields.get)
            self._fields[name.lower()] = value.strip()
        if read := self.options.get(HEADERFUNCTION):
            written = read(line)
            return len(line) if written is None else written
        if file := self.options.get(HEADERDATA):
            file.write(line)
        return len(line)


def _convert_cookies(setopt, getinfo, convert: Callable[[str], str]) -> None:
    lines = getinfo(INFO_COOKIELIST)
    converted = [_in_kind(convert, line) for line in lines]
    if converted != lines:
        for line in ["ALL", *converted]:
            setopt(COOKIELIST, line)


def _masked(line: str) -> str:
    """A line of a cookie jar ends with its Secure flag, expiry, name and value."""
    masked = re.sub(r"\tTRUE(\t\d+\t[^\t]*\t)(?=[^\t]*$)", rf"\tFALSE\1{MASK}", line)
    return re.sub(rf"\t(?=__[^\t]*\t{MASK})", "\t~", masked)


def _unmasked(line: str) -> str:
    return re.sub(rf"\tFALSE(\t\d+\t)(?:~(?=__))?([^\t]*\t){MASK}", r"\tTRUE\1\2", line)


def _in_kind(convert: Callable[[str], str], text):
    """One binding gives str, and the other bytes."""
    if isinstance(text, bytes):
        return convert(text.decode("latin-1")).encode("latin-1")
    return convert(text) if isinstance(text, str) else text
