"""pycurl and curl_cffi. The routing itself is loaded only with one of them."""

from __future__ import annotations

from functools import partial, wraps
from types import ModuleType

from .proxy import Proxy


def _route(proxy: Proxy, curl_class: type, error, performs: tuple[str, ...]):
    """Routes each transfer of `curl_class`. Returns a function that calls a method of a Curl's Handle."""
    from .libcurl import WITHHELD, Handle

    own = {name: getattr(curl_class, name) for name in ("setopt", "getinfo", "reset", "duphandle")}

    def handle_of(curl) -> Handle:
        if not hasattr(curl, "_goodguest"):
            curl._goodguest = Handle(proxy, error)
        return curl._goodguest

    def step(name: str, curl) -> None:
        getattr(handle_of(curl), name)(partial(own["setopt"], curl), partial(own["getinfo"], curl))

    def setopt(self, option, value):
        result = 0 if option in WITHHELD else own["setopt"](self, option, value)
        handle_of(self).options[option] = value
        return result

    def getinfo(self, option):
        return handle_of(self).restore(option, own["getinfo"](self, option))

    def reset(self):
        handle_of(self).options.clear()
        return own["reset"](self)

    def duphandle(self):
        copy = own["duphandle"](self)
        copy._goodguest = Handle(proxy, error, handle_of(self).options)
        return copy

    def routed(own_perform):
        def perform(self, *args, **kwargs):
            step("prepare", self)
            try:
                return own_perform(self, *args, **kwargs)
            finally:
                step("finish", self)

        return perform

    for method in (setopt, getinfo, reset, duphandle):
        setattr(curl_class, method.__name__, method)
    for name in performs:
        setattr(curl_class, name, routed(getattr(curl_class, name)))
    return step


def apply_to_pycurl(proxy: Proxy, pycurl: ModuleType) -> None:
    # pycurl's classes are written in C and cannot be changed, so subclasses take their place.
    class Curl(pycurl.Curl):
        def unsetopt(self, option):
            self.setopt(option, None)

        def setopt_string(self, option, value):
            self.setopt(option, value)

    step = _route(proxy, Curl, pycurl.error, ("perform", "perform_rb", "perform_rs"))

    class CurlMulti(pycurl.CurlMulti):
        def add_handle(self, curl):
            step("prepare", curl)
            super().add_handle(curl)

        def remove_handle(self, curl):
            super().remove_handle(curl)
            step("finish", curl)

    pycurl.Curl, pycurl.CurlMulti = Curl, CurlMulti


def apply_to_curl_cffi(proxy: Proxy, package: ModuleType) -> None:
    step = _route(proxy, package.Curl, lambda code, text: package.CurlError(text, code), ("perform",))
    own_add_handle = package.AsyncCurl.add_handle

    @wraps(own_add_handle)
    def add_handle(self, curl):
        step("prepare", curl)
        return own_add_handle(self, curl)

    package.AsyncCurl.add_handle = add_handle
