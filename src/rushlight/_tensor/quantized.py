"""The methods of quantized tensors."""

from .._lazy.base import Methods
from .._ops.quantized import conversions, queries


class QuantizedMethods(Methods):
    __slots__ = ()

    is_quantized = property(queries.is_quantized)
    scheme = property(queries.scheme)

    dequantize = conversions.dequantize
    int_repr = queries.int_repr
    q_per_channel_axis = queries.q_per_channel_axis
    q_per_channel_scales = queries.q_per_channel_scales
    q_per_channel_zero_points = queries.q_per_channel_zero_points
    q_scale = queries.q_scale
    q_zero_point = queries.q_zero_point
    qscheme = queries.qscheme
    quantize = conversions.quantize
