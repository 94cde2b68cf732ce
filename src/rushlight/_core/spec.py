"""Everything about a tensor but its memory, as one object that hashes by identity."""

from __future__ import annotations

from . import layout
from .dtypes import BY_NAME, DType
from .layout import Shape, Size, Strides

_MOST_SPECS = 1 << 13  # Of each type.
_MOST_ELEMENTS = (1 << 63) - 1


class Spec:
    """An element type, a shape and strides.

    `spec_of` hands out the same object for the same fields, so a cache keyed on specs costs one
    pointer comparison. Its table is bounded, so `is not` proves nothing: it may only cause a miss.
    """

    __slots__ = (
        "_byte_strides",
        "_size",
        "dtype",
        "high",
        "is_contiguous",
        "is_dense",
        "itemsize",
        "low",
        "nbytes",
        "numel",
        "shape",
        "strides",
    )

    def __init__(self, dtype: DType, shape: Shape, strides: Strides | None) -> None:
        self.dtype, self.shape, self.itemsize = dtype, shape, dtype.itemsize
        self.numel = _count_elements(shape)
        self.nbytes = self.numel * self.itemsize
        contiguous = layout.contiguous_strides(shape)
        self.strides = contiguous if strides is None else strides
        self.is_contiguous = (
            strides is None or not self.numel or layout.has_strides(shape, strides, contiguous)
        )
        self.is_dense = self.is_contiguous or layout.is_dense(shape, self.strides)
        if self.is_dense:
            self.low, self.high = 0, self.numel
        else:
            self.low, self.high = layout.extent(shape, self.strides)
        self._size: Size | None = None
        self._byte_strides: Strides | None = None

    def size(self) -> Size:
        """Return the shape as users see it. It waits till now, since the collector tracks it."""
        if self._size is None:
            self._size = Size(self.shape)
        return self._size

    def byte_strides(self) -> Strides:
        if self._byte_strides is None:
            self._byte_strides = tuple([stride * self.itemsize for stride in self.strides])
        return self._byte_strides

    def broadcast_to(self, shape: Shape) -> Spec:
        if shape == self.shape:
            return self
        return spec_of(self.dtype, shape, layout.broadcast_strides(self.shape, self.strides, shape))

    def __repr__(self) -> str:
        return f"{self.dtype._name}{list(self.shape)}"


def _count_elements(shape: Shape) -> int:
    if len(shape) > layout.MAX_RANK:
        raise RuntimeError(f"{len(shape)} dimensions are more than the limit of {layout.MAX_RANK}")
    count = 1
    for size in shape:
        if size < 0:
            raise RuntimeError(f"shape {list(shape)} has a negative size")
        count *= size
    if (count or max(shape)) > _MOST_ELEMENTS:
        raise RuntimeError(f"shape {list(shape)} has more elements than 64 bits can count")
    return count


# Keys of plain integers, unlike those that hold a type, cost the garbage collector nothing.
_tables: dict[DType, dict[tuple[Shape, Strides | None], Spec]] = {
    dtype: {} for dtype in BY_NAME.values()
}


def spec_of(dtype: DType, shape: Shape, strides: Strides | None = None) -> Spec:
    """Return the spec with these fields, which is contiguous if there are no strides."""
    table = _tables.get(dtype)
    if table is None:
        raise TypeError(f"dtype must be a dtype such as rushlight.float32, not {dtype!r}")
    spec = table.get((shape, strides))
    if spec is None:
        if len(table) > _MOST_SPECS:
            table.clear()
        spec = Spec(dtype, tuple(shape), None if strides is None else tuple(strides))
        spec = table.setdefault((spec.shape, spec.strides), spec)
        if strides is None:
            table[spec.shape, None] = spec
    return spec
