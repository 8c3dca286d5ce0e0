"""`torch.cuda`, answered from an emulated GPU. Work is done when its call returns, so streams order nothing."""

import contextlib
from collections.abc import Callable
from typing import Any, NoReturn

import pytest
import torch

from .._triton.gpu import Gpu
from .as_cuda import CUDA, names_cuda

TOTAL_BYTES = 79 << 30
# Only a GPU can answer these.
MEASUREMENTS = ["memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved", "memory_stats"]
GRAPHS = ["CUDAGraph", "graph", "make_graphed_callables", "graph_pool_handle"]
IGNORED = ["init", "set_device", "set_stream", "empty_cache", "reset_peak_memory_stats", "ipc_collect"]
# The old classes of tensors, such as `torch.cuda.FloatTensor`.
TENSOR_CLASSES = ["Double", "Float", "Half", "BFloat16", "Long", "Int", "Short", "Char", "Byte", "Bool"]

#: Called with what was asked for, where only a GPU can give it.
Refuse = Callable[[str], NoReturn]


def nothing(*_args: Any, **_kwargs: Any) -> None:
    """For calls that have nothing to do here."""


class Properties:
    """What `torch.cuda.get_device_properties` gives. The GPU's size is read only when it is asked for."""

    total_memory, warp_size, regs_per_multiprocessor, shared_memory_per_block = TOTAL_BYTES, 32, 65536, 48 << 10
    max_threads_per_block, is_integrated, is_multi_gpu_board = 1024, 0, 0

    def __init__(self, gpu: Gpu) -> None:
        self.gpu, self.name, self.gcnArchName = gpu, gpu.name, gpu.name
        self.major, self.minor = divmod(gpu.capability, 10)
        self.max_threads_per_multi_processor = gpu.threads_per_multiprocessor
        self.shared_memory_per_block_optin = gpu.shared_bytes
        self.shared_memory_per_multiprocessor = gpu.shared_bytes + (1024 if gpu.capability >= 80 else 0)

    @property
    def multi_processor_count(self) -> int:
        return self.gpu.multiprocessors

    @property
    def L2_cache_size(self) -> int:
        return self.gpu.l2_bytes


class Context(contextlib.nullcontext[None]):
    """Stands for the choice of a device or a stream."""

    def __init__(self, *_args: Any, **_kwargs: Any) -> None:
        super().__init__()


def constant(value: Any) -> Callable[..., Any]:
    return lambda *_args, **_kwargs: value


def queries(gpu: Gpu) -> dict[str, Callable[..., Any]]:
    """The functions that describe the GPU, by their names."""
    return {
        "current_device": constant(0),
        "get_device_name": constant(gpu.name),
        "get_device_capability": constant(divmod(gpu.capability, 10)),
        "get_device_properties": constant(Properties(gpu)),
        "mem_get_info": constant((TOTAL_BYTES, TOTAL_BYTES)),
        "is_bf16_supported": constant(gpu.capability >= 80),
    }


def tensor_class(name: str) -> type:
    """Stands for the class of this name in `torch.cuda`."""
    dtype = getattr(torch, name).dtype

    class TensorClass(type):
        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, torch.Tensor) and value.is_cuda and value.dtype == dtype

        def __call__(cls, *given: Any, device: Any = None) -> Any:
            if all(isinstance(it, int | torch.Size) for it in given):
                return torch.empty(*given or [0], dtype=dtype, device="cuda")
            return torch.tensor(*given, dtype=dtype, device="cuda")

    return TensorClass(name, (), {"__module__": "torch.cuda", "dtype": dtype, "is_cuda": True})


