"""Prims that each device runs in its own way: products, scans, sorts, transforms and solvers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from .._core import sightings
from .._core.device import CPU
from .._core.settings import settings
from .._kernel.routine import Routine
from .._lazy import evaluate, state
from .._lazy.base import Tensor, TensorBase
from .._lazy.device import DeviceInterface, interface_of, refuse_mix
from .._lazy.packed import unpacked
from . import calls
from .calls import Call, Prim
from .memory import is_batched, moved

Runner = Callable[..., Any]

_MOST_CALLS = 1 << 10  # Of each prim.
_MOST_KEPT_OPERANDS = 256


class Composite(partial[Any]):
    """A runner that only calls other prims, which a trace then holds in its place."""


class RoutinePrim(Prim):
    """Made by `routine`. Call it with tensors and numbers by position, and the rest by keyword."""

    def __init__(
        self, describe: Callable[..., Any], family: str, has_fixed_shape: bool, composite: Any
    ) -> None:
        code = describe.__code__
        super().__init__(describe.__name__, has_fixed_shape, code.co_varnames[: code.co_argcount])
        self.describe, self.family, self.composite = describe, family, composite
        self.__doc__ = describe.__doc__
        self._calls: dict[tuple[Any, ...], RoutineCall] = {}
        settings.listeners.append(self._calls.clear)

    def __call__(self, *operands: Any, **options: Any) -> Any:
        kinds = _kinds_of(operands)
        key = (*kinds, *options.items())
        call = self._calls.get(key)
        if call is None:
            if len(self._calls) > _MOST_CALLS:
                self._calls.clear()
            call = RoutineCall(self, tuple(kinds), options)
            if len(kinds) <= _MOST_KEPT_OPERANDS and sightings.count(key) > 1:
                self._calls[key] = call
        return calls.invoke(call, list(operands))


def _kinds_of(operands: tuple[Any, ...]) -> list[Any]:
    kinds: list[Any] = []
    for operand in operands:
        if isinstance(operand, TensorBase):
            tensor = operand
            kinds.append(tensor._spec)
        else:
            kinds.append(None if operand is None else type(operand))
    return kinds


def routine(
    family: str, *, has_fixed_shape: bool = True, composite: Callable[..., Any] | None = None
) -> Callable[[Callable[..., Any]], RoutinePrim]:
    """Make a prim of a function that returns the spec, or the specs, of its results.

    That function gets a spec for each tensor, a class for each number, and the keywords. Without a
    fixed shape, it returns None. A device has a function of the same name in its module `family`,
    which also gets `result=`, and returns what runs the prim on the operands. Where there is none,
    or it returns None, `composite` gets the operands and keywords, or else the host does the work.
    """
    return partial(RoutinePrim, family=family, has_fixed_shape=has_fixed_shape, composite=composite)


# The same, for a prim that returns one tensor, so that a type checker knows that.
tensor_routine: Callable[..., Callable[[Callable[..., Any]], Callable[..., Tensor]]] = routine


class RoutineCall(Call):
    prim: RoutinePrim

    def __init__(self, prim: RoutinePrim, kinds: tuple[Any, ...], options: dict[str, Any]) -> None:
        self.prim, self.kinds, self.options = prim, kinds, options or None
        self.result = prim.describe(*kinds, **options)
        self._latest: tuple[Any, Any, bool] = None, None, False  # A device, and how it runs there.

    def run(self, operands: list[Any]) -> Any:
        return self._way(operands)[1](*operands)

    @property
    def runner(self) -> Any:
        """What ran it last."""
        return self._latest[1]

    def is_composite(self, operands: list[Any]) -> bool:
        """A device's plan for one sample says nothing about a batch."""
        if not self._way(operands)[2]:
            return False
        return not any([isinstance(x, TensorBase) and is_batched(x) for x in operands])  # type: ignore[arg-type]

    def _way(self, operands: list[Any]) -> tuple[Any, Any, bool]:
        device = None
        for operand in operands:
            if isinstance(operand, TensorBase):
                tensor = operand
                own = tensor._storage.value.device
                if device is not None and own is not device:
                    refuse_mix(device, own)
                device = own
        way, device = self._latest, device or state.current().device
        if way[0] is not device:
            way = self._latest = self._plan(device)
        return way

    def _plan(self, device: DeviceInterface) -> tuple[Any, Any, bool]:
        prim, options = self.prim, self.options or {}
        plan = device.implementation(prim.family, prim.name)
        runner = None if plan is None else plan(*self.kinds, result=self.result, **options)
        if runner is not None:
            return device, runner, isinstance(runner, Composite)
        if prim.composite is not None:
            return device, partial(prim.composite, **options), True
        assert device.rank, f"the host must be able to run {prim}"
        return device, partial(_through_host, self._plan(interface_of(CPU))[1], device), False


def _through_host(runner: Runner, device: DeviceInterface, *operands: Any) -> Any:
    copies = [moved(each, CPU) if isinstance(each, TensorBase) else each for each in operands]  # type: ignore[arg-type]
    with state.on(interface_of(CPU)):
        results = runner(*copies)
    if isinstance(results, TensorBase):
        return moved(results, device.name)  # type: ignore[arg-type]
    return tuple([moved(each, device.name) for each in results])


def run_routine(name: str, routine: Routine, tensors: Sequence[Tensor]) -> None:
    """Within a prim, evaluate `tensors` and run a hand-written kernel, which fills new ones."""
    plain = evaluate.steady([unpacked(tensor) for tensor in tensors])
    plain[0]._storage.value.device.run_routine(name, routine, plain)
