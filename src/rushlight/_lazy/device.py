"""What a device must do. Each kind is a package of `_devices`, which is loaded on first use."""

from __future__ import annotations

import importlib
import importlib.util
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, NoReturn

from .._core import sightings
from .._core.device import Device
from .._core.dtypes import Array
from .._core.settings import settings
from .._kernel.routine import Routine
from .._schedule.launches import Launch, Plan
from .._schedule.steps import Step
from .base import Node, Storage, Tensor, Value

_MOST_PLANS = 1024
_MOST_PASSING_PLANS = 16


class Shortcut:
    """A device's quicker way to do all that a trace does."""

    places: dict[int, int]  # Where `run` leaves each register that the op returns.

    def run(self, tensors: list[Any]) -> bool:
        """Run on the op's tensors and add its results to them, unless something is in the way."""
        raise NotImplementedError


class ProductStyle(NamedTuple):
    """How a device likes the matrix products that convolution and attention are made of."""

    takes_halves: bool  # If not, factors of a half type are widened first.
    block_bytes: int  # Of the columns, or the scores, that are made at a time.


class DeviceInterface:
    """One device. Nothing above this class asks which it has."""

    product_style = ProductStyle(takes_halves=False, block_bytes=4 << 20)

    def __init__(self, name: Device, rank: int) -> None:
        self.name = name
        self.rank = rank  # Of two devices, the higher copies between them. The host's is 0.
        self.has_data = True
        self._plans: dict[Any, Plan] = {}
        self._older_plans: dict[Any, Plan] = {}
        self._passing_plans: dict[Any, Plan] = {}
        settings.listeners.append(self._forget_plans)

    def run(self, step: Step, operands: list[Any]) -> Tensor:
        """Return a step's result for some tensors and numbers. It may be pending."""
        raise NotImplementedError

    def write_now(self, step: Step, operands: list[Any]) -> bool:
        """Do a `Write` that no pending work is in the way of, unless it is worth a plan."""
        return False

    def run_alone(self, node: Node) -> bool:
        """Make a value ready in a moment, with no plan, if there is a way and its inputs are."""
        return False

    def allocate(self, nbytes: int, alignment: int = 1) -> Value:
        raise NotImplementedError

    def borrow(self, address: int, nbytes: int, owner: object) -> Value:
        """Return a value over memory that stays valid while `owner` lives."""
        raise NotImplementedError

    def exposed(self, tensor: Tensor, consumer: int | None) -> object:
        """Share a tensor's memory for as long as the result lives.

        It is ready for the stream with the `consumer` handle or, with none, for the current one.
        """
        raise NotImplementedError

    def stream(self) -> Any:
        """Return the stream that the current op's work goes to, if the device has streams."""
        return None

    def bound_stream(self, storage: Storage) -> Any:
        """Return the stream that writes to a storage go to, if it has one of its own."""
        return None

    def plan(self, key: Any) -> Plan:
        """Plan the kernels for the fields of a `Key`."""
        raise NotImplementedError

    def allocate_for(self, stream: Any, nbytes: int) -> tuple[Any, int]:
        """Return the memory for one of a plan's results, and its address."""
        raise NotImplementedError

    def launch(self, launch: Launch, execution: Any) -> None:
        """Run one of a plan's kernels on an `Execution`'s memory, and then call its `commit`."""
        raise NotImplementedError

    def run_routine(self, name: str, routine: Routine, tensors: list[Tensor]) -> None:
        """Run a hand-written kernel on ready tensors. It may write only to new ones."""
        raise NotImplementedError

    def implementation(self, family: str, name: str) -> Callable[..., Any] | None:
        """Return what plans a routine prim for this device, if it has its own way to run that."""
        return getattr(_family(self.name.type, family), name, None)

    def shortcut(self, trace: Any, tensors: list[Any], returned: list[int]) -> Shortcut | None:
        """Return a shortcut, if any, for a trace that is often replayed on such tensors."""
        return None

    def read(self, tensor: Tensor) -> Array:
        """Return a ready tensor's elements on the host, as a view or as a read-only copy."""
        raise NotImplementedError

    def move(self, tensor: Tensor, device: DeviceInterface, non_blocking: bool) -> Tensor:
        """Return a dense copy of a plain tensor on another device. This is one of the two."""
        raise NotImplementedError

    def copy_across(self, target: Tensor, source: Tensor, non_blocking: bool) -> bool:
        """Copy from another device straight into a tensor, if there is a way to."""
        return False

    def cached_plan(self, key: Any) -> Plan:
        plan = self._plans.get(key)
        if plan is not None:
            return plan
        plan = self._older_plans.get(key) or self._passing_plans.get(key) or self.plan(key)
        if plan.launches[0].model is not None and sightings.count(key) == 1:
            if len(self._passing_plans) >= _MOST_PASSING_PLANS:
                self._passing_plans = {}
            self._passing_plans[key] = plan  # It cost little, and its sizes may never come again.
            return plan
        if 2 * len(self._plans) >= _MOST_PLANS:
            self._older_plans, self._plans = self._plans, {}
        self._plans[key] = plan
        return plan

    def _forget_plans(self) -> None:
        self._plans, self._older_plans, self._passing_plans = {}, {}, {}


@cache
def _family(kind: str, family: str) -> Any:
    module = f"rushlight._devices.{kind}.{family}"
    return importlib.util.find_spec(module) and importlib.import_module(module)


_made: dict[Device, DeviceInterface] = {}


@cache
def interface_of(name: Device) -> DeviceInterface:
    """Return the one interface of a device from `available_device`."""
    module = importlib.import_module(f"rushlight._devices.{name.type}")
    return _made.setdefault(name, module.Interface(name))  # Two threads may both get here.


def refuse_mix(first: DeviceInterface, second: DeviceInterface) -> NoReturn:
    raise RuntimeError(
        f"Expected all tensors to be on the same device, but found {first.name} and {second.name}; "
        "move one with to()"
    )
