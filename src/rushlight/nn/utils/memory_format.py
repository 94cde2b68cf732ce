"""Laying out convolutions' weights."""

from ..._modules.utilities.fusion import (
    convert_conv2d_weight_memory_format,
    convert_conv3d_weight_memory_format,
)

__all__ = ["convert_conv2d_weight_memory_format", "convert_conv3d_weight_memory_format"]
