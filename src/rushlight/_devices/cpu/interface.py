"""Runs small steps at once, and plans and launches the rest."""

from __future__ import annotations

import struct
from functools import partial
from typing import Any

import numpy as np

from ..._backends.cpu import memory
from ..._backends.cpu.jobs import Job
from ..._backends.cpu.launch import kernel_for
from ..._backends.events import observers
from ..._core import native
from ..._core.device import Device
from ..._core.dtypes import Array
from ..._core.settings import counters
from ..._kernel.routine import Routine
from ..._lazy import base, claims, evaluate, hazards, record, sharing
from ..._lazy.base import Node, Tensor, TensorBase, Value
from ..._lazy.device import DeviceInterface
from ..._lazy.sharing import Bytes
from ..._lazy.state import lock
from ..._schedule import resizing
from ..._schedule.launches import Launch, Plan
from ..._schedule.steps import Map, Number, Step
from . import small

_SMALLEST_POOLED = memory.SMALLEST_POOLED
_counters = counters


class Interface(DeviceInterface):
    def __init__(self, name: Device) -> None:
        DeviceInterface.__init__(self, name, 0)

    def run(self, step: Step, operands: list[Any]) -> Tensor:
        now = step.now
        if now is None:
            now = step.now = small.plan(step)
        if now.is_small:
            held: list[Value] = []
            words = self._words(step, operands, [0], held)
            if words is not None:
                value = self.allocate(step.spec.nbytes)
                words[0] = value.address
                now.run(step, operands, words, value)
                return base.holding(value, step.spec)
        return record.record(self, step, operands, now.is_due)

    def _words(
        self, step: Step, operands: list[Any], words: list[Any], held: list[Value]
    ) -> list[Any] | None:
        """Add each operand's address or number to a list, unless one of them is not ready.

        Their values must be `held`, since another thread may point a storage elsewhere.
        """
        for place, operand in enumerate(operands):
            if isinstance(operand, TensorBase):
                tensor = operand
                value = tensor._storage.value
                if value.step is not None or value.device is not self:
                    return None
                if value.fence is not None:
                    value.wait()
                held.append(value)
                words.append(base.address_in(value, tensor))
            else:
                number = step.operands[place]
                words.append(number.convert(operand))
        return words

    def write_now(self, step: Step, operands: list[Any]) -> bool:
        now = step.now
        if now is None:
            now = step.now = small.plan(step)
        held: list[Value] = []
        words = self._words(step, operands, [], held) if now.is_small else None
        if words is None:
            return False
        target = operands[0]
        own = target._storage.value
        for place in range(1, len(operands)):
            source = operands[place]
            value = source._storage.value
            is_near = value is own or (value.exposure is not None and value.overlaps(own))
            if is_near and (
                len(operands) > 2
                or hazards.may_meet((words[place], source._spec), (words[0], target._spec))
            ):
                operands[place] = source = self._set_aside(source)
                words[place] = base.address_of(source)
        now.run(step, operands, words, own)
        return True

    def run_alone(self, node: Node) -> bool:
        step: Any = node.step
        if type(step) is not Map or observers or not small.is_brief(step.size, step.cost):
            return False
        alone = step.alone
        if alone is None:
            alone = step.alone = small.map_into(step.form, step.spec, step.operands)
        if not (small.is_brief(alone.cost, step.cost) and alone.kernel.is_compiled()):
            return False
        memory, address = self.allocate_for(None, node.nbytes)
        with lock:
            words = _words_of(node, [address])
            if words is None:
                return False
            alone.kernel.function.call(words, alone.integers)
            node.become_ready(memory, address)
        _counters.kernels_run += 1
        return True

    def _set_aside(self, tensor: Tensor) -> Tensor:
        """Return a view with the same spec, of a copy of the bytes that a ready one spans."""
        spec, start = tensor._spec, (tensor._offset + tensor._spec.low) * tensor._spec.itemsize
        value = self.allocate((spec.high - spec.low) * spec.itemsize)
        value.memory[:] = evaluate.still_ready(tensor).memory[start : start + value.nbytes]
        return base.over(base.holding(value, spec)._storage, spec, -spec.low)

    def allocate(self, nbytes: int, alignment: int = 1) -> Value:
        if alignment != 1:
            array = memory.allocate(nbytes + alignment)
            start = -native.address_of(array) % alignment
            array = array[start : start + nbytes]
        elif nbytes < _SMALLEST_POOLED:
            _counters.bytes_allocated += nbytes
            array = native.empty_bytes(nbytes)
        else:
            array = memory.allocate(nbytes)
        return base.ready_value(self, array, native.address_of(array), nbytes)

    def borrow(self, address: int, nbytes: int, owner: object) -> Value:
        return base.ready_value(self, np.asarray(Bytes(address, nbytes, owner)), address, nbytes)

    def exposed(self, tensor: Tensor, consumer: int | None) -> object:
        value = sharing.unshared_value(tensor)
        return sharing.loan(value, np.ndarray, partial(_lent_bytes, value))

    def shortcut(self, trace: Any, tensors: list[Any], returned: list[int]) -> Any:
        from .sequencing import sequence_for

        return sequence_for(self, trace, tensors, returned)

    def read(self, tensor: Tensor) -> Array:
        spec = tensor._spec
        offset, dtype = tensor._offset * spec.itemsize, spec.dtype._numpy
        whole = evaluate.still_ready(tensor).memory
        return native.array_over(whole, offset, dtype, spec.shape, spec.byte_strides())

    def plan(self, key: Any) -> Plan:
        return resizing.planned(key)

    def allocate_for(self, stream: Any, nbytes: int) -> tuple[Any, int]:
        array = memory.allocate(nbytes)
        return array, native.address_of(array)

    def launch(self, launch: Launch, execution: Any) -> None:
        job = launch.job
        if job is None:
            known = None if launch.model is None else launch.model.job
            kernel = kernel_for(*launch.recipes) if known is None else known.kernel
            job = launch.job = Job(
                kernel, launch.work, launch.label(), launch.bytes_moved, launch.overwrites
            )
        job.run(launch.arguments(execution.addresses, execution.scalars), execution.commit)

    def run_routine(self, name: str, routine: Routine, tensors: list[Tensor]) -> None:
        job = Job(
            kernel_for(*routine.recipes), routine.work, name, sum([t._spec.nbytes for t in tensors])
        )
        values = [tensor._storage.value for tensor in tensors]
        temporaries = [memory.allocate(nbytes) for nbytes in routine.temporaries]
        words = [base.address_of(tensor) for tensor in tensors]
        words += [native.address_of(array) for array in temporaries]
        arguments = struct.pack(
            f"={len(words)}Q{len(routine.integers)}q", *words, *routine.integers
        )
        claims.while_reading(values, lambda: job.run(arguments, None, (values, temporaries)))


def _lent_bytes(value: Value) -> Array:
    """Return a new array over a value. Its base is no array, so each of its views holds it."""
    owner = memoryview(value.memory)
    owner = owner.toreadonly() if value.is_read_only else owner
    array = native.bytes_at(owner, 0, value.address, value.nbytes)
    if value.is_read_only:
        array.flags.writeable = False
    return array


def _words_of(node: Node, words: list[Any]) -> list[Any] | None:
    """Do `_words` for a pending step, unless another thread has seen to it or to an input."""
    if node.step is None or node.fence is not None:
        return None
    inputs = numbers = 0
    for kind in node.step.operands:
        if type(kind) is Number:
            words.append(node.scalars[numbers])  # type: ignore[index]
            numbers += 1
        else:
            value = node.inputs[inputs]
            if value.step is not None or value.fence is not None:
                return None
            words.append(value.address + node.offsets[inputs])
            inputs += 1
    return words
