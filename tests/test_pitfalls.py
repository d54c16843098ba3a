"""Kinds of fault that other kernel generators have shipped. Many share a kernel, since each run builds one.

Those that need more than `kgenc run` are elsewhere:

| Fault                                             | Test                                         |
|---------------------------------------------------|----------------------------------------------|
| 32-bit counts and offsets; a misaligned allocator | host/interface.c, and gap/handle.c           |
| A refused overlap changes a buffer                | The same                                     |
| f64 on a device without it                        | host/opencl.c                                |
| A uniform random number reaches 1                 | test_random in test_stdlib.py                |
| Tuning hides a gap, or uses a stale plan          | test_tune.py                                 |
"""

import re
import shutil

import numpy as np
import pytest
from arrays import run_arrays
from conftest import ROOT, generated_targets
from conftest import run as run_program

f16, f32, f64, i32, u8 = np.float16, np.float32, np.float64, np.int32, np.uint8


@pytest.fixture
def run(target, tmp_path):
    """Runs the kernel `main`, a name that every target reserves."""
    return lambda source, inputs, *outputs: run_arrays(target, tmp_path, source, "main", inputs, outputs)


@pytest.fixture
def run_large(target, run):
    if target.oclgrind:
        pytest.skip("Oclgrind takes minutes over millions of points")
    return run


def test_names_that_targets_reserve_or_generate(run):
    source = """kernel main(in f32 x(m, n), int x_stride, f32 global, f32 class, out f32 local(m, n)) {
        f32 half = x + x_stride, threadIdx = half * global, errno = threadIdx + class;
        f32 lda = errno + 1, _x = lda * 2, gid = _x + 3, args = gid * 2;
        local = args;
    }"""
    x = np.arange(6, dtype=f32).reshape(2, 3)
    (local,) = run(source, {"x": x, "x.pad": 1, "x_stride": 7, "global": 2, "class": 5}, "local")
    assert local.tolist() == ((((x + 7) * 2 + 5 + 1) * 2 + 3) * 2).tolist()


def test_integer_expressions(run):
    rows = {
        "minus(b, a)": -2,
        "square(two + 1)": 9,
        "eight / (four / two)": 4,
        "eight - (four - two)": 6,
        "a - (-1)": 6,
        "floordiv(-b, four)": -1,
        "mod(-b, four)": 1,
        "-b / four": 0,
        "-b % four": -3,
        "floordiv(-3, 4)": -1,
        "mod(-3, 4)": 1,
        "-3 / 4": 0,
        "-3 % 4": -3,
        "ring3(-1)": 2,
        "ring5(-1)": 4,
        "ring640(-1)": 639,
        "ring3(-7)": 2,
        "flag": 1,
        "int(small * 4)": 6,
        **{f"bitcast(bool, bytes({k}))": int(k > 0) for k in range(4)},
    }
    source = f"""int minus(int a, int b) {{ return a - b; }}
        int square(int a) {{ return a * a; }}
        kernel main(int a, int b, int two, int four, int eight, bool flag, f16 small, in u8 bytes(4), in bool bools(4),
                    in int ring3(p) border(wrap), in int ring5(q) border(wrap), in int ring640(r) border(wrap),
                    out int y()[{len(rows)}], out int truth(4)) {{
            foreach (once : 1) y = {{{", ".join(rows)}}};
            foreach (i : 4) truth = bools;
        }}"""
    raw = np.array([0, 1, 2, 255], u8)
    inputs = {"a": 5, "b": 3, "two": 2, "four": 4, "eight": 8, "flag": "true", "small": 1.5}
    inputs |= {"bytes": raw, "bools": raw.view(bool), **{f"ring{n}": np.arange(n, dtype=i32) for n in (3, 5, 640)}}
    y, truth = run(source, inputs, "y", "truth")
    assert dict(zip(rows, y.tolist())) == rows
    assert truth.tolist() == [0, 1, 1, 1]


