"""Compares samples/flow with PyFR: results on random states, and times on the same device.

The mesh is a periodic square or cube of cubic elements. Each side keeps its own layout, and visits the pairs of face
points in the order of its own addresses. A call is timed alone, on inputs that have just been put back: a kernel that
replaces states by fluxes would otherwise soon be working on NaN.
"""

from __future__ import annotations

import argparse
import functools
import importlib
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import harness
import numpy as np
import pyopencl as cl
from flow_inputs import GAMMA, periodic_faces, random_states, to_aosoa
from flow_timing import Call, CudaQueue, OpenclQueue, best_times, device_times
from pyfr.backends import get_backend
from pyfr.backends.base import BaseKernelProvider
from pyfr.inifile import Inifile
from pyfr.shapes import HexShape, QuadShape

TOLERANCES = {"f64": 1e-12, "f32": 2e-5}  # relative to the largest value in an array
CONSTANTS = {"gamma": GAMMA, "mu": 0.001, "Pr": 0.72, "ldg-beta": 0.5, "ldg-tau": 0.1}
CONSTANTS |= {"rho": 1.1, "u": 1.3, "v": -0.4, "w": 0.2, "p": 0.9, "cpTw": 3.0}  # of the stream and the wall
WEIGHTS = {"a": 0.3, "b": 0.2, "e": 0.1}
ERROR_TOLERANCE = {"absolute": 0.01, "relative": 0.1}

# The arguments that each kernel both reads and writes, and those that it leaves alone with this `ldg-beta`.
UPDATED = {
    "rate_of_change": ["divergence"],
    "rk_stage": ["u", "stage"],
    "rk_last_stage": ["u"],
    "rk_first_adaptive_stage": ["u", "stage"],
    "rk_adaptive_stage": ["u", "stage", "error"],
    **{f"gradient_{shape}": ["gradient"] for shape in ("curved", "linear")},
    **{f"viscous_flux_{shape}": ["f"] for shape in ("curved", "linear")},
    **{f"{kind}face_flux": ["left", "right"] for kind in ("", "viscous_")},
    **{f"{kind}{face}_flux": ["left"] for kind in ("", "viscous_") for face in ("halo", "wall", "far_field")},
}
UNUSED = {
    "face_solution": ["left", "right_common"],
    "halo_solution": ["left"],
    "viscous_face_flux": ["right_gradient"],
    "viscous_halo_flux": ["right_gradient"],
}

# The views, each as its pool and its side of the faces.
VIEWS = {"left": ("faces", 0), "right": ("faces", 1), "left_common": ("common", 0), "right_common": ("common", 1)}
VIEWS |= {"left_gradient": ("face_gradients", 0), "right_gradient": ("face_gradients", 1)}
PAIRED = ("normal", "message", "gradient_message")


