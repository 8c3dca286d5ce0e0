"""`Case`, in which an op's function records its buffers, its steps and its reference."""

import os
from collections.abc import Callable, Iterable
from enum import Enum
from functools import partial
from typing import TypeVar

from . import _native, _oracles
from ._array_file import FilePath
from ._arrays import Array
from ._buffer import Buffer, Csr, Layout, Slice, position_of, slice_of
from ._built import real, require, require_function, text, whole, wholes
from ._cpu import Cpu, with_cpu
from ._dtypes import DType, dtype_of, i32
from ._fill import Fill
from ._gpu import Gpu, engine_setup, engine_step
from ._host import Host, with_host
from ._steps import Call, Launch
from ._tolerance import Tolerance

S = TypeVar("S")
Dims = int | Iterable[int] | Layout


class Fact(Enum):
    """A number that describes the device, for `case.fact`."""

    Capability = "capability"
    Multiprocessors = "multiprocessors"
    ThreadsPerMultiprocessor = "threads-per-multiprocessor"
    SharedBytesPerBlock = "shared-bytes-per-block"
    L2Bytes = "l2-bytes"


class Case:
    """An op at one shape: its buffers, its steps in order, and what the result should be. Nothing runs here.

    A buffer's `dtype` is a name such as `"bf16"`, a `kg.DType`, or a type of NumPy or PyTorch.
    """

    def __init__(self, native: _native.Case, op_name: str, dtype: DType | None) -> None:
        self._native, self._op_name, self._dtype = native, op_name, dtype

    def _record(self, name: str, *arguments: object) -> None:
        self._native.record((name, arguments))

    def size(self, axis: str) -> int:
        """The size that this case's shape gives `axis`."""
        return self._native.size(axis)

    def choice(self, axis: str) -> str:
        """The name that this case's shape gives `axis`, as in `mode=fast`."""
        return self._native.choice(axis)

    @property
    def dtype(self) -> DType:
        """The one of the op's types that this case has."""
        if self._dtype is None:
            raise ValueError('case.dtype is read, and the op has none; list them, as in @kg.op(dtype=["f32", "f16"])')
        return self._dtype

    def fact(self, fact: Fact) -> int:
        """A fact about the device. With no GPU it comes from the profile that `run.profile` names in the settings."""
        return self._native.fact(require(fact, Fact, "a fact").value)

    def input(self, name: str, shape: Dims, dtype: object, fill: Fill) -> Buffer:
        """A buffer that the kernel reads, and must leave as it is."""
        return self._buffer(name, "input", shape, dtype, require(fill, Fill, "an input's fill"))

    def output(self, name: str, shape: Dims, dtype: object) -> Buffer:
        """A buffer that the kernel must write in full. It starts poisoned."""
        return self._buffer(name, "output", shape, dtype, None)

    def inout(self, name: str, shape: Dims, dtype: object, fill: Fill) -> Buffer:
        """A buffer that the kernel reads and writes. It is compared like an output."""
        return self._buffer(name, "inout", shape, dtype, require(fill, Fill, "an inout's fill"))

    def scratch(self, name: str, shape: Dims, dtype: object) -> Buffer:
        """A workspace. It starts poisoned, and is never compared."""
        return self._buffer(name, "scratch", shape, dtype, None)

    def _buffer(self, name: str, role: str, dims: Dims, given: object, fill: Fill | None) -> Buffer:
        layout, dtype = dims if isinstance(dims, Layout) else Layout(dims), dtype_of(given)
        shape, strides = layout._shape_and_strides()
        contents = None if fill is None else fill._for_buffer(shape, dtype)
        position = self._native.declare(text(name, "a buffer's name"), role, dtype.name, layout._methods, contents)
        return Buffer(name, dtype, shape, strides, position)

    def csr(self, name: str, shape: Iterable[int], density: float) -> Csr:
        """Two inputs, `name.offsets` and `name.columns`, that place about `density` of a matrix's entries."""
        rows, cols = wholes(shape, "a matrix's dimension")
        offsets, columns, nonzeros = self._native.csr(name, (rows, cols), real(density, "a density"))
        return Csr(
            Buffer(f"{name}.offsets", i32, (rows + 1,), (1,), offsets),
            Buffer(f"{name}.columns", i32, (nonzeros,), (1,), columns),
            nonzeros,
        )

    def launch(self, file: FilePath, kernel: str) -> Launch:
        """Launches `kernel`, which is named as in C++, from a `.cu`, `.ptx` or like file under the project's root."""
        return Launch(partial(self._native.edit_launch, self._native.launch(os.fspath(file), kernel)))

    def call(self, file: FilePath, function: str) -> Call:
        """Calls your own C++ launcher, from a source file, a header or a shared library."""
        return Call(partial(self._native.edit_call, self._native.call(os.fspath(file), function)))

    def copy(self, source: Buffer | Slice, target: Buffer | Slice) -> None:
        """Copies between buffers, or slices of them, of the same type and length."""
        have, need = slice_of(source), slice_of(target)
        if have.buffer.dtype != need.buffer.dtype:
            raise TypeError(f"a copy does not convert {have.buffer.dtype} to {need.buffer.dtype}")
        if have.length != need.length:
            raise ValueError(f"a copy has {have.length} elements for {need.length} places; cut one side with .first(n)")
        self._record("copy", have._part, need._part)

    def memset(self, target: Buffer | Slice, byte: int) -> None:
        """Sets every byte of a buffer, or of a slice of one."""
        self._record("memset", slice_of(target)._part, whole(byte, "a memset's byte", 0, 255))

    def host(self, step: Callable[[Gpu], object], *, name: str | None = None) -> None:
        """Calls your own code on the case's buffers, such as the launch of a Triton kernel.

        `step` is called many times, and must compute the results afresh each time. Messages call it `name`, which is
        the op's unless one is given.
        """
        require_function(step, "a host step")
        self._record("host", name or self._op_name, engine_step(step))

    def host_with(
        self, setup: Callable[[Gpu], S], step: Callable[[S, Gpu], object], *, name: str | None = None
    ) -> None:
        """Like `host`, with state that `setup` makes. That is not timed, and runs again whenever the buffers move."""
        self._record_with_setup("host_with", setup, step, name)

    def launcher(self, setup: Callable[[Gpu], S], step: Callable[[S, Gpu], object], *, name: str | None = None) -> None:
        """Names the real launcher that this case's launches describe. It must launch the same kernels."""
        self._record_with_setup("launcher", setup, step, name)

    def _record_with_setup(
        self, method: str, setup: Callable[[Gpu], S], step: Callable[[S, Gpu], object], name: str | None
    ) -> None:
        require_function(setup, "a setup")
        require_function(step, "a host step")
        self._record(method, name or self._op_name, engine_setup(setup, step))

    def expect_kernel(self, part: str) -> None:
        """Fails the case unless it runs a kernel whose name holds `part`."""
        self._record("expect_kernel", part)

    def forbid_kernel(self, part: str) -> None:
        """Fails the case if it runs a kernel whose name holds `part`, such as a slow fallback."""
        self._record("forbid_kernel", part)

    def stage(self, name: str) -> None:
        """Names the steps recorded from here to the next stage, for `kernelgate profile`."""
        self._record("stage", name)

    def variant(self, name: str, steps: Callable[["Case"], object]) -> None:
        """Adds another way of your own to compute the case, as the benchmark arm `variant:NAME`. No test calls it."""
        self._record("variant", name, describer(steps, name, self._dtype))

    def vendor(self, name: str, steps: Callable[["Case"], object]) -> None:
        """Like `variant`, for a vendor's library: the arm `vendor:NAME`, which speedups are taken against."""
        self._record("vendor", name, describer(steps, name, self._dtype))

    def cpu(self, function: Callable[[Cpu], object]) -> None:
        """Gives the benchmark's CPU arm a tuned function, to be timed in place of the reference. No test calls it."""
        require_function(function, "a CPU function")
        self._record("cpu", with_cpu(function))

    def reference(self, reference: Callable[[Host], object]) -> None:
        """Computes the right results on the CPU, and hands each to `host.expect`."""
        require_function(reference, "a reference")
        self._record("reference", with_host(reference))

    def reference_at(self, output: Buffer, values: Callable[[Host, Array], object]) -> None:
        """Computes `output` at an array of flat indices, reading inputs with `host.value`.

        A large output is then checked on samples, in `perf` and in a case of over 128 MiB.
        """
        require_function(values, "a reference")
        self._record("reference_at", position_of(output), _oracles.reference_at(output, values))

    def predicate(self, holds: Callable[[Host], object]) -> None:
        """Checks results that have many right answers, which it reads with `host.result`.

        It fails by an `assert`, by returning False, or by returning what is wrong as a string.
        """
        require_function(holds, "a predicate")
        self._record("predicate", _oracles.predicate(holds))

    def padding(self, buffer: Buffer, is_padding: Callable[[Host], object]) -> None:
        """Says, by a mask of bools, which of a buffer's elements no result may depend on."""
        require_function(is_padding, "a buffer's padding")
        self._record("padding", position_of(buffer), _oracles.padding(buffer, is_padding))

    def tolerance(self, output: Buffer, tolerance: Tolerance) -> None:
        """Sets how far `output` may lie from its reference and its golden."""
        self._record("tolerance", position_of(output), require(tolerance, Tolerance, "a tolerance")._methods)

    def diagnostic(self, output: Buffer) -> None:
        """Marks `output` as diagnostic: its golden shows how it moves, and it never fails a test."""
        self._record("diagnostic", position_of(output))

    def bytes(self, count: int) -> None:
        """The bytes that the case must move through device memory, for GB/s."""
        self._record("bytes", whole(count, "bytes"))

    def flops(self, count: int) -> None:
        """The floating-point operations that the case must do, for GFLOP/s."""
        self._record("flops", whole(count, "flops"))

    def items(self, count: int) -> None:
        """The items that the case handles, for items/s."""
        self._record("items", whole(count, "items"))


def describer(function: Callable[[Case], object], name: str, dtype: DType | None) -> Callable[[_native.Case], object]:
    """The form in which the engine calls a function that records a case."""
    require_function(function, "what describes a case")
    return lambda native: function(Case(native, name, dtype))
