"""The prims about a tensor's memory: its storage, its device, and who else can reach it."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core import dtypes, native
from .._core.device import CPU, Device, available_device
from .._core.dtypes import Array, uint8
from .._core.layout import Shape
from .._core.spec import Spec, spec_of
from .._lazy import base, evaluate, sharing, turns
from .._lazy.base import Storage, Tensor, TensorBase
from .._lazy.batched import Batched
from .._lazy.device import interface_of
from .._lazy.packed import Packed
from .._lazy.state import current, graph, on, untraceable
from .batches import stacked
from .calls import is_followed, prim
from .elementwise import dense_spec, laid_out
from .host import read
from .views import empty, view
from .writing import assign

_unreplayable = prim(is_replayable=False)


def device_of(tensor: Tensor) -> Device:
    return tensor._storage.value.device.name


def op_device() -> Device:
    """Return where the running op's new tensors go."""
    return current().device.name


def is_quantized(tensor: Tensor) -> bool:
    return tensor._storage.value.packed is not None


def is_batched(tensor: Tensor) -> bool:
    """Say whether a tensor stands for each of some samples, so that it cannot be read."""
    return type(tensor._storage.value) is Batched


def packed_of(tensor: Tensor) -> Packed | None:
    """Return the whole storage of a quantized tensor, or None for any other tensor."""
    if (packed := tensor._storage.value.packed) is not None:
        untraceable()
    return packed


def storage_of(tensor: Tensor) -> Storage:
    untraceable()
    return tensor._storage


def offset_of(tensor: Tensor) -> int:
    """Return where a tensor's first element is in its storage."""
    untraceable()
    return tensor._offset


def may_alias(tensor: Tensor, target: Tensor) -> bool:
    return storage_of(tensor) is target._storage or tensor._storage.value.is_shared()


@_unreplayable
def over(storage: Storage, spec: Spec, offset: int = 0) -> Tensor:
    """Return a tensor that views a storage. Unlike `view_with`, it names no tensor as its base."""
    return base.over(storage, spec, offset)


def bytes_of(storage: Storage) -> Tensor:
    return over(storage, spec_of(uint8, (storage.value.nbytes,)))


@_unreplayable
def rebind(tensor: Tensor, source: Tensor) -> Tensor:
    """Make a tensor the same view of the same storage as another."""
    tensor._storage, tensor._spec = source._storage, source._spec
    tensor._offset, tensor._signs = source._offset, source._signs
    graph.rebinds += 1
    return tensor


def alias(tensor: Tensor, kind: type[TensorBase]) -> Any:
    """Return the same view of the same storage, with no history, as another class's instance."""
    twin = TensorBase.__new__(kind)
    twin._node = twin._leaf = twin._base = None
    twin._counter = tensor._counter
    return rebind(twin, tensor)  # type: ignore[arg-type]


@_unreplayable
def grow(storage: Storage, nbytes: int) -> None:
    """Make a storage at least this long, keeping its bytes."""
    value = storage.value
    if nbytes <= value.nbytes:
        return
    if value.packed is not None:
        raise RuntimeError("a quantized storage cannot grow; dequantize() the tensor first")
    if not sharing.may_move(value) or storage in graph.write_backs:
        raise RuntimeError(
            f"cannot grow a storage of {value.nbytes} bytes to {nbytes}, because outside code "
            "shares its memory; clone() the tensor first"
        )
    with on(value.device):
        old, grown = base.bytes_of(storage), empty(spec_of(uint8, (nbytes,)))
    evaluate.ready(old)
    assign(view(grown, old._spec.shape, None), old)
    storage.point_at(grown._storage.value)


@_unreplayable
def resize(tensor: Tensor, spec: Spec) -> None:
    """Give a tensor a new shape and strides, growing its storage if they need more."""
    if spec.numel:
        grow(tensor._storage, (tensor._offset + spec.high) * spec.itemsize)
    tensor._spec = spec
    graph.rebinds += 1


make_ready = prim(is_replayable=True)(evaluate.make_ready)


def worker_of(source: Device, target: Device) -> Device:
    """Return which of two devices should convert what moves between them. A GPU needs no LLVM."""
    return source if interface_of(source).rank > interface_of(target).rank else target


def moved(tensor: Tensor, device: Device, non_blocking: bool = False) -> Tensor:
    """Return a tensor itself if it is on a device, or else a dense copy there.

    A quantized tensor stays quantized. A copy to the host that does not block is pinned.
    """
    return tensor if device_of(tensor) is device else move(tensor, device, non_blocking)


@prim(is_replayable=True)
def move(tensor: Tensor, device: Device, non_blocking: bool) -> Tensor:
    source, target = tensor._storage.value.device, interface_of(device)
    if (packed := tensor._storage.value.packed) is not None:
        twin = packed.with_each_part(lambda part: moved(part, device))
        return twin.tensor(tensor._spec, tensor._offset)
    return (source if source.rank > target.rank else target).move(tensor, target, non_blocking)


