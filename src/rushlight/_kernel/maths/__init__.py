"""Maths functions on float32 and float64 values with any number of lanes.

Every input has a defined result, which depends on neither the other lanes nor their number.
`docs/accuracy.md` has the measured errors.
"""

from .bessel import airy_ai, bessel_j, bessel_k, bessel_y, spherical_bessel_j0
from .exponential import cosh, exp, exp2, exp_nonpositive, expm1, sigmoid, sinh, tanh
from .higher_orders import bessel_i, polygamma, zeta
from .incomplete_gamma import igamma, igammac
from .logarithm import acosh, asinh, atanh, log, log1p, log2, log10
from .orthogonal import chebyshev, orthogonal_polynomial
from .power import pow
from .representation import fmod, frexp_exponent, frexp_mantissa, hypot, ldexp, nextafter
from .special import digamma, erf, erfc, erfcx, erfinv, i0, i0e, lgamma, log_ndtr, ndtri
from .trigonometric import acos, asin, atan, atan2, cos, sin, sinc, tan

__all__ = [
    "acos",
    "acosh",
    "airy_ai",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bessel_i",
    "bessel_j",
    "bessel_k",
    "bessel_y",
    "chebyshev",
    "cos",
    "cosh",
    "digamma",
    "erf",
    "erfc",
    "erfcx",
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
    "i0e",
    "igamma",
    "igammac",
    "ldexp",
    "lgamma",
    "log",
    "log1p",
    "log2",
    "log10",
    "log_ndtr",
    "ndtri",
    "nextafter",
    "orthogonal_polynomial",
    "polygamma",
    "pow",
    "sigmoid",
    "sin",
    "sinc",
    "sinh",
    "spherical_bessel_j0",
    "tan",
    "tanh",
    "zeta",
]
