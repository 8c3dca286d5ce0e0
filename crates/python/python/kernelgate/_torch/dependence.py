"""Which results of one of PyTorch's operators depend on memory that nothing has written.

To read such memory is no fault, as where padding is sliced off later. So the operator runs once for each of several
values in its place, and what differs between the runs is unwritten in its turn.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .._triton.poison import Mask, bytes_of, whole_pieces
from .as_cuda import storage_of, tensors_in

# In every type these bytes make zero, a large number, a negative one, and NaN or -1. The last is the emulator's own.
FILLS = [0x00, 0x7B, 0xFB, 0xFF]
# By a float's size, the units in the last place by which a result may move and not depend on them. One large number
# makes the CPU's `sin` take another method for the rest of its vector too.
ROUNDING = {1: 0, 2: 1, 4: 8, 8: 8}

aten = torch.ops.aten
# Like views, these touch no data.
RESHAPES = {aten._unsafe_view, aten.is_same_size, aten._has_compatible_shallow_copy_type}


class UnwrittenError(Exception):
    """A number or a shape that PyTorch gives to Python depends on unwritten memory."""


#: What is tried in place of a storage's unwritten bytes: one byte for them all, or as many as the storage has.
Fill = int | NDArray[np.uint8]


@dataclass
class Output:
    """A storage that an operator wrote."""

    unwritten: Mask
    #: What it held after each run.
    outcomes: list[NDArray[np.uint8]]


def touches_data(operator: Any) -> bool:
    return not (operator.is_view or operator.overloadpacket in RESHAPES or torch.Tag.inplace_view in operator.tags)


def is_written(parameter: Any) -> bool:
    # The schema of batch norm does not say that it updates its statistics.
    is_statistic = parameter.name in ("running_mean", "running_var")
    return is_statistic or bool(parameter.alias_info and parameter.alias_info.is_write)


class OperatorCall:
    """One call of an operator, with its arguments sorted by its schema."""

    def __init__(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> None:
        self.operator, self.args, self.kwargs = operator, args, kwargs
        self.name = "item" if operator is aten._local_scalar_dense.default else operator.overloadpacket.__name__
        self.parameters = operator._schema.arguments
        self.named = dict(zip((it.name for it in self.parameters), args, strict=False)) | kwargs
        self.tensors = list(tensors_in(list(self.named.values())))
        #: Those that it writes.
        self.changed = self.given_to([it for it in self.parameters if is_written(it)])

    def given_to(self, parameters: list[Any]) -> list[Tensor]:
        return list(tensors_in([self.named.get(it.name) for it in parameters]))

    def run(self) -> Any:
        __tracebackhide__ = True
        return self.operator(*self.args, **self.kwargs)

    def run_on_unwritten(
        self, unwritten: dict[Any, Mask], fills_of: Callable[[Any], Sequence[Fill]] = lambda _: FILLS
    ) -> tuple[Any, dict[Any, Output]]:
        """Runs once for each fill, of which all storages have as many. The inputs are left with the last."""
        __tracebackhide__ = True
        generator = self.named.get("generator") or torch.default_generator
        state = generator.get_state()
        before = {it: bytes_of(it).copy() for it in map(storage_of, self.changed) if it is not None}
        runs: dict[int, list[NDArray[np.uint8]]] = {}
        seen, errors = set(), []
        for number, fills in enumerate(zip(*map(fills_of, unwritten), strict=True)):
            generator.set_state(state)
            for storage, memory in before.items():
                bytes_of(storage)[: len(memory)] = memory
            for (storage, mask), fill in zip(unwritten.items(), fills, strict=True):
                np.copyto(bytes_of(storage)[: len(mask)], fill, where=mask, casting="unsafe")
            try:
                result = self.run()
            except (IndexError, RuntimeError) as error:
                errors.append(error)
                continue
            outputs = [it for it in [*self.changed, *tensors_in(result)] if storage_of(it) is not None]
            seen.add(repr([it.shape for it in outputs] or result))
            runs[number] = [bytes_of(storage_of(it)).copy() for it in outputs]
        if not runs:
            # It fails whatever the memory holds.
            raise errors[0]
        # Only the CPU refuses to divide an integer by zero.
        if failure := next((it for it in errors if str(it) != "ZeroDivisionError"), None):
            raise UnwrittenError(f"PyTorch's `{self.name}` can fail on memory that nothing has written") from failure
        if len(seen) > 1:
            raise UnwrittenError(f"what PyTorch's `{self.name}` gives depends on memory that nothing has written")
        every = [runs.get(number, runs[min(runs)]) for number in range(len(runs) + len(errors))]
        by_output = zip(outputs, map(list, zip(*every, strict=True)), strict=True)
        return result, {storage_of(it): Output(differing(outcomes, it), outcomes) for it, outcomes in by_output}


def differing(outcomes: list[NDArray[np.uint8]], tensor: Tensor) -> Mask:
    """The bytes of each element of a tensor's storage that is not the same in all."""
    size = tensor.element_size()
    unit = size if size <= 8 and len(outcomes[0]) % size == 0 else 1
    first, *others = (outcome.view(f"u{unit}") for outcome in outcomes)
    differs = np.zeros(len(first), np.bool_)
    for other in others:
        if tensor.is_floating_point() and unit == size:
            are_zeros = (first | other) << 1 == 0
            differs |= (np.maximum(first, other) - np.minimum(first, other) > ROUNDING[size]) & ~are_zeros
        else:
            differs |= first != other
    return np.repeat(differs, size) if unit == size else whole_pieces(differs, size)
