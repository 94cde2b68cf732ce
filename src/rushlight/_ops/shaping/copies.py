"""Copies that are flipped, rolled or repeated. Each copies a view, so it fuses with its readers."""

from __future__ import annotations

from collections.abc import Sequence
from operator import index

from ..._core.layout import integers, preserved_strides, wrap_dim, wrap_dims
from ..._core.spec import Spec, spec_of
from ..._dispatch import op
from ..._prims import Tensor, clone, copy, view_with
from ..._prims.rolling import rolled
from ..checks import check_least_rank
from ..layouts import is_channels_last
from .common import Integers, remembered, spread_or_named
from .joining import cat
from .reordering import transpose
from .reshaping import with_shape
from .windows import narrow

__all__ = ["flip", "fliplr", "flipud", "roll", "rot90", "tile"]


@remembered
def _flipped(spec: Spec, dims: tuple[int, ...]) -> tuple[Spec, int, Spec]:
    """Return the spec and shift of the reversed view, and the spec of its copy."""
    strides, shift = list(spec.strides), 0
    for dim in wrap_dims(dims, len(spec.shape)):
        if spec.numel > 1:
            shift += (spec.shape[dim] - 1) * strides[dim]
            strides[dim] = -strides[dim]
    result = spec_of(spec.dtype, spec.shape, preserved_strides(spec.shape, spec.strides))
    return spec_of(spec.dtype, spec.shape, tuple(strides)), shift, result


@op
def flip(input: Tensor, *which: Integers, dims: Sequence[int] | None = None) -> Tensor:
    """Return a copy that is reversed along the given dimensions. `x[::-1]` gives a view instead.

    >>> rushlight.tensor([[1, 2], [3, 4]]).flip(1)
    tensor([[2, 1],
            [4, 3]])
    """
    reverse, shift, result = _flipped(input._spec, spread_or_named(which, dims, "dims"))
    return copy(view_with(input, reverse, shift), result)


@op
def fliplr(input: Tensor) -> Tensor:
    """Return a copy with the columns in reverse order.

    >>> rushlight.tensor([[1, 2, 3]]).fliplr()
    tensor([[3, 2, 1]])
    """
    check_least_rank(input, 2)
    return flip(input, 1)


@op
def flipud(input: Tensor) -> Tensor:
    """Return a copy with the rows in reverse order.

    >>> rushlight.tensor([1, 2, 3]).flipud()
    tensor([3, 2, 1])
    """
    check_least_rank(input, 1)
    return flip(input, 0)


def reverse(input: Tensor) -> Tensor:
    """Return a copy with the first dimension reversed.

    >>> reversed(rushlight.arange(3))
    tensor([2, 1, 0])
    """
    return flip(input, 0) if input._spec.shape else input


@op
def rot90(input: Tensor, k: int = 1, dims: Sequence[int] = (0, 1)) -> Tensor:
    """Return a copy turned by `k` quarter turns, from the first of `dims` towards the second.

    >>> rushlight.tensor([[1, 2], [3, 4]]).rot90()
    tensor([[2, 4],
            [1, 3]])
    """
    spec, plane, turns = input._spec, integers(dims), index(k) % 4
    check_least_rank(input, 2)
    if len(plane) != 2:
        raise RuntimeError(f"expected two dimensions to turn in, but got {list(plane)}")
    first, second = wrap_dims(plane, len(spec.shape))
    if turns == 0:
        return copy(input, spec_of(spec.dtype, spec.shape))
    if turns == 2:
        return flip(input, first, second)
    return transpose(flip(input, second if turns == 1 else first), first, second)


@op
def roll(input: Tensor, shifts: Integers, dims: Integers | None = ()) -> Tensor:
    """Shift elements along dimensions, or in row-major order; those that fall off come round.

    >>> rushlight.arange(5).roll(2)
    tensor([3, 4, 0, 1, 2])
    """
    spec, amounts, along = input._spec, integers(shifts), integers(() if dims is None else dims)
    if len(amounts) != (len(along) or 1):
        raise RuntimeError(
            f"expected one shift for each of dims {list(along)}, not {list(amounts)}"
        )
    if not along:
        return with_shape(roll(with_shape(input, (spec.numel,)), amounts, 0), spec.shape)
    if not spec.numel:
        return clone(input)
    if not spec.shape:
        raise IndexError(f"a 0-d tensor has no dimension {along[0]}")
    wrapped = [wrap_dim(dim, len(spec.shape)) for dim in along]
    starts = [0] * len(spec.shape)
    for dim, amount in zip(wrapped, amounts, strict=True):
        starts[dim] = (starts[dim] - amount) % spec.shape[dim]
    if spec.is_contiguous and any(starts) and not is_channels_last(spec):
        return rolled(input, starts=tuple(starts))
    # Each move has a say in the result's strides.
    for dim, amount in zip(wrapped, amounts, strict=True):
        start = -amount % spec.shape[dim]
        pieces = narrow(input, dim, start, spec.shape[dim] - start), narrow(input, dim, 0, start)
        input = cat(pieces, dim)
    return input


@remembered
def _repeated(spec: Spec, counts: tuple[int, ...]) -> tuple[Spec, Spec, Spec]:
    """Return the specs of a view with a dimension for each count, of its copy and of the result."""
    added = len(counts) - len(spec.shape)
    if added < 0 or min(counts, default=0) < 0:
        raise RuntimeError(
            f"a {len(spec.shape)}-d tensor needs at least that many counts, none of them negative, "
            f"but got {list(counts)}"
        )
    sizes, steps = (1,) * added + spec.shape, (0,) * added + spec.strides
    dims = []
    for count, size, step in zip(counts, sizes, steps, strict=True):
        dims += [dim for dim in ((count, 0), (size, step)) if dim[0] != 1]
    shape, strides = tuple(size for size, _ in dims), tuple(step for _, step in dims)
    result = spec_of(spec.dtype, tuple(n * size for n, size in zip(counts, sizes, strict=True)))
    return spec_of(spec.dtype, shape, strides), spec_of(spec.dtype, shape), result


def _repeat(input: Tensor, counts: tuple[int, ...]) -> Tensor:
    expanded, dense, result = _repeated(input._spec, counts)
    return view_with(copy(view_with(input, expanded), dense), result)


@op
def repeat(input: Tensor, *counts: Integers, repeats: Sequence[int] | None = None) -> Tensor:
    """Return a copy that holds the tensor several times along each dimension, new ones included.

    >>> rushlight.tensor([1, 2]).repeat(2, 2)
    tensor([[1, 2, 1, 2],
            [1, 2, 1, 2]])
    """
    return _repeat(input, spread_or_named(counts, repeats, "repeats"))


@op
def tile(input: Tensor, *counts: Integers, dims: Sequence[int] | None = None) -> Tensor:
    """Do `repeat`, with a count of 1 for each leading dimension that has none.

    >>> rushlight.tensor([[1, 2]]).tile(2)
    tensor([[1, 2, 1, 2]])
    """
    given = spread_or_named(counts, dims, "dims")
    return _repeat(input, (1,) * (len(input._spec.shape) - len(given)) + given)
