"""Views of consecutive parts of a tensor."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, pairwise
from operator import index
from typing import Any

from ..._core.dtypes import int64, uint64
from ..._core.layout import integers, wrap_dim
from ..._dispatch import op
from ..._prims import Tensor, array_of, view_with
from ..checks import check_least_rank
from ..naming import method_named
from .common import Integers
from .windows import narrow, narrowed, slices_of

__all__ = [
    "chunk",
    "dsplit",
    "hsplit",
    "split",
    "split_with_sizes",
    "tensor_split",
    "unbind",
    "vsplit",
]

_SLICES_PER_RUN = 64


def _dim_and_size(input: Tensor, dim: int) -> tuple[int, int]:
    check_least_rank(input, 1)
    shape = input._spec.shape
    dim = wrap_dim(dim, len(shape))
    return dim, shape[dim]


def _between(input: Tensor, dim: int, bounds: Sequence[int]) -> tuple[Tensor, ...]:
    """Return the views from each bound to the next."""
    whole = input._spec
    stride = whole.strides[dim]
    return tuple(
        [
            view_with(input, narrowed(whole, dim, max(stop - start, 0))[0], start * stride)
            for start, stop in pairwise(bounds)
        ]
    )


@op(aliases=True)
def split_with_sizes(input: Tensor, split_sizes: Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Return views with the given sizes along `dim`, which must add up to its size.

    >>> rushlight.arange(5).split_with_sizes([1, 4])
    (tensor([0]), tensor([1, 2, 3, 4]))
    """
    (dim, size), sizes = _dim_and_size(input, dim), integers(split_sizes)
    if sum(sizes) != size or min(sizes, default=0) < 0:
        raise RuntimeError(
            f"the sizes {list(sizes)} must not be negative, and must add up to {size}, the size of "
            f"dimension {dim}"
        )
    return _between(input, dim, [0, *accumulate(sizes)])


@op(aliases=True)
def split(tensor: Tensor, split_size_or_sections: Integers, dim: int = 0) -> tuple[Tensor, ...]:
    """Return views of one size along `dim`, but for a shorter last one, or of the listed sizes.

    >>> rushlight.split(rushlight.arange(5), 2)
    (tensor([0, 1]), tensor([2, 3]), tensor([4]))
    """
    if isinstance(split_size_or_sections, tuple | list):
        return split_with_sizes(tensor, split_size_or_sections, dim)
    (dim, size), step = _dim_and_size(tensor, dim), index(split_size_or_sections)  # type: ignore[arg-type]
    if step < min(size, 1):
        raise RuntimeError(
            f"cannot split dimension {dim}, of size {size}, into parts of size {step}"
        )
    return _between(tensor, dim, [*range(0, size or 1, step or 1), size])


@method_named("split")
def split_method(input: Tensor, split_size: Integers, dim: int = 0) -> tuple[Tensor, ...]:
    """Do `rushlight.split`, whose second parameter has another name.

    >>> rushlight.arange(5).split([2, 3])
    (tensor([0, 1]), tensor([2, 3, 4]))
    """
    return split(input, split_size, dim)


