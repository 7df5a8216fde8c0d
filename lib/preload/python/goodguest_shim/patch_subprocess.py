"""Keeps behind the proxy a child that is given an environment of its own, as MCP servers are."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from functools import wraps
from types import ModuleType

from .proxy import BYPASS_VARIABLES, PROXY_VARIABLES, Proxy, first_set

PYTHON_SHIM = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
NODE_SHIM = os.path.join(os.path.dirname(PYTHON_SHIM), "node", "register.cjs")


def apply(proxy: Proxy, subprocess: ModuleType) -> None:
    start = subprocess.Popen.__init__

    @wraps(start)
    def init(self, *args, **kwargs):
        if kwargs.get("env") is not None:
            kwargs["env"] = _behind(proxy, kwargs["env"])
        start(self, *args, **kwargs)

    subprocess.Popen.__init__ = init


def _behind(proxy: Proxy, given: Mapping) -> dict[str, str]:
    environment = {os.fsdecode(name): os.fsdecode(value) for name, value in given.items()}
    if not first_set(environment, PROXY_VARIABLES):
        bypass_list = first_set(environment, BYPASS_VARIABLES) or proxy.bypass_list
        environment.update(dict.fromkeys(PROXY_VARIABLES, proxy.url))
        environment.update(dict.fromkeys(BYPASS_VARIABLES, bypass_list))

    entries = environment["PYTHONPATH"].split(os.pathsep) if environment.get("PYTHONPATH") else []
    environment["PYTHONPATH"] = os.pathsep.join(dict.fromkeys([PYTHON_SHIM, *entries]))

    options = environment.get("NODE_OPTIONS", "")
    escaped = re.sub(r'["\\]', r"\\\g<0>", NODE_SHIM)
    if os.path.exists(NODE_SHIM) and escaped not in options:
        environment["NODE_OPTIONS"] = f'--require "{escaped}" {options}'.strip()
    return environment
