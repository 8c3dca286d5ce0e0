"""PyTorch under `--kernelgate-emulate`: tensors stay on the CPU, and what `torch.empty` gives is poisoned."""

import itertools
import threading
from typing import Any

import numpy as np
import pytest
import torch
from torch import Tensor
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack

from .._callers import place
from .._triton.direct import DirectGpu
from .._triton.poison import FLAGS, ORIGIN, Origin, poison_also
from .as_cuda import BUILT_IN, AsCuda, dispatches, storage_of, tensors_in
from .propagation import Propagation, charged, has_unwritten, origin_of

EMPTY = {torch.empty, torch.empty_like, torch.empty_strided, torch.empty_permuted}
EMPTY |= {Tensor.new_empty, Tensor.new_empty_strided}
RESIZES = {Tensor.resize_, Tensor.resize_as_}
# The tensors of a backward pass are not among its arguments.
BACKWARD = {Tensor.backward, torch.autograd.backward, torch.autograd.grad}
# These hand elements to Python as they are, with their poison.
EXPORTS = {Tensor.tolist, Tensor.numpy, Tensor.__array__}
ALLOCATIONS = itertools.count(1)


class Poisoning(AsCuda):
    """`AsCuda` for a project's own tests."""

    def __init__(self, gpu: DirectGpu) -> None:
        super().__init__()
        self.gpu = gpu
        self.handlers[Tensor.data_ptr] = self.data_ptr

    def data_ptr(self, tensor: Tensor) -> int:
        if (storage := storage_of(tensor)) is not None:
            self.gpu.addressed[storage] = tensor.element_size()
        return int(tensor.data_ptr())

    def patch(self, patches: pytest.MonkeyPatch) -> None:
        """A mode holds for one thread, so each new thread enters it too."""
        super().patch(patches)
        start = threading.Thread.start

        def start_within(thread: Any) -> None:
            run = thread.run

            def run_within() -> None:
                with self:
                    run()

            thread.run = run_within
            start(thread)

        patches.setattr(threading.Thread, "start", start_within)

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        __tracebackhide__ = True
        tensors = tensors_in([args, list((kwargs or {}).values())])
        is_flagged = any(getattr(storage_of(it), FLAGS, None) is not None for it in tensors)
        if function in EXPORTS and (origin := origin_of(storage_of(args[0]))).is_truth and has_unwritten(args[0]):
            what = f"what PyTorch's `{function.__name__}` gives depends on memory that nothing has written"
            raise charged(self.gpu, what, origin)
        # Seeing each operator is slow, so it is done only where it can matter.
        matters = is_flagged or function in BACKWARD or is_custom_operator(function)
        if matters and not any(isinstance(mode, Propagation) for mode in _get_current_dispatch_mode_stack()):
            with Propagation(self, self.gpu):
                return super().__torch_function__(function, types, args, kwargs)
        return super().__torch_function__(function, types, args, kwargs)

    def call(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        __tracebackhide__ = True
        size = storage.nbytes() if function in RESIZES and (storage := storage_of(args[0])) is not None else None
        result = super().call(function, args, kwargs)
        if size is not None or is_allocation(function, args, kwargs):
            poison_from(result, size or 0, function.__name__)
        return result


def is_allocation(function: Any, args: Any, kwargs: dict[str, Any]) -> bool:
    if function is Tensor.new:
        # It takes either sizes or data.
        return all(isinstance(it, int | torch.Size) for it in args[1:])
    return function in EMPTY and kwargs.get("out") is None


def is_custom_operator(function: Any) -> bool:
    if isinstance(function, torch._ops.OpOverloadPacket):
        return function._qualified_op_name.partition("::")[0] not in BUILT_IN
    return isinstance(function, torch._ops.OpOverload) and function.namespace not in BUILT_IN


def poison_from(tensor: Tensor, start: int, function: str) -> None:
    """Makes a tensor's storage unwritten from a byte on."""
    if (storage := storage_of(tensor)) is not None and storage.nbytes() > start and not dispatches(type(tensor)):
        flags = np.ones(storage.nbytes(), np.bool_)
        flags[:start] = False
        poison_also(storage, flags)
        setattr(storage, ORIGIN, Origin(f"`{function}`{place()}", next(ALLOCATIONS)))
