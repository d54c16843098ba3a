"""Checks and times kgenc's GPU kernels beside the copy floor, torch.compile, JAX and CuPy, in one run.

A time is the median of 5 batches of back-to-back calls, each batch ending with a wait.
"""

import argparse
import importlib
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch
from workloads import GENERAL, HEADLINE, Array, Workload

SOURCES = Path(__file__).resolve().parent.parent / "workloads"
COMPILERS = {
    "cuda": ["nvcc", "-O2", "-arch=native", "-shared", "-Xcompiler=-fPIC", "{name}_cuda.cu"],
    "opencl": ["cc", "-O2", "-shared", "-fPIC", "{name}_opencl.c", "-l:libOpenCL.so.1", "-lm"],
}
# Against the result's largest value. The peers round halves at other steps, and order their sums differently.
TOLERANCES = {torch.bfloat16: 1e-2, torch.float16: 2e-3, torch.float32: 2e-5, torch.float64: 1e-12}


def microseconds(call: Callable[[], object], wait: Callable[[object], object], calls: int) -> float:
    def batch() -> float:
        start = time.perf_counter()
        for _ in range(calls):
            result = call()
        wait(result)
        return (time.perf_counter() - start) / calls * 1e6

    wait(call())
    return statistics.median(batch() for _ in range(5))


def drain(_: object) -> None:
    torch.cuda.synchronize()


def build(kgenc: str, folder: Path, kernel: str, target: str, knobs: str) -> str:
    """Gives the name of a Python module in the folder."""
    name = re.sub(r"\W", "_", f"{kernel}_{target}_{knobs}").rstrip("_")
    options = ["--knob", knobs] if knobs else []
    generate = [kgenc, str(SOURCES / f"{kernel}.kg"), "-t", target, "--python", "--name", name, "-o", str(folder)]
    subprocess.run([*generate, *options], check=True)
    subprocess.run(
        [*(word.format(name=name) for word in COMPILERS[target]), "-o", f"lib{name}.so"], check=True, cwd=folder
    )
    return name


def require_equal(result: Array, expected: Array) -> None:
    if not expected.dtype.is_floating_point:
        if not torch.equal(result, expected):
            raise ValueError(f"{(result != expected).sum().item()} results are wrong")
        return
    error, allowed = (result - expected).abs().max().item(), TOLERANCES[expected.dtype] * expected.abs().max().item()
    if not error <= allowed:
        raise ValueError(f"a result is wrong by {error:g}")


def poisoned(like: Array) -> Array:
    return torch.full_like(like, 85, memory_format=torch.contiguous_format)


def time_cuda(module: Any, kernel: str, inputs: list[Array], expected: Array, calls: int) -> float:
    result, function = poisoned(expected), getattr(module, kernel)
    taken = microseconds(lambda: function(*inputs, result), drain, calls)
    module.close()
    require_equal(result, expected)
    return taken


class OpenCL:
    """The same GPU through PyOpenCL."""

    def __init__(self) -> None:
        self.api, self.arrays = importlib.import_module("pyopencl"), importlib.import_module("pyopencl.array")
        devices = [device for platform in self.api.get_platforms() for device in platform.get_devices()]
        gpu = next(device for device in devices if device.name == torch.cuda.get_device_name())
        self.queue = self.api.CommandQueue(self.api.Context([gpu]))

    def time(self, module: Any, kernel: str, inputs: list[Array], expected: Array, calls: int) -> float:
        copies = [self.arrays.to_device(self.queue, array.cpu().numpy()) for array in inputs]
        result = self.arrays.to_device(self.queue, poisoned(expected).cpu().numpy())
        function = getattr(module, kernel)
        taken = microseconds(lambda: function(*copies, result), lambda _: self.queue.finish(), calls)
        module.close()
        require_equal(torch.from_numpy(result.get()).cuda(), expected)
        return taken


def time_peers(workload: Workload, inputs: list[Array], calls: int) -> dict[str, float]:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    cupy, jax = importlib.import_module("cupy"), importlib.import_module("jax")
    jax.config.update("jax_enable_x64", True)
    formula = workload.in_arrays
    assert formula is not None
    tuning = {"max_autotune_pointwise": True, "coordinate_descent_tuning": True}
    torch.compiler.reset()
    compiled = torch.compile(lambda *arrays: workload.in_torch(*arrays), dynamic=False, options={**tuning})
    jitted = jax.jit(lambda *arrays: formula(jax.numpy, *arrays))
    for_jax, for_cupy = [jax.numpy.from_dlpack(each) for each in inputs], [cupy.from_dlpack(each) for each in inputs]
    times = {
        "eager": microseconds(lambda: workload.in_torch(*inputs), drain, calls),
        "torch.compile": microseconds(lambda: compiled(*inputs), drain, calls),
        "JAX": microseconds(lambda: jitted(*for_jax), jax.block_until_ready, calls),
        "CuPy": microseconds(lambda: formula(cupy, *for_cupy), drain, 1),
    }
    cupy.get_default_memory_pool().free_all_blocks()
    return times


