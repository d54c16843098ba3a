"""Options and fixtures for every test.

`kgenc(...)` runs the binary: $KGENC, or build/kgenc. A test that takes `target` runs once for each of --targets, and
one that takes `device_target` for each but the interpreter.
"""

import difflib
import functools
import importlib.util
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
KGENC = Path(os.environ.get("KGENC", ROOT / "build" / "kgenc")).resolve()
os.environ.setdefault("POCL_CACHE_DIR", str(KGENC.parent / "pocl-cache"))
os.environ["XDG_CACHE_HOME"] = str(KGENC.parent / "cache")
# Threads that spin would starve the tests that run beside them.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
# A build that a test starts is no part of the one that started the tests.
for inherited in ("MAKEFLAGS", "MAKELEVEL", "MFLAGS"):
    os.environ.pop(inherited, None)


def run(*command, status=0, cwd=None, env=None, timeout=600):
    """Runs a command and checks its exit status, unless `status` is None. `env` adds to the environment."""
    words = [str(word) for word in command]
    result = subprocess.run(
        words,
        cwd=cwd,
        env={**os.environ, **(env or {})},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=timeout,
        check=False,
    )
    assert status in (None, result.returncode), (
        f"{' '.join(words)} gave {result.returncode}, not {status}\n{result.stdout}{result.stderr}"
    )
    return result


def run_kgenc(*arguments, under=(), **options):
    result = run(*under, KGENC, *arguments, **options)
    assert "internal error" not in result.stderr, result.stderr
    return result


@functools.cache
def generated_targets():
    """The names that -t takes when generating code."""
    return re.search(r"--target.*?\((.*?)\)", run_kgenc("--help").stdout, re.DOTALL)[1].split(", ")


@functools.cache
def why_missing(name):
    """Why a target or a tool cannot run on this machine, or None."""
    if name == "oclgrind":
        return None if shutil.which("oclgrind") else "Oclgrind is not installed"
    if name in ("cuda", "nvcc") and not shutil.which("nvcc"):
        return "CUDA: there is no nvcc"
    if name == "cuda" and not (shutil.which("nvidia-smi") and "GPU" in run("nvidia-smi", "-L", status=None).stdout):
        return "CUDA: there is no GPU"
    if name == "rv32" and not (shutil.which("riscv64-unknown-elf-gcc") and shutil.which("qemu-system-riscv32")):
        return "there is no RISC-V compiler, or no QEMU"
    if name in ("pyopencl", "torch", "cupy", "jax") and not importlib.util.find_spec(name):
        return f"{name} is not installed"
    if name in ("mpicc", "dpkg-shlibdeps", "time") and not shutil.which(name):
        return f"{name} is not installed"
    if name in ("kgenc_unit", "kgenc_random") and not (KGENC.parent / "tests" / name).exists():
        return f"{name} has not been built"
    if name == "deepfacelive" and "DEEPFACELIVE" not in os.environ:
        return "DEEPFACELIVE does not name a checkout of DeepFaceLive"
    if name == "opencl_headers" and run("cc", "-E", "-include", "CL/cl.h", "-xc", os.devnull, status=None).returncode:
        return "the OpenCL headers are not installed"
    if name == "cmake" and not (shutil.which("cmake") and (KGENC.parent / "cmake_install.cmake").exists()):
        return "there is no CMake build of kgenc to install"
    return None


def require(*names):
    """Skips the test unless the targets and tools can run here."""
    for reason in filter(None, map(why_missing, names)):
        pytest.skip(reason)


@dataclass(frozen=True)
class Target:
    """`name` is what -t takes. Under Oclgrind it is "opencl"."""

    name: str
    oclgrind: bool = False

    @property
    def under(self):
        """The words to put before a program that uses the target."""
        return ("oclgrind", "--data-races") if self.oclgrind else ()

    def check(self, result):
        """Oclgrind reports on stderr and leaves the exit status alone."""
        if self.oclgrind:
            reports = r"^\tKernel: |^\tEntity: |^\tFirst entity: |OCLGRIND FATAL|^Oclgrind"
            assert not re.search(reports, result.stderr, re.MULTILINE), result.stderr[:4000]
        return result

    def kgenc(self, *arguments, **options):
        """Runs kgenc with -t added. On PoCL, a CPU's plans that fail to build may not give way to a GPU's."""
        options["env"] = {"CFLAGS": os.environ.get("CFLAGS", "-DKG_CPU_PLANS=2"), **(options.get("env") or {})}
        return self.check(run_kgenc(*arguments, "-t", self.name, under=self.under, **options))

    def run(self, *command, **options):
        """Runs a host program."""
        return self.check(run(*self.under, *command, **options))


def pytest_addoption(parser):
    parser.addoption("--update", action="store_true", help="rewrite expected text instead of comparing with it")
    parser.addoption("--slow", action="store_true", help="also run the commands that take minutes")
    parser.addoption("--targets", help="comma-separated; the default is interp, every target, and oclgrind")


def pytest_generate_tests(metafunc):
    for fixture in {"target", "device_target"}.intersection(metafunc.fixturenames):
        if any(fixture in mark.args[0] for mark in metafunc.definition.iter_markers("parametrize")):
            continue
        chosen = metafunc.config.getoption("--targets")
        names = chosen.split(",") if chosen else ["interp", *generated_targets(), "oclgrind"]
        metafunc.parametrize(fixture, [n for n in names if fixture == "target" or n != "interp"], indirect=True)


def target_named(name):
    require(name)
    return Target("opencl", oclgrind=True) if name == "oclgrind" else Target(name)


@pytest.fixture(scope="session")
def target(request):
    return target_named(request.param)


@pytest.fixture(scope="session")
def device_target(request):
    return target_named(request.param)


@pytest.fixture(scope="session")
def kgenc():
    return run_kgenc


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """A prefix with kgenc installed in it."""
    require("cmake")
    prefix = tmp_path_factory.mktemp("install") / "a prefix"
    run("cmake", "--install", KGENC.parent, "--prefix", prefix)
    return prefix


@pytest.fixture(scope="session")
def expect_text(request):
    """Compares text with a file's, or with --update writes it there."""

    def expect(path, text):
        if request.config.getoption("--update"):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        expected = path.read_text(encoding="utf-8") if path.exists() else ""
        diff = difflib.unified_diff(expected.splitlines(True), text.splitlines(True), str(path), "actual")
        if text != expected:
            pytest.fail("".join(diff) + "\nIf the change is meant, run pytest with --update.", pytrace=False)

    return expect
