"""The command line, what is written and when, and manifests."""

import json
import os
import pty
import shutil
import signal
import subprocess
import time

import pytest
from conftest import KGENC, ROOT, generated_targets, run

BLAS = """import "scale.kg";
param type real = f32;
param int copies = 1;
/// Adds a multiple of x to y.
kernel saxpy(real a, in real x(n), inout real y(n)) { y = scaled(a * copies, x) + y; }
"""
OPENCL = ["blas.kg", "-t", "opencl", "-o", "gen"]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "blas.kg").write_text(BLAS)
    (tmp_path / "scale.kg").write_text("real scaled(real a, real x) { return a * x; }\n")
    return tmp_path


def snapshot(folder):
    """Changes when any file or folder is made, removed or replaced."""
    return {path: path.is_file() and (path.stat().st_ino, path.read_bytes()) for path in folder.rglob("*")}


def edit_import(project):
    (project / "scale.kg").write_text("real scaled(real a, real x) { return a * x * x; }\n")


@pytest.mark.parametrize(
    "status, message, words",
    [
        (2, "--help", ""),
        (2, "did you mean 'check'", "chek blas.kg"),
        (2, "did you mean 'cuda'", "blas.kg -t opencl,cdua"),
        (2, "did you mean 'cuda'", "blas.kg -t CUDA"),
        (2, "did you mean '--verify'", "blas.kg -t cuda --verfy"),
        (2, "did you mean '--depfile'", "blas.kg -t cuda --dep-file=blas.d"),
        (2, "no option '-V'", "-V"),
        (2, "did you mean 'blas.kg'", "blas -t cuda"),
        (2, "with -t", "blas.kg"),
        (2, "--frobnicate", "blas.kg -t cuda --frobnicate"),
        (2, "needs a value", "check blas.kg -D real"),
        (2, "try 'kg_2d'", "blas.kg -t cuda --name 2d"),
        (2, "try 'up'", "blas.kg -t cuda --name ../up"),
        (2, "single .kg file", "blas.kg scale.kg -t cuda --name both"),
        (1, "absent.kg", "absent.kg -t cuda"),
        (1, "absent.kg", "absent.kg -t cuda --list-outputs"),
        (1, "absent.yaml", "absent.yaml"),
        (1, "did you mean 'saxpy'", "explain blas.kg saxpi -t cuda"),
        (1, "both an input and an output", "blas.kg -t cuda --stamp scale.kg"),
        (1, "written twice", "blas.kg -t cuda --stamp blas_cuda.h"),
        (1, "cannot make the folder 'blas.kg'", "blas.kg -t cuda -o blas.kg/gen"),
        (1, "not a regular file", "blas.kg -t cuda -o new/folder --depfile ."),
        (1, "'/dev/stdout' is not a regular file", "blas.kg -t cuda --depfile /dev/stdout"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(kgenc, project, status, message, words):
    before = snapshot(project)
    assert message in kgenc(*words.split(), status=status).stderr
    assert snapshot(project) == before


def test_help_and_version(kgenc):
    assert kgenc("--version").stdout.startswith("kgenc 0.")
    for command in ("generate", "check", "describe", "explain", "run", "test", "bench", "tune", "gap-stand-in"):
        assert f"\n  {command} " in kgenc("--help").stdout
        assert "Example:" in kgenc(command, "--help").stdout


def test_definitions_and_include_folders_go_anywhere(kgenc, project):
    (project / "lib").mkdir()
    (project / "scale.kg").rename(project / "lib" / "scale.kg")
    kgenc("check", "blas.kg", status=1)
    for words in ("-I lib -Dreal=f64 describe blas.kg", "describe -D real=f64 blas.kg -Ilib"):
        assert json.loads(kgenc(*words.split()).stdout)["kernels"][0]["arguments"][0]["type"] == "f64"


def test_werror_and_colour(kgenc, project):
    (project / "warns.kg").write_text("kernel k(out f32 y(n)) { y = 1 / 2; }\n")
    assert "warning:" in kgenc("check", "warns.kg").stderr
    plain = kgenc("warns.kg", "-t", "cuda", "-o", "gen", "--werror", status=1).stderr
    assert "error:" in plain and "\x1b" not in plain and not (project / "gen").exists()
    screen, terminal = pty.openpty()
    subprocess.run([KGENC, "check", "warns.kg"], stderr=terminal, env={}, check=True)
    assert b"\x1b[" in os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)


def test_describe(kgenc, project):
    (project / "m.kg").write_text(
        "/// Sums.\nkernel k(i32 pad, in f16 u(h + pad, w)[2][3] aosoa(8), in u8 spare(h), out f32 y(h, w)) {\n"
        "    foreach (i : h, j : w) y = u(i, j)[1][2];\n}\n"
    )
    (kernel,) = json.loads(kgenc("describe", "m.kg", "--name", "other").stdout)["kernels"]
    pad, u, spare, y = kernel["arguments"]
    assert (kernel["comment"], kernel["sizes"], kernel["launchers"]["cuda"]) == ("Sums.", ["h", "w"], "other_k_cuda")
    assert (pad["kind"], pad["type"], y["direction"], spare["used"], u["used"]) == ("value", "i32", "out", False, True)
    assert (u["dimensions"], u["extents"], u["layout"], u["block"]) == (["h + pad", "w"], [2, 3], "aosoa", 8)
    assert {"name": "u_stride", "role": "strides", "argument": "u", "count": 2} in kernel["fields"]


def test_explain_names_the_checks_that_are_left(kgenc, project):
    (project / "m.kg").write_text(
        "kernel copy(in f32 x(n), out f32 y(n)) { y = x; }\n"
        "kernel gather(in f32 x(m), in i32 at(n), out f32 y(n)) { y = x(at); }\n"
    )
    assert "m.kg:2" in kgenc("explain", "m.kg", "-t", "cuda").stdout
    alone = kgenc("explain", "m.kg", "copy", "-t", "cuda").stdout
    assert "copy" in alone and "gather" not in alone and "m.kg:2" not in alone


def test_the_listed_outputs_are_those_written_wherever_it_runs(kgenc, project):
    options = ["-t", ",".join(generated_targets()), "--python", "--name", "b32"]
    listed = kgenc("blas.kg", *options, "-o", "a/b", "--list-outputs").stdout.splitlines()
    assert not (project / "a").exists()
    kgenc("blas.kg", *options, "-o", "a/b")
    assert sorted(listed) == sorted(f"a/b/{path.name}" for path in (project / "a/b").iterdir())
    kgenc(project / "blas.kg", *options, "--verify", cwd=project / "a/b")


def test_a_source_may_come_through_a_pipe(kgenc):
    subprocess.run([KGENC, "/dev/stdin", *OPENCL[1:], "-I.", "--name", "blas"], input=BLAS, text=True, check=True)
    kgenc(*OPENCL, "--verify")


def test_a_target_is_the_same_alone_and_among_others(kgenc, project):
    source = ROOT / "samples/tensor/reductions.kg"
    for target in generated_targets():
        kgenc(source, "-t", target, "-o", "gen")
    kgenc(source, "-t", ",".join(generated_targets()), "-o", "gen", "--verify")


def test_a_definition_need_be_a_param_of_only_one_module(kgenc, project):
    (project / "fill.kg").write_text("kernel fill(out u8 y(n)) { y = 1; }")
    kgenc("fill.kg", *OPENCL, "-D", "real=f64")
    assert "double a;" in (project / "gen/blas_opencl.h").read_text()
    assert "no param 'rael'" in kgenc("fill.kg", *OPENCL, "-D", "rael=f64", status=1).stderr


def test_check_takes_several_modules_and_manifests(kgenc, project):
    (project / "bad.kg").write_text("kernel k(out u8 y(n)) { y = z; }")
    (project / "k.yaml").write_text("modules: [{source: blas.kg, product: {real: [f32, f65]}}]")
    errors = kgenc("check", "bad.kg", "k.yaml", status=1).stderr
    assert "'z' is not declared" in errors and "'blas_f65' with real=f65" in errors
    assert "is a manifest" in kgenc("describe", "k.yaml", status=2).stderr


def test_options_reach_the_generated_code(kgenc, project):
    def generated(*options):
        kgenc(*OPENCL, *options)
        return (project / "gen/blas.cl").read_text() + (project / "gen/blas_opencl.c").read_text()

    assert "#line" in generated("--line-directives") and "#line" not in generated()
    (project / "scale.kg").write_text("real scaled(real a, real x) { return a * exp(x); }\n")
    assert generated("--fast-math") != generated()


def test_only_changed_files_are_replaced(kgenc, project):
    gen = project / "gen"
    kgenc(*OPENCL)
    (gen / "blas.cl").chmod(0o640)
    (gen / "blas_opencl.c").rename(project / "kept.c")
    (gen / "blas_opencl.c").symlink_to("../kept.c")
    before = snapshot(gen)
    kgenc(*OPENCL)
    assert snapshot(gen) == before
    edit_import(project)
    kgenc(*OPENCL)
    assert {path.name for path, state in snapshot(gen).items() if state != before[path]} == {"blas.cl", "blas_opencl.c"}
    assert (gen / "blas.cl").stat().st_mode & 0o777 == 0o640 and (gen / "blas_opencl.c").is_symlink()


def test_a_failed_run_leaves_every_file(kgenc, project):
    command = [*OPENCL, "--stamp", "gen/stamp", "--depfile", "gen/d"]
    kgenc(*command)
    before = snapshot(project / "gen")
    kgenc(*command, "-D", "real=nothing", status=1)

    # As on a disk that fills up after the header.
    limit = f"--fsize={(project / 'gen/blas_opencl.h').stat().st_size + 100}"
    assert "cannot write" in kgenc(*command, "-D", "real=f64", under=["prlimit", limit], status=1).stderr

    (project / "gen").chmod(0o555)
    unprivileged = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    assert "Permission denied" in kgenc(*command, "-D", "real=f64", under=unprivileged, status=1).stderr
    (project / "gen").chmod(0o755)
    assert snapshot(project / "gen") == before


def test_a_full_standard_output_is_an_error():
    with open("/dev/full", "w") as full:
        result = subprocess.run([KGENC, "describe", "blas.kg"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1 and "No space left" in result.stderr


def test_runs_that_overlap_or_are_interrupted_leave_one_whole_set(kgenc, project):
    def texts():
        return {path.name: path.read_bytes() for path in (project / "gen").iterdir()}

    commands = [[*OPENCL, "-t", "cuda", "-D", f"real={real}"] for real in ("f32", "f64")]
    whole = []
    start = time.monotonic()
    for command in commands:
        kgenc(*command)
        whole.append(texts())
    duration = time.monotonic() - start
    for turn in range(20):
        first, second = (subprocess.Popen([KGENC, *command]) for command in commands)
        time.sleep(duration * turn / 20)
        (first if turn % 2 else second).send_signal(signal.SIGTERM)
        assert {first.wait(), second.wait()} <= {0, -signal.SIGTERM}
        assert texts() in whole


@pytest.mark.parametrize("tool", ["make", "ninja"])
def test_depfile_and_stamp(project, tool):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")
    odd = project / "é $x #1: y"
    odd.mkdir()
    (project / "scale.kg").rename(odd / "scale.kg")
    command = f"'{KGENC}' {' '.join(OPENCL)} -I 'é $$x #1: y' --stamp stamp --depfile blas.d && echo >> runs"
    (project / "Makefile").write_text(f"stamp: blas.kg\n\t{command}\n-include blas.d\n")
    (project / "build.ninja").write_text(f"rule k\n  command = {command}\n  depfile = blas.d\nbuild stamp: k blas.kg\n")

    def runs():
        run(tool, "-j4")
        return len((project / "runs").read_text())

    assert (runs(), runs()) == (1, 1)
    time.sleep(0.05)
    (odd / "scale.kg").touch()
    assert (runs(), runs()) == (2, 2)
    (odd / "scale.kg").rename(project / "scale.kg")
    assert (runs(), runs()) == (3, 3)


def test_verify_tells_of_changed_line_ends(kgenc, project):
    kgenc(*OPENCL)
    header = project / "gen/blas_opencl.h"
    header.write_bytes(header.read_bytes().replace(b"\n", b"\r\n"))
    result = kgenc(*OPENCL, "--verify", status=1)
    assert "gen/blas_opencl.h, whose lines end in CR LF" in result.stderr and result.stdout == ""


def test_verify(kgenc, project):
    assert "missing: gen/blas.cl" in kgenc(*OPENCL, "--verify", status=1).stderr
    assert not (project / "gen").exists()
    kgenc(*OPENCL)
    kgenc(*OPENCL, "--name", "neighbour")
    assert kgenc(*OPENCL, "--verify").stdout == ""

    kgenc("blas.kg", "-t", "gap", "--gap-model", "-o", "model")
    assert (
        "left over: model/blas_gap_model.c" in kgenc("blas.kg", "-t", "gap", "-o", "model", "--verify", status=1).stderr
    )
    kgenc(*OPENCL, "-t", "cuda")
    assert "left over: gen/blas_cuda.cu" in kgenc(*OPENCL, "--verify", status=1).stderr

    spoilt = project / "gen/blas_opencl.c"
    lines = spoilt.read_text().splitlines()
    spoilt.write_text("\n".join(["first", *lines[:9], *lines[11:17], "x", *lines[18:25], "y", *lines[25:]]))
    edit_import(project)
    before = snapshot(project)
    stale = kgenc(*OPENCL, "-t", "cuda", "--verify", status=1)
    assert "stale: gen/blas.cl" in stale.stderr and "blas_opencl.h" not in stale.stderr
    assert snapshot(project) == before
    subprocess.run(["git", "apply", "-p0"], input=stale.stdout, text=True, check=True)
    kgenc(*OPENCL, "-t", "cuda", "--verify")


def test_manifest(kgenc, project):
    (project / "sub").mkdir()
    (project / "sub/table.kg").write_text(
        'import "scale.kg"; param type real; param real w[2];\nkernel k(out real y()) { y = scaled(w[0], w[1]); }'
    )
    manifest = """\ufeff# A comment
version: 1
targets: opencl, cuda
include: ..
defines: {real: f64}
modules:
- ../blas.kg
- &base
  source: ../blas.kg
  targets: [cuda]
  product: {real: [f32, f64], copies: [2, -3]}
- <<: *base
  name: fast{copies}_{real}
  product: {copies: 4}
  fast-math: yes
- {source: table.kg, targets: opencl, defines: {w: [1.5, 2]}}
"""
    (project / "sub/k.yaml").write_bytes(manifest.replace("\n", "\r\n").encode())
    kgenc("sub/k.yaml", "-o", "gen", "--depfile", "k.d")
    assert "sub/k.yaml" in (project / "k.d").read_text() and "scale.kg" in (project / "k.d").read_text()

    kgenc("blas.kg", "-t", "cuda,opencl", "-D", "real=f64", "-o", "each")
    for name, real, copies in [("f32_2", 32, 2), ("f32_m3", 32, -3), ("f64_2", 64, 2), ("f64_m3", 64, -3)]:
        kgenc("blas.kg", "-t", "cuda", f"-Dreal=f{real}", f"-Dcopies={copies}", "--name", f"blas_{name}", "-o", "each")
    kgenc("blas.kg", "-t", "cuda", "-Dreal=f64", "-Dcopies=4", "--fast-math", "--name", "fast4_f64", "-o", "each")
    kgenc("sub/table.kg", "-t", "opencl", "-I.", "-Dreal=f64", "-Dw={1.5, 2}", "-o", "each")
    (project / "each/mine_cuda.h").write_text("/* Written by hand. */\n")
    kgenc("sub/k.yaml", "-o", "each", "--verify")

    kgenc(*OPENCL, "--name", "dropped")
    assert "left over: gen/dropped.cl" in kgenc("sub/k.yaml", "-o", "gen", "--verify", status=1).stderr
    assert "cuda" not in kgenc("sub/k.yaml", "-t", "opencl", "--list-outputs").stdout
    assert "a product varies" in kgenc("sub/k.yaml", "-D", "copies=1", status=1).stderr


TEN = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]"
LAUGHS = "".join(f"k{n + 1}: &k{n + 1} [{', '.join([f'*k{n}'] * 10)}]\n" for n in range(9))


@pytest.mark.parametrize(
    "place, message, text",
    [
        ("1:1", "'key: value' pairs", ""),
        ("2:", "not YAML", "targets: [cuda\nmodules: x"),
        ("2:", "not tabs", "modules:\n\t- blas.kg"),
        ("2:", "no-break space", "version:\u00a01\ntargets: cuda"),
        ("1:10", "version 1, not 2", "version: 2\nnovelty: 1"),
        ("1:1", "did you mean 'targets'", "tagrets: [cuda]"),
        ("1:17", "did you mean 'opencl'", "targets: [cuda, opencv]"),
        ("1:1", "list of 'modules'", "targets: cuda"),
        ("2:1", "given twice", "targets: cuda\ntargets: opencl"),
        ("3:1", "one YAML document", "targets: cuda\n---\ntargets: opencl"),
        ("1:16", "one YAML document", "{targets: cuda},"),
        ("1:1", "true or false", "python: maybe"),
        ("1:14", "[1, 2, 3]", "defines: {w: {1, 2}}"),
        ("2:3", "did you mean 'source'", "modules:\n- sorce: blas.kg"),
        ("2:3", "no 'source'", "modules:\n- name: x"),
        ("2:3", "no file 'absent.kg'", "modules:\n- absent.kg"),
        ("2:3", "no 'targets'", "modules:\n- blas.kg"),
        ("2:20", "written twice", "targets: cuda\nmodules: [blas.kg, blas.kg]"),
        ("3:9", "do not set", "modules:\n- source: blas.kg\n  name: b_{rael}"),
        ("3:13", "no values", "modules:\n- source: blas.kg\n  product: {real: []}"),
        ("3:", "4096", f"modules:\n- source: blas.kg\n  product: {{a: &t {TEN}, b: *t, c: *t, d: *t}}"),
        ("1:", "may nest", "modules: &m [*m]"),
        pytest.param("", "may nest", f"k0: &k0 {TEN}\n{LAUGHS}", id="aliases"),
        pytest.param("1:", "not YAML", "[" * 100000, id="deep"),
    ],
)
def test_manifest_mistakes(kgenc, project, place, message, text):
    (project / "k.yaml").write_text(text)
    first_line = kgenc("k.yaml", "-o", "gen", status=1).stderr.splitlines()[0]
    assert first_line.startswith(f"k.yaml:{place}") and message in first_line
    assert not (project / "gen").exists()


def test_one_bad_variant_is_named_and_nothing_is_written(kgenc, project):
    (project / "k.yaml").write_text("targets: cuda\nmodules: [{source: blas.kg, product: {real: [f32, f65]}}]")
    assert "'blas_f65' with real=f65" in kgenc("k.yaml", "-o", "gen", status=1).stderr
    assert not (project / "gen").exists()
