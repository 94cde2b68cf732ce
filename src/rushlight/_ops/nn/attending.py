"""Attention and its gradients, a bounded block of queries at a time, so memory is not quadratic.

The backward pass saves only the operands. It works out each block's weights again, and draws the
same random numbers again. Operands of a half type stay so. Scores and sums are in float32, and are
rounded only to be a factor.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from ..._core import dtypes
from ..._core.spec import Spec, spec_of
from ..._kernel.distributions import BERNOULLI
from ..._kernel.reductions import MAX
from ..._prims import (
    Tensor,
    apply,
    assign,
    cast,
    composite,
    copy,
    detached,
    empty,
    positions,
    reduce,
)
from ..._prims.products import product_in, product_like, style_for
from ..._prims.random import draw, sample
from ..blocks import blocks
from ..random.generator import stream_of
from ..random.sampling import chance
from ..reductions.exponentials import EXP_NONPOSITIVE
from ..totals import total
from .dropping import check_probability, thinned

_FEWEST_QUERIES = 64
_FLATNESS = 8  # Of a causal block. A flatter one skips more of the keys that come after it.

Index = tuple[slice, ...]


def _own(index: Index, tensor: Tensor) -> Index:
    """Leave alone the dimensions along which a tensor broadcasts."""
    pairs = zip(index, tensor._spec.shape, strict=False)
    return tuple([slice(None) if size == 1 else part for part, size in pairs])


def _wide(a: Tensor, b: Tensor) -> Tensor:
    return product_in(dtypes.widened(a._spec.dtype), a, b)


def _wide_like(a: Tensor, b: Tensor, like: Spec) -> Tensor:
    return product_like(a, b, spec_of(dtypes.widened(like.dtype), like.shape, like.strides))


class _Block:
    """Some queries of some heads, and the keys that they may see. It draws from `counter` on."""

    def __init__(
        self, heads: Index, rows: slice, seen: slice, shape: tuple[int, ...], counter: int
    ) -> None:
        self.queries, self.keys, self.scores = (*heads, rows), (*heads, seen), (*heads, rows, seen)
        sizes = [len(range(size)[part]) for size, part in zip(shape, self.scores, strict=True)]
        self.spec, self.counter = spec_of(dtypes.bool_, tuple(sizes)), counter
        self.next_counter = counter - (-self.spec.numel // BERNOULLI.count)

    def of_keys(self, tensor: Tensor) -> Tensor:
        return tensor[_own(self.keys, tensor)]

    def weights(
        self, query: Tensor, key: Tensor, mask: Tensor | None, is_causal: bool, scale: float
    ) -> Tensor:
        scores = _wide(query[self.queries], self.of_keys(key).mT) * scale
        masks = [] if mask is None else [mask[_own(self.scores, mask)]]
        if is_causal:
            order = positions(max(query.size(-2), key.size(-2)), dtypes.int32)
            masks.append(order[self.keys[-1]] <= order[: query.size(-2)][self.queries[-1], None])
        for each in masks:
            is_boolean = each._spec.dtype is dtypes.bool_
            scores = scores.where(each, -math.inf) if is_boolean else scores + each
        last = (scores.ndim - 1,)
        highest = reduce(MAX, detached(scores), last, True)
        weights = apply(EXP_NONPOSITIVE, scores - highest.where(highest != -math.inf, 0))
        # A row's largest weight is 1, unless the row is wholly masked, and then they are all 0.
        return weights * total(weights, last, True).clamp(min=1).reciprocal()

    def kept(self, drawn: Tensor) -> Tensor:
        own = drawn + (positions(len(drawn)) == 1) * self.counter if self.counter else drawn
        return sample(own, sampler=BERNOULLI, spec=self.spec)


def _blocks(query: Tensor, key: Tensor, is_causal: bool) -> Iterator[_Block]:
    (*batch, queries, _), keys, counter = query._spec.shape, key.size(-2), 0
    scores = style_for(query).block_bytes // dtypes.float32.itemsize
    height = min(max(scores // keys, _FEWEST_QUERIES), queries)
    if is_causal:
        height = min(height, max(math.isqrt(scores) // _FLATNESS, _FEWEST_QUERIES))
    for heads in blocks(tuple(batch), scores // (height * keys)):
        for (rows,) in blocks((queries,), height):
            seen = slice(min(rows.stop, keys) if is_causal else keys)
            yield (block := _Block(heads, rows, seen, (*batch, queries, keys), counter))
            counter = block.next_counter


def _is_idle(query: Tensor, value: Tensor) -> bool:
    return 0 in query._spec.shape[:-1] or not value._spec.numel


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    drawn: Tensor | None = None,
    *,
    is_causal: bool,
    scale: float,
    p: float = 0.0,
) -> Tensor:
    spec = spec_of(query._spec.dtype, (*query._spec.shape[:-1], value.size(-1)))
    if _is_idle(query, value):
        return copy(0, spec)

    def attended(block: _Block) -> Tensor:
        weights = block.weights(query, key, mask, is_causal, scale)
        weights = weights if drawn is None else thinned(weights, block.kept(drawn), p=p)
        return cast(weights, spec.dtype) @ block.of_keys(value)

    pieces = list(_blocks(query, key, is_causal))
    if len(pieces) == 1:
        return attended(pieces[0])
    result = empty(spec)
    for block in pieces:
        assign(result[block.queries], attended(block))
    return result


class _Sum:
    """An operand's gradient, which is added up from those of its parts."""

    def __init__(self, operand: Tensor) -> None:
        self._operand = operand
        self.total: Tensor | None = None

    def add(self, index: Index, part: Tensor) -> None:
        spec = spec_of(part._spec.dtype, self._operand._spec.shape)
        if part._spec.shape == spec.shape:
            self.total = part if self.total is None else self.total + part
            return
        self.total = copy(0, spec) if self.total is None else self.total
        target = self.total[_own(index, self._operand)]
        assign(target, target + part, is_fresh=True)


