"""Keeps behind the proxy a browser, and a child with an environment of its own, as MCP servers have."""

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
LAUNCHER = os.path.join(os.path.dirname(NODE_SHIM), "browser", "launcher.cjs")
WRAPPERS = os.path.join(os.path.dirname(PYTHON_SHIM), "shell")
CLOSED_PORTS_VARIABLE = "_GOODGUEST_CLOSED_PORTS"
NODE_VARIABLE = "_GOODGUEST_NODE"
LAUNCHED_VARIABLE = "_GOODGUEST_LAUNCHED"
BROWSER_OR_DRIVER = (
    r"(?i)(((google[ -])?chrom(e|ium)|msedge|microsoft[ -]edge|brave)"
    r"([ -](browser|stable|beta|dev|unstable|canary|for testing|headless-shell))?"
    r"|.*(chrome|msedge)driver)(\.exe)?"
)
# Where a shell looks for programs when there is no PATH.
DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
JAVA_PROXY = r"-Dhttp\.proxyHost=\S+( -Dhttps?\.proxy\w+=\S+){3} -Dhttp\.nonProxyHosts=\S*"


def apply(proxy: Proxy, subprocess: ModuleType) -> None:
    start = subprocess.Popen.__init__

    @wraps(start)
    def init(self, args, *more, **kwargs):
        if kwargs.get("env") is not None:
            kwargs["env"] = _behind(proxy, kwargs["env"])
        if not isinstance(args, (str, bytes, os.PathLike, list, tuple)):
            args = list(args)
        command = _through_launcher(args, kwargs)
        if not command:
            return start(self, args, *more, **kwargs)
        if not kwargs.get("shell"):
            kwargs.pop("executable", None)
        start(self, command, *more, **kwargs)
        self.args = args
        # The launcher does this too, but the agent may ask for the port before that has started.
        if found := re.search(r"--(remote-debugging-)?port=([1-9][0-9]*)", " ".join(command)):
            proxy.own_ports.add(self.pid, int(found[2]))
            if not found[1]:
                proxy.own_ports.last_driver = int(found[2])
        return None

    subprocess.Popen.__init__ = init


def _through_launcher(args, options: Mapping) -> list[str] | None:
    """The command that has the Node shim's launcher start this program, if it is Chromium or its driver."""
    words = [os.fsdecode(word) for word in (args if isinstance(args, (list, tuple)) else [args])]
    environment = options.get("env") or os.environ
    if not words or LAUNCHED_VARIABLE in environment or LAUNCHER in words:
        return None
    if options.get("shell"):
        first = re.match(r"""\s*(?:(["'])(.*?)\1|(\S*))""", words[0])
        if os.name != "posix" or not _is_browser(first[2] or first[3] or "", []):
            return None
        import shlex

        return [f"{shlex.join(_launcher())} {words[0]}", *words[1:]]

    program = os.fsdecode(options.get("executable") or words[0])
    if not _is_browser(program, words):
        return None
    import shutil

    # A missing program must fail to start, as it does direct.
    place = os.path.join(os.fsdecode(options.get("cwd") or ""), program) if os.sep in program else program
    return [*_launcher(), program, *words[1:]] if shutil.which(place, path=environment.get("PATH")) else None


def _is_browser(program: str, args: list[str]) -> bool:
    """Firefox takes --remote-debugging-port too, but no --user-data-dir."""
    flags = {arg.partition("=")[0] for arg in args}
    name = os.path.basename(program)
    return (
        "--remote-debugging-pipe" in flags
        or {"--remote-debugging-port", "--user-data-dir"} <= flags
        or re.fullmatch(BROWSER_OR_DRIVER, name) is not None
    )


def _launcher() -> list[str]:
    import shutil

    node = shutil.which(os.environ.get(NODE_VARIABLE, "node")) or shutil.which("node")
    if not node:
        raise OSError("goodguest: Node is needed to keep a browser behind the proxy, and is not on PATH.")
    return [node, LAUNCHER]


def _behind(proxy: Proxy, given: Mapping) -> dict[str, str]:
    environment = {os.fsdecode(name): os.fsdecode(value) for name, value in given.items()}
    if not first_set(environment, PROXY_VARIABLES):
        bypass_list = first_set(environment, BYPASS_VARIABLES) or proxy.bypass_list
        environment.update(dict.fromkeys(PROXY_VARIABLES, proxy.url))
        environment.update(dict.fromkeys(BYPASS_VARIABLES, bypass_list))
        if NOTES_FILE:
            environment[NOTES_VARIABLE] = NOTES_FILE
        for name in {CLOSED_PORTS_VARIABLE, NODE_VARIABLE} & os.environ.keys():
            environment[name] = os.environ[name]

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
