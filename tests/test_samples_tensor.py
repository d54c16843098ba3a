"""samples/tensor against NumPy and SciPy, in the interpreter. `kgenc test` holds the targets to the interpreter."""

import colorsys

import numpy as np
import pytest
from arrays import run_sample_host, sample_runner
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

DTYPES = {"u8": np.uint8, "f16": np.float16, "f32": np.float32}


class Tensors:
    """Runs kernels at one element type."""

    def __init__(self, folder, name):
        self.runner, self.name, self.dtype = sample_runner(folder, "tensor"), name, DTYPES[name]
        self.white = 255 if name == "u8" else 1
        self.rng = np.random.default_rng(3)

    def random(self, *shape):
        return (self.white * self.rng.uniform(0.01, 1, shape)).astype(self.dtype)

    def run(self, module, kernel, outputs="y", defines=(), **inputs):
        return self.runner(module, kernel, outputs, [f"T={self.name}", *defines], **inputs)

    def check(self, actual, exact, error=1e-6):
        """Allows for rounding `exact` to the type, after an f32 error of that fraction of white."""
        assert actual.dtype == self.dtype
        if self.name == "u8":
            assert_allclose(actual, np.clip(exact, 0, 255), rtol=0, atol=0.5 + 255 * error)
        else:
            assert_allclose(actual.astype(float), exact, rtol=np.finfo(self.dtype).eps / 2, atol=error)


@pytest.fixture(params=DTYPES)
def t(request, tmp_path):
    return Tensors(tmp_path, request.param)


def test_arithmetic(t):
    a, b = t.random(2, 3, 4, 5), t.random(2, 3, 4, 5)
    for kernel in ("add", "subtract", "multiply", "divide", "minimum", "maximum"):
        t.check(t.run("elementwise", kernel, a=a, b=b), getattr(np, kernel)(a.astype(float), b))
    gain, bias, mask = np.array([0.5, 1, 2]), np.array([0.25, -0.5, 0]), t.random(2, 4, 5)
    t.check(t.run("elementwise", "normalise", x=a, gain=gain, bias=bias), (a.T * gain[:, None] + bias[:, None]).T)
    alpha = mask[:, None].astype(float) / t.white
    t.check(t.run("elementwise", "blend", back=a, front=b, mask=mask), (1 - alpha) * a + alpha * b)


def test_casts_and_fills(t):
    x = np.array([0, 1, 7, 255] if t.name == "u8" else [-3, 0.5, 1.5, 2.6, 300, 1 / 3], t.dtype)
    assert_array_equal(t.run("elementwise", "cast_to_u8", x=x), np.clip(np.rint(x), 0, 255))
    for name in ("f16", "f32"):
        assert_array_equal(t.run("elementwise", f"cast_to_{name}", x=x), x.astype(DTYPES[name]), strict=True)
    assert_array_equal(t.run("elementwise", "fill", value=3, n=2), [3, 3])


def hash64(x):
    for _ in range(2):
        x = (x ^ x >> 32) * 0xD6E8FEB86659FD93 % 2**64
    return x ^ x >> 32


def test_random_fill(t):
    assert hash64(12345) == 15094371078363997769  # published
    unit = np.float32([hash64((hash64(12345) + i) % 2**64) >> 40 for i in range(500)]) / 2**24
    actual = t.run("elementwise", "fill_uniform", seed=12345, low=10, high=200, n=500)
    assert_array_equal(actual, (10 + 190 * unit).astype(t.dtype))


