"""Convolution with 3 x 3 filters by Winograd's F(2 x 2, 3 x 3), in 16 multiplications for 36.

A tile is 2 x 2 results, and the 4 x 4 inputs that they read. Sums and differences turn tiles and
filters into 16 terms each, and each term is a matrix product over the channels. The constants are 1
and 1/2, so the error is about that of the plain sum. The lanes run along the tiles, which are
numbered through the whole batch, and padding is never stored.

Differences would turn an infinity into NaN, and would let a masked tap leak a rounding error. So a
routine sets a flag if a sum is not finite or a filter has a pattern of zeros, and its result is
then not to be used.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from operator import add
from typing import NamedTuple

from ..._core.dtypes import DType, int32, int64
from ..._core.spec import Spec
from ..builder import Builder, Pointer, Value, Variable, maximum, minimum
from ..ir import Target
from ..routine import Recipe, Routine, Work
from .indexed import tile_width
from .outer import multiply_tile
from .pack import Panels, pack
from .problem import ceil_div

Margins = tuple[int, int]  # Above the images, and to their left.
Rule = Callable[..., tuple[Value, ...]]

_TERMS = 16
_FILTER_LANES = 8
_FILTERS_PER_TASK = 1 << 12
_STRIPS_PER_BLOCK = 6  # Of filters, whose sums wait together to be turned into results.
_MATCHED_TILES, _MATCHED_FILTERS = 64, 128
_MOST_BLOCKS = 128  # Of tiles, whose sums are added one after another.
_ENOUGH_TASKS = 8
_FLAG = 3  # The place among the arguments, after the two operands and the result.


def _of_inputs(a: Value, b: Value, c: Value, d: Value) -> tuple[Value, ...]:
    return a - c, b + c, c - b, b - d


def _of_taps(a: Value, b: Value, c: Value) -> tuple[Value, ...]:
    return a, (a + c + b) * 0.5, (a + c - b) * 0.5, c


def _to_results(a: Value, b: Value, c: Value, d: Value) -> tuple[Value, ...]:
    return a + b + c, b - c - d


def _of_results(a: Value, b: Value) -> tuple[Value, ...]:
    return a, a + b, a - b, -b


def _to_taps(a: Value, b: Value, c: Value, d: Value) -> tuple[Value, ...]:
    return a + (b + c) * 0.5, (b - c) * 0.5, (b + c) * 0.5 + d


def _both_ways(rule: Rule, square: Sequence[Value], side: int) -> list[Value]:
    """Apply a rule along the rows of a square, and then down its columns."""
    rows = [rule(*square[start : start + side]) for start in range(0, side * side, side)]
    columns = [rule(*column) for column in zip(*rows, strict=True)]
    return [value for row in zip(*columns, strict=True) for value in row]


class _Run(NamedTuple):
    """Up to a vector of neighbouring tiles in one row. `place` counts from the task's first."""

    sample: Value
    top: Value
    left: Value
    tiles: Value
    place: Value


class _Images(NamedTuple):
    first: Pointer
    sample_stride: Value
    channel_stride: Value
    row_stride: Value
    height: Value
    width: Value
    top: Value  # The margins.
    left: Value

    def row(self, run: _Run, channel: Value, down: int) -> tuple[Pointer, Value, Value]:
        """Return where a run starts in one of its rows, that column, and where the row ends."""
        row, column = run.top + down - self.top, run.left - self.left
        start = self.first + (run.sample * self.sample_stride + row * self.row_stride + column)
        is_inside = (row >= 0) & (row < self.height)
        return start + channel * self.channel_stride, column, self.width * is_inside.convert(int64)

    def tiles(self, run: _Run, channel: Value, side: int) -> list[Value]:
        """Load a square from each of a run's tiles, with zeros outside the image."""
        k, square = channel.builder, []
        lanes = 2 * k.target.lanes(self.first.dtype)
        for down in range(side):
            start, column, end = self.row(run, channel, down)
            for across in range(0, side, 2):
                columns = k.iota(lanes, int32) + (column + across).convert(int32)
                both = (start + across).load_where((columns >= 0) & (columns < end.convert(int32)))
                square += [both.shuffle(range(n, lanes, 2)) for n in range(2)]
        return square


