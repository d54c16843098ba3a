"""Shows that kgenc_random can fail: links it with one planted bug at a time, and expects it to find each.

The argument is a Ninja build folder in which kgenc_random has been built file by file. No source file is changed.
"""

import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# A file in codegen/passes, some of its text, and what replaces that.
BUGS = [
    ("guard", "maximum(last * 2, 1)", "maximum(last * 2 + 1, 1)"),
    ("merge_loops", "!buffers_among(written_variables(prefix)).empty() ||", ""),
    ("split_stages", "both(guard, negation(load(taken)))", "guard"),
    ("carry_locals", "axis.index - axis.begin", "load(axis.index)"),
    ("widen_reduce", "combined(combine, cast(type, load(narrow, at)), load(wide, at))", "load(wide, at)"),
    ("fuse_stages", "if (!stays_at_point(fused, with_aliases(shared, kernel))) return false;", ""),
    ("reduce", "minimum(first + span, share.items.end)", "minimum(first + span - 1, share.items.end)"),
    ("tile", "!is_harmless(body) ||", ""),
    ("box_moves", "{j + 1}), skew * 8", "{j + 1}), skew / 2 * 16"),
    ("pair_lanes", "(UINT16_MAX >> *constant_value(b)) * both_halves", "UINT16_MAX * both_halves"),
    ("narrow", "is_signed(expr->type) && a.low >= 0 &&", "is_signed(expr->type) &&"),
    ("legalise", "if (from.low < to.low)", "if (from.low < to.low && to.low != 0)"),
]


def output_of(command: list[str], folder: Path) -> str:
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def build_with(build: Path, work: Path, name: str, old: str, new: str) -> Path:
    """An object that is linked ahead of the library takes the place of the library's own."""
    source = ROOT / "codegen" / "passes" / f"{name}.cpp"
    text = source.read_text(encoding="utf-8")
    if text.count(old) != 1:
        sys.exit(f"{source} does not hold '{old}' exactly once")
    (work / "bug.cpp").write_text(text.replace(old, new), encoding="utf-8")
    commands = output_of(["ninja", "-t", "commands", "kgenc_random"], build).splitlines()
    compiler = shlex.split(next(line for line in commands if line.endswith(f"/passes/{name}.cpp")))
    output_of([*compiler[: compiler.index("-MD")], "-w", "-c", str(work / "bug.cpp"), "-o", str(work / "bug.o")], build)
    linker = shlex.split(commands[-1].split("&&")[1])
    at = linker.index("-o")
    output_of([*linker[:at], str(work / "bug.o"), "-o", str(work / "kgenc_random"), *linker[at + 2 :]], build)
    return work / "kgenc_random"


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    missed = 0
    for name, old, new in BUGS:
        with tempfile.TemporaryDirectory() as work:
            program = build_with(build, Path(work), name, old, new)
            result = subprocess.run(
                [program, "--count", "5000", "--shrink", "0"], capture_output=True, text=True, check=False
            )
        found = result.returncode == 1
        missed += not found
        print(f"{'found ' if found else 'MISSED'} {name}: {result.stdout.splitlines()[0][:100]}", flush=True)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
