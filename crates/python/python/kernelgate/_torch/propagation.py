"""Under `--kernelgate-emulate`: what one of PyTorch's operators computes from unwritten memory is unwritten too.

Such a result keeps what it would be for each of the contents that were tried, and the next operator is tried on those.
So `torch.nan_to_num(unwritten) * 0` is written, though `unwritten * 0` is not.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._callers import place
from .._triton.direct import DirectGpu
from .._triton.poison import FLAGS, ORIGIN, Mask, Origin, flags_of, poison, unwritten
from . import indexing
from .as_cuda import AsCuda, CustomOperators, dispatches, mark_like, storage_of, tensors_in
from .dependence import FILLS, Fill, OperatorCall, Output, UnwrittenError, aten, touches_data

# These lists only save time, since any other operator is tried on what it is given.
# These set every element of their first argument, and read none.
OVERWRITING = {aten.copy_, aten.fill_, aten.zero_, aten.normal_, aten.uniform_, aten.random_, aten.bernoulli_}
# These read only its shape.
LIKE = {getattr(aten, f"{name}_like") for name in ["empty", "zeros", "ones", "full", "rand", "randn", "randint"]}
LIKE |= {getattr(aten, f"new_{name}") for name in ["empty", "empty_strided", "zeros", "ones", "full"]}


class Propagation(CustomOperators):
    """Keeps the flags of unwritten bytes true. It sees each operator, those of a backward pass included."""

    def __init__(self, functions: AsCuda, gpu: DirectGpu) -> None:
        super().__init__(functions)
        self.gpu = gpu

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        __tracebackhide__ = True
        # The operators that such a subclass calls come here in their turn.
        if any(map(dispatches, types)):
            return NotImplemented
        return super().__torch_dispatch__(operator, types, args, kwargs)

    def built_in(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        __tracebackhide__ = True
        result = self.run(operator, args, kwargs)
        # No function mode sees how a gradient is made, and one of the host's would pass for the device's.
        if inputs := list(tensors_in(args)):
            mark_like(inputs, result)
        return result

    def run(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        __tracebackhide__ = True
        # Those of other namespaces, such as collectives, cannot be run twice.
        if operator.namespace != "aten" or not touches_data(operator) or operator.overloadpacket in LIKE:
            return operator(*args, **kwargs)
        call = OperatorCall(operator, args, kwargs)
        written = [it for it in call.parameters if it.is_out]
        written += call.parameters[:1] if operator.overloadpacket in OVERWRITING else []
        names = {it.name for it in written}
        read = call.given_to([it for it in call.parameters if it.name not in names])
        is_simple = indexing.is_indexing(call) and not any(map(has_unwritten, read[1:]))
        if is_simple and (result := indexing.run(call)) is not None:
            return result
        if sources := [tensor for tensor in read if has_unwritten(tensor)]:
            return self.run_on_unwritten(call, sources)
        result = call.run()
        for tensor in call.given_to(written):
            clear_flags(tensor)
        return result

    def run_on_unwritten(self, call: OperatorCall, sources: list[Tensor]) -> Any:
        __tracebackhide__ = True
        storages = map(storage_of, [*sources, *call.changed])
        flags = {it: mask for it in storages if (mask := unwritten(it)) is not None}
        origin = origin_read_by(call.name, sources[0])
        outputs: dict[Any, Output] = {}
        try:
            result, outputs = call.run_on_unwritten(flags, fills_of)
        except UnwrittenError as error:
            raise charged(self.gpu, str(error), origin) from error.__cause__
        finally:
            for storage in flags.keys() - outputs.keys():
                poison(storage, flags_of(storage))
        compares = any(it.dtype != torch.bool or origin_of(storage_of(it)).is_truth for it in sources)
        for tensor in [*call.changed, *tensors_in(result)]:
            if (output := outputs.get(storage := storage_of(tensor))) is None:
                continue
            poison(storage, output.unwritten)
            if flags_of(storage) is not None:
                is_truth = compares and tensor.dtype == torch.bool
                outcomes = tuple(output.outcomes)
                setattr(storage, ORIGIN, dataclasses.replace(origin, outcomes=outcomes, is_truth=is_truth))
        return result


def charged(gpu: DirectGpu, what: str, origin: Origin) -> Exception:
    """The error for a use of unwritten memory, which fails the test even if that catches it."""
    lines = [what, place().strip(), f"that memory comes from {origin.allocation}", origin.first_read]
    gpu.faults.append(UnwrittenError("\n  ".join(filter(None, lines))))
    return gpu.faults[-1]


def origin_of(storage: Any) -> Origin:
    return getattr(storage, ORIGIN, Origin("a kernel's scratch"))


def origin_read_by(operator: str, tensor: Tensor) -> Origin:
    storage = storage_of(tensor)
    origin, flags = origin_of(storage), flags_of(storage)
    if origin.first_read or flags is None or tensor.is_nested:
        return origin
    elements = np.asarray(part_of(flags, tensor).any(axis=-1))
    first = [int(it) for it in np.unravel_index(np.argmax(elements), elements.shape)]
    what = f"{elements.sum()} of {elements.size} elements unwritten, the first at {first}"
    return dataclasses.replace(origin, first_read=f"PyTorch's `{operator}`{place()} read it with {what}")


def fills_of(storage: Any) -> Sequence[Fill]:
    """The contents to try in a storage's unwritten bytes. Random ones show where two such elements cancel out."""
    origin, size = origin_of(storage), storage.nbytes()
    if origin.outcomes and len(origin.outcomes[0]) == size:
        return origin.outcomes
    return [*FILLS, np.frombuffer(np.random.default_rng(origin.seed).bytes(size), np.uint8)]


def has_unwritten(tensor: Tensor) -> bool:
    """Whether any of its own elements is. Only then is the rest of its storage looked at."""
    storage = storage_of(tensor)
    return all((flags := find(storage)) is not None and part_of(flags, tensor).any() for find in (flags_of, unwritten))


def clear_flags(tensor: Tensor) -> None:
    """After a write to each of its elements, which may have given some the very value of the poison."""
    storage = storage_of(tensor)
    if (flags := flags_of(storage)) is None:
        return
    if tensor.is_contiguous() and tensor.nbytes == len(flags):
        setattr(storage, FLAGS, None)
    else:
        part_of(flags, tensor)[...] = False


def part_of(flags: Mask, tensor: Tensor) -> Mask:
    """The tensor's view of its storage's flags, with a last axis for the bytes of an element."""
    if tensor.is_nested:
        return flags
    if tensor.numel() == 0:
        return flags[:0]
    size = tensor.element_size()
    strides = [*(stride * size for stride in tensor.stride()), 1]
    return np.ndarray([*tensor.shape, size], np.bool_, flags.data, tensor.storage_offset() * size, strides)
