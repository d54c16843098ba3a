# Kernels share this file's global names. So that a kernel may be called `sum` or `max`, the code here uses few
# built-in functions, and all its own names but the public ones start with an underscore.
from __future__ import annotations

import atexit as _atexit
import builtins as _builtins
import ctypes as _ctypes
import operator as _operator
import os as _os
import struct as _struct
import threading as _threading
import typing as _typing

from .arrays import Array, _adapter_of, _adapters, _Any, _Arrays, _Place

if _typing.TYPE_CHECKING:
    _Arguments = _typing.ParamSpec("_Arguments")
    _Result = _typing.TypeVar("_Result")

_Values = dict[str, _Any]
_REQUIRED: _Any = object()
_BROADCAST = -(2**63)

# For each type: the array libraries' name, its bytes, and the `struct` code of a value passed to a kernel.
_TYPES = {
    "bool": ("bool", 1, "?"),
    "i8": ("int8", 1, "b"),
    "i16": ("int16", 2, "h"),
    "i32": ("int32", 4, "i"),
    "i64": ("int64", 8, "q"),
    "u8": ("uint8", 1, "B"),
    "u16": ("uint16", 2, "H"),
    "u32": ("uint32", 4, "I"),
    "u64": ("uint64", 8, "Q"),
    "f16": ("float16", 2, "f"),
    "bf16": ("bfloat16", 2, "f"),
    "f32": ("float32", 4, "f"),
    "f64": ("float64", 8, "d"),
}
_COMPLEX = {"complex64": "float32", "complex128": "float64"}


class KernelError(RuntimeError):
    """A launch was refused or failed, or a kernel faulted."""


# What the dimensions of kernels are written with.
_min, _max, _abs = _builtins.min, _builtins.max, _builtins.abs


def _wrap(value: int, bits: int, signed: bool) -> int:
    least = -(1 << bits - 1) if signed else 0
    return (value - least) % (1 << bits) + least


def _divide(left: int, right: int) -> int:
    """Truncates, as C does."""
    return left // right if (left < 0) == (right < 0) else -(-left // right)


class _Axis(_typing.NamedTuple):
    """An axis of an array as it is stored."""

    text: str
    length: _typing.Callable[[_Values], int]
    linear: bool  # in each size, so that a length gives the size


class _Field(_typing.NamedTuple):
    """A member of an argument struct."""

    role: str  # size, value, buffer or strides
    name: str  # of the Python argument
    type: str = "i64"
    extents: tuple[int, ...] = ()
    axes: tuple[_Axis, ...] = ()
    strided: int = 0  # how many leading axes have a stride; the rest are contiguous
    direction: str = "in"
    used: bool = True
    shapes: bool = False  # a value that a dimension depends on


class _Layout(_typing.NamedTuple):
    shape: list[int]
    strides: list[int]  # in bytes


class _Plan(_typing.NamedTuple):
    """All of a launch but its addresses and values, for arrays of one kind and shape."""

    arrays: _Arrays
    place: _Place
    launcher: _Any
    pack: _typing.Callable[..., bytes]
    words: list[_Any]  # the struct's members
    # Picks the members out of: the addresses given, the numbers, the addresses of `new`, and `words`.
    arrange: _typing.Callable[[list[_Any]], tuple[_Any, ...]]
    new: list[tuple[int, tuple[int, ...], str]]  # of each array to allocate: position, shape and type
    handles: dict[int, _Handle]  # the place's, by stream


