"""Compares samples/tensor with avecl: results on random HD frames, and times on the same device.

avecl is not on PyPI, so it comes from a checkout of DeepFaceLive. It compiles each kernel for the shapes at hand.
"""

from __future__ import annotations

import argparse
import collections
import collections.abc
import functools
import importlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import harness
import numpy as np
import pyopencl as cl

H, W = 1080, 1920
DTYPES: dict[str, Any] = {"f32": np.dtype(np.float32), "u8": np.dtype(np.uint8)}
AFFINE: Any = np.array([[0.9, 0.1, 20], [-0.1, 0.9, 150]], np.float32)
EDGE = 4  # pixels, within which the two treat what lies outside an image differently
# A place is rounded to f32, so a sample between two pixels of noise is good to about W / 2^24.
SAMPLED = 4 * W / 2**24


@dataclass
class Case:
    source: str
    inputs: str  # keys of the data
    original: Callable[..., Any]  # of avecl and the inputs
    call: Callable[..., Any]  # of the module, the inputs and the output
    tolerance: float = 0  # relative to the largest result
    types: str = "f32 u8"
    defines: tuple[str, ...] = ()
    edges_differ: bool = False

    def module(self, element: str) -> harness.Module:
        return harness.Module(f"tensor/{self.source}.kg", (f"T={element}", *self.defines))


VIEWS: dict[tuple[int, tuple[int, ...]], Any] = {}


def view(x: Any, *shape: int) -> Any:
    """Made once for each comparison, since PyOpenCL takes as long to reshape as a quick kernel takes to run."""
    if (id(x), shape) not in VIEWS:
        VIEWS[id(x), shape] = x, x.reshape(*shape)
    return VIEWS[id(x), shape][1]


def planes(x: Any) -> Any:
    return view(x, -1, *x.shape[-2:])


def rows(x: Any) -> Any:
    return view(x, -1, x.shape[-1])


def on_planes(kernel: str, *values: Any) -> Callable[..., Any]:
    return lambda module, *arrays: getattr(module, kernel)(*values, *map(planes, arrays))


def colour_conversion(kernel: str) -> Callable[..., Any]:
    return lambda module, x, y: getattr(module, kernel)(view(x, 3, -1, W), view(y, 3, -1, W))


def warp(kind: str, types: str, *defines: str) -> Case:
    def original(lib: Any, x: Any) -> Any:
        return lib.remap_np_affine(x, AFFINE, lib.EInterpolation[kind.upper()], inverse=True)

    call = on_planes("warp_affine", AFFINE.tolist())
    return Case("geometry", "x", original, call, SAMPLED, types, (f"interpolate={kind}", *defines))


# fmt: off
CASES = {
    "add": Case("elementwise", "x x2", lambda lib, a, b: a + b, lambda m, *a: m.add(*a)),
    "maximum": Case("elementwise", "x x2", lambda lib, a, b: lib.max_(a, b), lambda m, *a: m.maximum(*a)),
    "normalise": Case(
        "elementwise", "x gain gain", lambda lib, *a: lib.any_wise("O=I1*I0+I2", *a),
        lambda m, x, gain, bias, y: m.normalise(x, view(gain, 3), view(bias, 3), y), 1e-6, "f32"),
    "cast to f16": Case(
        "elementwise", "x", lambda lib, x: x.cast(np.float16),
        lambda m, x, y: m.cast_to_f16(view(x, -1), view(y, -1))),
    "concat": Case(
        "layout", "x x2", lambda lib, a, b: lib.concat([a, b], 2), on_planes("concat")),
    "tile": Case(
        "layout", "x", lambda lib, x: lib.tile(x, (1, 1, 2, 1)),
        lambda m, x, y: m.tile(planes(x), view(y, -1, 2, H, W))),
    "pad": Case("layout", "x", lambda lib, x: lib.pad(x, [(0, 0), (0, 0), (5, 3), (7, 9)]), on_planes("pad", 5, 7)),
    "slice": Case("layout", "x", lambda lib, x: x[:, :, 10::2, 7:], on_planes("slice", [10, 7], [2, 1])),
    "transpose": Case("layout", "x", lambda lib, x: x.transpose((0, 1, 3, 2)), on_planes("transpose")),
    "to pixels": Case("layout", "x", lambda lib, x: x.transpose((0, 2, 3, 1)), lambda m, *a: m.to_pixels(*a)),
    "to planes": Case("layout", "pixels", lambda lib, x: x.transpose((0, 3, 1, 2)), lambda m, *a: m.to_planes(*a)),
    "sum of columns": Case(
        "reductions", "x", lambda lib, x: x.sum(2), lambda m, x, y: m.reduce_sum(planes(x), rows(y)), 1e-5, "f32"),
    "max of rows": Case("reductions", "x", lambda lib, x: x.max(3), lambda m, x, y: m.row_max(rows(x), view(y, -1))),
    "max of planes": Case(
        "reductions", "x", lambda lib, x: x.max((2, 3)),
        lambda m, x, y: m.row_max(view(x, -1, H * W), view(y, -1))),
    "depthwise convolution": Case(
        "filters", "x filter", lambda lib, x, weights: lib.depthwise_conv2D(x, weights),
        lambda m, *a: m.depthwise_conv(*a), 1e-6, defines=("reach=3",)),
    "Gaussian blur": Case(
        "filters", "x", lambda lib, x: lib.gaussian_blur(x, 1.5), on_planes("gaussian_blur"), 1e-6,
        defines=("reach=3",), edges_differ=True),
    "erode": Case(
        "filters", "mask", lambda lib, x: lib.binary_erode_circle(x, 2), on_planes("erode"),
        defines=("reach=3",), edges_differ=True),
    "remap": Case(
        "geometry", "x places", lambda lib, x, places: lib.remap(x, places),
        lambda m, x, places, y: m.remap(planes(x), places, planes(y)), SAMPLED, defines=("interpolate=linear",)),
    "linear warp": warp("linear", "f32 u8"),
    "cubic warp": warp("cubic", "f32", "sharpness=0.5"),  # in u8, avecl wraps what overshoots
    "RGB to Lab": Case(
        "colour", "rgb", lambda lib, x: lib.cvt_color(x, "RGB", "LAB", 0),
        colour_conversion("rgb_to_lab"), 1e-3, "f32"),
}
# fmt: on


