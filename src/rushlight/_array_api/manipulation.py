"""The standard's ways to reshape, join and pick from tensors."""

from __future__ import annotations

from collections.abc import Sequence

from .._core import dtypes, layout
from .._dispatch import op
from .._ops import indexing, shaping
from .._ops.checks import check_least_rank
from .._prims import Tensor, cast
from .creation import as_tuple

Axes = int | Sequence[int]


def as_indices(indices: Tensor) -> Tensor:
    """Cast any integers to int64, since the ops refuse some types and read uint8 as a mask."""
    if not indices.dtype._is_integer:
        raise TypeError(f"expected integers, but got {indices.dtype}")
    return cast(indices, dtypes.int64)


def only_axis(x: Tensor, axis: int | None) -> int:
    """Read an axis that may be left out for a vector."""
    if axis is None and x.ndim > 1:
        raise ValueError(f"axis must be given, since the tensor has {x.ndim} dimensions")
    return layout.wrap_dim(axis or 0, x.ndim)


@op
def broadcast_arrays(*arrays: Tensor) -> tuple[Tensor, ...]:
    """Return views of the tensors in their common shape.

    >>> xp = rushlight.array_api
    >>> xp.broadcast_arrays(xp.asarray(1), xp.arange(2))
    (tensor([1, 1]), tensor([0, 1]))
    """
    return shaping.broadcast_tensors(*arrays)


@op
def broadcast_shapes(*shapes: Sequence[int]) -> tuple[int, ...]:
    """Return the shape that these shapes broadcast to.

    >>> xp = rushlight.array_api
    >>> xp.broadcast_shapes((2, 1), (3,))
    (2, 3)
    """
    try:
        return tuple(layout.broadcast_shapes(*shapes))
    except RuntimeError as error:
        raise ValueError(*error.args) from None


@op
def broadcast_to(x: Tensor, /, shape: Sequence[int]) -> Tensor:
    """Return a view in a shape that `x` broadcasts to.

    >>> xp = rushlight.array_api
    >>> xp.broadcast_to(xp.asarray(1), (3,))
    tensor([1, 1, 1])
    """
    return x.broadcast_to(shape)


@op
def concat(arrays: Sequence[Tensor], /, *, axis: int | None = 0) -> Tensor:
    """Join tensors along an axis, or flattened if `axis` is None.

    >>> xp = rushlight.array_api
    >>> xp.concat([xp.eye(2), xp.ones(1)], axis=None)
    tensor([1., 0., 0., 1., 1.])
    """
    if axis is None:
        return shaping.cat([x.reshape(-1) for x in arrays])
    return shaping.cat(list(arrays), axis)


