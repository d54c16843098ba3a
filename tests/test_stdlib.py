"""The standard modules against mpmath and published values. With -s it prints the errors that docs/stdlib.md lists."""

import functools
import sys

import numpy as np
import pytest
from arrays import INTERPRETER, run_arrays
from conftest import ROOT, run

try:
    import mpmath as mp
except ImportError:
    mp = None
needs_mpmath = pytest.mark.skipif(mp is None, reason="mpmath is not installed")

SOURCE = """
import <special>;
import <random>;
import <complex>;
param type real = f64;

kernel functions(in real x(n), in int order(n), in real at(n), out real y(n)[5], in real a(n)[2], in real b(n)[2],
                 out real z(n)[12][2]) {
    y = {sinc(x), bessel_j0(x), bessel_j1(x), sine_integral(x), bessel_jn(order, at)};
    z = {complex_mul(a, b), complex_mul_conj(a, b), complex_div(a, b), complex_conj(a), complex_exp(a), complex_log(a),
         complex_sqrt(a), complex_cis(a[0]), {complex_norm(a), 0}, {complex_abs(a), 0}, {complex_arg(a), 0},
         normal_pair(fabs(a[0]) / 4, fabs(a[1]) / 32)};
}

kernel bits(in u32 x(n), in u64 wide(n), in u32 counter(n)[4], in u32 key(n)[2], out u32 hashed(n),
            out u64 hashed_wide(n), out f32 u(n), out f64 u_wide(n), out u32 block(n)[4]) {
    hashed = hash32(x);
    hashed_wide = hash64(wide);
    u = uniform32(hashed);
    u_wide = uniform64(wide);
    block = philox4x32(counter, key);
}
"""

ORDERS = [0, 1, 2, 3, -3, 4, 7, 20, 50, 100]
ALLOWED_ULP = 6


@functools.cache
def special_cases():
    """Arguments that f32 holds exactly would leave the rounding of x * x in f64 untested, so each type has its own."""
    rng = np.random.default_rng(1)
    edges = [0, 1e-30, 1e-5, 6, 6.000001, 8, 8.000001, 2.404825557695773, 1e30]
    x = np.concatenate([edges, rng.uniform(0, 10, 591), 10 ** rng.uniform(1, 6, 200)]) * rng.choice([-1, 1], 800)
    order = rng.choice(ORDERS, x.size).astype(np.int32)
    at = np.where(np.arange(x.size) < 5, x, rng.uniform(-2, 2, x.size) * (abs(order) + 3))
    return x, order, at


@functools.cache
def special_values(dtype):
    x, order, at = special_cases()
    with mp.workdps(60):
        rows = [
            [mp.sinc(v), mp.besselj(0, v), mp.besselj(1, v), mp.si(v), mp.besselj(n, w)]
            for v, n, w in zip(x.astype(dtype).tolist(), order.tolist(), at.astype(dtype).tolist())
        ]
    return np.array(rows, dtype=object)


def ulp_of_peak(got, exact, dtype):
    error = max(abs(mp.mpf(value) - truth) for value, truth in zip(got.tolist(), exact))
    assert np.isfinite(got).all()
    return float(error / float(np.spacing(dtype(max(abs(exact))))))


