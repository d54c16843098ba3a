"""The time and memory of a whole run of kgenc, from a source to the files of every target.

Each run writes into an empty folder, and the sources take turns, so that a slow spell of the machine falls on all
alike. Memory is the peak that GNU time reports. With no source named, it times the benchmark's one-kernel modules, the
samples, and modules of up to ten times the slowest sample.
"""

from __future__ import annotations

import argparse
import re
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
COPIED = ROOT / "samples" / "scattering" / "cylinders.kg"
SHOWN = 4


class Cost(NamedTuple):
    """Milliseconds on the clock, and of processor time over all threads."""

    elapsed: float
    processor: float


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(command: list[str]) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        spent, start = processor_seconds(), time.perf_counter()
        subprocess.run([*command, "-o", folder], check=True)
        return Cost((time.perf_counter() - start) * 1e3, (processor_seconds() - spent) * 1e3)


def peak_mebibytes(command: list[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        result = subprocess.run(["time", "-f", "%M", *command, "-o", folder], capture_output=True, check=True)
        return int(result.stderr.split()[-1]) / 1024


def report(title: str, kgenc: list[str], sources: list[Path], runs: int) -> None:
    """Prints the slowest few, the middle one and the quickest."""
    costs: dict[Path, list[Cost]] = {source: [] for source in sources}
    for _ in range(runs):
        for source in sources:
            costs[source].append(run([*kgenc, str(source)]))
    ranked = sorted(sources, key=lambda source: min(costs[source]), reverse=True)
    print(f"{f'{title} ({len(sources)})':32}{'least ms':>10}{'median':>10}{'CPU ms':>10}{'MiB':>8}")
    for source in dict.fromkeys([*ranked[:SHOWN], ranked[len(ranked) // 2], ranked[-1]]):
        elapsed, processor = zip(*costs[source])
        times = f"{min(elapsed):10.1f}{statistics.median(elapsed):10.1f}{min(processor):10.1f}"
        print(f"  {source.name:30}{times}{peak_mebibytes([*kgenc, str(source)]):8.1f}", flush=True)


def write_copies(count: int, folder: Path) -> Path:
    """A module that has each kernel and function of COPIED so many times, under new names."""
    text = COPIED.read_text()
    imports = re.compile(r"^import .*\n", re.MULTILINE)
    names = "|".join(re.findall(r"^\w+ (\w+)\(", text, re.MULTILINE))
    copies = [re.sub(rf"\b({names})(?=\()", rf"\1_{k}", imports.sub("", text)) for k in range(count)]
    path = folder / f"{COPIED.stem}_{count}_times.kg"
    path.write_text("".join([*imports.findall(text), *copies]))
    return path


def has_kernels(path: Path) -> bool:
    return re.search(r"^kernel ", path.read_text(), re.MULTILINE) is not None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", type=Path)
    parser.add_argument("--kgenc", default="build/kgenc")
    parser.add_argument("--targets", default="cuda,opencl,cpu,gap")
    parser.add_argument("--runs", type=int, default=25, help="of a one-kernel module; larger ones get a third as many")
    options = parser.parse_args()
    kgenc, few = [options.kgenc, "-t", options.targets], max(options.runs // 3, 1)
    if options.sources:
        report("Sources", kgenc, options.sources, options.runs)
        return
    report("One kernel", kgenc, sorted(ROOT.glob("bench/workloads/*.kg")), options.runs)
    report("Samples", kgenc, sorted(filter(has_kernels, ROOT.glob("samples/**/*.kg"))), few)
    with tempfile.TemporaryDirectory() as folder:
        copies = [write_copies(count, Path(folder)) for count in (1, 2, 5, 10)]
        report("Copies", [*kgenc, "-I", str(COPIED.parent)], copies, few)


if __name__ == "__main__":
    main()
