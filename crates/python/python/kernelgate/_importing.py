"""The pytest plugin that answers questions about the GPU while a file of ops is imported with none.

Modules of kernels often ask Triton or PyTorch as they are imported, as in `torch.cuda.get_device_capability()`. They are
told of the profile's GPU. Neither library is imported for this, so each is changed as it is loaded.
"""

import functools
import importlib.machinery
import re
import sys
from collections.abc import Generator
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from ._triton.direct import DirectGpu

DRIVERS = "triton.runtime.driver"
# `is_available` stays true to the machine, since the file's other tests may be skipped by it.
TORCH_QUERIES = ["current_device", "get_device_name", "get_device_capability", "get_device_properties"]
TORCH_QUERIES += ["mem_get_info", "is_bf16_supported"]
IMPORTS_KERNELGATE = re.compile(rb"^\s*(import|from)\s+kernelgate\b", re.MULTILINE)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    if not (isinstance(collector, pytest.Module) and IMPORTS_KERNELGATE.search(collector.path.read_bytes())):
        return (yield)
    with pytest.MonkeyPatch.context() as patches:
        fallback = Fallback(collector.path.parent, patches)
        for name in fallback.changes.keys() & sys.modules.keys():
            fallback.changes[name](sys.modules[name])
        sys.meta_path.insert(0, fallback)
        try:
            return (yield)
        finally:
            sys.meta_path.remove(fallback)
            if fallback.is_used:
                sys.modules[DRIVERS].driver.__init__()


class Fallback:
    """Gives Triton and PyTorch the emulator where they find no GPU. It is also the finder that sees them loaded."""

    def __init__(self, folder: Path, patches: pytest.MonkeyPatch) -> None:
        self.folder, self.patches, self.is_used = folder, patches, False
        self.changes = {DRIVERS: self.add_to_triton, "torch": self.add_to_torch}

    @functools.cached_property
    def gpu(self) -> "DirectGpu":
        from ._triton.direct import DirectGpu

        return DirectGpu(self.folder)

    def find_spec(self, name: str, path: Any, _target: Any = None) -> Any:
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path) if name in self.changes else None
        if spec is not None:
            execute = spec.loader.exec_module

            def execute_and_add(module: ModuleType) -> None:
                execute(module)
                self.changes[name](module)

            spec.loader.exec_module = execute_and_add
        return spec

    def add_to_torch(self, torch: Any) -> None:
        def answer(name: str, own: Any) -> Any:
            def ask(*args: Any, **kwargs: Any) -> Any:
                if torch.cuda.is_available():
                    return own(*args, **kwargs)
                from ._torch.cuda_api import queries

                return queries(self.gpu)[name]()

            return ask

        for name in TORCH_QUERIES:
            self.patches.setattr(torch.cuda, name, answer(name, getattr(torch.cuda, name)))

    def add_to_triton(self, drivers: Any) -> None:
        create = getattr(drivers, "_create_driver", None)

        def create_any() -> Any:
            from . import _native

            try:
                return create and create()
            except RuntimeError:
                _native.require_supported_triton(sys.modules["triton"].__version__)
            from ._triton.driver import Driver

            self.is_used = True
            return Driver(self.gpu)

        self.patches.setattr(drivers, "_create_driver", create_any, raising=False)
