"""The in-place forms that are functions as well as methods, and those with checks of their own."""

from __future__ import annotations

from ..._core import dtypes
from ..._dispatch import in_place, op
from ..._prims import Operand, Tensor, result_type
from . import (
    complex_parts,
    division,
    exponential,
    powers,
    rounding,
    selection,
    signs,
    special_functions,
    trigonometric,
)
from .common import dtype_of

__all__ = [
    "abs_",
    "acos_",
    "acosh_",
    "arccos_",
    "arccosh_",
    "arcsin_",
    "arcsinh_",
    "arctan_",
    "arctanh_",
    "asin_",
    "asinh_",
    "atan_",
    "atanh_",
    "ceil_",
    "clamp_",
    "clamp_max_",
    "clamp_min_",
    "clip_",
    "conj_physical_",
    "cos_",
    "cosh_",
    "deg2rad_",
    "erf_",
    "erfc_",
    "exp2_",
    "exp_",
    "expm1_",
    "fix_",
    "floor_",
    "frac_",
    "gcd_",
    "i0_",
    "lcm_",
    "ldexp_",
    "log1p_",
    "log2_",
    "log10_",
    "log_",
    "logit_",
    "nan_to_num_",
    "neg_",
    "negative_",
    "rad2deg_",
    "reciprocal_",
    "relu_",
    "round_",
    "rsqrt_",
    "sigmoid_",
    "sin_",
    "sinc_",
    "sinh_",
    "sqrt_",
    "square_",
    "tan_",
    "tanh_",
    "trunc_",
    "xlogy_",
]

acos_ = in_place(trigonometric.acos)
acosh_ = in_place(trigonometric.acosh)
arccos_ = in_place(trigonometric.arccos)
arccosh_ = in_place(trigonometric.arccosh)
arcsin_ = in_place(trigonometric.arcsin)
arcsinh_ = in_place(trigonometric.arcsinh)
arctan_ = in_place(trigonometric.arctan)
arctanh_ = in_place(trigonometric.arctanh)
asin_ = in_place(trigonometric.asin)
asinh_ = in_place(trigonometric.asinh)
atan_ = in_place(trigonometric.atan)
atanh_ = in_place(trigonometric.atanh)
ceil_ = in_place(rounding.ceil)
clamp_ = in_place(selection.clamp)
clamp_max_ = in_place(selection.clamp_max)
clamp_min_ = in_place(selection.clamp_min)
clip_ = in_place(selection.clip)
conj_physical_ = in_place(complex_parts.conjugate, "conj_physical")
cos_ = in_place(trigonometric.cos)
cosh_ = in_place(trigonometric.cosh)
deg2rad_ = in_place(trigonometric.deg2rad)
erf_ = in_place(special_functions.erf)
erfc_ = in_place(special_functions.erfc)
exp_ = in_place(exponential.exp)
exp2_ = in_place(exponential.exp2)
expm1_ = in_place(exponential.expm1)
fix_ = in_place(rounding.fix)
floor_ = in_place(rounding.floor)
frac_ = in_place(rounding.frac)
gcd_ = in_place(division.gcd)
i0_ = in_place(special_functions.i0)
lcm_ = in_place(division.lcm)
ldexp_ = in_place(rounding.ldexp)
log_ = in_place(exponential.log)
log10_ = in_place(exponential.log10)
log1p_ = in_place(exponential.log1p)
log2_ = in_place(exponential.log2)
logit_ = in_place(exponential.logit)
nan_to_num_ = in_place(selection.nan_to_num)
neg_ = in_place(signs.neg)
negative_ = in_place(signs.negative)
rad2deg_ = in_place(trigonometric.rad2deg)
reciprocal_ = in_place(division.reciprocal)
relu_ = in_place(selection.relu)
round_ = in_place(rounding.round)
rsqrt_ = in_place(powers.rsqrt)
sigmoid_ = in_place(exponential.sigmoid)
sin_ = in_place(trigonometric.sin)
sinc_ = in_place(trigonometric.sinc)
sinh_ = in_place(trigonometric.sinh)
sqrt_ = in_place(powers.sqrt)
square_ = in_place(powers.square)
tan_ = in_place(trigonometric.tan)
tanh_ = in_place(trigonometric.tanh)
trunc_ = in_place(rounding.trunc)
xlogy_ = in_place(exponential.xlogy)

_abs = in_place(signs.abs)
_float_power = in_place(powers.float_power)


@op(writes=True)
def abs_(input: Tensor) -> Tensor:
    """Do `abs` in place, and return the tensor."""
    if dtype_of(input).is_complex:
        raise RuntimeError(f"the result is real, so it cannot replace a {input._spec.dtype} tensor")
    return _abs(input)


@op(writes=True)
def float_power_(input: Tensor, exponent: Operand) -> Tensor:
    """Do `float_power` in place, and return the tensor."""
    wide = dtypes.complex128 if result_type(input, exponent).is_complex else dtypes.float64
    if dtype_of(input) is not wide:
        raise RuntimeError(f"the result is {wide}, but the tensor is {input._spec.dtype}")
    return _float_power(input, exponent)
