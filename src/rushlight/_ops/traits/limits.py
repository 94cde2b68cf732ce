"""The ranges and precisions of the element types."""

from __future__ import annotations

import math
from typing import Any

from ..._core import dtypes
from ..._core.foreign import COMPLEX32
from ..._kernel.float8 import FORMATS
from ..._kernel.quantized.schemes import CHANNEL_SCHEMES
from ..creation.options import as_dtype
from ..precision import LARGEST, SIGNIFICANT_BITS
from ..quantized.names import QuantizedType


class _Limits:
    dtype: str
    _shown: tuple[str, ...]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Limits) and other.dtype == self.dtype

    def __hash__(self) -> int:
        return hash(self.dtype)

    def __repr__(self) -> str:
        fields = "".join(f"{name}={getattr(self, name):g}, " for name in self._shown)
        return f"{type(self).__name__}({fields}dtype={self.dtype})"


class finfo(_Limits):
    """The limits of a floating-point type, or of a complex type's parts.

    >>> rushlight.finfo(rushlight.float16).max
    65504.0
    """

    _shown = ("resolution", "min", "max", "eps", "smallest_normal", "tiny")

    def __init__(self, type: Any = None) -> None:
        dtype = dtypes.float16 if type is COMPLEX32 else as_dtype(type).to_real()
        if not dtype.is_floating_point:
            raise TypeError(f"finfo: {dtype} is not a floating-point type; see iinfo for integers")
        self.dtype = dtype._name
        self.bits = dtype._bits
        self.eps = math.ldexp(1, 1 - SIGNIFICANT_BITS[dtype])
        if dtype is dtypes.float8_e5m2fnuz:  # PyTorch gives half of the true step.
            self.eps /= 2
        self.max = LARGEST[dtype]
        bias = FORMATS[dtype].bias if dtype in FORMATS else math.frexp(self.max)[1] - 1
        self.smallest_normal = self.tiny = math.ldexp(1, dtype.is_signed - bias)
        self.min = -self.max if dtype.is_signed else self.tiny
        self.resolution = 10.0 ** math.ceil(math.log10(self.eps))


class iinfo(_Limits):
    """The limits of an integer type, or of the codes of `qint8` or `quint8`.

    >>> rushlight.iinfo(rushlight.int8)
    iinfo(min=-128, max=127, dtype=int8)
    """

    _shown = ("min", "max")

    def __init__(self, type: Any) -> None:
        is_quantized = isinstance(type, QuantizedType)
        dtype = CHANNEL_SCHEMES[type._name].codes if is_quantized else as_dtype(type)
        if not dtype._is_integer:
            raise TypeError(f"iinfo: {dtype} is not an integer type; see finfo for floats")
        self.dtype = type._name if is_quantized else dtype._name
        self.bits = dtype._bits
        self.min, self.max = int(dtype._lowest), int(dtype._highest)
