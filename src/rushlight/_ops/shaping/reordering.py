"""Views with the dimensions in another order."""

from __future__ import annotations

from collections.abc import Sequence
from operator import index

from ..._core.layout import integers, wrap_dim, wrap_dims
from ..._core.spec import Spec, spec_of
from ..._dispatch import op
from ..._dispatch.signs import conjugated
from ..._prims import Tensor, view_with
from ..checks import check_least_rank
from .common import Integers, remembered, spread_or_named

__all__ = ["adjoint", "moveaxis", "movedim", "permute", "swapaxes", "swapdims", "t", "transpose"]


@remembered
def _permuted(spec: Spec, dims: tuple[int, ...]) -> Spec:
    rank = len(spec.shape)
    if len(dims) != rank:
        raise RuntimeError(
            f"a {rank}-d tensor needs an order of {rank} dimensions, not {list(dims)}"
        )
    order = wrap_dims(dims, rank)
    shape, strides = (tuple(each[dim] for dim in order) for each in (spec.shape, spec.strides))
    return spec_of(spec.dtype, shape, strides)


@op(aliases=True)
def permute(input: Tensor, *order: Integers, dims: Sequence[int] | None = None) -> Tensor:
    """Return a view whose dimensions are the input's, in the given order.

    >>> rushlight.zeros(480, 640, 3).permute(2, 0, 1).shape
    torch.Size([3, 480, 640])
    """
    spec = _permuted(input._spec, spread_or_named(order, dims, "dims"))
    return view_with(input, spec)


@remembered
def _transposed(spec: Spec, dim0: int, dim1: int) -> Spec:
    rank = len(spec.shape)
    first, second = wrap_dim(dim0, rank), wrap_dim(dim1, rank)
    swaps = {first: second, second: first}
    return _permuted(spec, tuple(swaps.get(dim, dim) for dim in range(rank)))


@op(aliases=True)
def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Return a view with two dimensions swapped.

    >>> rushlight.zeros(2, 3, 4).transpose(0, -1).shape
    torch.Size([4, 3, 2])
    """
    return view_with(input, _transposed(input._spec, index(dim0), index(dim1)))


swapdims = transpose


@op(aliases=True)
def swapaxes(input: Tensor, axis0: int, axis1: int) -> Tensor:
    """Do `transpose`, under NumPy's name.

    >>> rushlight.zeros(2, 3, 4).swapaxes(0, 1).shape
    torch.Size([3, 2, 4])
    """
    return transpose(input, axis0, axis1)


@op(aliases=True)
def t(input: Tensor) -> Tensor:
    """Return a matrix's transpose as a view. Vectors and 0-d tensors keep their shape.

    >>> rushlight.tensor([[1, 2], [3, 4]]).t()
    tensor([[1, 3],
            [2, 4]])
    """
    spec = input._spec
    if len(spec.shape) > 2:
        raise RuntimeError(f"expected at most 2 dimensions, but got shape {list(spec.shape)}")
    return view_with(input, _transposed(spec, 0, -1))


@remembered
def _moved(spec: Spec, source: tuple[int, ...], destination: tuple[int, ...]) -> Spec:
    if len(source) != len(destination):
        raise RuntimeError(
            f"source {list(source)} and destination {list(destination)} must be equally long"
        )
    rank = len(spec.shape)
    moves = dict(zip(wrap_dims(destination, rank), wrap_dims(source, rank), strict=True))
    others = (dim for dim in range(rank) if dim not in moves.values())
    return _permuted(spec, tuple([moves[n] if n in moves else next(others) for n in range(rank)]))


@op(aliases=True)
def movedim(input: Tensor, source: Integers, destination: Integers) -> Tensor:
    """Return a view with some dimensions in new positions, and the rest in their old order.

    >>> rushlight.zeros(2, 3, 4).movedim(0, -1).shape
    torch.Size([3, 4, 2])
    """
    spec = _moved(input._spec, integers(source), integers(destination))
    return view_with(input, spec)


moveaxis = movedim


@op(aliases=True)
def T(input: Tensor) -> Tensor:
    """A view with the dimensions in reverse order.

    >>> rushlight.zeros(2, 3).T.shape
    torch.Size([3, 2])
    """
    spec = input._spec
    reverse = spec_of(spec.dtype, spec.shape[::-1], spec.strides[::-1])
    return view_with(input, reverse)


@op(aliases=True)
def mT(input: Tensor) -> Tensor:
    """A view with the last two dimensions swapped.

    >>> rushlight.zeros(5, 2, 3).mT.shape
    torch.Size([5, 3, 2])
    """
    if not input._spec.shape:
        return input
    check_least_rank(input, 2)
    return view_with(input, _transposed(input._spec, -2, -1))


@op(aliases=True)
def adjoint(input: Tensor) -> Tensor:
    """Return a view of the conjugate transpose of each matrix.

    >>> rushlight.tensor([[1j], [2]]).adjoint()
    tensor([[0.-1.j, 2.-0.j]])
    """
    swapped = mT(input)
    return conjugated(swapped) if swapped._spec.dtype.is_complex else swapped


@op(aliases=True)
def H(input: Tensor) -> Tensor:
    """The conjugate transpose of one matrix.

    >>> rushlight.tensor([[1j], [2]]).H
    tensor([[0.-1.j, 2.-0.j]])
    """
    if len(input._spec.shape) not in (0, 2):
        raise RuntimeError(
            f"expected a matrix, but got shape {list(input._spec.shape)}; mH takes batches"
        )
    return adjoint.__wrapped__(input)  # type: ignore[attr-defined,no-any-return]
