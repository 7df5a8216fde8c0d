"""Keeps behind the proxy a child that is given an environment of its own, as MCP servers are."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from functools import wraps
from types import ModuleType

from .notes import NOTES_FILE, NOTES_VARIABLE
from .proxy import BYPASS_VARIABLES, PROXY_VARIABLES, Proxy, first_set

PYTHON_SHIM = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
NODE_SHIM = os.path.join(os.path.dirname(PYTHON_SHIM), "node", "register.cjs")
WRAPPERS = os.path.join(os.path.dirname(PYTHON_SHIM), "shell")
CLOSED_PORTS_VARIABLE = "_GOODGUEST_CLOSED_PORTS"
# Where a shell looks for programs when there is no PATH.
DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
JAVA_PROXY = r"-Dhttp\.proxyHost=\S+( -Dhttps?\.proxy\w+=\S+){3} -Dhttp\.nonProxyHosts=\S*"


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
        if NOTES_FILE:
            environment[NOTES_VARIABLE] = NOTES_FILE
        if CLOSED_PORTS_VARIABLE in os.environ:
            environment[CLOSED_PORTS_VARIABLE] = os.environ[CLOSED_PORTS_VARIABLE]

    entries = environment["PYTHONPATH"].split(os.pathsep) if environment.get("PYTHONPATH") else []
    environment["PYTHONPATH"] = os.pathsep.join(dict.fromkeys([PYTHON_SHIM, *entries]))

    options = environment.get("NODE_OPTIONS", "")
    escaped = re.sub(r'["\\]', r"\\\g<0>", NODE_SHIM)
    if os.path.exists(NODE_SHIM) and escaped not in options:
        environment["NODE_OPTIONS"] = f'--require "{escaped}" {options}'.strip()
    options = environment.get("BUN_OPTIONS", "")
    if os.path.exists(NODE_SHIM) and escaped not in options:
        environment["BUN_OPTIONS"] = f'"--preload={escaped}" {options}'.strip()

    options = environment.get("JAVA_TOOL_OPTIONS", "")
    java_proxy = re.search(JAVA_PROXY, os.environ.get("JAVA_TOOL_OPTIONS", ""))
    if java_proxy and not re.search(JAVA_PROXY, options):
        environment["JAVA_TOOL_OPTIONS"] = f"{options} {java_proxy[0]}".strip()

    # A wrapper for a program that is not there would mislead a script that looks for one.
    folders = environment.get("PATH", DEFAULT_PATH).split(os.pathsep)
    wrappers = [
        os.path.join(WRAPPERS, name)
        for name in ("curl", "wget", "git")
        if any(os.path.exists(os.path.join(folder, name)) for folder in folders)
    ]
    if wrappers and os.path.exists(WRAPPERS):
        environment["PATH"] = os.pathsep.join(dict.fromkeys([*wrappers, *folders]))
    return environment
