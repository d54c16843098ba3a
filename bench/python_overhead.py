"""What a call through a --python module adds to the launcher's own time, for each array library that is installed.

"launcher" is the generated C function in a C loop, on the same arrays and stream. Times are microseconds a call for a
saxpy of 4096 floats, the median of several batches, each of which ends by waiting for the device.
"""

from __future__ import annotations

import argparse
import ctypes
import importlib
import importlib.util
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, NamedTuple

import numpy

SIZE, BATCHES = 4096, 15
KERNEL = "kernel saxpy(f32 a, in f32 x(n), inout f32 y(n)) { y = a * x + y; }\n"
LOOP = """
#include "NAME_TARGET.h"
static NAME_TARGET* handle;
int launch_many(void* stream, void* x, void* y, int size, int calls) {
    if (!handle && NAME_TARGET_open(&handle, STREAM) != KG_OK) return 1;
    NAME_saxpy_TARGET_args args = NAME_saxpy_TARGET_init(size);
    args.a = 1;
    args.xMEMBER = x;
    args.yMEMBER = y;
    while (calls--)
        if (NAME_saxpy_TARGET(handle, &args) != KG_OK) return 1;
    return NAME_TARGET_finish(handle);
}
"""
COMPILERS = {
    "cpu": "cc -fopenmp -fPIC {}_cpu.c loop.c -lm",
    "opencl": "cc -fPIC -DCL_TARGET_OPENCL_VERSION=120 {}_opencl.c loop.c -lOpenCL -lm",
    "cuda": "nvcc -arch=native -Xcompiler -fPIC {}_cuda.cu loop.c",
}


class Library(NamedTuple):
    target: str
    ones: Callable[[], Any]
    address: Callable[[Any], int]
    wait: Callable[[], object]
    stream: int = 0


def open_library(name: str) -> Library:
    module: Any = importlib.import_module(name)
    host = numpy.ones(SIZE, numpy.float32)
    if name == "torch":
        return Library("cuda", lambda: module.tensor(host).cuda(), module.Tensor.data_ptr, module.cuda.synchronize)
    if name == "cupy":
        wait = module.cuda.runtime.deviceSynchronize
        return Library("cuda", lambda: module.array(host), lambda a: a.data.ptr, wait)
    if name == "pyopencl":
        queue = module.CommandQueue(module.create_some_context(interactive=False))
        to_device = importlib.import_module("pyopencl.array").to_device
        return Library("opencl", lambda: to_device(queue, host), lambda a: a.data.int_ptr, queue.finish, queue.int_ptr)
    return Library("cpu", host.copy, lambda a: a.ctypes.data, lambda: None)


def build(kgenc: str, folder: Path, name: str, target: str) -> Any:
    spellings = {"NAME": name, "_TARGET": f"_{target}", "STREAM": "0" if target == "cpu" else "stream"}
    loop = LOOP.replace("MEMBER", ".mem" if target == "opencl" else "")
    for word, spelling in spellings.items():
        loop = loop.replace(word, spelling)
    (folder / "loop.c").write_text(loop)
    (folder / f"{name}.kg").write_text(KERNEL)
    subprocess.run([kgenc, f"{name}.kg", "-t", target, "--python"], cwd=folder, check=True)
    command = [*COMPILERS[target].format(name).split(), "-O2", "-shared", "-o", f"lib{name}.so"]
    subprocess.run(command, cwd=folder, check=True)
    importlib.invalidate_caches()
    return importlib.import_module(name)


def measure(kgenc: str, folder: Path, name: str, library: Library, calls: int) -> None:
    module = build(kgenc, folder, f"with_{name}", library.target)
    x, y = library.ones(), library.ones()
    step = module.bind(module.saxpy, 1.0, x, y)
    launch_many = ctypes.CDLL(str(folder / f"libwith_{name}.so")).launch_many
    launch_many.argtypes = [ctypes.c_void_p] * 3 + [ctypes.c_int] * 2

    def from_c() -> None:
        if launch_many(library.stream, library.address(x), library.address(y), SIZE, calls):
            raise RuntimeError("a launch failed")

    def from_python() -> None:
        for _ in range(calls):
            module.saxpy(1.0, x, y)

    def bound() -> None:
        for _ in range(calls):
            step()

    def eager() -> None:
        for _ in range(calls):
            y.__iadd__(x)

    batches: dict[Callable[[], None], list[float]] = {from_c: [], from_python: [], bound: [], eager: []}
    for _ in range(BATCHES):
        for batch, times in batches.items():
            start = time.perf_counter()
            batch()
            library.wait()
            times.append((time.perf_counter() - start) / calls * 1e6)
    module.close()
    if set((y.get() if hasattr(y, "get") else y).tolist()) != {1 + len(batches) * BATCHES * calls}:
        raise RuntimeError("the result is wrong")
    launcher, python, quick, own = (statistics.median(times) for times in batches.values())
    print(f"{name:10}{launcher:10.2f}{python:10.2f}{python - launcher:10.2f}{quick:10.2f}{own:14.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kgenc", nargs="?", type=Path, default="build/kgenc")
    parser.add_argument("--calls", type=int, default=2000, help="in a batch")
    options = parser.parse_args()
    kgenc = str(options.kgenc.resolve())
    has_gpu = bool(shutil.which("nvcc") and shutil.which("nvidia-smi"))
    usable = {"torch": has_gpu, "cupy": has_gpu, "pyopencl": True, "numpy": True}
    print(f"{'arrays':10}{'launcher':>10}{'Python':>10}{'added':>10}{'bound':>10}{'eager y += x':>14}")
    with tempfile.TemporaryDirectory() as folder:
        sys.path.insert(0, folder)
        for name in usable:
            if usable[name] and importlib.util.find_spec(name):
                measure(kgenc, Path(folder), name, open_library(name), options.calls)
            else:
                print(f"{name:10}skipped: it or its device is missing")


if __name__ == "__main__":
    main()
