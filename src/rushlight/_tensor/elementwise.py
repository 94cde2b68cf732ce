"""The methods of the elementwise ops."""

from .._dispatch import in_place, operator
from .._lazy.base import Methods
from .._ops.elementwise import (
    arithmetic,
    bitwise,
    callbacks,
    comparison,
    complex_parts,
    division,
    exponential,
    overwriting,
    powers,
    rounding,
    selection,
    signs,
    special_functions,
    trigonometric,
)
from .._ops.elementwise.common import reflected


class ElementwiseMethods(Methods):
    __slots__ = ()

    add = arithmetic.add
    add_ = in_place(add)
    addcdiv = arithmetic.addcdiv
    addcdiv_ = in_place(addcdiv)
    addcmul = arithmetic.addcmul
    addcmul_ = in_place(addcmul)
    lerp = arithmetic.lerp
    lerp_ = in_place(lerp)
    mul = arithmetic.mul
    mul_ = in_place(mul)
    multiply = arithmetic.multiply
    multiply_ = in_place(multiply)
    sub = arithmetic.sub
    sub_ = in_place(sub)
    subtract = arithmetic.subtract
    subtract_ = in_place(subtract)

    bitwise_and = bitwise.bitwise_and
    bitwise_and_ = in_place(bitwise_and)
    bitwise_left_shift = bitwise.bitwise_left_shift
    bitwise_left_shift_ = in_place(bitwise_left_shift)
    bitwise_not = bitwise.bitwise_not
    bitwise_not_ = in_place(bitwise_not)
    bitwise_or = bitwise.bitwise_or
    bitwise_or_ = in_place(bitwise_or)
    bitwise_right_shift = bitwise.bitwise_right_shift
    bitwise_right_shift_ = in_place(bitwise_right_shift)
    bitwise_xor = bitwise.bitwise_xor
    bitwise_xor_ = in_place(bitwise_xor)
    logical_and = bitwise.logical_and
    logical_and_ = in_place(logical_and)
    logical_not = bitwise.logical_not
    logical_not_ = in_place(logical_not)
    logical_or = bitwise.logical_or
    logical_or_ = in_place(logical_or)
    logical_xor = bitwise.logical_xor
    logical_xor_ = in_place(logical_xor)

    allclose = comparison.allclose
    eq = comparison.eq
    eq_ = in_place(eq)
    equal = comparison.equal
    ge = comparison.ge
    ge_ = in_place(ge)
    greater = comparison.greater
    greater_ = in_place(greater)
    greater_equal = comparison.greater_equal
    greater_equal_ = in_place(greater_equal)
    gt = comparison.gt
    gt_ = in_place(gt)
    isclose = comparison.isclose
    isfinite = comparison.isfinite
    isinf = comparison.isinf
    isnan = comparison.isnan
    isneginf = comparison.isneginf
    isposinf = comparison.isposinf
    isreal = comparison.isreal
    le = comparison.le
    le_ = in_place(le)
    less = comparison.less
    less_ = in_place(less)
    less_equal = comparison.less_equal
    less_equal_ = in_place(less_equal)
    lt = comparison.lt
    lt_ = in_place(lt)
    ne = comparison.ne
    ne_ = in_place(ne)
    not_equal = comparison.not_equal
    not_equal_ = in_place(not_equal)

    conj = complex_parts.conj
    conj_physical = complex_parts.conj_physical
    conj_physical_ = overwriting.conj_physical_
    is_conj = complex_parts.is_conj
    is_neg = complex_parts.is_neg
    resolve_conj = complex_parts.resolve_conj
    resolve_neg = complex_parts.resolve_neg

    div = division.div
    div_ = in_place(div)
    divide = division.divide
    divide_ = in_place(divide)
    floor_divide = division.floor_divide
    floor_divide_ = in_place(floor_divide)
    fmod = division.fmod
    fmod_ = in_place(fmod)
    gcd = division.gcd
    gcd_ = overwriting.gcd_
    lcm = division.lcm
    lcm_ = overwriting.lcm_
    reciprocal = division.reciprocal
    reciprocal_ = overwriting.reciprocal_
    remainder = division.remainder
    remainder_ = in_place(remainder)
    true_divide = division.true_divide
    true_divide_ = in_place(true_divide)

    exp = exponential.exp
    exp_ = overwriting.exp_
    exp2 = exponential.exp2
    exp2_ = overwriting.exp2_
    expm1 = exponential.expm1
    expm1_ = overwriting.expm1_
    log = exponential.log
    log_ = overwriting.log_
    log10 = exponential.log10
    log10_ = overwriting.log10_
    log1p = exponential.log1p
    log1p_ = overwriting.log1p_
    log2 = exponential.log2
    log2_ = overwriting.log2_
    logaddexp = exponential.logaddexp
    logaddexp2 = exponential.logaddexp2
    logit = exponential.logit
    logit_ = overwriting.logit_
    sigmoid = exponential.sigmoid
    sigmoid_ = overwriting.sigmoid_
    xlogy = exponential.xlogy
    xlogy_ = overwriting.xlogy_

    float_power = powers.float_power
    float_power_ = overwriting.float_power_
    pow = powers.pow
    pow_ = in_place(pow)
    rsqrt = powers.rsqrt
    rsqrt_ = overwriting.rsqrt_
    sqrt = powers.sqrt
    sqrt_ = overwriting.sqrt_
    square = powers.square
    square_ = overwriting.square_

    ceil = rounding.ceil
    ceil_ = overwriting.ceil_
    fix = rounding.fix
    fix_ = overwriting.fix_
    floor = rounding.floor
    floor_ = overwriting.floor_
    frac = rounding.frac
    frac_ = overwriting.frac_
    frexp = rounding.frexp
    ldexp = rounding.ldexp
    ldexp_ = overwriting.ldexp_
    nextafter = rounding.nextafter
    nextafter_ = in_place(nextafter)
    round = rounding.round
    round_ = overwriting.round_
    trunc = rounding.trunc
    trunc_ = overwriting.trunc_

    clamp = selection.clamp
    clamp_ = overwriting.clamp_
    clamp_max = selection.clamp_max
    clamp_max_ = overwriting.clamp_max_
    clamp_min = selection.clamp_min
    clamp_min_ = overwriting.clamp_min_
    clip = selection.clip
    clip_ = overwriting.clip_
    fmax = selection.fmax
    fmin = selection.fmin
    maximum = selection.maximum
    minimum = selection.minimum
    nan_to_num = selection.nan_to_num
    nan_to_num_ = overwriting.nan_to_num_
    relu = selection.relu
    relu_ = overwriting.relu_
    where = selection.where_method

    abs = signs.abs
    abs_ = overwriting.abs_
    absolute = signs.absolute
    absolute_ = overwriting.abs_
    angle = signs.angle
    copysign = signs.copysign
    copysign_ = in_place(copysign)
    heaviside = signs.heaviside
    heaviside_ = in_place(heaviside)
    neg = signs.neg
    neg_ = overwriting.neg_
    negative = signs.negative
    negative_ = overwriting.negative_
    positive = signs.positive
    sgn = signs.sgn
    sgn_ = in_place(sgn)
    sign = signs.sign
    sign_ = in_place(sign)
    signbit = signs.signbit

    digamma = special_functions.digamma
    digamma_ = in_place(digamma)
    erf = special_functions.erf
    erf_ = overwriting.erf_
    erfc = special_functions.erfc
    erfc_ = overwriting.erfc_
    erfinv = special_functions.erfinv
    erfinv_ = in_place(erfinv)
    i0 = special_functions.i0
    i0_ = overwriting.i0_
    igamma = special_functions.igamma
    igamma_ = in_place(igamma)
    igammac = special_functions.igammac
    igammac_ = in_place(igammac)
    lgamma = special_functions.lgamma
    lgamma_ = in_place(lgamma)
    mvlgamma = special_functions.mvlgamma
    mvlgamma_ = in_place(mvlgamma)
    polygamma = special_functions.polygamma_of
    polygamma_ = in_place(polygamma)

    acos = trigonometric.acos
    acos_ = overwriting.acos_
    acosh = trigonometric.acosh
    acosh_ = overwriting.acosh_
    arccos = trigonometric.arccos
    arccos_ = overwriting.arccos_
    arccosh = trigonometric.arccosh
    arccosh_ = overwriting.arccosh_
    arcsin = trigonometric.arcsin
    arcsin_ = overwriting.arcsin_
    arcsinh = trigonometric.arcsinh
    arcsinh_ = overwriting.arcsinh_
    arctan = trigonometric.arctan
    arctan_ = overwriting.arctan_
    arctan2 = trigonometric.arctan2
    arctan2_ = in_place(arctan2)
    arctanh = trigonometric.arctanh
    arctanh_ = overwriting.arctanh_
    asin = trigonometric.asin
    asin_ = overwriting.asin_
    asinh = trigonometric.asinh
    asinh_ = overwriting.asinh_
    atan = trigonometric.atan
    atan_ = overwriting.atan_
    atan2 = trigonometric.atan2
    atan2_ = in_place(atan2)
    atanh = trigonometric.atanh
    atanh_ = overwriting.atanh_
    cos = trigonometric.cos
    cos_ = overwriting.cos_
    cosh = trigonometric.cosh
    cosh_ = overwriting.cosh_
    deg2rad = trigonometric.deg2rad
    deg2rad_ = overwriting.deg2rad_
    hypot = trigonometric.hypot
    hypot_ = in_place(hypot)
    rad2deg = trigonometric.rad2deg
    rad2deg_ = overwriting.rad2deg_
    sin = trigonometric.sin
    sin_ = overwriting.sin_
    sinc = trigonometric.sinc
    sinc_ = overwriting.sinc_
    sinh = trigonometric.sinh
    sinh_ = overwriting.sinh_
    tan = trigonometric.tan
    tan_ = overwriting.tan_
    tanh = trigonometric.tanh
    tanh_ = overwriting.tanh_

    real = property(complex_parts.real, complex_parts.set_real)
    imag = property(complex_parts.imag, complex_parts.set_imag)
    apply_ = callbacks.apply_
    map_ = callbacks.map_
    map2_ = callbacks.map2_

    __add__ = operator(add)
    __radd__ = reflected(add)
    __iadd__ = operator(add_)
    __sub__ = operator(sub)
    __rsub__ = reflected(sub)
    __isub__ = operator(sub_)
    __mul__ = operator(mul)
    __rmul__ = reflected(mul)
    __imul__ = operator(mul_)
    __truediv__ = __div__ = operator(div)
    __rtruediv__ = __rdiv__ = operator(division.rdiv)
    __itruediv__ = __idiv__ = operator(div_)
    __floordiv__ = operator(floor_divide)
    __rfloordiv__ = reflected(floor_divide)
    __ifloordiv__ = operator(floor_divide_)
    __mod__ = operator(remainder)
    __rmod__ = reflected(remainder)
    __imod__ = operator(remainder_)
    __pow__ = operator(pow)
    __rpow__ = reflected(pow)
    __ipow__ = operator(pow_)
    __and__ = operator(bitwise_and)
    __rand__ = reflected(bitwise_and)
    __iand__ = operator(bitwise_and_)
    __or__ = operator(bitwise_or)
    __ror__ = reflected(bitwise_or)
    __ior__ = operator(bitwise_or_)
    __xor__ = operator(bitwise_xor)
    __rxor__ = reflected(bitwise_xor)
    __ixor__ = operator(bitwise_xor_)
    __lshift__ = operator(bitwise_left_shift)
    __rlshift__ = reflected(bitwise_left_shift)
    __ilshift__ = operator(bitwise_left_shift_)
    __rshift__ = operator(bitwise_right_shift)
    __rrshift__ = reflected(bitwise_right_shift)
    __irshift__ = operator(bitwise_right_shift_)
    __eq__ = operator(eq)  # type: ignore[assignment]
    __ne__ = operator(ne)  # type: ignore[assignment]
    __lt__ = operator(lt)
    __le__ = operator(le)
    __gt__ = operator(gt)
    __ge__ = operator(ge)
    __neg__ = neg
    __pos__ = positive
    __abs__ = abs
    __invert__ = bitwise.invert
