"""Adds up the gradient of a tensor from those of its views. It all runs inside an op."""

from __future__ import annotations

from typing import Any

from .._core import layout
from .._core.dtypes import widened
from .._core.spec import Spec, spec_of
from .._history.windows import Window
from .._kernel.primitives import ADD
from .._prims import (
    Tensor,
    assemble,
    assign,
    cast,
    constant_in,
    copy,
    moved,
    positions,
    scatter,
    view_with,
)
from .._prims import view as strided
from .._prims.elementwise import laid_out

Part = tuple[Window, Tensor, Tensor | None]  # A view, its gradient, and offsets if it was gathered.

_SLIVER = 4  # Adding more than this fraction of a tensor is better left pending, to be fused.
_MOST_WRITES = 64  # To add a view whose elements overlap. A scatter takes over from there.


def fitted(grad: Tensor, spec: Spec, device: Any) -> Tensor:
    """Give a gradient the shape, type and device of a tensor that was broadcast and converted."""
    shape, own = spec.shape, grad._spec.shape
    if own != shape:
        added = len(own) - len(shape)
        dims = [d for d, size in enumerate(own) if d < added or shape[d - added] == 1 != size]
        grad = grad.sum(dims, True) if dims else grad
        grad = (
            strided(grad, grad._spec.shape[added:], grad._spec.strides[added:])
            if added > 0
            else grad
        )
        grad = view_with(grad, grad._spec.broadcast_to(shape))
    if grad._spec.dtype.is_complex and not spec.dtype.is_complex:
        grad = grad.real
    grad = cast(grad, spec.dtype)
    return grad if device is None else moved(grad, device.name)


def zeros(spec: Spec) -> Tensor:
    """Return zeros of a spec's shape and type, which take no memory."""
    one = spec_of(spec.dtype, ())
    return view_with(copy(0, one), one.broadcast_to(spec.shape))


def held(grad: Tensor, window: Window) -> Tensor:
    """Return a tensor's gradient in the layout of a window's holder."""
    if window.base is None:
        return laid_out(grad, window.holder)
    return _placed(window.holder, None, [(window.base, grad, None)])


def unheld(holder: Tensor, window: Window) -> Tensor:
    """Undo `held`. Elements that share a place in memory share its gradient."""
    base = window.base
    if base is None:
        return holder
    grad = view_with(holder, base.spec, base.offset)
    if base.overlaps:
        ones = zeros(base.spec) + 1
        grad = grad / view_with(held(ones, window), base.spec, base.offset)
    return grad


def total(dense: Tensor | None, parts: list[Part], is_spare: bool = False) -> Tensor:
    """Return the sum of a gradient of the whole tensor, if there is one, and those of its views.

    If the first `is_spare`, small views are added to it in place.
    """
    if is_spare and dense is not None and _are_slivers(parts, dense):
        for window, grad, _ in parts:
            _add_to(view_with(dense, window.spec, window.offset), grad, _MOST_WRITES)
        return dense
    groups: dict[tuple[Spec, Window | None], list[Part]] = {}
    for window, grad, offsets in parts:
        if offsets is None and window.overlaps and 0 in window.spec.strides:
            window, grad = _unexpanded(window, grad)
        if offsets is None and window.covers and window.base is None:
            grad = _rearranged(window, grad)
            dense = grad if dense is None else dense + grad
        else:
            groups.setdefault((window.holder, window.base), []).append((window, grad, offsets))
    for (holder, base), group in groups.items():
        if base is None:
            dense = _placed(holder, dense, group)
        else:
            grad = unheld(_placed(holder, None, group), group[0][0])
            dense = grad if dense is None else dense + grad
    assert dense is not None
    # An empty view adds nothing, but its gradient may be differentiated in its turn.
    return constant_in(dense, *[grad for _, grad, _ in parts if not grad._spec.numel])


def _are_slivers(parts: list[Part], dense: Tensor) -> bool:
    numel = 0
    for window, _, offsets in parts:
        if (
            offsets is not None
            or window.overlaps
            or window.holder is not dense._spec
            or window.base
        ):
            return False
        numel += window.spec.numel
    return _SLIVER * numel <= dense._spec.numel


def _unexpanded(window: Window, grad: Tensor) -> tuple[Window, Tensor]:
    spec = window.spec
    dims = [dim for dim, size in enumerate(spec.shape) if size > 1 and not spec.strides[dim]]
    grad = grad.sum(dims, True) if dims else grad
    narrowed = spec_of(spec.dtype, grad._spec.shape, spec.strides)
    return Window(window.holder, narrowed, window.offset, window.base), grad