LITERALS = """kernel main(f32 one, in f32 near(5), f64 nearer,
                          out f32 single()[3], out f64 wide()[6], out f16 halves()[6]) {
    single = {2 + 0x1E3 * one, 2 * 0x1.8p1 * one, 1.0f};
    f64 d = 16777217.0;
    wide = {d, pi, 1e-20, 0.0, inf, -inf};
    halves = {f16(near(0)), f16(near(1)), f16(near(2)), f16(near(3)), f16(near(4)), f16(nearer)};
}"""


def test_literals_and_rounding_to_half(run):
    near = np.array([1 + 2**-11, 1 + 3 * 2**-11, 65519, 65520, 3.0669412e-8], f32)
    inputs = {"one": 1, "near": near, "nearer": 1 + 2**-11 + 2**-40}
    single, wide, halves = run(LITERALS, inputs, "single", "wide", "halves")
    assert single.tolist() == [485, 6, 1]
    assert wide.tobytes() == np.array([16777217, np.pi, 1e-20, 0, np.inf, -np.inf]).tobytes()
    assert halves.view(np.uint16).tolist() == [0x3C00, 0x3C02, 0x7BFF, 0x7C00, 0x0001, 0x3C01]


def test_literals_are_printed_alike_in_a_locale_with_a_decimal_comma(kgenc, tmp_path):
    run_program("localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de_DE")
    german = {"LOCPATH": str(tmp_path), "LC_ALL": "de_DE"}
    assert run_program("printf", "%.1f", "1", env=german).stdout == "1,0"
    (tmp_path / "m.kg").write_text(LITERALS)
    words = ["m.kg", "-t", ",".join(generated_targets())]
    kgenc(*words, cwd=tmp_path, env={"LC_ALL": "C"})
    kgenc(*words, "--verify", cwd=tmp_path, env=german)


@pytest.mark.parametrize("name", ["single.cl", "single_cuda.cu", "single_cpu.c", "single_gap.c"])
def test_f32_kernel_has_no_f64(kgenc, tmp_path, name):
    source = tmp_path / "single.kg"
    source.write_text("kernel k(in f32 x(n), int i, out f32 y(n)) { y = x * 0.05 + pow(x, i); }")
    kgenc(source, "-t", ",".join(generated_targets()), "-o", tmp_path)
    text = (tmp_path / name).read_text()
    assert "0.05f" in text
    assert "double" not in text


@pytest.mark.parametrize("shape", [(0, 0), (3, 0)])
def test_empty_launch(run, shape):
    source = "kernel main(in f32 x(m, n), inout f32 total(m)) { total = sum(k : n, x); }"
    (total,) = run(source, {"x": np.zeros(shape, f32), "total": np.ones(shape[0], f32)}, "total")
    assert total.tolist() == [0] * shape[0]


def test_odd_sizes_and_addresses(run, target, monkeypatch):
    """`run` reports a write to padding. Oclgrind and AddressSanitizer report any access outside a buffer."""
    if target.name in ("cpu", "gap"):
        monkeypatch.setenv("CFLAGS", "-O1 -fsanitize=address")
        monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")
        monkeypatch.setenv("LD_PRELOAD", run_program("cc", "-print-file-name=libasan.so").stdout.strip())
    source = """kernel main(in f16 h(p), out f16 h2(p), in u8 b(rows, q), out u8 b2(rows, q),
                            in f32 v(r)[2] aosoa(64), out f32 v2(r)[2] aosoa(64)) {
        foreach (i : p) h2 = h;
        foreach (y : rows, x : q) b2 = b;
        foreach (i : r) v2 = v + 1;
    }"""
    rng = np.random.default_rng(0)
    inputs = {"h": np.array([2, 3], f16), "b": rng.integers(1, 256, (2, 16387), u8), "v": rng.random((65, 2), f32)}
    h2, b2, v2 = run(source, {**inputs, "h.offset": 1, "b.offset": 1, "b2.pad": 3}, "h2", "b2", "v2")
    assert h2.tolist() == [2, 3]
    np.testing.assert_array_equal(b2, inputs["b"])
    np.testing.assert_array_equal(v2, inputs["v"] + 1)


