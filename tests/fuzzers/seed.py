"""Fills FOLDER/<reader>/ with the inputs that each fuzzer starts from, and FOLDER/files/ with what they name."""

import re
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
MANIFEST = """version: 1
targets: opencl, cuda
include: [.]
modules:
- &base {source: blas.kg, defines: {w: [1.5, 2]}, product: {real: [f32, f64]}, python: yes}
- {<<: *base, name: "fast_{real}", fast_math: true}
"""


def write_all(folder, texts):
    folder.mkdir(parents=True, exist_ok=True)
    for number, text in enumerate(texts):
        (folder / f"seed{number}").write_text(text, encoding="utf-8")


def texts_of(*patterns):
    return [path.read_text(encoding="utf-8", errors="replace") for pattern in patterns for path in ROOT.glob(pattern)]


def main(folder):
    modules = texts_of("tests/**/*.kg", "samples/**/*.kg")
    # A kernel alone is checked many times faster than its module.
    kernels = [
        kernel for text in modules for kernel in re.findall(r"^kernel .*?}\n(?=\n|kernel|\Z)", text, re.M | re.S)
    ]
    examples = re.findall(r"^```c\n(.*?)^```", texts_of("docs/language.md")[0], re.M | re.S)
    write_all(folder / "source", [*kernels, *examples, *texts_of("tests/diagnostics/*.kg")])
    write_all(folder / "manifest", [MANIFEST, *texts_of("samples/*/kernels.yaml")])
    tunings = re.findall(r"^```yaml\n(.*?)^```", texts_of("docs/tuning.md")[0], re.M | re.S)
    write_all(folder / "tuning", [*tunings, *texts_of("tests/diagnostics/tuning/*.yaml")])
    write_all(folder / "files", [])
    (folder / "files" / "blas.kg").touch()
    write_all(folder / "npy", [])
    for number, dtype in enumerate(["?", "u1", ">i2", "<f2", "i8", ">f8", "c8"]):
        with open(folder / "npy" / f"seed{number}", "wb") as file:
            array = np.ones((2, 3, 1)[: number % 4], dtype, order="CF"[number % 2])
            np.lib.format.write_array(file, array, (number % 3 + 1, 0))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