@functools.cache
def data(name: str, element: str) -> Any:
    """Both types get as many bytes. Two u8 values add up without overflow, which avecl would wrap."""
    rng, dtype = np.random.default_rng(len(name)), DTYPES[element]
    shape = ((16 if harness.is_gpu() else 4) // dtype.itemsize, 3, H, W)
    grid = functools.partial(np.meshgrid, np.arange(W), np.arange(H))
    makers: dict[str, Callable[[], Any]] = {
        "pixels": lambda: data("x", element).reshape(-1, H, W, 3),
        "rgb": lambda: data("x", element).reshape(3, -1, H, W),
        "mask": lambda: (data("x", element) > data("x", element).max() / 20).astype(dtype),
        "gain": lambda: rng.random((3, 1, 1), np.float32),
        "filter": lambda: rng.random((3, 3, 3), np.float32) / 9,
        "places": lambda: np.float32(np.stack([*grid(), np.ones((H, W))], axis=-1) @ AFFINE.T),
    }
    if name in makers:
        return makers[name]()
    return rng.random(shape, dtype) if element == "f32" else rng.integers(128, size=shape, dtype=dtype)


def import_avecl(folder: Path) -> Any:
    vars(collections)["Iterable"] = collections.abc.Iterable  # where it was until Python 3.10
    sys.path.append(str(folder))
    lib = importlib.import_module("xlib.avecl")
    info = next(info for info in lib.get_available_devices_info() if info.get_name() == harness.device().name)
    lib.set_default_device(lib.get_device(info))
    return lib


def error_of(case: Case, actual: Any, expected: Any) -> float:
    """Over the first and last planes. avecl truncates to u8 where the sample rounds, which may cost a level."""
    if expected.ndim == 4 and expected.shape[-1] > 3:
        inside = slice(EDGE, -EDGE) if case.edges_differ else slice(None)
        actual, expected = (planes(array)[[0, -1], inside, inside] for array in (actual, expected))
    elif expected.ndim == 4:
        actual, expected = actual[-1], expected[-1]
    level = expected.dtype == np.uint8 and case.tolerance > 0
    return float((abs(np.float32(actual) - np.float32(expected)).max() - level) / abs(expected).max())


def compare(name: str, element: str, lib: Any, targets: list[harness.Target], rate: float) -> harness.Row:
    VIEWS.clear()
    case = CASES[name]
    inputs = [data(key, element) for key in case.inputs.split()]
    original = functools.partial(case.original, lib, *map(lib.Tensor.from_value, inputs))
    expected = original().np()
    row = harness.Row(f"{name} {element}", harness.best_time(original, lib.get_default_device().wait))
    moved = 2 * expected.nbytes if name == "slice" else sum(array.nbytes for array in [*inputs, expected])
    row.floor = moved / rate
    for target in targets:
        arrays = [target.upload(array) for array in [*inputs, np.zeros_like(expected)]]
        call = functools.partial(case.call, target.load(case.module(element)), *arrays)
        row.times[target.name] = harness.best_time(call, target.wait)
        if not (error := error_of(case, target.download(arrays[-1]), expected)) <= case.tolerance:
            row.wrong.append(f"{target.name} is off by {error:.1e}")
    return row


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deepfacelive", type=Path, required=True, help="the folder that holds xlib/avecl")
    options = harness.parse_options(parser)
    lib = import_avecl(options.deepfacelive)
    pairs = [(name, element) for name, case in CASES.items() for element in case.types.split()]
    chosen = [pair for pair in pairs if harness.is_chosen(" ".join(pair), options)]

    with harness.processes() as pool:
        modules = dict.fromkeys(CASES[name].module(element) for name, element in chosen)
        for job in [pool.submit(module.build, name, options) for name in options.targets for module in modules]:
            job.result()

    queue = cl.CommandQueue(cl.Context([harness.device()]))
    targets = [harness.Target(name, queue, options.folder) for name in options.targets]
    rate = harness.copy_rate(queue, data("x", "u8").nbytes)
    report = harness.Report("avecl", options.targets)
    for name, element in chosen:
        report.add(compare(name, element, lib, targets, rate))
    return report.close()


if __name__ == "__main__":
    sys.exit(main())
