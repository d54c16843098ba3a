"""Compares samples/scattering with sasmodels: results on random parameters, and times on the same device.

The reference is sasmodels in double precision with a fixed 150-point rule, since its adaptive rules stop at about three
digits. Its time is that of its kernels alone, and on a CPU the better of its C and OpenCL builds.
"""

from __future__ import annotations

import argparse
import copy
import inspect
import sys
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import harness
import numpy as np
import pyopencl as cl
from sasmodels import core, details, direct_model, generate, kernelcl

FAMILIES = {
    "spheres": "sphere fuzzy_sphere core_shell_sphere vesicle multilayer_vesicle linear_pearls",
    "cylinders": "cylinder hollow_cylinder core_shell_cylinder core_shell_bicelle elliptical_cylinder",
    "ellipsoids": "ellipsoid core_shell_ellipsoid triaxial_ellipsoid",
    "parallelepipeds": "parallelepiped rectangular_prism hollow_rectangular_prism",
    "lamellae": "lamellar lamellar_hg",
    "polymers": "mono_gauss_coil poly_gauss_coil star_polymer",
    "fractals": "fractal fractal_core_shell mass_fractal surface_fractal",
}
NUMPY_MODELS = ("poly_gauss_coil",)  # which sasmodels does not run on a GPU
DTYPES: dict[str, Any] = {"f32": np.dtype(np.float32), "f64": np.dtype(np.float64)}
TOLERANCES = {"f32": 2e-4, "f64": 1e-9}
COUNTS = ("n_shells", "num_pearls", "arms")
JITTERS = {"theta": "pitch", "phi": "roll", "psi": "twist"}
REFERENCE_POINTS = 150
MOST_DISPERSED = 5  # that sasmodels allows at once
CHECKED_POINTS = 12

Parameters = dict[str, float]


@dataclass
class Case:
    model: str
    family: str
    real: str
    oriented: bool

    def __post_init__(self) -> None:
        self.info = core.load_model_info(self.model)
        self.kernel = self.model + "_2d" * self.oriented
        self.module = harness.Module(f"scattering/{self.family}.kg", (f"real={self.real}",))
        self.poses = harness.Module("scattering/poses.kg", (f"real={self.real}",))
        self.angles = [p.name for p in self.info.parameters.orientation_parameters]

    def random_parameters(self, rng: Any) -> Parameters:
        values = {"scale": rng.uniform(0.5, 2), "background": 1e-3}
        for p in self.info.parameters.kernel_parameters:
            if p.type == "orientation":
                values[p.name] = rng.uniform(0, 90)
            else:
                values[p.name] = int(p.default) if p.name in COUNTS else p.default * rng.uniform(0.85, 1.15)
        return values

    def dispersed(self, values: Parameters, sizes: list[str], points: int) -> Parameters:
        spread = dict.fromkeys(sizes, (0.1, points)) | dict.fromkeys(self.angles * self.oriented, (8, 3))
        values = values.copy()
        for name, (width, count) in list(spread.items())[-MOST_DISPERSED:]:
            values |= {f"{name}_pd": width, f"{name}_pd_n": count}
        return values

    def timed_q(self, has_sizes: bool, scale: float) -> Any:
        """A detector's pixels, or a curve for a model that averages over all orientations."""
        gpu = harness.is_gpu()
        if self.oriented:
            side = np.linspace(-0.2, 0.2, round((256 if gpu else 32) * scale**0.5))
            return np.stack(np.meshgrid(side, side), axis=-1).reshape(-1, 2)
        isotropic = (1 << 20 if gpu else 1 << 14) * (1 if has_sizes else 8)
        return np.geomspace(0.001, 0.3, round(scale * ((2048 if gpu else 128) if self.angles else isotropic)))


def original_kernel(model: Any, q: Any) -> Any:
    return model.make_kernel([q] if q.ndim == 1 else [q[:, 0].copy(), q[:, 1].copy()])


def reference_model(name: str) -> Any:
    info = copy.copy(core.load_model_info(name))
    info.source = list(info.source or [])
    generate.set_integration_size(info, REFERENCE_POINTS)
    return core.build_model(info, dtype="double!", platform="dll")


def original_models(name: str, real: str) -> list[Any]:
    info, dtype = core.load_model_info(name), DTYPES[real]
    if name in NUMPY_MODELS:
        return [core.build_model(info)]
    on_device = kernelcl.GpuModel(generate.make_source(info), info, dtype)
    return [on_device] if harness.is_gpu() else [on_device, core.build_model(info, f"{dtype}!", platform="dll")]


def compile_original(name: str, real: str) -> bool:
    """Whether it builds. In f64 its quadrature tables are too large for the constant memory of NVIDIA's GPUs."""
    if real == "f64":
        reference_model(name)
    try:
        if name not in NUMPY_MODELS:
            original_models(name, real)[0].get_function("Iq")
    except cl.RuntimeError:
        print(f"Left out: sasmodels cannot build {name} in {real} for this device.", flush=True)
        return False
    return True


