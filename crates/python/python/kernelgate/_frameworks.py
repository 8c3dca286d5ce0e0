"""Triton and PyTorch in a host step: which GPU and stream they use, and what a buffer is to them.

Each is set up only once the user's code has imported it, since importing either takes seconds.
"""

import contextlib
import functools
import importlib
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NoReturn

import pytest

from . import _dtypes, _native
from ._triton import failures
from ._triton.cuda import CudaGpu
from ._triton.pool import Pool
from ._uncounted import uncounted

#: Makes a tensor of an address, a type, a shape and strides.
MakeTensor = Callable[[int, Any, Any, Any], Any]

POOL = Pool()


class Frameworks(contextlib.ExitStack):
    """The frameworks during one call of a setup or a step. Leaving it undoes what `prepare` did to PyTorch."""

    def __init__(self, ordinal: int, stream: int) -> None:
        super().__init__()
        self.ordinal, self.stream = ordinal, stream
        self.has_torch = self.has_triton = False
        self.make_tensor: MakeTensor | None = None
        self.callback(failures.RAISED.clear)

    @functools.cached_property
    def gpu(self) -> CudaGpu:
        gpu = CudaGpu(self.ordinal, self.stream)
        self.enter_context(POOL.lending(gpu))
        return gpu

    def prepare(self) -> None:
        """Sets up what has been imported by now. A step may import more."""
        if not self.has_torch and "torch" in sys.modules:
            self.has_torch = True
            self.prepare_torch()
        if not self.has_triton and "triton" in sys.modules:
            self.has_triton = True
            self.prepare_triton()

    def tensor(self, address: int, dtype: _dtypes.DType, shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
        """A PyTorch tensor over a buffer. None without PyTorch, or on a GPU that this build of it cannot use."""
        self.prepare()
        if self.make_tensor is None:
            return None
        return self.make_tensor(address, getattr(sys.modules["torch"], dtype.long_name), shape, strides)

    def prepare_torch(self) -> None:
        from ._torch import cuda_api, on_gpu, on_stand_in

        if _native.stand_in() is not None:
            mode, patches = on_stand_in.OnStandIn(self.gpu, POOL), self.enter_context(pytest.MonkeyPatch.context())
            mode.patch(patches)
            cuda_api.patch(patches, self.gpu, on_stand_in.refuse)
            self.enter_context(mode.memory)
            self.enter_context(mode)
            self.make_tensor = mode.tensor
        elif on_gpu.has_cuda():
            self.enter_context(on_gpu.on_stream(self.ordinal, self.stream))
            self.make_tensor = on_gpu.tensor

    def prepare_triton(self) -> None:
        if not adapt_triton():
            return
        from ._triton import driver

        triton = sys.modules["triton"]
        if triton.knobs.runtime.interpret:
            raise RuntimeError("TRITON_INTERPRET is set, so no kernel would be compiled or checked: unset it")
        if self.make_tensor is not None and _native.stand_in() is None:
            # Beside PyTorch on a GPU, Triton's own driver runs. It builds a part of itself with a C compiler.
            _native.compiling(lambda: triton.runtime.driver.active)
            from ._torch.on_gpu import allocate

            driver.default_allocator(allocate)
        else:
            driver.use(self.gpu)
            driver.default_allocator(lambda size, _alignment, _stream: POOL.allocate(size))


@functools.cache
def adapt_triton() -> bool:
    """Changes Triton for good, for host steps. One that is not supported is refused when a kernel is first called."""
    triton, jit = sys.modules["triton"], importlib.import_module("triton.runtime.jit")
    try:
        _native.require_supported_triton(triton.__version__)
    except RuntimeError as error:
        why = str(error)

        def refuse(*_args: Any, **_kwargs: Any) -> NoReturn:
            raise RuntimeError(why)

        jit.JITFunction.run = failures.noting(refuse, ())
        return False
    from ._triton import autotune, driver

    keep_from_importing_torch(jit)
    driver.key_cache_by_file()
    autotune.let_engine_choose()
    jit.JITFunction.run = failures.noting(jit.JITFunction.run, autotune.UNFIT)
    names = importlib.import_module("triton._utils").type_canonicalisation_dict
    names.update({dtype.name: names[dtype.long_name] for dtype in _dtypes.ALL if dtype.long_name in names})
    for owner, name in [(jit.JITFunction, "_do_compile"), (triton.compiler.CompiledKernel, "_init_handles")]:
        setattr(owner, name, uncounted(getattr(owner, name)))
    return True


def keep_from_importing_torch(jit: Any) -> None:
    """Triton 3.6 imports PyTorch when it first types an argument, though it knows a tensor by its `data_ptr` too.

    That would take seconds in each process, and turn `gpu[…]` into tensors after a step's first call.
    """

    def find_spec(name: str, *_rest: Any) -> None:
        if name == "torch":
            raise ModuleNotFoundError(name=name)

    with pytest.MonkeyPatch.context() as patches:
        patches.setattr(sys, "meta_path", [SimpleNamespace(find_spec=find_spec), *sys.meta_path])
        jit.mangle_type(0)
