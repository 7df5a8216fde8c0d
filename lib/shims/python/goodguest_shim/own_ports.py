"""The ports of the agent's own browsers and drivers, kept as the Node shim's own-ports.cts describes."""

from __future__ import annotations

import os

IS_POSIX = os.name == "posix"
FOLDER = (
    f"/tmp/goodguest-ports-{os.getuid()}"
    if IS_POSIX
    else os.path.join(os.environ.get("TEMP", ""), "goodguest-ports")
)


class OwnPorts:
    def __init__(self, proxy_port: int) -> None:
        self._prefix = f"{proxy_port}-"
        # Selenium asks its driver to shut down once more, after that has ended.
        self.last_driver: int | None = None

    def has(self, host: str, port: int) -> bool:
        if host not in ("127.0.0.1", "::1", "localhost"):
            return False
        if port == self.last_driver:
            return True
        try:
            names = os.listdir(FOLDER) if _is_private() else []
        except OSError:
            return False
        return any(name.startswith(self._prefix) and _port_in(name) == port for name in names)

    def add(self, pid: int, port: int) -> None:
        import contextlib

        with contextlib.suppress(OSError):
            os.makedirs(FOLDER, 0o700, exist_ok=True)
            if _is_private():
                with open(os.path.join(FOLDER, f"{self._prefix}{pid}-{port}"), "x") as file:
                    file.write(str(port))


def _is_private() -> bool:
    return not IS_POSIX or os.lstat(FOLDER).st_uid == os.getuid()


def _port_in(name: str) -> int | None:
    try:
        if IS_POSIX:
            # This fails if the process has ended.
            os.kill(int(name.split("-")[1]), 0)
        with open(os.path.join(FOLDER, name)) as file:
            return int(file.readline())
    except (OSError, ValueError):
        return None