def launch_costs(kgenc: str, folder: Path, with_opencl: bool) -> dict[str, float]:
    """What launch.cu prints: a name and a time on each line."""
    subprocess.run(
        [kgenc, str(SOURCES / "saxpy_f32.kg"), "-t", "cuda,opencl", "--name", "blas", "-o", str(folder)], check=True
    )
    opencl = ["-DWITH_OPENCL", "blas_opencl.c", "-Xlinker=-l:libOpenCL.so.1"] if with_opencl else []
    program = str(SOURCES.parent / "gpu" / "launch.cu")
    subprocess.run(
        ["nvcc", "-O2", "-arch=native", "-I.", program, "blas_cuda.cu", *opencl, "-o", "launch"], check=True, cwd=folder
    )
    lines = subprocess.run([folder / "launch"], check=True, capture_output=True, text=True).stdout.splitlines()
    return {name: float(taken) for name, taken in (line.rsplit(" ", 1) for line in lines)}


def copy_rate() -> float:
    """In bytes a microsecond, read and written."""
    source = torch.rand(2**28, device="cuda")
    copy = torch.empty_like(source)
    return 2 * int(source.nbytes) / microseconds(lambda: copy.copy_(source), drain, 20)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="kernels; by default all")
    parser.add_argument("--kgenc", default="build/kgenc")
    parser.add_argument("--peers", action="store_true", help="also time the peers on the headline workloads")
    parser.add_argument("--opencl", action="store_true", help="also time the headline workloads in OpenCL")
    parser.add_argument("--knobs", type=Path, help="a file whose lines are a kernel and settings of --knob to time")
    parser.add_argument("--json", type=Path, help="where to write the times, for report.py")
    return parser.parse_args()


def main(folder: Path) -> int:
    options = parse_options()
    chosen = [each for each in HEADLINE + GENERAL if not options.names or each.kernel in options.names]
    lines = [line.split() for line in options.knobs.read_text().splitlines()] if options.knobs else []
    variants: dict[str, list[tuple[str, str]]] = {each.kernel: [("cuda", "")] for each in chosen}
    for each in HEADLINE if options.opencl else []:
        variants.get(each.kernel, []).append(("opencl", ""))
    for kernel, *settings in lines:
        variants.get(kernel, []).extend(("cuda", knobs) for knobs in settings)
    modules: dict[tuple[str, str, str], Future[str]] = {}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for kernel, own in variants.items():
            modules.update({(kernel, *each): pool.submit(build, options.kgenc, folder, kernel, *each) for each in own})
    sys.path.insert(0, str(folder))

    timers = {"cuda": time_cuda, **({"opencl": OpenCL().time} if options.opencl else {})}
    rate, rows, failures = copy_rate(), [], 0
    print(f"{torch.cuda.get_device_name()} copies {rate / 1e6:.2f} TB/s. Times are in microseconds.")
    launches = launch_costs(options.kgenc, folder, options.opencl)
    print("a launch on 4096 elements:", ", ".join(f"{name} {taken:.2f}" for name, taken in launches.items()))
    for workload in chosen:
        inputs = [make() for make in workload.inputs]
        expected = workload.in_torch(*inputs)
        floor = sum(array.nbytes for array in [*inputs, expected]) / rate
        calls, times = 20 if floor > 50 else 500, {}
        for target, knobs in variants[workload.kernel]:
            if target == "opencl" and workload not in HEADLINE:
                continue
            try:
                module = importlib.import_module(modules[workload.kernel, target, knobs].result())
                times[knobs or target] = timers[target](module, workload.kernel, inputs, expected, calls)
            except (ValueError, TypeError, RuntimeError, subprocess.CalledProcessError) as error:
                print(f"FAILED {workload.name} on {target} {knobs}: {error}")
                failures += 1
        if options.peers and workload in HEADLINE:
            times.update(time_peers(workload, inputs, calls))
        cells = "  ".join(f"{name} {taken:.0f} ({taken / floor:.2f})" for name, taken in times.items())
        print(f"{workload.name:24} floor {floor:.0f}  {cells}", flush=True)
        rows.append({"name": workload.name, "headline": workload in HEADLINE, "floor": floor, "times": times})
        if options.json:
            options.json.write_text(
                json.dumps({"device": torch.cuda.get_device_name(), "rate": rate, "launches": launches, "rows": rows})
            )
        del inputs, expected
        torch.cuda.empty_cache()
    return 1 if failures else 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
