"""The GPU workloads: each one's inputs, and its result as PyTorch and as a NumPy-like library would compute it."""

import functools
import itertools
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import bfloat16, float16, float32, float64, int8, int16, uint8
from torch.nn import functional

Array = Any


def given(dtype: torch.dtype, *shape: int, scale: float = 1, top: int = 0, pad: int = 0) -> Callable[[], Array]:
    """Floats lie in [0.5, 1.5) times `scale`; integers lie below `top`, or anywhere. `pad` lengthens the rows."""

    def make() -> Array:
        stored = (*shape[:-1], shape[-1] + pad)
        if dtype.is_floating_point:
            values = (torch.rand(stored, dtype=dtype, device="cuda") + 0.5) * scale
        else:
            low, high = (0, top) if top else (torch.iinfo(dtype).min, torch.iinfo(dtype).max + 1)
            values = torch.randint(low, high, stored, dtype=dtype, device="cuda")
        return values[..., : shape[-1]]

    return make


@dataclass(frozen=True)
class Workload:
    """The kernel is bench/workloads/NAME.kg, where NAME is the name up to any space."""

    name: str
    inputs: tuple[Callable[[], Array], ...]
    in_torch: Callable[..., Array]
    in_arrays: Callable[..., Array] | None = None  # takes the library first

    @property
    def kernel(self) -> str:
        return self.name.split()[0]


def total(parts: Iterable[Array]) -> Array:
    return functools.reduce(operator.add, parts)


def shifts(x: Array, side: int) -> list[Array]:
    height, width = x.shape[-2] - side + 1, x.shape[-1] - side + 1
    return [x[..., down : down + height, right : right + width] for down in range(side) for right in range(side)]


def smoothed(x: Array) -> Array:
    levels = itertools.accumulate(x[1:], lambda level, row: level + 0.25 * (row - level), initial=0.25 * x[0])
    return torch.stack(list(levels))


def median_of_nine(library: Any, x: Array) -> Array:
    """Nineteen exchanges: sort each row, then take the middle of the largest low, middle middle and least high."""

    def ordered(a: Array, b: Array, c: Array) -> tuple[Array, Array, Array]:
        b, c = library.minimum(b, c), library.maximum(b, c)
        a, b = library.minimum(a, b), library.maximum(a, b)
        return a, library.minimum(b, c), library.maximum(b, c)

    parts = shifts(x, 3)
    lows, middles, highs = zip(*(ordered(*parts[k : k + 3]) for k in (0, 3, 6)), strict=True)
    low, high = functools.reduce(library.maximum, lows), functools.reduce(library.minimum, highs)
    return ordered(low, ordered(*middles)[1], high)[1]


def lives(library: Any, cells: Array) -> Array:
    steps = [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if (down, right) != (0, 0)]
    return (total(library.roll(cells, step, (0, 1)) for step in steps) | cells) == 3


def laplacian(u: Array) -> Array:
    inner = slice(1, -1)
    faces = [
        u[(inner,) * axis + (side,) + (inner,) * (2 - axis)]
        for axis in range(3)
        for side in (slice(-2), slice(2, None))
    ]
    return total(faces) - 6 * u[inner, inner, inner]