class _Planner:
    """Checks the arguments of a call, and works out its sizes and strides."""

    def __init__(self, kernel: _Kernel, arrays: tuple[Array, ...], known: _Values, like: Array) -> None:
        self.kernel = kernel
        self.given = {field.name: arrays[at] for at, field in enumerate(kernel.buffers) if arrays[at] is not None}
        self.known = known
        self.layouts = {field.name: self.layout_of(field) for field in kernel.buffers if field.name in self.given}
        self.arrays, self.place = self.find_place(like)
        self.infer_sizes()

    def error(self, name: str, reason: str) -> ValueError:
        return ValueError(f"{self.kernel.name}: {name} {reason}")

    def layout_of(self, field: _Field) -> _Layout:
        array = self.given[field.name]
        adapter = _adapter_of(array, f"{self.kernel.name}: {field.name}")
        wanted, size, _ = _TYPES[field.type]
        dtype = str(array.dtype).removeprefix("torch.")
        layout = _Layout(list(array.shape), adapter.byte_strides(array))
        if _COMPLEX.get(dtype) == wanted and field.axes and field.axes[-1].text == "2":
            layout = _Layout([*layout.shape, 2], [*layout.strides, size])
        elif dtype != wanted:
            raise TypeError(f"{self.kernel.name}: {field.name} must hold {wanted}, not {dtype}")
        if fault := adapter.fault(array, field.direction != "in"):
            raise self.error(field.name, fault)
        if len(layout.shape) != len(field.axes):
            raise self.error(field.name, f"must have the shape {self.axes_text(field)}, not {tuple(layout.shape)}")
        return layout

    def axes_text(self, field: _Field) -> str:
        return "(" + ", ".join(axis.text for axis in field.axes) + ")"

    def find_place(self, like: Array) -> tuple[_Arrays, _Place]:
        named = [*self.given.items(), *([] if like is None else [("like", like)])]
        found = [(name, _adapter_of(array, f"{self.kernel.name}: {name}"), array) for name, array in named]
        if not found:
            return _Arrays(), _Place("cpu", None)
        first_name, arrays, first = found[0]
        for name, adapter, array in found:
            if adapter.place(array) != arrays.place(first):
                raise self.error(name, f"is on {adapter.place(array)}, but {first_name} is on {arrays.place(first)}")
            if adapter.place(array).target == "cuda" and type(adapter) is not type(arrays):
                raise self.error(name, f"and {first_name} come from different libraries, each with its own stream")
        return arrays, arrays.place(first)

    def infer_sizes(self) -> None:
        axes = [
            (axis, self.layouts[field.name].shape[at])
            for field in self.kernel.buffers
            if field.name in self.layouts
            for at, axis in enumerate(field.axes)
            if axis.linear
        ]
        for _ in self.kernel.sizes:
            for axis, length in axes:
                self.solve(axis, length)
        for field in self.kernel.sizes:
            if field.name not in self.known:
                raise TypeError(f"{self.kernel.name}: no array's shape gives {field.name}; pass {field.name}=")

    def solve(self, axis: _Axis, length: int) -> None:
        for field in self.kernel.sizes:
            if field.name in self.known:
                continue
            try:
                at_zero, at_one = (axis.length({**self.known, field.name: size}) for size in (0, 1))
            except KeyError:
                continue
            if at_one != at_zero:
                self.known[field.name] = (length - at_zero) // (at_one - at_zero)

    def shape_of(self, field: _Field) -> list[int]:
        return [axis.length(self.known) for axis in field.axes]

    def strides_of(self, field: _Field) -> list[int]:
        """In elements. An axis that is never stepped along gets the stride that it would have if dense."""
        shape, size = self.shape_of(field), _TYPES[field.type][1]
        layout = self.layouts.get(field.name)
        if layout and layout.shape != shape:
            wanted = f"{self.axes_text(field)} = {tuple(shape)}"
            raise self.error(field.name, f"must have the shape {wanted}, not {tuple(layout.shape)}")
        strides: list[int] = []
        span = 1
        for at, length in list(enumerate(shape))[::-1]:
            stride = span
            if layout and length > 1 and 0 not in shape:
                stride, rest = divmod(layout.strides[at], size)
                if rest or stride < 0 or (at >= field.strided and stride != span):
                    reason = f"has a stride of {layout.strides[at]} bytes on axis {at}, where {span * size} is needed"
                    raise self.error(field.name, f"{reason}; make a contiguous copy")
            strides.insert(0, stride or _BROADCAST)
            span += stride * (length - 1 if length else 0)
        return strides[: field.strided]

    def offset_of(self, field: _Field) -> int:
        offset, rest = divmod(self.given[field.name].offset if field.name in self.given else 0, _TYPES[field.type][1])
        if rest:
            raise self.error(field.name, "is not aligned to its elements")
        return int(offset)

    def plan(self) -> _Plan:
        kernel = self.kernel
        strides = {field.name: self.strides_of(field) for field in kernel.buffers}
        codes = "@"
        words: list[_Any] = []
        first_word: dict[str, int] = {}
        for field in kernel.fields:
            first_word.setdefault(field.name, len(words))
            if field.role == "buffer":
                more = [0, self.offset_of(field)] if self.place.target == "opencl" else [0]
                codes += "Pq"[: len(more)]
            elif field.role == "value":
                more = [0] * _count(field.extents)
                codes += _TYPES[field.type][2] * len(more)
            else:
                more = strides[field.name] if field.role == "strides" else [self.known[field.name]]
                codes += "q" * len(more)
            words += more
        slots = [first_word[name] for name in self.given]
        slots += [first_word[field.name] + at for field in kernel.values for at in range(_count(field.extents))]
        new = []
        for at, field in enumerate(kernel.buffers):
            if field.name not in self.given and field.direction == "out":
                new.append((at, tuple(self.shape_of(field)), _TYPES[field.type][0]))
                slots.append(first_word[field.name])
            elif field.name not in self.given and field.used:
                raise TypeError(f"{kernel.name}: {field.name} must be an array, not None")
        launcher = kernel.module.function(self.place, kernel.launchers, _ctypes.c_void_p, _ctypes.c_char_p)
        order = [slots.index(word) if word in slots else len(slots) + word for word in range(len(words))]
        # Two spare members, because itemgetter gives a tuple only for several.
        pack, arrange = _struct.Struct(codes + "qq").pack, _operator.itemgetter(*order, -1, -1)
        handles = kernel.module.handles.setdefault(self.place, {})
        return _Plan(self.arrays, self.place, launcher, pack, [*words, 0], arrange, new, handles)


