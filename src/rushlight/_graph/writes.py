"""Writes into tensors, as if every earlier op had already run."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from .._backends.cpu.completion import LONG, finish, unfinished
from .._core import layout
from .._core.dtypes import uint8
from .._core.settings import settings
from .._core.spec import Spec, spec_of
from .._kernel.casts import cast_array
from .._kernel.primitives import Primitive
from .._schedule.program import Status
from .._schedule.steps import Write
from .base import Tensor, as_pairs, bytes_of, empty, holding, over, view
from .elementwise import Operand, cast, clone, copy
from .evaluate import evaluate, plan_of, run
from .fusing import is_fusing
from .hazards import leave_copy_to_readers, make_exclusive, reads_elsewhere_in_target
from .host import array_of, is_ready, make_ready, quietly
from .places import common_queue, device_of, on
from .record import record
from .state import state
from .structured import MOST_PIECES, Region, assemble_few, element_offsets, paired_offsets
from .tape import refuse
from .trace import Trace
from .values import Storage, Value, nearest_live, nothing, readers_of

shared_values: weakref.WeakSet[Value] = weakref.WeakSet()
# Inside `fuse`, a shared storage may point at a pending value. This is the memory it must go to.
homes: dict[Storage, Value] = {}
_MOST_SHARED_TO_SEARCH = 256
_IN_PLACE = int(Status.IN_PLACE)


def assign(target: Tensor, source: Operand, *, is_fresh: bool = False) -> None:
    """Write a number, or a tensor that broadcasts, to `target`, converting to its type.

    A fresh source is one that the caller has just made, and gives up.
    """
    if settings.has_gpu and _is_elsewhere(target, source):
        with on(device_of(target), target):
            return assign(target, source, is_fresh=is_fresh)
    spec, storage = target._spec, target._storage
    if isinstance(source, Tensor):
        if source._spec is not spec:
            source._spec.broadcast_to(spec.shape)
        elif source._storage is storage and source._offset == target._offset:
            return
        if not spec.is_dense and (source._spec.numel > 1 or is_fresh):
            check_distinct(target)
    if not spec.numel:
        return
    is_whole = spec.is_dense and spec.nbytes == storage.value.nbytes
    is_whole = is_whole and storage.value.packed is None
    if is_whole and (storage.value.pin is None or _may_leave_home(storage)):
        is_reusable = (
            is_fresh
            and isinstance(source, Tensor)
            and source._spec is spec
            and source._storage.value.nbytes == spec.nbytes
        )
        fresh = source if is_reusable else copy(source, spec)
        value = fresh._storage.value  # type: ignore[union-attr]
        value.status |= _IN_PLACE
        if state.tape is not None:
            state.tape.note_overwrite(storage)
        storage.point_at(value)
        return
    if not isinstance(source, Tensor):
        source, is_fresh = copy(source, spec_of(spec.dtype, ())), True
    if source._spec.numel == 1 and 0 in spec.strides:
        shape = tuple([n if step else 1 for n, step in zip(spec.shape, spec.strides, strict=True)])
        target = view(target, shape, spec.strides)
    _write(target, source, None, None, is_fresh)


def _is_elsewhere(target: Tensor, source: Operand) -> bool:
    """Say whether a write is for another device than the op's. Its source must be there too."""
    if isinstance(source, Tensor):
        common_queue([target, source])
    return device_of(target) is not state.device


def scatter(
    target: Tensor, offsets: Tensor, source: Tensor, combine: Primitive | None = None
) -> None:
    """Write each element of `source` to `target`'s, further on by its offset, in row-major order.

    `target` and `offsets` are as for `gather`, and `source` broadcasts. With `combine`, the element
    becomes `combine(old, new)`; for complex tensors it acts on each part.
    """
    source._spec.broadcast_to(target._spec.shape)
    if target._spec.numel:
        _write(target, cast(source, target._spec.dtype), offsets, combine, False)


def check_distinct(target: Tensor) -> None:
    """Refuse to write to a tensor whose own elements share memory."""
    spec = target._spec
    if not layout.may_overlap_itself(spec.shape, spec.strides):
        return
    if spec.numel <= spec.high - spec.low:  # Unusual strides can interleave without overlapping.
        steps = (np.arange(n) * stride for n, stride in zip(spec.shape, spec.strides, strict=True))
        if np.unique(sum(np.ix_(*steps))).size == spec.numel:
            return
    raise RuntimeError(
        f"several elements of the target (shape {list(spec.shape)}, strides {list(spec.strides)}) "
        "share one memory location; clone() it before writing"
    )


def _may_leave_home(storage: Storage) -> bool:
    """Say whether a storage that was once shared may point at a new value, and note its home."""
    value = storage.value
    if not value.is_shared:
        return True
    if not (is_fusing() and settings.fuse) or len(shared_values) > _MOST_SHARED_TO_SEARCH:
        return False
    if any(other is not value and other.overlaps(value) for other in shared_values):
        return False
    state.has_chores = True
    homes[storage] = value
    return True


def settle() -> None:
    """Run all the pending work that reads or writes shared memory."""
    while homes:
        storage, home = next(reversed(homes.items()))
        if (latest := storage.value) is not home:
            writes = state.writes
            try:
                _go_home(storage, home)
            except BaseException:
                unfinished[_stay_away] = storage, latest, writes
                finish()
                raise
        del homes[storage]
    try:
        evaluate(nearest_live(readers_of(state.exposed)))
    except BaseException:
        for value in state.exposed:
            leave_copy_to_readers(value)
        raise
    state.exposed.clear()


