"""The prims for running totals, products and extremes, and for their gradients."""

from __future__ import annotations

from functools import partial
from typing import Any

from .._core.dtypes import DType, complex128, float64, int64
from .._core.layout import Shape
from .._core.spec import Spec, spec_of
from .._kernel.scan import Scan
from .._lazy.base import Tensor
from .batches import expanded
from .elementwise import cast, contiguous, copy
from .joining import concatenate
from .routines import routine
from .views import empty
from .writing import assign


@routine("scans")
def cumulative(source: Spec, *, scan: Scan, dim: int, dtype: DType) -> Spec | tuple[Spec, Spec]:
    """Scan a contiguous real tensor that has elements. Some scans also return positions."""
    values = spec_of(dtype, source.shape)
    return (values, spec_of(int64, source.shape)) if scan.has_positions else values


def shifted(tensor: Tensor, dim: int, first: float) -> Tensor:
    """Return a contiguous copy with each element one place later, after a number."""
    spec, length = spec_of(tensor._spec.dtype, tensor._spec.shape), tensor._spec.shape[dim]
    start = copy(first, spec_of(spec.dtype, ())).expand(tensor.narrow(dim, 0, 1)._spec.shape)
    return concatenate(start, tensor.narrow(dim, 0, length - 1), dim=dim, spec=spec)


def _by_pairs(links: Tensor, terms: Tensor) -> Tensor:
    """Run a recurrence along the first dimension, from that over every second element."""
    length = terms._spec.shape[0]
    if length == 1:
        return terms
    odd, before = links[1::2], slice(0, length - 1, 2)
    seconds = _by_pairs(odd * links[before], terms[1::2] + odd * terms[before])
    result = empty(spec_of(terms._spec.dtype, terms._spec.shape))
    assign(result[0], terms[0])
    assign(result[1::2], seconds)
    assign(result[2::2], terms[2::2] + links[2::2] * seconds[: (length - 1) // 2])
    return result


def _recurrence_by_pairs(links: Tensor, terms: Tensor, *, dim: int, is_reversed: bool) -> Tensor:
    spec = linear_recurrence.describe(links._spec, terms._spec, dim=dim, is_reversed=is_reversed)
    links, terms = (cast(each, spec.dtype).movedim(dim, 0) for each in (links, terms))
    if is_reversed:
        result = _by_pairs(shifted(links[::-1], 0, 0), terms[::-1])[::-1]
    else:
        result = _by_pairs(links, terms)
    return copy(result.movedim(0, dim), spec)


@routine("scans", composite=_recurrence_by_pairs)
def linear_recurrence(links: Spec, terms: Spec, *, dim: int, is_reversed: bool) -> Spec:
    """Do `recurrence` for contiguous tensors."""
    return spec_of(complex128 if terms.dtype.is_complex else float64, terms.shape)


def recurrence(links: Tensor, terms: Tensor, dim: int, is_reversed: bool = False) -> Tensor:
    """Return each term plus its link times the result before it, in double precision.

    The two have one shape, with elements. A link joins its own place to the one before, also when
    the results run from last to first, so the first link is never used.
    """
    return linear_recurrence(contiguous(links), contiguous(terms), dim=dim, is_reversed=is_reversed)  # type: ignore[no-any-return]


@linear_recurrence.derivative()
def _of_recurrence(
    grad: Tensor, links: Tensor, result: Tensor, dim: int, is_reversed: bool
) -> tuple[Tensor, Tensor]:
    of_terms, result = recurrence(links.conj(), grad, dim, not is_reversed), result.conj()
    earlier, later = (of_terms, result) if is_reversed else (result, of_terms)
    return shifted(earlier, dim, 0) * later, of_terms


def _scan_batches(prim: Any, batch: Shape, *operands: Tensor, dim: int, **options: Any) -> Any:
    whole = [contiguous(expanded(each, batch)) for each in operands]
    if len(whole[0]._spec.shape) == len(batch):  # Each sample is one number.
        found = prim(*[each.unsqueeze(-1) for each in whole], dim=len(batch), **options)
        return tuple([x.view(batch) for x in found]) if type(found) is tuple else found.view(batch)
    return prim(*whole, dim=len(batch) + dim, **options)


cumulative.batching(partial(_scan_batches, cumulative))
linear_recurrence.batching(partial(_scan_batches, linear_recurrence))
