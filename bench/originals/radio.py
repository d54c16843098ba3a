"""Compares samples/radio with katsdpsigproc: results on random data, and times on the same device.

The original runs through OpenCL, with the best of a few work-group shapes for each operation at the timed size. With
--autotune its own, much longer, search adds one more.
"""

from __future__ import annotations

import argparse
import functools
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import harness
import numpy as np
import pyopencl as cl
from katsdpsigproc import fill, maskedsum, opencl, percentile, reduce, transpose
from katsdpsigproc.rfi import device as rfi
from katsdpsigproc.rfi import host

WIDTH, WINDOWS, SIGMA, FALLOFF = 13, 4, 11.0, 1.2
SIGMAS = [SIGMA * FALLOFF**-level for level in range(WINDOWS)]
HALO = 2**WINDOWS - WINDOWS - 1

FLOATS = harness.Module("radio/buffers.kg", ("element=f32",))
BYTES = harness.Module("radio/buffers.kg", ("element=u8",))
PAIRS = harness.Module("radio/buffers.kg", ("element=u64",))
STATISTICS = harness.Module("radio/statistics.kg")
FLAGGER = harness.Module("radio/flagger.kg")
MASKED_FLAGGER = harness.Module("radio/flagger.kg", ("use_channel_flags=true",))


def shapes(names: str, *rows: tuple[int, ...]) -> list[dict[str, int]]:
    return [dict(zip(names.split(), row)) for row in rows]


TRANSPOSE = shapes("block vtx vty", (16, 2, 2), (16, 4, 2), (32, 1, 2), (8, 4, 4), (16, 4, 4))
MASKED_SUM = shapes("size", (32,), (64,), (256,))
PERCENTILE = shapes("size wgsy", (32, 4), (64, 2), (128, 1), (256, 1))
BACKGROUND = shapes("wgs csplit", (32, 16), (128, 16), (256, 16), (128, 4))
NOISE = shapes("wgsx", (32,), (64,), (128,), (256,))
SUM_THRESHOLD = shapes("wgs vt", (128, 3), (128, 8), (256, 4), (64, 16))


class Shape(NamedTuple):
    channels: int
    baselines: int


@dataclass
class Case:
    """An operation of the original, and the kernel that does its job."""

    template: Callable[..., Any]  # of a context and `tuning=`
    tunings: list[dict[str, int]]
    instance: tuple[Any, ...]  # what `instantiate` takes after the queue
    inputs: dict[str, str]  # for each slot, a key of the data
    output: str
    module: harness.Module
    call: Callable[..., Any]  # of the module, the inputs and the output
    tolerance: float = 0  # relative to the largest result; for flags, the fraction that may differ
    by_rows: bool = False  # the original takes and gives transposed arrays
    view: Callable[[Any], Any] = lambda array: array  # as the kernel takes each array, which is not timed


