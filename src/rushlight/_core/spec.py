"""Everything about a tensor but its memory, as one object that hashes by identity."""

from __future__ import annotations

import math

from . import layout
from .dtypes import DType
from .layout import Shape, Size, Strides

_MOST_SPECS = 1 << 15


class Spec:
    """An element type, a shape and strides.

    `spec_of` hands out the same object for the same fields, so a cache keyed on specs costs one
    pointer comparison. Its table is bounded, so `is not` proves nothing: it may only cause a miss.
    """

    __slots__ = (
        "byte_strides",
        "dtype",
        "high",
        "is_contiguous",
        "is_dense",
        "low",
        "nbytes",
        "numel",
        "shape",
        "size",
        "strides",
    )

    def __init__(self, dtype: DType, shape: Shape, strides: Strides | None) -> None:
        shape = tuple(shape)
        _check_shape(shape)
        contiguous = layout.contiguous_strides(shape)
        self.dtype = dtype
        self.shape = shape
        self.size = Size(shape)
        self.strides = contiguous if strides is None else tuple(strides)
        self.byte_strides = tuple([stride * dtype.itemsize for stride in self.strides])
        self.numel = math.prod(shape)
        self.nbytes = self.numel * dtype.itemsize
        self.is_contiguous = not self.numel or layout.has_strides(shape, self.strides, contiguous)
        self.is_dense = self.is_contiguous or layout.is_dense(shape, self.strides)
        self.low, self.high = (
            (0, self.numel) if self.is_dense else layout.extent(shape, self.strides)
        )

    def broadcast_to(self, shape: Shape) -> Spec:
        if shape == self.shape:
            return self
        return spec_of(self.dtype, shape, layout.broadcast_strides(self.shape, self.strides, shape))

    def __repr__(self) -> str:
        return f"{self.dtype._name}{list(self.shape)}"


def _check_shape(shape: Shape) -> None:
    if len(shape) > layout.MAX_RANK:
        raise RuntimeError(f"{len(shape)} dimensions are more than the limit of {layout.MAX_RANK}")
    if shape and min(shape) < 0:
        raise RuntimeError(f"shape {list(shape)} has a negative size")
    if shape and (math.prod(shape) or max(shape)) >= 1 << 63:
        raise RuntimeError(f"shape {list(shape)} has more elements than 64 bits can count")


_specs: dict[tuple[DType, Shape, Strides | None], Spec] = {}


def spec_of(dtype: DType, shape: Shape, strides: Strides | None = None) -> Spec:
    """Return the spec with these fields, which is contiguous if there are no strides."""
    spec = _specs.get((dtype, shape, strides))
    if spec is None:
        if not isinstance(dtype, DType):
            raise TypeError(f"dtype must be a dtype such as rushlight.float32, not {dtype!r}")
        if len(_specs) > _MOST_SPECS:
            _specs.clear()
        spec = Spec(dtype, shape, strides)
        spec = _specs.setdefault((dtype, spec.shape, spec.strides), spec)
        _specs[dtype, shape, strides] = spec
    return spec