@needs_mpmath
@pytest.mark.parametrize(("real", "dtype"), [("f32", np.float32), ("f64", np.float64)])
def test_special_and_complex(target, tmp_path, real, dtype):
    x, order, at = special_cases()
    parts = np.random.default_rng(2).uniform(-3, 3, (2, x.size, 2)).astype(dtype)
    parts[0, :3] = [[-2, 1e-10], [-2, -0.0], [1e-10, 0]]
    parts[1, 3] = np.finfo(dtype).max ** 0.75
    inputs = {"x": x.astype(dtype), "order": order, "at": at.astype(dtype), "a": parts[0], "b": parts[1]}
    y, z = run_arrays(target, tmp_path, SOURCE, "functions", inputs, ["y", "z"], "-D", f"real={real}")

    exact = special_values(dtype)
    names = ["sinc", "bessel_j0", "bessel_j1", "sine_integral"]
    errors = {name: ulp_of_peak(y[:, k], exact[:, k], dtype) for k, name in enumerate(names)}
    errors |= {f"bessel_jn({n})": ulp_of_peak(y[order == n, 4], exact[order == n, 4], dtype) for n in ORDERS}
    print(target, real, {name: round(error, 1) for name, error in errors.items()})
    assert max(errors.values()) <= ALLOWED_ULP, errors
    # Models divide J1 by x, so near 0 its relative error counts too.
    assert y[1:3, 2] == pytest.approx(exact[1:3, 2].astype(float), rel=4 * float(np.finfo(dtype).eps), abs=0)

    a, b = parts.astype(np.float64).view(np.complex128)[..., 0]
    normal = np.sqrt(-2 * np.log1p(-abs(a.real) / 4)) * np.exp(2j * np.pi * abs(a.imag) / 32)
    expected = [a * b, a * b.conj(), a / b, a.conj(), np.exp(a), np.log(a), np.sqrt(a), np.exp(1j * a.real)]
    expected = np.transpose([*expected, abs(a) ** 2, abs(a), np.angle(a), normal])
    scale = abs(expected) + (np.arange(12) == 5)  # the logarithm passes through 0
    assert (abs(z[..., 0] + 1j * z[..., 1].astype(np.float64) - expected) <= 6 * np.finfo(dtype).eps * scale).all()


# sinc, J0, J1, Si and J5 from mpmath, so that a machine without it can test its devices.
KNOWN = {
    0.5: [0.958851077208406, 0.9384698072408129, 0.2422684576748739, 0.4931074180430667, 8.053627241357474e-06],
    -2.0: [0.45464871341284085, 0.22389077914123567, -0.5767248077568734, -1.6054129768026948, -0.007039629755871685],
    5.0: [-0.1917848549326277, -0.1775967713143383, -0.32757913759146523, 1.549931244944674, 0.26114054612017007],
    7.0: [0.09385522838839844, 0.3000792705195556, -0.004682823482345833, 1.4545966142480935, 0.34789632475118326],
    10.0: [-0.05440211108893698, -0.24593576445134835, 0.04347274616886144, 1.6583475942188741, -0.23406152818679363],
    100.0: [
        -0.005063656411097588,
        0.019985850304223122,
        -0.07714535201411216,
        1.5622254668890563,
        -0.07419573696451393,
    ],
    65536.0: [
        1.0560080777324268e-05,
        -6.56015852366736e-05,
        0.0031160455922059874,
        1.5708073409579597,
        0.0031160335279602318,
    ],
}


@pytest.mark.parametrize(("real", "dtype"), [("f32", np.float32), ("f64", np.float64)])
def test_known_values(target, tmp_path, real, dtype):
    x, ones = np.array(list(KNOWN), dtype), np.ones((len(KNOWN), 2))
    inputs = {"x": x, "order": np.full(x.size, 5), "at": x, "a": ones, "b": ones}
    (y,) = run_arrays(target, tmp_path, SOURCE, "functions", inputs, ["y"], "-D", f"real={real}")
    expected = np.array(list(KNOWN.values()))
    assert (abs(y - expected) <= ALLOWED_ULP * np.spacing(abs(expected).max(0).astype(dtype))).all()


@needs_mpmath
def test_the_polynomials_are_those_that_the_script_derives():
    derived = run(sys.executable, ROOT / "stdlib/tools/fit_special.py").stdout
    assert derived == (ROOT / "stdlib/special/fits.kg").read_text(encoding="utf-8")


def test_infinity_and_nan(tmp_path):
    x = np.array([np.inf, -np.inf, np.nan])
    inputs = {"x": x, "order": np.full(3, 2, np.int32), "at": x, "a": np.zeros((3, 2)), "b": np.ones((3, 2))}
    y, z = run_arrays(INTERPRETER, tmp_path, SOURCE, "functions", inputs, ["y", "z"])
    np.testing.assert_array_equal(y[:, 1:], [[0, 0, np.pi / 2, 0], [0, 0, -np.pi / 2, 0], [np.nan] * 4])
    np.testing.assert_array_equal(z[:, 6], 0)


