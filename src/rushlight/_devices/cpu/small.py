"""Runs a step that is too small to repay recording and planning.

Each kind of step has a kernel that takes any sizes. Until one has been wanted often enough to repay
compiling, NumPy stands in for it and gives the same bits.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from ..._backends.cpu import launch
from ..._core import native
from ..._core.dtypes import float64, uint64, widened
from ..._core.settings import settings
from ..._core.spec import Spec
from ..._kernel import small as builders
from ..._kernel.reductions import SUM
from ..._kernel.terms import SUM_BLOCK
from ..._lazy.base import Value
from ..._schedule import steps
from ..._schedule.steps import Assemble, Gather, Map, Number, Positions, Reduce, Step, Write
from . import stand_ins

_CALLS_TO_COMPILE = 100
_CALLS_TO_LOAD_LLVM = 2000
_MOST_KERNELS = 1 << 11
_SHORT = 4  # An innermost loop of at most this many rounds trades places with a longer one.
_VECTOR = 8  # About how many elements a kernel takes at once.
_MOVING = 3  # What loading and storing an element costs, in instructions.
_BRIEF = 32
_STRIDED = 3  # How much more each costs if they are not neighbours.


def has_compiler() -> bool:
    return "llvmlite.binding" in sys.modules or not settings.warm_up


class SmallKernel:
    """A kernel that may not have been compiled yet. `codes` says how to pack its words."""

    def __init__(self, recipe: tuple[Any, ...], codes: str) -> None:
        self._recipe, self._codes, self._calls = recipe, codes, 0
        self._code: Any = None
        self.function: native.ShortFunction | None = None

    def is_worth_compiling(self, calls: int = 1) -> bool:
        """Count a use, for which the stand-in takes about as long as so many of its least calls."""
        self._calls += calls
        if self._calls < _CALLS_TO_COMPILE:
            return not settings.warm_up
        return self._calls >= _CALLS_TO_LOAD_LLVM or has_compiler()

    def is_compiled(self) -> bool:
        """Compile it first, if it has now been wanted often enough."""
        if self.function is None and self.is_worth_compiling():
            self.compile()
        return self.function is not None

    def address(self) -> int:
        if self.function is None:
            self.compile()
        return self._code.stages[0]  # type: ignore[no-any-return]

    def compile(self) -> None:
        kernel = launch.Kernel(((self._recipe[0], self._recipe[1:]),), launch.machine())
        self._code = self._code or kernel  # Another thread may be in the first.
        self.function = native.ShortFunction(self._code.stages[0], self._codes)


_kernels: dict[tuple[Any, ...], SmallKernel] = {}
settings.listeners.append(_kernels.clear)


def kernel_of(recipe: tuple[Any, ...], codes: str) -> SmallKernel:
    """Return the one kernel for a builder that is followed by its constants."""
    if len(_kernels) > _MOST_KERNELS:
        _kernels.clear()
    return _kernels.setdefault(recipe, SmallKernel(recipe, codes))


class SmallStep:
    """How to run a step at once, if it `is_small`. One that `is_due` runs when its op ends."""

    kernel: SmallKernel
    integers: tuple[int, ...]
    cost: int  # The time that it takes, in elements of a flat loop.
    stand_in: Callable[..., bool]
    is_small: bool
    is_due: bool

    def run(self, step: Step, operands: list[Any], words: list[Any], result: Value) -> None:
        kernel = self.kernel
        if kernel.function is None:
            if not kernel.is_worth_compiling() and self.stand_in(self, step, operands, result):
                return
            kernel.compile()
        kernel.function.call(words, self.integers)  # type: ignore[union-attr]


class SmallReduction(SmallStep):
    layout: tuple[Any, ...]  # The constants of its kernel, as `build_reduction` takes them.


class SmallPositions(SmallStep):
    def run(self, step: Step, operands: list[Any], words: list[Any], result: Value) -> None:
        stand_ins.count(step, result)


class SmallAssembly(SmallStep):
    pieces: list[SmallStep]

    def run(self, step: Step, operands: list[Any], words: list[Any], result: Value) -> None:
        regions, start, itemsize = step.regions, words[0], step.spec.itemsize  # type: ignore[attr-defined]
        for place, piece in enumerate(self.pieces):
            kernel = piece.kernel
            if kernel.function is None:
                if not kernel.is_worth_compiling():
                    stand_ins.place(operands[place], regions[place], result)
                    continue
                kernel.compile()
            pointers = [start + regions[place][1] * itemsize, words[place + 1]]
            kernel.function.call(pointers, piece.integers)  # type: ignore[union-attr]


for _class in (SmallStep, SmallReduction, SmallAssembly):
    native.start_at_zero(_class)

_LARGE, _DUE = SmallStep(), SmallStep()
_DUE.is_due = True


class Loops:
    """A shape's loops, the slowest first, and the strides of some views in each."""

    def __init__(self, views: list[Any], dims: list[int]) -> None:
        """Leave out the loops of one round, and merge the neighbours that every view allows."""
        self.sizes: list[int] = []
        self.strides: list[list[int]] = []
        shape = views[len(views) - 1].shape
        for dim in dims:
            size = shape[dim]
            if size != 1:
                own = [view.strides[dim] for view in views]
                if self.sizes and self.strides[-1] == [stride * size for stride in own]:
                    size *= self.sizes.pop()
                    self.strides.pop()
                self.sizes.append(size)
                self.strides.append(own)

    def pad(self, rank: int, count: int) -> None:
        while len(self.sizes) < rank:
            self.sizes.insert(0, 1)
            self.strides.insert(0, [1] * count)

    def lengthen_innermost(self) -> None:
        longest = self.sizes.index(max(self.sizes))
        if self.sizes[-1] <= _SHORT and self.sizes[longest] > _VECTOR:
            self.sizes.append(self.sizes.pop(longest))
            self.strides.append(self.strides.pop(longest))

    def steps(self, loop: int) -> tuple[int | None, ...]:
        return tuple(
            [stride if stride == 0 or stride == 1 else None for stride in self.strides[loop]]
        )

    def cost(self, loop: int, numel: int) -> int:
        """Estimate the time in elements of a flat loop, if the lanes run along this one."""
        size = self.sizes[loop]
        cost = numel if size == numel else numel // size * (size + _VECTOR)
        return cost * _STRIDED if None in self.steps(loop) else cost

    def integers(self) -> tuple[int, ...]:
        found = self.sizes[:]
        for number in range(len(self.strides[0])):
            for own in self.strides:
                found.append(own[number])
        return tuple(found)


