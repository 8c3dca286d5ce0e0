"""PyTorch in a host step with no GPU: tensors whose data lies on the stand-in for CUDA.

Each is a tensor of the CPU whose storage gets device memory when its address is first asked for. From then on the
device's copy is the true one. Views, allocations, zeroing and dense copies need no more, so a plan can hold them.
Any other operator runs on the CPU, between a download and an upload. Bytes that nothing has written stay so
on both sides, and so do those that an operator computes from them.
"""

import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
import pytest
import torch
from torch import Tensor

from .. import _native
from .._callers import callers
from .._triton.cuda import CudaGpu
from .._triton.poison import Mask
from .._triton.pool import Block, Pool
from .as_cuda import AsCuda, CustomOperators, is_on_device, mark, storage_of
from .dependence import FILLS, Fill, OperatorCall, Output, touches_data

aten = torch.ops.aten
# On a storage: its device memory, and the lines that made it.
BLOCK, LINES = "_kernelgate_block", "_kernelgate_lines"
# Until it has device memory: the operator that made it, if none has written it since, or else its unwritten bytes.
FRESH, UNWRITTEN = "_kernelgate_fresh", "_kernelgate_unwritten"
# If an operator computed its unwritten bytes: what they would hold for each of `FILLS`, to try the next one on.
OUTCOMES = "_kernelgate_outcomes"
EMPTY = {aten.empty, aten.empty_like, aten.empty_strided, aten.empty_permuted, aten.new_empty, aten.new_empty_strided}
ZEROS = {aten.zeros, aten.zeros_like, aten.new_zeros}
RESIZES = {aten.resize_, aten.resize_as_}


