"""Python runs this at start-up when its folder is on PYTHONPATH. It needs only the files beside it."""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec


def _install() -> None:
    try:
        import goodguest_shim

        goodguest_shim.install()
    except Exception as error:
        # Python would print an exception raised here, and then run the program all the same.
        os.write(2, f"goodguest: {error}. Stopping, so that no request goes around the proxy.\n".encode())
        os._exit(2)


def _run_hidden_sitecustomize() -> None:
    """Runs the sitecustomize that Python would have found without this one, and gives it our name."""
    folders = [os.path.realpath(entry) for entry in sys.path]
    here = os.path.realpath(os.path.dirname(__file__))
    later = [folder for folder in folders[folders.index(here) :] if folder != here]
    spec = PathFinder.find_spec(__name__, later)
    if spec and spec.loader:
        sys.modules[__name__] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


_install()
_run_hidden_sitecustomize()