def test_f32_instance_has_no_f64(kgenc, tmp_path):
    source = tmp_path / "single.kg"
    source.write_text(SOURCE.partition("kernel bits")[0])
    kgenc(source, "-t", "opencl", "-D", "real=f32", "-o", tmp_path)
    text = (tmp_path / "single.cl").read_text()
    assert "float" in text
    assert "double" not in text


def test_users_names_do_not_reach_into_the_modules(tmp_path):
    source = """import <special>;
        const int a = 1, n = 2, t = 3, order = 4, N = 5;
        f32 sin(f32 x) { return 7; }
        kernel k(in f64 x(m), out f64 y(m)) { y = bessel_jn(n, x) + sin(0); }"""
    (y,) = run_arrays(INTERPRETER, tmp_path, source, "k", {"x": np.array([10.0])}, ["y"])
    assert y[0] == pytest.approx(0.2546303136851206 + 7, rel=1e-15, abs=0)


def test_random(target, tmp_path):
    # Philox's known answers are from the Random123 library's kat_vectors.
    ones = 0xFFFFFFFF
    counter = [[0] * 4, [ones] * 4, [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344]]
    key = [[0, 0], [ones, ones], [0xA4093822, 0x299F31D0]]
    blocks = [
        [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8],
        [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD],
        [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
    ]
    inputs = {
        "x": np.array([0, 1, 2, 12345, ones, 21530782], np.uint32),
        "wide": np.array([0, 1, 2, 12345, ones, 2**64 - 1], np.uint64),
        "counter": np.array(counter * 2, np.uint32),
        "key": np.array(key * 2, np.uint32),
    }
    outputs = ["hashed", "hashed_wide", "u", "u_wide", "block"]
    hashed, hashed_wide, u, u_wide, block = run_arrays(target, tmp_path, SOURCE, "bits", inputs, outputs)
    assert hashed.tolist() == [0, 69681622, 4057983209, 4177849191, 310335631, 0xFFFFFFA8]
    assert hashed_wide.tolist() == [
        0,
        4717996019076358352,
        2060787363917578834,
        15094371078363997769,
        4739667815145166545,
        4939931809569846361,
    ]
    assert (u[0], u[-1]) == (0, np.float32(0.99999994))
    assert (u_wide[0], u_wide[-1]) == (0, 1 - 2**-53)
    assert block.tolist() == blocks * 2


@needs_mpmath
@pytest.mark.parametrize("points", [1, 2, 5, 20, 76, 150])
def test_gauss_legendre(tmp_path, points):
    source = f"""import <special>;
        const f64 like[{points}] = 0;
        const f64 table[2][{points}] = gauss_legendre(like);
        kernel k(out f64 rule(2, {points})) {{ foreach (j : 2, i : 0 .. {points}) rule(j, i) = table[j][i]; }}"""
    ((nodes, weights),) = run_arrays(INTERPRETER, tmp_path, source, "k", {}, ["rule"])
    assert (np.diff(nodes) > 0).all()
    with mp.workdps(40):
        roots = [mp.mpf(node) for node in nodes.tolist()]
        for _ in range(2):
            values = [(x, mp.legendre(points, x) if x else 0, mp.legendre(points - 1, x)) for x in roots]
            slopes = [points * (below - x * value) / (1 - x * x) for x, value, below in values]
            roots = [x - value / slope for (x, value, _), slope in zip(values, slopes)]
        exact = [2 / ((1 - x * x) * slope**2) for x, slope in zip(roots, slopes)]
        node_error = max(abs(root - node) for root, node in zip(roots, nodes.tolist())) / 2**-53
        weight_error = ulp_of_peak(weights, np.array(exact), np.float64)
        assert abs(sum(exact) - 2) < 1e-20
    print(points, f"nodes {float(node_error):.1f}, weights {weight_error:.1f}")
    assert max(node_error, weight_error) <= ALLOWED_ULP