@functools.cache
def data(name: str, shape: Shape) -> Any:
    """Noise on a smooth band, with narrow and broad interference."""
    rng, (channels, baselines) = np.random.default_rng(1), shape
    if name == "vis":
        parts = rng.standard_normal((*shape, 2), np.float32)
        parts[..., 0] += np.linspace(10, 20, channels, dtype=np.float32)[:, None]
        for width, level in ((1, 60), (2, 12), (4, 9)):
            channel, baseline = (rng.integers(size - width, size=channels * baselines // 200) for size in shape)
            for step in range(width):
                parts[channel + step, baseline, 0] += level
        return parts.view(np.complex64)[..., 0]
    if name == "deviations":
        values = data("vis", shape).real - np.linspace(10, 20, channels, dtype=np.float32)[:, None]
        return np.where(rng.random(shape, np.float32) < 1 / WIDTH, np.float32(0), values)
    makers: dict[str, Callable[[], Any]] = {
        "amplitudes": lambda: abs(data("vis", shape)),
        "bytes": lambda: rng.integers(256, size=shape, dtype=np.uint8),
        "mask": lambda: (rng.random(channels) < 0.8).astype(np.float32),
        "channel_flags": lambda: (rng.random(channels) < 0.1).astype(np.uint8),
        "noise": lambda: rng.uniform(0.9, 1.1, baselines).astype(np.float32),
    }
    return makers[name]() if name in makers else np.ascontiguousarray(data(name.removesuffix(".T"), shape).T)


def flagger_template(channels: int, context: Any, tuning: dict[str, Any]) -> Any:
    """Each part with the shape that was best for it alone."""
    template = rfi.FlaggerDeviceTemplate.__new__(rfi.FlaggerDeviceTemplate)
    template.background = rfi.BackgroundMedianFilterDeviceTemplate(context, WIDTH, tuning=BEST["background"])
    template.noise_est = rfi.NoiseEstMADTDeviceTemplate(context, channels, BEST["noise by rows"])
    template.threshold = rfi.ThresholdSumDeviceTemplate(context, WINDOWS, tuning=BEST["sum threshold"])
    template.transpose_deviations = transpose.TransposeTemplate(context, np.float32, "float", BEST["transpose f32"])
    template.transpose_flags = transpose.TransposeTemplate(context, np.uint8, "unsigned char", BEST["transpose u8"])
    return template


BEST: dict[str, Any] = {
    "background": BACKGROUND[1],
    "noise by rows": NOISE[2],
    "sum threshold": SUM_THRESHOLD[0],
    "transpose f32": TRANSPOSE[0],
    "transpose u8": TRANSPOSE[0],
}


def all_cases(shape: Shape) -> dict[str, Case]:
    channels, rows, bind = shape.channels, shape[::-1], functools.partial
    median, simple = rfi.BackgroundMedianFilterDeviceTemplate, rfi.ThresholdSimpleDeviceTemplate
    thresholded = {"deviations": "deviations", "noise": "noise"}
    simple_shapes = shapes("wgsx wgsy", (32, 4), (256, 1))
    # fmt: off
    return {
        "fill f32": Case(
            bind(fill.FillTemplate, dtype=np.float32, ctype="float"), shapes("wgs", (128,), (256,), (512,)),
            (shape,), {}, "data", FLOATS, lambda m, out: m.fill(0, out), view=lambda x: x.reshape(-1)),
        "fill u8": Case(
            bind(fill.FillTemplate, dtype=np.uint8, ctype="unsigned char"), shapes("wgs", (128,), (256,), (512,)),
            (shape,), {}, "data", BYTES, lambda m, out: m.fill(0, out), view=lambda x: x.reshape(-1)),
        "transpose f32": Case(
            bind(transpose.TransposeTemplate, dtype=np.float32, ctype="float"), TRANSPOSE,
            (shape,), {"src": "amplitudes"}, "dest", FLOATS, lambda m, *a: m.transpose(*a)),
        "transpose u8": Case(
            bind(transpose.TransposeTemplate, dtype=np.uint8, ctype="unsigned char"), TRANSPOSE,
            (shape,), {"src": "bytes"}, "dest", BYTES, lambda m, *a: m.transpose(*a)),
        "transpose complex": Case(
            bind(transpose.TransposeTemplate, dtype=np.complex64, ctype="float2"), TRANSPOSE[:4],
            (shape,), {"src": "vis"}, "dest", PAIRS, lambda m, *a: m.transpose(*a), view=lambda x: x.view(np.uint64)),
        "reduce rows": Case(
            bind(reduce.HReduceTemplate, dtype=np.float32, ctype="float", op="a + b", identity="0"),
            shapes("wgsx wgsy", (32, 4), (64, 4), (128, 2), (256, 1)),
            (rows,), {"src": "amplitudes.T"}, "dest", FLOATS, lambda m, *a: m.reduce_rows(*a), 1e-5),
        "masked sum": Case(
            maskedsum.MaskedSumTemplate, MASKED_SUM,
            (shape,), {"src": "vis", "mask": "mask"}, "dest", STATISTICS, lambda m, *a: m.masked_sum(*a), 1e-5),
        "masked sum of amplitudes": Case(
            bind(maskedsum.MaskedSumTemplate, use_amplitudes=True), MASKED_SUM, (shape,),
            {"src": "vis", "mask": "mask"}, "dest", STATISTICS, lambda m, *a: m.masked_sum_of_amplitudes(*a), 1e-5),
        "percentiles": Case(
            bind(percentile.Percentile5Template, max_columns=channels), PERCENTILE,
            (rows,), {"src": "amplitudes.T"}, "dest", STATISTICS, lambda m, *a: m.percentiles(*a)),
        "percentiles of amplitudes": Case(
            bind(percentile.Percentile5Template, max_columns=channels, is_amplitude=False), PERCENTILE,
            (rows,), {"src": "vis.T"}, "dest", STATISTICS, lambda m, *a: m.percentiles_of_amplitudes(*a), 1e-6),
        "background": Case(
            bind(median, width=WIDTH), BACKGROUND, shape, {"vis": "vis"}, "deviations",
            FLAGGER, lambda m, vis, out: m.subtract_background(vis, None, None, out), 1e-6),
        "background with channel flags": Case(
            bind(median, width=WIDTH, use_flags=True), BACKGROUND, shape, {"vis": "vis", "flags": "channel_flags"},
            "deviations", MASKED_FLAGGER, lambda m, vis, bad, out: m.subtract_background(vis, bad, None, out), 1e-6),
        # This form of the original scales its median in double precision.
        "noise": Case(
            rfi.NoiseEstMADDeviceTemplate, shapes("wgsx wgsy", (32, 8), (32, 32), (8, 32)),
            shape, {"deviations": "deviations"}, "noise", FLAGGER, lambda m, *a: m.estimate_noise(*a), 2**-23),
        "noise by rows": Case(
            bind(rfi.NoiseEstMADTDeviceTemplate, max_channels=channels), NOISE,
            shape, {"deviations": "deviations.T"}, "noise", FLAGGER, lambda m, *a: m.estimate_noise_by_rows(*a)),
        "threshold": Case(
            bind(simple, transposed=False), simple_shapes,
            (*shape, SIGMA), thresholded, "flags", FLAGGER, lambda m, *a: m.threshold(SIGMA, *a)),
        "threshold by rows": Case(
            bind(simple, transposed=True), simple_shapes, (*shape, SIGMA), thresholded | {"deviations": "deviations.T"},
            "flags", FLAGGER, lambda m, *a: m.threshold_by_rows(SIGMA, *a)),
        "sum threshold": Case(
            rfi.ThresholdSumDeviceTemplate, SUM_THRESHOLD,
            (*shape, SIGMA), thresholded, "flags", FLAGGER, lambda m, *a: m.sum_threshold(SIGMAS, *a), by_rows=True),
        # The amplitudes differ in their last bit, which now and then decides a flag.
        "whole flagger": Case(
            bind(flagger_template, channels), [{}], (*shape, {}, {}, {"n_sigma": SIGMA}), {"vis": "vis"}, "flags",
            FLAGGER, lambda m, vis, out: m.flag(SIGMAS, vis, None, None, flags=out), 1e-6),
    }
    # fmt: on


def compile_original(name: str, shape: Shape, tuning: dict[str, int]) -> None:
    all_cases(shape)[name].template(opencl.Context(cl.Context([harness.device()])), tuning=tuning)


@functools.cache
def on_device(queue: Any, name: str, shape: Shape) -> Any:
    return cl.array.to_device(queue, np.atleast_2d(data(name, shape)))


def copy_rows(queue: Any, target: Any, source: Any) -> None:
    """Into a padded buffer. The original's own copies do not work with the present PyOpenCL."""
    row, pitch = (array.shape[-1] * array.dtype.itemsize for array in (source, target))
    corners: dict[str, Any] = {"src_origin": (0, 0), "dst_origin": (0, 0), "region": (row, len(source))}
    cl.enqueue_copy(queue, target.data, source.data, src_pitches=(row,), dst_pitches=(pitch,), **corners)


def run_original(name: str, case: Case, queue: Any, shape: Shape, autotune: bool) -> tuple[float, Any]:
    """Its best time, and its result."""
    best, its_queue = np.inf, opencl.CommandQueue(opencl.Context(queue.context), queue)
    for tuning in [*case.tunings, *[None] * autotune]:
        operation = case.template(its_queue.context, tuning=tuning).instantiate(its_queue, *case.instance)
        operation.ensure_all_bound()
        for slot, key in case.inputs.items():
            source = on_device(queue, key + ".T" * (case.by_rows and key != "noise"), shape)
            copy_rows(queue, operation.buffer(slot).buffer, source)
        if (seconds := harness.best_time(operation, queue.finish)) < best:
            best, BEST[name], output = seconds, tuning, operation.buffer(case.output)
    result = output.buffer.get(queue)[tuple(map(slice, output.shape))]
    return best, result.T if case.by_rows else result


def difference(name: str, actual: Any, expected: Any, shape: Shape) -> float:
    if expected.dtype != np.uint8:
        return float(np.max(abs(actual - expected)) / max(np.max(abs(expected)), 1))
    if name == "sum threshold":
        # At the band's ends the original's device code lets windows hang over, and its host code does not.
        on_host = host.ThresholdSumHost(SIGMA)(data("deviations", shape)[:, :64], data("noise", shape)[:64])
        if (on_host != actual[:, :64]).any():
            return 1
    inside = slice(HALO, -HALO) if name in ("sum threshold", "whole flagger") else ...
    return float(np.mean(actual[inside] != expected[inside]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--channels", type=int, default=4096)
    parser.add_argument("--baselines", type=int, help="the default is 8320 on a GPU and 544 on a CPU")
    parser.add_argument("--autotune", action="store_true")
    options = harness.parse_options(parser)
    shape = Shape(options.channels, options.baselines or (8320 if harness.is_gpu() else 544))
    cases = {name: case for name, case in all_cases(shape).items() if harness.is_chosen(name, options)}

    with harness.processes() as pool:
        modules = dict.fromkeys(case.module for case in cases.values())
        jobs = [pool.submit(module.build, name, options) for name in options.targets for module in modules]
        jobs += [pool.submit(compile_original, name, shape, each) for name in cases for each in cases[name].tunings]
        for job in jobs:
            job.result()

    queue = cl.CommandQueue(cl.Context([harness.device()]))
    targets = [harness.Target(name, queue, options.folder) for name in options.targets]
    rate = harness.copy_rate(queue, shape.channels * shape.baselines * 8)
    report = harness.Report("katsdpsigproc", options.targets)
    for name, case in cases.items():
        seconds, expected = run_original(name, case, queue, shape, options.autotune)
        inputs = [data(key, shape) for key in case.inputs.values()]
        row = harness.Row(name, seconds, floor=sum(array.nbytes for array in [*inputs, expected]) / rate)
        for target in targets:
            arrays = [target.upload(array) for array in [*inputs, np.full(expected.shape, 77, expected.dtype)]]
            call = functools.partial(case.call, target.load(case.module), *map(case.view, arrays))
            row.times[target.name] = harness.best_time(call, target.wait)
            if not (error := difference(name, target.download(arrays[-1]), expected, shape)) <= case.tolerance:
                row.wrong.append(f"{target.name} is off by {error:.1e}")
        report.add(row)
    return report.close()


if __name__ == "__main__":
    sys.exit(main())
