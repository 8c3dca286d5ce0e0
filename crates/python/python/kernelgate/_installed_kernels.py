"""The Triton kernels of installed packages, on which a tuning record depends as it does on the project's own."""

import hashlib
import importlib
import importlib.util
import sys
from pathlib import Path

# PyTorch's builds for the CPU and for CUDA must agree on a digest, and kernelgate has no kernel of the user's.
LEFT_OUT = {"torch", "triton", "kernelgate", *sys.stdlib_module_names}


def describe(imported: list[str]) -> str:
    """A text that changes with Triton's version, and with each file of these top-level modules that has a kernel."""
    sources = (file.read_bytes() for name in imported if name not in LEFT_OUT for file in files_of(name))
    kernels = sorted(hashlib.sha256(it).hexdigest() for it in sources if b"@triton.jit" in it or b"@gluon.jit" in it)
    if (kernels or "triton" in imported) and importlib.util.find_spec("triton") is not None:
        # What follows the plus tells apart builds of one release.
        kernels.append(importlib.import_module("triton").__version__.partition("+")[0])
    return " ".join(kernels)


def files_of(module: str) -> list[Path]:
    try:
        spec = importlib.util.find_spec(module)
    except (ImportError, ValueError):
        return []
    if spec is None:
        return []
    files = [file for folder in spec.submodule_search_locations or [] for file in Path(folder).rglob("*.py")]
    return [file for file in files or [Path(spec.origin or "")] if file.suffix == ".py" and file.is_file()]