def test_layout(t):
    x, other, patch = t.random(2, 6, 7), t.random(2, 3, 7), t.random(2, 2, 3)
    margins, padded = [(0, 0), (2, 8), (3, 1)], {"top": 2, "left": 3, "x": x, "rows": 16, "columns": 11}
    patched = x.copy()
    patched[:, 3:5, 1:4] = patch
    pixels = t.random(2, 4, 5, 3)
    for kernel, inputs, expected in [
        ("concat", {"a": x, "b": other}, np.concatenate([x, other], axis=1)),
        ("stack", {"a": x[0], "b": x[1]}, np.stack([x[0], x[1]], axis=1)),
        ("tile", {"x": x, "times": 3}, np.tile(x, (1, 3, 1)).reshape(2, 3, 6, 7)),
        ("pad", padded, np.pad(x, margins)),
        ("pad_mirror", padded, np.pad(x, margins, "reflect")),
        ("slice", {"start": [1, 6], "step": [2, -3], "x": x, "rows": 3, "columns": 3}, x[:, 1::2, ::-3]),
        ("set_slice", {"top": 3, "left": 1, "x": patch, "y": x}, patched),
        ("transpose", {"x": x}, x.transpose(0, 2, 1)),
        ("to_planes", {"x": pixels}, pixels.transpose(0, 3, 1, 2)),
        ("to_pixels", {"x": pixels.transpose(0, 3, 1, 2)}, pixels),
    ]:
        assert_array_equal(t.run("layout", kernel, **inputs), expected, err_msg=kernel, strict=True)


@pytest.mark.parametrize(("prefix", "shape"), [("reduce", (3, 300, 2)), ("row", (3, 300))])
def test_reductions(t, prefix, shape):
    x = t.random(*shape)
    assert_allclose(t.run("reductions", f"{prefix}_sum", x=x), x.sum(axis=1, dtype=float), rtol=1e-6)
    for name in ("min", "max", "argmax")[: 2 + (prefix == "row")]:
        assert_array_equal(t.run("reductions", f"{prefix}_{name}", x=x), getattr(x, name)(axis=1))
    moments = t.run("reductions", f"{prefix}_moments", "mean variance", x=x)
    assert_allclose(moments, [x.mean(axis=1, dtype=float), x.var(axis=1, dtype=float)], rtol=1e-6)


@pytest.mark.parametrize(("taps", "stride", "dilation"), [(3, 1, 1), (5, 2, 2)])
def test_depthwise_convolution(t, taps, stride, dilation):
    x, weights = t.random(2, 3, 7, 10), t.rng.uniform(-0.5, 2, (3, taps, taps)).astype(np.float32) / taps**2
    spread = np.zeros((3, *[dilation * (taps - 1) + 1] * 2))
    spread[:, ::dilation, ::dilation] = weights
    expected = [[ndimage.correlate(p.astype(float), w, mode="constant") for p, w in zip(image, spread)] for image in x]
    defines = [f"taps={taps}", f"stride={stride}", f"dilation={dilation}"]
    actual = t.run("filters", "depthwise_conv", defines=defines, x=x, filter=weights)
    t.check(actual, np.array(expected)[..., ::stride, ::stride])


def test_pooling_morphology_and_blur(t):
    x = t.random(2, 9, 11)
    exact = x.astype(float)
    blocks = exact[:, :8, :10].reshape(2, 4, 2, 5, 2)
    assert_array_equal(t.run("filters", "max_pool", x=x), blocks.max(axis=(2, 4)))
    t.check(t.run("filters", "average_pool", x=x), blocks.mean(axis=(2, 4)))

    disc = np.hypot(*np.mgrid[-2:3, -2:3])[None] <= 2
    eroded = ndimage.grey_erosion(exact, footprint=disc, mode="constant", cval=np.inf)
    assert_array_equal(t.run("filters", "erode", x=x), eroded)
    for kernel, source in (("dilate", exact), ("open", eroded)):
        expected = ndimage.grey_dilation(source, footprint=disc, mode="constant", cval=-np.inf)
        assert_array_equal(t.run("filters", kernel, x=x), expected)

    blurred = ndimage.gaussian_filter(exact, (0, 1.5, 1.5), mode="mirror", radius=5)
    t.check(t.run("filters", "gaussian_blur", x=x), blurred)


def keys(d):
    return np.select([d <= 1, d < 2], [1.25 * d**3 - 2.25 * d**2 + 1, -0.75 * (d**3 - 5 * d**2 + 8 * d - 4)])


