"""Values that the language's manual promises, each against a figure worked out from the manual or with NumPy."""

import json
import math

import numpy as np
import pytest
from arrays import INTERPRETER, run_arrays

f16, f32, f64, i32, u8 = np.float16, np.float32, np.float64, np.int32, np.uint8
inf, nan = math.inf, math.nan

# What the expressions below may use: by-value arguments in one test, constants in the other.
OPERANDS = {
    "yes": ("bool", "true"),
    "no": ("bool", "false"),
    "s8": ("i8", -100),
    "b8": ("u8", 200),
    "s16": ("i16", -300),
    "b16": ("u16", 60000),
    "one": ("i32", 1),
    "zero": ("i32", 0),
    "seven": ("i32", 7),
    "least": ("i32", -(2**31)),
    "most": ("i32", 2**31 - 1),
    "b32": ("u32", 4000000000),
    "s64": ("i64", -(2**40)),
    "b64": ("u64", 2**63 + 5),
    "h": ("f16", 1.5),
    "g": ("bf16", 2.5),
    "x": ("f32", 2.75),
    "d": ("f64", 0.1),
    "none": ("f32", "nan"),
    "tiny": ("f64", 5e-324),
}

# An expression, its type and its value.
EXPRESSIONS = [
    # Precedence and conditions
    ("one + seven * 2 << 1 | 1", "i32", 31),
    ("seven & 3 == 3", "i32", 1),
    ("no ? 1 : yes ? 2 : 3", "i32", 2),
    ("-seven - -one", "i32", -6),
    ("!x || !!s64 && d", "bool", 1),
    ("zero != 0 && seven / zero > 1", "bool", 0),
    ("zero == 0 || seven % zero > 1", "bool", 1),
    ("zero ? seven / zero : -1", "i32", -1),
    ("none ? 1 : 2", "i32", 1),
    ("none != none", "bool", 1),
    ("yes + yes", "i32", 2),
    # Where types meet
    ("b8 + b8", "i32", 400),
    ("s8 * b16", "i32", -6000000),
    ("~b8", "i32", -201),
    ("b8 + b32", "u32", 4000000200),
    ("s8 + b32", "i64", 3999999900),
    ("-one < 1u", "bool", 1),
    ("b16 + b64", "u64", 2**63 + 60005),
    ("b32 * s64 / 1048576", "i64", (4000000000 * -(2**40) + 2**63) % 2**64 // 2**20 - 2**43),
    ("h * h", "f32", 2.25),
    ("h + g", "f32", 4),
    ("x + d", "f64", 2.85),
    ("s64 + x", "f32", -(2**40)),
    ("b8 * h", "f32", 300),
    ("b8 << s64 + 1099511627780", "i32", 3200),
    ("b32 >> seven", "u32", 31250000),
    ("yes ? b8 : 7", "u8", 200),
    ("yes ? b8 : 256", "i32", 200),
    ("no ? b8 : s8", "i32", -100),
    ("min(b8, 100)", "u8", 100),
    ("max(s8, -128)", "i8", -100),
    ("clamp(s16, -5, 5)", "i16", -5),
    ("clamp(b8, -1, 5)", "i32", 5),
    ("max(h, 2)", "f16", 2),
    ("min(g, 0.5)", "bf16", 0.5),
    ("max(k : 3, b8)", "u8", 200),
    ("sum(k : 3, b8)", "i32", 600),
    ("sum(k : seven, k)", "i64", 21),
    # Literals
    ("7", "i32", 7),
    ("7u", "u32", 7),
    ("7l", "i64", 7),
    ("7ul", "u64", 7),
    ("0.1f", "f32", f32(0.1)),
    ("b32 - 4000000001", "u32", 2**32 - 1),
    ("sizeof(d) + sizeof({x, x, x}) + sizeof(b8 + b8)", "i32", 24),
    ("d * sinc(0 * pi * seven)", "f64", 0.1),
    ("x * bessel_j0(zero)", "f32", 2.75),
    ("seven & 0b1101", "i32", 5),
    ("b32 & ~0xff", "u32", 4000000000 & ~0xFF),
    ("s64 + (1 << 40)", "i64", 0),
    ("d * 0.1", "f64", 0.1 * 0.1),
    ("x * 0.1", "f32", f32(2.75) * f32(0.1)),
    ("d * pi", "f64", 0.1 * math.pi),
    ("d * sqrt(2)", "f64", 0.1 * math.sqrt(2)),
    ("d * (seven * 0.3)", "f64", 0.1 * (7 * 0.3)),
    ("d * (yes ? 0.3 : 1)", "f64", 0.1 * 0.3),
    ("f64(seven * 0.1)", "f64", 7 * 0.1),
    ("f64(sqrt(seven))", "f64", math.sqrt(7)),
    ("f64(sum(k : 2, 0.1))", "f64", 0.2),
    ("same64(one / 3.0)", "f64", 1 / 3),
    ("third(one)", "f64", 1 / 3),
    ("f32(16777217.0 - 16777216.0)", "f32", 1),
    ("one * (4000000000 * 2 / 8)", "i32", 10**9),
    ("seven / 2 * x", "f32", 8.25),
    ("least == -2147483648", "bool", 1),
    ("u8(300)", "u8", 44),
    ("u32(-1)", "u32", 2**32 - 1),
    # Conversions
    ("u8(s16)", "u8", 212),
    ("i8(b8)", "i8", -56),
    ("u64(s8)", "u64", 2**64 - 100),
    ("i32(-x)", "i32", -2),
    ("u8(x * 100)", "u8", 255),
    ("u32(-x)", "u32", 0),
    ("i32(x * 1e30)", "i32", 2**31 - 1),
    ("i64(-x * 1e30)", "i64", -(2**63)),
    ("u64(x * 1e30)", "u64", 2**64 - 1),
    ("i32(none)", "i32", 0),
    ("u64(none)", "u64", 0),
    ("f32(b64)", "f32", 2.0**63),
    ("f16(b16 + 5520)", "f16", inf),
    ("bf16(x + 0.0078125)", "bf16", 2.75),
    ("bf16(d * 10 + 0x1.0000001p-8)", "bf16", 1 + 2**-7),
    ("bf16(one + 16842752)", "bf16", 16908288),
    ("bool(d)", "bool", 1),
    ("bool(b32 & 0xf00)", "bool", 1),
    # Integers
    ("most + one", "i32", -(2**31)),
    ("most + one > most", "bool", 0),
    ("most * most", "i32", 1),
    ("-least", "i32", -(2**31)),
    ("abs(least)", "i32", -(2**31)),
    ("least / -one", "i32", -(2**31)),
    ("least % -one", "i32", 0),
    ("-seven / 2", "i32", -3),
    ("-seven % 2", "i32", -1),
    ("floordiv(seven, -2)", "i32", -4),
    ("mod(seven, -2)", "i32", -1),
    ("mod(s64, 7)", "i64", -(2**40) % 7),
    ("one << seven + 26", "i32", 2),
    ("one << -one", "i32", -(2**31)),
    ("s64 >> seven + 64", "i64", -(2**33)),
    ("s8 >> 2", "i32", -25),
    # Built-in functions
    ("min(none, x)", "f32", nan),
    ("max(x, none)", "f32", nan),
    ("fmax(none, x)", "f32", 2.75),
    ("clamp(none, 0, 1)", "f32", nan),
    ("abs(s8)", "i32", 100),
    ("popcount(s8)", "i32", 4),
    ("clz(b8 > 0 ? u8(1) : 0)", "i32", 7),
    ("clz(zero)", "i32", 32),
    ("clz(u64(b32))", "i32", 32),
    ("bitcast(u32, x)", "u32", 0x40300000),
    ("bitcast(u16, h)", "u16", 0x3E00),
    ("bitcast(i8, b8)", "i8", -56),
    ("saturate(i8, b8)", "i8", 127),
    ("saturate(u16, s64)", "u16", 0),
    ("saturate(i64, b64)", "i64", 2**63 - 1),
    ("saturate(f16, x * 1e6)", "f16", 65504),
    ("lowest(i16)", "i16", -32768),
    ("lowest(f16)", "f16", -65504),
    ("epsilon(bf16)", "bf16", 2**-7),
    ("sizeof(f16) + sizeof(bool)", "i32", 3),
    ("round_shift(most, one)", "i32", 2**30),
    ("round_shift(-seven, one)", "i32", -3),
    ("round_shift(seven, zero)", "i32", 7),
    ("round_shift(b64, seven + 56)", "u64", 1),
    ("round(g)", "f32", 3),
    ("rint(g)", "f32", 2),
    ("fma(d, 10, -1)", "f64", 2**-54),
    ("isinf(x / 0) && isnan(none) && !isfinite(none)", "bool", 1),
    ("tiny * 3", "f64", 1.5e-323),
    # Arrays and functions
    ("sum(k : 3, ({1, 2, 3} * seven - {one, 0, b8})[k])", "i32", -159),
    ("max({x, -x}, 0)[1]", "f32", 0),
    ("{{1, 2}, {3, 4}}[one][zero]", "i32", 3),
    ("horner(d, {1, 2, 3})", "f64", pytest.approx(1.23, rel=1e-15, abs=0)),
    ("horner(seven, {1, 2})", "i32", 15),
    ("through_copies(seven)", "i32", 787),
    ("wrapped(b8)", "u8", 45),
    ("ruled_out({one, seven})", "i32", 8),
    # Reductions
    ("sum(i : 4, j : i .. 3, one)", "i32", 6),
    ("sum(k : seven .. one, x)", "f32", 0),
    ("min(k : zero, x)", "f32", inf),
    ("max(k : zero, h)", "f16", -inf),
    ("min(k : zero, s8)", "i8", 127),
    ("any(k : zero, yes)", "bool", 0),
    ("all(k : zero, no)", "bool", 1),
    ("argmax(k : zero, x)", "i64", -1),
    ("argmax(k : -3 .. 4, k * k)", "i64", -3),
    ("argmin(k : seven, k % 3 == 2 ? none : -x)", "i64", 2),
    ("argmax(k : 2 .. seven, least)", "i64", 2),
    ("fold(times, 1, k : 1 .. seven, k)", "i64", 720),
    ("fold(times, 1, k : zero, k)", "i64", 1),
    ("sum(k : seven, {x, 1})[1]", "f32", 7),
]

FUNCTIONS = """
import <special>;
f64 same64(f64 v) { return v; }
f64 third(int v) { return v / 3.0; }
i64 times(i64 a, i64 b) { return a * b; }
auto horner(auto v, auto c[N]) {
    auto total = 0 * v;
    for (i : N) total = total * v + c[N - 1 - i];
    return total;
}
void change(int copy, inout int kept, int array[2]) { copy++; kept = copy; array[0] = 0; }
int through_copies(int v) {
    int first = v, second, pair[2] = v;
    change(first, second, pair);
    return 100 * first + 10 * second + pair[0];
}
u8 wrapped(u8 v) { v += 100; v++; return v; }
int ruled_out(int v[N]) {
    int total;
    for (k : N) if (k == 2) total = v[2]; else total += v[k];
    for (k : 2 .. N) total = v[2];
    if (N == 3) total = v[2] + 0.5;
    if (N == 2) return total;
    return v[2];
}
// Its greatest value tells a type.
i64[3] described(auto v) { return {bitcast(i64, f64(v)), i64(v), bitcast(i64, f64(highest(v)))}; }
"""

HIGHEST = {"bool": 1, "f16": 65504, "bf16": 2.0**128 - 2.0**120, "f32": np.finfo(f32).max, "f64": np.finfo(f64).max}
HIGHEST |= {f"{sign}{bits}": 2 ** (bits - (sign == "i")) - 1 for sign in "iu" for bits in (8, 16, 32, 64)}


def check_expressions(target, folder, constants, arguments, inputs):
    rows = "\n".join(f"y[{k}] = described({text});" for k, (text, _, _) in enumerate(EXPRESSIONS))
    source = f"{FUNCTIONS}{constants} kernel rows({arguments} out i64 y()[{len(EXPRESSIONS)}][3]) {{\n{rows}\n}}"
    (y,) = run_arrays(target, folder, source, "rows", inputs, ["y"])
    types = {float(highest): name for name, highest in HIGHEST.items()}
    wrong = []
    for (text, name, value), whole, (real, _, highest) in zip(EXPRESSIONS, y[:, 1].tolist(), y.view(f64).tolist()):
        found = real if "f" in name else whole % 2**64 if name == "u64" else whole
        if types[highest] != name or not (found == value or (value is nan and math.isnan(found))):
            wrong.append(f"{text} is {types[highest]} {found}, not {name} {value}")
    assert wrong == []


def test_expressions_at_run_time(target, tmp_path):
    arguments = "".join(f"{kind} {name}, " for name, (kind, _) in OPERANDS.items())
    check_expressions(target, tmp_path, "", arguments, {name: value for name, (_, value) in OPERANDS.items()})


def test_expressions_of_constants(tmp_path):
    constants = "".join(f"const {kind} {name} = {value};" for name, (kind, value) in OPERANDS.items())
    check_expressions(INTERPRETER, tmp_path, constants, "", {})


def test_an_out_parameter_keeps_what_is_not_written(target, tmp_path):
    source = """void some(f32 x, out f32 r[2]) { if (x > 1) r[0] = x; for (k : 1 .. 2) r[k] = -x; }
        void through(f32 x, out f32 r[2]) { some(x, r); }
        void early(in f32 x(n), index i, out f32 r) { if (x(i) > 1) return; r = 0; }
        kernel k(in f32 x(n), out f32 y(n)[2], out f32 z(n)) { foreach (i : n) { through(x, y); early(x, i, z); } }"""
    inputs = {"x": np.array([1, 2], f32), "y": np.full((2, 2), 7, f32), "z": np.full(2, 8, f32)}
    y, z = run_arrays(target, tmp_path, source, "k", inputs, ["y", "z"])
    assert (y.tolist(), z.tolist()) == ([[7, -1], [2, -2]], [0, 8])


def test_an_out_parameter_that_is_set_whole_is_not_read(kgenc, tmp_path):
    (tmp_path / "m.kg").write_text("""void pair(f32 x, out f32 a, out f32 b) { if (x > 0) a = 1; else a = 2; b = a; }
        void fill(f32 x, out f32 r[4]) { pair(x, r[0], r[3]); for (k : 2) r[k + 1] = r[k]; }
        kernel k(in f32 x(n), out f32 y(n)[4]) { fill(x, y); }""")
    report = kgenc("bench", tmp_path / "m.kg", "k", "-t", "gap", "--device", "this machine", "n=100", "--json").stdout
    assert json.loads(report)["dma_bytes"] == 100 * (4 + 16)


def test_precise_does_not_fuse(target, tmp_path):
    source = """f32 product(f32 a, f32 b) { return a * b; }
        kernel k(in f32 a(n), out f32 y(n)[2]) { precise { y = {a * a - 1, product(a, a) - 1}; } }"""
    a = np.full(64, 1 + 2**-12, f32)
    (y,) = run_arrays(target, tmp_path, source, "k", {"a": a}, ["y"])
    assert (y == 2**-11).all()


FAULTS = """kernel faulty(in i32 at(n)[5], in f32 x(m), out f32 y(n), out f32 z(m) unique) { foreach (i : n) {
    y = x(at[0]);
    z(at[1]) = 1;
    y += table[at[2]];
    f32 work[2] = y; y = work[at[3]];
    y += 7 / (at[4] + 1);
} }
const f32 table[] = {1, 2};"""


def test_faults_name_the_kernel_and_the_line(target, tmp_path):
    (tmp_path / "lines.kg").write_text(FAULTS)
    for k in range(5):
        at = [[-1 if k == column else 0 for column in range(5)]]
        message = target.kgenc("run", "lines.kg", "faulty", f"at={at}", "x=[1, 2]", cwd=tmp_path, status=1).stderr
        assert "faulty" in message
        assert f"lines.kg:{k + 2}" in message


REFUSALS = """kernel picky(int start, int shift, in f32 edge(e) border(mirror), in f32 x(m), inout f32 y(n)) {
    require(n % 2 == 0);
    foreach (i : n) y = x(i + start) + edge(i - 1);
    foreach (i : n / 2) y(i + shift) = y(i) + 1;
}"""


def test_launch_conditions(target, tmp_path):
    good = {"start": 1, "shift": 2, "edge": "[100]", "x": "[0, 1, 2, 3, 4]", "y": "[0, 0, 0, 0]"}
    assert run_arrays(target, tmp_path, REFUSALS, "picky", good, ["y"])[0].tolist() == [101, 102, 102, 103]
    for change, mention in [
        ({"start": 2}, "x(i + start)"),
        ({"start": -1}, "x(i + start)"),
        ({"shift": 1}, "y(i + shift)"),
        ({"edge": "[]"}, "edge is empty"),
        ({"y": "[0, 0, 0]", "shift": 0}, "n % 2 == 0"),
    ]:
        words = [f"{name}={value}" for name, value in (good | change).items()]
        assert mention in target.kgenc("run", tmp_path / "module.kg", "picky", *words, status=1).stderr


@pytest.mark.parametrize(("at", "promise"), [("[1, 1]", "unique"), ("[0, 2]", "unchecked")])
def test_the_interpreter_checks_promises(kgenc, tmp_path, at, promise):
    source = tmp_path / "move.kg"
    source.write_text("kernel move(in i32 at(n), out f32 y(n) unique unchecked) { foreach (i : n) y(at) = i; }")
    assert promise in kgenc("run", source, "move", f"at={at}", status=1).stderr


def test_params_of_every_kind(tmp_path):
    source = """param type real = f32; param function shape = fabs; param int count = 1; param real weights[] = {1};
        const int twice = 2 * count;
        real cube(real v) { return v * v * v; }
        real dot(real a[N]) { return sum(k : N, a[k] * k); }
        kernel k(in real x(n), out real y(n)) { y = shape(x) * twice + dot(weights); }"""
    options = ["-D", "real=f64", "-D", "shape=cube", "-D", "count=1 + 2", "-D", "weights={9, 1.0 / 3, 2}"]
    (y,) = run_arrays(INTERPRETER, tmp_path, source, "k", {"x": "[-2]"}, ["y"], *options)
    assert y.tolist() == [-48 + (1 / 3 + 4)]
