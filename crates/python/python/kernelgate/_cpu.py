"""What a tuned CPU function sees of a case."""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from ._arrays import Array
from ._buffer import Buffer, position_of

#: For each buffer, its bytes before the call if it has any, and the bytes to write unless it is an input.
Held = list[tuple[bytearray | None, bytearray | None]]


class Cpu:
    """A case's buffers in host memory, for `case.cpu`.

    Arrays are dense, in the buffer's own type and shape, and no copies. NumPy has no bf16 or fp8, so those come as
    unsigned integers with the same bits.
    """

    def __init__(self, held: Held) -> None:
        self._held = held

    def read(self, buffer: Buffer) -> Array:
        """An input, or an inout as it was before the call."""
        before, _ = self._held[position_of(buffer)]
        if before is None:
            raise ValueError(f"`{buffer.name}` has no values before the call; take it with cpu.write")
        return _array(buffer, memoryview(before).toreadonly())

    def write(self, buffer: Buffer) -> Array:
        """An output, an inout or scratch, to be written in place. Outputs and scratch start poisoned."""
        _, now = self._held[position_of(buffer)]
        if now is None:
            raise ValueError(f"`{buffer.name}` is an input; take it with cpu.read")
        return _array(buffer, memoryview(now))

    def tensor(self, buffer: Buffer) -> Any:
        """A tensor of PyTorch that shares the memory of `write`, or for an input that of `read`."""
        torch, (before, now) = importlib.import_module("torch"), self._held[position_of(buffer)]
        array = _array(buffer, memoryview(now or before or bytearray()))
        return torch.from_numpy(array).view(getattr(torch, buffer.dtype.long_name))


def _array(buffer: Buffer, memory: memoryview) -> Array:
    dtype = buffer.dtype
    return np.frombuffer(memory, dtype.long_name if dtype.is_in_numpy else f"u{dtype.itemsize}").reshape(buffer.shape)


def with_cpu(function: Callable[[Cpu], object]) -> Callable[[Held], object]:
    """The form in which the engine calls a function of a `Cpu`."""
    return lambda held: function(Cpu(held))
