"""Numbers that note what is done with them, so that a computation can be redone for other inputs.

Code that runs on symbols takes its usual path. Each sum and product becomes a line of a formula,
and each comparison a line that must come out the same way for the formula to apply.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

Function = Callable[[Any, Any], Any]
Line = tuple[Function, int, int, int, bool | None]  # Two operands' places, its own, and a verdict.

# The planner divides only by sizes and strides, which it has found not to be zero.
_OF_EQUALS: dict[Function, int] = {operator.sub: 0, operator.floordiv: 1, operator.mod: 0}


class Formula:
    def __init__(self, inputs: Sequence[int]) -> None:
        self._values: list[Any] = [*inputs]
        self._lines: list[Line] = []
        self._known: dict[Any, Any] = {}
        self._keys: dict[Any, Symbol] = {}
        self._distinct: list[int] = []
        self._outputs: list[int] = []
        self.inputs = [Symbol(self, place, value) for place, value in enumerate(inputs)]

    def _place(self, operand: Any) -> int:
        if type(operand) is Symbol:
            return operand.place
        key = type(operand), operand
        if key not in self._known:
            self._known[key] = len(self._values)
            self._values.append(operand)
        return self._known[key]  # type: ignore[no-any-return]

    def apply(self, function: Function, left: Any, right: Any) -> Any:
        """Return a symbol, or the plain result of a comparison."""
        first, second = self._place(left), self._place(right)
        if (result := self._known.get((function, first, second))) is None:
            value, place = function(self._values[first], self._values[second]), len(self._values)
            verdict = value if type(value) is bool else None
            self._values.append(value)
            self._lines.append((function, first, second, place, verdict))
            result = Symbol(self, place, value) if verdict is None else verdict
            self._known[function, first, second] = result
        return result

    def note_key(self, symbol: Symbol) -> None:
        """A dictionary never compares keys whose hashes differ, but relies on their differing."""
        if self._keys.setdefault(symbol.value, symbol) is not symbol:
            self.apply(operator.eq, self._keys[symbol.value], symbol)

    def finish(self, outputs: Iterable[Any], constants: range) -> None:
        """Name the results. `constants` are the plain numbers that keys may have met."""
        for constant in constants:
            if constant in self._keys:
                self.apply(operator.eq, self._keys.pop(constant), constant)
        self._distinct = [*map(self._place, (*self._keys.values(), *constants))]
        self._outputs = [*map(self._place, outputs)]
        del self._known, self._keys, self.inputs

    def __call__(self, inputs: Sequence[int]) -> list[int] | None:
        """Return the results for other inputs, unless they would have taken another path."""
        values = [*inputs, *self._values[len(inputs) :]]
        for function, first, second, place, verdict in self._lines:
            values[place] = value = function(values[first], values[second])
            if verdict is not None and value is not verdict:
                return None
        if len({values[place] for place in self._distinct}) < len(self._distinct):
            return None
        return [values[place] for place in self._outputs]


def _arithmetic(function: Function, neutral: int | None = None, *, is_swapped: bool = False) -> Any:
    def method(self: Symbol, other: Any) -> Any:
        if type(other) is int and other == neutral:
            return self
        if is_swapped and type(other) is int and other == 0 and function is not operator.sub:
            return 0
        if other is self and function in _OF_EQUALS:
            return _OF_EQUALS[function]
        return self.formula.apply(function, *((other, self) if is_swapped else (self, other)))

    return method


def _comparison(function: Function) -> Any:
    def method(self: Symbol, other: Any) -> Any:
        if other is self:
            return function(0, 0)
        if not isinstance(other, Symbol | int | float):
            return NotImplemented
        return self.formula.apply(function, self, other)

    return method


def _ceiling(number: float, unused: None) -> int:
    return math.ceil(number)


class Symbol:
    """It is not an `int`, so that nothing can use its value unnoticed."""

    __slots__ = ("formula", "place", "value")

    def __init__(self, formula: Formula, place: int, value: Any) -> None:
        self.formula, self.place, self.value = formula, place, value

    __add__ = __radd__ = _arithmetic(operator.add, 0)
    __sub__ = _arithmetic(operator.sub, 0)
    __rsub__ = _arithmetic(operator.sub, is_swapped=True)
    __floordiv__ = _arithmetic(operator.floordiv, 1)
    __rfloordiv__ = _arithmetic(operator.floordiv, is_swapped=True)
    __truediv__ = _arithmetic(operator.truediv)
    __rtruediv__ = _arithmetic(operator.truediv, is_swapped=True)
    __mod__ = _arithmetic(operator.mod)
    __rmod__ = _arithmetic(operator.mod, is_swapped=True)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    _times = _arithmetic(operator.mul, 1)

    def __mul__(self, other: Any) -> Any:
        return 0 if type(other) is int and not other else self._times(other)

    __rmul__ = __mul__

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __neg__(self) -> Any:
        return 0 - self

    def __abs__(self) -> Any:
        return self if self >= 0 else -self

    def __ceil__(self) -> Any:
        return self.formula.apply(_ceiling, self, None)

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __index__(self) -> int:
        self.formula.apply(operator.eq, self, self.value)
        return operator.index(self.value)

    def __hash__(self) -> int:
        self.formula.note_key(self)
        return hash(self.value)
