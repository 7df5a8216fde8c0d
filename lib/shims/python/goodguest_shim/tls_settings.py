"""The proxy makes the TLS connection, so a client's own certificate or pin would count for nothing."""

from __future__ import annotations

import os
import re
from base64 import b64encode
from functools import cache, wraps
from types import ModuleType

CLIENT_CERTIFICATE = "a client certificate"
PIN = "a certificate pin"
PRIVATE_CA = "a private CA that is not in NODE_EXTRA_CA_CERTS"

# Fewer authorities than this are a pin. A bundle of the public ones has over a hundred.
BUNDLE_SIZE = 10
# These say what the whole machine trusts, though libraries pass them on as a request's own setting.
MACHINE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


def explain(setting: str, host: str) -> str:
    cause = f"the proxy makes the TLS connection, and cannot use {setting}"
    return f"goodguest: {cause}. To keep it, pass --direct {host} to goodguest run."


def watch_contexts(_proxy, ssl: ModuleType) -> None:
    """An SSLContext does not show what was loaded into it, so each keeps a list."""

    def note(name: str, describe) -> None:
        load = getattr(ssl.SSLContext, name)

        @wraps(load)
        def method(self, *args, **kwargs):
            load(self, *args, **kwargs)
            vars(self).setdefault("_goodguest_loaded", []).append(describe(*args, **kwargs))

        setattr(ssl.SSLContext, name, method)

    note("load_cert_chain", lambda *_, **__: CLIENT_CERTIFICATE)
    note("load_verify_locations", lambda cafile=None, capath=None, cadata=None: (cafile, capath, cadata))
    note("set_default_verify_paths", lambda: (None, "default", None))


def unmet_setting(context=None, cafile=None, capath=None, cadata=None) -> str | None:
    """What the proxy cannot do of an SSLContext, and of the authorities that a library would add to it."""
    # The package truststore keeps the real context inside its own.
    context = getattr(context, "_ctx", context)
    loaded = [*getattr(context, "_goodguest_loaded", ()), (cafile, capath, cadata)]
    if CLIENT_CERTIFICATE in loaded:
        return CLIENT_CERTIFICATE
    if not getattr(context, "verify_mode", True) or any(folder for _, folder, _ in loaded):
        return None
    own = set().union(*(_in_file(file) | _in_text(data) for file, _, data in loaded))
    if not 0 < len(own) < BUNDLE_SIZE or own in (
        _in_file(os.environ.get(name)) for name in MACHINE_VARIABLES
    ):
        return None
    # The operator has given these authorities to the proxy.
    return None if own & _in_file(os.environ.get("NODE_EXTRA_CA_CERTS")) else PRIVATE_CA


@cache
def _in_file(path) -> frozenset[bytes]:
    try:
        with open(path or "", "rb") as file:
            return _in_text(file.read())
    except OSError:
        return frozenset()


def _in_text(data: str | bytes | None) -> frozenset[bytes]:
    """The certificates in PEM text, or the one in DER bytes."""
    if not data:
        return frozenset()
    data = data.encode() if isinstance(data, str) else bytes(data)
    found = re.findall(rb"BEGINCERTIFICATE-----([^-]+)", b"".join(data.split()))
    return frozenset(found or [b64encode(data)])
