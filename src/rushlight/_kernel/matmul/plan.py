"""Chooses a product's kernel, tiles and tasks, from its sizes and strides alone."""

from __future__ import annotations

import math
from typing import NamedTuple

from ..._core.spec import Spec
from ..ir import Target
from ..quantized.loads import source_at
from ..quantized.schemes import Scheme
from ..routine import Recipe, Routine, Work
from . import inner, outer, partials
from .grid import Address, grid_of
from .problem import Problem, accumulator, ceil_div, floor_power_of_two, problem_of

_THIN = 16  # With this many rows or fewer, a product costs about as much as reading `b`.
_TALLEST_TILE = 6
_DECODED_RUN = 32  # Quantized elements decode fastest from a multiple of this.

_NEAR_BYTES = 32 << 10  # A small first-level cache.
_SLAB_BYTES = 512 << 10  # A second-level cache.
_STRIP_BYTES = 2 << 10  # Of one row of `a`, for one slab.
_STREAMS = 8  # How many rows of `b` the processor can read ahead in at once,
_STREAM_BYTES = 16 << 10  # and how long a run makes that worth while.

_ENOUGH_TASKS = 64
_SMALLEST_TASK_BYTES = 256 << 10  # For work that is bound by memory.
_SMALLEST_BLOCK = 128 * 64  # In elements of the result. Below it, packing starts to show.
_NARROWEST_COST = 32  # A block with fewer columns takes about as long as one with this many.
_LONGEST_SIDE = 1024

# Terms that are summed one after another lose accuracy, so a longer depth is cut into blocks.
_MOST_TERMS = 512
_MOST_SLABS = 128


class _Stage(NamedTuple):
    """A problem that has been cut into tasks, and the kernel to run them."""

    problem: Problem
    recipe: Recipe
    integers: tuple[int, ...] = ()
    scratch_bytes: int = 0


def plan_matmul(
    target: Target,
    a: Spec,
    b: Spec,
    out: Spec,
    schemes: tuple[Scheme | None, Scheme | None] = (None, None),
) -> Routine:
    """Plan `out = a @ b`, for shapes (*batch, m, k), (*batch, k, n) and (*batch, m, n).

    The operands have one integer or real floating-point type, any strides, and no empty dimension.
    `out` has that type, or the type of the sums, and must not overlap `a` or `b`. The routine's
    tensors are `a`, `b` and `out`, but an operand that has a scheme gives its parts. The caller
    puts those operands' integers in front of the routine's own.
    """
    problem = problem_of(a, b, out)._replace(decodes=(bool(schemes[0]), bool(schemes[1])))
    is_turned = _is_better_transposed(problem)
    problem = problem.transposed() if is_turned else problem
    stage = (_plan_inner if _suits_inner(problem) else _plan_outer)(target, problem)
    is_split = stage.problem.depth.blocks > 1
    tensors = 1 + sum(scheme.parts if scheme else 1 for scheme in schemes)
    factors, address, word = [], 0, tensors + is_split
    for scheme in schemes:
        factors.append(
            Address(address, a.dtype, source_at(scheme, address, word) if scheme else None)
        )
        address += scheme.parts if scheme else 1
        word += scheme.integers if scheme else 0
    (left, right), result = factors[::-1] if is_turned else factors, Address(address, out.dtype)
    if not is_split:
        return _routine([(stage, (left, right, result))], word)
    temporary = Address(tensors, accumulator(a.dtype))
    product, total, nbytes = partials.split(stage.problem, temporary.dtype)
    stages = [
        (stage._replace(problem=product), (left, right, temporary)),
        (_Stage(total, (partials.add_partials, ())), (temporary, temporary, result)),
    ]
    return _routine(stages, word, nbytes)


def _routine(
    stages: list[tuple[_Stage, tuple[Address, Address, Address]]],
    first_word: int,
    *temporaries: int,
) -> Routine:
    recipes, work = [], []
    integers: list[int] = []
    for stage, addresses in stages:
        grid, words = grid_of(stage.problem, addresses, first_word + len(integers))
        function, constants = stage.recipe
        recipes.append((function, (grid, *constants)))
        axes = (
            *stage.problem.batch,
            stage.problem.rows,
            stage.problem.columns,
            stage.problem.depth,
        )
        cost = math.prod(axis.size for axis in axes) // (
            4 if stage.problem.dtype.is_floating_point else 1
        )
        work.append(Work(stage.problem.tasks, stage.scratch_bytes, cost))
        integers += [*words, *stage.integers]
    return Routine(tuple(recipes), tuple(work), tuple(integers), temporaries)


def _is_better_transposed(problem: Problem) -> bool:
    """Say whether `a` is the large operand of a thin product, and would stream better as `b`."""
    rows, columns = problem.rows, problem.columns
    if columns.size > _THIN or columns.size >= rows.size:
        return False
    is_streamed = rows.size > _THIN and (rows.a == 1 or columns.size == 1)
    return is_streamed or _suits_inner(problem.transposed())


def _suits_inner(problem: Problem) -> bool:
    rows, depth = problem.rows, problem.depth
    if rows.size == 1:
        return problem.columns.b != 1 and depth.size >= 8
    return rows.size <= _THIN and depth.a == depth.b == 1 and depth.size >= 64


