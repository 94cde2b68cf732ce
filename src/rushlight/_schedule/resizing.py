"""Plans a program at new sizes, without planning it again.

Planning takes milliseconds, and a loop over a growing cache or a shrinking mask has new sizes at
every step. So when a program keeps coming back, the planner runs once on symbols. The formula that
results gives the plan that the planner would, or else declines.

One coincidence goes unnoticed: an offset may come to equal one that the planner made from literals
alone. The kernel then loads that element twice, where the planner's would share the load.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from .._core.settings import settings
from .._core.spec import Spec
from .._kernel.routine import Work
from .launches import Launch, Plan
from .partition import SHORT
from .plan import plan_for_cpu
from .program import Key
from .steps import Assemble, Product, Reduce, Step
from .symbolic import formula_for
from .symbols import Formula

PLANS_BEFORE_A_FORMULA = 4  # It costs about as much as that many.
_MOST_FORMULAS = 8
_MOST_FAMILIES = 128
_LARGEST_LITERAL = SHORT


class Outline:
    """A key with each larger size, stride and offset replaced by its place in `numbers`."""

    def __init__(self, key: tuple[Any, ...]) -> None:
        structure, statuses, pointers, roots, is_flush = key
        self.items: list[Any] = [statuses, roots, is_flush]
        self.numbers: list[int] = []
        self._places: dict[int, int] = {}
        self._latest: Spec | None = None
        is_offset = False
        for item in structure:
            if type(item) is not int:
                self._add_step(item)
            else:
                self._add_number(item) if is_offset else self.items.append(item)
                is_offset = not is_offset
        for place, item in enumerate(pointers):
            self._add_number(item) if place & 1 else self.items.append(item)

    def _add_number(self, number: int) -> None:
        if not -_LARGEST_LITERAL <= number <= _LARGEST_LITERAL:
            place = self._places.get(number)
            if place is None:
                place = self._places[number] = _LARGEST_LITERAL + 1 + len(self.numbers)
                self.numbers.append(number)
            number = place
        self.items.append(number)

    def _add_spec(self, spec: Spec) -> None:
        if spec is self._latest:
            self.items.append(None)
            return
        self._latest = spec
        self.items.append(spec.dtype)
        for number in spec.shape:
            self._add_number(number)
        for number in spec.strides:
            self._add_number(number)
        self._add_number(spec.numel)
        self._add_number(spec.nbytes)
        self._add_number(spec.low)
        self._add_number(spec.high)

    def _add_step(self, step: Step) -> None:
        self.items.append(step.name)
        self.items.append(step.form)
        self._add_spec(step.spec)
        for operand in step.operands:
            self._add_spec(operand) if type(operand) is Spec else self.items.append(operand)
        if type(step) is Reduce:
            self._add_number(step.cost)
        elif type(step) is Assemble:
            for spec, offset in step.regions:
                self._add_spec(spec)
                self._add_number(offset)


class _Family:
    """The programs that differ only in their larger numbers, and agree on which are equal."""

    def __init__(self, outline: Any) -> None:
        self._formulas: list[tuple[Formula, Plan]] = []
        self._planned = self._made = 0

    def plan(self, key: tuple[Any, ...], numbers: list[int]) -> Plan:
        for formula, model in self._formulas:
            if (results := formula(numbers)) is not None:
                return resized(model, key, results)
        plan = plan_for_cpu(Key(*key))
        self._planned += 1
        # Sizes that keep missing must not pay for formula after formula.
        if self._planned >= PLANS_BEFORE_A_FORMULA * max(self._made - _MOST_FORMULAS // 2, 1):
            self._planned, self._made = 0, self._made + 1
            if (found := formula_for(Key(*key), numbers, plan)) is not None:
                self._formulas = [(found, plan), *self._formulas[: _MOST_FORMULAS - 1]]
        return plan


_family = lru_cache(maxsize=_MOST_FAMILIES)(_Family)
settings.listeners.append(_family.cache_clear)


def planned(key: tuple[Any, ...]) -> Plan:
    """Return the CPU's plan for the fields of a `Key`."""
    for item in key[0]:
        if type(item) is Product:  # Its routine has sizes of its own.
            return plan_for_cpu(Key(*key))
    outline = Outline(key)
    return _family(tuple(outline.items)).plan(key, outline.numbers)


def resized(model: Plan, key: tuple[Any, ...], numbers: list[int]) -> Plan:
    """Return a copy of a plan, with other numbers in the order of `symbolic.numbers_in`."""
    return _copied(model, key, numbers)


def _copied(model: Plan, key: tuple[Any, ...], numbers: list[int]) -> Plan:
    steps = [item for item in key[0] if type(item) is not int]
    launches, place = [], 0
    for old in model.launches:
        bytes_moved, start = numbers[place], place + 1
        place = start + len(old.integers)
        integers, work, allocations = numbers[start:place], [], []
        for _ in old.work:
            work.append(tuple.__new__(Work, numbers[place : place + 3]))
            place += 3
        for slot, _, donor in old.allocations:
            allocations.append((slot, numbers[place], donor))
            place += 1
        new = Launch(
            old.recipes,
            tuple(work),
            old.slots,
            old.scalars,
            old.pack,
            integers,
            allocations,
            steps,
            old.owners,
            old.finished,
            bytes_moved,
            old.names,
            old.overwrites,
        )
        new.model, new.released = old, old.released
        launches.append(new)
    return Plan(launches, model.unstored, model.slots, model.write_is_safe)
