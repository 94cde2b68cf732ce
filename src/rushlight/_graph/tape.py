"""Notes down the kernels that a function runs and the memory that they touch, for `capture`.

Memory that was there before belongs to an outer storage, and is looked up again for each replay.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

from .._backends.cpu.launch import Kernel
from .._backends.cpu.memory import address_of
from .._core.dtypes import Array
from .._core.spec import Spec
from .._kernel.routine import Work
from .._schedule.plan import Launch
from .values import Storage, Value


@dataclass(eq=False)
class Buffer:
    """Memory that kernels touch. With no storage and no contents, it is one that they fill."""

    nbytes: int
    storage: weakref.ref[Storage] | None = None
    contents: Array | None = None
    is_borrowed: bool = False  # The contents are outside code's, and not a copy.
    is_written: bool = False


class Launched(NamedTuple):
    kernel: Kernel
    arguments: bytes
    work: tuple[Work, ...]
    label: str
    bytes_moved: int
    pointers: list[tuple[Buffer, int]]  # What the first words point at, with byte offsets.


class Check(NamedTuple):
    """A look at some elements, which raises if the kernels after it must not run."""

    verify: Callable[[Array], None]
    spec: Spec
    pointers: list[tuple[Buffer, int]]


def refuse(action: str) -> NoReturn:
    raise RuntimeError(f"capture cannot replay a function that {action}")


class Tape:
    def __init__(self, serial: int) -> None:
        self.serial = serial  # Steps up to this one were recorded before the function began.
        self.entries: list[Launched | Check] = []
        self.born: weakref.WeakSet[Value] = weakref.WeakSet()
        self.new_storages: weakref.WeakSet[Storage] = weakref.WeakSet()
        self.constants: weakref.WeakSet[Value] = weakref.WeakSet()  # Filled by Python.
        self.overwritten: dict[Storage, None] = {}  # Outer storages that point at new values.
        self.outer: list[Buffer] = []
        self._buffers: dict[int, tuple[weakref.ref[Array], Buffer]] = {}
        self._held: list[tuple[Storage, Any]] = []
        self._checked: set[Any] = set()

    def note_birth(self, storage: Storage) -> None:
        self.new_storages.add(storage)
        self.born.add(storage.value)

    def note_overwrite(self, storage: Storage) -> None:
        """Call this before a storage is pointed at another value."""
        if storage not in self.new_storages:
            self.overwritten[storage] = None

    def is_old(self, value: Value) -> bool:
        return value.step is not None and value.serial <= self.serial

    def _known(self, memory: Array) -> Buffer | None:
        reference, buffer = self._buffers.get(id(memory), (None, None))
        return buffer if reference is not None and reference() is memory else None

    def _add(self, memory: Array, buffer: Buffer) -> Buffer:
        self._buffers[id(memory)] = weakref.ref(memory), buffer
        return buffer

    def buffer_of(self, value: Value, storage: Storage | None = None) -> Buffer:
        """Return a ready value's buffer. Call this before any kernel touches the value."""
        if (known := self._known(value.memory)) is not None:
            return known
        buffer = self._add(value.memory, Buffer(value.nbytes))
        storage = storage or (value.cell() if value.cell else None)
        if value in self.born and value not in self.constants and not value.is_shared:
            return buffer
        if value in self.born or storage is None:
            buffer.is_borrowed = value.is_shared
            buffer.contents = value.memory if value.is_shared else value.memory.copy()
        else:
            buffer.storage = weakref.ref(storage)
            self.outer.append(buffer)
        holder = Storage()  # While something seems to hold the value, no result takes its memory.
        holder.value = value
        self._held.append((holder, value.cell))
        holder.point_at(value)
        return buffer

    def let_go(self) -> None:
        for holder, cell in self._held:
            if holder.value.cell is not None and holder.value.cell() is holder:
                holder.value.cell = cell
        self._held.clear()

    def note_write(self, memory: Array) -> None:
        if (buffer := self._known(memory)) is not None:
            buffer.is_written = True
            if buffer in self._checked:
                self._checked.clear()

    def check_readable(self, value: Value) -> None:
        """Let Python see only what it has made itself."""
        buffer = self._known(value.memory) if value in self.constants else None
        if value not in self.constants or (buffer is not None and buffer.is_written):
            refuse(
                "reads a tensor's elements into Python, as item(), if, print and numpy() do, and "
                "so do quantizing and ops that run on NumPy or whose result's shape depends on the "
                "data"
            )

    def note_planned(
        self, launch: Launch, addresses: list[int], scalars: list[Any], memories: list[Array]
    ) -> None:
        for donor in launch.donors:
            self.note_write(memories[donor])
        run = launch.kernel, launch.arguments(addresses, scalars), launch.work
        self.note_launch(
            *run, launch.summary, launch.bytes_moved, [memories[n] for n in launch.slots]
        )

    def note_launch(
        self,
        kernel: Kernel,
        arguments: bytes,
        work: tuple[Work, ...],
        label: str,
        bytes_moved: int,
        memories: Sequence[Array],
    ) -> None:
        words, pointers = memoryview(arguments).cast("Q"), []
        for word, memory in zip(words, memories, strict=False):
            buffer = self._known(memory) or self._add(memory, Buffer(memory.nbytes))
            pointers.append((buffer, word - address_of(memory)))
        self.entries.append(Launched(kernel, arguments, work, label, bytes_moved, pointers))

    def note_check(self, verify: Any, storage: Storage, spec: Spec, offset: int, key: Any) -> None:
        """Note a check, unless one with the same key has seen these very elements."""
        buffer = self.buffer_of(storage.value, storage)
        identity = buffer, spec, offset, key
        if buffer.storage is None or identity not in self._checked:
            self._checked |= {buffer, identity}
            self.entries.append(Check(verify, spec, [(buffer, offset * spec.dtype.itemsize)]))
