"""What every tensor is: a view of a storage, which points at a value that is ready or pending."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from .._core import native
from .._core.dtypes import uint8
from .._core.spec import Spec, spec_of
from .._schedule.steps import Step

if TYPE_CHECKING:
    from .device import DeviceInterface
    from .packed import Packed

CONJUGATED, NEGATED = 1, 2


class Value:
    """Flat bytes on a device. Whoever reads a value finds what it held when they were recorded."""

    device: DeviceInterface
    nbytes: int
    memory: Any  # Once it is ready: a flat array of bytes on the CPU, or the device's own object.
    address: int
    step: Step | None  # What makes it, for as long as it is pending.
    packed: Packed | None  # If set, it is quantized, has no memory, and counts as pending for ever.
    storage: weakref.ref[Storage] | None  # The one that last held it, once a step has read it.
    readers: list[weakref.ref[Node]] | None  # One for each use, including some stale ones.
    fence: Any  # Work that another thread or a device is doing on it. `wait()` sees that out.
    exposure: Callable[[], object] | None  # It gives None once outside code cannot reach it.
    is_read_only: bool
    is_counted: bool  # Whether it has been charged to the bound on pending work.
    cut: Any  # Where the loop that it is part of is cut into pieces. See `bounds.flush_if_deep`.
    # What a walk notes about it, in place of dictionaries.
    visit: int
    number: int
    uses: int

    def is_live(self) -> bool:
        """Say whether a tensor holds it."""
        if self.storage is None:
            return False
        storage = self.storage()
        return storage is not None and storage.value is self

    def is_shared(self) -> bool:
        return self.exposure is not None and self.exposure() is not None

    def overlaps(self, other: Value) -> bool:
        """Compare two ready values. CUDA keeps the addresses of all devices apart."""
        start, other_start = self.address, other.address
        return start < other_start + other.nbytes and other_start < start + self.nbytes

    def pending_readers(self) -> list[Node]:
        """Return a reader for each use that is still to come, and forget the rest."""
        found, kept = [], []
        if self.readers is not None:
            for reference in self.readers:
                reader = reference()
                if reader is not None and reader.step is not None:
                    found.append(reader)
                    kept.append(reference)
            self.readers = kept or None
        return found

    def wait(self) -> None:
        fence = self.fence
        if fence is not None:
            fence.wait()
            if self.fence is fence:
                self.fence = None


class Node(Value):
    """A value that was recorded as a step. It drops its inputs once it is ready."""

    inputs: list[Value]
    offsets: list[int]  # In bytes, of the view of each input that is read.
    scalars: list[Any] | None
    stream: Any  # The one that it was recorded for, on a device that has them.
    origin: str | None  # Its line, if kernels were being observed, or if it is part of a gradient.
    status: int
    serial: int
    evaluations: int  # How many there had been when it was last seen to be worth deferring.
    earliest: int  # No pending value below it has a lower serial.
    weight: int  # The steps pending below it, and its own, weigh no more than this.

    def become_ready(self, memory: Any, address: int) -> None:
        self.memory, self.address = memory, address
        self.step = None
        self.inputs = []
        self.fence = self.cut = None


native.start_at_zero(Value)
native.start_at_zero(Node)


class Storage:
    """A cell that tensors share. Overwriting all of it points it at a new value."""

    __slots__ = ("__weakref__", "histories", "value", "version")
    value: Value
    version: int  # Counts the public ops that have written to it.
    histories: int  # Counts the nodes that those have given its tensors, each a moment later.

    def point_at(self, value: Value) -> None:
        """Take a value over. A value belongs to one storage at a time."""
        if value.storage is not None:
            value.storage = native.weak_reference(self)
        self.value = value


class TensorBase:
    __slots__ = (
        "_bar",
        "_base",
        "_counter",
        "_leaf",
        "_node",
        "_offset",
        "_output",
        "_seen",
        "_signs",
        "_spec",
        "_storage",
    )

    _storage: Storage
    _spec: Spec
    _offset: int  # In elements.
    _signs: int  # Whether it shows its elements CONJUGATED or NEGATED. Inside an op, it never does.
    # The rest is for gradients. See `_history`.
    _node: Any  # Its history, if it has one,
    _output: int  # and which of that node's outputs it is.
    _leaf: Any  # What holds its `grad`.
    _base: Any  # The tensor that it is a view of,
    _seen: int  # the age that they had when its node was derived from that one's,
    _bar: int  # and what, if anything, keeps that from being done again.
    _counter: Any  # What has its version, if its storage does not.


# Ops are typed with the public class and test against its base, so they need not import it.
if TYPE_CHECKING:
    from .._tensor import Tensor as Tensor

    Methods = TensorBase

    class Core: ...

else:
    # The base comes first, or each type check would pass all the lists of methods on its way there.
    Tensor, Core, Methods = TensorBase, TensorBase, object

_tensor_class: Any = None


def register(tensor_class: type[TensorBase]) -> None:
    """Name the class that results have."""
    global _tensor_class
    _tensor_class = tensor_class


def public_class() -> type[TensorBase]:
    return _tensor_class  # type: ignore[no-any-return]


def over(storage: Storage, spec: Spec, offset: int = 0) -> Tensor:
    tensor: Tensor = native.blank(_tensor_class)
    tensor._storage, tensor._spec, tensor._offset, tensor._signs = storage, spec, offset, 0
    tensor._node = tensor._leaf = tensor._base = tensor._counter = None
    return tensor


def holding(value: Value, spec: Spec) -> Tensor:
    """Return a tensor whose new storage holds a new value."""
    storage = Storage.__new__(Storage)
    storage.value, storage.version, storage.histories = value, 0, 0
    tensor: Tensor = native.blank(_tensor_class)
    tensor._storage, tensor._spec, tensor._offset, tensor._signs = storage, spec, 0, 0
    tensor._node = tensor._leaf = tensor._base = tensor._counter = None
    return tensor


def ready_value(device: DeviceInterface, memory: Any, address: int, nbytes: int) -> Value:
    value = Value.__new__(Value)
    value.device, value.memory, value.address, value.nbytes = device, memory, address, nbytes
    return value


def bytes_of(storage: Storage) -> Tensor:
    return over(storage, spec_of(uint8, (storage.value.nbytes,)))


def address_of(tensor: Tensor) -> int:
    """Return where a ready tensor's first element is, without sharing its memory."""
    return address_in(tensor._storage.value, tensor)


def address_in(value: Value, tensor: TensorBase) -> int:
    """Do `address_of` for a value that the tensor had, and another thread may have replaced."""
    address = value.address
    return address + tensor._offset * tensor._spec.itemsize if tensor._offset else address


def readers_of(values: Iterable[Value]) -> list[Node]:
    return [reader for value in values for reader in value.pending_readers()]


def nearest_live(nodes: Iterable[Node]) -> list[Node]:
    """Follow pending values up through their readers, and return the first that tensors hold."""
    found, seen, stack = [], set(), list(nodes)
    while stack:
        node = stack.pop()
        if node not in seen:
            seen.add(node)
            if node.is_live():
                found.append(node)
            else:
                stack += node.pending_readers()
    found.sort(key=serial_of)
    return found


def serial_of(node: Node) -> int:
    return node.serial
