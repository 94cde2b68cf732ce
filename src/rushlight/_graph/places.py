"""Which device and stream the work of the current op goes to."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn, TypeVar

from .._backends.cuda.queues import Queue, current_queue
from .._core.device import CPU, Device
from .._core.settings import settings
from .base import Tensor
from .state import state
from .tape import refuse
from .values import Storage

Function = TypeVar("Function", bound=Callable[..., object])

bound_queues: weakref.WeakKeyDictionary[Storage, Queue] = weakref.WeakKeyDictionary()


def device_of(tensor: Tensor) -> Device:
    return tensor._storage.value.device


def is_on_gpu(tensor: Tensor) -> bool:
    return tensor._storage.value.device is not CPU


def mixes_devices(function: Function) -> Function:
    """Let an op's tensors be on different devices. It runs on its first argument's."""
    function.mixes_devices = True  # type: ignore[attr-defined]
    return function


def refuse_mix(first: Device, second: Device) -> NoReturn:
    raise RuntimeError(
        f"Expected all tensors to be on the same device, but found {first} and {second}; move one "
        "with to()"
    )


def queue_for(device: Device) -> Queue:
    if state.tape is not None:
        refuse(f"uses {device}; only work on the CPU can be captured")
    queue = state.queue
    return queue if queue is not None and queue.device is device else current_queue(device)


def common_queue(operands: Sequence[Tensor]) -> Queue | None:
    """Return the queue for work on these tensors, or None if that is for the CPU."""
    if not operands:
        return state.queue
    device = device_of(operands[0])
    for operand in operands:
        if device_of(operand) is not device:
            refuse_mix(device, device_of(operand))
    return None if device is CPU else queue_for(device)


def _enter(device: Device | None, queue: Queue | None) -> None:
    state.device, state.queue = device, queue
    settings.small = settings.small_on_host if queue is None else 0


@contextmanager
def on(device: Device, target: Tensor | None = None) -> Iterator[None]:
    """Make new tensors on a device, and use the stream that `target`'s writes are bound to.

    No work is small on a GPU, so none of it goes to NumPy.
    """
    outer, queue = (state.device, state.queue), None
    if device is not CPU:
        queue = queue_for(device)
        if target is not None and device_of(target) is device:
            queue = bound_queues.get(target._storage, queue)
    try:
        _enter(device, queue)
        yield
    finally:
        _enter(*outer)
