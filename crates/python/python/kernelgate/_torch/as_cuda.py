"""Tensors of the CPU that pass for CUDA's, so that code which asks for `device="cuda"` runs on any build of PyTorch.

A storage is marked as the host's or the device's, and a move between the two is a copy. One that has no mark counts
as the device's, since PyTorch makes some gradients where no Python sees it.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack
from torch.utils import _device, checkpoint
from torch.utils._python_dispatch import TorchDispatchMode

from .._triton.marks import IS_HOSTS, IS_PINNED, marks_of
from . import accumulation

CUDA = torch.device("cuda", 0)
# The operators of these namespaces are PyTorch's own.
BUILT_IN = {"aten", "prim", "prims", "profiler", "c10d", "_c10d_functional", "quantized", "mkldnn"}
# An operator with this kernel is made of others.
COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
# Their `device` is only parsed.
PARSERS = (torch.device, torch._C._nn._parse_to)
# The commonest functions that CUDA refuses if their tensors, scalars apart, are on two devices.
ON_ONE_DEVICE = {"add", "sub", "rsub", "mul", "div", "pow", "maximum", "minimum", "where", "masked_fill"}
ON_ONE_DEVICE |= {"matmul", "mm", "bmm", "addmm", "linear", "einsum", "cat", "stack"}
ON_ONE_DEVICE |= {"eq", "ne", "lt", "le", "gt", "ge", "and", "or", "equal", "allclose", "isclose"}


def storage_of(tensor: Tensor) -> Any:
    """None for a tensor with no storage on the CPU, such as a sparse one, or one of `torch.func`."""
    try:
        with torch._C.DisableTorchFunction():
            storage = torch._C.TensorBase.untyped_storage(tensor)
    except (RuntimeError, NotImplementedError):
        return None
    return storage if storage.device.type == "cpu" else None


def dispatches(kind: type[Tensor]) -> bool:
    """Whether a subclass runs operators in its own way. It may then hold no data of its own."""
    return kind.__torch_dispatch__ is not Tensor.__torch_dispatch__


def is_on_device(tensor: Tensor) -> bool:
    storage = storage_of(tensor)
    return bool(tensor.is_cpu) if storage is None else is_devices(storage)


def is_devices(storage: Any) -> bool:
    # Memory that PyTorch cannot resize is another's, such as NumPy's.
    return not getattr(storage, IS_HOSTS, not storage.resizable())


def mark(tensor: Tensor, *, on_device: bool) -> None:
    if (storage := storage_of(tensor)) is not None:
        setattr(storage, IS_HOSTS, not on_device)


def mark_like(inputs: list[Tensor], result: Any) -> None:
    """Marks the new tensors of a result, unless its inputs leave their side in doubt."""
    unmarked = [it for it in tensors_in(result) if not hasattr(storage_of(it), IS_HOSTS)]
    on_device = bool(unmarked) and marks_of(map(storage_of, inputs)) == {False}
    if unmarked and (on_device or not any(map(is_on_device, inputs))):
        for output in unmarked:
            mark(output, on_device=on_device)


def pinned(tensor: Tensor, *_: Any) -> Tensor:
    if (storage := storage_of(tensor)) is not None:
        setattr(storage, IS_PINNED, True)
    return tensor


def require_one_device(function: Any, inputs: list[Tensor]) -> None:
    __tracebackhide__ = True
    if getattr(function, "__name__", "").strip("_") not in ON_ONE_DEVICE:
        return
    arrays = [storage_of(it) for it in inputs if hasattr(storage_of(it), IS_HOSTS) and it.dim() > 0 and it.numel() > 0]
    if len(marks_of(arrays)) > 1:
        raise RuntimeError("Expected all tensors to be on the same device, but found cuda:0 and cpu")


def tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for part in value:
            yield from tensors_in(part)


def names_cuda(device: Any) -> bool:
    return isinstance(device, int) or torch.device(device).type == "cuda"


class AsCuda(TorchFunctionMode):  # type: ignore[misc, unused-ignore]
    """While this mode is active on a thread, "cuda" means the CPU there."""

    def __init__(self) -> None:
        super().__init__()
        self.handlers: dict[Any, Callable[..., Any]] = {
            Tensor.device.__get__: lambda tensor: CUDA if is_on_device(tensor) else tensor.device,
            Tensor.is_cuda.__get__: is_on_device,
            Tensor.is_cpu.__get__: lambda tensor: tensor.is_cpu and not is_on_device(tensor),
            Tensor.get_device: lambda tensor: 0 if is_on_device(tensor) else -1,
            Tensor.to: self.to,
            Tensor.cuda: lambda tensor, *_, **options: self.to(tensor, "cuda", **layout_among(options)),
            Tensor.cpu: lambda tensor, **options: self.to(tensor, "cpu", **options),
            Tensor.type_as: lambda tensor, other: self.to(tensor, other),
            Tensor.type: self.with_type,
            Tensor.pin_memory: pinned,
            Tensor.is_pinned: lambda tensor, *_: hasattr(storage_of(tensor), IS_PINNED),
            Tensor.record_stream: lambda *_: None,
            torch._pack_padded_sequence: self.packed,
        }

    def patch(self, patches: pytest.MonkeyPatch) -> None:
        """PyTorch leaves a mode while that handles a call, and `backward` is one call. This enters it again."""
        run_backward = torch.autograd._engine_run_backward

        def within(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            with self.entered():
                return run_backward(*args, **kwargs)

        patches.setattr(torch.autograd, "_engine_run_backward", within)
        patch_checkpoints(patches)
        patch_loading(patches)

    def entered(self) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext() if self in _get_current_function_mode_stack() else self

    def __torch_function__(self, function: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        __tracebackhide__ = True
        kwargs = dict(kwargs or {})
        if (handler := self.handlers.get(function)) is not None:
            return handler(*args, **kwargs)
        if function in PARSERS:
            return function(*args, **kwargs)
        if is_pinned := kwargs.get("pin_memory"):
            kwargs["pin_memory"] = False
        device = kwargs.get("device")
        if device is None and function in _device._device_constructors():
            device = _device.CURRENT_DEVICE
        if device is not None and names_cuda(device):
            kwargs["device"] = "cpu"
        inputs = [*tensors_in(args), *tensors_in(list(kwargs.values()))]
        require_one_device(function, inputs)
        result = self.call(function, args, kwargs)
        if is_pinned:
            pinned(result)
        if device is not None and isinstance(result, Tensor):
            return self.place(result, inputs, on_device=names_cuda(device))
        mark_like(inputs, result)
        return result

    def call(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """Calls one of PyTorch's functions, with every device the CPU."""
        __tracebackhide__ = True
        return accumulation.call(function, args, kwargs)

    def to(self, tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
        target = args[0] if args else kwargs.get("device", kwargs.get("other"))
        if isinstance(target, Tensor):
            on_device = is_on_device(target)
        elif isinstance(target, str | int | torch.device):
            on_device = names_cuda(target)
            if on_device:
                args, kwargs = (("cpu", *args[1:]), kwargs) if args else (args, {**kwargs, "device": "cpu"})
        else:
            on_device = is_on_device(tensor)
        return self.place(tensor.to(*args, **kwargs), [tensor], on_device=on_device)

    def packed(self, padded: Tensor, *args: Any) -> tuple[Tensor, Tensor]:
        """A packed sequence's batch sizes are always the host's."""
        data, batch_sizes = torch._pack_padded_sequence(padded, *args)
        mark_like([padded], data)
        mark(batch_sizes, on_device=False)
        return data, batch_sizes

    def with_type(self, tensor: Tensor, dtype: Any = None, *_: Any, **_options: Any) -> Any:
        """`Tensor.type`, whose classes of tensors and their names say the device too."""
        if dtype is None:
            return tensor.type().replace("torch.", "torch.cuda.") if is_on_device(tensor) else tensor.type()
        if isinstance(dtype, torch.dtype):
            return self.to(tensor, dtype)
        name = dtype if isinstance(dtype, str) else f"{dtype.__module__}.{dtype.__name__}"
        return self.place(tensor.type(name.replace(".cuda.", ".")), [tensor], on_device=".cuda." in name)

    def place(self, result: Tensor, inputs: list[Tensor], *, on_device: bool) -> Tensor:
        """Marks a result. One that shares memory with something on the other side is copied first."""
        storage = storage_of(result)
        is_shared = storage is not None and (not storage.resizable() or any(storage is storage_of(it) for it in inputs))
        if is_shared and is_on_device(result) == on_device:
            return result
        if is_shared and not torch.nn.parameter.is_lazy(result):
            result = self.copy(result, on_device=on_device)
        mark(result, on_device=on_device)
        if result.grad_fn is not None and inputs and is_on_device(inputs[0]) != on_device:
            result.grad_fn.register_hook(lambda grads, _: self.moved_back(grads, on_device=not on_device))
        return result

    def moved_back(self, gradients: tuple[Tensor | None, ...], *, on_device: bool) -> tuple[Tensor | None, ...]:
        """The gradient of a move between the two sides is the opposite move."""
        copies = [None if it is None else self.copy(it, on_device=on_device) for it in gradients]
        for copy in tensors_in(copies):
            mark(copy, on_device=on_device)
        return tuple(copies)

    def copy(self, tensor: Tensor, *, on_device: bool) -> Tensor:
        return tensor.clone()


def patch_checkpoints(patches: pytest.MonkeyPatch) -> None:
    """A checkpoint compares the devices of its two passes, and reads some of them with the mode left."""
    checks = checkpoint._allowed_determinism_checks_to_fns
    describe = checks["default"]
    patches.setitem(checks, "default", lambda tensor: describe(tensor) | {"device": None})


def patch_loading(patches: pytest.MonkeyPatch) -> None:
    """Has `torch.save` name the device, and `torch.load` keep on the CPU what was saved from a GPU or is mapped to one."""
    tag, restore = torch.serialization.location_tag, torch.serialization.default_restore_location

    def tag_here(storage: Any) -> str:
        location = str(tag(storage))
        return str(CUDA) if location == "cpu" and is_devices(storage) else location

    def restore_here(storage: Any, location: str) -> Any:
        is_cuda = location.startswith("cuda")
        restored = restore(storage, "cpu" if is_cuda else location)
        setattr(restored, IS_HOSTS, not is_cuda)
        return restored

    patches.setattr(torch.serialization, "location_tag", tag_here)
    patches.setattr(torch.serialization, "default_restore_location", restore_here)


def layout_among(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name == "memory_format"}


class CustomOperators(TorchDispatchMode):  # type: ignore[misc, unused-ignore]
    """Runs the CUDA kernel of a `torch.library` operator, and with the mode that PyTorch had left to call it."""

    def __init__(self, functions: AsCuda) -> None:
        super().__init__()
        self.functions = functions

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # PyTorch would otherwise import its compiler, which takes seconds.
        return False

    def __torch_dispatch__(self, operator: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        __tracebackhide__ = True
        if operator.namespace in BUILT_IN and operator.is_view and operator.has_kernel_for_dispatch_key(COMPOSITE):
            # `to`, `contiguous` and `reshape` may copy. In inference mode they come here before they have decided.
            with self, torch._C.DisableTorchFunction():
                return operator._op_dk(COMPOSITE, *args, **(kwargs or {}))
        if operator.namespace in BUILT_IN:
            with torch._C.DisableTorchFunction():
                return self.built_in(operator, args, kwargs or {})
        with torch._C.DisableTorchFunction():
            on_device = any(map(is_on_device, tensors_in(args)))
        has_cuda = torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), "CUDA")
        keys = torch._C.DispatchKeySet(
            torch._C.DispatchKey.CUDA if on_device and has_cuda else torch._C.DispatchKey.CPU
        )
        with self, self.functions.entered():
            return operator.redispatch(keys, *args, **(kwargs or {}))

    def built_in(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        return operator(*args, **kwargs)
