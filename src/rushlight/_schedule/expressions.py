"""A kernel as expressions over loop axes, in a form that is easy to rewrite."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from .._core.dtypes import DType, bool_, int16, int32, int64, widened
from .._kernel.nest import LOOPS
from .._kernel.primitives import COPY, PLUS_ZERO, Primitive
from .._kernel.quantized.schemes import Scheme
from .._kernel.reductions import SUM, Reduction
from .affine import Affine
from .partition import Group, Use
from .program import Leaf, Node, ScalarOperand
from .steps import Decode, Gather, Map, Positions, Reduce, Write


class Temporary(NamedTuple):
    """Memory that passes partial results from one stage of a kernel to the next."""

    number: int
    nbytes: int


Memory = Node | Leaf | Temporary


class Quantized(NamedTuple):
    """What a load reads in place of one memory, if it decodes."""

    scheme: Scheme
    parts: tuple[Memory, ...]
    integers: tuple[ScalarOperand, ...]


def memories_of(load: Expr) -> tuple[Memory, ...]:
    source = load.attr[0]
    return source.parts if isinstance(source, Quantized) else (source,)


@dataclass(eq=False, slots=True)
class Expr:
    """Like a `Term`, but with real sizes and strides. Equal expressions are one object."""

    op: str
    dtype: DType
    inputs: tuple[Expr, ...]
    attr: Any
    axes: frozenset[int]

    @property
    def index(self) -> Affine | None:
        return self.attr if self.op == "index" else self.attr[1] if self.op == "load" else None

    @property
    def cost(self) -> int:
        return self.attr.cost if self.op == "apply" else 0 if self.op == "scalar" else 1


@dataclass(frozen=True)
class Result:
    """Writes an expression to memory, inside the loops over `axes`."""

    target: Memory
    index: Affine
    value: Expr
    axes: frozenset[int]
    scatter: Expr | None = None
    combine: Primitive | None = None


class Space:
    """Makes the axes and the expressions of one kernel."""

    def __init__(self, sizes: list[int]) -> None:
        self.sizes = sizes
        self.temporaries: list[Temporary] = []
        self._known: dict[Any, Expr] = {}

    def axis(self, size: int) -> int:
        self.sizes.append(size)
        return len(self.sizes) - 1

    def points(self, axes: Iterable[int]) -> int:
        return math.prod(self.sizes[axis] for axis in axes)

    def dense(self, axes: tuple[int, ...]) -> Affine:
        """Return the index that counts through these axes in order."""
        return Affine().plus(0, [(axis, self.points(axes[n:])) for n, axis in enumerate(axes, 1)])

    def make(self, op: str, dtype: DType, inputs: Sequence[Expr] = (), attr: Any = None) -> Expr:
        key = op, dtype, tuple(inputs), attr
        if key not in self._known:
            made = self._known[key] = Expr(*key, frozenset().union(*(e.axes for e in inputs)))
            if made.index is not None:
                made.axes |= made.index.axes
            elif op in LOOPS:
                made.axes -= {attr[0]}
            elif op == "recall":
                made.axes |= {inputs[0].attr[0]}
        return self._known[key]

    def cast(self, value: Expr, *types: DType) -> Expr:
        for dtype in types:
            if dtype is not value.dtype:
                value = self.make("cast", dtype, [value])
        return value

    def apply(self, primitive: Primitive, *inputs: Expr) -> Expr:
        if primitive is COPY:
            return inputs[0]
        return self.make("apply", primitive.result_dtype(inputs[-1].dtype), inputs, primitive)

    def from_identity(self, reduction: Reduction, first: Expr) -> Expr:
        """Return a reduction's state after one item, for when it has no loop."""
        is_float_sum = reduction is SUM and first.dtype.is_floating_point
        return self.apply(PLUS_ZERO, first) if is_float_sum else first

    def reduce(self, reduction: Reduction, axis: int, *members: Expr) -> Expr:
        return self.make("reduce", members[-1].dtype, members, (axis, reduction))

    def rewrite(
        self, roots: Sequence[Expr], rule: Callable[[Expr], Expr], *, varying: int | None = None
    ) -> dict[Expr, Expr]:
        """Rebuild expressions from the inputs up, passing each through `rule`.

        With `varying`, only those that vary with that axis are visited.
        """
        new: dict[Expr, Expr] = {}
        for expr in walk(roots, lambda expr: varying is None or varying in expr.axes):
            inputs = [new.get(each, each) for each in expr.inputs]
            new[expr] = rule(self.make(expr.op, expr.dtype, inputs, expr.attr))
        return {root: root for root in roots} | new

    def substitute(self, roots: Sequence[Expr], axis: int, position: Affine) -> dict[Expr, Expr]:
        def rule(expr: Expr) -> Expr:
            if expr.index is None:
                return expr
            index = expr.index.substitute(axis, position)
            attr = index if expr.op == "index" else (expr.attr[0], index)
            return self.make(expr.op, expr.dtype, expr.inputs, attr)

        return self.rewrite(roots, rule, varying=axis)


