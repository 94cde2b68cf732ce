"""Results that are made of pieces, such as a concatenation or a complex tensor."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache, partial

from .._core.layout import Shape
from .._core.settings import settings
from .._core.spec import Spec
from .._lazy import writes
from .._lazy.base import Tensor
from .._schedule.steps import Assemble
from .batches import aligned, over_batch, stacked
from .calls import Call, FunctionCall, Prim, StepCall, invoke
from .views import EmptyCall, empty, pairs_spec, part_spec, view_with

Region = tuple[Spec, int]  # A view of a result, as its spec and its offset.

ASSEMBLE = Prim("assemble")
MOST_FUSED = 16


def assemble_reals(spec: Spec, pieces: Sequence[Tensor], regions: Sequence[Region]) -> Tensor:
    """Do `assemble` where nothing is complex."""
    filled = [number for number, (region, _) in enumerate(regions) if region.numel]
    kinds = tuple([pieces[number]._spec for number in filled])
    call = _bind(spec, kinds, tuple([regions[number] for number in filled]), spec)
    return invoke(call, [pieces[number] for number in filled])  # type: ignore[no-any-return]


def join_parts(real: Tensor, imaginary: Tensor, spec: Spec) -> Tensor:
    """Return a complex tensor with this dense spec. Reading one part back fuses through it."""
    return invoke(_bind_parts(real._spec, imaginary._spec, spec), [real, imaginary])  # type: ignore[no-any-return]


@lru_cache(maxsize=1 << 11)
def _bind_parts(real: Spec, imaginary: Spec, spec: Spec) -> Call:
    part = part_spec(spec)
    return _bind(pairs_spec(spec), (real, imaginary), ((part, 0), (part, 1)), spec)


@lru_cache(maxsize=1 << 11)
def _bind(spec: Spec, pieces: tuple[Spec, ...], regions: tuple[Region, ...], shown: Spec) -> Call:
    if not spec.numel:
        return EmptyCall(shown)
    if len(pieces) > MOST_FUSED:
        call = FunctionCall(ASSEMBLE, partial(_piece_by_piece, spec, regions))
        return call.having({"regions": regions, "spec": spec})
    return assembly_call(spec, pieces, regions, shown)


def assembly_call(
    spec: Spec, pieces: tuple[Spec, ...], regions: tuple[Region, ...], shown: Spec
) -> Call:
    """Return one step for any number of real pieces, none of which is empty."""
    views = [piece.broadcast_to(own.shape) for piece, (own, _) in zip(pieces, regions, strict=True)]
    step = Assemble("assemble", spec, tuple(views), 0)
    step.regions = regions
    return StepCall(ASSEMBLE, step, shown).having({"regions": regions})


def _piece_by_piece(spec: Spec, regions: tuple[Region, ...], *pieces: Tensor) -> Tensor:
    result = empty(spec)
    for piece, (region, offset) in zip(pieces, regions, strict=True):
        writes.write(view_with(result, region, offset), piece, None, None, False)
    return result


@ASSEMBLE.batching
def _of_batches(batch: Shape, *pieces: Tensor, regions: tuple[Region, ...], spec: Spec) -> Tensor:
    whole = stacked(spec, batch)
    wide = [(over_batch(region, batch, whole), offset) for region, offset in regions]
    pairs = zip(pieces, wide, strict=True)
    return assemble_reals(whole, [aligned(x, batch, len(own.shape)) for x, (own, _) in pairs], wide)


@ASSEMBLE.derivative()
def _pieces_of(grad: Tensor, result_spec: Spec, regions: tuple[Region, ...]) -> tuple[Tensor, ...]:
    from .elementwise import laid_out

    whole = laid_out(grad, result_spec)
    return tuple([view_with(whole, region, offset) for region, offset in regions])


settings.listeners += _bind.cache_clear, _bind_parts.cache_clear
