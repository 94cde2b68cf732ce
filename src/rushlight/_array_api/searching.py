"""The standard's sorting, searching and set functions."""

from __future__ import annotations

from typing import NamedTuple

from .._core import dtypes
from .._dispatch import op
from .._ops import creation, elementwise, indexing
from .._prims import Operand, Tensor, as_pairs
from .data_types import promoted
from .manipulation import as_indices


class UniqueAll(NamedTuple):
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCounts(NamedTuple):
    values: Tensor
    counts: Tensor


class UniqueInverse(NamedTuple):
    values: Tensor
    inverse_indices: Tensor


def _comparable(x1: Operand, x2: Operand) -> tuple[Tensor, Operand]:
    """Promote two operands, and count bools as integers, which the searching ops need."""
    x1, x2 = promoted(x1, x2)
    return x1.byte() if x1.dtype is dtypes.bool_ else x1, x2


@op
def sort(x: Tensor, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Tensor:
    """Return the elements in order along an axis.

    >>> xp = rushlight.array_api
    >>> xp.sort(xp.asarray([3, 1, 2]))
    tensor([1, 2, 3])
    """
    return x.sort(axis, descending, stable=stable).values


@op
def argsort(
    x: Tensor, /, *, axis: int = -1, descending: bool = False, stable: bool = True
) -> Tensor:
    """Return the positions that would put an axis in order. Ties keep their order.

    >>> xp = rushlight.array_api
    >>> xp.argsort(xp.asarray([3, 1, 2]))
    tensor([1, 2, 0])
    """
    return x.argsort(axis, descending, stable=stable)


@op
def argmax(x: Tensor, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """Return where the first largest element is, along an axis or in the flattened tensor.

    >>> xp = rushlight.array_api
    >>> xp.argmax(xp.asarray([1, 5, 5]))
    tensor(1)
    """
    return x.argmax(axis, keepdims)


@op
def argmin(x: Tensor, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """Return where the first smallest element is, along an axis or in the flattened tensor.

    >>> xp = rushlight.array_api
    >>> xp.argmin(xp.asarray([5, 1, 1]))
    tensor(1)
    """
    return x.argmin(axis, keepdims)


@op
def nonzero(x: Tensor, /) -> tuple[Tensor, ...]:
    """Return, for each axis, the positions of the elements that are not zero.

    >>> xp = rushlight.array_api
    >>> xp.nonzero(xp.asarray([0, 7, 8]))
    (tensor([1, 2]),)
    """
    if not x.ndim:
        raise ValueError("a 0-d tensor has no positions; it must have at least one dimension")
    return tuple(x.nonzero(as_tuple=True))


@op
def searchsorted(
    x1: Tensor, x2: Operand, /, *, side: str = "left", sorter: Tensor | None = None
) -> Tensor:
    """Return where `x2`'s elements would go in the ordered vector `x1`.

    >>> xp = rushlight.array_api
    >>> xp.searchsorted(xp.asarray([1, 3, 5]), 3, side="right")
    tensor(2)
    """
    order = None if sorter is None else as_indices(sorter)
    return indexing.searchsorted(*_comparable(x1, x2), side=side, sorter=order)


@op
def where(condition: Tensor, x1: Operand, x2: Operand, /) -> Tensor:
    """Take from `x1` where the condition holds, and from `x2` elsewhere.

    >>> xp = rushlight.array_api
    >>> xp.where(xp.asarray([True, False]), xp.asarray([1, 2]), 0)
    tensor([1, 0])
    """
    return elementwise.where(condition.bool(), *promoted(x1, x2))


@op
def isin(x1: Operand, x2: Operand, /, *, invert: bool = False) -> Tensor:
    """Say whether each element of `x1` is among those of `x2`.

    >>> xp = rushlight.array_api
    >>> xp.isin(xp.arange(3), xp.asarray([2, 0]))
    tensor([ True, False,  True])
    """
    return indexing.isin(*_comparable(x1, x2), invert=invert)


def _unique(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the distinct values, where each element is among them, and their counts."""
    if x.is_complex():  # These have no order, but their pairs of parts do.
        pairs, inverse, counts = as_pairs(x).reshape(-1, 2).unique(True, True, True, dim=0)
        return elementwise.complex(*pairs.unbind(1)), inverse.reshape(x.shape), counts
    values, inverse, counts = x.unique(return_inverse=True, return_counts=True)
    return values, inverse, counts


@op
def unique_all(x: Tensor, /) -> UniqueAll:
    """Return the distinct values, where each first occurs, the way back to `x`, and the counts.

    >>> xp = rushlight.array_api
    >>> xp.unique_all(xp.asarray([3, 1, 3])).indices
    tensor([1, 0])
    """
    values, inverse, counts = _unique(x)
    places = creation.arange(x.numel(), device=x.device)
    first = counts.scatter_reduce(0, inverse.reshape(-1), places, "amin", include_self=False)
    return UniqueAll(values, first, inverse, counts)


@op
def unique_counts(x: Tensor, /) -> UniqueCounts:
    """Return the distinct values and how often each occurs.

    >>> xp = rushlight.array_api
    >>> xp.unique_counts(xp.asarray([3, 1, 3])).counts
    tensor([1, 2])
    """
    if x.is_complex():
        values, _, counts = _unique(x)
        return UniqueCounts(values, counts)
    return UniqueCounts(*x.unique(return_counts=True))


@op
def unique_inverse(x: Tensor, /) -> UniqueInverse:
    """Return the distinct values, and where each element is among them.

    >>> xp = rushlight.array_api
    >>> xp.unique_inverse(xp.asarray([3, 1, 3])).inverse_indices
    tensor([1, 0, 1])
    """
    return UniqueInverse(*_unique(x)[:2])


@op
def unique_values(x: Tensor, /) -> Tensor:
    """Return the distinct values, in order. Each NaN is distinct.

    >>> xp = rushlight.array_api
    >>> xp.unique_values(xp.asarray([3, 1, 3]))
    tensor([1, 3])
    """
    values: Tensor = _unique(x)[0] if x.is_complex() else x.unique()
    return values
