"""Other shapes for the same elements, in the same row-major order."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from operator import index
from typing import Any, overload

from ..._core.dtypes import DType
from ..._core.layout import Shape, Strides, integers, wrap_dim, wrap_dims
from ..._core.spec import Spec, spec_of
from ..._dispatch import op
from ..._prims import Tensor, contiguous, offset_of, view_with
from ..checks import check_least_rank
from ..creation.options import as_dtype
from .common import Integers, new_dim, remembered, replaced, spread_or_named

__all__ = [
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "flatten",
    "ravel",
    "reshape",
    "squeeze",
    "unflatten",
    "unsqueeze",
]


def _infer(sizes: Shape, count: int) -> Shape:
    """Replace a size of -1 with whatever makes `count` elements."""
    if min(sizes, default=0) < -1 or sizes.count(-1) > 1:
        raise RuntimeError(f"shape {list(sizes)} is invalid: one size may be -1, and none lower")
    known = abs(math.prod(sizes))
    if -1 in sizes and known and not count % known:
        return replaced(sizes, sizes.index(-1), count // known)
    if known != count:
        raise RuntimeError(f"shape {list(sizes)} is invalid for an input of {count} elements")
    if -1 in sizes:
        raise RuntimeError(
            f"shape {list(sizes)} is ambiguous: with no elements, -1 could be any size"
        )
    return sizes


def _runs(spec: Spec) -> list[tuple[int, int]]:
    """Return the length and stride of each group of dimensions that steps evenly, last first."""
    runs = [(1, spec.strides[-1])]
    for size, stride in zip(reversed(spec.shape), reversed(spec.strides), strict=True):
        length, step = runs[-1]
        if size == 1 or stride == length * step:
            runs[-1] = (length * size, step)
        else:
            runs.append((size, stride))
    return runs


def _strides_for(spec: Spec, shape: Shape) -> Strides | None:
    """Return the strides of a view with this shape, unless a dimension would straddle two runs."""
    sizes, strides = list(shape), []
    for length, step in _runs(spec):
        covered = 1
        while sizes and (covered < length or sizes[-1] == 1):
            strides.append(covered * step)
            covered *= sizes.pop()
        if covered != length:
            return None
    return tuple(reversed(strides))


@remembered
def _reshaped(spec: Spec, sizes: Shape) -> tuple[Spec, bool]:
    """Return the spec of the result, and whether it can be a view."""
    shape = _infer(sizes, spec.numel)
    if not (spec.numel and spec.shape):
        return (spec if shape == spec.shape else spec_of(spec.dtype, shape)), True
    strides = _strides_for(spec, shape)
    return spec_of(spec.dtype, shape, strides), strides is not None


def with_shape(input: Tensor, sizes: Shape) -> Tensor:
    spec, is_view = _reshaped(input._spec, sizes)
    source = input if is_view else contiguous(input)
    return view_with(source, spec)


def _view_with_shape(input: Tensor, sizes: Shape) -> Tensor:
    spec, is_view = _reshaped(input._spec, sizes)
    if not is_view:
        raise RuntimeError(
            f"a tensor of shape {list(input._spec.shape)} and strides {list(input._spec.strides)} "
            f"has no view of shape {list(spec.shape)}; reshape() copies when it must"
        )
    return view_with(input, spec)


def _view_with_dtype(input: Tensor, dtype: DType) -> Tensor:
    spec = input._spec
    old, new = spec.dtype.itemsize, dtype.itemsize
    if old == new:
        return view_with(input, spec_of(dtype, spec.shape, spec.strides))
    if spec.strides[-1:] != (1,):
        raise RuntimeError(
            f"viewing {spec.dtype} as {dtype} needs a last dimension of stride 1, but the strides "
            f"are {list(spec.strides)}"
        )
    counts = (offset_of(input) if new > old else 0, spec.shape[-1], *spec.strides[:-1])
    if any(count * old % new for count in counts):
        raise RuntimeError(
            f"viewing {spec.dtype} as {dtype} needs multiples of {new // old} for the offset "
            f"({counts[0]}), the last size ({spec.shape[-1]}) and the other strides "
            f"({list(spec.strides[:-1])})"
        )
    _, size, *strides = (count * old // new for count in counts)
    return view_with(input, spec_of(dtype, (*spec.shape[:-1], size), (*strides, 1)))


@op(aliases=True)
def view(
    input: Tensor,
    *shape: Integers | DType | type,
    size: Sequence[int] | None = None,
    dtype: DType | None = None,
) -> Tensor:
    """Return a view with another shape, in which one size may be -1, or with another dtype.

    >>> rushlight.arange(6).view(2, -1)
    tensor([[0, 1, 2],
            [3, 4, 5]])
    >>> rushlight.tensor([1.0]).view(rushlight.uint8)
    tensor([  0,   0, 128,  63], dtype=torch.uint8)
    """
    if len(shape) == 1 and type(shape[0]) in (DType, type):
        return _view_with_dtype(input, as_dtype(shape[0]))
    if isinstance(dtype, DType) and not shape:
        return _view_with_dtype(input, dtype)
    return _view_with_shape(input, spread_or_named(shape, size, "size"))


@op(aliases=True)
def view_as(input: Tensor, other: Tensor) -> Tensor:
    """Return a view with `other`'s shape.

    >>> rushlight.arange(2).view_as(rushlight.zeros(1, 2))
    tensor([[0, 1]])
    """
    return _view_with_shape(input, other._spec.shape)


@op(aliases=True)
def reshape(input: Tensor, *sizes: Integers, shape: Sequence[int] | None = None) -> Tensor:
    """Return the elements in another shape: as a view if the strides allow, or else as a copy.

    >>> rushlight.tensor([[1, 2], [3, 4]]).T.reshape(-1)
    tensor([1, 3, 2, 4])
    """
    return with_shape(input, spread_or_named(sizes, shape, "shape"))


@op(aliases=True)
def reshape_as(input: Tensor, other: Tensor) -> Tensor:
    """Reshape to `other`'s shape.

    >>> rushlight.arange(2).reshape_as(rushlight.zeros(1, 2))
    tensor([[0, 1]])
    """
    return with_shape(input, other._spec.shape)


@remembered
def _flat_shape(shape: Shape, start_dim: int, end_dim: int) -> Shape:
    first, last = wrap_dim(start_dim, len(shape)), wrap_dim(end_dim, len(shape))
    if first > last:
        raise RuntimeError(f"start_dim {start_dim} must not come after end_dim {end_dim}")
    return (*shape[:first], math.prod(shape[first : last + 1]), *shape[last + 1 :])


@op(aliases=True)
def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge the dimensions from `start_dim` to `end_dim`, copying only if the strides require it.

    >>> rushlight.zeros(2, 3, 4).flatten(1).shape
    torch.Size([2, 12])
    """
    shape = _flat_shape(input._spec.shape, index(start_dim), index(end_dim))
    return input if shape == input._spec.shape else with_shape(input, shape)


