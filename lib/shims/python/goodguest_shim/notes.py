"""`goodguest run --proxy` cannot see what a running proxy refuses, so the shim tells it through a file."""

from __future__ import annotations

import os
from collections.abc import Callable

NOTES_VARIABLE = "_GOODGUEST_REFUSALS"
NOTES_FILE = os.environ.get(NOTES_VARIABLE)


def note_refusal(header: Callable[[str], str | None]) -> None:
    """Appends one line to NOTES_FILE if the response whose fields `header` reads is a refusal."""
    code, fix = header("goodguest-refusal"), header("goodguest-fix")
    if not code:
        return
    import contextlib
    import json

    # The proxy's spelling of the URL has no secrets.
    url = header("goodguest-refused-url") or ""
    line = json.dumps({"code": code, "url": url, **({"fix": fix} if fix else {})})
    # An agent may outlive the run that reads the file, and a lost note must not fail its request.
    with contextlib.suppress(OSError), open(NOTES_FILE, "ab", buffering=0, opener=_privately) as file:
        file.write(f"{line}\n".encode())


def _privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
