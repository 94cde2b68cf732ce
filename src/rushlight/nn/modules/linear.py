"""The linear layers."""

from ..._modules.lazy import LazyLinear
from ..._modules.stateless import Identity
from ..._modules.weighted import Bilinear, Linear

__all__ = ["Bilinear", "Identity", "LazyLinear", "Linear"]
