"""The greatest and least elements, and their positions. NaN beats any number either way."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, overload

from ..._core.dtypes import bool_, uint8
from ..._core.layout import wrap_dim
from ..._core.spec import Spec
from ..._dispatch import op
from ..._kernel.reductions import ARGMAX, ARGMIN, MAX, MIN, Reduction
from ..._prims import Tensor, apply, cast, composite, make_ready, positions, reduce, view
from ..precision import values_of
from .common import Dims, check_not_empty, check_ordered, reduced_dims
from .results import Chosen, Extremes, Max, Min


def _extreme(reduction: Reduction, input: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    dims = reduced_dims(input, dim)
    if not input._spec.numel:
        if dim is None or dim in ((), []):
            raise RuntimeError(
                f"shape {list(input._spec.shape)} has no element to choose; give a `dim` that is "
                "not empty"
            )
        check_not_empty(input, dims)
    return reduce(reduction, input, dims, keepdim)


def _position(reduction: Reduction, input: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    spec = input._spec
    if dim is not None:
        return _extreme(reduction, input, operator.index(dim), keepdim)
    if not spec.numel:
        raise IndexError(
            f"shape {list(spec.shape)} has no element to choose; give a `dim` that is not empty"
        )
    found = reduce(reduction, input if len(spec.shape) == 1 else input.reshape(-1), (0,), False)
    return view(found, (1,) * len(spec.shape), None) if keepdim else found


@composite
def _extreme_at(
    input: Tensor, found: Tensor, *, reduction: Reduction, dim: int, keepdim: bool
) -> Tensor:
    return _extreme(reduction, input, dim, keepdim)


@_extreme_at.derivative("input")
def _of_extreme_at(grad: Tensor, found: Tensor, input_spec: Spec, dim: int) -> Tensor:
    """Of several equal elements, only the one that was named has a gradient."""
    shape = input_spec.shape
    if not shape:
        return grad
    dim = wrap_dim(dim, len(shape))
    kept = (*shape[:dim], 1, *shape[dim + 1 :])
    places = positions(shape[dim]).view(-1, *[1] * len(shape[dim + 1 :]))
    return grad.view(kept).where(places == found.view(kept), 0)


def _with_positions(
    reduction: Reduction, locating: Reduction, input: Tensor, dim: int, keepdim: bool
) -> tuple[Tensor, Tensor]:
    found = _position(locating, input, dim, keepdim)
    return _extreme_at(
        input, found, reduction=reduction, dim=operator.index(dim), keepdim=keepdim
    ), found


def _check_one_dim(dim: object, for_several: str) -> None:
    if isinstance(dim, float | tuple | list):
        raise TypeError(
            f"expected one dimension or a tensor, but got {dim}; clamp() takes a number, and "
            f"{for_several}() several dimensions"
        )


def _against(reduction: Reduction, input: Tensor, other: object) -> Tensor:
    if not isinstance(other, Tensor):
        raise TypeError(f"other must be a tensor, not {type(other).__name__}")
    check_ordered(input)
    check_ordered(other)
    return apply(reduction.combine, input, other)


@overload
def max(input: Tensor, *, out: Tensor | None = None) -> Tensor: ...
@overload
def max(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor: ...
@overload
def max(
    input: Tensor, dim: int, keepdim: bool = False, *, out: Sequence[Tensor] | None = None
) -> Chosen: ...
@op  # type: ignore[misc]
def max(
    input: Tensor,
    dim: int | Tensor | None = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
    out: Tensor | Sequence[Tensor] | None = None,
) -> Tensor | Chosen:
    """Return the greatest element; or those along `dim`, with their positions; or `maximum`.

    >>> x = rushlight.tensor([[1, 9], [7, 3]])
    >>> x.max(), x.max(1).indices
    (tensor(9), tensor([1, 0]))
    """
    if other is not None or isinstance(dim, Tensor):
        return _against(MAX, input, dim if other is None else other)
    _check_one_dim(dim, "amax")
    if dim is None:
        return _extreme(MAX, input, None, keepdim)
    return Max(*_with_positions(MAX, ARGMAX, input, dim, keepdim))


@overload
def min(input: Tensor, *, out: Tensor | None = None) -> Tensor: ...
@overload
def min(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor: ...
@overload
def min(
    input: Tensor, dim: int, keepdim: bool = False, *, out: Sequence[Tensor] | None = None
) -> Chosen: ...
@op  # type: ignore[misc]
def min(
    input: Tensor,
    dim: int | Tensor | None = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
    out: Tensor | Sequence[Tensor] | None = None,
) -> Tensor | Chosen:
    """Return the least element; or those along `dim`, with their positions; or `minimum`.

    >>> x = rushlight.tensor([[1, 9], [7, 3]])
    >>> x.min(), x.min(1).values
    (tensor(1), tensor([1, 3]))
    """
    if other is not None or isinstance(dim, Tensor):
        return _against(MIN, input, dim if other is None else other)
    _check_one_dim(dim, "amin")
    if dim is None:
        return _extreme(MIN, input, None, keepdim)
    return Min(*_with_positions(MIN, ARGMIN, input, dim, keepdim))


@op
def amax(
    input: Tensor, dim: Dims = (), keepdim: bool = False, *, out: Tensor | None = None
) -> Tensor:
    """Return the greatest elements along some dimensions, or all.

    >>> rushlight.tensor([[1, 9], [7, 3]]).amax(0)
    tensor([7, 9])
    """
    return _extreme(MAX, input, dim, keepdim)


@op
def amin(
    input: Tensor, dim: Dims = (), keepdim: bool = False, *, out: Tensor | None = None
) -> Tensor:
    """Return the least elements along some dimensions, or all.

    >>> rushlight.tensor([[1, 9], [7, 3]]).amin(0)
    tensor([1, 3])
    """
    return _extreme(MIN, input, dim, keepdim)


@op
def aminmax(
    input: Tensor,
    *,
    dim: int | None = None,
    keepdim: bool = False,
    out: Sequence[Tensor] | None = None,
) -> Extremes:
    """Return the least and the greatest elements along a dimension, or all.

    >>> tuple(rushlight.tensor([4, 9, 1]).aminmax())
    (tensor(1), tensor(9))
    """
    return Extremes(_extreme(MIN, input, dim, keepdim), _extreme(MAX, input, dim, keepdim))


def extreme_numbers(input: Tensor) -> tuple[Any, Any]:
    """Return the least and greatest elements as Python numbers, found in one pass."""
    least, greatest = aminmax(input)
    make_ready(least, greatest)
    return values_of(least).item(), values_of(greatest).item()


@op
def argmax(
    input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Tensor | None = None
) -> Tensor:
    """Return the first position of the greatest element along `dim`, or in the flattened tensor.

    >>> rushlight.tensor([[1, 9], [7, 7]]).argmax(1)
    tensor([1, 0])
    """
    return _position(ARGMAX, input, dim, keepdim)


@op
def argmin(
    input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Tensor | None = None
) -> Tensor:
    """Return the first position of the least element along `dim`, or in the flattened tensor.

    >>> rushlight.tensor([[4, 9], [2, 7]]).argmin()
    tensor(2)
    """
    return _position(ARGMIN, input, dim, keepdim)


def _test(reduction: Reduction, input: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    """Reduce truth values. Unlike other reductions, an empty list of dimensions reduces none."""
    dims = () if isinstance(dim, tuple | list) and not dim else reduced_dims(input, dim)
    result = reduce(reduction, cast(input, bool_), dims, keepdim)
    return cast(result, uint8) if input._spec.dtype is uint8 else result


@op
def any(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, out: Tensor | None = None
) -> Tensor:
    """Say whether any element is not zero, along some dimensions or all.

    >>> rushlight.tensor([[0, 2], [0, 0]]).any(1)
    tensor([ True, False])
    """
    return _test(MAX, input, dim, keepdim)


@op
def all(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, out: Tensor | None = None
) -> Tensor:
    """Say whether no element is zero, along some dimensions or all.

    >>> rushlight.tensor([[1, 2], [3, 0]]).all(1)
    tensor([ True, False])
    """
    return _test(MIN, input, dim, keepdim)
