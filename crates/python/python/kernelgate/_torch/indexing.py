"""PyTorch's operators that only move elements by index, run on the flags of unwritten bytes as on the data.

That costs as much as the elements that move. To try several contents costs as much as the whole storage, which for a
cache of keys and values from `torch.empty` is seconds for each token.
"""

from typing import Any

import torch
from torch import Tensor

from .._triton.poison import flags_of
from .as_cuda import storage_of
from .dependence import OperatorCall, aten

GATHERS = {aten.index.Tensor, aten.index_select.default, aten.gather.default, aten.embedding.default}
SCATTERS = {aten.index_put_.default, aten.index_copy_.default, aten.scatter_.src, aten.scatter_.value}
SCATTERS |= {aten.index_fill_.int_Scalar, aten.masked_fill_.Scalar}
# What those call the values that they write.
VALUES = ["values", "source", "src", "value"]


def is_indexing(call: OperatorCall) -> bool:
    """Whether it only takes elements from its first argument, or only overwrites some there."""
    return call.operator in GATHERS or (call.operator in SCATTERS and not call.named.get("accumulate"))


def run(call: OperatorCall) -> Tensor | None:
    """Runs such a call, whose other arguments are written. Gives None if it takes flagged elements."""
    __tracebackhide__ = True
    if (flags := flags_as_tensor(call.args[0])) is None:
        return None
    result: Tensor = call.run()
    named = call.named | {call.parameters[0].name: flags}
    named |= {name: cleared(named[name], flags) for name in VALUES if name in named}
    args = [named.pop(it.name) for it in call.parameters[: len(call.args)]]
    moved = call.operator(*args, **named)
    return None if call.operator in GATHERS and moved.any() else result


def flags_as_tensor(tensor: Tensor) -> Tensor | None:
    """A view of its flags, with an integer for each element that is zero where that is written."""
    flags, size = flags_of(storage_of(tensor)), tensor.element_size()
    if flags is None or size > 8 or len(flags) % size != 0 or tensor.is_nested:
        return None
    integers = torch.from_numpy(flags.view(f"i{size}"))
    return integers.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def cleared(values: Any, flags: Tensor) -> Any:
    return flags.new_zeros(values.shape) if isinstance(values, Tensor) else 0
