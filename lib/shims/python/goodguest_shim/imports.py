"""Patches a module when the program imports it, so that one it never uses costs nothing."""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType


class AfterImport:
    """A meta path finder that leaves the finding to the others."""

    def __init__(self, patches: dict[str, Callable[[ModuleType], None]]) -> None:
        self._patches = patches
        self._finding: set[str] = set()

    def install(self) -> None:
        sys.meta_path.insert(0, self)
        # A .pth file runs before sitecustomize does.
        for name in self._patches.keys() & sys.modules.keys():
            self._patch(sys.modules[name])

    def find_spec(self, name: str, path=None, target=None) -> ModuleSpec | None:
        # Another finder that delegates as this one does may call back here.
        if name not in self._patches or name in self._finding:
            return None
        self._finding.add(name)
        try:
            finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        finally:
            self._finding.discard(name)
        if spec and spec.loader:
            spec.loader = _LoadThen(spec.loader, self._patch)
        return spec

    def _patch(self, module: ModuleType) -> None:
        try:
            self._patches[module.__name__](module)
        except Exception as error:
            # Not an ImportError, which programs catch and pass over in silence.
            message = f"goodguest: cannot adapt this version of {module.__name__}"
            raise RuntimeError(f"{message}, so it may not be used.") from error


class _LoadThen:
    def __init__(self, loader, then: Callable[[ModuleType], None]) -> None:
        self._loader = loader
        self._then = then

    def __getattr__(self, name: str):
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._then(module)
