"""The GPU of `--kernelgate-emulate`: the emulator, on copies of tensors that lie in the host's memory."""

import ctypes
import dataclasses
import re
import struct
import sys
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from .. import _native
from .._callers import place
from .gpu import Gpu, Kernel, Launch, Parameter, Pointer, TensorMap
from .marks import IS_HOSTS, IS_PINNED, marks_of
from .poison import FLAGS, ORIGIN, Mask, unwritten
from .trials import RUNNING

#: In place of a storage's name: every storage of the launch is to count as written.
ALL = object()


class KernelFault(Exception):
    """A kernel faulted on the emulator, or cannot run on it."""


@dataclass
class Storage:
    """The whole of a tensor's storage, as one launch uses it."""

    name: str
    owner: Any
    address: int
    size: int
    element_size: int
    flags: Mask | None
    is_written: bool
    is_scratch: bool = False
    is_mapped: bool = False

    @property
    def flags_address(self) -> int | None:
        return None if self.flags is None else self.flags.ctypes.data

    def words(self) -> Any:
        return np.frombuffer((ctypes.c_char * (self.size // 8 * 8)).from_address(self.address), np.uint64)


@dataclass
class Loaded:
    """A kernel on the emulator, and the names of the parameters that it has been seen to write through."""

    kernel: _native.DirectKernel
    written: set[str] = field(default_factory=set)


class DirectGpu(Gpu):
    """The GPU of the profile in a project's settings."""

    def __init__(self, folder: Path) -> None:
        self.native = _native.DirectGpu(folder)
        self.model = self.native.model
        self.name = f"kernelgate emulator ({self.model.name.upper()})"
        self.capability, self.shared_bytes = self.model.capability, self.model.shared_bytes_per_block
        self.threads_per_multiprocessor = self.model.threads_per_multiprocessor
        self.launches = 0
        #: The emulator runs one launch at a time.
        self.lock = threading.Lock()
        #: Every fault since this was last emptied, whether or not its exception was caught.
        self.faults: list[Exception] = []
        #: The storages whose addresses have been asked for, which a table of pointers may hold, and their element sizes.
        self.addressed: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()

    @property
    def multiprocessors(self) -> int:
        return self.model.multiprocessors

    @property
    def l2_bytes(self) -> int:
        return self.model.l2_bytes

    def synchronise(self) -> None:
        """Each launch has ended when it returns."""

    def waived(self) -> list[str]:
        """The waivers that some launch has needed."""
        with self.lock:
            return sorted(self.native.waived())

    def fault(self, name: str, error: Exception, storages: Sequence[Storage] = ()) -> Exception:
        message = in_tritons_words(str(error))
        headline, lines = message.partition(" was read before")[0], [message, f"in `{name}`, launched{place()}"]
        for storage in storages:
            if storage.flags is not None and f": {storage.name}[" in headline and hasattr(storage.owner, ORIGIN):
                origin = getattr(storage.owner, ORIGIN)
                lines.append(f"the unwritten part of {storage.name} comes from {origin.allocation}")
        self.faults.append(KernelFault("\n  ".join(lines)))
        return self.faults[-1]

    def load(self, name: str, ptx: str, cubin: bytes, shared_bytes: int) -> Kernel:
        __tracebackhide__ = True
        try:
            with self.lock:
                kernel = self.native.load(ptx, cubin, name)
        except RuntimeError as error:
            raise self.fault(name, error) from None
        return Kernel(name, Loaded(kernel), *kernel.resources)

    def launch(self, kernel: Kernel, launch: Launch, parameters: list[Parameter]) -> None:
        __tracebackhide__ = True
        self.launches += 1
        storages = self.storages(parameters, kernel.handle.written)
        try:
            # Memory that is only read is checked much faster, so a tensor is taken for that until the kernel writes it.
            with self.lock:
                while (name := self.attempt(kernel, launch, parameters, storages)) is not None:
                    if name is not ALL:
                        kernel.handle.written.add(name)
                    others = [it for it in storages if not it.is_written]
                    for storage in others if name is ALL else [next(it for it in others if it.name == name)]:
                        storage.is_written = True
        except RuntimeError as error:
            raise self.fault(kernel.name, error, storages) from None

    def attempt(self, kernel: Kernel, launch: Launch, parameters: list[Parameter], storages: list[Storage]) -> Any:
        """Runs the launch. If it writes a storage that is not marked as written, gives its name and changes nothing."""
        try:
            placed: list[tuple[Storage, int]] = []
            for storage in storages:
                placed.append((storage, self.native.place(with_device_addresses(storage, placed))))
            encoded = [encode(parameter, placed) for parameter in parameters]
            printed, name = self.native.launch(kernel.handle.kernel, launch, encoded)
            # A store that changes no bit of a read-only storage is not seen, though its value may be uninitialised.
            if name is None and any(not it.is_written and it.flags is not None for it in storages):
                return ALL
            sys.stdout.write(printed)
            for position, storage in enumerate(storages if name is None else []):
                if storage.is_written:
                    if (trials := RUNNING.get()) is not None:
                        trials.will_write(storage.owner)
                    flags = self.native.fetch(position, storage)
                    setattr(storage.owner, FLAGS, flags and np.frombuffer(flags, np.bool_).copy())
            return name
        finally:
            self.native.clear()

    def storages(self, parameters: list[Parameter], written: set[str]) -> list[Storage]:
        """Each storage that the launch can reach, once. Those that are pointed to come first."""
        found: dict[int, Storage] = {}
        addresses = [int.from_bytes(it, "little") for it in parameters if isinstance(it, bytes) and len(it) == 8]
        for pointer in (it.base if isinstance(it, TensorMap) else it for it in parameters if not isinstance(it, bytes)):
            tensor = tensor_of(pointer.value)
            if tensor is None:
                addresses.append(pointer.address())
            elif (owner := tensor.untyped_storage()).nbytes() > 0:
                if owner.device.type != "cpu":
                    raise ValueError(f"`{pointer.name}` is on the device {owner.device}, and holds no data to emulate")
                storage = found.setdefault(owner.data_ptr(), storage_of(pointer.name, owner, tensor.element_size()))
                storage.is_scratch = pointer.is_scratch
                storage.is_written |= pointer.is_scratch or pointer.name in written
        require_one_side([it for it in found.values() if not it.is_scratch])
        self.add_pointed_to(found, addresses)
        return sorted(found.values(), key=lambda storage: not storage.is_mapped)

    def add_pointed_to(self, found: dict[int, Storage], addresses: list[int]) -> None:
        """Adds the storages whose addresses are among the launch's numbers, or in its tensors of 64-bit elements."""
        tables = [np.array(addresses, np.uint64), *(it.words() for it in found.values() if it.element_size == 8)]
        words = np.sort(np.concatenate(tables))
        if words.size == 0:
            return
        for owner, element_size in list(self.addressed.items()):
            start, size = owner.data_ptr(), owner.nbytes()
            first = np.searchsorted(words, np.uint64(start))
            if first < words.size and int(words[first]) < start + size:
                storage = found.setdefault(start, storage_of("a tensor in a table", owner, element_size))
                storage.is_mapped = storage.is_written = True


def in_tritons_words(message: str) -> str:
    """The emulator's advice on a race is for CUDA C++, and a user of Triton does not choose what each thread does."""
    if len(set(re.findall(r"block \(.*?\)", message))) == 1:
        advice = (
            "nothing orders these threads of one program: put tl.debug_barrier() between the two"
            "\n  each warp has its own copy of a tile that is smaller than the block, and reads it in its own time"
        )
    else:
        advice = "nothing orders the two programs: that takes atomics, or two launches"
    return re.sub(r"nothing orders the two: .*", advice, message)


def tensor_of(value: Any) -> Any:
    """The PyTorch tensor of a pointer's value, which `triton.reinterpret` may have wrapped, if there is one."""
    tensor = value if hasattr(value, "untyped_storage") else getattr(value, "base", None)
    return tensor if hasattr(tensor, "untyped_storage") else None


def storage_of(name: str, owner: Any, element_size: int) -> Storage:
    return Storage(name, owner, owner.data_ptr(), owner.nbytes(), element_size, unwritten(owner), is_written=False)


def require_one_side(storages: list[Storage]) -> None:
    """Tests for the interpreter have only tensors of the CPU. One such among CUDA's would be refused on a GPU."""
    __tracebackhide__ = True
    pageable = [it for it in storages if not hasattr(it.owner, IS_PINNED)]
    if len(marks_of(it.owner for it in pageable)) > 1:
        name = next(it.name for it in pageable if getattr(it.owner, IS_HOSTS, False))
        raise ValueError(f'`{name}` is a cpu tensor, which cannot be accessed from Triton: give it device="cuda"')


def with_device_addresses(storage: Storage, placed: list[tuple[Storage, int]]) -> Storage:
    """A copy of a table that points to what has been placed. A tensor descriptor cannot be made of a host's address."""
    targets = [(target, start) for target, start in placed if target.is_mapped]
    if storage.is_written or storage.element_size != 8 or not targets:
        return storage
    words, table = storage.words(), storage.words().copy()
    for target, start in targets:
        inside = (words >= target.address) & (words < target.address + target.size)
        table[inside] = words[inside] - np.uint64(target.address) + np.uint64(start)
    return dataclasses.replace(storage, owner=table, address=table.ctypes.data, size=table.nbytes)


def encode(parameter: Parameter, placed: list[tuple[Storage, int]]) -> bytes:
    if isinstance(parameter, TensorMap):
        return _native.encode_tensor_map(parameter, device_address(parameter.base, placed))
    return struct.pack("<Q", device_address(parameter, placed)) if isinstance(parameter, Pointer) else parameter


def device_address(pointer: Pointer, placed: list[tuple[Storage, int]]) -> int:
    """An address that lies in no storage stays as it is, and a kernel that uses it faults."""
    tensor, address = tensor_of(pointer.value), pointer.address()
    start = address if tensor is None else tensor.untyped_storage().data_ptr()
    for storage, device_start in placed:
        if storage.address <= start < storage.address + storage.size and address != 0:
            return device_start + address - storage.address
    return address