class _Arguments:
    """Reads the integers that `_routine` lays out, and then a stage's `own`."""

    def __init__(self, k: Builder, dtype: DType, first_word: int, own: int, output: int) -> None:
        words = [k.argument(first_word + n) for n in range(19 + own)]
        self.k, self.own = k, words[19:]
        self.input = _Images(k.pointer(0, dtype), *words[:7])
        self.output = _Images(k.pointer(output, dtype), *words[7:14])
        self.channels, self.filters, self.tiles, self.rows, self.columns = words[14:19]
        self.lanes, self.flag = k.target.lanes(dtype), k.pointer(_FLAG, int64)

    @contextmanager
    def tasks(self) -> Iterator[Value]:
        """Loop over the tasks, until the flag is set."""
        with self.k.tasks() as task, self.k.loop(self.flag.load(), 1):
            yield task

    def flag_if(self, condition: Value) -> None:
        with self.k.when(condition.any()):
            self.flag.store(self.k.const(1))

    @contextmanager
    def runs(self, first: Value, last: Value) -> Iterator[_Run]:
        k, columns = self.k, self.columns
        with k.loop(first // columns, (last + columns - 1) // columns) as row:
            before, sample, top = row * columns, row // self.rows, row % self.rows * 2
            stop = minimum(last - before, columns)
            with k.loop(maximum(first - before, 0), stop, self.lanes) as column:
                tiles = minimum(stop - column, self.lanes)
                yield _Run(sample, top, column * 2, tiles, before + column - first)

    def transform(
        self, images: _Images, side: int, channels: tuple[Value, Value], run: _Run, terms: _Terms
    ) -> None:
        rule = _of_inputs if side == 4 else _of_results
        with self.k.loop(0, channels[1]) as line:
            square = images.tiles(run, channels[0] + line, side)
            for term, value in enumerate(_both_ways(rule, square, side)):
                (terms.at(term, line) + run.place).store(value)


class _Terms(NamedTuple):
    """A matrix in scratch memory for each term. A vector may run past the end of a line's tiles."""

    first: Pointer
    lines: Value
    pitch: int

    def at(self, term: Value | int, line: Value | int = 0) -> Pointer:
        # An odd count of lines keeps the terms out of each other's cache sets.
        return self.first + (self.lines | 1) * self.pitch * term + line * self.pitch


def _terms_size(lines: int, pitch: int) -> int:
    return _TERMS * (lines | 1) * pitch


def tile_count(output: Spec) -> int:
    batch, _, height, width = output.shape
    return batch * ceil_div(height, 2) * ceil_div(width, 2)


def _routine(
    input: Spec,
    output: Spec,
    margins: Margins,
    stages: list[tuple[Recipe, Work]],
    own: list[int],
    *temporaries: int,
) -> Routine:
    integers = [*input.strides[:3], *input.shape[2:], *margins]
    integers += [*output.strides[:3], *output.shape[2:], 0, 0]
    integers += [input.shape[1], output.shape[1], tile_count(output)]
    integers += [ceil_div(size, 2) for size in output.shape[2:]]
    recipes, work = zip(((_clear_flag, ()), Work(1)), *stages, strict=True)
    return Routine(recipes, work, (*integers, *own), temporaries)


def _clear_flag(k: Builder) -> None:
    with k.tasks():
        k.pointer(_FLAG, int64).store(k.const(0))


def _strip_height(filters: int, tallest: int) -> int:
    """Return how many filters a register tile takes, so that the last one overlaps little."""
    heights = range(tallest, tallest // 2, -1)
    return min(heights, key=lambda height: (filters + -filters % height) * (1 + 0.5 / height))


def _is_not_finite(value: Value) -> Value:
    return (value - value).ne(0.0)


def _total(sums: list[Variable]) -> Value:
    return reduce(add, [each.get() for each in sums])


def plan_convolution(
    target: Target, input: Spec, weight: Spec, margins: Margins, output: Spec
) -> Routine:
    """Plan a routine of the input, the weight, the result and the flag.

    The images' rows are contiguous, and there are at least 16 channels and 16 filters.
    """
    (filters, channels, _, _), dtype = weight.shape, output.dtype
    lanes, height = target.lanes(dtype), _strip_height(filters, 6)
    width = lanes * target.registers // 8
    blocks = ceil_div(tile_count(output), width)
    # With few tiles, tasks share out the filters too, and each transforms the tiles for itself.
    parts = max(min(_ENOUGH_TASKS // blocks, filters // 128), 1)
    share = ceil_div(ceil_div(filters, parts), height) * height
    size = sum(_terms_size(n, width + lanes) for n in (channels, _STRIPS_PER_BLOCK * height))
    per_task = ceil_div(_FILTERS_PER_TASK, channels)
    stages: list[tuple[Recipe, Work]] = [
        ((_transform_filters, (dtype,)), Work(ceil_div(filters, per_task))),
        (
            (_convolve, (dtype, height)),
            Work(blocks * ceil_div(filters, share), size * dtype.itemsize, output.numel * channels),
        ),
    ]
    own = [share, per_task, *weight.strides]
    nbytes = _terms_size(filters, channels) * dtype.itemsize
    return _routine(input, output, margins, stages, own, nbytes)


def _filter_terms(given: _Arguments, term: Value | int, dtype: DType) -> Pointer:
    return given.k.pointer(_FLAG + 1, dtype) + (given.filters | 1) * given.channels * term


def _transform_filters(k: Builder, dtype: DType) -> None:
    given = _Arguments(k, dtype, _FLAG + 2, 6, 2)
    _, per_task, of_filter, of_channel, down, across = given.own
    with given.tasks() as task:
        is_masked = k.variable(k.const(0, int32, _FILTER_LANES))
        with (
            k.loop(task * per_task, minimum((task + 1) * per_task, given.filters)) as filter,
            k.loop(0, given.channels, _FILTER_LANES) as position,
        ):
            channel = minimum(position, given.channels - _FILTER_LANES)
            first = k.pointer(1, dtype) + filter * of_filter + channel * of_channel
            places = [first + (down * (n // 3) + across * (n % 3)) for n in range(9)]
            taps = [place.load(_FILTER_LANES, stride=of_channel) for place in places]
            zeros = reduce(add, [tap.eq(0.0).convert(int32) for tap in taps])
            is_masked.set(is_masked.get() | ((zeros > 1) & (zeros < 9)).convert(int32))
            for term, value in enumerate(_both_ways(_of_taps, taps, 3)):
                (_filter_terms(given, term, dtype) + filter * given.channels + channel).store(value)
        given.flag_if(is_masked.get().ne(0))


def _convolve(k: Builder, dtype: DType, height: int) -> None:
    given = _Arguments(k, dtype, _FLAG + 2, 1, 2)
    (share,), channels, filters, lanes = given.own, given.channels, given.filters, given.lanes
    width, block = lanes * k.target.registers // 8, _STRIPS_PER_BLOCK * height
    inputs = _Terms(k.scratch(dtype), channels, width + lanes)
    sums = _Terms(inputs.at(_TERMS), k.const(block), width + lanes)
    with given.tasks() as task:
        parts = (filters + share - 1) // share
        first, lowest = task // parts * width, task % parts * share
        last, highest = minimum(first + width, given.tiles), minimum(lowest + share, filters)
        with k.when(last - first < width), k.loop(0, (channels | 1) * _TERMS) as line:
            inputs.at(0, line).store(k.const(0, dtype, width))
        with given.runs(first, last) as run:
            given.transform(given.input, 4, (k.const(0), channels), run, inputs)
        with k.loop(lowest, highest, block) as start:
            top = minimum(start, filters - height)
            lines = minimum(start + block, highest) - top
            probe = k.variable(k.const(0, dtype, width))
            with k.loop(0, _TERMS) as term, k.loop(0, lines, height) as row:
                weights = _filter_terms(given, term, dtype) + top * channels
                a = Panels(weights, lines, height, channels, k.const(1))
                b = Panels(inputs.at(term), k.const(width), width, k.const(1), k.const(sums.pitch))
                tile = multiply_tile(k, a, row, b, k.const(0), channels)
                for n, total in enumerate(tile):
                    sums.at(term, minimum(row, lines - height) + n).store(total.get())
                probe.set(probe.get() + _total(tile))
            given.flag_if(_is_not_finite(probe.get()))
            with given.runs(first, last) as run, k.loop(0, lines) as line:
                terms = [(sums.at(term, line) + run.place).load(lanes) for term in range(_TERMS)]
                results = _both_ways(_to_results, terms, 4)
                in_turn = [lane + side * lanes for lane in range(lanes) for side in range(2)]
                for down in range(2):
                    target, column, end = given.output.row(run, top + line, down)
                    count = maximum(minimum(end - column, run.tiles * 2), 0)
                    target.store(results[2 * down].shuffle(in_turn, results[2 * down + 1]), count)


def plan_matched_filters(
    target: Target, input: Spec, output: Spec, margins: Margins
) -> tuple[Routine, int]:
    """Plan the adjoint for the filters, as a routine of the input, the output, sums and the flag.

    Return too how many (3, 3, filters, channels) sums there are to add up.
    """
    channels, filters, dtype = input.shape[1], output.shape[1], output.dtype
    width, lanes = tile_width(target, dtype, channels), target.lanes(dtype)
    height = _strip_height(filters, min(target.registers * 3 // 4 * lanes // width, 8))
    share = ceil_div(ceil_div(filters, ceil_div(filters, _MATCHED_FILTERS)), height) * height
    pairs = ceil_div(filters, share) * ceil_div(channels, width)
    blocks = ceil_div(tile_count(output), _MATCHED_TILES)
    span = min(ceil_div(blocks, ceil_div(_ENOUGH_TASKS, pairs)), _MOST_BLOCKS)
    count, pitch = ceil_div(blocks, span), _MATCHED_TILES + lanes
    size = _terms_size(width, pitch) + _terms_size(share, pitch) + _terms_size(share, width)
    scratch_bytes = (size + pitch * width) * dtype.itemsize
    work = Work(count * pairs, scratch_bytes, output.numel * channels)
    stages: list[tuple[Recipe, Work]] = [((_match, (dtype, height, width)), work)]
    return _routine(input, output, margins, stages, [share, span * _MATCHED_TILES]), count


def _match(k: Builder, dtype: DType, height: int, width: int) -> None:
    given = _Arguments(k, dtype, _FLAG + 1, 2, 1)
    (share, span), channels, filters = given.own, given.channels, given.filters
    pitch, one = _MATCHED_TILES + given.lanes, k.const(1)
    inputs = _Terms(k.scratch(dtype), k.const(width), pitch)
    outputs = _Terms(inputs.at(_TERMS), share, pitch)
    sums = _Terms(outputs.at(_TERMS), share, width)
    with given.tasks() as task:
        across, down = (channels + (width - 1)) // width, (filters + share - 1) // share
        channel, start = minimum(task % across * width, channels - width), task // across % down
        top, part = minimum(start * share, filters - height), task // across // down
        lines = minimum((start + 1) * share, filters) - top
        with k.loop(0, (share | 1) * _TERMS) as line:
            sums.at(0, line).store(k.const(0, dtype, width))
        with k.loop(part * span, minimum((part + 1) * span, given.tiles), _MATCHED_TILES) as first:
            last = minimum(first + _MATCHED_TILES, given.tiles)
            with given.runs(first, last) as run:
                given.transform(given.input, 4, (channel, k.const(width)), run, inputs)
                given.transform(given.output, 2, (top, lines), run, outputs)
            with k.loop(0, _TERMS) as term:
                a = Panels(outputs.at(term), lines, height, k.const(pitch), one)
                b = Panels(inputs.at(term), k.const(width), width, k.const(pitch), one)
                b = pack(k, b, last - first, sums.at(_TERMS))
                with k.loop(0, lines, height) as row:
                    tile = multiply_tile(k, a, row, b, k.const(0), last - first)
                    for n, total in enumerate(tile):
                        place = sums.at(term, row + n)
                        place.store(place.load(width) + total.get())
        lanes = min(given.lanes, width)
        with (
            k.loop(0, lines, height) as row,
            k.loop(0, height) as line,
            k.loop(0, width, lanes) as column,
        ):
            terms = [(sums.at(term, row + line) + column).load(lanes) for term in range(_TERMS)]
            taps = _both_ways(_to_taps, terms, 4)
            given.flag_if(_is_not_finite(reduce(add, taps)))
            filter = top + minimum(row, lines - height) + line
            for tap, value in enumerate(taps):
                place = k.pointer(2, dtype) + ((part * 9 + tap) * filters + filter) * channels
                (place + channel + column).store(value)
