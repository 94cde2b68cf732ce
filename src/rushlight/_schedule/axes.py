"""Makes a kernel's loops few and long: merges neighbouring axes, and unrolls short ones."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from operator import mul

from .._kernel.primitives import WHERE
from .affine import Affine
from .expressions import Expr, Stage
from .partition import MOST_UNROLLED, SHORT

_COSTLIEST_UNROLLED = 640


def simplify(
    stage: Stage, must_unroll: set[int], *, keep_rows: bool = False, may_unroll: bool = True
) -> Stage:
    """With `keep_rows`, the last outer axis merges with no other.

    Without `may_unroll`, only the outer axes that must be are unrolled.
    """
    apart = must_unroll.union(stage.outer[-1:] if keep_rows else ())
    while pair := next((p for p in _mergeable(stage) if apart.isdisjoint(p)), None):
        stage = _merge(stage, *pair)
    sizes, copies = stage.space.sizes, 1
    for axis in sorted(must_unroll):
        stage = _unroll(stage, axis)

    def is_worth_unrolling(axis: int) -> bool:
        if sizes[axis] > SHORT:
            return False
        exprs = stage.exprs
        copies = [sizes[axis] if axis in expr.axes else 1 for expr in exprs]
        return sum(map(mul, copies, (expr.cost for expr in exprs))) <= _COSTLIEST_UNROLLED

    # Unrolling a short innermost axis leaves the lanes to a long one.
    while may_unroll and stage.outer and is_worth_unrolling(stage.outer[-1]):
        copies *= sizes[stage.outer[-1]]
        if copies > MOST_UNROLLED:
            break
        stage = _unroll(stage, stage.outer[-1])
    for axis in dict.fromkeys(expr.attr[0] for expr in stage.reductions):
        if is_worth_unrolling(axis):
            stage = unroll_reductions(stage, axis)
    return stage


def _is_nested(expr: Expr) -> bool:
    """Say whether a reduction directly continues another of its kind."""
    inner = expr.inputs[0]
    return inner.op == "reduce" and inner.attr[1] is expr.attr[1] and not expr.attr[1].beats


def _mergeable(stage: Stage) -> Iterator[tuple[int, int]]:
    """Yield the (outer, inner) pairs of axes that everything steps through as one."""
    exprs, sizes = stage.exprs, stage.space.sizes
    indices = [e.index for e in exprs if e.index is not None] + [r.index for r in stage.results]
    reductions = stage.reductions
    nested = {e: (e.attr[0], e.inputs[0].attr[0]) for e in reductions if _is_nested(e)}
    outer_pairs = list(pairwise(stage.outer))
    for pair in dict.fromkeys([*outer_pairs, *nested.values()]):
        slow, fast = pair
        paired = {expr for expr, axes in nested.items() if axes == pair}
        inner = {expr.inputs[0] for expr in paired}
        readers = [expr for expr in exprs if not inner.isdisjoint(expr.inputs)]
        if (
            all(index.stride(slow) == index.stride(fast) * sizes[fast] for index in indices)
            and (pair in outer_pairs or not {slow, fast} & set(stage.outer))
            and all((slow in result.axes) == (fast in result.axes) for result in stage.results)
            and all(e in paired or e in inner for e in reductions if e.attr[0] in pair)
            and paired.issuperset(readers)
            and inner.isdisjoint(stage.roots)
        ):
            yield pair


def _fix(stage: Stage, axis: int, position: int) -> Stage:
    """Return the results at one position of an outer axis."""
    at = Affine(position)
    fixed = stage.with_values(stage.space.substitute(stage.roots, axis, at))
    results = [
        replace(result, index=result.index.substitute(axis, at), axes=result.axes - {axis})
        for result in fixed.results
        if position == 0 or axis in result.axes
    ]
    return replace(stage, outer=tuple(a for a in stage.outer if a != axis), results=tuple(results))


def _merge(stage: Stage, slow: int, fast: int) -> Stage:
    space = stage.space
    space.sizes[fast] *= space.sizes[slow]

    def drop_slow_reduction(expr: Expr) -> Expr:
        if expr.op == "reduce" and expr.attr[0] == slow:
            return space.substitute(expr.inputs, slow, Affine())[expr.inputs[0]]
        return expr

    return _fix(stage.rewritten(drop_slow_reduction), slow, 0)


def _unroll(stage: Stage, axis: int) -> Stage:
    stage = unroll_reductions(stage, axis)
    if axis not in stage.outer:
        return stage
    copies = [_fix(stage, axis, position) for position in range(stage.space.sizes[axis])]
    return replace(copies[0], results=tuple(result for copy in copies for result in copy.results))


def unroll_reductions(stage: Stage, axis: int) -> Stage:
    space = stage.space

    def rule(expr: Expr) -> Expr:
        if expr.op != "reduce" or expr.attr[0] != axis:
            return expr
        reduction = expr.attr[1]
        copies = [space.substitute(expr.inputs, axis, Affine(n)) for n in range(space.sizes[axis])]
        state, *items = ([copy[member] for member in expr.inputs] for copy in copies)
        state[0] = space.from_identity(reduction, state[0])
        for item in items:
            if reduction.beats is None:
                state = [space.apply(reduction.combine, item[0], state[0])]
            else:
                wins = space.apply(reduction.beats, item[0], state[0])
                state = [space.apply(WHERE, wins, *pair) for pair in zip(item, state, strict=True)]
        return space.cast(state[-1], expr.dtype)

    return stage.rewritten(rule)
