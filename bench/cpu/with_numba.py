"""The workloads in Numba, which has no float16. It may reorder sums and fuse, as kgenc may."""

import math
from typing import Any

import numba
import numpy as np
from numba import get_num_threads, prange

FLAGS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
kernel: Any = numba.njit(parallel=True, **FLAGS)
function: Any = numba.njit(inline="always", **FLAGS)


@kernel
def saxpy_f32(x: Any, y: Any, z: Any) -> None:
    for i in prange(len(x)):
        z[i] = np.float32(2.5) * x[i] + y[i]


@kernel
def requant_add_i8(a: Any, b: Any, c: Any) -> None:
    for i in prange(len(a)):
        c[i] = min(max(np.int32(a[i] * 77 + b[i] * 51 + 64) >> 7, -128), 127)


@kernel
def transpose_f32(a: Any, b: Any) -> None:
    for j in prange(a.shape[1]):
        for i in range(a.shape[0]):
            b[j, i] = a[i, j]


transpose_u8 = transpose_f32


@kernel
def sum_all_f32(x: Any, total: Any) -> None:
    result = np.float32(0)
    for i in prange(len(x)):
        result += x[i]
    total[()] = result


@kernel
def sum_short_rows(x: Any, total: Any) -> None:
    for r in prange(len(x)):
        result = np.float32(0)
        for i in range(x.shape[1]):
            result += x[r, i]
        total[r] = result


@kernel
def sum_narrow_cols(x: Any, total: Any) -> None:
    parts = get_num_threads()
    totals = np.zeros((parts, x.shape[1] + 32), np.float32)
    for part in prange(parts):
        for r in range(len(x) * part // parts, len(x) * (part + 1) // parts):
            for i in range(x.shape[1]):
                totals[part, i] += x[r, i]
    total[:] = totals.sum(0)[: len(total)]


@kernel
def masked_sum_c64(x: Any, mask: Any, total: Any) -> None:
    parts, rows = get_num_threads(), x.reshape(len(x), -1)
    totals = np.zeros((parts, rows.shape[1]), np.float32)
    for part in prange(parts):
        for r in range(len(x) * part // parts, len(x) * (part + 1) // parts):
            for i in range(rows.shape[1]):
                totals[part, i] += rows[r, i] * mask[r]
    total[:] = totals.sum(0).reshape(-1, 2)


@kernel
def softmax_f32(x: Any, y: Any) -> None:
    for r in prange(len(x)):
        top, total = x[r, 0], np.float32(0)
        for i in range(x.shape[1]):
            top = max(top, x[r, i])
        for i in range(x.shape[1]):
            y[r, i] = math.exp(x[r, i] - top)
            total += y[r, i]
        for i in range(x.shape[1]):
            y[r, i] /= total


@kernel
def blur3_f32(src: Any, dst: Any) -> None:
    for y in prange(len(dst)):
        for x in range(dst.shape[1]):
            total = np.float32(0)
            for i in range(3):
                for j in range(3):
                    total += src[y + i, x + j]
            dst[y, x] = total * np.float32(1 / 9)


@kernel
def blur5_u8(src: Any, dst: Any) -> None:
    for y in prange(len(dst)):
        for x in range(dst.shape[1]):
            total = 0
            for i in range(5):
                for j in range(5):
                    total += src[y + i, x + j]
            dst[y, x] = np.uint16(total) // np.uint16(25)


@function
def middle(a: Any, b: Any, c: Any) -> Any:
    return max(min(a, b), min(max(a, b), c))


@function
def in_order(row: Any, x: Any) -> Any:
    a, b, c = row[x], row[x + 1], row[x + 2]
    return min(a, b, c), middle(a, b, c), max(a, b, c)


@kernel
def median3_u8(src: Any, dst: Any) -> None:
    for y in prange(len(dst)):
        above, row, below = src[y], src[y + 1], src[y + 2]
        for x in range(dst.shape[1]):
            a, b, c = in_order(above, x), in_order(row, x), in_order(below, x)
            dst[y, x] = middle(max(a[0], b[0], c[0]), middle(a[1], b[1], c[1]), min(a[2], b[2], c[2]))


@function
def lives(rows: Any, left: Any, x: Any, right: Any) -> Any:
    a, b, c = rows
    return np.uint16(a[left] + a[x] + a[right] + b[left] + b[right] + c[left] + c[x] + c[right] | b[x]) == 3


@kernel
def life_wrap_u8(cells: Any, following: Any) -> None:
    h, w = cells.shape
    for y in prange(h):
        rows = cells[(y + h - 1) % h], cells[y], cells[(y + 1) % h]
        following[y, 0], following[y, w - 1] = lives(rows, w - 1, 0, 1), lives(rows, w - 2, w - 1, 0)
        for x in range(w - 2):
            following[y, x + 1] = lives(rows, x, x + 1, x + 2)


@kernel
def laplace3d_f32(u: Any, v: Any) -> None:
    for z in prange(len(v)):
        for y in range(v.shape[1]):
            for x in range(v.shape[2]):
                outer = u[z, y + 1, x + 1] + u[z + 2, y + 1, x + 1] + u[z + 1, y, x + 1] + u[z + 1, y + 2, x + 1]
                v[z, y, x] = (
                    outer + u[z + 1, y + 1, x] + u[z + 1, y + 1, x + 2] - np.float32(6) * u[z + 1, y + 1, x + 1]
                )


@kernel
def histogram_u8(x: Any, bins: Any) -> None:
    parts = get_num_threads()
    counts = np.zeros((parts, 256), np.uint32)
    for part in prange(parts):
        for value in x[len(x) * part // parts : len(x) * (part + 1) // parts]:
            counts[part, value] += 1
    bins[:] = counts.sum(0)


@kernel
def matvec3_aos_f32(m: Any, v: Any, y: Any) -> None:
    for k in prange(len(m)):
        for i in range(3):
            y[k, i] = m[k, i, 0] * v[k, 0] + m[k, i, 1] * v[k, 1] + m[k, i, 2] * v[k, 2]


@kernel
def euler_flux_f64(u: Any, s: Any, f: Any) -> None:
    for k in prange(u.shape[1]):
        m, energy = (u[1, k], u[2, k], u[3, k]), u[4, k]
        v = m[0] / u[0, k], m[1] / u[0, k], m[2] / u[0, k]
        p = 0.4 * (energy - 0.5 * (m[0] * v[0] + m[1] * v[1] + m[2] * v[2]))
        for i in range(3):
            a, b, c = s[i, 0, k], s[i, 1, k], s[i, 2, k]
            mass = a * m[0] + b * m[1] + c * m[2]
            f[i, 0, k] = mass
            f[i, 1, k], f[i, 2, k], f[i, 3, k] = mass * v[0] + a * p, mass * v[1] + b * p, mass * v[2] + c * p
            f[i, 4, k] = (energy + p) * (a * v[0] + b * v[1] + c * v[2])


@kernel
def sphere_iq_f64(q: Any, radius: Any, weight: Any, intensity: Any) -> None:
    for i in prange(len(q)):
        total = 0.0
        for k in range(len(radius)):
            x = q[i] * radius[k]
            total += weight[k] * (3 * (math.sin(x) - x * math.cos(x)) / (x * x * x)) ** 2
        intensity[i] = total
