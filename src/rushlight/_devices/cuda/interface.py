"""Records every step for a stream, and launches it there. No work is small on a GPU."""

from __future__ import annotations

import os
import weakref
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from ..._backends.cuda import checks, memory
from ..._backends.cuda.memory import Buffer, Loan
from ..._backends.cuda.queues import LEGACY_HANDLE, Queue, current_queue, lock, selected
from ..._core.device import Device
from ..._core.dtypes import Array
from ..._core.native import address_of as address_of_array
from ..._core.spec import spec_of
from ..._kernel.routine import Routine
from ..._lazy import evaluate, record, sharing
from ..._lazy.base import Storage, Tensor, Value, address_in, address_of, ready_value
from ..._lazy.device import DeviceInterface, ProductStyle
from ..._lazy.state import current, graph
from ..._prims.elementwise import copy
from ..._schedule.launches import Plan
from ..._schedule.program import Key
from ..._schedule.steps import Step
from . import transfers

bound_queues: weakref.WeakKeyDictionary[Storage, Queue] = weakref.WeakKeyDictionary()


class Interface(DeviceInterface):
    # Halves go to tensor cores, and a block must last longer than Python takes to launch the next.
    product_style = ProductStyle(takes_halves=True, block_bytes=256 << 20)

    def __init__(self, name: Device) -> None:
        super().__init__(name, 1)

    def run(self, step: Step, operands: list[Any]) -> Tensor:
        return record.record(self, step, operands, False)

    def stream(self) -> Queue:
        bound = current().stream
        return (
            bound if bound is not None and bound.device is self.name else current_queue(self.name)
        )

    def selected(self) -> AbstractContextManager[None]:
        """Make this the current device for other libraries, within a block."""
        return selected(self.name)

    def bound_stream(self, storage: Storage) -> Queue | None:
        return bound_queues.get(storage)

    def value_in(self, buffer: Buffer) -> Value:
        return ready_value(self, buffer, buffer.address, buffer.nbytes)

    def allocate(self, nbytes: int, alignment: int = 1) -> Value:
        with lock:
            return self.value_in(memory.allocate(self.stream(), nbytes, alignment))

    def borrow(self, address: int, nbytes: int, owner: object) -> Value:
        with lock:
            return self.value_in(Buffer(self.stream(), address, nbytes, owner, is_pooled=False))

    def exposed(self, tensor: Tensor, consumer: int | None) -> Loan:
        value, queue = sharing.unshared_value(tensor), self.stream()
        with lock:
            memory.claim(queue, [], [value.memory])
            if consumer is not None:
                queue.lead_foreign(consumer)
        loan = sharing.loan(value, Loan, lambda: Loan(value.memory))
        loan.is_on_default_stream &= consumer == LEGACY_HANDLE
        return loan

    def plan(self, key: Any) -> Plan:
        from ..._schedule.gpu.plan import plan_for_gpu

        return plan_for_gpu(Key(*key))

    def allocate_for(self, stream: Queue, nbytes: int) -> tuple[Buffer, int]:
        with lock:
            buffer = memory.allocate(stream, nbytes)
        return buffer, buffer.address

    def launch(self, launch: Any, execution: Any) -> None:
        from ..._backends.cuda import launcher

        inputs = range(execution.first_input, execution.last_input + 1)
        reads = [execution.memories[slot] for slot in launch.slots if slot in inputs]
        writes = [execution.memories[slot] for slot in launch.slots if slot not in inputs]
        call = launch.call(execution.addresses, execution.scalars)
        account = launch.label(), launch.bytes_moved
        launcher.launch(execution.stream, call, reads, writes, *account, execution.commit)

    def run_routine(self, name: str, routine: Routine, tensors: list[Tensor]) -> None:
        from ..._backends.cuda import kernel, launcher
        from ..._kernel.gpu import routines

        shaped, queue = routines.on_gpu(routine, len(tensors)), self.stream()
        temporaries = [self.allocate_for(queue, nbytes)[0] for nbytes in shaped.temporaries]
        addresses = [*map(address_of, tensors), *[each.address for each in temporaries]]
        buffers = [tensor._storage.value.memory for tensor in tensors]
        moved = sum([tensor._spec.nbytes for tensor in tensors])
        launcher.launch(
            queue, kernel.routine_call(shaped, addresses), buffers, temporaries, name, moved
        )

    def read(self, tensor: Tensor) -> Array:
        spec, queue = tensor._spec, self.stream()
        if spec.high - spec.low > spec.numel:
            tensor = copy(tensor, spec := spec_of(spec.dtype, spec.shape))
        value, before = evaluate.ready(tensor), -spec.low * spec.itemsize
        span = np.empty(spec.high - spec.low, spec.dtype._numpy)
        with lock:
            memory.claim(queue, [value.memory])
        start = address_in(value, tensor) - before
        # It returns only when it is done, since the target is not pinned.
        memory.copy_bytes(queue, address_of_array(span), start, span.nbytes)
        queue.synchronize()
        checks.raise_failure()
        span.flags.writeable = False  # A write to this copy would be lost.
        return np.ndarray(spec.shape, span.dtype, span, before, spec.byte_strides())

    def move(self, tensor: Tensor, device: DeviceInterface, non_blocking: bool) -> Tensor:
        return transfers.move(tensor, device, non_blocking)

    def copy_across(self, target: Tensor, source: Tensor, non_blocking: bool) -> bool:
        return transfers.download_into(target, source, non_blocking)

    def pinned(self, tensor: Tensor) -> Tensor:
        return transfers.pinned(tensor)


def _forget_pending_work() -> None:
    """A forked child cannot use CUDA, so its sweeps must not launch what the parent recorded."""
    nodes = [(each, each()) for each in graph.nodes]
    graph.nodes = [each for each, node in nodes if node and not isinstance(node.device, Interface)]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_pending_work)