def _count(extents: tuple[int, ...]) -> int:
    return extents[0] * _count(extents[1:]) if extents else 1


def _flatten(value: _Any, extents: tuple[int, ...], what: str) -> list[_Any]:
    if not extents:
        return [value]
    if not hasattr(value, "__len__") or len(value) != extents[0]:
        raise ValueError(f"{what} must be a sequence of {extents[0]}, not {value!r}")
    return [number for item in value for number in _flatten(item, extents[1:], what)]


class _Kernel:
    MOST_PLANS = 1024

    def __init__(self, module: _Module, name: str, launchers: dict[str, str], fields: list[_Field]) -> None:
        self.module, self.name, self.launchers, self.fields = module, name, launchers, fields
        self.sizes = [field for field in fields if field.role == "size"]
        self.values = [field for field in fields if field.role == "value"]
        self.buffers = [field for field in fields if field.role == "buffer"]
        self.has_extents = bool([field for field in self.values if field.extents])
        self.shape_values = [at for at, field in enumerate(self.values) if field.shapes]
        self.plans: dict[tuple[_Any, ...], _Plan] = {}

    def launch(
        self, arrays: tuple[Array, ...], values: tuple[_Any, ...], sizes: tuple[int | None, ...], like: Array
    ) -> tuple[Array, ...]:
        """Gives the arrays, with those that it allocated."""
        key: list[_Any] = [sizes]
        numbers: list[_Any] = []
        first = None
        for array in arrays:
            if array is None:
                key.append(None)
                continue
            adapter = _adapters.get(type(array)) or self.first_adapter(arrays, array)
            facts, address = adapter.inspect(array)
            key += adapter, facts
            numbers.append(address)
            if first is None:
                first = array
        if like is not None:
            adapter = _adapter_of(like, f"{self.name}: like")
            key += adapter, adapter.place(like)
            first = like if first is None else first
        numbers += self.flat(values) if self.has_extents else values
        for at in self.shape_values:
            key += _flatten(values[at], self.values[at].extents, self.name)

        plan = self.plans.get(tuple(key)) or self.make_plan(tuple(key), arrays, values, sizes, like)
        for at, shape, dtype in plan.new:
            # Zeros, because a kernel need not write every element.
            array = plan.arrays.zeros(first, shape, dtype)
            numbers.append(plan.arrays.inspect(array)[1])
            arrays = (*arrays[:at], array, *arrays[at + 1 :])
        try:
            arguments = plan.pack(*plan.arrange(numbers + plan.words))
        except (_struct.error, OverflowError):
            self.check_values(values)
            raise
        self.module.launch(plan, arguments, arrays)
        return arrays

    def first_adapter(self, arrays: tuple[Array, ...], array: Array) -> _Arrays:
        name = [field.name for at, field in enumerate(self.buffers) if arrays[at] is array][0]
        if array is _REQUIRED:
            raise TypeError(f"{self.name}: {name} is missing")
        return _adapter_of(array, f"{self.name}: {name}")

    def flat(self, values: tuple[_Any, ...]) -> list[_Any]:
        named = [(values[at], field.extents, f"{self.name}: {field.name}") for at, field in enumerate(self.values)]
        return [number for value in named for number in _flatten(*value)]

    def check_values(self, values: tuple[_Any, ...]) -> None:
        for at, field in enumerate(self.values):
            if values[at] is _REQUIRED:
                raise TypeError(f"{self.name}: {field.name} is missing") from None
            for number in _flatten(values[at], field.extents, f"{self.name}: {field.name}"):
                try:
                    _struct.pack(_TYPES[field.type][2], number)
                except (_struct.error, OverflowError):
                    error = ValueError if hasattr(number, "__index__") else TypeError
                    raise error(f"{self.name}: {field.name} is {field.type}, which cannot hold {number!r}") from None

    def make_plan(
        self,
        key: tuple[_Any, ...],
        arrays: tuple[Array, ...],
        values: tuple[_Any, ...],
        sizes: tuple[int | None, ...],
        like: Array,
    ) -> _Plan:
        self.check_values(values)
        known: _Values = {self.values[at].name: values[at] for at in self.shape_values}
        for at, size in enumerate(sizes):
            if size is not None:
                known[self.sizes[at].name] = _operator.index(size)
        plan = _Planner(self, arrays, known, like).plan()
        if len(self.plans) >= self.MOST_PLANS:
            self.plans.clear()
        self.plans[key] = plan
        return plan


