"""Runs the planner on symbols, to find the formula for a plan's numbers."""

from __future__ import annotations

from typing import Any

from .._core.spec import Spec
from .launches import Launch, Plan
from .partition import SHORT
from .plan import CpuPlanner
from .program import Key, Program
from .steps import Assemble, Reduce, Step
from .symbols import Formula, Symbol

_LITERALS = range(-SHORT, SHORT + 1)


class _SymbolicSpec(Spec):
    """It has only the fields that the planner reads."""

    __slots__ = ("__dict__",)
    dtype: Any = None
    shape = strides = ()
    numel = nbytes = low = high = 0

    def __init__(self, spec: Spec, symbols: dict[int, Symbol]) -> None:
        for name in ("shape", "strides"):
            setattr(self, name, tuple([symbols.get(n, n) for n in getattr(spec, name)]))
        for name in ("numel", "nbytes", "low", "high"):
            setattr(self, name, symbols.get(number := getattr(spec, name), number))
        self.dtype = spec.dtype


def _symbolic(key: Key, symbols: dict[int, Any]) -> Key:
    specs: dict[Spec, Spec] = {}

    def spec(own: Any) -> Any:
        if type(own) is Spec and own not in specs:
            specs[own] = _SymbolicSpec(own, symbols)
        return specs.get(own, own)

    def step(own: Step) -> Step:
        cost = symbols.get(own.cost, own.cost) if type(own) is Reduce else own.cost
        made = type(own)(own.name, own.spec, own.operands, own.cost, own.form)
        made.spec, made.operands, made.cost = spec(own.spec), (*map(spec, own.operands),), cost
        if isinstance(own, Assemble) and isinstance(made, Assemble):
            made.regions = tuple([(spec(each), symbols.get(at, at)) for each, at in own.regions])
        return made

    structure: list[Any] = []
    items = iter(key.structure)
    for item in items:
        if type(item) is int:
            structure += item, symbols.get(offset := next(items), offset)
        else:
            structure.append(step(item))
    pointers = [symbols.get(n, n) if place % 2 else n for place, n in enumerate(key.pointers)]
    return key._replace(structure=tuple(structure), pointers=tuple(pointers))


def formula_for(key: Key, numbers: list[int], plan: Plan) -> Formula | None:
    formula = Formula(numbers)
    symbols = dict(zip(numbers, formula.inputs, strict=True))
    launches = CpuPlanner(Program(_symbolic(key, symbols))).launches
    # Comparing the kernels also holds any symbol in them to its present value.
    if [each.recipes for each in launches] != [each.recipes for each in plan.launches]:
        return None
    formula.finish([number for each in launches for number in numbers_in(each)], _LITERALS)
    return formula


def numbers_in(launch: Launch) -> list[int]:
    numbers = [launch.bytes_moved, *launch.integers]
    numbers += [number for work in launch.work for number in work]
    return numbers + [nbytes for _, nbytes, _ in launch.allocations]
