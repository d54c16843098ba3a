"""The interpreter's results for tests/kernels against NumPy. test_kernels.py holds each target to the interpreter."""

import numpy as np
import pytest
from arrays import INTERPRETER, run_arrays
from conftest import ROOT
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

f16, f32, f64, i32, u8 = np.float16, np.float32, np.float64, np.int32, np.uint8


@pytest.fixture
def run(tmp_path):
    """Takes "module kernel output..." and the inputs. Gives the one output, or a list of several."""

    def run_kernel(words, *options, **inputs):
        module, kernel, *outputs = words.split()
        source = f'import "{module}.kg";'
        results = run_arrays(
            INTERPRETER, tmp_path, source, kernel, inputs, outputs, "-I", ROOT / "tests/kernels", *options
        )
        return results[0] if len(results) == 1 else results

    return run_kernel


def reals(*shape, dtype=f32):
    return np.random.default_rng(shape).uniform(-2, 2, shape).astype(dtype)


def integers(*shape, dtype=i32, below=256):
    return np.random.default_rng(shape).integers(0, below, shape).astype(dtype)


def test_maps(run):
    x, y = reals(2, 9)
    assert_array_equal(run("examples saxpy y", a=2, x=x, y=y), 2 * x + y)
    x, b = reals(3, 5, dtype=f16), reals(5, dtype=f16)
    assert_array_equal(run("examples bias y", x=x, b=b), x + b)
    assert_array_equal(run("examples transpose b", a=reals(3, 5)), reals(3, 5).T)
    assert_array_equal(run("programs flatten y", x=integers(3, 5)), integers(3, 5).ravel())


def test_windows_and_borders(run):
    def blur(image):
        return sliding_window_view(np.pad(image, 2, "edge"), (5, 5)).sum((2, 3)) // 25

    src = integers(6, 7, dtype=u8)
    assert_array_equal(run("examples blur dst", src=src), blur(src))
    assert_array_equal(run("examples blur_twice dst", src=src), blur(blur(src)))
    for n in (1, 2, 3, 11):
        x, i = integers(n, dtype=np.int16), np.arange(n) + 20
        wrap, mirror, value = np.pad(x, 20, "wrap"), np.pad(x, 20, "reflect"), np.pad(x, 20, constant_values=-7)
        expected = [wrap[i - 7], mirror[i + 5], mirror[i - 9], value[i + 1]]
        assert_array_equal(run("examples borders y", a=x, b=x, c=x).T, expected)
    assert_array_equal(run("programs second_difference y", x=integers(9)), np.diff(integers(9), 2))


def test_reductions(run):
    x = reals(3, 40)
    assert_allclose(run("examples softmax y", x=x), np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-6)
    assert_allclose(run("reductions matmul c", a=x, b=reals(40, 2)), x @ reals(40, 2), atol=1e-5)
    ties = integers(3, 40, dtype=f16, below=5)
    least, where = run("reductions row_extremes least where", x=ties)
    assert_array_equal([least, *where.T], [ties.min(1), ties.argmin(1), ties.argmax(1)])
    a = integers(5, 5)
    seen, spans = run("reductions folds seen range", flags=a[:1, :2], x=a[:1, :2])
    assert (seen, spans.tolist()) == (a[0, 0] | a[0, 1], [sorted(a[0, :2])])
    lower, prefix = run("reductions triangle lower prefix", a=a)
    assert (lower, prefix.tolist()) == (np.tril(a).sum(), (np.cumsum(a.diagonal()) - a.diagonal()).tolist())


