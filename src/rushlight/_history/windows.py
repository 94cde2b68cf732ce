"""Where a view's elements lie among those of the tensor that it views.

Prims place a view by strides in memory, but a gradient need not be laid out as its tensor is. So a
window places the view in a *holder*: a dense layout that any gradient of that tensor can be given.
"""

from __future__ import annotations

from functools import lru_cache
from operator import mul

from .._core import layout
from .._core.spec import Spec, spec_of
from .._prims.elementwise import dense_spec

Box = list[range]  # Some indices along each dimension.


class Window:
    """A view with this spec, `offset` of its own elements into a dense tensor of `holder`.

    If `base` is None, the holder has the viewed tensor's shape. Otherwise it is flat, as the memory
    is, and `base` is the viewed tensor's own window in it.
    """

    def __init__(self, holder: Spec, spec: Spec, offset: int, base: Window | None = None) -> None:
        self.holder, self.spec, self.offset, self.base = holder, spec, offset, base
        self.overlaps = is_ambiguous(spec)
        self.covers = spec.nbytes == holder.nbytes and not self.overlaps

    def box(self) -> Box | None:
        """Return the holder's indices that it has, if it has all their combinations."""
        holder, spec = self.holder, self.spec
        if self.overlaps or spec.dtype is not holder.dtype or min(spec.strides, default=0) < 0:
            return None
        found = _locate([*zip(holder.shape, holder.strides, strict=True)], spec, self.offset)
        if found is None:
            return None
        volume = 1
        for indices in found[2]:
            volume *= len(indices)
        return found[2] if volume == spec.numel else None


def is_ambiguous(spec: Spec) -> bool:
    """Say whether a place in memory may stand for several of a tensor's elements."""
    return not spec.is_dense and layout.may_overlap_itself(spec.shape, spec.strides)


@lru_cache(maxsize=1 << 12)
def window_of(base: Spec, view: Spec, shift: int) -> Window | None:
    """Place a view that starts `shift` bytes after its base. None means that it is all the same."""
    is_alike = (base.dtype, base.shape, shift) == (view.dtype, view.shape, 0)
    if is_alike and (not base.numel or layout.has_strides(base.shape, base.strides, view.strides)):
        return None
    holder = dense_spec(base)
    if not view.numel:
        return Window(holder, view, 0)
    if not base.is_dense and base.dtype is view.dtype and base.numel and not is_ambiguous(base):
        runs, steps = _runs(base, holder)
        if (found := _locate(runs, view, shift // view.itemsize)) is not None:
            start, *strides = [sum(map(mul, each, steps)) for each in (found[0], *found[1])]
            return Window(holder, spec_of(view.dtype, view.shape, tuple(strides)), start)
    return in_memory(base, view, shift)


@lru_cache(maxsize=1 << 10)
def in_memory(base: Spec, view: Spec, shift: int) -> Window:
    """Do `window_of` with a holder that has the same gaps as the memory, so offsets suit it too."""
    start = min(base.low * base.itemsize, shift + view.low * view.itemsize)
    stop = max(base.high * base.itemsize, shift + view.high * view.itemsize)
    if base.is_dense and (start, stop) == (0, base.nbytes) and not shift % view.itemsize:
        return Window(dense_spec(base), view, shift // view.itemsize)
    start -= (start - shift) % view.itemsize
    start -= start % base.itemsize
    holder = spec_of(base.dtype, (-((start - stop) // base.itemsize),))
    own = Window(holder, base, -start // base.itemsize)
    return Window(holder, view, (shift - start) // view.itemsize, own)


def _runs(base: Spec, holder: Spec) -> tuple[list[tuple[int, int]], list[int]]:
    """Merge the dimensions that a view may cross. Return sizes and strides, and the holder's."""
    runs: list[tuple[int, int]] = []
    steps: list[int] = []
    for step, size, stride in sorted(zip(holder.strides, base.shape, base.strides, strict=True)):
        if size > 1 and runs and stride == runs[-1][0] * runs[-1][1]:
            runs[-1] = size * runs[-1][0], runs[-1][1]
        elif size > 1:
            runs.append((size, stride))
            steps.append(step)
    return runs, steps


def _index_at(dims: list[tuple[int, int]], offset: int) -> list[int] | None:
    """Return the index of the element at an offset, given each dimension's size and stride."""
    offset -= sum([(size - 1) * stride for size, stride in dims if stride < 0])
    index = [0] * len(dims)
    for dim in sorted(range(len(dims)), key=lambda dim: -abs(dims[dim][1])):
        size, stride = dims[dim]
        if size > 1:
            count, offset = divmod(offset, abs(stride))
            if not 0 <= count < size:
                return None
            index[dim] = count if stride > 0 else size - 1 - count
    return None if offset else index


def _locate(
    dims: list[tuple[int, int]], view: Spec, offset: int
) -> tuple[list[int], list[list[int]], Box] | None:
    """Return a view's first index, how each of its dimensions moves that, and the indices' ranges.

    There are none if it leaves the elements, or wraps from one dimension into the next.
    """
    if (first := _index_at(dims, offset)) is None:
        return None
    lowest, highest, moves = first[:], first[:], []
    for size, stride in zip(view.shape, view.strides, strict=True):
        if (second := _index_at(dims, offset + stride * (size > 1))) is None:
            return None
        moves.append([after - before for before, after in zip(first, second, strict=True)])
        for dim, move in enumerate(moves[-1]):
            (lowest if move < 0 else highest)[dim] += move * (size - 1)
    ranges = [range(low, high + 1) for low, high in zip(lowest, highest, strict=True)]
    if any([own.start < 0 or own.stop > size for own, (size, _) in zip(ranges, dims, strict=True)]):
        return None
    return first, moves, ranges
