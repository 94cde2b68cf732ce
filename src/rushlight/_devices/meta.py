"""The device that has shapes and types but no data, for building a model before its weights."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

from .._core.device import Device, NoDataError
from .._core.spec import Spec
from .._lazy.base import Tensor, TensorBase, Value, holding, ready_value
from .._lazy.device import DeviceInterface, refuse_mix
from .._prims.elementwise import dense_spec
from .._schedule.steps import Step


class Interface(DeviceInterface):
    def __init__(self, name: Device) -> None:
        super().__init__(name, 2)
        self.has_data = False

    def _empty(self, spec: Spec) -> Tensor:
        return holding(self.allocate(spec.high * spec.itemsize), spec)

    def run(self, step: Step, operands: list[Any]) -> Tensor:
        self.write_now(step, operands)
        return self._empty(step.spec)

    def write_now(self, step: Step, operands: list[Any]) -> bool:
        for operand in operands:
            if isinstance(operand, TensorBase) and operand._storage.value.device is not self:
                refuse_mix(self, operand._storage.value.device)
        return True

    def allocate(self, nbytes: int, alignment: int = 1) -> Value:
        return ready_value(self, None, 0, nbytes)

    def borrow(self, address: int, nbytes: int, owner: object) -> NoReturn:
        raise RuntimeError("a meta tensor has no memory to share")

    def exposed(self, tensor: Tensor, consumer: int | None) -> NoReturn:
        raise RuntimeError("a meta tensor has no memory to share")

    def implementation(self, family: str, name: str) -> Callable[..., Any]:
        return self._plan_routine

    def _plan_routine(self, *kinds: Any, result: Any, **options: Any) -> Callable[..., Any]:
        if result is None:
            raise NoDataError("the result's shape depends on data, and meta tensors have none")
        if isinstance(result, Spec):
            return lambda *operands: self._empty(result)
        return lambda *operands: tuple(map(self._empty, result))

    def read(self, tensor: Tensor) -> NoReturn:
        raise NoDataError("Cannot copy out of meta tensor; no data!")

    def move(self, tensor: Tensor, device: DeviceInterface, non_blocking: bool) -> Tensor:
        if device is not self and tensor._spec.numel:
            self.read(tensor)
        spec = dense_spec(tensor._spec)
        return holding(device.allocate(spec.nbytes), spec)
