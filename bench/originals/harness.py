"""Builds sample modules as Python modules, runs them on each target of one device, and prints comparisons."""

from __future__ import annotations

import argparse
import concurrent.futures
import importlib
import math
import multiprocessing
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array

ROOT = Path(__file__).resolve().parents[2]

# Unbound, two threads can wake on one core, where the first to finish spins for the whole of a time slice.
os.environ.setdefault("OMP_PROC_BIND", "true")

# Listed now, since a GPU's platform may be missing from a list that is first made after PyFR's import.
PLATFORMS = cl.get_platforms()

COMPILERS = {
    "cpu": "cc -O2 -march=native -fopenmp -shared -fPIC {}_cpu.c -lm",
    "opencl": "cc -O1 -DCL_TARGET_OPENCL_VERSION=120 -shared -fPIC {}_opencl.c -l:libOpenCL.so.1 -lm",
    "cuda": "nvcc -O2 -arch=native -shared -Xcompiler -fPIC {}_cuda.cu",
}


def parse_options(parser: argparse.ArgumentParser) -> argparse.Namespace:
    parser.add_argument("names", nargs="*", help="run only the rows whose name starts with one of these")
    parser.add_argument("--kgenc", type=Path, default=os.environ.get("KGENC", ROOT / "build" / "kgenc"))
    parser.add_argument("--folder", type=Path, default=ROOT / "build" / "originals", help="for generated code")
    parser.add_argument("--targets", help="comma-separated; the default is cuda,opencl on a GPU and cpu on a CPU")
    options = parser.parse_args()
    options.targets = (options.targets or ("cuda,opencl" if is_gpu() else "cpu")).split(",")
    if "cuda" in options.targets and not is_gpu():
        parser.error(f"cuda would be compared with the original on {device().name}; set PYOPENCL_CTX to the GPU")
    return options


def is_chosen(name: str, options: argparse.Namespace) -> bool:
    return not options.names or name.startswith(tuple(options.names))


def device() -> Any:
    """The one that PYOPENCL_CTX names, else the first GPU, else the first OpenCL device."""
    if "PYOPENCL_CTX" in os.environ:
        return cl.choose_devices(interactive=False)[0]
    devices = [device for platform in PLATFORMS for device in platform.get_devices()]
    return min(devices, key=lambda device: not device.type & cl.device_type.GPU)


def is_gpu() -> bool:
    return bool(device().type & cl.device_type.GPU)


def processes() -> concurrent.futures.ProcessPoolExecutor:
    """Workers to fill the compilers' caches with. An OpenCL driver does not survive a fork."""
    return concurrent.futures.ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn"))


@dataclass(frozen=True)
class Module:
    source: str  # under samples/
    defines: tuple[str, ...] = ()

    def name(self, target: str) -> str:
        values = (define.split("=")[1].replace(".", "_") for define in self.defines)
        return "_".join([Path(self.source).stem, *values, "on", target])

    def build(self, target: str, options: argparse.Namespace) -> None:
        name, folder = self.name(target), options.folder
        words = [options.kgenc, ROOT / "samples" / self.source, "-t", target, "--python", "--name", name, "-o", folder]
        subprocess.run([*words, *(f"-D{define}" for define in self.defines)], check=True)
        library = folder / f"lib{name}.so"
        if not library.exists() or any(
            path.stat().st_mtime > library.stat().st_mtime for path in folder.glob(f"{name}_{target}.*")
        ):
            subprocess.run([*COMPILERS[target].format(name).split(), "-o", library.name], cwd=folder, check=True)


def aligned_copy(array: Any) -> Any:
    """On a cache line, as the originals' buffers are. NumPy's own start 16 bytes into one."""
    room = np.empty(array.nbytes + 64, np.uint8)
    copy = np.ndarray(array.shape, array.dtype, room, -room.ctypes.data % 64)
    copy[...] = array
    return copy