def plan(step: Step) -> SmallStep:
    if step.size >= settings.small:
        return _LARGE
    kind, operands = type(step), step.operands
    if kind is Map:
        return map_into(step.form, step.spec, operands)
    if kind is Reduce:
        return _reduction(step)
    if kind is Gather:
        return _gather(step)
    if kind is Write and len(operands) == 3:
        return _scatter(step)
    if kind is Write:
        return copy_into(operands[0], operands[1])
    if kind is Assemble:
        return _assembly(step)
    if kind is Positions:
        made = SmallPositions()
        made.is_small = True
        return made
    return _DUE


def is_brief(elements: int, cost: int) -> bool:
    """Say whether an elementwise step with nothing to fuse with is too short to need threads."""
    return elements * (_MOVING + cost) < _BRIEF * settings.small


def _filled(
    made: SmallStep, recipe: tuple[Any, ...], operands: Any, integers: tuple[int, ...], cost: int
) -> SmallStep:
    kernel = _kernels.get(recipe)
    if kernel is None:
        codes = "Q" + "".join([_code(each) for each in operands]) + "q" * len(integers)
        kernel = kernel_of(recipe, codes)
    made.kernel, made.integers = kernel, integers
    made.cost, made.is_small = cost, cost < settings.small
    return made


def _code(operand: Any) -> str:
    if type(operand) is not Number or operand.dtype is uint64:
        return "Q"
    return "d" if operand.dtype.is_floating_point else "q"


