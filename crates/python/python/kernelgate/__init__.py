"""A test harness for GPU kernels.

Describe a kernel once, with a CPU reference, and get pytest items that fail when it is wrong, leaves its golden, or is
slower than its stored baseline. With no GPU, all but the timed tests run on an emulator that checks every access.

    import kernelgate as kg

    @kg.op(check="n=1,1000", fuzz="n=1..=5000", golden="n=33")
    def add(case):
        n = case.size("n")
        x = case.input("x", [n], "f32", kg.Fill.uniform(-1, 1))
        y = case.output("y", [n], "f32")
        case.launch("kernels/add.cu", "add_one").grid((n + 255) // 256).block(256).args(x, y, kg.i32(n))
        case.reference(lambda host: host.expect(y, host[x] + 1))

PYTEST_DONT_REWRITE: a worker imports this package before it starts pytest, which would warn of that.
"""

from ._arguments import Null, Pointers, Stream, Struct, TensorMap
from ._array_file import ArrayFile
from ._budget import Budget, CodeBudget, Count
from ._buffer import Buffer, Csr, Layout, Slice
from ._case import Case, Fact
from ._cpu import Cpu
from ._dtypes import (
    DType,
    Scalar,
    bf16,
    cf32,
    cf64,
    f8e4m3,
    f8e5m2,
    f16,
    f32,
    f64,
    i8,
    i16,
    i32,
    i64,
    u8,
    u16,
    u32,
    u64,
)
from ._fill import Fill
from ._gpu import DeviceArray, Gpu
from ._host import Host
from ._native import Axes, __version__
from ._op import Op, op
from ._shapes import Shapes
from ._steps import Call, Launch
from ._texture import AddressMode, Surface, Texture
from ._tolerance import Tolerance
from ._waiver import Waiver

__all__ = [
    "AddressMode",
    "ArrayFile",
    "Axes",
    "Budget",
    "Buffer",
    "Call",
    "Case",
    "CodeBudget",
    "Count",
    "Cpu",
    "Csr",
    "DType",
    "DeviceArray",
    "Fact",
    "Fill",
    "Gpu",
    "Host",
    "Launch",
    "Layout",
    "Null",
    "Op",
    "Pointers",
    "Scalar",
    "Shapes",
    "Slice",
    "Stream",
    "Struct",
    "Surface",
    "TensorMap",
    "Texture",
    "Tolerance",
    "Waiver",
    "__version__",
    "bf16",
    "cf32",
    "cf64",
    "f8e4m3",
    "f8e5m2",
    "f16",
    "f32",
    "f64",
    "i8",
    "i16",
    "i32",
    "i64",
    "op",
    "u8",
    "u16",
    "u32",
    "u64",
]