def original_time(model: Any, q: Any, values: Parameters) -> float:
    kernel = original_kernel(model, q)
    call_details, packed, _ = details.make_kernel_args(kernel, direct_model.get_mesh(model.info, values, kernel.dim))
    events: list[Any] = []
    on_device = isinstance(model, kernelcl.GpuModel)
    if on_device:
        function = type(model).get_function(model, "Iq" if q.ndim == 1 else "Iqxy")

        def recorded(*arguments: Any, **options: Any) -> Any:
            events.append(function(*arguments, **options))
            return events[-1]

        model.get_function = lambda name: recorded

    times: list[float] = []
    while len(times) < 4 and sum(times[on_device:]) < 0.05:
        events.clear()
        start = time.perf_counter()
        kernel._call_kernel(call_details, packed, 0.0, False, 0)
        elapsed = time.perf_counter() - start
        times.append(sum(e.profile.end - e.profile.start for e in events) * 1e-9 if on_device else elapsed)
    return min(times)


def size_names(case: Case, target: harness.Target) -> list[str]:
    """The parameters that the kernel takes as distributions."""
    arguments = inspect.signature(getattr(target.load(case.module), case.kernel)).parameters
    names = [p.name for p in case.info.parameters.kernel_parameters]
    return [name for name in names if name in arguments and "Array" in arguments[name].annotation]


def launcher(case: Case, target: harness.Target, q: Any, values: Parameters) -> tuple[Callable[[], None], Any]:
    """A call of kgenc's kernels, with the distributions that sasmodels makes, and the array that it writes."""

    def upload(array: Any) -> Any:
        return target.upload(np.ascontiguousarray(array, DTYPES[case.real]))

    mesh = direct_model.get_mesh(case.info, values, "2d" if case.oriented else "1d")
    pairs = {p.name: np.stack(entry[1:], axis=1) for p, entry in zip(case.info.parameters.call_parameters, mesh)}
    function, sizes = getattr(target.load(case.module), case.kernel), size_names(case, target)
    wanted = [name for name in inspect.signature(function).parameters if name in values]
    arguments = {name: upload(pairs[name]) if name in sizes else values[name] for name in wanted}
    arguments.update(q=upload(q), intensity=upload(np.full(len(q), np.nan)))
    if not case.oriented:
        return lambda: function(**arguments), arguments["intensity"]

    jitters = {name: upload(pairs.get(angle, [[0, 1]])) for angle, name in JITTERS.items()}
    poses = upload(np.zeros([len(jitter) for jitter in jitters.values()] + [7]))
    make_poses, pose = target.load(case.poses).make_poses, poses.reshape(-1, 7)

    def call() -> None:
        make_poses(values["theta"], values["phi"], values.get("psi", 0), poses=poses, **jitters)
        function(pose=pose, **arguments)

    return call, arguments["intensity"]


def reference(model: Any, q: Any, values: Parameters) -> tuple[Any, Any]:
    """The intensities, and what errors are relative to: the largest nearby, since a minimum can be a zero."""
    exact, nearby = (direct_model.call_kernel(original_kernel(model, q * step), values) for step in (1, 1.02))
    return exact, np.maximum(abs(exact), abs(nearby))


def compare(case: Case, targets: list[harness.Target], seed: int, scale: float) -> harness.Row:
    rng = np.random.default_rng([seed, zlib.crc32(case.kernel.encode())])
    values, sizes = case.random_parameters(rng), size_names(case, targets[0])
    q = case.timed_q(bool(sizes), scale).astype(DTYPES[case.real]).astype(np.float64)
    # Only one size varies in the timed run. With more, the kernels that factor their sums would gain by that alone.
    timed = case.dispersed(values, sizes[:1], 15 if case.angles else 35)
    row = harness.Row(
        f"{case.kernel} {case.real}", min(original_time(m, q, timed) for m in original_models(case.model, case.real))
    )

    exact_model = reference_model(case.model)
    for parameters in (timed, case.dispersed(values, sizes, 2)):
        checked = rng.choice(len(q), CHECKED_POINTS)
        expected, size = reference(exact_model, q[checked], parameters)
        for target in targets:
            call, intensity = launcher(case, target, q if parameters is timed else q[checked], parameters)
            call()
            if parameters is timed:
                row.times[target.name] = harness.best_time(call, target.wait)
            actual = target.download(intensity)[checked if parameters is timed else ...]
            if not (error := np.max(abs(actual - expected) / size)) <= TOLERANCES[case.real]:
                row.wrong.append(f"{target.name} is off by {error:.1e}")
    return row


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of values of q")
    options = harness.parse_options(parser)
    cases = [
        case
        for family, models in FAMILIES.items()
        for model in models.split()
        for oriented in (False, True)
        for real in DTYPES
        if (case := Case(model, family, real, oriented)).angles or not oriented
        if harness.is_chosen(f"{case.kernel} {real}", options)
        if not (model in NUMPY_MODELS and harness.is_gpu())
    ]

    reference_model("cylinder")  # writes the rule that the workers share
    with harness.processes() as pool:
        modules = dict.fromkeys(module for case in cases for module in (case.module, *[case.poses] * case.oriented))
        jobs = [pool.submit(module.build, name, options) for name in options.targets for module in modules]
        builds = {pair: pool.submit(compile_original, *pair) for pair in {(case.model, case.real) for case in cases}}
        for job in jobs:
            job.result()
        cases = [case for case in cases if builds[case.model, case.real].result()]

    environment = kernelcl.environment()
    queue = cl.CommandQueue(environment.context[generate.F64])
    timed_queue = cl.CommandQueue(queue.context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    environment.queue = dict.fromkeys(environment.queue, timed_queue)
    targets = [harness.Target(name, queue, options.folder) for name in options.targets]
    report = harness.Report("sasmodels", options.targets)
    for case in cases:
        report.add(compare(case, targets, options.seed, options.scale))
    return report.close()


if __name__ == "__main__":
    sys.exit(main())
