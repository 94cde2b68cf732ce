"""Fits the polynomials of the rarer functions, and writes `_kernel/maths/special_coefficients.py`.

    python tools/fit_special.py

The method is that of `fit_coefficients.py`.
"""

from __future__ import annotations

from fractions import Fraction
from typing import Any

import mpmath as mp

from fit_coefficients import OUTPUT, Fit, Function, both, fitted_table, table

THIRD = mp.mpf(1) / 3
ORDERS = {"0": 0, "1": 1, "THIRD": THIRD}


def absolute(t: Any) -> int:
    """Weigh the errors of a function that has zeros."""
    return 1


def near(name: str, meaning: str, function: Function, weight: Function = absolute) -> Fit:
    """Describe a function of x up to 6 as P(x**2 - 18)."""
    return Fit(name, meaning, lambda t: function(mp.sqrt(t + 18)), -18, 18, {"float64": 14}, weight)


def hankel(order: Any, t: Any) -> Any:
    """Return P + iQ, which is what is left of J + iY without its decay and its turning."""
    x = 1 / mp.sqrt(t)
    phase = x - (2 * order + 1) * mp.pi / 4
    return mp.hankel1(order, x) * mp.expj(-phase) * mp.sqrt(mp.pi * x / 2)


def scaled_k(order: Any, t: Any) -> Any:
    x = 1 / (t + 0.15625) - 2
    return mp.besselk(order, x) * mp.exp(x) * mp.sqrt(x)


def tails(name: str, order: Any) -> list[Fit]:
    return [
        Fit(
            f"HANKEL_P_{name}",
            "J + iY = (P(1 / x**2) + i Q(1 / x**2) / x) exp(i phase) sqrt(2 / (pi x))",
            lambda t: hankel(order, t).real,
            0,
            1 / 36,
            {"float64": 16},
        ),
        Fit(
            f"HANKEL_Q_{name}",
            "The Q of the same",
            lambda t: hankel(order, t).imag / mp.sqrt(t),
            0,
            1 / 36,
            {"float64": 16},
            mp.sqrt,
        ),
        Fit(
            f"K_TAIL_{name}",
            "K(x) = exp(-x) P(1 / (x + 2) - 0.15625) / sqrt(x)",
            lambda t: scaled_k(order, t),
            -0.15625,
            1 / 3 - 0.15625,
            {"float64": 27},
        ),
    ]


def far_erfinv_ratio(t: Any) -> Any:
    w = mp.exp(t + 5)
    log_tail = -w - mp.log(1 + mp.sqrt(-mp.expm1(-w)))  # Of 1 - x.
    return mp.findroot(lambda y: mp.log(mp.erfc(y)) - log_tail, mp.sqrt(w)) / mp.sqrt(w)


def y_rest(order: int, x: Any) -> Any:
    return mp.bessely(order, x) - 2 / mp.pi * (mp.log(x) * mp.besselj(order, x) - order / x)


def k_rest(order: int, t: Any) -> Any:
    x = mp.sqrt(t)
    logarithmic = (-1) ** order * mp.log(x) * mp.besseli(order, x)
    return (mp.besselk(order, x) + logarithmic - order / x) / x**order


FITS = [
    near(
        "J0",
        "J0(x) = 1 + x**2 P(x**2 - 18)",
        lambda x: (mp.besselj(0, x) - 1) / x**2,
        lambda t: t + 19,
    ),
    near("J1", "J1(x) = x P(x**2 - 18)", lambda x: mp.besselj(1, x) / x),
    near("Y0", "Y0(x) = P(x**2 - 18) + 2 log(x) J0(x) / pi", lambda x: y_rest(0, x)),
    near(
        "Y1",
        "Y1(x) = x P(x**2 - 18) + 2 (log(x) J1(x) - 1 / x) / pi",
        lambda x: y_rest(1, x) / x,
    ),
    Fit("K0", "K0(x) = P(x**2) - log(x) I0(x)", lambda t: k_rest(0, t), 0, 1, {"float64": 9}),
    Fit(
        "K1",
        "K1(x) = x P(x**2) + log(x) I1(x) + 1 / x",
        lambda t: k_rest(1, t),
        0,
        1,
        {"float64": 8},
    ),
    *[fit for name, order in ORDERS.items() for fit in tails(name, order)],
    Fit("AIRY", "Ai(x) = P(x)", mp.airyai, -1.5, 1.5, {"float64": 23}),
    Fit(
        "AIRY_BELOW",
        "Ai(x) = P(x + 3)",
        lambda t: mp.airyai(t - 3),
        -1.5,
        1.5,
        {"float64": 24},
        absolute,
    ),
    Fit(
        "ERFINV_FAR",
        "erfinv(x) = sqrt(w) P(log(w) - 5), where w = -log(1 - x**2)",
        far_erfinv_ratio,
        -1.6,
        1.62,
        both(9, 19),
    ),
]


def temme_series(count: int) -> list[float]:
    """Return the Taylor series of t / m, where t**2 / 2 = m - log(1 + m), from m m' = t (1 + m)."""
    m = [Fraction(0), Fraction(1)]
    for n in range(2, count + 1):
        known = sum([k * m[k] * m[n + 1 - k] for k in range(2, n)], Fraction())
        m.append((m[n - 1] - known) / (n + 1))
    inverse = [Fraction(1)]
    for n in range(1, count):
        inverse.append(-sum([m[k + 1] * inverse[n - k] for k in range(1, n + 1)], Fraction()))
    return [float(each) for each in inverse]


def main() -> None:
    sections = [
        '"""Polynomials P from the lowest power up. Written by tools/fit_special.py."""',
        "from ..._core.dtypes import float32, float64",
        "# fmt: off",
        table("TEMME", "t / m, where t**2 / 2 = m - log(1 + m)", {"float64": temme_series(30)}),
        *map(fitted_table, FITS),
    ]
    OUTPUT.with_name("special_coefficients.py").write_text("\n\n".join(sections) + "\n")


if __name__ == "__main__":
    main()
