"""The time and memory of a whole run of kgenc, from a source to the files of every target.

usage: python bench/compile_time.py [KGENC]

Times are the least of several runs, each into an empty folder. Memory is the peak that GNU time reports.
Every sample is tried once, and the slowest are timed.
"""

from __future__ import annotations

import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

SAMPLES = Path(__file__).resolve().parent.parent / "samples"
TARGETS = "cuda,opencl,cpu,gap"
RUNS = 9
SLOWEST = 4
SAXPY = "kernel saxpy(f32 a, in f32 x(n), inout f32 y(n)) { y = a * x + y; }\n"
BLUR = """kernel blur{}(in u8 src(h, w) border(clamp), out u8 dst(h, w)) {{
    foreach (y : h, x : w) dst = u8(sum(i : -2 .. 3, j : -2 .. 3, src(y + i, x + j)) / 25);
}}
"""


class Cost(NamedTuple):
    """Seconds of processor time, over all threads, and on the clock."""

    processor: float
    elapsed: float


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(kgenc: str, source: Path, targets: str) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        start, spent = time.perf_counter(), processor_seconds()
        subprocess.run([kgenc, source, "-t", targets, "-o", folder], capture_output=True, check=True)
        return Cost(processor_seconds() - spent, time.perf_counter() - start)


def peak_mebibytes(kgenc: str, source: Path, targets: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        command = ["time", "-f", "%M", kgenc, str(source), "-t", targets, "-o", folder]
        return int(subprocess.run(command, capture_output=True, check=True).stderr.split()[-1]) / 1024


def report(kgenc: str, title: str, source: Path, targets: str = TARGETS) -> None:
    costs = [run(kgenc, source, targets) for _ in range(RUNS)]
    elapsed, processor = min(cost.elapsed for cost in costs), min(cost.processor for cost in costs)
    memory = peak_mebibytes(kgenc, source, targets)
    print(f"{title:34}{targets:22}{elapsed * 1e3:10.1f}{processor * 1e3:10.1f}{memory:8.1f}")


def main() -> None:
    kgenc = str(Path(sys.argv[1] if len(sys.argv) > 1 else "build/kgenc").resolve())
    print(f"{'source':34}{'targets':22}{'ms':>10}{'CPU ms':>10}{'MiB':>8}")
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "kernels.kg"
        source.write_text(SAXPY)
        report(kgenc, "saxpy", source)
        for count in (1, 10, 100):
            source.write_text("".join(map(BLUR.format, range(count))))
            report(kgenc, f"5x5 blur, {count} times", source)
    modules = [path for path in sorted(SAMPLES.rglob("*.kg")) if re.search(r"^kernel ", path.read_text(), re.MULTILINE)]
    modules.sort(key=lambda path: run(kgenc, path, TARGETS).processor, reverse=True)
    for path in modules[:SLOWEST]:
        report(kgenc, str(path.relative_to(SAMPLES)), path)
    for target in TARGETS.split(","):
        report(kgenc, str(modules[0].relative_to(SAMPLES)), modules[0], target)


if __name__ == "__main__":
    main()
