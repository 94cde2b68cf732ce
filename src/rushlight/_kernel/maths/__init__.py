"""Maths functions on float32 and float64 values with any number of lanes.

Every input has a defined result, which depends on neither the other lanes nor their number.
`docs/accuracy.md` has the measured errors.
"""

from .exponential import cosh, exp, exp2, exp_nonpositive, expm1, sigmoid, sinh, tanh
from .higher_orders import bessel_i, polygamma
from .logarithm import acosh, asinh, atanh, log, log1p, log2, log10
from .power import pow
from .representation import fmod, frexp_exponent, frexp_mantissa, hypot, ldexp, nextafter
from .special import digamma, erf, erfc, erfinv, i0, lgamma
from .trigonometric import acos, asin, atan, atan2, cos, sin, sinc, tan

__all__ = [
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bessel_i",
    "cos",
    "cosh",
    "digamma",
    "erf",
    "erfc",
    "erfinv",
    "exp",
    "exp2",
    "exp_nonpositive",
    "expm1",
    "fmod",
    "frexp_exponent",
    "frexp_mantissa",
    "hypot",
    "i0",
    "ldexp",
    "lgamma",
    "log",
    "log1p",
    "log2",
    "log10",
    "nextafter",
    "polygamma",
    "pow",
    "sigmoid",
    "sin",
    "sinc",
    "sinh",
    "tan",
    "tanh",
]
