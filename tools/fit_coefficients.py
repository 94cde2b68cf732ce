"""Fits the polynomials of the maths library, and writes `_kernel/maths/coefficients.py`.

    python tools/fit_coefficients.py

Each fit minimises the largest weighted error on a grid. Coefficients are rounded one at a time,
lowest first, and the rest refitted, so that later ones make up for the rounding of earlier ones.
"""

from __future__ import annotations

import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import mpmath as mp
import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.optimize import linprog

OUTPUT = Path(__file__).parent.parent / "src/rushlight/_kernel/maths/coefficients.py"
PRECISION = {"float32": 24, "float64": 53}
GRID_POINTS = 400
mp.mp.prec = 200

Function = Callable[[Any], Any]


class Fit(NamedTuple):
    """A polynomial P(t) that is to approach `exact` from `low` to `high`."""

    name: str
    meaning: str
    exact: Function
    low: float
    high: float
    terms: dict[str, int]
    # How much an error in P changes the final result, relatively. By default P is a factor of it.
    weight: Function | None = None


def both(single: int, double: int) -> dict[str, int]:
    return {"float32": single, "float64": double}


def odd_series(name: str, function: Function, high: float, terms: dict[str, int]) -> Fit:
    """Describe `function(x) = x + x**3 * P(x**2)` for x up to `high`."""
    return Fit(
        name.upper(),
        f"{name}(x) = x + x**3 P(x**2)",
        lambda t: (function(mp.sqrt(t)) / mp.sqrt(t) - 1) / t,
        0,
        high**2,
        terms,
        lambda t: t * mp.sqrt(t) / function(mp.sqrt(t)),
    )


def log_ratio(t: Any) -> Any:
    """Return log((1 + s) / (1 - s)) / s, where t is the square of s."""
    return 2 * mp.atanh(mp.sqrt(t)) / mp.sqrt(t)


def erf_stretch(t: Any) -> Any:
    """Return q / x, where erf(x) = q / sqrt(q**2 + c), t is x**2, and c is pi / 4 in float32."""
    erf = mp.erf(mp.sqrt(t))
    return erf * mp.sqrt(float(np.float32(np.pi / 4)) / (1 - erf**2) / t)


def scaled_erfc(t: Any) -> Any:
    x = 3 * (1 + t) / (1 - t)
    return (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x)


def erfinv_ratio(w: Any) -> Any:
    x = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(x) / x


def stirling_rest(t: Any) -> Any:
    x = 1 / mp.sqrt(t)
    return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)


HALF_LOG_2 = 0.3467  # Each range leaves room for the rounding errors of its argument's reduction.
LOG_RANGE = 0.1716**2
DIGAMMA_ROOT = mp.findroot(mp.digamma, 1.46)

