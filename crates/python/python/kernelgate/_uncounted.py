"""Work whose time does not count against the limit of a step or a reference.

Compiling and importing can take minutes on a cold or busy machine, and that says nothing of the kernel.
"""

import importlib.machinery
from collections.abc import Callable
from typing import Any

from . import _native


def uncounted(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same function, with the clock stopped while it runs."""
    return lambda *args, **kwargs: _native.compiling(lambda: function(*args, **kwargs))


def stop_counting_imports() -> None:
    """From now on, in this process."""
    source, extension = importlib.machinery.SourceFileLoader, importlib.machinery.ExtensionFileLoader
    for loader, name in [(source, "exec_module"), (extension, "create_module"), (extension, "exec_module")]:
        setattr(loader, name, uncounted(getattr(loader, name)))