@op(aliases=True)
def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """Return at most `chunks` views along `dim`, of one size but for a shorter last one.

    >>> rushlight.arange(5).chunk(2)
    (tensor([0, 1, 2]), tensor([3, 4]))
    """
    if (count := index(chunks)) <= 0:
        raise RuntimeError(f"the number of chunks must be positive, but is {count}")
    dim, size = _dim_and_size(input, dim)
    starts = range(0, size, -(-size // count)) if size else [0] * count
    return _between(input, dim, [*starts, size])


def _only(*spellings: Integers | Tensor | None) -> Any:
    given = [each for each in spellings if each is not None]
    if len(given) != 1:
        raise TypeError("expected either a number of sections or a sequence of indices")
    return given[0]


@op(aliases=True)
def tensor_split(
    input: Tensor,
    indices_or_sections: Integers | Tensor | None = None,
    dim: int = 0,
    *,
    sections: int | None = None,
    indices: Sequence[int] | None = None,
    tensor_indices_or_sections: Tensor | None = None,
) -> tuple[Tensor, ...]:
    """Return views along `dim`: a number of nearly equal ones, or those between listed indices.

    >>> rushlight.arange(7).tensor_split(3)
    (tensor([0, 1, 2]), tensor([3, 4]), tensor([5, 6]))
    """
    cuts = _only(indices_or_sections, sections, indices, tensor_indices_or_sections)
    dim, size = _dim_and_size(input, dim)
    if isinstance(cuts, Tensor):
        if cuts._spec.dtype not in (int64, uint64) or len(cuts._spec.shape) > 1:
            raise RuntimeError(f"expected a 0-d or 1-d int64 tensor of indices, not {cuts._spec}")
        cuts = array_of(cuts).tolist()
    if isinstance(cuts, Sequence):
        inner = [slice(cut).indices(size)[1] for cut in cuts]
        return _between(input, dim, [0, *inner, size])
    count = index(cuts)
    if count <= 0:
        raise RuntimeError(f"the number of sections must be positive, but is {count}")
    least, longer = divmod(size, count)
    return _between(input, dim, [part * least + min(part, longer) for part in range(count + 1)])


def _split_evenly(input: Tensor, cuts: Integers, dim: int, rank: int) -> tuple[Tensor, ...]:
    check_least_rank(input, rank)
    size = input._spec.shape[dim]
    if not isinstance(cuts, Sequence) and (index(cuts) == 0 or size % index(cuts)):
        raise RuntimeError(
            f"dimension {dim}, of size {size}, does not split into {cuts} equal parts"
        )
    return tensor_split(input, cuts, dim)


@op(aliases=True)
def hsplit(
    input: Tensor,
    indices_or_sections: Integers | None = None,
    *,
    sections: int | None = None,
    indices: Sequence[int] | None = None,
) -> tuple[Tensor, ...]:
    """Split columns, or a vector's elements, into equal views or at the listed indices.

    >>> rushlight.arange(4).view(1, 4).hsplit(2)
    (tensor([[0, 1]]), tensor([[2, 3]]))
    """
    cuts = _only(indices_or_sections, sections, indices)
    return _split_evenly(input, cuts, int(len(input._spec.shape) > 1), 1)


@op(aliases=True)
def vsplit(
    input: Tensor,
    indices_or_sections: Integers | None = None,
    *,
    sections: int | None = None,
    indices: Sequence[int] | None = None,
) -> tuple[Tensor, ...]:
    """Split rows into equal views or at the listed indices.

    >>> rushlight.arange(4).view(2, 2).vsplit(2)
    (tensor([[0, 1]]), tensor([[2, 3]]))
    """
    cuts = _only(indices_or_sections, sections, indices)
    return _split_evenly(input, cuts, 0, 2)


@op(aliases=True)
def dsplit(
    input: Tensor,
    indices_or_sections: Integers | None = None,
    *,
    sections: int | None = None,
    indices: Sequence[int] | None = None,
) -> tuple[Tensor, ...]:
    """Split the third dimension into equal views or at the listed indices.

    >>> rushlight.arange(3).view(1, 1, 3).dsplit([1])
    (tensor([[[0]]]), tensor([[[1, 2]]]))
    """
    cuts = _only(indices_or_sections, sections, indices)
    return _split_evenly(input, cuts, 2, 3)


@op(aliases=True)
def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """Return a view of each slice along `dim`.

    >>> rushlight.tensor([[1, 2], [3, 4]]).unbind(1)
    (tensor([1, 3]), tensor([2, 4]))
    """
    spec, count, stride = slices_of(input._spec, index(dim))
    return tuple([view_with(input, spec, position * stride) for position in range(count)])


def iterate(input: Tensor) -> Iterator[Tensor]:
    """Yield a view of each slice along the first dimension.

    >>> list(rushlight.tensor([[1, 2], [3, 4]]))
    [tensor([1, 2]), tensor([3, 4])]
    """
    if not input._spec.shape:
        raise TypeError("iteration over a 0-d tensor")
    # A run at a time is quicker than a slice at a time, and the first need not wait for the last.
    size = input._spec.shape[0]
    if size <= _SLICES_PER_RUN:
        return iter(unbind(input))
    starts = range(0, size, _SLICES_PER_RUN)
    runs = (narrow(input, 0, start, min(_SLICES_PER_RUN, size - start)) for start in starts)
    return chain.from_iterable(map(unbind, runs))