FITS = [
    Fit(
        "EXP",
        "exp(x) = 1 + x P(x)",
        lambda t: mp.expm1(t) / t,
        -HALF_LOG_2,
        HALF_LOG_2,
        both(5, 11),
        lambda t: t / mp.exp(t),
    ),
    Fit(
        "EXP2",
        "2**x = 1 + x P(x)",
        lambda t: (2**t - 1) / t,
        -0.5,
        0.5,
        both(6, 11),
        lambda t: t / 2**t,
    ),
    Fit(
        "EXPM1",
        "expm1(x) = x + x**2 P(x)",
        lambda t: (mp.expm1(t) - t) / t**2,
        -HALF_LOG_2,
        HALF_LOG_2,
        both(5, 11),
        lambda t: t**2 / mp.expm1(t),
    ),
    Fit(
        "LOG",
        "log((1 + s) / (1 - s)) = 2 s + s**3 P(s**2)",
        lambda t: (log_ratio(t) - 2) / t,
        0,
        LOG_RANGE,
        both(3, 7),
        lambda t: t / 2,
    ),
    Fit(
        "POW_LOG2",
        "log2((1 + s) / (1 - s)) = s P(s**2), as closely as float32 pow needs",
        lambda t: log_ratio(t) / mp.ln2,
        0,
        LOG_RANGE,
        {"float64": 5},
    ),
    Fit(
        "POW_EXP2",
        "2**x = 1 + x P(x), as closely as float32 pow needs",
        lambda t: (2**t - 1) / t,
        -0.5,
        0.5,
        {"float64": 6},
        lambda t: t / 2**t,
    ),
    Fit(
        "POW_LOG",
        "log((1 + s) / (1 - s)) = 2 s + 2 s**3 / 3 + s**5 P(s**2)",
        lambda t: (log_ratio(t) - 2 - 2 * t / 3) / t**2,
        0,
        LOG_RANGE,
        {"float64": 8},
        lambda t: t**2 / 2,
    ),
    odd_series("tanh", mp.tanh, HALF_LOG_2 / 2, both(2, 6)),
    odd_series("sinh", mp.sinh, 1, both(3, 7)),
    odd_series("sin", mp.sin, 1.59, both(4, 8)),
    odd_series("tan", mp.tan, 0.805, both(6, 14)),
    odd_series("asin", mp.asin, 0.5, both(5, 12)),
    odd_series("atan", mp.atan, 1, both(8, 20)),
    Fit(
        "ERF",
        "erf(x) = q / sqrt(q**2 + pi / 4), where q = x + x**3 P(x**2)",
        lambda t: (erf_stretch(t) - 1) / t,
        0,
        16,
        {"float32": 8},
        lambda t: t / erf_stretch(t) * (1 - mp.erf(mp.sqrt(t)) ** 2),
    ),
    Fit(
        "ERF_NEAR_ZERO",
        "erf(x) = x + x P(x**2)",
        lambda t: mp.erf(mp.sqrt(t)) / mp.sqrt(t) - 1,
        0,
        1,
        {"float64": 12},
        lambda t: mp.sqrt(t) / mp.erf(mp.sqrt(t)),
    ),
    Fit(
        "ERF_TAIL",
        "erf(x) = 1 - exp(-x**2) P(x - 2)",
        lambda t: mp.erfc(t + 2) * mp.exp((t + 2) ** 2),
        -1,
        4,
        {"float64": 20},
        lambda t: mp.exp(-((t + 2) ** 2)) / mp.erf(t + 2),
    ),
    Fit(
        "ERFC",
        "erfc(x) = exp(-x**2) P((x - 3) / (x + 3)) / (1 + 2 x)",
        scaled_erfc,
        -1,
        0.81,
        both(12, 24),
    ),
    Fit(
        "ERFINV",
        "erfinv(x) = x P(w - 2.5), where w = -log(1 - x**2)",
        lambda t: erfinv_ratio(t + 2.5),
        -2.5,
        2.5,
        both(10, 22),
    ),
    Fit(
        "ERFINV_TAIL",
        "erfinv(x) = x sqrt(w) P(1 / sqrt(w) - 0.3125)",
        lambda t: erfinv_ratio((t + 0.3125) ** -2) * (t + 0.3125),
        -0.147,
        0.135,
        both(11, 30),
    ),
    Fit(
        "LGAMMA",
        "lgamma(x) = (x - 1) (x - 2) P(x - 2)",
        lambda t: mp.loggamma(t + 2) / (t * (t + 1)),
        -1,
        1,
        {"float64": 28},
    ),
    Fit(
        "LGAMMA_TAIL",
        "lgamma(x) = (x - 1 / 2) log(x) - x + log(2 pi) / 2 + P(1 / x**2) / x",
        stirling_rest,
        0,
        1 / 64,
        {"float64": 6},
        lambda t: mp.sqrt(t) / 8,
    ),
    Fit(
        "DIGAMMA",
        "digamma(x) = (x - root) P(x - 2) / x",
        lambda t: mp.digamma(t + 2) * (t + 2) / (t + 2 - DIGAMMA_ROOT),
        -1,
        1,
        {"float64": 22},
    ),
    Fit(
        "DIGAMMA_TAIL",
        "digamma(x) = log(x) - 1 / (2 x) - P(1 / x**2) / x**2",
        lambda t: (-mp.log(t) / 2 - mp.sqrt(t) / 2 - mp.digamma(1 / mp.sqrt(t))) / t,
        0,
        1 / 64,
        {"float64": 6},
        lambda t: t / 2,
    ),
    Fit(
        "I0",
        "i0(x) = 1 + x**2 P(x**2)",
        lambda t: (mp.besseli(0, mp.sqrt(t)) - 1) / t,
        0,
        64,
        both(9, 14),
        lambda t: t / mp.besseli(0, mp.sqrt(t)),
    ),
    Fit(
        "I0_TAIL",
        "i0(x) = exp(x) P(1 / x) / sqrt(x)",
        lambda t: mp.besseli(0, 1 / t) / mp.exp(1 / t) / mp.sqrt(t),
        0,
        1 / 8,
        both(6, 23),
    ),
]


def minimax(basis: Any, residual: Any) -> Any:
    """Return the combination of the columns of `basis` whose largest error is least."""
    orthogonal, triangle = np.linalg.qr(basis)
    rows, columns = orthogonal.shape
    scale, bound = np.abs(residual).max(), -np.ones((rows, 1))
    solution = linprog(
        c=[0] * columns + [1],
        A_ub=np.block([[orthogonal, bound], [-orthogonal, bound]]),
        b_ub=np.concatenate([residual, -residual]) / scale,
        bounds=(None, None),
    )
    return np.linalg.solve(triangle, solution.x[:-1] * scale)


