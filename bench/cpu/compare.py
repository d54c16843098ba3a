"""Times the cpu target beside Numba, Halide, gcc's plain loop and memcpy, and checks that all agree.

The contenders take turns, and each keeps its best time. Their inputs and outputs are the same NumPy arrays.
"""

import argparse
import ctypes
import functools
import importlib
import math
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).resolve().parent
PEERS = ("gcc", "numba", "halide", "halide by hand")

# Each array's type and shape; the last is the output. All but the last workload outgrow a 32 MiB cache.
WORKLOADS = {
    "saxpy_f32": "f4 16777216; f4 16777216; f4 16777216",
    "requant_add_i8": "i1 67108864; i1 67108864; i1 67108864",
    "bias_silu_f16": "f2 8192 4095; f2 4095; f2 8192 4095",
    "hwc_u8_to_chw_f16": "u1 8 1080 1920 3; f4 3; f2 8 3 1080 1920",
    "transpose_f32": "f4 4096 4096; f4 4096 4096",
    "transpose_u8": "u1 8000 8016; u1 8016 8000",
    "sum_all_f32": "f4 33554432; f4",
    "sum_short_rows": "f4 2097152 13; f4 2097152",
    "sum_narrow_cols": "f4 2097152 13; f4 13",
    "masked_sum_c64": "f4 4096 4032 2; f4 4096; f4 4032 2",
    "argmax_rows_f16": "f2 50000 1000; i4 50000",
    "softmax_f32": "f4 4096 4096; f4 4096 4096",
    "layernorm_f16": "f2 32768 768; f2 768; f2 32768 768",
    "blur3_f32": "f4 4098 4098; f4 4096 4096",
    "blur5_u8": "u1 8196 8196; u1 8192 8192",
    "median3_u8": "u1 8194 8194; u1 8192 8192",
    "life_wrap_u8": "u1 8000 8000; u1 8000 8000",
    "laplace3d_f32": "f4 258 258 258; f4 256 256 256",
    "depthwise3_f16": "f2 8 256 114 114; f2 256 3 3; f2 8 256 112 112",
    "histogram_u8": "u1 67108864; i4 256",
    "matvec3_aos_f32": "f4 2097152 3 3; f4 2097152 3; f4 2097152 3",
    "euler_flux_f64": "f8 5 1000000; f8 3 3 1000000; f8 3 5 1000000",
    "sphere_iq_f64": "f8 8192; f8 256; f8 256; f8 8192",
}
# Relative to the largest value. The peers' long f32 sums drift.
TOLERANCES = {"f2": 2e-3, "f4": 1e-3, "f8": 1e-12}

Call = Callable[[], Any]


def make_arrays(name: str) -> list[Any]:
    random, arrays = np.random.default_rng(1), []
    for kind, *sizes in map(str.split, WORKLOADS[name].split(";")):
        shape = tuple(map(int, sizes))
        if kind[0] == "f":
            arrays.append(np.asarray(random.random(shape, np.float32) + np.float32(0.5), kind))
        else:
            arrays.append(random.integers(np.iinfo(kind).min, np.iinfo(kind).max, shape, kind, endpoint=True))
    if name == "life_wrap_u8":
        arrays[0] &= 1
    if name == "sphere_iq_f64":
        arrays[1] *= 40
    return arrays


