"""samples/radio against NumPy, in the interpreter. `kgenc test` holds the targets to the interpreter."""

import re
import warnings

import numpy as np
import pytest
from arrays import run_sample_host, sample_runner
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal


@pytest.fixture
def radio(tmp_path):
    return sample_runner(tmp_path, "radio")


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def visibilities(rng, *shape):
    return (rng.normal(5, 1, shape) + 1j * rng.normal(0, 1, shape)).astype(np.complex64)


def background_deviations(amplitudes, width):
    """NaN marks a sample that is left out."""
    padded = np.pad(amplitudes, [(width // 2,) * 2, (0, 0)], constant_values=np.nan)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of windows with no sample
        return np.nan_to_num(amplitudes - np.nanmedian(sliding_window_view(padded, width, axis=0), axis=-1))


def mad_noise(deviations):
    return np.array([np.float32(1.4826) * np.median(abs(d[d != 0])) if d.any() else np.nan for d in deviations.T])


def sum_threshold_flags(deviations, noise, sigmas):
    flags = np.zeros(deviations.shape, bool)
    for level, sigma in enumerate(sigmas):
        limit = (np.float32(sigma) * noise).astype(np.float64)
        samples = np.where(flags, limit, deviations)
        for start in range(len(deviations) - 2**level + 1):
            window = slice(start, start + 2**level)
            flags[window] |= samples[window].mean(axis=0) > limit
    return flags


def test_buffer_operations(radio, rng):
    assert_array_equal(radio("buffers", "fill", "data", ["element=u8"], value=7, n=5), [7] * 5)
    vis = visibilities(rng, 5, 9)
    assert_array_equal(radio("buffers", "transpose", "dst", src=vis.real, **{"src.pad": 3, "dst.pad": 1}), vis.real.T)
    assert_array_equal(radio("buffers", "transpose", "dst", ["element=u64"], src=vis.view("u8")), vis.view("u8").T)
    assert_allclose(radio("buffers", "reduce_rows", "dst", src=vis.real), vis.real.sum(axis=1), rtol=1e-6)
    large = rng.integers(-(2**62), -1, (4, 9))
    defines = ["element=i64", "combine=larger", "identity=lowest(i64)"]
    assert_array_equal(radio("buffers", "reduce_rows", "dst", defines, src=large), large.max(axis=1))


def test_masked_sums(radio, rng):
    vis, mask = visibilities(rng, 30, 4), rng.random(30, np.float32)
    assert_allclose(radio("statistics", "masked_sum", "total", vis=vis, mask=mask) @ [1, 1j], mask @ vis, rtol=1e-6)
    amplitudes = radio("statistics", "masked_sum_of_amplitudes", "total", vis=vis, mask=mask)
    assert_allclose(amplitudes, mask @ abs(vis), rtol=1e-6)


def awkward_rows(rng, n):
    """Smooth, tied, constant, mostly zero, with outliers, and over every exponent."""
    rows = [rng.rayleigh(size=n), rng.integers(4, size=n), np.full(n, 2.5), rng.random(n) * (rng.random(n) < 0.2)]
    rows += [np.where(rng.random(n) < 0.1, 1e30, 1 + 1e-6 * rng.random(n)), 10 ** rng.uniform(-44, 38, n), np.zeros(n)]
    return np.array(rows, np.float32)


@pytest.mark.parametrize("n", [1, 2, 7, 400])
def test_order_statistics_are_exact(radio, rng, n):
    x = awkward_rows(rng, n)
    expected = np.percentile(x, [0, 100, 25, 75, 50], axis=1, method="lower").T
    assert_array_equal(radio("statistics", "percentiles", "five", x=x), expected)
    signed = x * rng.choice(np.float32([-1, 1]), x.shape)
    assert_array_equal(radio("flagger", "estimate_noise", "noise", deviations=signed.T), mad_noise(signed.T))


def test_percentiles_of_amplitudes(radio, rng):
    vis = visibilities(rng, 3, 50)
    expected = np.percentile(abs(vis), [0, 100, 25, 75, 50], axis=1, method="lower").T
    assert_allclose(radio("statistics", "percentiles_of_amplitudes", "five", vis=vis), expected, rtol=3e-7)


@pytest.mark.parametrize(("channels", "width"), [(3, 13), (300, 13), (129, 5)])
def test_background_leaves_out_flagged_samples(radio, rng, channels, width):
    amplitudes = rng.integers(-1, 20, (channels, 4)).astype(np.float32)
    amplitudes[rng.random(amplitudes.shape) < 0.05] = np.nan
    by_channel, by_sample = rng.random(channels) < 0.1, rng.random(amplitudes.shape) < [0, 0.2, 0.6, 0.95]
    defines = ["parts=1", f"width={width}", "use_channel_flags=true", "use_sample_flags=true"]
    flags = {"channel_flags": by_channel.astype(np.uint8), "sample_flags": by_sample.astype(np.uint8) * 8}
    actual = radio("flagger", "subtract_background", "deviations", defines, vis=amplitudes[..., None], **flags)
    left_out = by_channel[:, None] | by_sample | (amplitudes < 0)
    assert_array_equal(actual, background_deviations(np.where(left_out, np.nan, amplitudes), width))


def test_simple_thresholds(radio, rng):
    deviations, noise = rng.normal(size=(20, 6)).astype(np.float32), rng.random(6, np.float32)
    expected = 4 * (deviations > 2 * noise)
    for kernel, turn in (("threshold", np.asarray), ("threshold_by_rows", np.transpose)):
        actual = radio("flagger", kernel, "flags", ["flag_value=4"], sigmas=2, deviations=turn(deviations), noise=noise)
        assert_array_equal(turn(actual), expected)


@pytest.mark.parametrize("windows", [1, 4, 5])
def test_sum_threshold(radio, rng, windows):
    deviations, noise = rng.normal(0.5, 1, (150, 8)).astype(np.float32), np.linspace(0.5, 1.2, 8, dtype=np.float32)
    sigmas = [2.5 * 1.4**-level for level in range(windows)]
    expected = sum_threshold_flags(deviations, noise, sigmas)
    assert expected.sum() > sum_threshold_flags(deviations, noise, sigmas[:-1]).sum()
    arguments = {"sigmas": sigmas, "deviations": deviations, "noise": noise}
    assert_array_equal(radio("flagger", "sum_threshold", "flags", [f"windows={windows}"], **arguments), expected)


def test_whole_flagger(radio, rng):
    vis = visibilities(rng, 200, 3)
    vis[50, 0] += 40
    vis[120:124, 1] += 11
    sigmas = [11 * 1.2**-level for level in range(4)]
    noise, flags = radio("flagger", "flag", "noise flags", sigmas=sigmas, vis=vis)
    deviations = background_deviations(abs(vis), 13)
    assert_allclose(noise, mad_noise(deviations), rtol=1e-5)
    assert_array_equal(flags, sum_threshold_flags(deviations, noise, sigmas))
    assert flags[50, 0] and flags[120:124, 1].all() and not flags[:, 2].any()


def test_host_finds_the_interference(tmp_path):
    found, present, mistaken, clean = map(int, re.findall(r"\d+", run_sample_host(tmp_path, "radio")))
    assert found == present > 0
    assert mistaken < clean / 100