def patch(patches: pytest.MonkeyPatch, gpu: Gpu, refuse: Refuse) -> None:
    class Event(Context):
        record = wait = nothing

        def synchronize(self) -> None:
            gpu.synchronise()

        def query(self) -> bool:
            return True

        def elapsed_time(self, _end: "Event") -> float:
            refuse("a time from torch.cuda.Event")

    class Stream(Event):
        cuda_stream, device, device_index, priority = gpu.stream, CUDA, 0, 0
        wait_event = wait_stream = nothing

        def is_capturing(self) -> bool:
            return False

        def record_event(self, event: Event | None = None) -> Event:
            return event or Event()

    def refused(name: str) -> Callable[..., Any]:
        return lambda *_args, **_kwargs: refuse(f"torch.cuda.{name}")

    stream, generator = Stream(), torch.default_generator
    shared = {
        "is_available": constant(True),
        "device_count": constant(1),
        "current_stream": constant(stream),
        "synchronize": lambda *_args, **_kwargs: gpu.synchronise(),
    }
    own = {
        **queries(gpu),
        **{f"{name}Tensor": tensor_class(f"{name}Tensor") for name in TENSOR_CLASSES},
        "default_stream": constant(stream),
        "get_arch_list": constant([f"sm_{gpu.capability}"]),
        "is_current_stream_capturing": constant(False),
        "manual_seed": generator.manual_seed,
        "manual_seed_all": generator.manual_seed,
        "get_rng_state": lambda *_args, **_kwargs: generator.get_state(),
        "set_rng_state": lambda state, *_args, **_kwargs: generator.set_state(state),
        "default_generators": (generator,),
        "Event": Event,
        "Stream": Stream,
        "ExternalStream": Stream,
        **dict.fromkeys(["device", "device_of", "stream"], Context),
        **dict.fromkeys(IGNORED, nothing),
        **{name: refused(name) for name in MEASUREMENTS + GRAPHS},
    }
    accelerator = {"current_accelerator": constant(torch.device("cuda")), "current_device_index": constant(0)}
    for module, names in [(torch.cuda, shared | own), (torch.accelerator, shared | accelerator)]:
        for name, value in names.items():
            patches.setattr(module, name, distinct(name, value), raising=False)
    for name in ["range_push", "range_pop", "mark"]:
        patches.setattr(torch.cuda.nvtx, name, distinct(name, nothing))
    patches.setattr(torch.version, "cuda", torch.version.cuda or "13.0")
    patch_generators(patches)
    patch_autocast(patches)


def distinct(name: str, value: Any) -> Any:
    """PyTorch's compiler cannot be imported if two of the names that it knows stand for one function."""
    if isinstance(value, type):
        return value if value.__name__ == name else type(name, (value,), {})
    return (lambda *args, **kwargs: value(*args, **kwargs)) if callable(value) else value


def patch_generators(patches: pytest.MonkeyPatch) -> None:
    plain = torch.Generator

    class CudaGenerator(plain):  # type: ignore[misc, valid-type, unused-ignore]
        device = CUDA

    class AnyGenerator(type(plain)):  # type: ignore[misc]
        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, plain)

        def __call__(cls, device: Any = "cpu") -> Any:
            return CudaGenerator("cpu") if names_cuda(device) else plain(device)

    patches.setattr(torch, "Generator", AnyGenerator("Generator", (plain,), {}))


def patch_autocast(patches: pytest.MonkeyPatch) -> None:
    """Autocast for "cuda" also turns on the CPU's, which casts nearly the same operators."""
    enter, leave = torch.autocast.__enter__, torch.autocast.__exit__

    def entering(autocast: Any) -> Any:
        if autocast.device == "cuda":
            autocast.twin = torch.autocast("cpu", dtype=autocast.fast_dtype, enabled=autocast._enabled)
            enter(autocast.twin)
        return enter(autocast)

    def leaving(autocast: Any, *exception: Any) -> Any:
        leave(autocast, *exception)
        if autocast.device == "cuda":
            leave(autocast.twin, *exception)
        return False

    patches.setattr(torch.autocast, "__enter__", entering)
    patches.setattr(torch.autocast, "__exit__", leaving)


def patch_compile(patches: pytest.MonkeyPatch) -> None:
    """Has `torch.compile` leave code as it is. Its compiler would take these tensors for CUDA's, and look for a GPU."""

    def unchanged(model: Any = None, **_options: Any) -> Any:
        return unchanged if model is None else model

    patches.setattr(torch, "compile", unchanged)
