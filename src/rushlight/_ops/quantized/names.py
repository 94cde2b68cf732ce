"""PyTorch's names for its quantized types and for how their scales are shared."""

from __future__ import annotations

from ..creation.options import Constant

__all__ = [
    "per_channel_affine",
    "per_channel_symmetric",
    "per_tensor_affine",
    "per_tensor_symmetric",
    "qint8",
    "qscheme",
    "quint8",
]


class QuantizedType(Constant):
    """The `dtype` of a tensor from `quantize_per_tensor` or `quantize_per_channel`."""

    itemsize = 1
    is_floating_point = is_complex = False


class qscheme(Constant):
    """How a quantized tensor's elements share scales.

    >>> rushlight.per_tensor_affine
    torch.per_tensor_affine
    """


qint8, quint8 = QuantizedType("qint8"), QuantizedType("quint8")
QUANTIZED_TYPES = {"qint8": qint8, "quint8": quint8}
per_tensor_affine = qscheme("per_tensor_affine")
per_channel_affine = qscheme("per_channel_affine")
per_tensor_symmetric = qscheme("per_tensor_symmetric")
per_channel_symmetric = qscheme("per_channel_symmetric")