def _by_stride(spec: Spec) -> list[int]:
    if spec.is_contiguous:
        return list(range(len(spec.shape)))
    pairs = [(-abs(stride), dim) for dim, stride in enumerate(spec.strides)]
    pairs.sort()
    return [dim for _, dim in pairs]


def map_into(form: Any, result: Spec, operands: tuple[Any, ...]) -> SmallStep:
    views, are_tensors, is_flat = [result], [], result.is_contiguous
    for operand in operands:
        are_tensors.append(type(operand) is Spec)
        if type(operand) is Spec:
            view = operand
            views.append(view)
            is_flat = is_flat and view.is_contiguous
    known: tuple[Any, ...]
    if is_flat:  # What follows would give the same.
        rank, known, cost = 2, (1,) * len(views), result.numel
        integers = (1, cost, *known, *known)
    else:
        loops = Loops(views, _by_stride(result))
        loops.pad(2, len(views))
        loops.lengthen_innermost()
        rank, known, integers = len(loops.sizes), loops.steps(-1), loops.integers()
        cost = loops.cost(-1, result.numel)
    made = SmallStep.__new__(SmallStep)
    made.stand_in = stand_ins.map_
    recipe = builders.build_map, form, tuple(are_tensors), rank, known
    return _filled(made, recipe, operands, integers, cost)


def copy_into(target: Spec, source: Spec) -> SmallStep:
    made = map_into(steps.copy_form(source.dtype, target.dtype), target, (source,))
    made.stand_in = stand_ins.write
    return made


def _assembly(step: Any) -> SmallStep:
    made = SmallAssembly()
    made.pieces = [copy_into(step.regions[n][0], each) for n, each in enumerate(step.operands)]
    made.is_small = all([each.is_small for each in made.pieces])
    return made


def _gather(step: Step) -> SmallStep:
    loops = Loops([step.spec, *step.operands], _by_stride(step.spec))
    loops.pad(2, 3)
    made, known = SmallStep(), loops.steps(-1)
    made.stand_in = stand_ins.gather
    recipe = builders.build_gather, step.spec.dtype, len(loops.sizes), known
    return _filled(made, recipe, step.operands, loops.integers(), step.size)


def _scatter(step: Step) -> SmallStep:
    target, source = step.operands[0], step.operands[1]
    loops = Loops(list(step.operands), list(range(len(target.shape))))
    loops.pad(2, 3)
    made = SmallStep()
    made.stand_in = stand_ins.scatter
    recipe = builders.build_scatter, (target.dtype, source.dtype), step.form, len(loops.sizes), ()
    return _filled(made, recipe, step.operands[1:], loops.integers(), step.size)


def _reduction(step: Step) -> SmallStep:
    source, result = step.operands[0], step.spec
    dims = [dim for dim in _by_stride(source) if result.shape[dim] != source.shape[dim]]
    loops = Loops([result, source], [dim for dim in range(len(source.shape)) if dim not in dims])
    reduced = Loops([source, source], dims)
    is_whole = not loops.sizes
    loops.pad(1, 2)
    reduced.pad(1, 2)
    kept, terms = len(loops.sizes), source.numel // result.numel
    is_along = reduced.sizes[-1] >= builders.REDUCTION_LANES and (
        is_whole or reduced.strides[-1][0] == 1
    )
    loops.sizes += reduced.sizes
    loops.strides += [[1, own[0]] for own in reduced.strides]
    is_wide = step.form is SUM and source.dtype.is_floating_point and terms > SUM_BLOCK
    types = source.dtype, float64 if is_wide else widened(source.dtype)
    lanes = len(loops.sizes) - 1 if is_along else kept - 1
    made = SmallReduction()
    made.stand_in = stand_ins.reduce
    made.layout = step.form, types, is_along, kept, len(loops.sizes), loops.steps(lanes)
    recipe = builders.build_reduction, *made.layout
    return _filled(made, recipe, step.operands, loops.integers(), loops.cost(lanes, source.numel))