@pytest.mark.parametrize("limit", [1, 3, 12])
def test_few_threads(run, monkeypatch, limit):
    for variable in ("POCL_MAX_WORK_GROUP_SIZE", "OCLGRIND_MAX_WGSIZE", "OMP_NUM_THREADS"):
        monkeypatch.setenv(variable, str(limit))
    source = """kernel main(in f32 ones(n), out f32 total(), out i32 y(m)) {
        total = sum(k : n, ones);
        foreach (i : m) y = i32(i) + 1;
    }"""
    total, y = run(source, {"ones": np.ones(1000, f32), "m": 1009}, "total", "y")
    assert (total, y.tolist()) == (1000, list(range(1, 1010)))


def test_shapes_past_a_grid_limit(run_large):
    source = """kernel main(out u8 tall(n, one), out u8 flat(one, n), in f32 x(rows, columns), out f32 top(rows)) {
        foreach (i : n, j : one) tall = 1;
        foreach (i : one, j : n) flat = 1;
        foreach (r : rows) top = max(k : columns, x);
    }"""
    x = np.zeros((1, 300000), f32)
    x[0, -1] = 5
    tall, flat, top = run_large(source, {"n": 1048577, "one": 1, "x": x}, "tall", "flat", "top")
    assert (tall.sum(), flat.sum(), top.tolist()) == (1048577, 1048577, [5])


def test_reductions_keep_their_type_and_nan(run):
    source = """kernel main(in f32 x(3, n), in i32 big(n), in u8 bright(n), in f16 ones(m), out f64 y()[7]) {
        y = {max(k : n, x(0, k)), max(k : n, x(1, k)), max(x(0, 0), x(0, 1)), max(k : n, big), sum(k : n, bright) / n,
             sum(k : n, x(2, k)), sum(k : m, ones)};
    }"""
    x = np.array([[1, np.nan], [np.nan, np.nan], [0.25, 0.5]], f32)
    inputs = {"x": x, "big": np.array([16777217, 1], i32), "bright": np.full(2, 200, u8), "ones": np.ones(4096, f16)}
    np.testing.assert_array_equal(*run(source, inputs, "y"), [np.nan, np.nan, np.nan, 16777217, 200, 0.75, 4096])


def test_long_sum_does_not_stall(run_large):
    source = "kernel main(f32 one, int n, out f32 total()) { total = sum(k : n, one); }"
    assert run_large(source, {"one": 1, "n": 20000000}, "total") == [20000000]


def test_atomic_min_and_rows_that_end_apart(run):
    source = """kernel main(in f32 x(n), in i32 slot(n), out f32 least(2) reduce(min),
                            in i32 turns(rows), out f32 y(rows)) {
        foreach (i : n) least(slot) = min(least(slot), x);
        foreach (r : rows) {
            f32 total = 0;
            for (turn : turns) total += sum(k : n, x + turn);
            y = total;
        }
    }"""
    x = np.resize(np.array([3, -1, -7, 2, -2], f32), 300)
    least, y = run(source, {"x": x, "slot": np.ones(300, i32), "turns": np.array([1, 4], i32)}, "least", "y")
    assert least.tolist() == [np.inf, -7]
    assert y.tolist() == [-300, 4 * -300 + 6 * 300]


def test_broadcast_over_a_middle_axis_with_an_unused_argument(run):
    source = """kernel main(in f32 u(b), in f32 x(a, b, c), in f32 grad_u(b), out f32 y(a, b, c)) {
        y = x * grad_u; // u is not read
    }"""
    x, scale = np.arange(120, dtype=f32).reshape(4, 6, 5), np.arange(2, 8, dtype=f32)
    np.testing.assert_array_equal(*run(source, {"x": x, "grad_u": scale}, "y"), x * scale[:, None])


