from opinfo.accuracy import is_only_rounding, is_only_rounding_of_integers

NAMES = """
igamma igammac mvlgamma polygamma special.polygamma
special.erfcx special.log_ndtr special.ndtri special.xlog1py special.zeta special.i0e special.i1
special.i1e special.bessel_j0 special.bessel_j1 special.bessel_y0 special.bessel_y1
special.modified_bessel_i0 special.modified_bessel_i1 special.modified_bessel_k0
special.modified_bessel_k1 special.scaled_modified_bessel_k0 special.scaled_modified_bessel_k1
special.spherical_bessel_j0 special.airy_ai special.chebyshev_polynomial_t
special.chebyshev_polynomial_u special.chebyshev_polynomial_v special.chebyshev_polynomial_w
special.shifted_chebyshev_polynomial_t special.shifted_chebyshev_polynomial_u
special.shifted_chebyshev_polynomial_v special.shifted_chebyshev_polynomial_w
special.hermite_polynomial_h special.hermite_polynomial_he special.laguerre_polynomial_l
special.legendre_polynomial_p
"""
IN_SUITE = "special.xlog1py"


def is_at_a_pole_of_trigamma(case, text):
    x = case.sample.input.double()
    return case.sample.args == (1,) and "inf" in text and ((x < 0) & (x == x.round())).any()


def is_rounded_less(case, text):
    return is_only_rounding(case, text) or is_only_rounding_of_integers(case, text)


POLES = "at a negative integer, `polygamma(1)` is infinite, and PyTorch's is merely large"
ROUNDED = "PyTorch's result is further from its own float64 one than the tolerance"
POLYGAMMAS = ["polygamma", "special.polygamma"]

EXCEPTIONS = [(name, POLES, is_at_a_pole_of_trigamma) for name in POLYGAMMAS]
EXCEPTIONS += [(name, ROUNDED, is_rounded_less) for name in NAMES.split() if "poly" in name]

GRADIENT_EXCEPTIONS = [
    (name, reason, lambda case, text: case.form == "third" and (case.sample.input == 0).any())
    for name, reason in [
        ("special.i1", "its third derivative at 0 is 3/8, where PyTorch gives 0"),
        ("special.i1e", "it has no third derivative at 0, where its second one jumps"),
    ]
]