move.prim.derivative("tensor")(lambda grad: grad)  # type: ignore[attr-defined]


@move.prim.batching  # type: ignore[attr-defined,untyped-decorator]
def _move_batch(batch: Shape, tensor: Tensor, device: Device, non_blocking: bool) -> Tensor:
    own, count = tensor._spec, len(batch)
    spec = stacked(dense_spec(spec_of(own.dtype, own.shape[count:], own.strides[count:])), batch)
    return move(laid_out(tensor, spec), device, non_blocking)


def assign_across(target: Tensor, source: Tensor, non_blocking: bool = False) -> None:
    """Do `assign` with a source that may be on another device."""
    if source._storage.value.device is target._storage.value.device:
        assign(target, source)
    elif is_followed(target, source):
        assign(target, moved(source, device_of(target)))
    else:
        copy_across(target, source, non_blocking)


@prim(is_replayable=True)
def copy_across(target: Tensor, source: Tensor, non_blocking: bool) -> None:
    source._spec.broadcast_to(target._spec.shape)
    if not source._storage.value.device.copy_across(target, source, non_blocking):
        device = device_of(target)
        arrived = moved(source, device, non_blocking and device is not CPU)
        assign(target, arrived, is_fresh=target._spec.is_dense and not is_quantized(arrived))


@_unreplayable
def adopt(memory: Array) -> Tensor:
    """Return a flat tensor on the host that takes over some bytes, which nothing else can reach."""
    value = base.ready_value(interface_of(CPU), memory, native.address_of(memory), memory.nbytes)
    return base.holding(value, spec_of(uint8, memory.shape))


@_unreplayable
def borrow(
    address: int, spec: Spec, owner: object, device: Device = CPU, is_read_only: bool = False
) -> Tensor:
    """Return a tensor over someone else's memory, in which `address` is the first element's.

    On a GPU, the elements must be ready for the current stream.
    """
    interface = interface_of(device)
    if interface.rank and spec.numel and address % spec.itemsize:
        raise ValueError(f"{device} cannot read {spec.dtype} at the unaligned address {address:#x}")
    return sharing.borrowed(interface, address, spec, owner, is_read_only)


@_unreplayable
@turns.taken
def align(tensor: Tensor, alignment: int) -> None:
    """Move a private storage to an aligned address. Only the host's small ones have any other."""
    value, storage = evaluate.ready(tensor), tensor._storage
    if value.address % alignment and not (value.is_shared() or storage in graph.write_backs):
        aligned = value.device.allocate(value.nbytes, alignment)
        aligned.memory[:] = value.memory
        storage.point_at(aligned)


@_unreplayable
@turns.taken
def lend(tensor: Tensor, consumer: int | None = None) -> tuple[int, Any]:
    """Return the first element's address, and an owner. The memory is shared while that lives.

    On a GPU it is ready for the stream with the `consumer` handle or, with none, the current one.
    """
    owner = tensor._storage.value.device.exposed(tensor, consumer)
    return base.address_of(tensor), owner


@_unreplayable
@turns.taken
def export_address(tensor: Tensor) -> int:
    """Return the first element's address. The storage is shared from now on."""
    if not tensor._storage.value.device.has_data:
        return 0
    address, owner = lend(tensor)
    tensor._storage.value.exposure = lambda: owner
    return address


@_unreplayable
@turns.taken
def export_array(tensor: Tensor, is_forever: bool = True) -> Array:
    """Return an array that shares the tensor's memory, for good or for as long as its views live.

    A quantized tensor gives a read-only copy.
    """
    spec, dtype = tensor._spec, dtypes.to_numpy(tensor._spec.dtype)
    if device_of(tensor) is not CPU:
        raise TypeError(
            f"can't convert {device_of(tensor)} device type tensor to numpy; copy it to the host "
            "with cpu() first"
        )
    if is_quantized(tensor):
        return read(tensor).view(dtype)
    owner: Any = tensor._storage.value.device.exposed(tensor, None)
    if is_forever:
        sharing.prolong(tensor._storage.value)
    if not spec.numel:
        return np.empty(spec.shape, dtype)
    offset = tensor._offset * spec.itemsize
    return native.array_over(owner, offset, dtype, spec.shape, spec.byte_strides())


@_unreplayable
def pinned(tensor: Tensor) -> Tensor:
    """Return a host tensor's copy in page-locked memory, which a GPU can copy unattended."""
    if device_of(tensor) is not CPU:
        raise RuntimeError(
            f"only a tensor on the CPU can be pinned, not one on {device_of(tensor)}"
        )
    gpu: Any = interface_of(available_device("cuda"))
    return gpu.pinned(tensor)  # type: ignore[no-any-return]


pinned.prim.derivative("tensor")(lambda grad: grad)  # type: ignore[attr-defined]
