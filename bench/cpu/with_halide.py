"""The workloads in Halide, for fixed shapes. Its indices run from the innermost to the outermost."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import halide as hl

x, y, z, n, xi, yi = (hl.Var(name) for name in ("x", "y", "z", "n", "xi", "yi"))
TYPES = {"f16": hl.Float(16), "f32": hl.Float(32), "f64": hl.Float(64), "u8": hl.UInt(8), "i8": hl.Int(8)}
TYPES |= {"u16": hl.UInt(16), "i16": hl.Int(16), "i32": hl.Int(32)}
f16, f32, f64, u8, i8, u16, i16, i32 = (functools.partial(hl.cast, kind) for kind in TYPES.values())


def func(indices: Any, value: Any) -> Any:
    result = hl.Func()
    result[indices] = value
    return result


def over(buffer: Any, dimension: int) -> Any:
    return hl.RDom([(0, buffer.dim(dimension).extent())]).x


def total(indices: Any, term: Any) -> Any:
    result = func(indices, hl.cast((term + 0).type(), 0))
    result[indices] += term
    return result


def saxpy_f32(a: Any, b: Any) -> Any:
    return func(x, f32(2.5) * a[x] + b[x])


def requant_add_i8(a: Any, b: Any) -> Any:
    return func(x, i8(hl.clamp((i16(a[x]) * 77 + i16(b[x]) * 51 + 64) >> 7, -128, 127)))


def bias_silu_f16(a: Any, b: Any) -> Any:
    value = f32(a[x, y]) + f32(b[x])
    return func((x, y), f16(value / (1 + hl.exp(-value))))


def hwc_u8_to_chw_f16(a: Any, scale: Any) -> Any:
    return func((x, y, z, n), f16(f32(a[z, x, y, n]) * scale[z] - 1))


def transpose_f32(a: Any, by_hand: bool = False) -> Any:
    source = func((x, y), a[x, y])
    result = func((x, y), source[y, x])
    if by_hand:
        xo, yo = hl.Var(), hl.Var()
        result.tile(x, y, xo, yo, x, y, 64, 64).tile(x, y, xi, yi, 8, 8).vectorize(xi).unroll(yi).parallel(yo)
        turned = source.in_(result).reorder_storage(y, x).compute_at(result, x).vectorize(x).unroll(y)
        source.compute_at(turned, y).vectorize(x)
    return result


transpose_u8 = transpose_f32


def sum_all_f32(a: Any) -> Any:
    """In rows, since the autoscheduler does not factor a reduction."""
    width = 4096
    rows = hl.RDom([(0, a.dim(0).extent() // width)]).x
    return func(x, total((), total(x, a[x + rows * width])[hl.RDom([(0, width)]).x])[()])


def sum_short_rows(a: Any) -> Any:
    return func(y, total(y, a[over(a, 0), y])[y])


def sum_narrow_cols(a: Any) -> Any:
    return func(x, total(x, a[x, over(a, 1)])[x])


def masked_sum_c64(a: Any, mask: Any) -> Any:
    r = over(a, 2)
    return func((x, y), total((x, y), a[x, y, r] * mask[r])[x, y])


def argmax_rows_f16(a: Any) -> Any:
    return func(y, hl.argmax(f32(a[over(a, 0), y]))[0])


def softmax_f32(a: Any, by_hand: bool = False) -> Any:
    r = over(a, 0)
    top = func(y, hl.Float(32).min())
    top[y] = hl.max(top[y], a[r, y])
    powers = func((x, y), hl.exp(a[x, y] - top[y]))
    sums = total(y, powers[r, y])
    result = func((x, y), powers[x, y] / sums[y])
    if by_hand:
        result.vectorize(x, 16).parallel(y, 16)
        powers.compute_at(result, y).vectorize(x, 16)
        for reduction in (top, sums):
            outer, inner = hl.RVar("outer"), hl.RVar("inner")
            lanes = reduction.compute_at(result, y).update().split(r, outer, inner, 32).rfactor(inner, xi)
            lanes.compute_at(result, y).vectorize(xi).update().vectorize(xi)
    return result


def layernorm_f16(a: Any, gain: Any) -> Any:
    r, width = over(a, 0), a.dim(0).extent()
    mean = func(y, total(y, f32(a[r, y]))[y] / width)
    centred = func((x, y), f32(a[x, y]) - mean[y])
    scale = func(y, 1 / hl.sqrt(total(y, centred[r, y] * centred[r, y])[y] / width + hl.f32(1e-5)))
    return func((x, y), f16(centred[x, y] * scale[y] * f32(gain[x])))


def blur3_f32(a: Any, by_hand: bool = False) -> Any:
    rows = func((x, y), a[x, y] + a[x + 1, y] + a[x + 2, y])
    result = func((x, y), (rows[x, y] + rows[x, y + 1] + rows[x, y + 2]) * hl.f32(1 / 9))
    if by_hand:
        result.split(y, y, yi, 64).parallel(y).vectorize(x, 16)
        rows.store_at(result, y).compute_at(result, x).vectorize(x, 16)
    return result


def blur5_u8(a: Any) -> Any:
    rows = func((x, y), sum(u16(a[x + j, y]) for j in range(5)))
    return func((x, y), u8(sum(rows[x, y + i] for i in range(5)) / 25))


def middle(a: Any, b: Any, c: Any) -> Any:
    return hl.max(hl.min(a, b), hl.min(hl.max(a, b), c))


def median3_u8(a: Any) -> Any:
    def column(across: Any, down: Any) -> Any:
        rows = func((x, y), across(a[x, y], a[x + 1, y], a[x + 2, y]))
        return down(rows[x, y], rows[x, y + 1], rows[x, y + 2])

    return func((x, y), middle(column(hl.min, hl.max), column(middle, middle), column(hl.max, hl.min)))


def life_wrap_u8(a: Any) -> Any:
    cells = hl.BoundaryConditions.repeat_image(a)
    around = sum(u16(cells[x + j, y + i]) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j)
    return func((x, y), u8((around | cells[x, y]) == 3))


def laplace3d_f32(a: Any) -> Any:
    outer = a[x + 1, y + 1, z] + a[x + 1, y + 1, z + 2] + a[x + 1, y, z + 1] + a[x + 1, y + 2, z + 1]
    return func((x, y, z), outer + a[x, y + 1, z + 1] + a[x + 2, y + 1, z + 1] - 6 * a[x + 1, y + 1, z + 1])


def depthwise3_f16(a: Any, weights: Any) -> Any:
    terms = (f32(a[x + j, y + i, z, n]) * f32(weights[j, i, z]) for i in range(3) for j in range(3))
    return func((x, y, z, n), f16(sum(terms)))


def histogram_u8(a: Any) -> Any:
    parts = 16
    length = a.dim(0).extent() // parts
    counts = func((x, y), i32(0))
    counts[i32(a[hl.RDom([(0, length)]).x + y * length]), y] += i32(1)
    return func(x, total(x, counts[x, hl.RDom([(0, parts)]).x])[x])


def matvec3_aos_f32(m: Any, v: Any) -> Any:
    return func((x, y), sum(m[j, x, y] * v[j, y] for j in range(3)))


def euler_flux_f64(u: Any, s: Any) -> Any:
    v = func((x, y), u[x, y + 1] / u[x, 0])
    p = func(x, f64(2) / 5 * (u[x, 4] - sum(u[x, i + 1] * v[x, i] for i in range(3)) / 2))
    mass = func((x, z), sum(s[x, k, z] * u[x, k + 1] for k in range(3)))
    momenta = [mass[x, z] * v[x, j] + s[x, j, z] * p[x] for j in range(3)]
    energy = (u[x, 4] + p[x]) * sum(s[x, k, z] * v[x, k] for k in range(3))
    return func((x, y, z), hl.mux(y, [mass[x, z], *momenta, energy]))


def sphere_iq_f64(q: Any, radius: Any, weight: Any) -> Any:
    r = over(radius, 0)
    angle = q[x] * radius[r]
    amplitude = 3 * (hl.sin(angle) - angle * hl.cos(angle)) / (angle * angle * angle)
    return func(x, total(x, weight[r] * amplitude * amplitude)[x])


BY_HAND = ("blur3_f32", "softmax_f32", "transpose_f32", "transpose_u8")


@functools.cache
def load_autoscheduler() -> None:
    hl.load_plugin(str(next(Path(hl.__file__).parent.glob("lib*/libautoschedule_adams2019.so"))))


def prepare(name: str, inputs: list[Any], output: Any, threads: int, by_hand: bool) -> Callable[[], Any]:
    buffers, result = [hl.Buffer(array) for array in inputs], hl.Buffer(output.reshape(output.shape or 1))
    last = globals()[name](*buffers, by_hand=True) if by_hand else globals()[name](*buffers)
    extents = [result.dim(k).extent() for k in range(result.dimensions())]
    for index, extent in zip(last.args(), extents, strict=True):
        last.bound(index, 0, extent).set_estimate(index, 0, extent)
    pipeline, target = hl.Pipeline(last), hl.get_host_target()
    if not by_hand:
        load_autoscheduler()
        pipeline.apply_autoscheduler(target, hl.AutoschedulerParams("Adams2019", {"parallelism": str(threads)}))
    return functools.partial(pipeline.compile_to_callable([], target), result)