@op(aliases=True)
def unflatten(input: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    """Return a view with one dimension divided into several, of which one size may be -1.

    >>> rushlight.zeros(2, 12).unflatten(1, (3, -1)).shape
    torch.Size([2, 3, 4])
    """
    shape, parts = input._spec.shape, integers(sizes)
    if not parts:
        raise RuntimeError("sizes must hold at least one size, but is empty")
    dim = wrap_dim(dim, len(shape))
    check_least_rank(input, 1)
    return with_shape(input, replaced(shape, dim, *_infer(parts, shape[dim])))


@op(aliases=True)
def ravel(input: Tensor) -> Tensor:
    """Return the elements as a contiguous 1-d tensor, which is a view if the input is contiguous.

    >>> rushlight.tensor([[1, 2], [3, 4]]).ravel()
    tensor([1, 2, 3, 4])
    """
    return with_shape(contiguous(input), (-1,))


@op(aliases=True)
def flat_1d(input: Tensor) -> Tensor:
    """Return a view with all dimensions merged. It raises rather than copy.

    >>> rushlight.zeros(2, 3, 4).flat_1d().shape
    torch.Size([24])
    """
    return _view_with_shape(input, (-1,))


@op(aliases=True)
def flat_2d(input: Tensor) -> Tensor:
    """Return a view with all dimensions but the last merged, and the same pitch between rows.

    >>> rushlight.zeros(2, 3, 8).narrow(2, 0, 5).flat_2d().stride()
    (8, 1)
    """
    *leading, last = input._spec.shape or (1,)
    flat = _view_with_shape(input, (math.prod(leading), last))
    if leading and flat._spec.shape[0] <= 1:  # Any stride would do, so `view` forgets the pitch.
        return view_with(flat, spec_of(flat.dtype, flat._spec.shape, input._spec.strides[-2:]))
    return flat


@remembered
def _squeezed(spec: Spec, dims: tuple[int, ...] | None) -> Spec:
    rank = len(spec.shape)
    chosen = range(rank) if dims is None else wrap_dims(dims, rank)
    kept = [dim for dim in range(rank) if spec.shape[dim] != 1 or dim not in chosen]
    return spec_of(
        spec.dtype, tuple(spec.shape[dim] for dim in kept), tuple(spec.strides[dim] for dim in kept)
    )


@op(aliases=True)
def squeeze(input: Tensor, dim: Integers | None = None, *more: int) -> Tensor:
    """Return a view without the dimensions of size 1, or without those of them that `dim` names.

    >>> rushlight.zeros(1, 3, 1).squeeze(-1).shape
    torch.Size([1, 3])
    """
    if type(dim) is int and not more:
        dims: Shape | None = (dim,)
    else:
        dims = None if dim is None else integers((dim, *more))
    return view_with(input, _squeezed(input._spec, dims))


@remembered
def _unsqueezed(spec: Spec, dims: tuple[int, ...]) -> Spec:
    shape, strides = list(spec.shape), list(spec.strides)
    rank = len(shape) + len(dims)
    for dim in sorted(wrap_dims([new_dim(dim, rank) for dim in dims], rank)):
        strides.insert(dim, shape[dim] * strides[dim] if dim < len(shape) else 1)
        shape.insert(dim, 1)
    return spec_of(spec.dtype, tuple(shape), tuple(strides))


@op(aliases=True)
def unsqueeze(input: Tensor, dim: Integers) -> Tensor:
    """Return a view with a new dimension of size 1 at each given position of the result.

    >>> rushlight.zeros(3, 4).unsqueeze((0, 2)).shape
    torch.Size([1, 3, 1, 4])
    """
    dims = (dim,) if type(dim) is int else integers(dim)
    return view_with(input, _unsqueezed(input._spec, dims))


def _padder(*new_dims: tuple[int, ...]) -> Callable[[tuple[Any, ...]], Any]:
    """Return a function that unsqueezes tensors of rank `n` at `new_dims[n]`."""

    def pad(tensor: Tensor) -> Tensor:
        rank = len(tensor._spec.shape)
        return unsqueeze(tensor, new_dims[rank]) if rank < len(new_dims) else tensor

    def pad_each(tensors: tuple[Any, ...]) -> Any:
        given = tensors[0] if len(tensors) == 1 else tensors
        return tuple(map(pad, given)) if isinstance(given, tuple | list) else pad(given)

    return pad_each


_to_1d = _padder((0,))
_to_2d = _padder((0, 1), (0,))
_to_3d = _padder((0, 1, 2), (0, 2), (2,))


@overload
def atleast_1d(tensor: Tensor, /) -> Tensor: ...  # type: ignore[overload-overlap]
@overload
def atleast_1d(*tensors: Tensor | Sequence[Tensor]) -> tuple[Tensor, ...]: ...
@op(aliases_any=True, mixes_devices=True)
def atleast_1d(*tensors: Any) -> Any:
    """Return each tensor, as a 1-d view if it is 0-d.

    >>> rushlight.atleast_1d(rushlight.tensor(5))
    tensor([5])
    """
    return _to_1d(tensors)


@overload
def atleast_2d(tensor: Tensor, /) -> Tensor: ...  # type: ignore[overload-overlap]
@overload
def atleast_2d(*tensors: Tensor | Sequence[Tensor]) -> tuple[Tensor, ...]: ...
@op(aliases_any=True, mixes_devices=True)
def atleast_2d(*tensors: Any) -> Any:
    """Return each tensor, as a view of one row if it has under two dimensions.

    >>> rushlight.atleast_2d(rushlight.tensor([1, 2]))
    tensor([[1, 2]])
    """
    return _to_2d(tensors)


@overload
def atleast_3d(tensor: Tensor, /) -> Tensor: ...  # type: ignore[overload-overlap]
@overload
def atleast_3d(*tensors: Tensor | Sequence[Tensor]) -> tuple[Tensor, ...]: ...
@op(aliases_any=True, mixes_devices=True)
def atleast_3d(*tensors: Any) -> Any:
    """Return each tensor with at least three dimensions. A matrix gains a last one.

    >>> rushlight.atleast_3d(rushlight.zeros(5)).shape
    torch.Size([1, 5, 1])
    """
    return _to_3d(tensors)
