"""The standard's ways to make a tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.device import DeviceLike
from .._core.dtypes import DType, Scalar
from .._dispatch import op
from .._ops import creation, shaping
from .._ops.checks import check_choice
from .._ops.creation.data import is_buffer
from .._prims import Tensor
from .data_types import result_type

ShapeLike = int | Sequence[int]


def as_tuple(integers: int | Sequence[int]) -> tuple[int, ...]:
    return tuple(integers) if isinstance(integers, Sequence) or np.ndim(integers) else (integers,)  # type: ignore[arg-type]


@op
def asarray(
    obj: Any, /, *, dtype: DType | None = None, device: DeviceLike = None, copy: bool | None = None
) -> Tensor:
    """Return data as a tensor, sharing its memory if possible. `copy` demands or forbids a copy.

    >>> xp = rushlight.array_api
    >>> xp.asarray([[1, 2], [3, 4]])
    tensor([[1, 2],
            [3, 4]])
    """
    if not hasattr(obj, "__array__") and is_buffer(obj):
        obj = np.asarray(memoryview(obj))  # The op would ignore the buffer's own type and shape.
    return creation.asarray(obj, dtype=dtype, device=device, copy=copy)


@op
def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: DType | None = None,
    device: DeviceLike = None,
) -> Tensor:
    """Return the numbers from `start` up to but not including `stop`, `step` apart.

    >>> xp = rushlight.array_api
    >>> xp.arange(1, 7, 2)
    tensor([1, 3, 5])
    """
    if stop is None:
        start, stop = 0, start
    if step and (stop < start if step > 0 else stop > start):
        return creation.empty(0, dtype=dtype or result_type(start, stop, step), device=device)
    return creation.arange(start, stop, step, dtype=dtype, device=device)


@op
def linspace(
    start: Scalar,
    stop: Scalar,
    /,
    num: int,
    *,
    dtype: DType | None = None,
    device: DeviceLike = None,
    endpoint: bool = True,
) -> Tensor:
    """Return `num` evenly spaced numbers from `start` to `stop`.

    >>> xp = rushlight.array_api
    >>> xp.linspace(0, 1, 4, endpoint=False)
    tensor([0.0000, 0.2500, 0.5000, 0.7500])
    """
    if endpoint or num < 1:
        return creation.linspace(start, stop, num, dtype=dtype, device=device)
    return creation.linspace(start, stop, num + 1, dtype=dtype, device=device)[:-1]


@op
def empty(shape: ShapeLike, *, dtype: DType | None = None, device: DeviceLike = None) -> Tensor:
    """Return a tensor whose elements are not set.

    >>> xp = rushlight.array_api
    >>> xp.empty((2, 3)).shape
    torch.Size([2, 3])
    """
    return creation.empty(as_tuple(shape), dtype=dtype, device=device)


@op
def zeros(shape: ShapeLike, *, dtype: DType | None = None, device: DeviceLike = None) -> Tensor:
    """Return a tensor of zeros.

    >>> xp = rushlight.array_api
    >>> xp.zeros(2)
    tensor([0., 0.])
    """
    return creation.zeros(as_tuple(shape), dtype=dtype, device=device)


@op
def ones(shape: ShapeLike, *, dtype: DType | None = None, device: DeviceLike = None) -> Tensor:
    """Return a tensor of ones.

    >>> xp = rushlight.array_api
    >>> xp.ones(2)
    tensor([1., 1.])
    """
    return creation.ones(as_tuple(shape), dtype=dtype, device=device)


@op
def full(
    shape: ShapeLike, fill_value: Scalar, *, dtype: DType | None = None, device: DeviceLike = None
) -> Tensor:
    """Return a tensor filled with one number.

    >>> xp = rushlight.array_api
    >>> xp.full(2, 7)
    tensor([7, 7])
    """
    return creation.full(as_tuple(shape), fill_value, dtype=dtype, device=device)


@op
def empty_like(x: Tensor, /, *, dtype: DType | None = None, device: DeviceLike = None) -> Tensor:
    """Return a tensor like `x` whose elements are not set.

    >>> xp = rushlight.array_api
    >>> xp.empty_like(xp.ones(2)).shape
    torch.Size([2])
    """
    return creation.empty_like(x, dtype=dtype, device=x.device if device is None else device)


@op
def zeros_like(x: Tensor, /, *, dtype: DType | None = None, device: DeviceLike = None) -> Tensor:
    """Return zeros in the shape, type and device of `x`.

    >>> xp = rushlight.array_api
    >>> xp.zeros_like(xp.ones(2))
    tensor([0., 0.])
    """
    return creation.zeros_like(x, dtype=dtype, device=x.device if device is None else device)


@op
def ones_like(x: Tensor, /, *, dtype: DType | None = None, device: DeviceLike = None) -> Tensor:
    """Return ones in the shape, type and device of `x`.

    >>> xp = rushlight.array_api
    >>> xp.ones_like(xp.arange(2))
    tensor([1, 1])
    """
    return creation.ones_like(x, dtype=dtype, device=x.device if device is None else device)


@op
def full_like(
    x: Tensor, /, fill_value: Scalar, *, dtype: DType | None = None, device: DeviceLike = None
) -> Tensor:
    """Return one number in the shape, type and device of `x`.

    >>> xp = rushlight.array_api
    >>> xp.full_like(xp.ones(2), 7)
    tensor([7., 7.])
    """
    return creation.full_like(
        x, fill_value, dtype=dtype, device=x.device if device is None else device
    )


@op
def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DType | None = None,
    device: DeviceLike = None,
) -> Tensor:
    """Return a matrix with ones on the diagonal that is `k` above the main one.

    >>> xp = rushlight.array_api
    >>> xp.eye(2, 3, k=1)
    tensor([[0., 1., 0.],
            [0., 0., 1.]])
    """
    matrix = zeros((n_rows, n_rows if n_cols is None else n_cols), dtype=dtype, device=device)
    matrix.diagonal(k).fill_(1)
    return matrix


@op
def meshgrid(*arrays: Tensor, indexing: str = "xy") -> tuple[Tensor, ...]:
    """Return a grid of coordinates for each vector. "xy" swaps the first two dimensions of "ij".

    >>> xp = rushlight.array_api
    >>> xp.meshgrid(xp.arange(3), xp.arange(2))[0]
    tensor([[0, 1, 2],
            [0, 1, 2]])
    """
    check_choice("indexing", indexing, ("xy", "ij"))
    if not arrays:
        return ()
    dtype = result_type(*arrays)
    grids = shaping.meshgrid(*[x.to(dtype) for x in arrays], indexing=indexing)
    return tuple([grid.clone() for grid in grids])  # An expanded view could not be written to.