class Contenders:
    def __init__(self, options: argparse.Namespace) -> None:
        self.threads, self.peers, folder = options.threads, options.peers, options.folder
        # OpenMP would bind this thread to one core, and with it the threads that Halide starts later.
        for variable in ("OMP_PROC_BIND", "OMP_PLACES"):
            os.environ.pop(variable, None)
        for variable in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "HL_NUM_THREADS"):
            os.environ[variable] = str(self.threads)
        subprocess.run([options.kgenc, HERE / "workloads.kg", "-t", "cpu", "--python", "-o", folder], check=True)
        for source, name, level in (
            (folder / "workloads_cpu.c", "workloads", "-O2"),
            (HERE / "plain.c", "plain", "-O3"),
        ):
            library, flags = folder / f"lib{name}.so", f"{level} -march=native -fopenmp -shared -fPIC".split()
            if not library.exists() or library.stat().st_mtime < source.stat().st_mtime:
                subprocess.run(["gcc", *flags, source, "-lm", "-o", library], check=True)
        sys.path.append(str(folder))
        self.ours, self.plain = importlib.import_module("workloads"), ctypes.CDLL(str(folder / "libplain.so"))

    def in_c(self, name: str, sizes: list[int], arrays: list[Any]) -> Call:
        pointers = [array.ctypes.data_as(ctypes.c_void_p) for array in (np.array(sizes, np.int64), *arrays)]
        return functools.partial(getattr(self.plain, name), *pointers)

    def copy(self, arrays: list[Any]) -> Call:
        """Moves as many bytes as the arrays hold."""
        half = sum(array.nbytes for array in arrays) // 2
        return self.in_c("copy", [half, self.threads], [np.ones(half, np.uint8), np.ones(half, np.uint8)])

    def calls(self, name: str, arrays: list[Any]) -> dict[str, Call]:
        found: dict[str, Call] = {"kgenc": functools.partial(getattr(self.ours, name), *arrays)}
        found["gcc"] = self.in_c(name, [n for a in arrays for n in a.shape], arrays)
        if "numba" in self.peers and hasattr(numba := importlib.import_module("with_numba"), name):
            found["numba"] = functools.partial(getattr(numba, name), *arrays)
        if "halide" in self.peers:
            halide = importlib.import_module("with_halide")
            found["halide"] = halide.prepare(name, arrays[:-1], arrays[-1], self.threads, by_hand=False)
            if name in halide.BY_HAND:
                found["halide by hand"] = halide.prepare(name, arrays[:-1], arrays[-1], self.threads, by_hand=True)
        return found


def check(calls: dict[str, Call], output: Any) -> None:
    """Against the plain loop."""
    calls["gcc"]()
    expected = output.astype(np.float64)
    allowed = TOLERANCES.get(output.dtype.str[1:], 0) * abs(expected).max()
    for name, call in calls.items():
        output[...] = 77
        call()
        if not (error := abs(output - expected).max()) <= allowed:
            sys.exit(f"{name} is off by {error:.3g}")


def best_times(calls: dict[str, Call], rounds: int, clock: Callable[[], float]) -> dict[str, float]:
    """A turn is two calls, the first of which wakes the threads. A slow contender takes fewer turns.

    The order is reversed at each round, since the cache holds more of an input the longer it has been in use.
    """
    best = dict.fromkeys(calls, math.inf)
    for turn in range(rounds):
        for name, call in list(calls.items())[:: -1 if turn % 2 else 1]:
            for _ in range(2 if turn < 2 or best[name] < 4 * best["kgenc"] else 0):
                start = clock()
                call()
                best[name] = min(best[name], clock() - start)
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run only the workloads whose name starts with one of these")
    parser.add_argument("--kgenc", default=os.environ.get("KGENC", "kgenc"))
    parser.add_argument("--folder", type=Path, default=HERE.parents[1] / "build" / "cpu", help="for generated code")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--peers", nargs="*", choices=["numba", "halide"], default=["numba", "halide"])
    parser.add_argument("--rounds", type=int, default=10)
    options = parser.parse_args()
    contenders, gains = Contenders(options), {}
    # One thread's CPU time leaves out what other programs take.
    clock = time.thread_time if options.threads == 1 else time.perf_counter

    print(f"Threads: {options.threads}; times in milliseconds\n")
    print(f"| Workload | Floor | kgenc | {' | '.join(PEERS)} | Over floor | Speed-up |\n{'| --- ' * 9}|")
    for name in (name for name in WORKLOADS if name.startswith(tuple(options.names or [""]))):
        arrays = make_arrays(name)
        calls = contenders.calls(name, arrays)
        check(calls, arrays[-1])
        best = best_times({"floor": contenders.copy(arrays), **calls}, options.rounds, clock)
        gains[name] = min(best.get(peer, math.inf) for peer in PEERS) / best["kgenc"]
        cells = [f"{1e3 * best[column]:.1f}" if column in best else "" for column in ("floor", "kgenc", *PEERS)]
        cells += ["" if name == "sphere_iq_f64" else f"{best['kgenc'] / best['floor']:.2f}", f"{gains[name]:.2f}"]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    worst = min(gains, key=gains.__getitem__)
    print(f"\n{statistics.geometric_mean(gains.values()):.2f}x the best peer in the geometric mean;", end=" ")
    print(f"least {gains[worst]:.2f}x ({worst})")


if __name__ == "__main__":
    main()
