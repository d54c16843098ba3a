# What differs between array libraries. A generated module has all after these imports in place of runtime.py's import
# of this file, so runtime.py must make them too.
from __future__ import annotations

import builtins as _builtins
import ctypes as _ctypes
import typing as _typing

#: A NumPy, PyTorch, CuPy or PyOpenCL array.
Array = _typing.Any

_Any = _typing.Any
_HEADER_BYTES = object.__basicsize__
_pointer_at = _ctypes.c_size_t.from_address


class _Place(_typing.NamedTuple):
    target: str
    device: _Any

    def __str__(self) -> str:
        return "the CPU" if self.target == "cpu" else f"{self.target} device {self.device}"


class _Arrays:
    """What differs between array libraries. This one is NumPy."""

    can_move = False  # whether an array that is in use may be given other memory

    def inspect(self, array: Array) -> tuple[_Any, _Any]:
        """Everything that a launch's plan depends on, cheaply; and the array's address."""
        # In NumPy's C interface the address follows the object's header. `array.ctypes` takes longer than a launch.
        address = _pointer_at(_builtins.id(array) + _HEADER_BYTES).value
        return (array.shape, array.strides, array.dtype, array.flags.num), address

    def place(self, array: Array) -> _Place:
        return _Place("cpu", None)

    def byte_strides(self, array: Array) -> list[int]:
        return list(array.strides)

    def fault(self, array: Array, written: bool) -> str | None:
        if hasattr(array, "mask"):
            return "has a mask, which a kernel would not see"
        if written and not array.flags.writeable:
            return "is read-only"
        return None if array.flags.aligned else "is not aligned to its elements"

    def zeros(self, like: Array, shape: tuple[int, ...], dtype: str) -> Array:
        import numpy

        return numpy.zeros(shape, dtype)

    def stream(self, place: _Place) -> tuple[int, _Any]:
        """The current stream's address, and what keeps it alive."""
        return 0, None

    def on_device(self, place: _Place, action: _typing.Callable[[], int]) -> int:
        return action()


class _TorchArrays(_Arrays):
    can_move = True

    def __init__(self) -> None:
        import torch

        self.torch: _Any = torch

    def tracked(self, array: Array) -> bool:
        return bool(array.requires_grad and self.torch.is_grad_enabled())

    def inspect(self, array: Array) -> tuple[_Any, _Any]:
        lazy = array.is_conj() or array.is_neg() or (array.requires_grad and self.tracked(array))
        return (array.shape, array.stride(), array.dtype, array.device, lazy), array.data_ptr()

    def place(self, array: Array) -> _Place:
        return _Place(array.device.type, array.device.index)

    def byte_strides(self, array: Array) -> list[int]:
        return [stride * array.element_size() for stride in array.stride()]

    def fault(self, array: Array, written: bool) -> str | None:
        if self.tracked(array):
            return "requires a gradient, which a kernel does not record; detach it or use torch.no_grad()"
        lazy = array.is_conj() or array.is_neg()
        return "is conjugated or negated lazily; call resolve_conj() or resolve_neg()" if lazy else None

    def zeros(self, like: Array, shape: tuple[int, ...], dtype: str) -> Array:
        return like.new_zeros(shape, dtype=getattr(self.torch, dtype))

    def stream(self, place: _Place) -> tuple[int, _Any]:
        # torch.cuda.current_stream() builds an object, which takes as long as the launch itself.
        return (self.torch._C._cuda_getCurrentRawStream(place.device) if place.target == "cuda" else 0), None

    def on_device(self, place: _Place, action: _typing.Callable[[], int]) -> int:
        with self.torch.cuda.device(place.device if place.target == "cuda" else -1):
            return action()


class _CupyArrays(_Arrays):
    def __init__(self) -> None:
        import cupy

        self.cupy: _Any = cupy

    def inspect(self, array: Array) -> tuple[_Any, _Any]:
        data = array.data
        return (array.shape, array.strides, array.dtype, data.device_id), data.ptr

    def place(self, array: Array) -> _Place:
        return _Place("cuda", array.data.device_id)

    def fault(self, array: Array, written: bool) -> str | None:
        return None

    def zeros(self, like: Array, shape: tuple[int, ...], dtype: str) -> Array:
        with like.device:
            return self.cupy.zeros(shape, dtype)

    def stream(self, place: _Place) -> tuple[int, _Any]:
        stream = self.cupy.cuda.get_current_stream(place.device)
        return stream.ptr, stream

    def on_device(self, place: _Place, action: _typing.Callable[[], int]) -> int:
        with self.cupy.cuda.Device(place.device):
            return action()


class _OpenclArrays(_Arrays):
    def __init__(self) -> None:
        import pyopencl

        self.opencl: _Any = pyopencl

    def inspect(self, array: Array) -> tuple[_Any, _Any]:
        data, queue = array.base_data, array.queue
        key = array.shape, array.strides, array.dtype, array.offset, queue and queue.int_ptr, type(data)
        return key, getattr(data, "int_ptr", 0)

    def place(self, array: Array) -> _Place:
        return _Place("opencl", array.queue)

    def fault(self, array: Array, written: bool) -> str | None:
        if array.base_data is not None and not isinstance(array.base_data, self.opencl.MemoryObjectHolder):
            return "is not held in an OpenCL buffer"
        return "has no queue; give it one with with_queue()" if array.queue is None else None

    def zeros(self, like: Array, shape: tuple[int, ...], dtype: str) -> Array:
        return self.opencl.array.zeros(like.queue, shape, dtype, allocator=like.allocator)

    def stream(self, place: _Place) -> tuple[int, _Any]:
        return place.device.int_ptr, place.device


_KINDS = {
    ("numpy", "ndarray"): _Arrays,
    ("torch", "Tensor"): _TorchArrays,
    ("cupy", "ndarray"): _CupyArrays,
    ("pyopencl", "Array"): _OpenclArrays,
}
_adapters: dict[type, _Arrays] = {}


def _adapter_of(array: Array, what: str) -> _Arrays:
    if type(array) in _adapters:
        return _adapters[type(array)]
    for base in type(array).__mro__:
        if kind := _KINDS.get((base.__module__.partition(".")[0], base.__name__)):
            return _adapters.setdefault(type(array), kind())
    raise TypeError(f"{what} must be a NumPy, PyTorch, CuPy or PyOpenCL array, not {type(array).__name__}")
