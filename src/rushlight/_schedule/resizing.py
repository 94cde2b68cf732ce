"""Plans a program at new sizes, without planning it again.

Planning takes milliseconds, and a loop over a growing cache or a shrinking mask has new sizes at
every step. So when a program keeps coming back, the planner runs once on symbols. The formula that
results gives the plan that the planner would, or else declines.

One coincidence goes unnoticed: an offset may come to equal one that the planner made from literals
alone. The kernel then loads that element twice, where the planner's would share the load.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from .._core.settings import settings
from .._core.spec import Spec
from .._kernel.routine import Work
from .partition import SHORT
from .plan import Launch, Plan
from .program import Key
from .steps import Assemble, Product, Reduce, Step
from .symbols import Formula

PLANS_BEFORE_A_FORMULA = 4  # It costs about as much as that many.
_MOST_FORMULAS = 8
_MOST_FAMILIES = 128
_LITERALS = range(-SHORT, SHORT + 1)


class _Family:
    """The programs that differ only in their larger numbers, and agree on which are equal."""

    def __init__(self, outline: Any) -> None:
        self._formulas: list[tuple[Formula, Plan]] = []
        self._planned = self._made = 0

    def plan(self, key: Key, numbers: list[int]) -> Plan:
        for formula, model in self._formulas:
            if (results := formula(numbers)) is not None:
                return _resized(model, key, iter(results))
        plan = Plan(key)
        self._planned += 1
        # Sizes that keep missing must not pay for formula after formula.
        if self._planned >= PLANS_BEFORE_A_FORMULA * max(self._made - _MOST_FORMULAS // 2, 1):
            self._planned, self._made = 0, self._made + 1
            if (found := _formula_for(key, numbers, plan)) is not None:
                self._formulas = [(found, plan), *self._formulas[: _MOST_FORMULAS - 1]]
        return plan


_family = lru_cache(maxsize=_MOST_FAMILIES)(_Family)
settings.listeners.append(_family.cache_clear)


def planned(key: Key) -> Plan:
    if Product in map(type, key.structure):  # Its routine has sizes of its own.
        return Plan(key)
    names: dict[int, str] = {}

    def name(number: int) -> int | str:
        return number if number in _LITERALS else names.setdefault(number, str(len(names)))

    outline = _converted(key, name, lambda *fields: fields, _outline_of_step)
    return _family(outline).plan(key, [*names])


def _outline_of_step(step: Step, fields: dict[str, Any]) -> Any:
    return type(step), *fields.values()


def _converted(
    key: Key,
    convert: Callable[[int], Any],
    make_spec: Callable[..., Any],
    make_step: Callable[[Step, dict[str, Any]], Any],
) -> Key:
    """Rebuild a key, with each size, stride and offset converted."""
    specs: dict[Spec, Any] = {}

    def spec(own: Any) -> Any:
        if type(own) is not Spec:
            return own
        if own not in specs:
            shape, strides = (*map(convert, own.shape),), (*map(convert, own.strides),)
            totals = map(convert, (own.numel, own.nbytes, own.low, own.high))
            specs[own] = make_spec(own.dtype, shape, strides, *totals)
        return specs[own]

    def step(own: Any) -> Any:
        fields = {name: getattr(own, name) for name in own.__match_args__}
        fields["spec"], fields["operands"] = spec(own.spec), (*map(spec, own.operands),)
        if type(own) is Reduce:
            fields["cost"] = convert(own.cost)
        elif type(own) is Assemble:
            fields["regions"] = tuple([(spec(each), convert(at)) for each, at in own.regions])
        return make_step(own, fields)

    structure: list[Any] = []
    items = iter(key.structure)
    for item in items:
        structure += (item, convert(next(items))) if type(item) is int else (step(item),)
    pointers = tuple([(first, convert(nbytes)) for first, nbytes in key.pointers])
    return Key(tuple(structure), key.statuses, pointers, key.roots, key.is_flush)


def _bare_spec(*fields: Any) -> Spec:
    """Return a spec with only the fields that the planner reads."""
    spec = object.__new__(Spec)
    spec.dtype, spec.shape, spec.strides, spec.numel, spec.nbytes, spec.low, spec.high = fields
    return spec


def _formula_for(key: Key, numbers: list[int], plan: Plan) -> Formula | None:
    formula = Formula(numbers)
    symbols = dict(zip(numbers, formula.inputs, strict=True))
    symbolic = _converted(
        key, lambda n: symbols.get(n, n), _bare_spec, lambda step, fields: type(step)(**fields)
    )
    launches = Plan(symbolic).launches
    # Comparing the kernels also holds any symbol in them to its present value.
    if [each.recipes for each in launches] != [each.recipes for each in plan.launches]:
        return None
    formula.finish([number for each in launches for number in _numbers_in(each)], _LITERALS)
    return formula


def _numbers_in(launch: Launch) -> list[int]:
    numbers = [launch.bytes_moved, *launch.integers]
    numbers += [number for work in launch.work for number in work]
    return numbers + [nbytes for _, nbytes, _ in launch.allocations]


def _resized(model: Plan, key: Key, numbers: Iterator[int]) -> Plan:
    """Return a copy of a plan, with other numbers in the order of `_numbers_in`."""
    steps = [item for item in key.structure if type(item) is not int]
    launches = [
        launch.changed(
            steps=steps,
            bytes_moved=next(numbers),
            integers=[*islice(numbers, len(launch.integers))],
            work=tuple([Work(*islice(numbers, len(work))) for work in launch.work]),
            allocations=[(slot, next(numbers), donor) for slot, _, donor in launch.allocations],
        )
        for launch in model.launches
    ]
    plan = object.__new__(Plan)
    vars(plan).update(vars(model), launches=launches)
    return plan
