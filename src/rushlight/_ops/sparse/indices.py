"""Between the indices that a tensor shows and its pattern. Indices are checked on the way in."""

from __future__ import annotations

import math

from ..._core.dtypes import int64
from ..._core.layout import Shape
from ..._prims import Tensor
from ..shaping import stack
from .layouts import INDEX_NAMES, Form, sparse_csc
from .pattern import Pattern, numbered


def indices_of(pattern: Pattern, form: Form) -> tuple[Tensor, ...]:
    """Return new tensors. The entries must be in the order that a compressed form needs."""
    if not form.is_compressed:
        return (pattern.coordinates.clone(),)
    if form.layout is sparse_csc:
        pattern = pattern.transposed()
    *batch, rows, _ = pattern.sizes
    count = math.prod(batch)
    starts = pattern.starts(tuple(range(len(batch) + 1))).as_strided((count, rows + 1), (rows, 1))
    compressed = (starts - starts[:, :1]).view(*batch, rows + 1)
    plain = pattern.coordinates[-1].reshape(*batch, pattern.count // max(count, 1))
    return compressed.to(form.index_type), plain.to(form.index_type, copy=True)


def pattern_of(indices: tuple[Tensor, ...], form: Form, sizes: Shape) -> Pattern:
    if form.is_compressed:
        coordinates = _expanded(*indices, form=form)
    else:
        coordinates = indices[0].contiguous().clone()
    if coordinates.numel():
        ends = stack([coordinates.amin(1), coordinates.amax(1)], 1).tolist()
        for dim, ((least, greatest), size) in enumerate(zip(ends, sizes, strict=True)):
            if least < 0:
                raise RuntimeError(f"found negative index {least} for dim {dim}")
            if greatest >= size:
                raise RuntimeError(
                    f"size is inconsistent with indices: for dim {dim}, size is {size} but found "
                    f"index {greatest}"
                )
    return Pattern(sizes, coordinates)


def _expanded(compressed: Tensor, plain: Tensor, *, form: Form) -> Tensor:
    name, count = INDEX_NAMES[form.layout][0], plain.size(-1)
    starts = compressed.to(int64)
    counts = starts.diff()
    is_falling = (starts[..., 1:] < starts[..., :-1]).any()
    if is_falling | (starts[..., 0] != 0).any() | (starts[..., -1] != count).any():
        raise RuntimeError(f"{name} must start at 0, never fall, and end at nnz, which is {count}")
    keys = numbered(counts.numel(), counts)
    keys = keys.repeat_interleave(counts.flatten(), output_size=plain.numel())
    rows = [plain.flatten().to(int64)]
    for size in reversed(counts.shape[1:]):
        rows.insert(0, keys % max(size, 1))
        keys = keys // max(size, 1)
    rows.insert(0, keys)
    if form.layout is sparse_csc:
        rows[-2:] = rows[-1], rows[-2]
    return stack(rows)
