"""The interpreter judges every target, so here it is judged by Python's integers and by NumPy."""

import itertools
import math

import numpy as np
import pytest
import scipy.special
from arrays import INTERPRETER, run_arrays

INTEGERS = {f"{sign}{bits}": np.dtype(f"{sign}{bits // 8}") for sign in "iu" for bits in (8, 16, 32, 64)}


@pytest.fixture
def run(tmp_path):
    return lambda source, inputs, *outputs: run_arrays(INTERPRETER, tmp_path, source, "k", inputs, outputs)


def edges(dtype):
    info = np.iinfo(dtype)
    values = {0, 1, 2, 7, 33, 65, 100, -1, -2, -7, info.min, info.min + 1, info.max - 1, info.max, info.max // 3}
    return sorted(value for value in values if info.min <= value <= info.max)


def wrap(value, dtype):
    info = np.iinfo(dtype)
    return (value - info.min) % (1 << info.bits) + info.min


def clamp(value, dtype):
    return min(max(value, np.iinfo(dtype).min), np.iinfo(dtype).max)


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


@pytest.mark.parametrize("name", INTEGERS)
def test_integer_operators(run, name):
    dtype = INTEGERS[name]
    bits, wide = 8 * dtype.itemsize, name if dtype.itemsize >= 4 else "i32"
    width = max(bits, 32)
    rows = {
        "a + b": lambda a, b: a + b,
        "a - b": lambda a, b: a - b,
        "a * b": lambda a, b: a * b,
        "b ? a / b : 0": lambda a, b: b and truncated(a, b),
        "b ? a % b : 0": lambda a, b: b and a - b * truncated(a, b),
        "b ? floordiv(a, b) : 0": lambda a, b: b and a // b,
        "b ? mod(a, b) : 0": lambda a, b: b and a % b,
        "a << b": lambda a, b: a << b % width,
        "a >> b": lambda a, b: a >> b % width,
        "round_shift(a, b)": lambda a, b: (a + (1 << b % width) // 2) >> b % width,
        "(a & b) ^ (~a | b)": lambda a, b: (a & b) ^ (~a | b),
        "abs(a) + -b": lambda a, b: abs(a) - b,
        "min(a, b) - max(a, b)": lambda a, b: -abs(a - b),
        "(a < b) + 2 * (a >= b) + 4 * (a == b)": lambda a, b: (a < b) + 2 * (a >= b) + 4 * (a == b),
        "popcount(a)": lambda a, b: (a % (1 << bits)).bit_count(),
        "clz(a)": lambda a, b: bits - (a % (1 << bits)).bit_length(),
    }
    values = ", ".join(f"{wide}({row})" for row in rows)
    source = f"kernel k(in {name} a(n), in {name} b(n), out {wide} y(n)[{len(rows)}]) {{ y = {{{values}}}; }}"
    pairs = list(itertools.product(edges(dtype), repeat=2))
    a, b = np.array(pairs, dtype).T.copy()
    (y,) = run(source, {"a": a, "b": b}, "y")
    for column, (row, meaning) in zip(y.T.tolist(), rows.items()):
        assert column == [wrap(meaning(*pair), INTEGERS[wide]) for pair in pairs], row


@pytest.mark.parametrize("name", ["i8", "i64", "u32", "u64", "f32", "f64"])
def test_conversions_to_integers(run, name):
    if name in INTEGERS:
        x = np.array(edges(INTEGERS[name]), INTEGERS[name])
    else:
        sizes = [0, 0.9, 1.5, 127.5, 255.9, 256, 2.0**31, 2.0**32, 2.0**63, 2.0**64, 1e30, math.inf, math.nan]
        x = np.array(sizes + [-size for size in sizes], f"f{int(name[1:]) // 8}")
    outputs = ", ".join(f"out {to} y{to}(n)[2]" for to in INTEGERS)
    body = " ".join(f"y{to} = {{{to}(x), saturate({to}, x)}};" for to in INTEGERS)
    results = run(f"kernel k(in {name} x(n), {outputs}) {{ {body} }}", {"x": x}, *(f"y{to}" for to in INTEGERS))
    for y, dtype in zip(results, INTEGERS.values()):
        saturated = [0 if value != value else int(clamp(value, dtype)) for value in x.tolist()]
        assert y[:, 1].tolist() == saturated
        assert y[:, 0].tolist() == ([wrap(value, dtype) for value in x.tolist()] if name in INTEGERS else saturated)


def test_every_f16_and_the_ties_between_them(run):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    finite = halves[:0x7C00].astype(np.float64)
    ties = (finite + np.append(finite[1:], 65536)) / 2
    x = np.concatenate([ties, np.nextafter(ties, 0), -np.nextafter(ties, np.inf)])
    source = """kernel k(in f16 h(m), out f32 wide(m), in f64 x(n), out f16 narrow(n)) {
        foreach (i : m) wide = h;
        foreach (i : n) narrow = f16(x);
    }"""
    wide, narrow = run(source, {"h": halves, "x": x}, "wide", "narrow")
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(wide, halves.astype(np.float32))
        assert narrow.tobytes() == x.astype(np.float16).tobytes()


def test_maths_functions_are_the_ones_that_they_name(run):
    same = "cbrt ceil cos cosh exp exp2 expm1 fabs floor log log10 log1p log2 rint sin sinh sqrt tan tanh trunc"
    rows = {f"{name}(x)": getattr(np, name) for name in same.split()}
    rows |= {f"a{name}(x)": getattr(np, f"arc{name}") for name in ["cos", "cosh", "sin", "sinh", "tan", "tanh"]}
    rows |= {f"{name}(x, 0.75)": lambda x, name=name: getattr(np, name)(x, 0.75) for name in ("fmod", "fmin", "fmax")}
    rows |= {
        "erf(x)": scipy.special.erf,
        "erfc(x)": scipy.special.erfc,
        "tgamma(x)": scipy.special.gamma,
        "lgamma(x)": scipy.special.gammaln,
        "rsqrt(x)": lambda x: x**-0.5,
        "round(x)": lambda x: np.trunc(x + np.copysign(0.5, x)),
        "pow(x, 3)": lambda x: x**3,
        "atan2(x, -2)": lambda x: np.arctan2(x, -2),
        "hypot(x, 2)": lambda x: np.hypot(x, 2),
        "copysign(2, x)": lambda x: np.copysign(2, x),
        "fdim(x, 1)": lambda x: np.maximum(x - 1, 0),
        "remainder(x, 2)": lambda x: x - 2 * np.rint(x / 2),
        "ldexp(x, 3)": lambda x: x * 8,
        "logb(x)": lambda x: np.floor(np.log2(abs(x))),
        "fma(x, 2, 3)": lambda x: x * 2 + 3,
    }
    x = np.array([-2.5, -0.3, 0.2, 0.5, 1.25, 2.5, 17.75])
    (y,) = run(f"kernel k(in f64 x(n), out f64 y(n)[{len(rows)}]) {{ y = {{{', '.join(rows)}}}; }}", {"x": x}, "y")
    with np.errstate(invalid="ignore"):
        for column, (row, meaning) in zip(y.T, rows.items()):
            np.testing.assert_allclose(column, meaning(x), rtol=1e-13, err_msg=row)


@pytest.mark.parametrize("shape", [(1, 2), (3, 4)])
def test_borders_far_outside(run, shape):
    rules = {"clamp": "edge", "wrap": "wrap", "mirror": "reflect", "0": "constant"}
    inputs = ", ".join(f"in i32 x{k}(h, w) border({rule})" for k, rule in enumerate(rules))
    reads = ", ".join(f"x{k}(r - 9, c - 9)" for k in range(4))
    source = f"kernel k({inputs}, out i32 y(h + 18, w + 18)[4]) {{ foreach (r : h + 18, c : w + 18) y = {{{reads}}}; }}"
    x = np.arange(1, 1 + math.prod(shape), dtype=np.int32).reshape(shape)
    (y,) = run(source, {f"x{k}": x for k in range(4)}, "y")
    assert y.tolist() == np.stack([np.pad(x, 9, mode) for mode in rules.values()], axis=-1).tolist()


def test_reductions_and_reduce_buffers(run):
    source = """int either(int a, int b) { return a | b; }
        kernel k(in i8 x(m, n), out i64 y(m)[9], inout u8 counts(4) reduce(sum), out i8 least(n) reduce(min)) {
            foreach (r : m) {
                y = {sum(c : n, x), min(c : n, x), max(c : n, x), argmin(c : n, x), argmax(c : n, x),
                     any(c : n, x == 7), all(c : n, x != 3), fold(either, 0, c : r, x(r, c % n) & 31),
                     argmax(c : 5 .. r, c % 2)};
                foreach (c : n) { counts(x & 3) += 9; least = min(least, x); }
            }
        }"""
    x = np.random.default_rng(1).integers(-20, 20, (8, 21), np.int8)
    y, counts, least = run(source, {"x": x, "counts": "[1, 2, 3, 4]"}, "y", "counts", "least")
    folds = [np.bitwise_or.reduce(row[:r] & 31) for r, row in enumerate(x)]
    columns = [x.sum(1), x.min(1), x.max(1), x.argmin(1), x.argmax(1), (x == 7).any(1), (x != 3).all(1), folds]
    assert y.T.tolist() == np.array([*columns, [-1] * 6 + [5, 5]]).tolist()
    assert counts.tolist() == ((9 * np.bincount(x.ravel() & 3) + [1, 2, 3, 4]) % 256).tolist()
    assert least.tolist() == x.min(0).tolist()


def test_statements_and_calls(run):
    source = """void swap(inout int a, inout int b) { int t = a; a = b; b = t; }
        int gcd(int a, int b) { while (true) { if (b == 0) return a; a %= b; swap(a, b); } return 0; }
        int[2] spoil(int v[2]) { v[0] = 9; return v; }
        kernel twice(in int x(n), out int y(n)) { y = 2 * x; }
        kernel k(in int x(n), out int y(n)[6]) {
            temp int doubled(n);
            twice(x, doubled);
            foreach (i : n) {
                if (x == 4) return;
                int end = x, turns = 0, odd = 0, digits = 0, rest = x;
                for (j : end) { int fresh; fresh++; end = 0; turns += fresh; }
                for (int j = 0; j < x; j++) { if (j % 2 == 0) continue; if (j > 9) break; odd += j; }
                do { digits++; rest /= 10; } while (rest);
                int pair[2] = {x, 1};
                int both[2] = spoil(pair) + pair;
                y = {turns, odd, digits, gcd(gcd(x, 12), gcd(18, 27 * x)), both[0], doubled(n - 1 - i)};
            }
        }"""
    x = [0, 4, 6, 35, 120]
    (y,) = run(source, {"x": x}, "y")
    expected = [
        [v, sum(range(1, min(v, 10), 2)), len(str(v)), math.gcd(v, 12, 18, 27 * v), 9 + v, 2 * mirrored]
        for v, mirrored in zip(x, reversed(x))
    ]
    assert y.tolist() == [[0] * 6 if v == 4 else row for v, row in zip(x, expected)]


FAILING = """const int table[3] = {1, 2, 3};
int pick(int v[2], int k) { return v[k]; }
kernel gather(in int at(n), in int x(m), out int y(n)) { y = x(at); }
kernel look_up(in int at(n), out int y(n)) { y = table[at]; }
kernel in_function(in int at(n), out int y(n)) { y = pick({at, at}, at); }
kernel divide(in int at(n), out int y(n)) { y = 12 / (at - 3); }
kernel lazy(in int at(n), out int y(n)) { y = at < 3 && table[at] > 0 ? table[at] : 12 / (at - 4); }
kernel scatter(in int at(n), out int y(n) unique) { foreach (i : n) y(at) = 1; }
kernel chase(in int at(n), inout int y(n) unique) { foreach (i : n) y = y(at); }
kernel rows(in int at(n), out int y(n, n) unique) { foreach (r : n) foreach (c : n) y(at(r), at(c)) = 1; }
kernel trusting(in int at(n), in int x(m) unchecked, out int y(n)) { y = x(at); }
kernel faces(in int at(n) view(1), out int y(n) view(1)) { y = at; }
kernel shifted(int start, in int x(m), out int y(n)) { foreach (i : n) y = x(i + start); }
kernel even(out int y(n)) { require(n % 2 == 0); y = 1; }
"""


@pytest.mark.parametrize(
    ("common", "good", "bad", "message"),
    [
        ("gather x=[5,6]", "at=[1,0]", "at=[1,-1]", "fault at failing.kg:3: x(at(i)) is outside x: the index is -1"),
        ("look_up", "at=[2]", "at=[3]", "fault at failing.kg:4"),
        ("in_function", "at=[1]", "at=[2]", "fault at failing.kg:2"),
        ("divide", "at=[2]", "at=[3]", "fault at failing.kg:6: division by zero"),
        ("lazy", "at=[2,3,9]", "at=[4]", "fault at failing.kg:7: division by zero"),
        ("scatter", "at=[1,2,0]", "at=[1,2,1]", "broke a promise at failing.kg:8: y is not unique"),
        ("chase y=[1,2]", "at=[0,1]", "at=[0,0]", "y is not unique"),
        ("chase y=[1,2]", "at=[0,1]", "at=[1,1]", "y is not unique"),
        ("rows", "at=[1,0]", "at=[1,1]", "y is not unique"),
        ("trusting x=[5,6]", "at=[1]", "at=[2]", "promised unchecked"),
        ("faces at=[5,6] at.offsets=[0,0] y=[0,0]", "y.offsets=[1,0]", "y.offsets=[1,1]", "y is not unique"),
        ("faces at=[5,6] y.offsets=[0]", "at.offsets=[1]", "at.offsets=[2]", "outside the pool of at"),
        ("shifted x=[1,2,3] n=2", "start=1", "start=2", "was refused"),
        ("even", "n=2", "n=3", "require(n % 2 == 0)"),
    ],
)
def test_faults_promises_and_refusals(kgenc, tmp_path, common, good, bad, message):
    module = tmp_path / "failing.kg"
    module.write_text(FAILING, encoding="utf-8")
    kgenc("run", module, *common.split(), good)
    assert message in kgenc("run", module, *common.split(), bad, status=1).stderr
