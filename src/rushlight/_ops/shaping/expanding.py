"""Views that show each element several times, with strides of 0."""

from __future__ import annotations

from collections.abc import Sequence

from ..._core import layout
from ..._core.layout import Shape, Size, integers
from ..._core.spec import Spec, spec_of
from ..._dispatch import op
from ..._prims import Tensor, view_with
from .common import Integers, remembered, replaced, spread_or_named
from .reshaping import with_shape

__all__ = ["broadcast_shapes", "broadcast_tensors", "broadcast_to", "meshgrid"]


@remembered
def _expanded(spec: Spec, sizes: Shape) -> Spec:
    added = len(sizes) - len(spec.shape)
    if added < 0 or min(sizes[:added], default=0) < 0:
        raise RuntimeError(
            f"cannot expand shape {list(spec.shape)} to {list(sizes)}: every dimension needs a "
            "size, and only existing ones may be -1"
        )
    shape = tuple(spec.shape[dim] if n == -1 else n for dim, n in enumerate(sizes, -added))
    strides = list(layout.broadcast_strides(spec.shape, spec.strides, shape))
    for dim in reversed(range(added if spec.shape else 0)):
        if shape[dim] == 1:  # PyTorch gives it the stride that `unsqueeze` would.
            strides[dim] = shape[dim + 1] * strides[dim + 1]
    return spec_of(spec.dtype, shape, tuple(strides))


def _expand(input: Tensor, sizes: Shape) -> Tensor:
    return view_with(input, _expanded(input._spec, sizes))


@op(aliases=True)
def expand(input: Tensor, *sizes: Integers, size: Sequence[int] | None = None) -> Tensor:
    """Return a view that repeats along new leading dimensions and those of size 1. -1 keeps a size.

    >>> rushlight.tensor([[1], [2]]).expand(-1, 3)
    tensor([[1, 1, 1],
            [2, 2, 2]])
    """
    return _expand(input, spread_or_named(sizes, size, "size"))


@op(aliases=True)
def expand_as(input: Tensor, other: Tensor) -> Tensor:
    """Expand to `other`'s shape.

    >>> rushlight.tensor(7).expand_as(rushlight.zeros(3))
    tensor([7, 7, 7])
    """
    return _expand(input, other._spec.shape)


broadcast_to = expand


@op
def broadcast_shapes(*shapes: Integers) -> Size:
    """Return the shape that tensors of these shapes broadcast to.

    >>> rushlight.broadcast_shapes((3, 1), (4,))
    torch.Size([3, 4])
    """
    read = [integers(shape) for shape in shapes]
    for shape in read:
        if min(shape, default=0) < 0:
            raise ValueError(f"shape {list(shape)} has a negative size")
    return Size(layout.broadcast_shapes(*read))


@op(aliases_any=True, mixes_devices=True)
def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """Return each tensor expanded to the shape that they all broadcast to.

    >>> rushlight.broadcast_tensors(rushlight.tensor(7), rushlight.arange(2))
    (tensor([7, 7]), tensor([0, 1]))
    """
    shape = layout.broadcast_shapes(*[tensor._spec.shape for tensor in tensors])
    return tuple([each if each._spec.shape == shape else _expand(each, shape) for each in tensors])


@op(aliases_any=True)
def meshgrid(
    *tensors: Tensor | Sequence[Tensor], indexing: str | None = None
) -> tuple[Tensor, ...]:
    """Return views of vectors, each along its own dimension of one grid.

    With `indexing="xy"` the first two dimensions are swapped.

    >>> rows, columns = rushlight.meshgrid(rushlight.arange(2), rushlight.arange(3), indexing="ij")
    >>> rows * 10 + columns
    tensor([[ 0,  1,  2],
            [10, 11, 12]])
    """
    is_listed = len(tensors) == 1 and isinstance(tensors[0], tuple | list)
    vectors: list[Tensor] = list(tensors[0] if is_listed else tensors)  # type: ignore[arg-type]
    specs = [vector._spec for vector in vectors]
    if not specs or any(len(s.shape) > 1 or s.dtype is not specs[0].dtype for s in specs):
        raise RuntimeError(f"expected one or more 0-d or 1-d tensors of one dtype, but got {specs}")
    if indexing not in (None, "ij", "xy"):
        raise RuntimeError(f"indexing must be 'ij' or 'xy', not {indexing!r}")
    dims = list(range(len(specs)))
    if indexing == "xy":
        dims[:2] = reversed(dims[:2])
    shape, ones = tuple(specs[dim].numel for dim in dims), (1,) * len(dims)
    pairs = zip(dims, vectors, strict=True)
    lines = [with_shape(vector, replaced(ones, dim, -1)) for dim, vector in pairs]
    return tuple([_expand(line, shape) for line in lines])