@dataclass(frozen=True)
class Mesh:
    real: str
    ndims: int
    across: int

    @property
    def points(self) -> int:
        return int(4**self.ndims)

    @property
    def face_points(self) -> int:
        return self.ndims * self.points // 2

    @property
    def elements(self) -> int:
        return int(self.across**self.ndims)

    @functools.cached_property
    def sides(self) -> Any:
        return periodic_faces(self.ndims, self.across, self.points // 4)

    def array(self, name: str, same_sound: bool) -> Any:
        """Dimensions first, then extents."""
        random, dtype, n = np.random.default_rng(list(name.encode())), np.dtype(f"float{self.real[1:]}"), self.ndims
        volume, pool, pairs = (self.points, self.elements), (self.face_points, self.elements), self.sides[0].shape[1:]
        if name in (states := {"u": volume, "old": volume, "faces": pool, "common": pool, "message": pairs}):
            return random_states(random, states[name], n, dtype, same_sound)
        shape = {
            "stage": (*volume, n + 2),
            "error": (*volume, n + 2),
            "f": (*volume, n, n + 2),
            "metric": (*volume, n, n),
            "inverse_jacobian": volume,
            "corners": (self.elements, 2**n, n),
            "at": (self.points, n),
            "normal": (*pairs, n),
            "gradient_message": (*pairs, n, n + 2),
            "face_gradients": (*pool, n, n + 2),
        }[name]
        values = 2 * random.random(shape, dtype) - 1
        if name == "corners":
            return 0.15 * values + (np.arange(2**n)[:, None] >> np.arange(n) & 1).astype(dtype)
        return values


@dataclass(frozen=True)
class Case:
    module: str
    kernel: str
    original: str  # a template under pyfr, or one of the back end's own kernels
    arguments: str  # ours=theirs, or ours=theirs:data where the data is not named as ours is
    options: dict[str, Any] = field(default_factory=dict)  # of the template
    values: tuple[str, ...] = ()  # our arguments by value
    riemann: str = "rusanov"

    @property
    def buffers(self) -> list[tuple[str, str, str]]:
        words = (word.replace(":", "=").split("=") for word in self.arguments.split())
        return [(ours, theirs, data[0] if data else ours) for ours, theirs, *data in words]

    @property
    def arrays(self) -> list[str]:
        return list(dict.fromkeys(VIEWS[data][0] if data in VIEWS else data for _, _, data in self.buffers))

    def moved_bytes(self, arrays: dict[str, Any]) -> int:
        """What the kernel must read and write. A view takes half of its pool, and its side's table of offsets."""
        total, tables = 0, {}
        for name, _, data in self.buffers:
            if name in ("-", *UNUSED.get(self.kernel, [])):
                continue
            pool, side = VIEWS.get(data, (data, None))
            size = arrays[pool].nbytes
            if side is not None:
                size //= 2
                tables[side] = arrays[pool].shape[0] * arrays[pool].shape[1] // 2 * np.int32().nbytes
            total += size * (2 if name in UPDATED.get(self.kernel, []) else 1)
        return total + sum(tables.values())

    def name(self, mesh: Mesh) -> str:
        return f"{self.kernel}{' ' + self.riemann if self.kernel == 'face_flux' else ''} {mesh.ndims}-D {mesh.real}"

    def source(self, mesh: Mesh, lanes: int) -> harness.Module:
        defines = [f"real={mesh.real}", f"ndims={mesh.ndims}", f"lanes={lanes}"]
        defines += [f"riemann={self.riemann}", "roe_damping=2"] * (self.module == "euler")
        return harness.Module(f"flow/{self.module}.kg", tuple(defines))


def all_cases() -> list[Case]:
    euler, viscous, rk = "solvers.euler.kernels.", "solvers.navstokes.kernels.", "integrators.std.kernels.rkvdh2"
    gradients, ns = "solvers.baseadvecdiff.kernels.gradcoru", "navier_stokes"
    curved, linear, shape = {"ktype": "curved"}, {"ktype": "linear"}, "corners=verts at=upts"
    far = {"bctype": "char-riem-inv", "bccfluxstate": "ghost"}
    wall, at_wall = {"bctype": "no-slp-isot-wall", "bccfluxstate": "ghost-imperm"}, ("wall_velocity", "wall_enthalpy")
    face, registers = "left=ul normal=nl", "u=r1 stage=r2"
    # fmt: off
    return [
        Case("euler", "flux_curved", euler + "tflux", "u=u metric=smats f=f", curved),
        Case("euler", "flux_linear", euler + "tflux", f"u=u {shape} f=f", linear),
        Case("euler", "rate_of_change", "solvers.baseadvec.kernels.negdivconf",
             "divergence=tdivtconf:stage inverse_jacobian=rcpdjac", {"src_macros": []}),
        *(Case("euler", "face_flux", euler + "intcflux", f"{face} right=ur", riemann=name)
          for name in ("rusanov", "hll", "hllc", "roe")),
        Case("euler", "halo_flux", euler + "mpicflux", f"{face} right=ur:message"),
        Case("euler", "wall_flux", euler + "bccflux", face, {"bctype": "slp-adia-wall"}),
        Case("euler", "far_field_flux", euler + "bccflux", face, far, ("stream",)),
        Case(ns, "gradient_curved", gradients, "gradient=gradu:f metric=smats inverse_jacobian=rcpdjac", curved),
        Case(ns, "gradient_linear", gradients, f"gradient=gradu:f {shape}", linear),
        Case(ns, "viscous_flux_curved", viscous + "tflux", "u=u metric=smats f=f", curved),
        Case(ns, "viscous_flux_linear", viscous + "tflux", f"u=u {shape} f=f", linear),
        Case(ns, "face_solution", viscous + "intconu", "left=ulin right=urin left_common=ulout right_common=urout"),
        Case(ns, "halo_solution", viscous + "mpiconu", "left=ulin right=urin:message common=ulout:left_common"),
        Case(ns, "wall_solution", viscous + "bcconu", "left=ulin common=ulout:left_common -=nlin:normal", wall,
             at_wall),
        Case(ns, "far_field_solution", viscous + "bcconu", "left=ulin normal=nlin common=ulout:left_common", far,
             ("stream",)),
        Case(ns, "viscous_face_flux", viscous + "intcflux",
             f"{face} right=ur left_gradient=gradul right_gradient=gradur"),
        Case(ns, "viscous_halo_flux", viscous + "mpicflux",
             f"{face} right=ur:message left_gradient=gradul right_gradient=gradur:gradient_message"),
        Case(ns, "viscous_wall_flux", viscous + "bccflux", f"{face} left_gradient=gradul", wall, at_wall),
        Case(ns, "viscous_far_field_flux", viscous + "bccflux", f"{face} -=gradul:left_gradient", far, ("stream",)),
        *(Case("exchange", way + what, way, arguments) for way in ("pack", "unpack") for what, arguments in (
            ("", "u=view:left message=xchgmat"),
            ("_gradient", "gradient=view:left_gradient message=xchgmat:gradient_message"))),
        Case("stepping", "rk_stage", rk, registers, {"stage": 0, "errest": False}, ("a", "b")),
        Case("stepping", "rk_last_stage", rk, registers, {"stage": 2, "errest": False}, ("b",)),
        Case("stepping", "rk_first_adaptive_stage", rk, f"{registers} old=rold error=rerr",
             {"stage": 0, "errest": True}, tuple(WEIGHTS)),
        Case("stepping", "rk_adaptive_stage", rk, f"{registers} error=rerr",
             {"stage": 1, "errest": True}, tuple(WEIGHTS)),
        Case("stepping", "error_norm", "reduction", "u=u old=old error=error", values=tuple(ERROR_TOLERANCE)),
    ]
    # fmt: on


def open_backend(name: str, real: str) -> Any:
    """A back end takes one kernel of each name, so each case opens its own."""
    if name == "openmp":  # Matrix products are not compared, so libxsmm need not be installed.
        vars(importlib.import_module("pyfr.backends.openmp.xsmm"))["OpenMPXSMMKernels"] = BaseKernelProvider
    precision = "double" if real == "f64" else "single"
    # With a CUDA-aware MPI, packing does not go on to copy to the host.
    return get_backend(name, Inifile(f"[backend]\nprecision = {precision}\n[backend-cuda]\nmpi-type = cuda-aware"))


class Original:
    """PyFR's kernel for a case, on its own matrices."""

    def __init__(self, backend: Any, case: Case, mesh: Mesh, arrays: dict[str, Any]) -> None:
        self.backend, self.case, self.mesh, self.arrays = backend, case, mesh, arrays
        point, element = mesh.sides[0]
        self.order = np.lexsort((element, point, element // backend.csubsz * backend.blocks))
        self.matrices = {name: self.matrix(name) for name in arrays}
        self.kernel = self.build({theirs: self.argument(data) for _, theirs, data in case.buffers})

    def axes(self, name: str) -> tuple[int, ...]:
        """Where PyFR puts each axis."""
        rank = self.arrays[name].ndim
        if name in (*PAIRED, "corners"):
            return (*range(1, rank), 0)
        return {2: (0, 1), 3: (0, 2, 1), 4: (2, 0, 3, 1)}[rank]

    def matrix(self, name: str) -> Any:
        array = (self.arrays[name][self.order] if name in PAIRED else self.arrays[name]).transpose(self.axes(name))
        if name.endswith("message"):
            array = array.reshape(-1, array.shape[-2] * array.shape[-1])
            return self.backend.xchg_matrix(array.shape, array)
        return self.backend.matrix(array.shape, array, tags=set() if name in ("at", "normal") else {"align"})

    def argument(self, data: str) -> Any:
        if data not in VIEWS:
            return self.matrices[data]
        pool, side = VIEWS[data]
        point, element = self.mesh.sides[side][:, self.order]
        matrix, step = (np.full_like(point, value) for value in (self.matrices[pool].mid, self.mesh.face_points))
        view = self.backend.xchg_view if self.case.module == "exchange" else self.backend.view
        return view(matrix, point, element, step, self.arrays[pool].shape[2:])

    def build(self, arguments: dict[str, Any]) -> Any:
        original, mesh = self.case.original, self.mesh
        if original in ("pack", "unpack"):
            arguments["view"].xchgmat = arguments["xchgmat"]
            return self.backend.kernel(original, arguments["view"])
        if original == "reduction":
            kernel = self.backend.kernel(original, *arguments.values(), method="errest", norm="l2")
            kernel.bind(*ERROR_TOLERANCE.values())
            return kernel
        options = {"ndims": mesh.ndims, "nvars": mesh.ndims + 2, "nverts": 2**mesh.ndims, "c": CONSTANTS}
        options |= {"jac_exprs": (QuadShape if mesh.ndims == 2 else HexShape).jac_exprs, "rsolver": self.case.riemann}
        options |= {"visc_corr": "none", "shock_capturing": "none", "nstages": 3}
        options |= {name: [weight] * 3 for name, weight in WEIGHTS.items()} | self.case.options
        sizes = [len(self.order)] if "faces" in self.arrays else [mesh.points, mesh.elements]
        self.backend.pointwise.register(f"pyfr.{original}")
        return self.backend.kernel(original.split(".")[-1], tplargs=options, dims=sizes, dt=1.0, **arguments)

    def call(self) -> Call:
        copies = [(matrix, self.matrix(name)) for name, matrix in self.matrices.items() if is_replaced(name)]
        run = self.backend.run_kernels
        if self.backend.name == "openmp":
            restore = functools.partial(put_back, [(matrix.data, copy.data) for matrix, copy in copies])
        else:
            restore = functools.partial(run, [self.backend.kernel("copy", *pair) for pair in copies])
        queue = CudaQueue(self.backend._stream._as_parameter_) if self.backend.name == "cuda" else None
        return Call(restore, lambda: run([self.kernel]), self.backend.wait, queue)

    def results(self) -> dict[str, Any]:
        results = {}
        for name, matrix in self.matrices.items():
            axes = self.axes(name)
            array = matrix.get().reshape(self.arrays[name].transpose(axes).shape).transpose(np.argsort(axes))
            results[name] = array[np.argsort(self.order)] if name in PAIRED else array
        if "a" in self.case.values:  # PyFR's two registers change places at each stage.
            results["u"], results["stage"] = results["stage"], results["u"]
        if self.case.original == "reduction":
            results["total"] = self.kernel.retval
        return results


def put_back(pairs: list[tuple[Any, Any]]) -> None:
    """For both sides on a CPU, since how an array was copied decides how much of it the cache holds."""
    for array, copy in pairs:
        array.reshape(-1)[:] = copy.reshape(-1)


def is_replaced(name: str) -> bool:
    """Whether some kernel both reads and writes an array."""
    return name in ("u", "stage", "error", "f", "faces")


def by_value(mesh: Mesh) -> dict[str, Any]:
    rho, velocity = CONSTANTS["rho"], np.array([CONSTANTS[name] for name in "uvw"[: mesh.ndims]])
    stream = [rho, *rho * velocity, CONSTANTS["p"] / (GAMMA - 1) + 0.5 * rho * velocity @ velocity]
    boundary = {"stream": stream, "wall_velocity": list(velocity), "wall_enthalpy": CONSTANTS["cpTw"]}
    return {**boundary, **WEIGHTS, **ERROR_TOLERANCE}


def prepare_ours(
    target: harness.Target, case: Case, mesh: Mesh, lanes: int, arrays: dict[str, Any]
) -> tuple[Call, Callable[[dict[str, Any]], float]]:
    """Our call, and what gives the greatest difference of its results from the original's."""
    row = -(-mesh.elements // lanes) * lanes * (mesh.ndims + 2)
    offsets = [point * row + e // lanes * lanes * (mesh.ndims + 2) + e % lanes for point, e in mesh.sides]
    order = np.argsort(offsets[0])

    @functools.cache  # PyFR also keeps equal tables once.
    def table(side: int | None) -> Any:
        """A side's offsets, or the steps."""
        values = np.full(len(order), mesh.face_points * row) if side is None else offsets[side][order]
        return target.upload(values.astype(np.int32))

    def stored(name: str, array: Any) -> Any:
        if name in PAIRED:
            return np.ascontiguousarray(np.moveaxis(array[order], 0, -1))
        return to_aosoa(array, 1 if name == "corners" else 2, lanes) if array.ndim > 2 else array

    buffers = {name: target.upload(stored(name, array)) for name, array in arrays.items()}
    saved = [
        (buffer, target.upload(stored(name, arrays[name]))) for name, buffer in buffers.items() if is_replaced(name)
    ]
    arguments = {name: by_value(mesh)[name] for name in case.values}
    if "faces" not in arrays and "face_gradients" not in arrays:
        arguments["elements"] = mesh.elements
    if case.original == "reduction":
        arguments["total"] = buffers["total"] = target.upload(np.zeros(mesh.ndims + 2, arrays["u"].dtype))
    for name, _, data in case.buffers:
        if name != "-" and data in VIEWS:
            pool, side = VIEWS[data]
            arguments[name] = buffers[pool].reshape(-1)
            arguments[f"{name}_offsets"] = table(side)
            if pool == "face_gradients":
                arguments[f"{name}_steps"] = table(None)
        elif name != "-":
            arguments[name] = buffers[data]

    def array_difference(name: str, expected: Any) -> float:
        gaps = abs(target.download(buffers[name]) - stored(name, expected))
        if gaps.ndim > expected.ndim and mesh.elements % lanes:
            gaps[..., -1, :, mesh.elements % lanes :] = 0  # the padding of the last block
        return float(gaps.max() / abs(expected).max())

    def difference(expected: dict[str, Any]) -> float:
        return float(np.max([array_difference(name, array) for name, array in expected.items()]))

    module = target.load(case.source(mesh, lanes))
    bound = module.bind(getattr(module, case.kernel), **arguments)  # as PyFR's are
    queue = CudaQueue(0) if target.name == "cuda" else OpenclQueue(target.queue)
    return Call(functools.partial(put_back, saved), bound, target.wait, queue), difference


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["openmp", "opencl", "cuda"], help="PyFR's; by default cuda or openmp")
    parser.add_argument("--real", nargs="+", choices=TOLERANCES, default=list(TOLERANCES))
    parser.add_argument("--ndims", nargs="+", type=int, choices=[2, 3], default=[3, 2])
    parser.add_argument("--across", type=int, help="elements along a side of the cube")
    options = harness.parse_options(parser)
    backend = options.backend or ("cuda" if harness.is_gpu() else "openmp")
    across = options.across or (48 if harness.is_gpu() else 24)
    # A square has about as many points as the cube.
    meshes = [
        Mesh(real, n, across if n == 3 else 16 * round(across**1.5 / 8)) for n in options.ndims for real in options.real
    ]
    lanes = {real: open_backend(backend, real).soasz for real in options.real}
    # PyFR's OpenCL packing cannot be parted from a copy to the host, and its reduction does not build on PoCL.
    left_out = ("pack", "unpack", "reduction") if backend == "opencl" else ()
    cases = [case for case in all_cases() if case.original not in left_out]
    rows = [(case, mesh) for mesh in meshes for case in cases if harness.is_chosen(case.name(mesh), options)]

    with harness.processes() as pool:
        modules = dict.fromkeys(case.source(mesh, lanes[mesh.real]) for case, mesh in rows)
        for job in [pool.submit(module.build, name, options) for name in options.targets for module in modules]:
            job.result()

    profiles: Any = cl.command_queue_properties.PROFILING_ENABLE if backend == "cuda" else 0
    queue = cl.CommandQueue(cl.Context([harness.device()]), properties=profiles)
    targets = [harness.Target(name, queue, options.folder) for name in options.targets]
    report, rate = harness.Report(f"PyFR {backend}", options.targets), harness.copy_rate(queue, 1 << 27)
    for case, mesh in rows:
        # PyFR's HLL estimates the left wave with the right side's speed of sound. They agree where the two are equal.
        arrays = {name: mesh.array(name, same_sound=case.riemann == "hll") for name in case.arrays}
        original = Original(open_backend(backend, mesh.real), case, mesh, arrays)
        calls, differences = zip(*(prepare_ours(target, case, mesh, lanes[mesh.real], arrays) for target in targets))
        both = [original.call(), *calls]
        seconds, *ours = device_times(both) if backend == "cuda" else best_times(both, case.kernel in UPDATED)
        row, expected = harness.Row(case.name(mesh), seconds, dict(zip(options.targets, ours))), original.results()
        row.floor = case.moved_bytes(arrays) / rate
        for target, difference in zip(targets, differences):
            if not (error := difference(expected)) <= TOLERANCES[mesh.real]:
                row.wrong.append(f"{target.name} is off by {error:.1e}")
        report.add(row)
    return report.close()


if __name__ == "__main__":
    sys.exit(main())