class Memory(CustomOperators):
    """Keeps each storage's two copies in step."""

    def __init__(self, functions: AsCuda, gpu: CudaGpu, pool: Pool) -> None:
        super().__init__(functions)
        self.gpu, self.pool = gpu, pool

    def address(self, tensor: Tensor) -> int:
        """That of a tensor's first element on the device."""
        storage = storage_of(tensor)
        if storage.nbytes() == 0:
            return 0
        if not hasattr(storage, BLOCK):
            made_as, unwritten = getattr(storage, FRESH, None), getattr(storage, UNWRITTEN, None)
            if made_as is None:
                self.require_data("gives a kernel a tensor that PyTorch computed")
            block = self.pool.allocate(storage.nbytes(), getattr(storage, LINES, None))
            setattr(storage, BLOCK, block)
            _native.treat_as_result(block.address)
            if made_as in ZEROS:
                self.gpu.clear(block.address, storage.nbytes())
            elif made_as is None:
                self.upload(storage, slice(0, storage.nbytes()), unwritten)
        return int(getattr(storage, BLOCK).address + tensor.storage_offset() * tensor.element_size())

    def require_data(self, what: str) -> None:
        """A dry run has none, and PyTorch's own kernels would be missing from its plan."""
        if self.gpu.is_dry:
            _native.decline_recording(f"it {what}, and only a GPU has PyTorch's kernels")
            raise RuntimeError(f"a dry run cannot go on, as the step {what}")

    def built_in(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        family = operator.overloadpacket
        if family in EMPTY or family in ZEROS:
            result = operator(*args, **kwargs)
            if (storage := storage_of(result)) is not None:
                setattr(storage, FRESH, family)
                setattr(storage, LINES, callers())
            return result
        if family in RESIZES:
            return self.resize(operator, args, kwargs)
        if not touches_data(operator):
            return operator(*args, **kwargs)
        if (result := self.on_device(family, *args, **kwargs)) is not None:
            return result
        return self.on_cpu(OperatorCall(operator, args, kwargs))

    def on_cpu(self, call: OperatorCall) -> Any:
        name, changed = call.name, call.changed
        unwritten: dict[Any, Mask] = {}
        for tensor in call.tensors:
            if has_block(tensor):
                self.require_data(f"runs PyTorch's `{name}`")
                self.download(tensor)
                _native.note_cpu_operator(name)
            if not self.gpu.is_dry and (storage := storage_of(tensor)) is not None and tensor.numel() > 0:
                mask = unwritten_in(storage)
                if mask is not None and mask[extent(tensor)].any():
                    unwritten[storage] = mask
        is_read = bool(unwritten.keys() - map(storage_of, changed))
        for storage in map(storage_of, changed if unwritten else []):
            # What it does not write of these must stay unwritten.
            if storage is not None and (mask := unwritten_in(storage)) is not None:
                unwritten[storage] = mask
        result, outputs = call.run_on_unwritten(unwritten, fills_of) if unwritten else (call.run(), {})
        for storage, output in outputs.items():
            keep_outcomes(storage, output)
        masks = {storage: output.unwritten for storage, output in outputs.items()}
        if is_read and any(mask.any() for mask in masks.values()):
            place = "".join(f" at {file}:{line}" for file, line in callers()[:1])
            print(f"note: PyTorch's `{name}`{place} read unwritten memory, so its result is unwritten", file=sys.stderr)
        for storage, mask in masks.items():
            if not hasattr(storage, BLOCK):
                set_unwritten(storage, mask)
                setattr(storage, LINES, getattr(storage, LINES, None) or callers())
        for tensor in changed:
            storage = storage_of(tensor)
            if has_block(tensor):
                self.upload(storage, extent(tensor), masks.get(storage))
            elif storage is not None and tensor.numel() > 0:
                setattr(storage, FRESH, None)
        return result

    def resize(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """What a storage grows by is unwritten, and its device memory is then too small."""
        storage = storage_of(args[0])
        size = 0 if storage is None else storage.nbytes()
        result = operator(*args, **kwargs)
        if storage is None or storage.nbytes() == size:
            return result
        if size == 0 or (getattr(storage, FRESH, None) in EMPTY and not hasattr(storage, BLOCK)):
            setattr(storage, FRESH, aten.empty)
            return result
        if hasattr(storage, BLOCK):
            self.require_data("enlarges a tensor")
            self.gpu.download(storage.data_ptr(), getattr(storage, BLOCK).address, size)
        mask, grown = unwritten_in(storage), np.ones(storage.nbytes(), np.bool_)
        grown[:size] = False if mask is None else mask[:size]
        vars(storage).pop(BLOCK, None)
        set_unwritten(storage, grown)
        return result

    def on_device(self, family: Any, first: Any = None, second: Any = None, *_: Any, **options: Any) -> Tensor | None:
        """Runs an operator as a memset or a copy, if it is one."""
        if not (isinstance(first, Tensor) and is_dense(first) and is_on_device(first)):
            return None
        is_zero = family is aten.zero_ or (family is aten.fill_ and type(second) is int and second == 0)
        if is_zero and is_ready(first):
            self.gpu.clear(self.address(first), span(first))
            return first
        if family is aten.clone and has_block(first):
            first, second = self.built_in(aten.empty_like.default, [first], options), first
        elif family is not aten.copy_ or not (isinstance(second, Tensor) and is_ready(first) and is_ready(second)):
            return None
        if (first.dtype, first.shape) != (second.dtype, second.shape) or not has_same_order(first, second):
            return None
        self.gpu.copy(self.address(first), self.address(second), span(first))
        copy_outcomes(first, second)
        return first

    def upload(self, storage: Any, part: slice, unwritten: Mask | None) -> None:
        address = getattr(storage, BLOCK).address + part.start
        self.gpu.upload(address, storage.data_ptr() + part.start, part.stop - part.start)
        if unwritten is not None and unwritten[part].any():
            edges = np.flatnonzero(np.diff(unwritten[part], prepend=False, append=False))
            self.gpu.synchronise()
            _native.make_uninitialised(address, edges.reshape(-1, 2).tolist())

    def download(self, tensor: Tensor) -> None:
        self.gpu.download(tensor.data_ptr(), self.address(tensor), span(tensor))


class OnStandIn(AsCuda):
    """`AsCuda` for a host step. Enter its `memory` too."""

    def __init__(self, gpu: CudaGpu, pool: Pool) -> None:
        super().__init__()
        self.memory = Memory(self, gpu, pool)
        self.handlers[Tensor.data_ptr] = self.data_ptr
        for reader in [Tensor.tolist, Tensor.numpy, Tensor.__array__, Tensor.__repr__]:
            self.handlers[reader] = lambda it, *args, reader=reader, **kwargs: reader(
                exposed(self.to(it, "cpu")), *args, **kwargs
            )

    def patch(self, patches: pytest.MonkeyPatch) -> None:
        super().patch(patches)
        plain = Tensor.__reduce_ex__

        def pickled(tensor: Tensor, protocol: int) -> Any:
            """`pickle` and `torch.save` read the storage itself, with no operator."""
            with torch._C.DisableTorchFunction():
                if has_block(tensor):
                    self.memory.require_data("pickles a tensor")
                    self.memory.download(tensor)
            return plain(tensor, protocol)

        patches.setattr(Tensor, "__reduce_ex__", pickled)

    def data_ptr(self, tensor: Tensor) -> int:
        return self.memory.address(tensor) if is_on_device(tensor) else int(exposed(tensor).data_ptr())

    def copy(self, tensor: Tensor, *, on_device: bool) -> Tensor:
        # Unlike `clone`, this is never done within the device.
        return tensor.to(copy=True)

    def tensor(self, address: int, dtype: torch.dtype, shape: Any, strides: Any) -> Tensor:
        """A tensor over a buffer of the case. Its memory on the host costs nothing until an operator needs it."""
        tensor = torch.empty_strided(shape, strides, dtype=dtype, device="cpu")
        setattr(storage_of(tensor), BLOCK, Block(address))
        mark(tensor, on_device=True)
        return tensor


def refuse(what: str) -> NoReturn:
    raise RuntimeError(f"{what} needs a GPU: give the op needs_gpu=True")


def exposed(tensor: Tensor) -> Tensor:
    """Counts a tensor of the host as written, since code that PyTorch does not see is about to get its memory."""
    if (storage := storage_of(tensor)) is not None:
        set_unwritten(storage, None)
    return tensor


def unwritten_in(storage: Any) -> Mask | None:
    """The bytes that nothing has written, if there may be any. No work on them may be queued."""
    if hasattr(storage, BLOCK):
        flags = _native.uninitialised(getattr(storage, BLOCK).address, storage.nbytes())
        return None if flags is None else np.frombuffer(flags, np.bool_)
    if getattr(storage, FRESH, None) in EMPTY:
        return np.ones(storage.nbytes(), np.bool_)
    return getattr(storage, UNWRITTEN, None)


def set_unwritten(storage: Any, mask: Mask | None) -> None:
    """For a storage with no device memory."""
    setattr(storage, FRESH, None)
    setattr(storage, UNWRITTEN, mask if mask is not None and mask.any() else None)


def fills_of(storage: Any) -> Sequence[Fill]:
    outcomes = getattr(storage, OUTCOMES, None)
    return outcomes if outcomes and len(outcomes[0]) == storage.nbytes() else FILLS


def keep_outcomes(storage: Any, output: Output) -> None:
    """Bytes that are written now get the plain fills, in case they become unwritten again."""
    pairs = zip(output.outcomes, FILLS, strict=True) if output.unwritten.any() else []
    setattr(storage, OUTCOMES, [np.where(output.unwritten, outcome, np.uint8(fill)) for outcome, fill in pairs])


def copy_outcomes(target: Tensor, source: Tensor) -> None:
    """After a copy between two dense tensors on the device."""
    storage = storage_of(target)
    olds, news = fills_of(storage), fills_of(storage_of(source))
    if olds is not FILLS or news is not FILLS:
        outcomes = [np.full(storage.nbytes(), old, np.uint8) for old in olds]
        for outcome, new in zip(outcomes, news, strict=True):
            outcome[extent(target)] = new if isinstance(new, int) else new[extent(source)]
        setattr(storage, OUTCOMES, outcomes)


def has_block(tensor: Tensor) -> bool:
    return hasattr(storage_of(tensor), BLOCK) and tensor.numel() > 0


def is_ready(tensor: Tensor) -> bool:
    """Whether it is on the device, or can be put there with no upload."""
    return is_on_device(tensor) and (has_block(tensor) or getattr(storage_of(tensor), FRESH, None) is not None)


def span(tensor: Tensor) -> int:
    """The bytes from its first element to the end of its last."""
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return int((last + 1) * tensor.element_size())


def extent(tensor: Tensor) -> slice:
    """Its span, among the bytes of its storage."""
    start = tensor.storage_offset() * tensor.element_size()
    return slice(start, start + span(tensor))


def is_dense(tensor: Tensor) -> bool:
    if storage_of(tensor) is None or tensor.numel() == 0:
        return False
    return bool(tensor.permute(sorted(range(tensor.dim()), key=tensor.stride, reverse=True)).is_contiguous())


def has_same_order(one: Tensor, other: Tensor) -> bool:
    return all(size == 1 or a == b for size, a, b in zip(one.shape, one.stride(), other.stride(), strict=True))
