"""The file through which the shim tells `goodguest run` of refusals and of browsers that are not covered."""

from __future__ import annotations

import os
from collections.abc import Callable

NOTES_VARIABLE = "_GOODGUEST_REFUSALS"
NOTES_FILE = os.environ.get(NOTES_VARIABLE)


def note_refusal(header: Callable[[str], str | None]) -> None:
    """Appends one line to NOTES_FILE if the response whose fields `header` reads is a refusal."""
    code, fix = header("goodguest-refusal"), header("goodguest-fix")
    if code:
        # The proxy's spelling of the URL has no secrets.
        _append({"code": code, "url": header("goodguest-refused-url") or "", **({"fix": fix} if fix else {})})


def note_outside_browser(address: str) -> None:
    if NOTES_FILE:
        _append({"code": "outside-browser", "url": address})


def _append(note: dict[str, str]) -> None:
    import contextlib
    import json

    # An agent may outlive the run that reads the file, and a lost note must not fail its request.
    with contextlib.suppress(OSError), open(NOTES_FILE, "ab", buffering=0, opener=_privately) as file:
        file.write(f"{json.dumps(note)}\n".encode())


def _privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
