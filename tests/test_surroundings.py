"""A machine that fails under `kgenc run`. See test_generate.py for generating, and tests/host for launchers."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import KGENC

RUN = ["run", "add.kg", "add", "a=1", "x=[1, 2]"]
ON_CPU = [*RUN, "-t", "cpu", "--save", "y=y.npy"]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Each test starts with no builds, and with an earlier result."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("CFLAGS", "-O0")
    (tmp_path / "add.kg").write_text("kernel add(f32 a, in f32 x(n), out f32 y(n)) { y = a + x; }")
    np.save("y.npy", [7])
    return tmp_path / "cache" / "kgenc"


def saved():
    return np.load("y.npy").tolist()


@pytest.mark.parametrize(("target_name", "culprit"), [("interp", "y.npy"), ("cpu", "add_cpu")])
def test_a_full_disk_leaves_nothing_behind(kgenc, tmp_path, target_name, culprit):
    words = [*RUN, "-t", target_name, "--save", "y=y.npy"]
    message = kgenc(*words, under=["prlimit", "--fsize=100"], status=1).stderr
    assert "cannot write" in message and culprit in message
    assert {path.name for path in tmp_path.rglob("*")} - {"cache", "kgenc"} == {"add.kg", "y.npy"} and saved() == [7]


def test_an_interrupted_build_is_never_used(kgenc, tmp_path):
    # The first time, it writes half a library and has its whole group interrupted, as Ctrl-C would.
    compiler = tmp_path / "cc"
    compiler.write_text(
        f'#!/bin/sh\n[ -e "{tmp_path}/once" ] && exec cc "$@"\ntouch "{tmp_path}/once"\n'
        'for output; do :; done\necho half > "$output"\nkill -TERM 0\n'
    )
    compiler.chmod(0o755)
    env = {**os.environ, "CC": str(compiler)}
    interrupted = subprocess.run([KGENC, *ON_CPU], env=env, start_new_session=True, check=False)
    assert interrupted.returncode == -signal.SIGTERM and saved() == [7]
    kgenc(*ON_CPU, env=env)
    assert saved() == [2, 3]


def test_runs_share_a_cache_and_mend_a_damaged_one(kgenc, cache):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: kgenc(*ON_CPU), range(3)))
    (library,) = cache.iterdir()
    assert saved() == [2, 3]
    library.write_bytes(b"")
    assert kgenc(*RUN, "-t", "cpu").stdout == "y = [2, 3]\n" and library.stat().st_size > 0


def test_without_a_cache_a_temporary_folder_serves(kgenc, tmp_path):
    (tmp_path / "scratch").mkdir()
    kgenc(*ON_CPU, env={"XDG_CACHE_HOME": str(tmp_path / "add.kg"), "TMPDIR": str(tmp_path / "scratch")})
    assert saved() == [2, 3] and not any((tmp_path / "scratch").iterdir())


def test_no_opencl_platform(kgenc, tmp_path):
    words = [*RUN, "-t", "opencl", "--save", "y=y.npy"]
    assert (
        "no opencl device"
        in kgenc(*words, env={"OCL_ICD_VENDORS": str(tmp_path), "OCL_ICD_FILENAMES": ""}, status=1).stderr
    )
    assert saved() == [7]


def test_scratch_that_cannot_be_allocated(device_target, tmp_path):
    if device_target.oclgrind:
        pytest.skip("Oclgrind aborts when it runs out of memory")
    (tmp_path / "big.kg").write_text(
        """kernel big(i64 size, in i64 at(n), out u8 y(n)) {
            temp u8 marks(size);
            foreach (i : size) marks = u8(i);
            foreach (i : n) y = marks(at);
        }"""
    )
    words = ["big.kg", "big", f"size={2**47}", "at=[1]", "--save", "y=y.npy"]
    message = device_target.kgenc("run", *words, status=1).stderr
    assert "too large" in message if device_target.name == "gap" else "memory" in message or "allocate" in message
    assert saved() == [7]


@pytest.mark.parametrize("device_target", ["oclgrind"], indirect=True)
def test_a_failed_device_build_shows_its_log(device_target):
    broken = {"OCLGRIND_BUILD_OPTIONS": "-Dfloat=no_such_type"}
    message = device_target.kgenc(*RUN, env=broken, status=1).stderr
    assert "no_such_type" in message.partition("kgenc: error:")[2]