def convolve(x: Array, taps: Array) -> Array:
    windows = shifts(functional.pad(x, (len(taps) // 2,) * 4), len(taps))
    return total(tap * window for tap, window in zip(taps.flatten(), windows, strict=True))


def gauss_rgb(x: Array) -> Array:
    weights, planes = (1, 4, 6, 4, 1), bordered(x.permute(2, 0, 1), 2, "replicate")
    parts = (part.int() * (weights[k // 5] * weights[k % 5]) for k, part in enumerate(shifts(planes, 5)))
    return (total(parts) >> 8).byte().permute(1, 2, 0).contiguous()


def disc(x: Array) -> Array:
    parts = shifts(functional.pad(x, (2,) * 4), 5)
    return functools.reduce(torch.maximum, (part for k, part in enumerate(parts) if k not in (0, 4, 20, 24)))


def star(u: Array) -> Array:
    return u + total(u.roll(step, axis) for axis in range(3) for step in (-2, -1, 1, 2))


def burgers(u: Array) -> Array:
    fluxes = [u * u.roll(-1, axis) for axis in (0, 1)]
    return u - 0.125 * total(flux - flux.roll(1, axis) for axis, flux in enumerate(fluxes))


def euler_flux(library: Any, u: Array, metric: Array) -> Array:
    speed = [u[1 + i] / u[0] for i in range(3)]
    pressure = 0.4 * (u[4] - 0.5 * total(u[1 + i] * speed[i] for i in range(3)))

    def physical(i: int) -> list[Array]:
        momentum = [u[1 + i] * speed[j] + pressure if i == j else u[1 + i] * speed[j] for j in range(3)]
        return [u[1 + i], *momentum, (u[4] + pressure) * speed[i]]

    flux = [physical(i) for i in range(3)]
    rows = [total(metric[i, k] * flux[k][j] for k in range(3)) for i in range(3) for j in range(5)]
    return library.stack(rows).reshape(3, 5, -1)


def sphere(library: Any, q: Array, radius: Array, weight: Array) -> Array:
    x = q[:, None] * radius
    return (weight * (3 * (library.sin(x) - x * library.cos(x)) / (x * x * x)) ** 2).sum(1)


def softmax(library: Any, x: Array) -> Array:
    powers = library.exp(x - x.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


def layernorm(library: Any, x: Array, gain: Array) -> Array:
    centred = x.astype("float32") - x.astype("float32").mean(1, keepdims=True)
    return (centred / library.sqrt((centred**2).mean(1, keepdims=True) + 1e-5) * gain).astype("float16")


def depthwise(widen: Callable[[Array], Array], x: Array, weight: Array) -> Array:
    return total(widen(part) * weight[:, k // 3, k % 3, None, None] for k, part in enumerate(shifts(x, 3)))


def stored(library: Any, x: Array) -> Array:
    """JAX always lays a result out afresh; CuPy must be told to."""
    return library.ascontiguousarray(x) if library.__name__ == "cupy" else x


def counts(library: Any, x: Array) -> Array:
    return (
        library.bincount(x, minlength=256) if library.__name__ == "cupy" else library.zeros(256, "int32").at[x].add(1)
    )


def bordered(x: Array, width: int, mode: str) -> Array:
    return functional.pad(x[None].float(), (width,) * 4, mode)[0]


def sobel(x: Array) -> Array:
    p = shifts(bordered(x, 1, "replicate"), 3)
    return (p[2] - p[0]) + 2 * (p[5] - p[3]) + (p[8] - p[6])


def sharpen(x: Array) -> Array:
    p = shifts(bordered(x, 1, "reflect"), 3)
    return (5 * p[4] - p[1] - p[3] - p[5] - p[7]).clamp(0, 255).to(uint8)


def heat(u: Array) -> Array:
    return u + 0.1 * (u.roll(1, 0) + u.roll(-1, 0) + u.roll(1, 1) + u.roll(-1, 1) - 4 * u)


def dequantise(q: Array, scale: Array) -> Array:
    levels = torch.stack([q & 15, q >> 4], 2).view(*scale.shape, 32).float() - 8
    return (levels * scale[..., None]).half().flatten(1)


def butterfly(x: Array) -> Array:
    low, high = x.chunk(2, 1)
    return torch.cat([low + high, low - high], 1)


def ending_in_255(rows: int, n: int) -> Array:
    """A search must then read it all."""
    return functional.pad(given(uint8, rows, n - 1, top=255)(), (0, 1), value=255)


def alike(name: str, inputs: tuple[Callable[[], Array], ...], formula: Callable[..., Array]) -> Workload:
    """For a formula that every library spells the same way."""
    return Workload(name, inputs, functools.partial(formula, torch), formula)


def transposed(name: str, array: Callable[[], Array]) -> Workload:
    return Workload(name, (array,), lambda a: a.T.contiguous(), lambda library, a: stored(library, a.T))


def histogram(name: str, top: int) -> Workload:
    return Workload(name, (given(uint8, 2**29, top=top),), lambda x: torch.bincount(x, minlength=256).int(), counts)


HEADLINE = [
    alike("saxpy_f32", (given(float32, 2**27),) * 2, lambda _, x, y: 2.5 * x + y),
    Workload(
        "requant_add_i8",
        (given(int8, 2**29),) * 2,
        lambda a, b: ((77 * a.int() + 51 * b.int() + 64) >> 7).clamp(-128, 127).to(int8),
        lambda lib, a, b: lib.clip((77 * a.astype("int32") + 51 * b.astype("int32") + 64) >> 7, -128, 127).astype(
            "int8"
        ),
    ),
    Workload(
        "bias_silu_f16",
        (given(float16, 65536, 4095), given(float16, 4095)),
        lambda x, b: functional.silu(x + b),
        lambda lib, x, b: (x + b) / (1 + lib.exp(-x - b)),
    ),
    Workload(
        "hwc_u8_to_chw_f16",
        (given(uint8, 48, 1080, 1920, 3), given(float32, 3)),
        lambda x, scale: (x * scale - 1).half().movedim(3, 1).contiguous(),
        lambda lib, x, scale: stored(lib, lib.moveaxis((x * scale - 1).astype("float16"), 3, 1)),
    ),
    transposed("transpose_f32", given(float32, 12000, 12001)),
    transposed("transpose_u8", given(uint8, 24000, 24016)),
    alike("sum_all_f32", (given(float32, 2**28),), lambda _, x: x.sum()),
    alike("sum_short_rows", (given(float32, 2**24, 13),), lambda _, x: x.sum(1)),
    alike("sum_narrow_cols", (given(float32, 2**24, 13),), lambda _, x: x.sum(0)),
    alike(
        "masked_sum_c64",
        (given(float32, 32768, 4032, 2), given(float32, 32768)),
        lambda _, x, mask: (mask[:, None, None] * x).sum(0),
    ),
    Workload(
        "argmax_rows_f16",
        (given(float16, 400000, 1000),),
        lambda x: x.argmax(1).int(),
        lambda _, x: x.argmax(1).astype("int32"),
    ),
    Workload("softmax_f32", (given(float32, 131072, 1000),), lambda x: x.softmax(1), softmax),
    Workload(
        "layernorm_f16",
        (given(float16, 262144, 768), given(float16, 768)),
        lambda x, gain: functional.layer_norm(x, gain.shape, gain),
        layernorm,
    ),
    alike(
        "matvec3_aos_f32",
        (given(float32, 2**24, 3, 3), given(float32, 2**24, 3)),
        lambda _, m, v: (m * v[:, None]).sum(2),
    ),
    alike("euler_flux_f64", (given(float64, 5, 2**23), given(float64, 3, 3, 2**23)), euler_flux),
    alike("laplace3d_f32", (given(float32, 514, 514, 514),), lambda _, u: laplacian(u)),
    Workload(
        "depthwise3_f16",
        (given(float16, 64, 256, 114, 114), given(float16, 256, 3, 3)),
        lambda x, weight: depthwise(torch.Tensor.float, x, weight).half(),
        lambda _, x, weight: depthwise(lambda part: part.astype("float32"), x, weight).astype("float16"),
    ),
    Workload(
        "blur5_u8",
        (given(uint8, 16388, 16388),),
        lambda x: (total(part.int() for part in shifts(x, 5)) // 25).to(uint8),
        lambda _, x: (total(part.astype("int32") for part in shifts(x, 5)) // 25).astype("uint8"),
    ),
    alike("median3_u8", (given(uint8, 16386, 16386),), median_of_nine),
    Workload(
        "life_wrap_u8",
        (given(uint8, 16000, 16000, top=2),),
        lambda x: lives(torch, x).to(uint8),
        lambda lib, x: lives(lib, x).astype("uint8"),
    ),
    histogram("histogram_u8", 256),
    alike("sphere_iq_f64", (given(float64, 2**18), given(float64, 256, scale=40), given(float64, 256)), sphere),
]

# Other types, ranks, windows, borders and sizes of each pattern.
GENERAL = [
    *(
        Workload(
            f"scale_rows_bf16 {side}x{side}",
            (given(bfloat16, 2**18 // side**2 * 4, 256, side, side), given(float32, 256)),
            lambda x, scale: (x * scale[:, None, None]).relu().bfloat16(),
        )
        for side in (7, 56)
    ),
    *(
        Workload(
            f"grey_u8 {width}",
            (given(uint8, 2**28 // width, width, 3),),
            lambda x: ((77 * x[..., 0].int() + 150 * x[..., 1].int() + 29 * x[..., 2].int()) >> 8).to(uint8),
        )
        for width in (1921,)
    ),
    Workload(
        "luma_u8",
        (given(uint8, 140000, 1920, 3),),
        lambda x: ((x[..., 0].int() + 2 * x[..., 1].int() + x[..., 2]) // 4).to(uint8),
    ),
    Workload(
        "to_planes_u8",
        (given(uint8, 48, 1080, 1920, 3), given(float32, 3)),
        lambda x, scale: (x * scale - 1).half().movedim(3, 1).contiguous(),
    ),
    Workload("to_pixels_f32", (given(float32, 3, 8000, 6000),), lambda x: x.movedim(0, 2).contiguous()),
    *(Workload(f"column_totals_f32 {n}", (given(float32, 2**28 // n, n),), lambda x: x.sum(0)) for n in (13, 4000)),
    Workload("channels_u8", (given(uint8, 8191, 8191, 3), given(float32, 3)), lambda x, gain: x * gain),
    Workload("add_f64 padded", (given(float64, 8000, 6001, pad=2), given(float64, 8000, 6001, pad=7)), operator.add),
    Workload("invert_u8 padded", (given(uint8, 30000, 16387, pad=2),), lambda x: 255 - x),
    Workload("invert_u8 4GiB", (given(uint8, 65536, 65537),), lambda x: 255 - x),
    Workload("flip_f32", (given(float32, 12000, 12001),), lambda x: x.flip(1)),
    *(
        Workload(f"permute_f16 {c}", (given(float16, 2**28 // (s * c), s, c),), lambda x: x.mT.contiguous())
        for s, c in ((3136, 96), (50176, 3), (729, 255))
    ),
    Workload("to_nchw_f16", (given(float16, 1024, 28, 28, 256),), lambda x: x.movedim(3, 1).contiguous()),
    Workload("to_records_f64", (given(float64, 5, 10**7),), lambda x: x.T.contiguous()),
    Workload("rotate_u8", (given(uint8, 20000, 20000),), lambda x: x.flip(0).T.contiguous()),
    Workload("upsample_u8", (given(uint8, 12000, 12000),), lambda x: x.repeat_interleave(2, 0).repeat_interleave(2, 1)),
    Workload("embed_f16", (given(torch.int32, 400000, top=1000), given(float16, 1000, 1024)), lambda at, x: x[at]),
    *(
        Workload(f"scan_rows_f32 {n}", (given(float32, 10**8 // n, n),), lambda x: x.cumsum(1))
        for n in (25, 1000, 1001)
    ),
    *(Workload(f"smooth_columns_f32 {n}", (given(float32, 2**27 // n, n),), smoothed) for n in (16384, 2**22)),
    Workload("outer_f32", (given(float32, 16384), given(float32, 16384)), torch.outer),
    *(
        Workload(f"argmax_rows_f16 {n}", (given(float16, 2**28 // n, n),), lambda x: x.argmax(1).int())
        for n in (17, 1001)
    ),
    *(
        Workload(
            f"layernorm_f16 {n}",
            (given(float16, 2**28 // n, n), given(float16, n)),
            lambda x, gain: functional.layer_norm(x, gain.shape, gain),
        )
        for n in (100, 1301)
    ),
    Workload(
        "depthwise3_f16 14",
        (given(float16, 4096, 256, 16, 16), given(float16, 256, 3, 3)),
        lambda x, weight: depthwise(torch.Tensor.float, x, weight).half(),
    ),
    Workload(
        "histogram_u16",
        (lambda: given(torch.int32, 2**28, top=2**16)().to(torch.uint16),),
        lambda x: torch.bincount(x.int(), minlength=2**16).int(),
    ),
    Workload("separable_f32", (given(float32, 12000, 11000),), lambda x: total(shifts(bordered(x, 1, "replicate"), 3))),
    Workload("sharpen_u8", (given(uint8, 16000, 16000),), sharpen),
    Workload("transpose_f64", (given(float64, 8191, 8193),), lambda a: a.T.contiguous()),
    transposed("transpose_u8 odd", given(uint8, 20001, 20003)),
    *(Workload(f"sobel_f32 {width}", (given(float32, 2**27 // width, width),), sobel) for width in (1920, 4097)),
    *(
        Workload(
            f"dilate5_u8 {width}",
            (given(uint8, 2**28 // width, width),),
            lambda x: functools.reduce(torch.maximum, shifts(functional.pad(x, (2,) * 4), 5)),
        )
        for width in (1003, 3840, 16387)
    ),
    Workload(
        "box3_i16",
        (given(int16, 16000, 12000),),
        lambda x: (total(shifts(bordered(x, 1, "reflect"), 3)).int() >> 4).short(),
    ),
    Workload("gauss_rgb", (given(uint8, 44000, 1920, 3),), gauss_rgb),
    Workload("disc_u8", (given(uint8, 16000, 16000),), disc),
    Workload("star13_f32", (given(float32, 500, 500, 500),), star),
    Workload("count_rows_u8", (given(uint8, 100000, 10001),), lambda x: (x > 100).sum(1, dtype=torch.int32)),
    Workload("heat_f64", (given(float64, 8192, 8190),), heat),
    Workload("pool2_f16", (given(float16, 32768, 112, 112),), lambda x: functional.max_pool2d(x, 2)),
    Workload(
        "fir9_f32",
        (given(float32, 2**27 + 8), given(float32, 9)),
        lambda x, taps: total(taps[k] * x[k : k + 2**27] for k in range(9)),
    ),
    Workload("dot_f64", (given(float64, 2**26 + 1),) * 2, torch.dot),
    Workload("max_cols_u8", (given(uint8, 30000, 32000),), lambda x: x.amax(0)),
    Workload("sum_middle_f16", (given(float16, 1000, 77, 6000),), lambda x: x.sum(1, dtype=float32)),
    *(
        Workload(f"sum_short_rows {n}", (given(float32, 2**28 // n, n),), lambda x: x.sum(1))
        for n in (3, 33, 301, 10**6)
    ),
    *(
        Workload(f"softmax_f32 {n}", (given(float32, 2**27 // n, n),), lambda x: x.softmax(1))
        for n in (10, 50, 1001, 32000, 50257, 10**6)
    ),
    *(
        Workload(
            f"rms_norm_bf16 {n}",
            (given(bfloat16, 2**28 // n, n),),
            lambda x: (x * x.float().square().mean(1, keepdim=True).rsqrt()).bfloat16(),
        )
        for n in (128, 4096)
    ),
    *(
        Workload(f"softmax_bf16 {n}", (given(bfloat16, 2**28 // n, n),), lambda x: x.softmax(1))
        for n in (197, 4096, 32001, 50257, 128256)
    ),
    *(
        Workload(f"softmax_channels_f32 {c}", (given(float32, 2**15 // c, c, 4096),), lambda x: x.softmax(1))
        for c in (21, 150, 1000)
    ),
    Workload("row_norm_f32", (given(float32, 16000, 16001),), lambda x: x.abs().sum(1).max()),
    *(Workload(f"convolve_f32 {n}", (given(float32, 12000, 12000), given(float32, n, n)), convolve) for n in (3, 5)),
    Workload(
        "fir_f32 17",
        (given(float32, 2**27), given(float32, 17)),
        lambda x, taps: total(tap * functional.pad(x, (k, -k)) for k, tap in enumerate(taps)),
    ),
    Workload(
        "periodic_f32",
        (given(float32, 12000, 12000),),
        lambda u: total(u.roll(step, axis) for axis in (0, 1) for step in (1, -1)),
    ),
    Workload("burgers_f64", (given(float64, 8000, 8000),), burgers),
    Workload("shrink8_u8", (given(uint8, 32000, 32000),), lambda x: x.view(4000, 8, 4000, 8).amax((1, 3))),
    *(
        Workload(
            f"erode_planes_u8 {n}",
            (given(uint8, 2**28 // n**2, n, n),),
            lambda x: functools.reduce(torch.minimum, shifts(functional.pad(x, (1, 1, 1, 1), value=255), 3)),
        )
        for n in (28, 299)
    ),
    Workload("mirror_u8 3", (given(uint8, 12000, 12001, 3),), lambda x: x.flip(1)),
    Workload("transpose_rgb", (given(uint8, 12000, 12000, 3),), lambda x: x.transpose(0, 1)),
    Workload("transpose_u8 3", (given(uint8, 3, 2**27),), lambda x: x.T),
    Workload("transpose_f32 odd", (given(float32, 12001, 12003),), lambda x: x.T),
    histogram("histogram_u8 constant", 1),
    Workload(
        "histogram_rows_u8",
        (given(uint8, 256, 2 * 10**6),),
        lambda x: torch.stack([torch.bincount(row, minlength=256) for row in x]).int(),
    ),
    Workload(
        "histogram_f32",
        (given(float32, 16000, 16001),),
        lambda x: torch.bincount((x * 512).int().flatten(), minlength=1024).int(),
    ),
    Workload(
        "calibrate_i16",
        (given(int16, 40, 2167, 2070), given(float32, 2167, 2070), given(float32, 2167, 2070)),
        lambda x, dark, gain: (x - dark) * gain,
    ),
    Workload(
        "causal_softmax_f16",
        (given(float16, 256, 1024, 1024),),
        lambda x: (x + torch.full_like(x[0], -torch.inf).triu(1)).softmax(-1),
    ),
    Workload("interpolate_f32", (given(float32, 24, 16), given(float32, 16, 6000001)), torch.matmul),
    Workload(
        "slopes_f64",
        (given(float64, 3300, 3301, 4),),
        lambda u: torch.stack([u.roll(-1, axis) - u.roll(1, axis) for axis in (0, 1)], 2),
    ),
    Workload("dequantise_nibbles", (given(uint8, 100000, 2048), given(float16, 100000, 128)), dequantise),
    Workload("butterfly_f32", (given(float32, 2**20, 128),), butterfly),
    Workload(
        "blend_rgba",
        (given(uint8, 10**8, 4),) * 2,
        lambda a, b: ((a.int() * a[:, 3:] + b.int() * (255 - a[:, 3:])) // 255).byte(),
    ),
    Workload(
        "sorted_median_u8",
        (given(uint8, 16000, 16000),),
        lambda x: median_of_nine(torch, bordered(x, 1, "replicate").byte()),
    ),
    *(
        Workload(f"best_by_loop_f32 {n}", (given(float32, 2**28 // n, n),), lambda x: x.argmax(1).int())
        for n in (50, 1001, 10**6)
    ),
    *(
        Workload(f"first_match_u8 {n}", (functools.partial(ending_in_255, 10**9 // n, n),), lambda x: x.argmax(1).int())
        for n in (300, 4096, 100001)
    ),
    Workload(
        "last_match_f32",
        (given(float32, 2**18, 1000),),
        lambda x: torch.where(x > 1, torch.arange(1000, device="cuda"), -1).amax(1).int(),
    ),
    Workload("energy_f32", (given(float32, 2**28),), lambda x: x.square().sum()),
    *(
        Workload(f"saxpy_f32 {size}", (given(float32, n),) * 2, lambda x, y: 2.5 * x + y)
        for size, n in (("4KiB", 2**10), ("4MiB", 2**20), ("4GiB", 2**30))
    ),
    *(
        Workload(f"sum_all_f32 {size}", (given(float32, n),), torch.sum)
        for size, n in (("4KiB", 2**10), ("4MiB", 2**20), ("4GiB", 2**30))
    ),
]
