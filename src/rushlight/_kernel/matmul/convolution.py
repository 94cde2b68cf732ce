"""Convolution as a product whose right panels are packed straight from the input's windows.

A segment is one vector of neighbouring results along the last dimension. A panel holds a few
segments' terms, and stays in the first-level cache while every filter passes over it.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from ..._core.dtypes import DType, int64
from ..._core.spec import Spec
from ..builder import Builder, Pointer, Value, minimum
from ..ir import Target
from ..routine import Routine, Work
from .indexed import list_offsets
from .outer import carry_over, multiply_tile
from .pack import Panels
from .problem import ceil_div

_PANEL_BYTES = 20 << 10
_TALLEST_TILE = 6
_SMALLEST_TASK = 1 << 19  # In multiplications.
_LONGEST_LITERAL_STEP = 4
_FIRST_INTEGER = 4


class Form(NamedTuple):
    """What is fixed when the kernel is compiled."""

    dtype: DType
    height: int
    dims: int  # Of the results, leaving out the groups, the filters and the last.
    step: int | None  # Between a segment's windows in the input, if it is short.


def plan_convolution(target: Target, patches: Spec, groups: int, out: Spec) -> Routine:
    """Plan to multiply each group's filters by its (batch, channels, *taps, *places) patches.

    The tensors are the patches, the contiguous weights and the contiguous result, whose last
    dimension holds at least one vector.
    """
    batch, all_filters, *places, length = out.shape
    count, filters = 1 + len(places), all_filters // groups
    taps = patches.shape[1] // groups, *patches.shape[2:-count]
    terms = math.prod(taps)
    lanes, per_panel = target.lanes(out.dtype), target.registers // 8
    width = lanes * per_panel
    slab = ceil_div(terms, ceil_div(terms, _PANEL_BYTES // (width * out.dtype.itemsize)))
    segments = batch * math.prod(places) * ceil_div(length, lanes)
    per_task = ceil_div(_SMALLEST_TASK, filters * terms * width) * per_panel
    tasks = ceil_div(segments, per_task)
    step, height = patches.strides[-1], min(filters, _TALLEST_TILE)
    integers = [filters, terms, slab, segments, per_task, tasks, length, step]
    integers += [taps[0] * patches.strides[1], filters * out.strides[1], out.strides[1]]
    strides = [(spec.strides[0], *spec.strides[-count:-1]) for spec in (patches, out)]
    outer = zip((batch, *places), *strides, strict=True)
    integers += [number for dim in reversed(list(outer)) for number in dim]
    locating = list_offsets, (3, _FIRST_INTEGER + len(integers), len(taps))
    integers += [n for dim in zip(taps, patches.strides[1:-count], strict=True) for n in dim]
    form = Form(
        out.dtype, height, 1 + len(places), step if 0 < step <= _LONGEST_LITERAL_STEP else None
    )
    scratch_bytes = (slab + filters + height) * width * out.dtype.itemsize
    work = Work(groups * tasks, scratch_bytes, out.numel * terms // 4)
    recipes = locating, (convolve, (form,))
    return Routine(recipes, (Work(1), work), tuple(integers), (terms * int64.itemsize,))


def convolve(k: Builder, form: Form) -> None:
    input, weights, out = (k.pointer(word, form.dtype) for word in range(3))
    filters, terms, slab, segments, per_task, tasks, length, step, *rest = map(
        k.argument, range(_FIRST_INTEGER, 15)
    )
    input_group, out_group, out_filter = rest
    lanes, per_panel = k.target.lanes(form.dtype), k.target.registers // 8
    width, panel = lanes * per_panel, k.scratch(form.dtype)

    def locate(group: Value, segment: Value) -> tuple[Pointer, Pointer]:
        """Return a segment's first window and first result. A row's last segment moves back."""
        per_row = (length + (lanes - 1)) // lanes
        row, column = segment // per_row, minimum(segment % per_row * lanes, length - lanes)
        source, target = (
            input + group * input_group + column * step,
            out + group * out_group + column,
        )
        for dim in range(form.dims):
            size, source_stride, target_stride = (k.argument(15 + 3 * dim + n) for n in range(3))
            row, position = row // size, row % size
            source, target = source + position * source_stride, target + position * target_stride
        return source, target

    with k.tasks() as task:
        group, first = task // tasks, task % tasks * per_task
        with k.loop(first, minimum(first + per_task, segments), per_panel) as segment:
            ends = [locate(group, minimum(segment + n, segments - 1)) for n in range(per_panel)]
            with k.loop(0, terms, slab) as start:
                steps = minimum(terms - start, slab)
                with k.loop(0, steps) as term:
                    offset = (k.pointer(3, int64) + start + term).load()
                    for n, (source, _) in enumerate(ends):
                        vector = (source + offset).load(lanes, stride=form.step or step)
                        (panel + term * width + n * lanes).store(vector)
                rows = weights + group * filters * terms + start
                a = Panels(rows, filters, form.height, terms, k.const(1))
                b = Panels(panel, k.const(width), width, k.const(1), k.const(width))
                with k.loop(0, filters, form.height) as row:
                    sums = multiply_tile(k, a, row, b, k.const(0), steps)
                    carry_over(k, sums, panel + (slab + row) * width, start, start + steps, terms)
                    with k.when((start + steps).eq(terms)):
                        top = minimum(row, filters - form.height)
                        for line, total in enumerate(sums):
                            for n, (_, target) in enumerate(ends):
                                part = total.get().shuffle(range(n * lanes, (n + 1) * lanes))
                                (target + (top + line) * out_filter).store(part)