def sampled(planes, rows, columns, interpolate, mode):
    if interpolate in ("nearest", "linear"):
        options = {"order": int(interpolate == "linear"), "mode": "nearest" if mode == "edge" else "grid-constant"}
        return np.array([ndimage.map_coordinates(p.astype(float), [rows, columns], **options) for p in planes])
    padded = np.pad(planes.astype(float), [(0, 0), (20, 20), (20, 20)], mode)
    window = keys if interpolate == "cubic" else lambda d: np.sinc(d) * np.sinc(d / 3) * (d < 3)
    down, across = (window(abs(at[..., None] + 20 - np.arange(n))) for at, n in zip((rows, columns), padded.shape[1:]))
    return np.einsum("pij,rci,rcj->prc", padded, down, across) / (down.sum(axis=-1) * across.sum(axis=-1))


@pytest.mark.parametrize("interpolate", ["nearest", "linear", "cubic", "lanczos"])
def test_geometry(t, interpolate):
    x, (r, c) = t.random(2, 7, 9), np.mgrid[:12, :5]
    m = np.array([[1.731, 0.413, -1.27], [-0.377, 0.811, -0.633]], np.float32)
    place = t.rng.uniform(-3, 11, (12, 5, 2)).astype(np.float32)
    size = {"rows": 12, "columns": 5}
    for kernel, inputs, (columns, rows), mode in [
        ("resize", size, ((c + 0.5) * 9 / 5 - 0.5, (r + 0.5) * 7 / 12 - 0.5), "edge"),
        ("remap", {"place": place}, place.transpose(2, 0, 1).astype(float), "constant"),
        ("warp_affine", {"m": m, **size}, np.tensordot(m, [c, r, np.ones_like(c)], 1), "constant"),
    ]:
        actual = t.run("geometry", kernel, defines=[f"interpolate={interpolate}"], x=x, **inputs)
        t.check(actual, sampled(x, rows, columns, interpolate, mode), error=3e-6)  # places up to 11 are in f32


def test_colour(t):
    rgb = t.random(4, 6, 3)
    rgb[0] = t.white * np.array([[0, 0, 0], [1, 1, 1], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1]])
    exact = rgb.astype(float)
    assert_array_equal(t.run("colour", "rgb_to_bgr", "bgr", rgb=rgb), rgb[..., ::-1])
    t.check(t.run("colour", "rgb_to_grey", "grey", rgb=rgb), exact @ [0.299, 0.587, 0.114])

    hsv = np.apply_along_axis(lambda pixel: colorsys.rgb_to_hsv(*pixel), -1, exact / t.white) * [360, 1, 1]
    assert_allclose(t.run("colour", "rgb_to_hsv", "hsv", rgb=rgb), hsv, rtol=1e-6)
    t.check(t.run("colour", "hsv_to_rgb", "rgb", hsv=hsv), exact, error=2e-6)

    lab = t.run("colour", "rgb_to_lab", "lab", rgb=rgb)
    primaries = [[0, 0, 0], [100, 0, 0], [53.24, 80.09, 67.20], [87.73, -86.18, 83.18], [32.30, 79.19, -107.86]]
    assert_allclose(lab[0, :5], primaries, atol=0.01)
    t.check(t.run("colour", "lab_to_rgb", "rgb", lab=lab), exact, error=2e-5)  # the curve's slope at black is 13


def test_host_writes_its_texture(tmp_path):
    run_sample_host(tmp_path, "tensor")
    header, _, pixels = (tmp_path / "texture.pgm").read_bytes().partition(b"\n")
    assert header == b"P5 256 256 255"
    noise = np.reshape([hash64((hash64(1) + i) % 2**64) >> 56 for i in range(256 * 256)], (256, 256))
    blurred = np.rint(ndimage.gaussian_filter(noise.astype(float), 1.5, mode="mirror", radius=5))
    r, c = np.mgrid[:256, :256] - 128
    places = [128 + 0.3 * c + 0.4 * r, 128 + 0.4 * c - 0.3 * r]
    error = np.frombuffer(pixels, np.uint8).reshape(256, 256) - ndimage.map_coordinates(
        np.clip(3 * blurred - 255, 0, 255), places, order=1
    )
    assert np.mean(abs(error) > 0.51) < 1e-3  # the blur may round the other way at a tie