def _rearranged(window: Window, grad: Tensor) -> Tensor:
    """Return the gradient of a view that has every element, as a view of it if that can be."""
    holder, spec = window.holder, window.spec
    backwards = [dim for dim, stride in enumerate(spec.strides) if stride < 0]
    grad = grad.flip(backwards) if backwards else grad
    if spec.dtype is not holder.dtype:
        forwards = spec_of(spec.dtype, spec.shape, tuple(map(abs, spec.strides)))
        return view_with(copy(grad, forwards), holder)
    order = sorted(range(len(holder.shape)), key=lambda dim: -holder.strides[dim])
    grad = grad.permute(sorted(range(len(spec.shape)), key=lambda dim: -abs(spec.strides[dim])))
    grad = grad.reshape([holder.shape[dim] for dim in order])
    return grad.permute([order.index(dim) for dim in range(len(order))])


def _placed(holder: Spec, dense: Tensor | None, parts: list[Part]) -> Tensor:
    parts = [part for part in parts if part[1]._spec.numel]
    if (padded := _padded(holder, parts)) is not None:
        return padded if dense is None else dense + padded
    result = copy(0 if dense is None else dense, _widened(holder))
    for window, grad, offsets in parts:
        target = view_with(result, _widened(window.spec), window.offset)
        if offsets is None:
            _add_to(target, grad, _MOST_WRITES)
        else:
            scatter(target, target._spec, offsets, grad, ADD)
    return laid_out(result, holder)


def _widened(spec: Spec) -> Spec:
    """Half types add up in float32, or a row that is used often would stop growing."""
    return spec_of(widened(spec.dtype), spec.shape, spec.strides)


def _padded(holder: Spec, parts: list[Part]) -> Tensor | None:
    """Join views that lie one after another along one dimension, with zeros between them."""
    boxes = [window.box() if offsets is None else None for window, _, offsets in parts]
    if not parts or None in boxes:
        return None
    cut = {dim for box in boxes for dim, size in enumerate(holder.shape) if len(box[dim]) != size}  # type: ignore[index]
    if len(cut) != 1:
        return None
    (dim,), pieces, regions, reached = cut, [], [], 0
    spans = sorted([(box[dim].start, box[dim].stop, n) for n, box in enumerate(boxes)])  # type: ignore[index]
    nothing = copy(0, spec_of(holder.dtype, ()))
    for start, stop, number in [*spans, (holder.shape[dim], 0, -1)]:
        if start < reached:
            return None
        if start > reached:
            shape = (*holder.shape[:dim], start - reached, *holder.shape[dim + 1 :])
            regions.append(
                (spec_of(holder.dtype, shape, holder.strides), reached * holder.strides[dim])
            )
            pieces.append(nothing)
        if number >= 0:
            window, grad, _ = parts[number]
            regions.append((window.spec, window.offset))
            pieces.append(grad)
        reached = stop
    return assemble(holder, pieces, regions)


def _add_to(target: Tensor, grad: Tensor, most_writes: int) -> None:
    """Add to a view whose elements may overlap."""
    spec = target._spec
    if not layout.may_overlap_itself(spec.shape, spec.strides):
        assign(target, target + grad, is_fresh=True)
        return
    size, dim = min(
        [(size, dim) for dim, size in enumerate(spec.shape) if size > 1 and _collides(spec, dim)]
    )
    if size <= most_writes:
        for n in range(size):
            _add_to(target.select(dim, n), grad.select(dim, n), most_writes // size)
        return
    rank = len(spec.shape)
    offsets: Any = 0
    for dim, (size, stride) in enumerate(zip(spec.shape, spec.strides, strict=True)):
        offsets = offsets + positions(size).view(size, *[1] * (rank - dim - 1)) * stride
    scatter(target, spec_of(spec.dtype, spec.shape, (0,) * rank), offsets, grad, ADD)


def _collides(spec: Spec, dim: int) -> bool:
    """Say whether a dimension's steps interleave with those of another, or of several."""
    sizes = [*zip(map(abs, spec.strides), spec.shape, strict=True)]
    stride, size = sizes.pop(dim)
    below = sum([(count - 1) * step for step, count in sizes if step <= stride])
    return stride <= below or any(
        [count > 1 and stride <= step <= below + (size - 1) * stride for step, count in sizes]
    )