def _plan_inner(target: Target, problem: Problem) -> _Stage:
    rows, columns, depth = problem.rows, problem.columns, problem.depth
    height = _even_tile(rows.size, 4)
    width = min(columns.size, 3 if height > 2 else 4)
    # A small tile takes several vectors at a time, or each addition would wait for the last.
    vectors = min(floor_power_of_two(max(8 // (height * width), 1)), 4)
    if not depth.a == depth.b == 1:
        vectors = 1  # Loading lane by lane is slower still.
    lanes = floor_power_of_two(min(depth.size, vectors * target.lanes(accumulator(problem.dtype))))
    elements = _SMALLEST_TASK_BYTES // problem.dtype.itemsize
    depth = depth._replace(tile=lanes).cut(_MOST_TERMS * lanes)
    columns = columns._replace(tile=width).cut(ceil_div(elements, depth.longest_block))
    problem = problem._replace(rows=rows._replace(tile=height), columns=columns, depth=depth)
    return _Stage(_cut_batch(problem), (inner.inner_products, ()))


def _plan_outer(target: Target, problem: Problem) -> _Stage:
    rows, columns, depth = problem.rows, problem.columns, problem.depth
    wide = accumulator(problem.dtype)
    # Six rows of sums take three quarters of the registers, and the operands take the rest.
    height = _even_tile(rows.size, _TALLEST_TILE)
    vectors = 4 if height <= 2 else target.registers // 8
    width = floor_power_of_two(min(columns.size, vectors * target.lanes(wide)))
    problem = problem._replace(
        rows=rows._replace(tile=height), columns=columns._replace(tile=width)
    )

    is_thin = rows.size <= _THIN and (columns.b == 1 or width == 1)
    # Packing pays when the copy is read many times, and the original is slower to read.
    is_narrow = columns.size <= 2 * width
    is_near = depth.size * abs(depth.b) * wide.itemsize <= _NEAR_BYTES and problem.dtype is wide
    packing = outer.Packing(
        a=problem.dtype is not wide
        or problem.decodes[0]
        or not (depth.a == 1 or is_narrow or is_thin),
        b=not (is_thin or (is_near and columns.b == 1 and not problem.decodes[1])),
    )
    if any(problem.decodes) and depth.size >= _DECODED_RUN and not is_thin:
        problem = problem._replace(depth=depth._replace(tile=_DECODED_RUN))
    problem, slab = _cut_thin(problem) if is_thin else _cut_thick(problem, packing)
    integers, scratch_bytes = outer.arguments(problem, packing, slab)
    return _Stage(problem, (outer.outer_products, (packing,)), tuple(integers), scratch_bytes)


def _cut_thin(problem: Problem) -> tuple[Problem, int]:
    """Cut a product that reads `b` in place, a few long rows at a time. Return the slab too."""
    itemsize = problem.dtype.itemsize
    columns = problem.columns.cut(
        min(_STREAM_BYTES, _SLAB_BYTES // 4 // problem.rows.size) // itemsize
    )
    row_bytes = ceil_div(columns.size, columns.blocks) * itemsize
    slab = min(max(_NEAR_BYTES // 2 // row_bytes, _STREAMS), _MOST_TERMS)
    # Each block writes a partial result, which must cost little beside computing it.
    length = max(ceil_div(_SMALLEST_TASK_BYTES, row_bytes), 32 * problem.rows.size, 128)
    depth = problem.depth.cut(min(length, _MOST_SLABS * slab))
    return _cut_batch(problem._replace(columns=columns, depth=depth)), slab


def _cut_thick(problem: Problem, packing: outer.Packing) -> tuple[Problem, int]:
    """Cut blocks as large as the caches allow, then smaller ones until there are enough tasks."""
    rows, columns, depth = problem.rows, problem.columns, problem.depth
    itemsize = accumulator(problem.dtype).itemsize
    # Every block packs for itself: `b` is cheaper if blocks are tall, and `a` if they are wide.
    deepest = _STRIP_BYTES // itemsize // (2 if packing.a else 1)
    tallness = 1 if packing.a else 4
    smallest = _SMALLEST_BLOCK * max(min(128 // depth.size, 8), 2 if packing.a else 1)
    slab = ceil_div(depth.size, ceil_div(depth.size, deepest))
    slab += -slab % depth.tile
    width = min(_SLAB_BYTES // (slab * itemsize), columns.size, _LONGEST_SIDE)
    height = min(max(_LONGEST_SIDE, smallest // width), rows.size)
    matrices = math.prod(axis.size for axis in problem.batch)
    while True:
        rows, columns = rows.cut(height), columns.cut(width)
        shortfall = _ENOUGH_TASKS // (matrices * rows.blocks * columns.blocks)
        if shortfall <= 1 or height * max(width, _NARROWEST_COST) < 2 * smallest:
            break
        if width * tallness > height and width >= 4 * columns.tile:
            width = ceil_div(width, 2)
        else:
            height = ceil_div(height, 2)
    # A result that is too small to share out leaves the depth to be shared.
    blocks = max(min(shortfall, depth.size // (4 * slab)), ceil_div(depth.size, _MOST_SLABS * slab))
    depth = depth._replace(blocks=blocks)
    return _cut_batch(problem._replace(rows=rows, columns=columns, depth=depth)), slab


def _cut_batch(problem: Problem) -> Problem:
    """Give a task several matrices if they are small, and otherwise one."""
    m, n, k = problem.rows.size, problem.columns.size, problem.depth.size
    nbytes = (m * k + k * n + m * n) * problem.dtype.itemsize
    *others, last = problem.batch
    batch = [axis.cut(1) for axis in others]
    return problem._replace(batch=(*batch, last.cut(ceil_div(_SMALLEST_TASK_BYTES, nbytes))))


def _even_tile(size: int, largest: int) -> int:
    """Return a tile size. If two tiles cover the axis, they overlap as little as they can."""
    return size if size <= largest else min(ceil_div(size, 2), largest)