def _go_home(storage: Storage, home: Value) -> None:
    latest, storage.value = storage.value, home
    dtype = uint8 if latest.step is None else latest.step.spec.dtype
    flat = spec_of(dtype, (latest.nbytes // dtype.itemsize,))
    source = holding(latest, flat)
    source._storage.point_at(latest)
    # With readers it must count as held, or one of them could take its memory.
    _write(over(storage, flat), source, None, None, is_fresh=not latest.pending_readers())


def _stay_away(storage: Storage, latest: Value, writes: int) -> None:
    """Undo an interrupted `_go_home`, unless its kernel ran. Any other copy may be repeated."""
    if state.writes == writes:
        storage.point_at(latest)


@lru_cache(maxsize=1 << 12)
def _writer(target: Spec, sources: tuple[Spec, ...], combine: Primitive | None) -> Write:
    operands = (target, *(source.broadcast_to(target.shape) for source in sources))
    return Write("write", spec_of(target.dtype, target.shape), operands, 1, combine)


def _write(
    target: Tensor,
    source: Tensor,
    offsets: Tensor | None,
    combine: Primitive | None,
    is_fresh: bool,
) -> None:
    if settings.has_gpu and _is_elsewhere(target, source):
        with on(device_of(target), target):
            return _write(target, source, offsets, combine, is_fresh)
    spec = target._spec
    if (packed := target._storage.value.packed) is not None:
        packed.write(target, source, offsets, combine)
        return
    if spec.dtype.is_complex:
        offsets = None if offsets is None else paired_offsets(offsets)
        source = as_pairs(cast(source, spec.dtype))
        _write(as_pairs(target), source, offsets, combine, is_fresh)
        return
    if source._spec.dtype.is_complex:
        source = cast(source, spec.dtype)
    if is_fresh:
        source._storage.value.cell = nothing  # So it is no reason to run anything beforehand.
    make_exclusive(target._storage, target if offsets is None else None)
    sources = [source] if offsets is None else [source, offsets]
    if spec.numel < settings.small and combine is None and all(map(is_ready, sources)):
        array = array_of(source)
        if source._spec.dtype is not spec.dtype:
            array = quietly(cast_array, array, source._spec.dtype, spec.dtype)
        if offsets is None:
            np.copyto(array_of(target), array.copy() if _aliases(source, target) else array)
        else:
            elements, chosen = element_offsets(target, offsets)
            chosen, array = (
                np.broadcast_to(each, spec.shape).flatten() for each in (chosen, array)
            )
            elements[chosen] = array
        return
    if not _try_kernel(target, sources, combine):
        copies = [clone(each) for each in sources]
        make_ready(*copies)
        _try_kernel(target, copies, combine)


def _aliases(first: Tensor, second: Tensor) -> bool:
    a, b = first._storage.value, second._storage.value
    return a is b or (a.pin is not None and b.pin is not None and a.overlaps(b))


def _try_kernel(target: Tensor, sources: Sequence[Tensor], combine: Primitive | None) -> bool:
    """Run a write, unless it would overwrite what it has yet to read."""
    step = _writer(target._spec, tuple([source._spec for source in sources]), combine)
    write = record(step, [target, *sources])._storage.value  # No tensor holds it, so it runs once.
    trace = Trace([write])
    if reads_elsewhere_in_target(trace) or not plan_of(trace).write_is_safe:
        return False
    if target._storage.value.pin is not None and _is_lengthy(trace):
        return False
    run(trace, is_write=True)
    return True


def _is_lengthy(trace: Trace) -> bool:
    """Say whether a write's source takes far longer to compute than to copy.

    Ctrl-C waits for a write into shared memory, so such a source is best computed beforehand.
    """
    write, *sources = trace.nodes
    cost = sum([node.step.cost * node.step.spec.numel for node in sources])
    return bool(cost > 8 * max(LONG, write.nbytes))


def assemble(spec: Spec, pieces: Sequence[Tensor], regions: Sequence[Region]) -> Tensor:
    """Return a new tensor with this dense spec, whose regions hold the pieces.

    The regions have the result's type and positive strides, and tile it. A piece broadcasts to its
    region and is converted. With few pieces the work is deferred, and each piece's chain fuses in.
    """
    filled = [(p, region) for p, region in zip(pieces, regions, strict=True) if region[0].numel]
    if 0 < len(filled) <= MOST_PIECES and not spec.dtype.is_complex:
        return assemble_few(spec, *zip(*filled, strict=True))
    result = empty(spec)
    for piece, region in filled:
        _write(over(result._storage, *region), piece, None, None, False)
    return result


def grow(storage: Storage, nbytes: int) -> None:
    """Make a storage at least this long, keeping its bytes."""
    if nbytes <= storage.value.nbytes:
        return
    if state.tape is not None and storage not in state.tape.new_storages:
        refuse("grows a storage that it did not make")
    if storage.value.packed is not None:
        raise RuntimeError("a quantized storage cannot grow; dequantize() the tensor first")
    if storage.value.is_shared or storage in homes:
        raise RuntimeError(
            f"cannot grow a storage of {storage.value.nbytes} bytes to {nbytes}, because outside "
            "code shares its memory; clone() the tensor first"
        )
    with on(storage.value.device):
        old, grown = bytes_of(storage), empty(spec_of(uint8, (nbytes,)))
    make_ready(old)
    assign(view(grown, old._spec.shape, None), old)
    storage.point_at(grown._storage.value)
