"""Products with a sparse matrix, whose pattern is given as a walk (see `_kernel/sparse.py`).

They trust the walk, and take contiguous operands of one type. `back` is the transpose's walk, which
only their derivatives read, so it may be empty if there will be none.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from functools import partial
from typing import Any

from .._core.dtypes import int64
from .._core.layout import Shape
from .._core.spec import Spec, spec_of
from .._lazy.base import Tensor
from .batches import expanded
from .elementwise import contiguous, copy
from .indexing import repeated_positions
from .routines import tensor_routine
from .structural import assemble

_MOST_PRODUCTS = 1 << 22  # At a time, where there is no kernel.


def _entries(walk: Tensor, rows: int, count: int) -> list[Tensor]:
    """Return each entry's row, its column and its value's place."""
    owners = repeated_positions(walk[: rows + 1].diff(), total=count)
    return [owners, *walk[rows + 1 :].view(2, count).unbind()]


def _blocks(walk: Tensor, rows: int, count: int, width: int) -> Iterable[tuple[Tensor, ...]]:
    """Do `_entries`, a few at a time."""
    if not (count and width):
        return ()
    step = max(_MOST_PRODUCTS // width, 1)
    return zip(*[each.split(step) for each in _entries(walk, rows, count)], strict=True)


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


def _search_products(
    values: Tensor, dense: Tensor, walk: Tensor, *, rows: int, is_max: bool
) -> Tensor:
    count, step = values._spec.numel, max(_MOST_PRODUCTS // values._spec.numel, 1)
    owners, columns, places = _entries(walk, rows, count)
    result = copy(count, spec_of(int64, (rows, dense._spec.shape[1])))
    for block, found in zip(dense.split(step, 1), result.split(step, 1), strict=True):
        products = values[places, None] * block[columns] * (1 if is_max else -1)
        targets = owners[:, None].expand_as(products)
        best = products.new_full(found.shape, -math.inf).scatter_reduce(
            0, targets, products, "amax"
        )
        ties = places[:, None].where((products == best[owners]) | products.isnan(), count)
        found.scatter_reduce_(0, targets, ties, "amin")
    return result.masked_fill(result == count, -1)


@tensor_routine("sparse", composite=_search_products)
def extreme_places(values: Spec, dense: Spec, walk: Spec, *, rows: int, is_max: bool) -> Spec:
    """Return which value gives the first greatest or least product, or -1 in a row with none."""
    assert walk.numel == rows + 1 + 2 * values.numel
    return spec_of(int64, (rows, dense.shape[1]))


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


for _prim in (sparse_product, sampled_product, extreme_places):
    _prim.batching(partial(_for_each_sample, _prim))  # type: ignore[attr-defined]
