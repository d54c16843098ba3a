"""samples/tinyml against the real arithmetic that it stands for, in the interpreter."""

import numpy as np
import pytest
from arrays import run_sample_host, sample_runner
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal

SCALE, OTHER_SCALE, OUT_SCALE, UNIT_SCALE = 1 / 16, 0.043, 0.071, 1 / 127
EVERY_VALUE = np.arange(-128, 128).reshape(1, 16, 16)


@pytest.fixture
def tinyml(tmp_path):
    run_sample = sample_runner(tmp_path, "tinyml")
    return lambda kernel, **inputs: run_sample("block", kernel, "y", **inputs)


@pytest.fixture
def rng():
    return np.random.default_rng(5)


def assert_rounded(actual, exact, bits=None):
    """To the nearest step, after a multiplier of so many bits has added its own error to a result of up to 128."""
    slack = 1e-9 if bits is None else 256 * 2.0**-bits
    assert abs(actual - np.clip(exact, -128, 127)).max() <= 0.5 + slack


def hard_sigmoid(x):
    return np.clip(x + 3, 0, 6) / 6


def random_filters(rng, channels):
    ranges = {"bias": (-3000, 3000), "multiplier": (128, 256), "shift": (15, 18)}
    weights = rng.integers(-128, 128, (channels, 3, 3))
    return {"weights": weights} | {name: rng.integers(*ends, channels) for name, ends in ranges.items()}


def test_arithmetic(tinyml, rng):
    a, b = rng.integers(-128, 128, (2, 2, 20, 25))
    assert_rounded(tinyml("add", a=a, b=b), (SCALE * a + OTHER_SCALE * b) / OUT_SCALE, bits=15)
    assert_rounded(tinyml("multiply", a=a, b=b), SCALE * a * OTHER_SCALE * b / OUT_SCALE, bits=12)


def test_activations_are_correctly_rounded(tinyml):
    x = SCALE * EVERY_VALUE
    assert_rounded(tinyml("hard_swish", x=EVERY_VALUE), x * hard_sigmoid(x) / SCALE)
    assert_rounded(tinyml("sigmoid", x=EVERY_VALUE), 1 / (1 + np.exp(-x)) / UNIT_SCALE)
    assert_rounded(tinyml("hyperbolic_tangent", x=EVERY_VALUE), np.tanh(x) / UNIT_SCALE)


def test_gates(tinyml, rng):
    x, g = rng.integers(-128, 128, (12, 3, 5)), rng.integers(-128, 128, 12)
    assert_rounded(tinyml("gate", x=x, g=g), x * g[:, None, None] * UNIT_SCALE, bits=12)
    assert_rounded(tinyml("gate_channels_last", x=x.T, g=g), x.T * g * UNIT_SCALE, bits=12)
    opening = np.floor(hard_sigmoid(SCALE * g) * 127 + 0.5) * UNIT_SCALE
    assert_rounded(tinyml("hard_gate", x=x, g=g), x * opening[:, None, None], bits=12)


def test_pooling(tinyml, rng):
    x = rng.integers(-128, 128, (3, 6, 10))
    squares = x.reshape(3, 3, 2, 5, 2)
    assert_array_equal(tinyml("max_pool", x=x), squares.max(axis=(2, 4)))
    assert_array_equal(tinyml("average_pool", x=x), np.floor(squares.mean(axis=(2, 4)) + 0.5))
    assert_array_equal(tinyml("global_average", x=x), np.floor(x.mean(axis=(1, 2)) + 0.5))


def test_depthwise(tinyml, rng):
    x, filters = rng.integers(-128, 128, (3, 5, 7)), random_filters(rng, 3)
    windows = sliding_window_view(np.pad(x, [(0, 0), (1, 1), (1, 1)]), (3, 3), axis=(1, 2))
    total = np.einsum("cyxij,cij->yxc", windows, filters["weights"]) + filters["bias"]
    exact = (total * filters["multiplier"] / 2.0 ** filters["shift"]).transpose(2, 0, 1)
    assert_array_equal(tinyml("depthwise", x=x, **filters), np.clip(np.floor(exact + 0.5), -128, 127))


def test_block_is_its_layers_in_turn(tinyml, rng):
    x, filters = rng.integers(-128, 128, (3, 6, 8)), random_filters(rng, 3)
    features = tinyml("hard_swish", x=tinyml("depthwise", x=x, **filters))
    gated = tinyml("hard_gate", x=features, g=tinyml("global_average", x=features))
    assert gated.any()
    assert_array_equal(tinyml("block", x=x, **filters), tinyml("max_pool", x=tinyml("add", a=gated, b=x)))


def test_firmware(tinyml, tmp_path):
    k = np.arange(24)
    x = (np.arange(24 * 48 * 64) * 37 % 251 - 125).reshape(24, 48, 64)
    weights = (np.arange(24 * 9) * 29 % 127 - 63).reshape(24, 3, 3)
    y = tinyml("block", x=x, weights=weights, bias=200 * k - 2000, multiplier=128 + 5 * k, shift=0 * k + 15).ravel()
    assert run_sample_host(tmp_path, "tinyml") == f"checksum {(np.arange(y.size) % 255 + 1) @ y}\n"