class _Handle(_typing.NamedTuple):
    pointer: _ctypes.c_void_p
    finish: _typing.Callable[[_ctypes.c_void_p], int]
    stream: _Any  # kept alive for as long as the handle


class _Module:
    """The shared library, and a handle for each device and stream that has been used."""

    def __init__(self, name: str, handle_names: dict[str, str]) -> None:
        self.name, self.handle_names = name, handle_names
        self.path = _os.path.join(_os.path.dirname(_os.path.abspath(__file__)), f"lib{name}.so")
        self.library: _ctypes.CDLL | None = None
        self.handles: dict[_Place, dict[int, _Handle]] = {}
        self.lock = _threading.RLock()  # a handle serves one thread at a time
        self.held_back: list[tuple[_Plan, bytes, tuple[Array, ...]]] | None = None  # while a call is being bound
        _atexit.register(self.close)

    def function(self, place: _Place, names: dict[str, str], *parameters: _Any, suffix: str = "") -> _Any:
        if place.target not in names:
            targets = ", ".join(self.handle_names)
            raise ValueError(f"the arrays are on {place}, but {self.name} was generated only for {targets}")
        if self.library is None:
            try:
                self.library = _ctypes.CDLL(self.path)
            except OSError as error:
                raise OSError(
                    f"{error}; compile the generated code into it, or name another with load_library"
                ) from None
        function = self.library[names[place.target] + suffix]
        function.argtypes = parameters
        return function

    def handle_call(self, place: _Place, suffix: str, *parameters: _Any) -> _Any:
        return self.function(place, self.handle_names, _ctypes.c_void_p, *parameters, suffix=suffix)

    def error(self, place: _Place, handle: _ctypes.c_void_p) -> KernelError:
        text = self.handle_call(place, "_error")
        text.restype = _ctypes.c_char_p
        return KernelError(text(handle).decode(errors="replace") if handle else f"cannot open {self.name} on {place}")

    def open(self, plan: _Plan, stream: int) -> _ctypes.c_void_p:
        handle = _ctypes.c_void_p()
        call = self.handle_call(plan.place, "_open", _ctypes.c_int if plan.place.target == "cpu" else _ctypes.c_void_p)
        if plan.arrays.on_device(plan.place, lambda: int(call(_ctypes.byref(handle), stream))):
            error = self.error(plan.place, handle)
            self.handle_call(plan.place, "_close")(handle)
            raise error
        return handle

    def bind(self, kernel: _typing.Callable[..., _Result], given: _Any, named: _Any) -> _typing.Callable[[], _Result]:
        own = getattr(kernel, "__globals__", {}).get(f"_kernel_{getattr(kernel, '__name__', '')}")
        if getattr(own, "module", None) is not self:
            raise TypeError(f"{kernel!r} is not a kernel of {self.name}")
        with self.lock:
            self.held_back = []
            try:
                result = kernel(*given, **named)
                ((plan, arguments, arrays),) = self.held_back
            finally:
                self.held_back = None
        adapters = [(array, _adapter_of(array, self.name)) for array in arrays if array is not None]
        movable = [(array, array.data_ptr()) for array, adapter in adapters if adapter.can_move]

        def bound() -> _Result:
            for array, address in movable:
                if array.data_ptr() != address:
                    raise ValueError(f"{kernel.__name__}: a tensor has moved since it was bound; bind it again")
            self.launch(plan, arguments, arrays)
            return result

        return bound

    def launch(self, plan: _Plan, arguments: bytes, arrays: tuple[Array, ...]) -> None:
        place = plan.place
        stream, owner = plan.arrays.stream(place)
        with self.lock:
            if self.held_back is not None:
                return self.held_back.append((plan, arguments, arrays))
            handle = plan.handles.get(stream)
            if handle is None:
                finish = self.handle_call(place, "_finish")
                handle = plan.handles[stream] = _Handle(self.open(plan, stream), finish, owner)
            # On the CPU the kernel has ended, so a fault is raised by the call that caused it.
            if plan.launcher(handle.pointer, arguments) or (place.target == "cpu" and handle.finish(handle.pointer)):
                raise self.error(place, handle.pointer)

    def finish(self) -> None:
        with self.lock:
            for place, handles in list(self.handles.items()):
                for handle in handles.values():
                    if handle.finish(handle.pointer):
                        raise self.error(place, handle.pointer)

    def close(self) -> None:
        with self.lock:
            try:
                self.finish()
            finally:
                for place, handles in list(self.handles.items()):
                    while handles:
                        self.handle_call(place, "_close")(handles.popitem()[1].pointer)

    def load(self, path: str | _os.PathLike[str]) -> None:
        if self.library is not None:
            raise RuntimeError(f"{self.path} is loaded already")
        self.path = _os.path.abspath(path)
