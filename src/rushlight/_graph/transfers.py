"""Copies tensors between devices, and keeps them in pinned memory on the host."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._backends.cuda import memory
from .._backends.cuda.queues import Mark, Queue
from .._core import layout
from .._core.device import CPU, Device, available_device
from .._core.dtypes import Array
from .._core.spec import Spec, spec_of
from .base import Tensor, empty, empty_on_host, holding
from .elementwise import clone, copy
from .gpu_work import buffer_of
from .hazards import make_exclusive
from .host import address, array_of, make_ready
from .places import device_of, is_on_gpu, on, queue_for
from .sharing import Bytes, forever
from .values import Value
from .writes import assign, homes, settle, shared_values


class PinnedValue(Value):
    """Page-locked memory. It counts as shared, so that its storage never points elsewhere.

    Whoever asks for `memory` first waits for the copies that are under way.
    """

    is_reusable = False

    def __init__(self, nbytes: int) -> None:
        self.owner = memory.allocate_pinned(nbytes)
        self.nbytes, self.pin = nbytes, forever
        self.copies: dict[Queue, Mark] = {}
        self._bytes = np.asarray(Bytes(self.owner.ptr, nbytes, self.owner))
        shared_values.add(self)

    @property
    def memory(self) -> Array:  # type: ignore[override]
        while self.copies:
            self.copies.popitem()[1].wait()
        return self._bytes

    def transfer(self, queue: Queue, offset: int, other: Tensor, *, is_upload: bool) -> None:
        """Start a copy to or from a dense tensor on a GPU, after the copies that it depends on."""
        for mark in self.copies.values():
            queue.follow(mark.queue, mark.ticket)
        own, buffers = self.owner.ptr + offset, [buffer_of(other._storage.value)]
        memory.claim(queue, [] if is_upload else buffers, buffers if is_upload else [])
        target, source = (address(other), own) if is_upload else (own, address(other))
        memory.copy_bytes(queue, target, source, other._spec.nbytes)
        self.copies[queue] = queue.mark()
        memory.hold(self.owner, self.copies[queue])


def is_pinned(tensor: Tensor) -> bool:
    return isinstance(homes.get(tensor._storage, tensor._storage.value), PinnedValue)


def _dense_spec(spec: Spec) -> Spec:
    return spec_of(spec.dtype, spec.shape, layout.preserved_strides(spec.shape, spec.strides))


def _is_run(spec: Spec) -> bool:
    """Say whether the elements are one run of bytes, which starts with the first."""
    return spec.is_dense and not spec.low


def _offset(tensor: Tensor) -> int:
    return tensor._offset * tensor._spec.dtype.itemsize


def pinned(tensor: Tensor) -> Tensor:
    """Return a host tensor's copy in pinned memory."""
    if is_on_gpu(tensor):
        raise RuntimeError(
            f"only a tensor on the CPU can be pinned, not one on {device_of(tensor)}"
        )
    available_device("cuda")
    spec = _dense_spec(tensor._spec)
    result = holding(PinnedValue(spec.nbytes), spec)
    np.copyto(array_of(result), array_of(tensor))
    return result


def _as_ready_run(tensor: Tensor) -> Tensor:
    """Return a tensor itself if one copy can move it, or else a dense copy on its own device."""
    if tensor._storage in homes:
        settle()
    if not _is_run(tensor._spec) or tensor._storage.value.packed is not None:
        if is_on_gpu(tensor):
            tensor = clone(tensor)
        else:  # By NumPy, since a kernel for the CPU would load LLVM.
            source, tensor = tensor, empty_on_host(_dense_spec(tensor._spec))
            np.copyto(array_of(tensor), array_of(source))
    make_ready(tensor)
    return tensor


def _copy_run(target: Tensor, source: Tensor, non_blocking: bool) -> None:
    """Copy between ready runs with the same layout, on different devices."""
    is_upload = is_on_gpu(target)
    near, far = (source, target) if is_upload else (target, source)
    queue, value = queue_for(device_of(far)), near._storage.value
    if isinstance(value, PinnedValue):
        value.transfer(queue, _offset(near), far, is_upload=is_upload)
        must_wait = not non_blocking
    else:
        reads, writes = (
            [buffer_of(t._storage.value)] if is_on_gpu(t) else [] for t in (source, target)
        )
        memory.claim(queue, reads, writes)
        memory.copy_bytes(queue, address(target), address(source), source._spec.nbytes)
        # Memory from outside may be pinned, and then CUDA reads it later.
        must_wait = not is_upload or (value.is_shared and not is_on_gpu(near))
    if must_wait:
        queue.synchronize()


def moved(tensor: Tensor, device: Device, non_blocking: bool = False) -> Tensor:
    """Return a tensor itself if it is on a device, or else a dense copy there.

    A quantized tensor stays quantized. A copy to the host that does not block is pinned.
    """
    if device_of(tensor) is device:
        return tensor
    if (packed := tensor._storage.value.packed) is not None:
        twin = packed.with_each_part(lambda part: moved(part, device))
        return twin.tensor(tensor._spec, tensor._offset)
    spec = _dense_spec(tensor._spec)
    source = _as_ready_run(tensor) if spec.numel else tensor
    with on(device):
        is_async = non_blocking and device is CPU
        result = holding(PinnedValue(spec.nbytes), spec) if is_async else empty(spec)
    if spec.numel:
        _copy_run(result, source, non_blocking)
    return result


def assign_across(target: Tensor, source: Tensor, non_blocking: bool = False) -> None:
    """Do `assign` with a source that may be on another device. A GPU does any conversion."""
    spec, device = target._spec, device_of(target)
    if device_of(source) is device:
        assign(target, source)
        return
    source._spec.broadcast_to(spec.shape)
    value: Any = homes.get(target._storage, target._storage.value)
    if device is CPU and value.packed is None and spec.numel and _is_run(spec):
        with on(device_of(source)):
            source = _as_ready_run(source if source._spec is spec else copy(source, spec))
        if homes:
            settle()
        make_exclusive(target._storage, target)
        _copy_run(target, source, non_blocking)
        return
    arrived = moved(source, device, non_blocking and device is not CPU)
    assign(target, arrived, is_fresh=spec.is_dense and arrived._storage.value.packed is None)
