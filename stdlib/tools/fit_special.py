"""Derives the polynomials behind <special>: python3 stdlib/tools/fit_special.py > stdlib/special/fits.kg

Each is a truncated Chebyshev series, which is within a small factor of the best polynomial of its degree. It is
written in powers of the distance from the middle of its interval, where Horner's rule loses least.
"""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mpmath as mp
import numpy as np

Real = Any  # mpmath has no type annotations
NODES = 64
BESSEL_SPLIT = 6  # special.kg changes from the near form to the far one at the same places
SINE_INTEGRAL_SPLIT = 8


@dataclass(frozen=True)
class Fit:
    """`function` on [0, end]. An error of 1 in it makes one of at most `weight` in the result, relative to its peak."""

    name: str
    meaning: str
    function: Callable[[Real], Real]
    end: float
    weight: float


def hankel(order: int, x: Real) -> Real:
    """(P + iQ) / sqrt(pi), where J = sqrt(2 / (pi x)) (P cos(w) - Q sin(w)) and w = x - (2 order + 1) pi / 4."""
    return mp.hankel1(order, x) * mp.sqrt(x / 2) * mp.expj((2 * order + 1) * mp.pi / 4 - x)


def auxiliary(x: Real) -> Real:
    """g + if, where Si = pi / 2 - f cos(x) - g sin(x)."""
    return mp.mpc(-mp.ci(x), mp.pi / 2 - mp.si(x)) * mp.expj(-x)


def j0_without_zeros(x: Real) -> Real:
    """What is left has one sign, so its terms do not cancel."""
    return mp.besselj(0, x) / ((x**2 - mp.besseljzero(0, 1) ** 2) * (x**2 - mp.besseljzero(0, 2) ** 2))


def near(name: str, meaning: str, function: Callable[[Real], Real], split: int, weight: float) -> Fit:
    return Fit(name, f"{meaning}, of z = x^2 for x <= {split}", lambda z: function(mp.sqrt(z)), split**2, weight)


def far(name: str, meaning: str, function: Callable[[Real], Real], split: int, weight: float) -> Fit:
    return Fit(name, f"{meaning}, of z = 1 / x^2 for x >= {split}", lambda z: function(z**-0.5), split**-2, weight)


FITS = [
    near("j0_near", "J0(x) / ((z - z1) (z - z2))", j0_without_zeros, BESSEL_SPLIT, 176),
    far("j0_p", "P0(x) / sqrt(pi)", lambda x: hankel(0, x).real, BESSEL_SPLIT, 0.6),
    far("j0_q", "x Q0(x) / sqrt(pi)", lambda x: x * hankel(0, x).imag, BESSEL_SPLIT, 0.1),
    near("j1_near", "J1(x) / x", lambda x: mp.besselj(1, x) / x, BESSEL_SPLIT, 10),
    far("j1_p", "P1(x) / sqrt(pi)", lambda x: hankel(1, x).real, BESSEL_SPLIT, 1),
    far("j1_q", "x Q1(x) / sqrt(pi)", lambda x: x * hankel(1, x).imag, BESSEL_SPLIT, 0.17),
    near("si_near", "Si(x) / x", lambda x: mp.si(x) / x, SINE_INTEGRAL_SPLIT, 4.3),
    far("si_f", "x f(x)", lambda x: x * auxiliary(x).imag, SINE_INTEGRAL_SPLIT, 0.07),
    far("si_g", "x^2 g(x)", lambda x: x * x * auxiliary(x).real, SINE_INTEGRAL_SPLIT, 0.009),
]


def chebyshev_series(fit: Fit) -> list[Real]:
    angles = [mp.pi * (k + 0.5) / NODES for k in range(NODES)]
    samples = [(angle, fit.function((mp.cos(angle) + 1) * fit.end / 2)) for angle in angles]
    return [sum(y * mp.cos(j * angle) for angle, y in samples) * (2 if j else 1) / NODES for j in range(NODES)]


def powers(series: list[Real], tolerance: float, half_width: float) -> list[Real]:
    """The fewest terms that meet the tolerance, as coefficients of the distance from the middle."""
    count = next(n for n in range(2, NODES) if sum(abs(term) for term in series[n:]) < tolerance)
    scaled = np.polynomial.chebyshev.cheb2poly(np.array(series[:count], dtype=object))
    return [term / mp.mpf(half_width) ** k for k, term in enumerate(scaled)]


def horner(fit: Fit, series: list[Real], dtype: type[np.floating[Any]]) -> str:
    terms = powers(series, float(np.finfo(dtype).eps) / 2 / fit.weight, fit.end / 2)
    literals = [np.format_float_scientific(dtype(float(term)), trim="0", exp_digits=1) for term in terms]
    nested = "".join(f"{literal}~+~t~*~( " for literal in literals[:-2]) + f"{literals[-2]}~+~t~*~{literals[-1]}"
    statement = f"return {nested}{')' * (len(literals) - 2)};"
    lines = textwrap.fill(statement, 120, initial_indent=" " * 8, subsequent_indent=" " * 12, break_on_hyphens=False)
    return lines.replace("( ", "(").replace("~", " ")


def main() -> None:
    mp.mp.dps = 50
    print("// The polynomials behind <special>. Written by stdlib/tools/fit_special.py.")
    for fit in FITS:
        series = chebyshev_series(fit)
        print(f"\n// {fit.meaning}.\nauto special_{fit.name}(auto z) {{\n    auto t = z - {fit.end / 2};")
        print(f"    if (sizeof(t) == 8)\n{horner(fit, series, np.float64)}")
        print(f"    else\n{horner(fit, series, np.float32)}\n}}")


if __name__ == "__main__":
    main()