@op
def stack(arrays: Sequence[Tensor], /, *, axis: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis.

    >>> xp = rushlight.array_api
    >>> xp.stack([xp.zeros(2), xp.ones(2)], axis=1)
    tensor([[0., 1.],
            [0., 1.]])
    """
    return shaping.stack(list(arrays), axis)


@op
def unstack(x: Tensor, /, *, axis: int = 0) -> tuple[Tensor, ...]:
    """Return views of the slices along an axis.

    >>> xp = rushlight.array_api
    >>> xp.unstack(xp.eye(2))
    (tensor([1., 0.]), tensor([0., 1.]))
    """
    return x.unbind(axis)


@op
def expand_dims(x: Tensor, /, axis: Axes = 0) -> Tensor:
    """Return a view with new axes of size 1, at these positions of the result.

    >>> xp = rushlight.array_api
    >>> xp.expand_dims(xp.ones(3), axis=(0, -1)).shape
    torch.Size([1, 3, 1])
    """
    axes = as_tuple(axis)
    positions = {layout.wrap_dim(each, x.ndim + len(axes)) for each in axes}
    if len(positions) < len(axes):
        raise IndexError(f"each position may be named once, but axis is {axes}")
    for position in sorted(positions):
        x = x.unsqueeze(position)
    return x


@op
def squeeze(x: Tensor, /, axis: Axes) -> Tensor:
    """Return a view without these axes, which must have size 1.

    >>> xp = rushlight.array_api
    >>> xp.squeeze(xp.ones((1, 3, 1)), axis=0).shape
    torch.Size([3, 1])
    """
    axes = as_tuple(axis)
    for each in axes:
        if x.size(each) != 1:
            raise ValueError(f"axis {each} of shape {list(x.shape)} does not have size 1")
    return x.squeeze(axes)


@op
def flip(x: Tensor, /, *, axis: Axes | None = None) -> Tensor:
    """Reverse the order of the elements along some axes, or along all.

    >>> xp = rushlight.array_api
    >>> xp.flip(xp.arange(3))
    tensor([2, 1, 0])
    """
    return x.flip(tuple(range(x.ndim)) if axis is None else as_tuple(axis))


@op
def permute_dims(x: Tensor, /, axes: Sequence[int]) -> Tensor:
    """Return a view with the axes in another order.

    >>> xp = rushlight.array_api
    >>> xp.permute_dims(xp.ones((2, 3, 4)), (2, 0, 1)).shape
    torch.Size([4, 2, 3])
    """
    return x.permute(as_tuple(axes))


@op
def matrix_transpose(x: Tensor, /) -> Tensor:
    """Return a view with the last two axes swapped.

    >>> xp = rushlight.array_api
    >>> xp.matrix_transpose(xp.ones((2, 3, 4))).shape
    torch.Size([2, 4, 3])
    """
    check_least_rank(x, 2)
    return x.transpose(-2, -1)


@op
def reshape(x: Tensor, /, shape: Sequence[int], *, copy: bool | None = None) -> Tensor:
    """Return the elements in another shape, as a view if possible. `copy` demands or forbids one.

    >>> xp = rushlight.array_api
    >>> xp.reshape(xp.arange(4), (2, -1))
    tensor([[0, 1],
            [2, 3]])
    """
    result = x.reshape(as_tuple(shape))
    is_view = result._storage is x._storage
    if copy is False and not is_view:
        raise ValueError(
            f"copy is False, but shape {list(x.shape)} with strides {list(x.stride())} has no "
            f"view of shape {list(result.shape)}"
        )
    return result.clone() if copy and is_view else result


@op
def repeat(x: Tensor, repeats: int | Tensor, /, *, axis: int | None = None) -> Tensor:
    """Repeat each slice along an axis, or each element of the flattened tensor.

    >>> xp = rushlight.array_api
    >>> xp.repeat(xp.arange(2), xp.asarray([1, 3]))
    tensor([0, 1, 1, 1])
    """
    return x.repeat_interleave(
        as_indices(repeats) if isinstance(repeats, Tensor) else repeats, axis
    )


@op
def roll(x: Tensor, /, shift: Axes, *, axis: Axes | None = None) -> Tensor:
    """Shift the elements round along some axes, or as if the tensor were flat.

    >>> xp = rushlight.array_api
    >>> xp.roll(xp.arange(4), 1)
    tensor([3, 0, 1, 2])
    """
    if axis is None:
        return x.roll(shift)
    shifts, axes = as_tuple(shift), as_tuple(axis)
    return x.roll(shifts * len(axes) if len(shifts) == 1 else shifts, axes) if axes else x.clone()


@op
def tile(x: Tensor, repetitions: Sequence[int], /) -> Tensor:
    """Repeat the whole tensor along each axis.

    >>> xp = rushlight.array_api
    >>> xp.tile(xp.arange(2), (2,))
    tensor([0, 1, 0, 1])
    """
    return x.tile(as_tuple(repetitions))


@op
def take(x: Tensor, indices: Tensor, /, *, axis: int | None = None) -> Tensor:
    """Return the slices at some positions along an axis. Negative ones count from the end.

    >>> xp = rushlight.array_api
    >>> xp.take(xp.asarray([5, 6, 7]), xp.asarray([-1, 0]))
    tensor([7, 5])
    """
    return x[(*[slice(None)] * only_axis(x, axis), as_indices(indices))].clone()


@op
def take_along_axis(x: Tensor, indices: Tensor, /, *, axis: int = -1) -> Tensor:
    """Pick elements along an axis, with indices that broadcast against the other axes.

    >>> xp = rushlight.array_api
    >>> xp.take_along_axis(xp.asarray([[5, 6], [7, 8]]), xp.asarray([[1], [0]]))
    tensor([[6],
            [7]])
    """
    return indexing.take_along_dim(x, as_indices(indices), axis)
