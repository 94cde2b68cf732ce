"""The steps that are not elementwise: reductions, positions, gathers and assemblies."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from .._core import spec as specs
from .._core.dtypes import DType, bool_, int32, int64
from .._core.settings import settings
from .._core.spec import Spec
from .._kernel.primitives import ADD
from .._kernel.reductions import MAX, MIN, PROD, SUM, Reduction
from .._lazy.base import Tensor
from .._schedule.steps import Gather, Positions, Reduce
from . import calls
from .assembly import Region, assemble_reals
from .calls import Call, FunctionCall, Prim, StepCall
from .derivatives import Rule
from .elementwise import apply, cast, copy
from .host import guard
from .views import EmptyCall, as_pairs, pairs_spec, view, view_with


class ReducePrim(Prim):
    def rules_for(self, options: Any) -> list[Rule]:
        return _REDUCTION_RULES.get(options["reduction"], [])


REDUCE, POSITIONS = ReducePrim("reduce", names=("x",)), Prim("positions")
GATHER = Prim("gather", names=("source", "offsets"))

_MOST_CALLS = 1 << 11  # Of each kind.
_calls: dict[Any, dict[Any, Call]] = {}
settings.listeners.append(_calls.clear)


def _known(kind: Any) -> dict[Any, Call]:
    known = _calls.get(kind)
    if known is None or len(known) > _MOST_CALLS:
        known = _calls[kind] = {}
    return known


def reduce(reduction: Reduction, tensor: Tensor, dims: tuple[int, ...], keepdim: bool) -> Tensor:
    """Reduce a real tensor in its own type, to a new contiguous one.

    `dims` count from the front. ARGMAX and ARGMIN take exactly one, and give int64. Reducing
    nothing gives the identity.
    """
    known, key = _known(reduction), (tensor._spec, dims, keepdim)
    call = known.get(key)
    if call is None:
        call = _bind_reduction(reduction, key[0], dims, keepdim)
        known[key] = call.having({"reduction": reduction, "dims": dims, "keepdim": keepdim})
    return calls.invoke(call, [tensor])  # type: ignore[no-any-return]


def _bind_reduction(
    reduction: Reduction, source: Spec, dims: tuple[int, ...], keepdim: bool
) -> Call:
    dtype = source.dtype
    if dtype.is_complex:
        raise NotImplementedError(f"{dtype} is not supported, since complex numbers have no order")
    kept = tuple([1 if dim in dims else size for dim, size in enumerate(source.shape)])
    spec = whole = specs.spec_of(int64 if reduction.beats else dtype, kept)
    if not keepdim:
        dropped = tuple([size for dim, size in enumerate(source.shape) if dim not in dims])
        spec = specs.spec_of(whole.dtype, dropped)
    if not source.numel or (source.numel == spec.numel and reduction.beats):
        constant = 0 if reduction.beats else reduction.identity(dtype)
        return FunctionCall(REDUCE, partial(_filled, constant, spec), True)
    cost = source.numel // spec.numel * reduction.combine.cost
    return StepCall(REDUCE, Reduce(reduction.name, whole, (source,), cost, reduction), spec)


def _filled(constant: float, spec: Spec, source: Tensor) -> Tensor:
    return copy(constant, spec)


def _kept(reduced: Tensor, x_spec: Spec, dims: tuple[int, ...]) -> Tensor:
    """Return a view with size 1 in the dimensions that were reduced."""
    return reduced.view([1 if dim in dims else size for dim, size in enumerate(x_spec.shape)])


def _of_sum(grad: Tensor, x_spec: Spec, dims: tuple[int, ...]) -> Tensor:
    return _kept(grad, x_spec, dims)


def shared_by_ties(grad: Tensor, x: Tensor, result: Tensor, dims: tuple[int, ...]) -> Tensor:
    """The rule of a reduction that gives one of its elements."""
    extreme = _kept(result, x._spec, dims)
    is_tied = (x == extreme) | (x.isnan() & extreme.isnan())
    return (_kept(grad, x._spec, dims) / reduce(SUM, is_tied.long(), dims, True)).where(is_tied, 0)


def product_of_others(x: Tensor, combined: Callable[[Reduction, Tensor], Tensor]) -> Tensor:
    """Return the product of each element's companions, given what reduces over it and them.

    This is quick, but at a zero its own derivative is wrong.
    """
    is_zero = x == 0
    factors, zeros = x.masked_fill(is_zero, 1), cast(is_zero, int32)
    return (combined(PROD, factors) / factors).where(combined(SUM, zeros) == zeros, 0)


def _of_product(grad: Tensor, x: Tensor, dims: tuple[int, ...]) -> Tensor:
    if not (dims and x._spec.numel):
        return _kept(grad, x._spec, dims)
    if not calls.is_followed(x):
        others = product_of_others(x, lambda reduction, each: reduce(reduction, each, dims, True))
        return _kept(grad, x._spec, dims) * others
    # With no division, this can be differentiated again.
    last = tuple(range(-len(dims), 0))
    rows = x.movedim(dims, last)
    flat = rows.flatten(last[0])
    is_first = positions(flat._spec.shape[-1]) == 0
    before, after = (
        each.roll(1, -1).masked_fill(is_first, 1).cumprod(-1) for each in (flat, flat.flip(-1))
    )
    others = (before * after.flip(-1)).reshape(rows._spec.shape).movedim(last, dims)
    return _kept(grad, x._spec, dims) * others


_REDUCTION_RULES = {
    SUM: [Rule(_of_sum, (0,), REDUCE.names)],
    PROD: [Rule(_of_product, (0,), REDUCE.names)],
    MAX: [Rule(shared_by_ties, (0,), REDUCE.names)],
    MIN: [Rule(shared_by_ties, (0,), REDUCE.names)],
}


def check_none(failures: Tensor, explain: Callable[..., None], *tensors: Tensor) -> None:
    """If any element of `failures` is not zero, do `check`, whose function then raises.

    Unless one is, only a single bool is read, and the op can still be one native call.
    """
    spec = failures._spec
    if spec.numel:
        flags, dims = cast(failures, bool_), tuple(range(len(spec.shape)))
        guard(reduce(MAX, flags, dims, False) if spec.numel > 1 else flags, explain, *tensors)


def positions(count: int, dtype: DType = int64) -> Tensor:
    """Return 0 to `count - 1` in an integer type. A kernel computes these without any memory."""
    known, spec = _known(POSITIONS), specs.spec_of(dtype, (count,))
    call = known.get(spec)
    if call is None:
        call = (
            StepCall(POSITIONS, Positions("arange", spec, (), 1), spec)
            if count
            else EmptyCall(spec)
        )
        known[spec] = call
    return calls.invoke(call, [])  # type: ignore[no-any-return]


def paired_offsets(offsets: Tensor) -> Tensor:
    """Turn offsets into a complex tensor into offsets into its `as_pairs` view."""
    doubled = apply(ADD, offsets, offsets)
    return view(doubled, (*doubled._spec.shape, 1), (*doubled._spec.strides, 0))


def gather(source: Tensor, layout: Spec, offsets: Tensor) -> Tensor:
    """Return a contiguous copy of some of `source`'s elements.

    `layout` is a view from its first element, with the result's shape and stride 0 where offsets
    choose. Each element is read from its offset further on. The offsets are int64, count elements,
    and broadcast. The caller has checked that they lead to elements of `source`.
    """
    known, key = _known(GATHER), (layout, offsets._spec)
    call = known.get(key)
    if call is None:
        call = known[key] = _bind_gather(layout, key[1]).having({"layout": layout})
    return calls.invoke(call, [source, offsets])  # type: ignore[no-any-return]


def _bind_gather(layout: Spec, offsets: Spec) -> Call:
    spec = specs.spec_of(layout.dtype, layout.shape)
    if not spec.numel:
        return EmptyCall(spec)
    if spec.dtype.is_complex:
        return FunctionCall(GATHER, partial(_gather_pairs, layout, spec), True)
    return StepCall(
        GATHER, Gather("gather", spec, (layout, offsets.broadcast_to(spec.shape)), 3), spec
    )


class Gathered:
    """A gather's gradient. It is scattered only once the rest of its source's gradient is known."""

    def __init__(self, grad: Tensor, layout: Spec, offsets: Tensor) -> None:
        self.grad, self.layout, self.offsets = grad, layout, offsets


GATHER.derivative("source")(lambda grad, layout, offsets: Gathered(grad, layout, offsets))


def _gather_pairs(layout: Spec, spec: Spec, source: Tensor, offsets: Tensor) -> Tensor:
    return view_with(gather(as_pairs(source), pairs_spec(layout), paired_offsets(offsets)), spec)


def assemble(spec: Spec, pieces: Sequence[Tensor], regions: Sequence[Region]) -> Tensor:
    """Return a new tensor with this dense spec, whose regions hold the pieces.

    The regions have the result's type and positive strides, and tile it. A piece broadcasts to its
    region and is converted. With few pieces the work is deferred, and each piece's chain fuses in.
    """
    dtype = spec.dtype
    if not dtype.is_complex:
        reals = [cast(each, dtype) if each._spec.dtype.is_complex else each for each in pieces]
        return assemble_reals(spec, reals, regions)
    pairs = [as_pairs(cast(each, dtype)) for each in pieces]
    doubled = [(pairs_spec(region), 2 * offset) for region, offset in regions]
    return view_with(assemble_reals(pairs_spec(spec), pairs, doubled), spec)
