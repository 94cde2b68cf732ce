from opinfo.accuracy import is_only_half_rounding, is_only_rounding

NAMES = """
add sub rsub mul div true_divide floor_divide remainder fmod reciprocal gcd lcm addcmul addcdiv lerp
pow float_power square sqrt rsqrt neg positive abs sign sgn signbit copysign angle heaviside
maximum minimum fmax fmin clamp clamp_min clamp_max where nan_to_num
eq ne lt le gt ge isnan isinf isfinite isposinf isneginf isreal isclose allclose equal
logical_and logical_or logical_xor logical_not bitwise_and bitwise_or bitwise_xor bitwise_not
bitwise_left_shift bitwise_right_shift floor ceil round trunc frac frexp ldexp nextafter
exp exp2 expm1 sigmoid log log2 log10 log1p logit xlogy logaddexp logaddexp2
sin cos tan sinc asin acos atan atan2 hypot sinh cosh tanh asinh acosh atanh deg2rad rad2deg
erf erfc erfinv lgamma digamma i0 special.ndtr special.entr
complex polar real imag conj conj_physical resolve_conj resolve_neg view_as_real view_as_complex
__radd__ __rsub__ __rmul__ __rdiv__ __rmod__ __rpow__ __rand__ __ror__ __rxor__
"""


def scaled_half(case, text):
    return is_only_half_rounding(case, text) and "alpha" in case.sample.kwargs


def rounded_half_quotient(case, text):
    return is_only_half_rounding(case, text) and bool(case.sample.kwargs.get("rounding_mode"))


def needs_complex32(case, text):
    return str(case.dtype) == "torch.float16" and ("or float64" in text or "complex32" in text)


ROUNDS_ONCE = "PyTorch rounds a step of this op to the half type; Rushlight rounds once, at the end"
NO_COMPLEX32 = "there is no complex32"

EXCEPTIONS = [
    ("add", ROUNDS_ONCE, scaled_half),
    ("rsub", ROUNDS_ONCE, scaled_half),
    ("div", ROUNDS_ONCE, rounded_half_quotient),
    ("complex", NO_COMPLEX32, needs_complex32),
    ("view_as_complex", NO_COMPLEX32, needs_complex32),
    (
        "__rpow__",
        "PyTorch's complex64 power is further from its own complex128 one than the tolerance",
        is_only_rounding,
    ),
]

UNCOMPARED = [
    *[
        (
            name,
            "OpInfo expects an error for a Python number, which PyTorch takes",
            lambda case, text: "raises no error" in text and isinstance(case.sample.args[0], int),
        )
        for name in ("clamp_min", "clamp_max", "__rsub__", "__rmod__", "__rpow__")
    ],
    (
        "view_as_complex",
        "pairs with gaps cannot be viewed as complex numbers",
        lambda case, text: case.form == "strided" and "stride 1" in text,
    ),
]

GRADIENT_EXCEPTIONS = [
    (name, NO_COMPLEX32, needs_complex32) for name in ("complex", "view_as_complex")
]