def test_transpose_in_place_is_refused(target, tmp_path):
    source, square, saved = tmp_path / "flip.kg", tmp_path / "square.npy", tmp_path / "saved.npy"
    source.write_text("kernel flip(in f32 source(m, n), out f32 flipped(n, m)) { flipped = source; }")
    np.save(square, np.ones((4, 4), f32))
    words = [f"source={square}", f"flipped={square}", "--save", f"flipped={saved}"]
    assert "shares memory" in target.kgenc("run", source, "flip", *words, status=1).stderr
    assert not saved.exists()


def test_an_edited_import_is_not_served_from_the_cache(run, tmp_path):
    for factor in (2, 3):
        (tmp_path / "step.kg").write_text(f"int step(int x) {{ return x * {factor}; }}")
        assert run('import "step.kg"; kernel main(int x, out int y()) { y = step(x); }', {"x": 5}, "y") == [5 * factor]


@pytest.mark.parametrize("device_target", ["opencl", "cuda"], indirect=True)
def test_tuning_leaves_live_data_and_an_oversized_group_is_not_used(device_target, tmp_path):
    (tmp_path / "m.kg").write_text("""kernel bump(inout f32 x(n), out f32 total()) {
        foreach (i : n) x += 1;
        total = sum(k : n, x);
    }""")
    np.save(tmp_path / "x.npy", np.zeros(1000, f32))
    words = ["m.kg", "bump", "x=x.npy", "--tuning", "plans.yaml"]
    device_target.kgenc("tune", *words, "--seconds", 1, cwd=tmp_path)
    plans = tmp_path / "plans.yaml"
    for text in (plans.read_text(), re.sub("knobs: .*", "knobs: {group: 8192}", plans.read_text())):
        plans.write_text(text)
        result = device_target.kgenc("run", *words, "--save", "x=ones.npy", "--save", "total=total.npy", cwd=tmp_path)
        assert (np.load(tmp_path / "ones.npy").tolist(), np.load(tmp_path / "total.npy")) == ([1] * 1000, 1000)
    assert "is 8192, which is not one of" in result.stderr


@pytest.mark.parametrize(
    ("body", "mentions"),
    [
        ("foreach (i : n) y(i / 2) = x(i);", ["(i = 0) and (i = 1)", "[race]"]),
        ("f32 a[3]; y = a[7] + x;", ["index 7 is outside an extent of 3"]),
    ],
    ids=["race", "index past an extent"],
)
def test_compile_errors(kgenc, tmp_path, body, mentions):
    (tmp_path / "bad.kg").write_text(f"kernel k(in f32 x(n), out f32 y(n)) {{\n{body}\n}}")
    stderr = kgenc("check", "bad.kg", cwd=tmp_path, status=1).stderr
    messages = "".join(line.partition("error:")[2] for line in stderr.splitlines() if line.startswith("bad.kg:2:"))
    assert all(mention in messages for mention in mentions), stderr


@pytest.mark.parametrize("manifest", sorted(ROOT.glob("samples/*/kernels.yaml")), ids=lambda path: path.parent.name)
def test_every_variant_of_a_sample_compiles(kgenc, tmp_path, manifest):
    """As far as a compiler's front end. `make -f Makefile.ci test-samples` runs them, and with nvcc too."""
    kgenc(manifest, "-t", ",".join(generated_targets()), "--werror", "-o", tmp_path)
    kgenc("gap-stand-in", "-o", tmp_path)
    strict = ["-Wall", "-Wextra", "-Werror", "-fsyntax-only"]
    run_program("cc", "-std=gnu99", "-fopenmp", *strict, *tmp_path.glob("*_cpu.c"), *tmp_path.glob("*_gap.c"))
    if not shutil.which("clang"):
        pytest.skip("OpenCL C needs clang")
    run_program("clang", "-cl-std=CL1.2", "-DKG_REGISTER=32", "-fsyntax-only", *tmp_path.glob("*.cl"))
