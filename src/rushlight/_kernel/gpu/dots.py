"""`x @ weights.T` for quantized weights on a GPU: a warp for each row of weights.

It takes the arguments of `quantized.dots`. Where the CPU would multiply integers, `x` is rounded to
the same steps but stays float32, which a GPU multiplies as fast as it can decode.
"""

from __future__ import annotations

from ..._core.dtypes import float32, int32, int64
from ..builder import Builder, Value, fma, minimum
from ..matmul.problem import ceil_div
from ..quantized.dots import GROUP, Words, whole_steps
from ..quantized.loads import DecodingPointer
from ..quantized.schemes import BlockScheme, Codes
from ..reductions import MAX, SUM
from ..routine import Recipe, Routine
from .threads import (
    WARP,
    GridRoutine,
    grid_for,
    member_number,
    merge_in_warp,
    read,
    team_number,
    write,
)

_LANES = 8  # Consecutive weights that a thread decodes at each step.
_TALLEST = 4  # Rows of `x` that share each decoded weight.


def plan_dots(routine: Routine) -> GridRoutine:
    words = routine.recipes[-1][1][0]
    assert isinstance(words, Words)
    rows, _, outputs, _, depth, _ = routine.integers[-6:]
    height = min(rows, _TALLEST)
    recipes: list[Recipe] = [(_dot_rows, (words, height))]
    grids, temporaries = [grid_for(ceil_div(rows, height) * outputs * WARP)], routine.temporaries
    if words.activations is not None:
        padded = rows * ceil_div(depth, GROUP) * GROUP
        recipes.insert(0, (_round_activations, (words,)))
        grids.insert(0, grid_for(padded))
        temporaries = (padded * float32.itemsize, *[1] * (len(temporaries) - 1))
    return GridRoutine(tuple(recipes), tuple(grids), routine.integers, temporaries)


def _padded(depth: Value) -> Value:
    return (depth + (GROUP - 1)) & -GROUP


def _round_activations(k: Builder, words: Words) -> None:
    """A group has as many elements as a warp has threads."""
    assert words.activations is not None
    rows, x_stride, _, _, depth, _ = words.integers(k)
    item = team_number(k, 1, int64)
    with k.when(item < rows * _padded(depth)):
        row, position = item // _padded(depth), item % _padded(depth)
        x = read(k.pointer(0, float32) + row * x_stride + position, 1, position < depth)
        scale = merge_in_warp(MAX, (abs(x),), GROUP)[0] / 127.0
        write(k.pointer(words.activations, float32) + item, whole_steps(x, scale) * scale)


def _dot_rows(k: Builder, words: Words, height: int) -> None:
    rows, x_stride, outputs, stride, depth, _ = words.integers(k)
    x = k.pointer(words.activations or 0, float32)
    x_stride = _padded(depth) if words.activations else x_stride
    item, member = team_number(k, WARP, int64), member_number(k, WARP).convert(int64)
    tiles = (rows + (height - 1)) // height
    with k.when(item < tiles * outputs):
        # Warps that read the same weights are neighbours, so memory supplies them once.
        column, top = item // tiles, item % tiles * height
        xs = [minimum(top + n, rows - 1) for n in range(height)]
        row, scheme = words.weights.pointer(k) + column * stride, words.weights.scheme
        channel = None if isinstance(scheme, BlockScheme) else row.channel(scheme)
        totals = [k.variable(k.const(0, float32)) for _ in xs]

        def add_products(position: Value, lanes: int) -> None:
            weights = _codes(row, position, lanes, channel).values()
            for total, number in zip(totals, xs, strict=True):
                activations = read(x + number * x_stride + position, lanes)
                total.set(total.get() + _dot(weights, activations))

        with k.loop(member * _LANES, depth & -_LANES, WARP * _LANES) as position:
            add_products(position, _LANES)
        if channel is not None:
            with k.loop((depth & -_LANES) + member, depth, WARP) as position:
                add_products(position, 1)
        for number, total in zip(xs, totals, strict=True):
            (whole,) = merge_in_warp(SUM, (total.get(),), WARP)
            write(words.result(k) + number * outputs + column, whole, member.eq(0))


def _dot(a: Value, b: Value) -> Value:
    total = a.shuffle([0]) * b.shuffle([0])
    for lane in range(1, a.lanes):
        total = fma(a.shuffle([lane]), b.shuffle([lane]), total)
    return total


def _codes(
    row: DecodingPointer, position: Value, lanes: int, channel: tuple[Value, Value | int] | None
) -> Codes:
    scheme, here = row.source.scheme, row + position
    if isinstance(scheme, BlockScheme):
        inside = position.convert(int32) & (scheme.block - 1)
        return scheme.read(here.block(scheme), inside, lanes, int32)
    assert channel is not None
    return Codes(read(here.code(scheme), lanes).convert(int32), *channel)
