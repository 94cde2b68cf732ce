"""Finds where values belong: in a sorted sequence, in a set, or in a shape."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..._core import dtypes, layout, promotion
from ..._core.dtypes import DType, Scalar, bool_, int32, int64
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._kernel.primitives import MINIMUM
from ..._prims import Tensor, apply, as_operand, cast, contiguous, copy, gather, result_type, view
from ..._prims.indexing import coordinates, search
from ..._prims.sorting import sort
from ..shaping import stack
from . import elements as element_ops
from .offsets import anywhere, check_type, flattened

__all__ = ["bucketize", "isin", "searchsorted", "unravel_index"]


def _as_tensor(value: Tensor | Scalar, beside: Tensor) -> Tensor:
    """Return a tensor as it is, and a number as one that compares rightly with `beside`."""
    operand = as_operand(value)
    if isinstance(operand, Tensor):
        return operand
    dtype = result_type(beside, operand)
    if isinstance(operand, int) and not dtype._lowest <= operand <= dtype._highest:
        dtype = int64 if abs(operand) <= int64._highest else dtypes.float64
    return copy(operand, spec_of(dtype, ()))


def _comparable(first: Tensor, second: Tensor, error: type[Exception]) -> tuple[Tensor, Tensor]:
    """Cast two tensors to their common type, widened so that NumPy and kernels can order it."""
    dtype = result_type(first, second)
    if dtype is bool_ or dtype.is_complex:
        raise error(f"{dtype} is not supported; the allowed kinds are integers and floats")
    if dtype._is_integer:  # A 0-d operand must not wrap into the other's narrower type.
        dtype = promotion.promote_types(first._spec.dtype, second._spec.dtype)
    wide = dtypes.widened(dtype)
    return cast(cast(first, dtype), wide), cast(cast(second, dtype), wide)


def _search(sequence: Tensor, values: Tensor, right: bool, dtype: DType) -> Tensor:
    if not (values._spec.numel and sequence._spec.shape[-1]):
        return copy(0, spec_of(dtype, values._spec.shape))
    return search(contiguous(sequence), contiguous(values), right=right, dtype=dtype)


@op
def searchsorted(
    sorted_sequence: Tensor,
    input: Tensor | Scalar,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Return where each value would go to keep the last dimension sorted, with NaN last.

    A value goes before its equals, or after them with `right`. `sorter` has the indices that sort
    a sequence which is not sorted already.

    >>> rushlight.searchsorted(rushlight.tensor([1, 3, 5]), rushlight.tensor([3, 6]))
    tensor([1, 3])
    """
    if side not in (None, "left", "right"):
        raise RuntimeError(f"side is {side!r}, but must be 'left' or 'right'")
    if side == "left" and right:
        raise RuntimeError("side='left' contradicts right=True")
    shape, values = sorted_sequence._spec.shape, _as_tensor(input, sorted_sequence)
    if not shape:
        raise RuntimeError("the sorted sequence must have at least one dimension, but is 0-d")
    if len(shape) > 1 and values._spec.shape[:-1] != shape[:-1]:
        raise RuntimeError(
            f"the sorted sequence, of shape {list(shape)}, must be 1-d or match the values, of "
            f"shape {list(values._spec.shape)}, in all but the last dimension"
        )
    if out_int32 and shape[-1] >= int32._highest:
        raise RuntimeError(f"positions in a sequence of {shape[-1]} do not fit in int32")
    if sorter is not None:
        check_type(sorter, (int64,))
        if sorter._spec.shape != shape:
            raise RuntimeError(
                f"the sorter has shape {list(sorter._spec.shape)}, but must have the sequence's, "
                f"{list(shape)}"
            )
        sorted_sequence = element_ops.gather(sorted_sequence, -1, sorter)
    sequence, values = _comparable(sorted_sequence, values, NotImplementedError)
    return _search(sequence, values, bool(right) or side == "right", int32 if out_int32 else int64)


@op
def bucketize(
    input: Tensor | Scalar,
    boundaries: Tensor,
    *,
    out_int32: bool = False,
    right: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """Return how many of the sorted boundaries are below each value, or with `right`, not above.

    >>> rushlight.bucketize(rushlight.tensor([0.5, 1.5, 9.0]), rushlight.tensor([1.0, 2.0]))
    tensor([0, 1, 2])
    """
    if len(boundaries._spec.shape) != 1:
        raise RuntimeError(f"boundaries must be 1-d, but has shape {list(boundaries._spec.shape)}")
    return searchsorted(boundaries, input, out_int32=out_int32, right=right)


@op
def isin(
    elements: Tensor | Scalar,
    test_elements: Tensor | Scalar,
    *,
    assume_unique: bool = False,
    invert: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """Say of each element whether it equals any of `test_elements`, or with `invert`, none.

    >>> rushlight.isin(rushlight.tensor([1, 2, 3]), rushlight.tensor([3, 1]))
    tensor([ True, False,  True])
    """
    known = elements if isinstance(elements, Tensor) else test_elements
    if not isinstance(known, Tensor):
        raise TypeError("at least one of elements and test_elements must be a tensor")
    values, tests = _comparable(
        _as_tensor(elements, known), _as_tensor(test_elements, known), RuntimeError
    )
    shape, count = values._spec.shape, tests._spec.numel
    if not count:
        return copy(bool(invert), spec_of(bool_, shape))
    if count == 1:
        nearest = view(tests, (), ())
    else:
        tests = sort(flattened(tests))
        found = _search(tests, values, False, int32 if count < int32._highest else int64)
        places = cast(apply(MINIMUM, found, count - 1), int64)
        nearest = gather(tests, anywhere(tests, shape), places)
    return contiguous(values.ne(nearest) if invert else values.eq(nearest))


@op
def unravel_index(indices: Tensor, shape: int | Sequence[int]) -> tuple[Tensor, ...]:
    """Turn row-major positions into one tensor of coordinates for each dimension of `shape`.

    >>> rushlight.unravel_index(rushlight.tensor([1, 5]), (2, 3))
    (tensor([0, 1]), tensor([1, 2]))
    """
    if not indices._spec.dtype._is_integer:
        raise TypeError(f"indices must be of an integer type, not {indices._spec.dtype}")
    sizes = layout.integers(shape)
    if min(sizes, default=0) < 0:
        raise ValueError(f"shape {list(sizes)} has a negative size")
    numel = math.prod(sizes)
    if not numel and indices._spec.numel:
        raise RuntimeError(f"shape {list(sizes)} has no elements for the indices to name")
    if not sizes:
        return ()
    flat = cast(indices, int64) % max(numel, 1)
    return stack(coordinates(flat, sizes, numel), -1).unbind(-1)  # For PyTorch's strides.
