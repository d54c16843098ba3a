"""The programs in tests/host call the launchers as users' programs do."""

import os

import pytest
from conftest import ROOT, require, run, run_kgenc

HOST = ROOT / "tests" / "host"
WARNINGS = ["-Wall", "-Wextra", "-Werror", "-Wno-unused-function"]


def build(folder, target, program, *flags):
    require("nvcc" if target == "cuda" else "opencl_headers" if target == "opencl" else "cpu")
    run_kgenc(HOST / "m.kg", "-t", target, "-o", folder)
    launcher = next(folder.glob("m_*.c*"))
    names = [f"-DTARGET={target}", f'-DHEADER="m_{target}.h"', f'-DSOURCE="{launcher.name}"', "-I.", f"-I{ROOT}"]
    names += [f'-DDRIVER="runner/support/{target}_driver.h"', "-DSCRATCH=" + ("(cl_mem)" if target == "opencl" else "")]
    sources = [HOST / program] + ([] if program in ("opencl.c", "leaks.c") else [launcher])
    if target == "cuda":
        run("nvcc", "-x", "cu", "-diag-suppress=177", *names, *sources, "-o", "host", cwd=folder)
    else:
        libraries = ["-l:libOpenCL.so.1"] if target == "opencl" else []
        run("cc", "-std=gnu99", *WARNINGS, *flags, *names, *sources, *libraries, "-lm", "-o", "host", cwd=folder)
    require(target)
    return folder / "host"


def sanitizers(target):
    """The CPU's launcher shares most of its code with the others, and has no driver whose leaks would be reported."""
    return ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"] if target == "cpu" else []


def passes(*command, **options):
    return run(*command, **options).stdout.endswith("passed\n")


@pytest.mark.parametrize("name", ["cpu", "opencl", "cuda"])
def test_interface(name, tmp_path):
    assert passes(build(tmp_path, name, "interface.c", *sanitizers(name)))


@pytest.mark.parametrize("name", ["cpu", "opencl", "cuda"])
def test_cycles_of_open_launch_and_close_leak_nothing(name, tmp_path):
    # OpenCL builds a program in every cycle. `make -f Makefile.ci test-leaks` runs them all.
    cycles = os.environ.get("KGENC_OPENCL_CYCLES", "6") if name == "opencl" else 500
    assert passes(build(tmp_path, name, "leaks.c", *sanitizers(name)), cycles)


@pytest.mark.parametrize("name", ["cpu", "opencl", "cuda"])
def test_sizes_past_32_bits(name, tmp_path):
    # The buffer takes 4 GiB, and an OpenCL device may allow one only a quarter of the memory.
    needed = {"cpu": 7, "opencl": 20, "cuda": 0}[name]
    if os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < needed << 30:
        pytest.skip(f"it needs {needed} GiB of memory")
    assert passes(build(tmp_path, name, "interface.c", "-O2"), "large")


def test_opencl(tmp_path):
    assert passes(build(tmp_path, "opencl", "opencl.c", "-DKG_CPU_PLANS=0"))


def test_cuda(tmp_path):
    assert passes(build(tmp_path, "cuda", "cuda.c"))
