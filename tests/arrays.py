"""Runs a kernel on NumPy arrays through `kgenc run`."""

import numpy as np
from conftest import KGENC, ROOT, Target, run

INTERPRETER = Target("interp")


def run_arrays(target, folder, source, kernel, inputs, outputs, *options):
    """Gives the buffers named in `outputs`. An input that is no array is passed as text."""
    module = folder / "module.kg"
    module.write_text(source, encoding="utf-8")
    words = []
    for name, value in inputs.items():
        if isinstance(value, np.ndarray):
            np.save(folder / f"{name}.npy", value)
            value = folder / f"{name}.npy"
        words.append(f"{name}={value}")
    for name in outputs:
        words += ["--save", f"{name}={folder}/{name}.result.npy"]
    target.kgenc("run", module, kernel, *words, *options)
    return [np.load(folder / f"{name}.result.npy") for name in outputs]


def sample_runner(folder, field, target=INTERPRETER):
    """Gives a function that runs a kernel of samples/<field>, and returns its output, or a list of several."""

    def run_sample(module, kernel, outputs, defines=(), **inputs):
        options = ["-I", ROOT / "samples" / field, *(f"-D{define}" for define in defines)]
        results = run_arrays(target, folder, f'import "{module}.kg";', kernel, inputs, outputs.split(), *options)
        return results[0] if len(results) == 1 else results

    return run_sample


def run_sample_host(folder, field):
    """Builds samples/<field>/main.c in the folder, runs it there, and gives what it prints."""
    flags = "CFLAGS=-O1 -Wall -Wextra -Werror"
    run("make", "-C", ROOT / "samples" / field, f"KGENC={KGENC}", f"OUT={folder}", flags, folder / "main")
    return run(folder / "main", cwd=folder).stdout
