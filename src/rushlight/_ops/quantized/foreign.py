"""PyTorch's types that Rushlight lacks, and 8-bit floats, which it can keep and convert."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..._core.dtypes import float32, int64
from ..._core.spec import spec_of
from ..._lazy.base import over
from ..._prims import Tensor, cast, clone, from_array, gather, make_ready, view
from .packed import Unreadable

FLOAT8_NAMES = (
    "float8_e4m3fn",
    "float8_e4m3fnuz",
    "float8_e5m2",
    "float8_e5m2fnuz",
    "float8_e8m0fnu",
)


@dataclass(frozen=True)
class ForeignType:
    """A type that only a tensor from a file can have."""

    _name: str
    itemsize: int = 1
    _home: str = "torch."

    @property
    def is_floating_point(self) -> bool:
        return self._name.startswith("float")

    @property
    def is_complex(self) -> bool:
        return self._name.startswith("complex")

    def __repr__(self) -> str:
        return self._home + self._name


class Float8(Unreadable):
    """Elements of one byte each, which are read as the float32 numbers that they stand for."""

    def __init__(self, codes: Tensor, dtype: ForeignType) -> None:
        message = f"Rushlight can only read a tensor of {dtype}; convert it with float() first"
        super().__init__(codes._spec.numel, dtype._name, message, dtype)
        make_ready(codes)
        self.parts, self.device = (codes,), codes._storage.value.device

    def with_each_part(self, convert: Callable[[Tensor], Tensor]) -> Float8:
        return Float8(convert(self.parts[0]), self.dtype)

    def copied(self, tensor: Tensor) -> Tensor:
        spec = tensor._spec
        span = view(self.parts[0], (spec.numel,), None, tensor._offset + spec.low)
        return Float8(clone(span), self.dtype).tensor(spec, -spec.low)

    def decoded(self, tensor: Tensor, *, is_whole: bool = False) -> Tensor:
        import ml_dtypes

        spec, offset = tensor._spec, tensor._offset
        if spec.dtype is not float32:
            raise NotImplementedError(self.message)
        first, stop = (0, self.numel) if is_whole else (offset + spec.low, offset + spec.high)
        every = np.arange(256, dtype=np.uint8).view(getattr(ml_dtypes, self.type_name))
        codes = cast(view(self.parts[0], (stop - first,), None, first), int64)
        table = from_array(every.astype(np.float32))
        floats = gather(table, spec_of(float32, (stop - first,), (0,)), codes)
        return over(floats._storage, spec, offset - first)