class Target:
    """One of kgenc's targets, with the array library that serves it."""

    def __init__(self, name: str, queue: Any, folder: Path) -> None:
        self.name, self.queue = name, queue
        self.modules: dict[Module, Any] = {}
        sys.path.append(str(folder))

    def load(self, module: Module) -> Any:
        return self.modules.setdefault(module, importlib.import_module(module.name(self.name)))

    def upload(self, array: Any) -> Any:
        if self.name == "cuda":
            return importlib.import_module("cupy").asarray(array)
        return pyopencl.array.to_device(self.queue, array) if self.name == "opencl" else aligned_copy(array)

    def download(self, array: Any) -> Any:
        for module in self.modules.values():
            module.finish()
        return array if self.name == "cpu" else array.get()

    def wait(self) -> None:
        if self.name == "cuda":
            importlib.import_module("cupy").cuda.get_current_stream().synchronize()
        if self.name != "cpu":  # whose calls have ended when they return
            self.queue.finish()


def best_time(call: Callable[[], Any], wait: Callable[[], Any]) -> float:
    """Seconds a call, in the best of several batches. The first call, which may compile, does not count."""

    def batch(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        wait()
        return (time.perf_counter() - start) / calls

    batch(1)
    first = batch(1)
    calls, batches = max(1, int(0.005 / first)), min(5, int(0.1 / first))
    return min([first, *(batch(calls) for _ in range(batches))])


def copy_rate(queue: Any, size: int) -> float:
    """Bytes read and written a second. A driver's own copy may use only one core of a CPU."""
    buffers: list[Any] = [cl.array.zeros(queue, size, np.uint8).data for _ in range(2)]
    source, target = buffers
    text = "kernel void copy(global uint4* a, global uint4* b) { b[get_global_id(0)] = a[get_global_id(0)]; }"
    kernel = cl.Program(queue.context, text).build().copy
    copies = [
        lambda: cl.enqueue_copy(queue, target, source),
        lambda: kernel(queue, (size // 16,), None, source, target),
    ]
    return 2 * size / min(best_time(copy, queue.finish) for copy in copies)


@dataclass
class Row:
    name: str
    original: float  # seconds
    times: dict[str, float] = field(default_factory=dict)
    floor: float | None = None
    wrong: list[str] = field(default_factory=list)

    def is_near_floor(self) -> bool:
        return self.floor is not None and self.original < 2 * self.floor


class Report:
    """A Markdown table, printed as it grows."""

    def __init__(self, original: str, targets: Iterable[str]) -> None:
        self.targets = list(targets)
        self.rows: list[Row] = []
        print(f"{device().name}; times in microseconds\n")
        self.line(["Kernel", "Floor", original, *(text for name in self.targets for text in (name, "Speed-up"))])
        self.line(["---"] * (3 + 2 * len(self.targets)))

    def line(self, cells: list[str]) -> None:
        print("| " + " | ".join(cells) + " |", flush=True)

    def add(self, row: Row) -> None:
        self.rows.append(row)
        cells = [row.name, "" if row.floor is None else f"{1e6 * row.floor:.0f}", f"{1e6 * row.original:.0f}"]
        for name in self.targets:
            cells += [f"{1e6 * row.times[name]:.0f}", f"{row.original / row.times[name]:.2f}"]
        self.line(cells + [f"WRONG: {reason}" for reason in row.wrong])

    def close(self) -> int:
        """Prints the summary, and gives the exit status: 1 if any result was wrong."""
        print()
        for name in self.targets:
            ratios = {row.name: row.original / row.times[name] for row in self.rows}
            worst = min(ratios, key=ratios.__getitem__)
            print(f"{name}: {mean(ratios.values()):.2f}x in the geometric mean; least {ratios[worst]:.2f}x ({worst})")
            if near := [row.times[name] / row.floor for row in self.rows if row.floor and row.is_near_floor()]:
                rest = mean(ratios[row.name] for row in self.rows if not row.is_near_floor())
                print(f"  {mean(near):.2f}x the floor on the {len(near)} where the original is within 2x of it", end="")
                print(f", and {rest:.2f}x the original's speed on the rest" if len(near) < len(self.rows) else "")
        wrong = [row.name for row in self.rows if row.wrong]
        print(f"Wrong results: {', '.join(wrong)}" if wrong else "All results agree.")
        return int(bool(wrong))


def mean(ratios: Iterable[float]) -> float:
    return statistics.geometric_mean(list(ratios) or [math.nan])
