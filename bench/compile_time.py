"""The time and memory of a whole run of kgenc, from a source to the files of every target.

usage: python bench/compile_time.py [KGENC]

Times are the least of several runs, each into an empty folder. Memory is the peak that GNU time reports.
"""

from __future__ import annotations

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SAMPLES = Path(__file__).resolve().parent.parent / "samples"
RUNS = 9
SAXPY = "kernel saxpy(f32 a, in f32 x(n), inout f32 y(n)) { y = a * x + y; }\n"
BLUR = """kernel blur{}(in u8 src(h, w) border(clamp), out u8 dst(h, w)) {{
    foreach (y : h, x : w) dst = u8(sum(i : -2 .. 3, j : -2 .. 3, src(y + i, x + j)) / 25);
}}
"""


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(kgenc: str, title: str, source: Path, targets: str) -> None:
    elapsed, processor = [], []
    for _ in range(RUNS):
        with tempfile.TemporaryDirectory() as folder:
            command = [kgenc, str(source), "-t", targets, "-o", folder]
            start, spent = time.perf_counter(), processor_seconds()
            subprocess.run(command, check=True)
            elapsed.append(time.perf_counter() - start)
            processor.append(processor_seconds() - spent)
    with tempfile.TemporaryDirectory() as folder:
        command[-1] = folder
        kibibytes = subprocess.run(["time", "-f", "%M", *command], capture_output=True, check=True).stderr.split()[-1]
    print(f"{title:24}{targets:22}{min(elapsed) * 1e3:10.1f}{min(processor) * 1e3:10.1f}{int(kibibytes) / 1024:8.1f}")


def main() -> None:
    kgenc = str(Path(sys.argv[1] if len(sys.argv) > 1 else "build/kgenc").resolve())
    targets = "cuda,opencl,cpu,gap"
    print(f"{'source':24}{'targets':22}{'ms':>10}{'CPU ms':>10}{'MiB':>8}")
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "kernels.kg"
        source.write_text(SAXPY)
        measure(kgenc, "saxpy", source, targets)
        for count in (1, 10, 100):
            source.write_text("".join(map(BLUR.format, range(count))))
            measure(kgenc, f"5x5 blur, {count} times", source, targets)
    for sample in ("radio/flagger.kg", "scattering/cylinders.kg", "flow/solver/solver.kg"):
        for chosen in ("cuda", "opencl", "cpu", "cuda,opencl,cpu"):
            measure(kgenc, sample, SAMPLES / sample, chosen)


if __name__ == "__main__":
    main()
