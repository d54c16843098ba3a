"""The cpu target with each compiler, instruction set and sanitizer. `make -f Makefile.ci test-cpu` does more."""

import math
import platform
import shutil
from dataclasses import dataclass

import numpy as np
import pytest
from conftest import ROOT, run, run_kgenc

# Small work still gets threads and streaming stores.
FLAGS = "-std=c99 -Wall -Wextra -Werror -DKG_TASK_WORK=2048 -DKG_CACHE_BYTES=0"
BUILDS = {
    "address": "gcc -O1 -march=native -fopenmp -fsanitize=address,undefined -fno-sanitize-recover=all",
    "thread": "gcc -O1 -fopenmp -fsanitize=thread",
    "clang": "clang -O2 -march=native",
    "avx2": "gcc -O2 -mavx2 -mfma -mf16c -fopenmp",
    "plain": "gcc -O0",
    "aarch64": "aarch64-linux-gnu-gcc -O2 -static",
}


@dataclass
class Call:
    module: str
    kernel: str
    sizes: dict
    arrays: dict
    written: tuple
    expected: dict | None = None  # where the interpreter would take too long


def plan_calls():
    random = np.random.default_rng(1)
    h, w, n = 67, 1100, 5003

    def make(kind, *shape):
        if kind[0] == "f":
            return random.random(shape).astype(kind)
        return random.integers(np.iinfo(kind).min, np.iinfo(kind).max, shape, kind, endpoint=True)

    def call(kernel, sizes, inputs, **outputs):
        return Call("plans", kernel, sizes, inputs | outputs, tuple(outputs))

    plane, turned, line, small = {"h": h, "w": w}, {"w": w, "h": h}, {"n": n}, {"h": 23, "w": 203}

    def known(kernel, inputs, **expected):
        sizes = dict(zip("hw", next(iter(inputs.values())).shape))
        outputs = {name: np.ones_like(array) for name, array in expected.items()}
        return Call("plans", kernel, sizes, inputs | outputs, tuple(outputs), expected)

    # Each task has several bands of this, and with narrow vectors its rows are too long to be carried whole.
    tall = make("i2", 1301, 703)
    boxes = np.lib.stride_tricks.sliding_window_view(np.pad(tall, ((3, 3), (2, 2)), "edge").astype("i4"), (7, 5))
    # Each task has more than one chunk of this, and some chunks have just one value.
    image = make("i1", 2100, 2051)
    image[:20] = -1
    sums = np.bincount((image.ravel().astype("i4") + 128) >> 3, image.ravel() * (image.ravel() != 5)).astype("i8")
    ties = random.choice(
        np.array([-np.inf, -0.0, 0, 1, np.inf, np.nan], "f4"), (h, w), p=[1e-3, 0.1, 0.1, 0.5, 0.298, 1e-3]
    )
    ties[0] = np.inf
    # Rounding these to f32 first would make them ties.
    near_ties = np.outer(
        np.arange(2049, 2149) * 2.0 ** random.integers(-36, 6, 100), [1 - 1e-12, 1, -1 - 1e-12]
    ).ravel()
    # Each task turns this into rows that are long enough to stream, though they straddle lines.
    narrow = make("f4", 16411, 19)
    table = make("i4", 256, 21)
    mixed = {"a": make("u1", h, w), "b": make("i2", h, w), "c": make("f2", h, w)}
    return [
        call("mix", plane, mixed, d=make("i1", h, w), e=make("f2", h, w)),
        call("window", plane, {"src": make("u1", h, w)}, dst=make("u1", h, w)),
        call("weighted", plane, {"src": make("f2", h + 1, w + 1), "weights": make("f2", 2, 2)}, dst=make("f4", h, w)),
        call(
            "wide_windows",
            small,
            {"x": make("f4", 23, 203), "z": make("u1", 23, 203)},
            y=make("f4", 23, 203),
            low=make("u1", 23, 203),
        ),
        call("blur_pixels", small, {"x": make("u1", 23, 203, 3)}, y=make("u1", 23, 203, 3)),
        call("turn", turned, {"a": make("u2", w, h)}, b=make("u2", h, w)),
        call("turn_pairs", turned, {"a": make("f4", w, h, 2)}, b=make("f4", h, w, 2)),
        call(
            "tracks",
            line,
            {"mixed": make("i2", n, 6), "bits": make("u1", 8, n)},
            apart=make("f4", 6, n),
            joined=make("u1", n, 8),
        ),
        call("rotate", turned, {"a": make("f4", w, h)}, b=make("f4", h, w)),
        call("peaks", plane, {"x": make("i4", h, w)}, top=make("i4", w)),
        call("tally", {"h": 20 * n, "w": 3}, {"x": make("i2", 20 * n, 3)}, totals=make("i8", 3), all=make("i8")),
        call("add_turned", turned, {"a": make("f8", w, h)}, b=make("f8", h, w)),
        call(
            "records",
            line,
            {"pixel": make("u1", n, 3), "pair": make("f4", n, 6)},
            wide=make("f4", n, 5),
            four=make("u1", n, 4),
        ),
        call(
            "paint", line, {"mask": make("u1", n), "plain": make("u1", n), "start": make("i2", n // 2)}, y=make("i2", n)
        ),
        call("spaced", line, {"x": make("i4", 3 * n)}, y=make("i4", n)),
        call("lookup", line, {"values": make("f4", 300), "at": make("u1", n)}, y=make("f4", n)),
        call("steps", line, {"start": make("u2", n)}, count=make("i4", n)),
        call("total", plane, {"x": make("f4", h, w)}, all=make("f4")),
        call("columns", {"h": 1500, "w": 21}, {"x": make("f4", 1500, 21)}, totals=make("f4", 21)),
        call("best", plane, {"x": make("i1", h, w)}, at=make("i8", h)),
        call("best", {"h": 2, "w": n}, {"x": np.full((2, n), -128, "i1")}, at=make("i8", 2)),
        call("best", {"h": 203, "w": 13}, {"x": make("i1", 203, 13)}, at=make("i8", 203)),
        call("softmax", plane, {"x": make("f4", h, w)}, y=make("f4", h, w)),
        *(
            call("softmax", {"h": 203, "w": short}, {"x": make("f4", 203, short)}, y=make("f4", 203, short))
            for short in (2, 3, 4, 10)
        ),
        *(
            call("planes", {"h": a, "w": b}, {"x": make("i1", a, b), "gain": make("i1", b)}, y=make("i2", b, a))
            for a, b in ((203, 3), (203, 16), (3, 203), (7, 203))
        ),
        call("colours", plane, {"src": make("u1", h, w + 1, 3)}, dst=make("u1", h, w, 3)),
        call("tables", line, {"x": make("u1", n), "curve": make("u1", 256)}, y=make("u1", 3 * n), z=make("i2", 2 * n)),
        call("scan", {"h": 35, "w": n}, {"x": make("i4", 35, n)}, y=make("i4", 35, n), last=make("i4", n)),
        call("below_best", plane, {"x": make("i1", h, w)}, y=make("i4", h, w)),
        known("contrast", {"src": tall}, dst=np.ptp(boxes, axis=(2, 3))),
        known("rotate", {"a": narrow}, b=np.rot90(narrow).copy()),
        known("levels", {"x": image}, sums=sums),
        call("swap", {"a": 5, "b": h, "c": 9}, {"x": make("i4", 5, h, 9)}, y=make("i4", h, 5, 9)),
        call("least", plane, {"x": ties}, at=make("i8", h)),
        call("least", plane, {"x": np.nan_to_num(ties, nan=1, posinf=2, neginf=-3)}, at=make("i8", h)),
        *(
            call("least_rows", dict(zip("hw", x.shape)), {"x": x.astype("f2", "C")}, at=make("i4", x.shape[1]))
            for x in (ties[:21], ties, np.tile(ties[:, 1:8], (70, 1))[h - 1 :])
        ),
        call("cross", {"d": 3, "h": h, "w": 150}, {"u": make("i2", 3, h, 150)}, v=make("i4", 3, h, 150)),
        call("bags", {"w": 21, "h": h, "m": 5}, {"table": table, "at": make("u1", h, 5)}, y=make("i4", h, 21)),
        call("rows", {"w": 21, "h": h}, {"table": table, "at": make("u1", h)}, y=make("i4", h, 21)),
        call(
            "pair_totals", {"h": n, "w": 3}, {"v": make("i2", n, 3, 2), "gain": make("i1", n, 3)}, totals=make("i4", 3)
        ),
        call("least", {"h": 43, "w": 37}, {"x": ties[:43, :37].copy()}, at=make("i8", 43)),
        *(
            call(
                "batch_totals",
                dict(zip("ncp", shape)),
                {"x": make("f4", *shape)},
                channels=make("f4", shape[1]),
                places=make("f4", shape[2]),
            )
            for shape in ((150, 5, 21), (3, 43, 600))
        ),
        call("spread", {"h": 43, "w": 37}, {"x": make("i2", 43, 37)}, y=make("i4", 43, 37)),
        call("sweeps", plane, {"x": make("i2", h, w)}, y=make("i4", h, w)),
        call("float_bins", plane, {"x": make("f4", h, w)}, counts=make("i4", 2, 50)),
        call("enlarge", {"h": 13, "w": 150}, {"x": make("u2", 13, 150)}, y=make("u2", 26, 300)),
        call("roughness", plane, {"x": make("i4", h, w)}, total=make("i4")),
        call("mirrored", line, {"x": make("i2", n, 2, 2), "flags": make("u1", 2 * n) > 99}, y=make("i2", n)),
        call("softmax", {"h": 203, "w": 77}, {"x": make("f4", 203, 77)}, y=make("f4", 203, 77)),
        call(
            "weighted",
            {"h": h, "w": 64},
            {"src": make("f2", h + 1, 65), "weights": make("f2", 2, 2)},
            dst=make("f4", h, 64),
        ),
        *(
            call(
                "pixels",
                {"h": 9, "w": 70, "c": c},
                {"x": make("u1", 9, 70, c), "turned": make("u1", 70, 9, c)},
                y=make("u1", 9, 70, c),
            )
            for c in (1, 3, 4, 31)
        ),
        *(
            call(
                "resample",
                {"n": n, "s": s},
                {"x": make(kind, n).astype("i4"), "bias": make("i4", s)},
                y=make("i4", n),
                z=make("i4", n),
            )
            for s, kind in ((3, "i4"), (100, "u2"))
        ),
        *(call("powers", {"h": h, "w": b}, {"v": make("f4", h, b, 2)}, y=make("f4", h)) for b in (4, 21)),
        call("tally", {"h": 20, "w": n}, {"x": np.full((20, n), -32768, "i2")}, totals=make("i8", n), all=make("i8")),
        *(
            call(
                "edges",
                {"h": a, "w": b},
                {"x": make("u1", 2 * a, 2 * b), "v": make("i2", a, b), "u": make("i4", a, b)},
                y=make("u1", a, b),
                z=make("i4", a, b),
            )
            for a, b in ((3, 1), (5, 2), (70, 14), (9, 64), (9, 331))
        ),
        *(
            call("filter", {"n": a, "m": m}, {"x": make("i2", a), "taps": make("i2", m)}, y=make("i4", a))
            for a, m in ((n, 41), (30, 41))
        ),
        call("resize", {"h": 9, "w": 150, "p": 13, "q": 203}, {"x": make("u1", 9, 150, 3)}, y=make("u1", 13, 203, 3)),
        call("runs", plane, {"x": make("u1", h, w)}, t=make("i4", h, 11)),
        call("runs", {"h": 3, "w": n}, {"x": make("u1", 3, n)}, t=make("i4", 3, 51)),
        call("margins", plane, {"x": make("u1", h, w)}, rows=make("i4", h), columns=make("i4", w)),
        *(call("row_bins", {"h": 3, "w": b}, {"x": make("u1", 3, b)}, bins=make("i4", 3, 16)) for b in (w, n)),
        call("turn", {"w": 21, "h": 203}, {"a": make("u2", 21, 203)}, b=make("u2", 203, 21)),
        call("turn", {"w": 203, "h": 21}, {"a": make("u2", 203, 21)}, b=make("u2", 21, 203)),
        call(
            "halves",
            {"n": len(near_ties)},
            {"x": near_ties},
            y=make("f2", len(near_ties)),
            at=make("i2", len(near_ties)),
        ),
        call("bins", {"n": 9 * n}, {"at": make("u1", 9 * n), "x": make("f4", 9 * n)}, sums=make("f4", 256)),
    ]


def maths_call(module, real):
    """Every kind of value, ordinary ones, and those next to a quarter turn."""
    random, n = np.random.default_rng(2), 20000
    edges = np.array([0, -0.0, 1, -1, 0.5, 2.5, np.inf, -np.inf, np.nan, 88.7, -103.9, 709.7, -745, 2**31, 65520], real)
    halves = np.array([0.5, 1.5, 2 ** (np.finfo(real).nmant - 1) + 0.5, 2 ** np.finfo(real).nmant + 1], real)
    edges = np.concatenate([edges, halves, -halves, np.nextafter(halves, np.zeros(1, real))])
    bits = random.integers(0, 256, n * np.dtype(real).itemsize, np.uint8).view(real)
    bits[np.isnan(bits)] = np.nan
    ordinary = random.normal(size=3 * n) * 10 ** random.uniform(-2, 3, 3 * n)
    turns = np.r_[np.arange(8000), random.integers(0, 10**6, n)] * (np.pi / 2)
    x = np.concatenate([np.repeat(edges, len(edges)), bits, ordinary, turns], dtype=real)
    y = np.concatenate([np.tile(edges, len(edges)), random.uniform(-9, 9, len(x) - len(edges) ** 2)], dtype=real)
    outputs = {"r": np.zeros((25, len(x)), real), "whole": np.zeros(len(x), "i4"), "small": np.zeros(len(x), "f2")}
    return Call(module, "maths", {"n": len(x)}, {"x": x, "y": y} | outputs, tuple(outputs))


def check_maths(call, results):
    x, y = (call.arrays[name].astype(np.longdouble) for name in "xy")
    real = call.arrays["x"].dtype
    with np.errstate(all="ignore"):
        rounded = np.copysign(np.trunc(abs(x)) + (abs(x) - np.trunc(abs(x)) >= 0.5), x)
        exact = [np.exp(x), np.exp2(x), np.log(x), np.log2(x), np.sin(x), np.cos(x), np.tanh(x), np.power(x, y)]
        exact += [np.cbrt(x), np.sqrt(x), rounded, np.floor(x), np.minimum(x, y), np.fmax(x, y)]
        exact += [np.expm1(x), np.log1p(x), np.tan(x), np.arctan(x), np.arctan2(x, y), np.arcsin(x), np.arccos(x)]
        exact += [np.hypot(x, y), np.sinh(x), np.cosh(x), np.vectorize(math.erf)(x.astype("f8"))]
        for row, ulps in enumerate([3, 3, 3, 3, 4, 4, 5, 16, 2, 0, 0, 0, 0, 0, 3, 3, 5, 5, 6, 4, 4, 4, 4, 4, 16]):
            found, nearest = results["r"][row], exact[row].astype(real)
            close = abs(found - exact[row]) <= max(ulps, 0.5) * np.spacing(abs(nearest)).astype(np.longdouble)
            wrong = ~(close | (found == nearest) | np.isnan(found) & np.isnan(nearest))
            assert not wrong.any(), (row, x[wrong][:3], y[wrong][:3], found[wrong][:3], nearest[wrong][:3])
        np.testing.assert_array_equal(results["whole"], np.clip(np.nan_to_num(x), -(2**31), 2**31 - 1).astype("i4"))
        np.testing.assert_array_equal(results["small"], x.astype("f4").astype("f2"))


def host_text(calls):
    """Each buffer is read from a file into an allocation of just its size."""
    modules = dict.fromkeys(call.module for call in calls)
    lines = [f'#include "{module}_cpu.h"' for module in modules]
    lines.append("""#include <stdio.h>
        static void* fill(FILE* file, size_t bytes) {
            void* memory = malloc(bytes);
            return fread(memory, 1, bytes, file) == bytes ? memory : NULL;
        }
        int main(int count, char** words) {
        FILE *inputs = fopen("inputs", "rb"), *outputs = fopen(words[count - 1], "wb");""")
    for call in calls:
        handle, launcher = f"{call.module}_cpu", f"{call.module}_{call.kernel}_cpu"
        lines.append(f"{{ {handle}* handle; {handle}_open(&handle, atoi(words[1]));")
        lines.append(f"{launcher}_args args = {launcher}_init({', '.join(map(str, call.sizes.values()))});")
        lines += [f"args.{name} = fill(inputs, {array.nbytes});" for name, array in call.arrays.items()]
        lines.append(
            f"if ({launcher}(handle, &args) || {handle}_finish(handle)) return puts({handle}_error(handle)), 1;"
        )
        lines += [f"fwrite(args.{name}, 1, {call.arrays[name].nbytes}, outputs);" for name in call.written]
        lines += [f"free((void*)args.{name});" for name in call.arrays]
        lines.append(f"{handle}_close(handle); }}")
    return "\n".join([*lines, "return fclose(inputs) || fclose(outputs); }\n"])


def interpret(call, folder):
    words = [f"{name}={size}" for name, size in call.sizes.items()]
    for name, array in call.arrays.items():
        np.save(folder / name, array)
        words += [f"{name}={name}.npy", *(["--save", f"{name}={name}-result.npy"] if name in call.written else [])]
    run_kgenc("run", ROOT / "tests/cpu/plans.kg", call.kernel, *words, cwd=folder)
    return {name: np.load(folder / f"{name}-result.npy") for name in call.written}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """A folder of sources and inputs, the calls that they make, and the interpreter's results for plans.kg."""
    folder = tmp_path_factory.mktemp("cpu")
    calls = [*plan_calls(), maths_call("single", "f4"), maths_call("twice", "f8")]
    run_kgenc(ROOT / "tests/cpu/plans.kg", "-t", "cpu", "-o", folder)
    for name, real in (("single", "f32"), ("twice", "f64")):
        run_kgenc(ROOT / "tests/cpu/maths.kg", "-t", "cpu", "--name", name, f"-Dreal={real}", "-o", folder)
    (folder / "main.c").write_text(host_text(calls))
    (folder / "inputs").write_bytes(b"".join(array.tobytes() for call in calls for array in call.arrays.values()))
    return (
        folder,
        calls,
        [(call.expected or interpret(call, folder)) if call.module == "plans" else None for call in calls],
    )


@pytest.mark.parametrize("build", BUILDS)
def test_every_build_agrees_at_any_thread_count(program, build):
    folder, calls, references = program
    command, under = BUILDS[build].split(), ["qemu-aarch64"] * (build == "aarch64")
    for tool in filter(lambda tool: not shutil.which(tool), [command[0], *under]):
        pytest.skip(f"{tool} is not installed")
    if build == "avx2" and platform.machine() != "x86_64":
        pytest.skip("this is not an x86 machine")
    run(*command, *FLAGS.split(), *folder.glob("*.c"), "-lm", "-o", build, cwd=folder)
    outputs = []
    for threads in (1, 2, 7) if "-fopenmp" in command else (0,):
        assert run(*under, folder / build, threads, f"{build}.out", cwd=folder).stderr == ""
        outputs.append((folder / f"{build}.out").read_bytes())
    assert outputs.count(outputs[0]) == len(outputs), "the bits depend on the number of threads"

    rest = memoryview(outputs[0])
    for call, reference in zip(calls, references):
        results = {}
        for name in call.written:
            array = call.arrays[name]
            results[name], rest = (
                np.frombuffer(rest[: array.nbytes], array.dtype).reshape(array.shape),
                rest[array.nbytes :],
            )
        if reference is None:
            check_maths(call, results)
        for name, expected in (reference or {}).items():
            tolerance = 1e-6 if expected.dtype == np.float32 else 0
            np.testing.assert_allclose(results[name], expected, rtol=tolerance, err_msg=call.kernel)


@pytest.mark.parametrize("device_target", ["cpu", "opencl"], indirect=True)
@pytest.mark.parametrize("bad", [None, 70])
def test_views_in_runs_pairs_of_runs_and_no_order(device_target, bad, tmp_path):
    offsets = np.r_[0:48, 53:64, 48:53, 64:77, 109:128, np.random.default_rng(3).permutation(np.r_[128:171])].astype(
        "i4"
    )
    source = tmp_path / "m.kg"
    source.write_text("kernel swap(inout f32 u(n)[2] view(200)) { u = {u[1], u[0] * 2}; }")
    pool = np.arange(371, dtype="f4")
    if bad:
        offsets[bad] = 171
    np.save(tmp_path / "pool", pool)
    np.save(tmp_path / "offsets", offsets)
    words = ["u=pool.npy", "u.offsets=offsets.npy", "--save", "u=result.npy"]
    result = device_target.kgenc("run", source, "swap", *words, cwd=tmp_path, status=int(bool(bad)))
    if bad:
        assert "an index is outside u" in result.stderr
        return
    pool[offsets], pool[offsets + 200] = pool[offsets + 200], 2 * pool[offsets]
    np.testing.assert_array_equal(np.load(tmp_path / "result.npy"), pool)


def test_a_read_that_is_always_in_range_has_no_mask(kgenc, tmp_path):
    (tmp_path / "m.kg").write_text("kernel k(in u8 a(n), in u8 b(n), out u8 y(n)) { y = a > 9 ? b : 0; }")
    kgenc("m.kg", "-t", "cpu", cwd=tmp_path)
    assert "kg_load_u8v(b + " in (tmp_path / "m_cpu.c").read_text()


def test_each_pattern_gets_its_plan(kgenc):
    plans = {
        "mix": "rows are joined",
        "window": "4 rows of y at once",
        "turn": "transposed in registers",
        "turn_pairs": "transposed in registers",
        "steps": "take as they come; vectors along",
        "total": "the reduction in parts",
        "columns": "read row by row",
        "best": "keeps its rows, when w is at most 16",
        "planes": "keeps its rows, when h is at most 16",
        "colours": "last dimensions are records",
        "scan": "strips of columns",
        "below_best": "a stage for each loop",
        "softmax": "inside each point; each pass takes a few points",
        "sweeps": "a few elements of each row at a time",
        "float_bins": "notes of the places",
        "tally": "64 rows of dense buffers are one",
        "pixels": "last two dimensions are one",
        "powers": "keeps its rows, when w is at most 8",
        "bins": "a copy of each reduce buffer",
        "filter": "4 vectors go round each loop together",
        "least_rows": "4 vectors go round each loop together",
        "cross": "strips of y go from plane to plane",
        "resize": "scaled indices come from tables",
        "edges": "no index wraps in 32 bits",
        "runs": "over i, j_run",
        "tracks": "short last dimensions are records",
        "row_bins": "a count of each value of a byte",
        "margins": "a reduction for each reduce buffer",
        "swap": "over i_a, i_b, i_c",
        "levels": "a count of each value of a byte",
    }
    kernels = kgenc("explain", ROOT / "tests/cpu/plans.kg", "-t", "cpu").stdout.split("\n\n")
    texts = {text.split()[1]: text for text in kernels}
    for kernel, plan in plans.items():
        assert plan in texts[kernel]


def test_a_row_divides_once(kgenc, tmp_path):
    source = "kernel k(in f32 x(m, w), out f32 y(h, w)) { foreach (i : h, j : w) y = x(i % m, j); }"
    (tmp_path / "m.kg").write_text(source)
    kgenc("m.kg", "-t", "cpu", cwd=tmp_path)
    before, whole_vectors = (tmp_path / "m_cpu.c").read_text().split("void run_k")[1].split("for (int64_t j0")[:2]
    assert "kg_remainder" in before
    assert "kg_remainder" not in whole_vectors


def test_planes_that_share_no_rows_get_no_band(kgenc, tmp_path):
    (tmp_path / "m.kg").write_text(
        """kernel k(in f32 f(h, w)[3] soa border(wrap), out f32 g(h, w)[3] soa) {
            foreach (i : h, j : w) g = {f(i - 1, j)[0], f(i + 1, j)[1], f(i, j + 1)[2]};
        }
        kernel shares(in f32 f(h, w)[2] soa border(wrap), out f32 g(h, w)[2] soa) {
            foreach (i : h, j : w) g = {f(i - 1, j)[0], f(i + 1, j)[0]};
        }"""
    )
    assert "rows of i at once" not in kgenc("explain", "m.kg", "k", "-t", "cpu", cwd=tmp_path).stdout
    assert "rows of i at once" in kgenc("explain", "m.kg", "shares", "-t", "cpu", cwd=tmp_path).stdout
