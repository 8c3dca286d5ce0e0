"""The bytes of a PyTorch storage on the host, and which of them `--kernelgate-emulate` knows to be unwritten.

Each such byte has a flag, and holds a poison. The poison shows in a test's comparison, and its loss shows a write that
PyTorch did not make, as through NumPy.
"""

import ctypes
import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native

# Set on a storage that may hold poison.
FLAGS, ORIGIN = "_kernelgate_flags", "_kernelgate_origin"

#: A flag for each byte of a storage.
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Origin:
    """Where a storage's unwritten bytes come from."""

    #: The call that allocated the memory, and its line.
    allocation: str
    #: Tells that memory from other memory.
    seed: int = 0
    #: The operator that first read it, and where.
    first_read: str | None = None
    #: If an operator computed them: what the storage would hold for each of the contents that were tried there.
    outcomes: tuple[NDArray[np.uint8], ...] = ()
    #: Whether they are the truth of a comparison with that memory, in which no poison can show.
    is_truth: bool = False


def bytes_of(storage: Any) -> NDArray[np.uint8]:
    """Its memory, which is shared."""
    return np.frombuffer((ctypes.c_char * storage.nbytes()).from_address(storage.data_ptr()), np.uint8)


def pattern(size: int) -> NDArray[np.uint8]:
    """The first bytes of a storage that is all poison."""
    return np.frombuffer(_native.POISON * (size // len(_native.POISON) + 1), np.uint8)[:size]


def whole_pieces(mask: Mask, unit: int) -> Mask:
    """Flags every byte of each aligned piece of `unit` bytes in which any is flagged."""
    pieces = np.pad(mask, (0, -len(mask) % unit)).reshape(-1, unit)
    return np.repeat(pieces.any(axis=1), unit)[: len(mask)]


def flags_of(storage: Any) -> Mask | None:
    """The flags as they were last set, at no cost. Some of those bytes may have been written since."""
    flags: Mask | None = getattr(storage, FLAGS, None)
    if flags is not None and len(flags) != (size := storage.nbytes()):
        flags = np.pad(flags[:size], (0, max(size - len(flags), 0))) if size else None
        setattr(storage, FLAGS, flags)
    return flags


def unwritten(storage: Any) -> Mask | None:
    """The bytes that nothing has written, if there are any."""
    flags = flags_of(storage)
    if flags is not None and not _native.clear_overwritten(storage.data_ptr(), flags.ctypes.data, len(flags)):
        flags = None
        setattr(storage, FLAGS, None)
    return flags


def poison(storage: Any, flags: Mask | None) -> None:
    """Makes exactly these bytes unwritten. The storage keeps the array."""
    if flags is not None and flags.any():
        np.copyto(bytes_of(storage), pattern(len(flags)), where=True if flags.all() else flags)
    else:
        flags = None
    setattr(storage, FLAGS, flags)


def poison_also(storage: Any, more: Mask) -> None:
    """Makes these bytes unwritten too. They may hold anything."""
    if hasattr(storage, ORIGIN):
        setattr(storage, ORIGIN, dataclasses.replace(getattr(storage, ORIGIN), outcomes=()))
    flags = unwritten(storage)
    poison(storage, more if flags is None else flags | more)
