"""Copies tensors to and from GPUs, and keeps them in pinned memory on the host."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._backends.cuda import checks, memory
from ..._backends.cuda.queues import Mark, Queue, lock
from ..._core.device import CPU
from ..._core.spec import Spec
from ..._lazy import evaluate, sharing, writes
from ..._lazy.base import Tensor, Value, address_of, holding
from ..._lazy.device import DeviceInterface, interface_of
from ..._lazy.hazards import make_exclusive
from ..._lazy.state import graph, on
from ..._prims.elementwise import clone, copy, dense_spec
from ..._prims.host import read
from ..cpu.arrays import new_array


class PinnedBytes:
    """Owns page-locked memory, and is its value's fence while copies are under way."""

    def __init__(self, nbytes: int) -> None:
        with lock:
            self.block = memory.allocate_pinned(nbytes)
        self.copies: dict[Queue, Mark] = {}

    def wait(self) -> None:
        for queue, mark in list(self.copies.items()):
            mark.wait()
            if self.copies.get(queue) is mark:
                del self.copies[queue]
        checks.raise_failure()


def _pinned_bytes(value: Value) -> PinnedBytes | None:
    owner = getattr(getattr(value.memory, "base", None), "owner", None)
    return owner if isinstance(owner, PinnedBytes) else None


def _empty_pinned(spec: Spec) -> Tensor:
    """It counts as shared, so that its storage never points elsewhere."""
    owner = PinnedBytes(spec.nbytes)
    value = interface_of(CPU).borrow(owner.block.ptr, spec.nbytes, owner)
    sharing.expose(value)
    return holding(value, spec)


def is_pinned(tensor: Tensor) -> bool:
    return _pinned_bytes(graph.write_backs.get(tensor._storage, tensor._storage.value)) is not None


def pinned(tensor: Tensor) -> Tensor:
    result = _empty_pinned(dense_spec(tensor._spec))
    np.copyto(read(result), read(tensor))
    return result


def _is_on_gpu(tensor: Tensor) -> bool:
    return tensor._storage.value.device.rank > 0


def _is_run(spec: Spec) -> bool:
    """Say whether the elements are one run of bytes, which starts with the first."""
    return spec.is_dense and not spec.low


def _as_ready_run(tensor: Tensor) -> Tensor:
    """Return a view of a tensor if one copy can move it, or else a dense copy on its device."""
    if tensor._storage in graph.write_backs:
        sharing.write_back()
    if not _is_run(tensor._spec) or tensor._storage.value.packed is not None:
        if _is_on_gpu(tensor):
            tensor = clone(tensor)
        else:  # By NumPy, since a kernel for the CPU would load LLVM.
            source, (tensor, array) = tensor, new_array(dense_spec(tensor._spec))
            np.copyto(array, read(source))
    if isinstance(tensor._storage.value.fence, PinnedBytes):  # A stream can wait for that.
        return tensor
    return evaluate.steady([tensor])[0]


def _copy_run(target: Tensor, source: Tensor, non_blocking: bool) -> None:
    """Copy between ready runs with the same layout, on different devices."""
    is_upload = _is_on_gpu(target)
    near, far = (source, target) if is_upload else (target, source)
    queue, value = far._storage.value.device.stream(), near._storage.value
    owner = _pinned_bytes(value)
    reads, written = ([t._storage.value.memory] if _is_on_gpu(t) else [] for t in (source, target))
    arguments = queue, address_of(target), address_of(source), source._spec.nbytes
    is_staged = owner is None and not is_upload  # CUDA returns from such a copy when it is done.
    with lock:
        for mark in [] if owner is None else list(owner.copies.values()):
            queue.follow(mark.queue, mark.ticket)
        memory.claim(queue, reads, written)
        if not is_staged:
            memory.copy_bytes(*arguments)
        if owner is not None:
            value.fence, owner.copies[queue] = owner, queue.mark()
            memory.hold(owner.block, owner.copies[queue])
    if is_staged:
        memory.copy_bytes(*arguments)  # Without the lock, so that other threads can go on.
    if owner is not None:
        must_wait = not non_blocking
    else:  # Memory from outside may be pinned, and then CUDA reads it later.
        must_wait = is_staged or (value.is_shared() and not _is_on_gpu(near))
    if must_wait:
        queue.synchronize()
        checks.raise_failure()


def move(tensor: Tensor, device: DeviceInterface, non_blocking: bool) -> Tensor:
    spec = dense_spec(tensor._spec)
    source = _as_ready_run(tensor) if spec.numel else tensor
    is_async = non_blocking and not device.rank
    result = _empty_pinned(spec) if is_async else holding(device.allocate(spec.nbytes), spec)
    if spec.numel:
        _copy_run(result, source, non_blocking)
    return result


def download_into(target: Tensor, source: Tensor, non_blocking: bool) -> bool:
    """Copy from a GPU straight into the host's memory, if that is one run. The GPU converts."""
    spec = target._spec
    value: Any = graph.write_backs.get(target._storage, target._storage.value)
    if value.device.rank or value.packed is not None or not (spec.numel and _is_run(spec)):
        return False
    writes.check_writable(value)
    with on(source._storage.value.device):
        source = _as_ready_run(source if source._spec is spec else copy(source, spec))
    sharing.write_back()
    if value.readers or not isinstance(value.fence, PinnedBytes):
        make_exclusive(target, False)
    _copy_run(target, source, non_blocking)
    return True