def test_reduce_buffers(run):
    key, x = integers(900, dtype=u8), reals(900)
    assert_array_equal(run("examples histogram bins", x=key, bins=np.full(256, 9)), np.bincount(key, minlength=256))
    most, tally = np.full(16, 20, np.int8), np.full((16, 2), 65500, np.uint16)
    results = run("reductions scatter least most tally total", key=key, x=x, most=most, tally=tally)
    least = np.full(16, np.inf, f32)
    np.minimum.at(least, key % 16, x)
    np.maximum.at(most, key // 16, key.view(np.int8))
    np.add.at(tally, key & 15, np.stack([np.ones_like(key), key], 1))
    for result, expected in zip(results, [least, most, tally, x.sum(dtype=f64)]):
        assert_allclose(result, expected, rtol=1e-13)
    steps = abs(np.diff(key[:8].astype(int))[::2]) // 64
    assert_array_equal(
        run("algorithms count_steps counts", x=key[:9], counts="[1, 1, 1, 1]"), np.bincount(steps, minlength=4) + 1
    )


def pressure(u):
    return 0.4 * (u[..., -1] - 0.5 * (u[..., 1:-1] ** 2).sum(-1) / u[..., 0])


@pytest.mark.parametrize("ndims", [2, 3])
def test_euler(run, ndims):
    u = reals(2, 35, ndims + 2, dtype=f64) + np.array([3, *[0] * ndims, 20])
    assert_allclose(run("euler point_pressure p", "-D", f"ndims={ndims}", u=u), pressure(u), rtol=1e-14)

    sides, normal = u[:, :32], reals(32, ndims, dtype=f64)
    area = np.linalg.norm(normal, axis=1, keepdims=True)
    along, p = (sides[..., 1:-1] * normal / area).sum(-1) / sides[..., 0], pressure(sides)
    flux = along[..., None] * sides + p[..., None] * np.dstack([0 * p, np.stack([normal / area] * 2), along])
    speed = (abs(along) + np.sqrt(1.4 * p / sides[..., 0])).max(0)[:, None]
    expected = area * (flux.sum(0) + speed * (sides[0] - sides[1])) / 2
    pools = {"left": sides[0].T.ravel(), "right": sides[1, ::-1].T.ravel()}
    offsets = {"left.offsets": np.arange(32), "right.offsets": np.arange(32)[::-1]}
    left, right = run("euler face_flux left right", "-D", f"ndims={ndims}", normal=normal, **pools, **offsets)
    assert_allclose([left.reshape(-1, 32).T, -right.reshape(-1, 32).T[::-1]], [expected] * 2, atol=1e-12)


def test_viscous_flux_over_four_views(run):
    states, gradients, normal = reals(2, 5, 4, dtype=f64), reals(2, 3, 5, 4, dtype=f64), reals(4, 3, dtype=f64)
    views = {}
    for k, side in enumerate(["left", "right"]):
        views |= {
            side: states[k].ravel(),
            f"{side}_gradient": gradients[k].ravel(),
            f"{side}_gradient.steps": np.full(4, 20),
        }
        views |= {f"{side}.offsets": np.arange(4), f"{side}_gradient.offsets": np.arange(4)}
    left, right = run("euler viscous_flux left right", viscosity=0.5, normal=normal, **views)
    expected = -0.5 * np.einsum("nd,dvn->vn", normal, gradients.mean(0)) + 0.1 * (states[0] - states[1])
    assert_allclose([left, -right], [expected.ravel()] * 2, atol=1e-14)


def test_median_by_bisection(run):
    assert_array_equal(run("programs median middle", x=reals(3, 10)), np.sort(abs(reals(3, 10)))[:, 4])


def test_passes_over_temps(run):
    u = reals(9)
    for turn in range(3):
        u = u + 0.25 / (turn + 1) * np.diff(np.pad(u, 1, "reflect"), 2)
        u -= u.mean()
    assert_allclose(run("programs relax u", u=reals(9)), u, atol=1e-6)


def test_strided_dilated_convolution(run):
    x, weights = integers(9, 11, 2, dtype=np.int8), integers(3, 3, 2, dtype=np.int8)
    windows = sliding_window_view(np.pad(x.astype(i32), [(3, 3), (3, 3), (0, 0)]), (7, 7), (0, 1))
    expected = np.einsum("rskij,ijk->rs", windows[::2, ::2, :, ::3, ::3], weights)
    assert_array_equal(run("programs convolve y", stride=2, dilation=3, x=x, weights=weights, oh=5, ow=6), expected)


def test_bilinear_warp(run):
    src, matrix = reals(5, 6), np.array([[0.75, 0.25, -1.5], [-0.25, 1.25, 0.5]], f32)
    at = np.tensordot(matrix, [*np.indices((7, 8)), np.ones((7, 8))], 1)
    rows, columns = (np.maximum(0, 1 - abs(at[k][..., None] - np.arange(src.shape[k]))) for k in (0, 1))
    expected = np.einsum("yxi,yxj,ij->yx", rows, columns, src)
    assert_allclose(run("programs warp dst", matrix=matrix, src=src, oh=7, ow=8), expected, atol=1e-6)


def test_quadrature_from_a_table(run):
    k = reals(6, dtype=f64)
    rules = [np.polynomial.legendre.leggauss(order % 3 + 1) for order in range(6)]
    expected = [weights @ np.cos(scale * nodes) for scale, (nodes, weights) in zip(k, rules)]
    assert_allclose(run("programs quadrature integral", order=np.arange(6), k=k), expected, atol=1e-14)


def test_statements(run):
    # 27 takes 111 Collatz steps; 70 makes the `do` loop continue; 12 is first 1 * 12.
    y = run("control loops y", x="[26, 70, 12]")
    assert y.tolist() == [[111, 2, 56, 45, 3, 0], [102, 1, 408, 94, 3, 1], [9, 2, 12, 28, 2, 0]]
    a, b, p, y = run("control functions a b p y", x="[2]", a="[5]", b="[-1]")
    assert (a, b, p, y.tolist()) == (-1, 5, 3, [[-6, 71, 0, 7, 6, 5]])
    assert run("control early_exit y", x="[9, 3, 5, 4]", y="[-1, -1, -1, -1]").tolist() == [3, -1, 4, -1]
    y, z = run("control tables y z", x="[3, 39998]")
    assert (y.tolist(), z.tolist()) == ([9, 19998**2], [[4, 12, 10, 28], [2, 9, 5, 21]])


def test_algorithms(run):
    x = integers(7)
    assert_array_equal(run("algorithms reverse x", x=x), x[::-1])
    assert_array_equal(run("algorithms rotate y", by=-10, x=x), np.roll(x, -10))
    texts = {"s": np.frombuffer(b"kitten", u8), "t": np.frombuffer(b"sitting", u8)}
    assert run("algorithms edit_distances d", **texts)[-1, -1] == 3
    small, passes = run("algorithms halve_until_small x passes", x="[40000, 2048]")
    assert (small.tolist(), passes) == ([39, 2], 2)
    x = integers(3, 4)
    changed, last = run("algorithms rows_in_stages x last", x=x)
    assert_array_equal(changed, x - x[:, :1])
    assert_array_equal(last, x[:, -1] - x[:, 0])