def derive(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Any,
    needs: tuple[bool, ...],
    is_causal: bool,
    scale: float,
) -> tuple[Any, ...]:
    return _derive_dropping(grad, query, key, value, mask, None, needs, is_causal, scale, 0.0)


def _derive_dropping(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Any,
    drawn: Tensor | None,
    needs: tuple[bool, ...],
    is_causal: bool,
    scale: float,
    p: float,
) -> tuple[Any, ...]:
    if _is_idle(query, value):
        return (grad.new_zeros(()),) * 4
    of_query, of_key, of_value, of_mask = sums = [*map(_Sum, (query, key, value, mask))]
    dtype = query._spec.dtype
    for block in _blocks(query, key, is_causal):
        weights, own = block.weights(query, key, mask, is_causal, scale), grad[block.queries]
        keys, values = block.of_keys(key), block.of_keys(value)
        kept = None if drawn is None else block.kept(drawn)
        if needs[2]:
            used = weights if kept is None else thinned(weights, kept, p=p)
            of_value.add(block.keys, _wide_like(cast(used, dtype).mT, own, values._spec))
        if not (needs[0] or needs[1] or needs[3]):
            continue
        pulls = _wide(own, values.mT)
        pulls = pulls if kept is None else thinned(pulls, kept, p=p)
        of_scores = weights * (pulls - total(pulls * weights, (pulls.ndim - 1,), True))
        if needs[3]:
            shared = tuple([dim for dim, size in enumerate(mask._spec.shape) if size == 1])
            of_mask.add(block.scores, total(of_scores, shared, True) if shared else of_scores)
        of_products = cast(of_scores * scale, dtype)
        if needs[0]:
            of_query.add(block.queries, of_products @ keys)
        if needs[1]:
            of_key.add(block.keys, _wide_like(of_products.mT, query[block.queries], keys._spec))
    return tuple([each.total for each in sums])


# No prim of a device's: which numbers an element draws depends on how the blocks are cut.
_dropping = composite(attend)
_dropping.derivative("query", "key", "value", "mask")(_derive_dropping)


def attend_and_drop(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, p: float, **options: Any
) -> Tensor:
    check_probability(p)
    drawn = None
    if not _is_idle(query, value):
        *_, last = _blocks(query, key, options["is_causal"])
        drawn = draw(chance(1 - p), stream=stream_of(None), blocks=last.next_counter)
    return _dropping(query, key, value, mask, drawn, p=p, **options)
