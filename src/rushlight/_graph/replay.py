"""Runs a tape's kernels again, on whatever its storages hold now."""

from __future__ import annotations

import ctypes
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from .._backends.cpu import completion, jobs, launch, threads
from .._backends.cpu.memory import address_of, allocate, allocate_with_address
from .._backends.events import Event, observers
from .._core.dtypes import Array
from .._core.settings import counters, settings
from .base import bytes_of
from .hazards import make_exclusive
from .host import make_ready
from .tape import Buffer, Check, Launched
from .values import Storage, Value, ready_value

_ALIGNMENT = 64
_MOST_SHORT_RUNS = 8


class Replay:
    """Kernels whose arguments lie in one array, so that one assignment moves all their pointers.

    `outer` buffers are given to each run, and `fresh` ones are made for it. The rest are its own.
    """

    def __init__(
        self, entries: Sequence[Launched | Check], outer: list[Buffer], fresh: list[Buffer]
    ) -> None:
        self._entries, self._outer, self._fresh = entries, outer, fresh
        self._launches = [entry for entry in entries if isinstance(entry, Launched)]
        self._words = np.frombuffer(
            bytearray().join(each.arguments for each in self._launches), np.int64
        )
        self._starts = np.cumsum([0, *(len(each.arguments) // 8 for each in self._launches)])
        given = {*outer, *fresh}
        used = dict.fromkeys(buffer for entry in entries for buffer, _ in entry.pointers)
        own = [buffer for buffer in used if buffer not in given]
        self._numbers = {buffer: n for n, buffer in enumerate([*outer, *fresh, *own])}
        self._memories: list[Any] = [None] * len(given) + _place(entries, own)
        self._refills = [
            (self._numbers[buffer], buffer.contents.reshape(-1).view(np.uint8))
            for buffer in (*fresh, *own)
            if buffer.contents is not None and not _is_static(buffer, given)
        ]
        self._bases = np.array(
            [0 if m is None else address_of(m) for m in self._memories], np.int64
        )
        patches = [
            (start + word, self._numbers[buffer], offset)
            for start, each in zip(self._starts, self._launches, strict=False)
            for word, (buffer, offset) in enumerate(each.pointers)
        ]
        self._places, self._owners, self._offsets = np.array(patches, np.int64).reshape(-1, 3).T
        self._values: list[Value | None] = [None] * len(outer)
        self._made_for: Any = None
        self._in_use: list[Any] = []  # The memories, until the kernels have finished.
        self._stop: ctypes.c_int64 | None = None  # If set, an interrupted run is dropped.
        self._kernels: list[launch.Kernel] = []

    def run(self, storages: Sequence[Storage], keep: Callable[[list[Value]], None]) -> list[Value]:
        """Run on a storage for each outer buffer, and return a value for each fresh one.

        `keep` gets those values too, and must be safe to repeat. Under interruption, either the
        kernels and `keep` all run, or no outer storage changes.
        """
        memories, bases, values = self._memories, self._bases, self._values
        for number, (storage, buffer) in enumerate(zip(storages, self._outer, strict=True)):
            if buffer.is_written:
                make_exclusive(storage)
            if storage.value is not values[number]:
                make_ready(bytes_of(storage))
                value, values[number] = storage.value, None
                memories[number], bases[number] = value.memory, address_of(value.memory)
                values[number] = value
        made = [ready_value(*allocate_with_address(buffer.nbytes)) for buffer in self._fresh]
        for number, value in enumerate(made, len(storages)):
            memories[number], bases[number] = value.memory, value.address
        for number, contents in self._refills:
            memories[number][:] = contents
        self._words[self._places] = bases[self._owners] + self._offsets
        try:
            self._run_kernels(partial(keep, made))
        finally:
            memories[len(storages) : len(storages) + len(made)] = [None] * len(made)
        return made

    def forget(self, count: int) -> None:
        """Let go of the first outer buffers' memory."""
        self._values[:count] = self._memories[:count] = [None] * count

    def _run_kernels(self, commit: Callable[[], None]) -> None:
        if self._made_for != (threads.pool(), settings.threads):
            self._prepare_calls()
        counters.kernels_run += len(self._launches)
        self._in_use[:] = self._memories
        calls = self._observed_calls() if observers else self._calls

        def release_and_commit() -> None:
            self._in_use.clear()
            commit()

        run = completion.Run(calls, release_and_commit, self)
        if not self._is_long:
            run.here()
            return
        if self._stop is not None:
            self._stop.value = 0
        try:
            run.aside(self._stop)
        except BaseException:
            borrowed = [buffer.is_borrowed for buffer in self._numbers]
            if any(borrowed) or any(value and value.is_shared for value in self._values):
                completion.finish()  # Outside code would not know to wait.
            raise

    def _prepare_calls(self) -> None:
        self._made_for = None
        costs = [jobs.cost_of(each.work) + each.bytes_moved for each in self._launches]
        # Many short kernels are spared a change of threads for longer than one is.
        self._is_long = max([*costs, sum(costs) // _MOST_SHORT_RUNS]) >= completion.LONG
        needs = [jobs.scratch_needed(each.work, settings.threads) for each in self._launches]
        self._scratch = allocate(max(needs, default=0))
        is_writing = any(buffer.is_written for buffer in self._outer)
        stop = self._stop = ctypes.c_int64() if self._is_long and not is_writing else None
        self._kernels = []
        self._entry_calls: list[list[partial[None]]] = []
        starts = iter(self._starts.tolist())
        for entry in self._entries:
            if isinstance(entry, Check):
                number = self._numbers[entry.pointers[0][0]]
                self._entry_calls.append([completion.Guard(_check, entry, self._in_use, number)])
                continue
            arguments = ctypes.c_void_p.from_param(address_of(self._words) + 8 * next(starts))
            kernel = entry.kernel
            if stop is not None:
                kernel = kernel.stoppable(entry.work, entry.bytes_moved, stop)
            self._kernels.append(kernel)
            calls = jobs.stage_calls(
                kernel.stages, entry.work, settings.threads, self._scratch, stop
            )
            self._entry_calls.append(jobs.bound(calls, arguments))
        self._calls = [call for calls in self._entry_calls for call in calls]
        self._made_for = threads.pool(), settings.threads

    def _observed_calls(self) -> list[partial[None]]:
        """Return the calls with a look at the clock between kernels, and then the reports."""
        times: list[float] = []
        note_time = partial(_note_time, times)
        observed: list[partial[None]] = []
        for entry, calls in zip(self._entries, self._entry_calls, strict=True):
            observed += calls if isinstance(entry, Check) else [note_time, *calls, note_time]
        return [*observed, partial(_report, self._launches, times)]


def _note_time(times: list[float]) -> None:
    times.append(time.perf_counter())


def _report(launches: list[Launched], times: list[float]) -> None:
    for each, started, ended in zip(launches, times[::2], times[1::2], strict=False):
        for observe in observers:
            observe(Event(each.label, started, ended - started, each.bytes_moved, 0.0))


def _check(check: Check, memories: list[Any], number: int) -> None:
    ((_, offset),), spec, memory = check.pointers, check.spec, memories[number]
    check.verify(np.ndarray(spec.shape, spec.dtype._numpy, memory, offset, spec.byte_strides))


def _is_static(buffer: Buffer, given: set[Buffer]) -> bool:
    """Say whether every run can use a buffer's contents where they are."""
    is_kept = buffer.is_borrowed or not buffer.is_written
    return buffer.contents is not None and is_kept and buffer not in given


def _place(entries: Sequence[Launched | Check], buffers: list[Buffer]) -> list[Array]:
    """Return memory for each buffer. One that is finished with leaves its place to a later one."""
    last_use = {buffer: entry for entry in entries for buffer, _ in entry.pointers}
    placed: dict[Buffer, Any] = {}
    for buffer in buffers:
        if buffer.contents is not None:
            is_static = _is_static(buffer, set())
            placed[buffer] = buffer.contents if is_static else allocate(buffer.nbytes)
    waiting, idle = set(buffers) - placed.keys(), dict[int, list[Array]]()
    for entry in entries:
        touched = dict.fromkeys(buffer for buffer, _ in entry.pointers if buffer in waiting)
        for buffer in touched:
            if buffer not in placed:
                spare = idle.get(buffer.nbytes)
                placed[buffer] = spare.pop() if spare else _aligned(buffer.nbytes)
        for buffer in touched:
            if last_use[buffer] is entry:
                idle.setdefault(buffer.nbytes, []).append(placed[buffer])
    return [placed[buffer] for buffer in buffers]


def _aligned(nbytes: int) -> Array:
    memory, address = allocate_with_address(nbytes + _ALIGNMENT)
    return memory[-address % _ALIGNMENT :]
