"""What a prim is, and the one place that every call of one goes through."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from .._core import native
from .._core.spec import Spec
from .._lazy import state
from .._lazy.base import Tensor, TensorBase
from .._schedule.steps import Step
from .derivatives import Rule

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

PRIMS: dict[str, Prim] = {}


class Prim:
    """One of the closed set of operations that touch a tensor's data or storage.

    One that `is_replayable` returns only tensors, whose specs follow from its arguments'. `names`
    are its operands', for its rules.
    """

    def __init__(self, name: str, is_replayable: bool = True, names: tuple[str, ...] = ()) -> None:
        assert name not in PRIMS, f"there are two prims called {name}"
        self.name, self.is_replayable, self.names = name, is_replayable, names
        self.rules: list[Rule] = []
        self.batching_rule: Callable[..., Any] | None = None
        PRIMS[name] = self

    def derivative(self, *operands: str) -> Callable[[Callable[..., Any]], None]:
        """Make a function the rule for these operands, or with none, for all. See `derivatives`."""
        places = tuple(map(self.names.index, operands))
        return lambda function: self.rules.append(Rule(function, places, self.names))

    def batching(self, rule: Callable[..., Any]) -> None:
        """Make a function the rule for `vmap`. See `batches`."""
        self.batching_rule = rule

    def rules_for(self, options: Any) -> list[Rule]:
        return self.rules

    def __repr__(self) -> str:
        return self.name


class Call:
    """A prim with all that follows from its operands' specs worked out, ready for the operands."""

    prim: Prim
    options: Any  # The keywords that the prim's rules may ask for, if any.

    def having(self, options: dict[str, Any]) -> Call:
        self.options = options
        return self

    def run(self, operands: list[Any]) -> Any:
        raise NotImplementedError

    def is_composite(self, operands: list[Any]) -> bool:
        """Say whether it does nothing but call other prims, which a trace may hold in its place."""
        return False


native.start_at_zero(Call)


class Interceptor:
    """Sees each prim that a thread calls, but not those that the prim calls in its turn."""

    def __init__(self) -> None:
        self.outer: Interceptor | None = None

    def __enter__(self) -> Any:
        context = state.current()
        self.outer, context.interceptor = context.interceptor, self
        return self

    def __exit__(self, *error: object) -> None:
        state.current().interceptor = self.outer

    def handle(self, call: Call, operands: list[Any]) -> Any:
        """Return the call's result. `invoke` hands it on to the next interceptor, or runs it."""
        return invoke(call, operands)

    def note_side_effect(self) -> None:
        """Hear that the op depends on more than its signature, or does more than call prims."""
        if self.outer is not None:
            self.outer.note_side_effect()

    def follows(self, tensor: Any) -> bool:
        """Say whether a derivative is wanted of what is done with a tensor."""
        return self.outer is not None and self.outer.follows(tensor)


def is_followed(*operands: Any) -> bool:
    """Say whether the running op is being differentiated through any of these.

    That is part of its signature, so the op may take another way to the same values.
    """
    interceptor = state.current().interceptor
    if interceptor is not None:
        for each in operands:
            if isinstance(each, TensorBase) and interceptor.follows(each):
                return True
    return False


def invoke(call: Call, operands: list[Any]) -> Any:
    context = state.current()
    interceptor = context.interceptor
    if interceptor is None:
        return call.run(operands)
    try:
        context.interceptor = interceptor.outer
        return interceptor.handle(call, operands)
    finally:
        context.interceptor = interceptor


class StepCall(Call):
    """Hands a step to its operands' device, or to the op's if it has only numbers."""

    def __init__(self, prim: Prim, step: Step, spec: Spec) -> None:
        self.prim, self.step, self.spec, self._first = prim, step, spec, -1
        for place, kind in enumerate(step.operands):
            if type(kind) is Spec:
                self._first = place
                break

    def run(self, operands: list[Any]) -> Tensor:
        if self._first < 0:
            device = state.current().device
        else:
            first = operands[self._first]
            device = first._storage.value.device
        result = device.run(self.step, operands)
        result._spec = self.spec
        return result


class FunctionCall(Call):
    def __init__(
        self, prim: Prim, function: Callable[..., Any], is_composite: bool = False
    ) -> None:
        self.prim, self.function, self._is_composite = prim, function, is_composite

    def run(self, operands: list[Any]) -> Any:
        return self.function(*operands)

    def is_composite(self, operands: list[Any]) -> bool:
        return self._is_composite


def prim(
    *, is_replayable: bool
) -> Callable[[Callable[Parameters, Result]], Callable[Parameters, Result]]:
    """Make a prim of a function, all of whose arguments are given by position and are operands."""

    def decorate(function: Callable[..., Result]) -> Callable[..., Result]:
        code = function.__code__
        own = Prim(function.__name__, is_replayable, code.co_varnames[: code.co_argcount])
        call = FunctionCall(own, function)

        def invoked(*operands: Any) -> Result:
            return invoke(call, list(operands))  # type: ignore[no-any-return]

        invoked.prim = own  # type: ignore[attr-defined]
        return functools.update_wrapper(invoked, function)

    return decorate
