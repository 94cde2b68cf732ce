"""Products with a sparse matrix, whose pattern is given as a walk (see `_kernel/sparse.py`).

They trust the walk, and take contiguous operands of one type. `back` is the transpose's walk, which
only their derivatives read, so it may be empty if there will be none.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from .._core.layout import Shape
from .._core.spec import Spec, spec_of
from .._lazy.base import Tensor
from .batches import expanded
from .elementwise import contiguous, copy
from .indexing import repeated_positions
from .routines import tensor_routine
from .structural import assemble

_MOST_PRODUCTS = 1 << 22  # At a time, where there is no kernel.


def _blocks(walk: Tensor, rows: int, count: int, width: int) -> Iterator[list[Tensor]]:
    """Yield the rows, columns and places of a few entries at a time."""
    if count and width:
        owners = repeated_positions(walk[: rows + 1].diff(), total=count)
        columns, places = walk[rows + 1 :].view(2, count).unbind()
        step = max(_MOST_PRODUCTS // width, 1)
        for start in range(0, count, step):
            yield [each[start : start + step] for each in (owners, columns, places)]


def _add_products(
    values: Tensor, dense: Tensor, walk: Tensor, back: Tensor, *, rows: int
) -> Tensor:
    width = dense._spec.shape[1]
    result = copy(0, spec_of(dense._spec.dtype, (rows, width)))
    for owners, columns, places in _blocks(walk, rows, values._spec.numel, width):
        result.index_add_(0, owners, values[places, None] * dense[columns])
    return result


@tensor_routine("sparse", composite=_add_products)
def sparse_product(values: Spec, dense: Spec, walk: Spec, back: Spec, *, rows: int) -> Spec:
    """Multiply the sparse matrix that has these values by a dense one."""
    assert walk.numel == rows + 1 + 2 * values.numel
    return spec_of(dense.dtype, (rows, dense.shape[1]))


def _count_in(walk: Spec, rows: int) -> int:
    return (walk.numel - rows - 1) // 2


def _sum_products(left: Tensor, right: Tensor, walk: Tensor, back: Tensor) -> Tensor:
    (rows, width), dtype = left._spec.shape, left._spec.dtype
    count = _count_in(walk._spec, rows)
    result = copy(0, spec_of(dtype, (count,)))
    for owners, columns, places in _blocks(walk, rows, count, width):
        result.index_copy_(0, places, (left[owners] * right[columns]).sum(1, dtype=dtype))
    return result


@tensor_routine("sparse", composite=_sum_products)
def sampled_product(left: Spec, right: Spec, walk: Spec, back: Spec) -> Spec:
    """Return the elements of `left @ right.T` that the sparse matrix has entries for."""
    return spec_of(left.dtype, (_count_in(walk, left.shape[0]),))


def _conjugate(tensor: Tensor) -> Tensor:
    return contiguous(tensor.conj_physical())


@sparse_product.derivative("values")  # type: ignore[attr-defined,untyped-decorator]
def _by_values(grad: Tensor, dense: Tensor, walk: Tensor, back: Tensor) -> Tensor:
    return sampled_product(contiguous(grad), _conjugate(dense), walk, back)


@sparse_product.derivative("dense")  # type: ignore[attr-defined,untyped-decorator]
def _by_dense(grad: Tensor, values: Tensor, dense_spec: Spec, walk: Tensor, back: Tensor) -> Tensor:
    rows = dense_spec.shape[0]
    return sparse_product(_conjugate(values), contiguous(grad), back, walk, rows=rows)


@sampled_product.derivative("left")  # type: ignore[attr-defined,untyped-decorator]
def _by_left(grad: Tensor, left_spec: Spec, right: Tensor, walk: Tensor, back: Tensor) -> Tensor:
    return sparse_product(contiguous(grad), _conjugate(right), walk, back, rows=left_spec.shape[0])


@sampled_product.derivative("right")  # type: ignore[attr-defined,untyped-decorator]
def _by_right(grad: Tensor, left: Tensor, right_spec: Spec, walk: Tensor, back: Tensor) -> Tensor:
    return sparse_product(contiguous(grad), _conjugate(left), back, walk, rows=right_spec.shape[0])


def _for_each_sample(prim: Any, batch: Shape, *operands: Tensor, **options: Any) -> Tensor:
    whole = [expanded(each, batch) for each in operands]
    results = [
        prim(*[contiguous(each[sample]) for each in whole], **options)
        for sample in itertools.product(*map(range, batch))
    ]
    spec = results[0]._spec
    regions = [(spec, number * spec.numel) for number in range(math.prod(batch))]
    return assemble(spec_of(spec.dtype, batch + spec.shape), results, regions)


for _prim in (sparse_product, sampled_product):
    _prim.batching(partial(_for_each_sample, _prim))  # type: ignore[attr-defined]
