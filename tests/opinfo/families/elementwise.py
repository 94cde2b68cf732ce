NAMES = """
add sub rsub mul div true_divide floor_divide remainder fmod reciprocal gcd lcm addcmul addcdiv lerp
pow float_power square sqrt rsqrt neg positive abs sign sgn signbit copysign angle heaviside
maximum minimum fmax fmin clamp clamp_min clamp_max where nan_to_num
eq ne lt le gt ge isnan isinf isfinite isposinf isneginf isreal isclose allclose equal
logical_and logical_or logical_xor logical_not bitwise_and bitwise_or bitwise_xor bitwise_not
bitwise_left_shift bitwise_right_shift floor ceil round trunc frac frexp ldexp nextafter
exp exp2 expm1 sigmoid log log2 log10 log1p logit xlogy logaddexp logaddexp2
sin cos tan sinc asin acos atan atan2 hypot sinh cosh tanh asinh acosh atanh deg2rad rad2deg
erf erfc erfinv lgamma digamma i0
complex polar real imag conj conj_physical resolve_conj resolve_neg view_as_real view_as_complex
__radd__ __rsub__ __rmul__ __rdiv__ __rmod__ __rpow__ __rand__ __ror__ __rxor__
"""