def walk(roots: Iterable[Expr], enter: Callable[[Expr], bool] = lambda expr: True) -> list[Expr]:
    """Return the expressions under `roots` that can be reached by entering, inputs first."""
    done: dict[Expr, None] = {}
    stack = [(root, False) for root in roots][::-1]
    while stack:
        expr, is_ready = stack.pop()
        if is_ready:
            done[expr] = None
        elif expr not in done and enter(expr):
            stack.append((expr, True))
            stack += [(each, False) for each in expr.inputs[::-1]]
    return list(done)


@dataclass(frozen=True)
class Stage:
    """A nest of outer loops, and the results that it writes."""

    space: Space
    outer: tuple[int, ...]
    results: tuple[Result, ...]
    is_partial: bool = False  # It reduces chunks, for a later stage to combine.
    wide: frozenset[int] = frozenset()

    @property
    def roots(self) -> list[Expr]:
        return [
            e for result in self.results for e in (result.value, result.scatter) if e is not None
        ]

    @cached_property
    def exprs(self) -> list[Expr]:
        return walk(self.roots)

    @cached_property
    def reductions(self) -> list[Expr]:
        return [expr for expr in self.exprs if expr.op == "reduce"]

    def with_values(self, new: dict[Expr, Expr]) -> Stage:
        results = [
            replace(r, value=new[r.value], scatter=r.scatter and new[r.scatter])
            for r in self.results
        ]
        return replace(self, results=tuple(results))

    def rewritten(self, rule: Callable[[Expr], Expr]) -> Stage:
        return self.with_values(self.space.rewrite(self.roots, rule))

    def replacing(self, new: dict[Expr, Expr]) -> Stage:
        """Replace expressions, none of which is below another."""
        return self.rewritten(lambda expr: new.get(expr, expr)) if new else self

    def depth(self, axes: frozenset[int]) -> int:
        """Return how many outer loops enclose something that varies with `axes`."""
        return max((n for n, axis in enumerate(self.outer, 1) if axis in axes), default=0)


def express(group: Group) -> Stage:
    """Write out what a group computes."""
    space = Space(list(group.sizes))
    made: dict[Use, Expr] = {}

    def value(use: Use | ScalarOperand) -> Expr:
        if isinstance(use, ScalarOperand):
            return space.make("scalar", use.dtype, (), use)
        return made.get(use) or space.make("load", use.dtype, (), (use.source, use.index))

    for use in reversed(group.computed):
        assert isinstance(use.source, Node) and use.inputs is not None
        inputs = [value(each) for each in use.inputs]
        made[use] = space.cast(_compute(space, use.source, use, inputs), use.dtype)
    results = []
    for output in group.outputs:
        step, axes = output.owner.step, frozenset(output.chain)
        stored = space.cast(value(output.value), step.spec.dtype)
        combine = step.combine if isinstance(step, Write) else None
        offset = None if output.scatter is None else value(output.scatter)
        results.append(Result(output.target, output.index, stored, axes, offset, combine))
    return Stage(space, group.outer, tuple(results))


def _narrowed(space: Space, addend: Expr) -> Expr:
    """Return a widened small integer in the narrowest type that a block of its sum fits."""
    if addend.op != "cast" or addend.dtype is not int64:
        return addend
    (source,) = addend.inputs
    if source.dtype is bool_:
        return space.cast(source, int16)
    is_small = source.dtype._is_integer and source.dtype.itemsize <= 2
    return space.cast(source, int32) if is_small else addend


def _compute(space: Space, node: Node, use: Use, inputs: list[Expr]) -> Expr:
    match node.step:
        case Map(primitive=primitive, casts=casts):
            pairs = zip(inputs, casts, strict=True)
            return space.apply(primitive, *(space.cast(each, *types) for each, types in pairs))
        case Positions():
            return space.make("index", use.dtype, (), use.index)
        case Decode(scheme=scheme):
            parts = tuple(each.attr[0] for each in inputs if each.op == "load")
            integers = tuple(each.attr for each in inputs if each.op == "scalar")
            source = Quantized(scheme, parts, integers)
            return space.make("load", use.dtype, (), (source, use.index))
        case Gather():
            return space.make("load", use.dtype, inputs[1:], inputs[0].attr)
        case Reduce(reduction=reduction):
            result = space.cast(inputs[0], widened(inputs[0].dtype))
            if reduction.beats is not None:
                (axis,) = use.reduced
                counter = int32 if space.sizes[axis] < 1 << 30 else int64
                position = space.make("index", counter, (), Affine(0, ((axis, 1),)))
                return space.reduce(reduction, axis, result, position)
            for axis in reversed(use.reduced):
                addend = _narrowed(space, result) if reduction is SUM else result
                result = space.make("reduce", result.dtype, [addend], (axis, reduction))
            return result if use.reduced else space.from_identity(reduction, result)
    return inputs[0]