def solve(fit: Fit, dtype: str) -> tuple[list[float], float]:
    """Return the coefficients, lowest first, and the error in units of `2**-precision`."""
    angles = np.pi * (np.arange(GRID_POINTS) + 0.5) / GRID_POINTS
    grid = (fit.low + fit.high) / 2 + (fit.high - fit.low) / 2 * np.cos(angles)
    points = [mp.mpf(t) for t in grid]
    exact = [fit.exact(t) for t in points]
    weights = np.array([fit.weight(t) for t in points] if fit.weight else exact, float)
    weights = np.abs(weights if fit.weight else 1 / weights)
    terms = fit.terms[dtype]
    coefficients = [mp.mpf(0)] * terms
    chebyshev = [Chebyshev.basis(n, (fit.low, fit.high)) for n in range(terms)]
    monomials = [each.convert(kind=Polynomial).coef for each in chebyshev]

    def residual() -> Any:
        errors = [y - mp.polyval(coefficients[::-1], t) for t, y in zip(points, exact, strict=True)]
        return np.array(errors, float) * weights

    def refine(fixed: int) -> None:
        """Correct the free coefficients. The residual is small, so float64 will do to fit it."""
        basis = [weights * grid**fixed * each(grid) for each in chebyshev[: terms - fixed]]
        amounts = minimax(np.transpose(basis), residual())
        for amount, monomial in zip(amounts, monomials, strict=False):
            for power, factor in enumerate(monomial, fixed):
                coefficients[power] += mp.mpf(amount) * factor

    for _ in range(3):
        refine(0)
    for fixed in range(terms):
        refine(fixed)
        coefficients[fixed] = mp.mpf(float(np.dtype(dtype).type(coefficients[fixed])))
    return [float(each) for each in coefficients], np.abs(residual()).max() * 2 ** PRECISION[dtype]


def pieces(number: Any, *widths: int) -> list[float]:
    """Return positive floats with so many bits each, whose sum approaches `number`."""
    result = []
    for width in widths:
        mantissa, exponent = mp.frexp(number)
        result.append(float(mp.ldexp(mp.floor(mp.ldexp(mantissa, width)), exponent - width)))
        number -= result[-1]
    return result


def table(name: str, meaning: str, rows: dict[str, list[float]]) -> str:
    lines = [f"# {meaning}", f"{name} = {{"]
    for dtype, numbers in rows.items():
        lines += [f"    {dtype}: (", wrapped(map(repr, numbers), 8), "    ),"]
    return "\n".join([*lines, "}"])


def fitted_table(fit: Fit) -> str:
    rows = {}
    for dtype in fit.terms:
        rows[dtype], error = solve(fit, dtype)
        print(f"{fit.name:14} {dtype} {len(rows[dtype]):3} terms, error {error:.3g}")
    return table(fit.name, fit.meaning, rows)


def wrapped(words: Any, indent: int) -> str:
    margin = " " * indent
    return textwrap.fill(
        ", ".join(words) + ",", 100, initial_indent=margin, subsequent_indent=margin
    )


def constants() -> list[str]:
    def in_two(name: str, meaning: str, number: Any) -> str:
        rows = {"float32": pieces(number, 15, 24), "float64": pieces(number, 41, 53)}
        return table(name, f"{meaning}. The first piece times any exponent is exact.", rows)

    with mp.workprec(1400):
        words = [f"0x{int(mp.ldexp(1 / mp.pi, 48 * n)) % 2**48:012X}" for n in range(1, 25)]
    return [
        in_two("LOG_2", "log(2)", +mp.ln2),
        in_two("LOG10_2", "log10(2)", mp.log10(2)),
        table(
            "PI",
            "Pi, in pieces of full precision.",
            {dtype: pieces(+mp.pi, bits, bits, bits) for dtype, bits in PRECISION.items()},
        ),
        table(
            "PI_SHORT",
            "Pi, in pieces whose products with a 21-bit number are exact, and the rest.",
            {"float64": pieces(+mp.pi, 32, 32, 32, 53)},
        ),
        table("DIGAMMA_ROOT", "Where digamma is zero.", {"float64": pieces(DIGAMMA_ROOT, 53, 53)}),
        f"# The binary fraction 1 / pi, 48 bits at a time.\nINVERSE_PI = (\n{wrapped(words, 4)}\n)",
    ]


def main() -> None:
    sections = [
        '"""Constants, and polynomials P from the lowest power up. '
        'Written by tools/fit_coefficients.py."""',
        "from ..._core.dtypes import float32, float64",
        "# fmt: off",
        *constants(),
        *map(fitted_table, FITS),
    ]
    OUTPUT.write_text("\n\n".join(sections) + "\n")


if __name__ == "__main__":
    main()
