"""Reads spans of a file into buffers of their own, on several threads, and sums them on the way."""

from __future__ import annotations

import contextlib
import threading
import zlib
from collections import deque
from collections.abc import Callable, Sequence
from functools import lru_cache

from .._core.dtypes import Array
from .._core.settings import settings
from . import buffers
from .errors import FileError
from .media import Medium

Span = tuple[int, int]  # A start, and a number of bytes.

_PIECE = 1 << 20  # It is summed while it is still in the cache.
_TASK = 4 << 20
_MOST_THREADS = 8  # More would only wait for memory.
_POLYNOMIAL, _ONE = 0xEDB88320, 1 << 31  # CRC-32 keeps the lowest power in the highest bit.


def _product(first: int, second: int) -> int:
    """Multiply polynomials, modulo that of CRC-32."""
    product = 0
    for power in range(32):
        if first & _ONE >> power:
            product ^= second
        second = second >> 1 ^ _POLYNOMIAL * (second & 1)
    return product


@lru_cache(maxsize=1 << 10)
def _shift(nbytes: int) -> int:
    """Return x to the power of so many bytes' bits."""
    if not nbytes:
        return _ONE
    square = _product(half := _shift(nbytes >> 1), half)
    return _product(square, _ONE >> 8) if nbytes & 1 else square


def joined_sum(first: int, second: int, second_bytes: int) -> int:
    """Return the CRC-32 of two runs of bytes, given that of each."""
    return (
        second ^ _product(first, _shift(second_bytes)) if first and second_bytes else first ^ second
    )


def fill(medium: Medium, start: int, target: memoryview, is_summed: bool = False) -> int:
    checksum = done = 0
    while done < len(target):
        piece = target[done : done + _PIECE]
        if not (count := medium.read_into(start + done, piece)):
            raise FileError("the file was truncated while it was being read")
        checksum = zlib.crc32(piece[:count], checksum) if is_summed else 0
        done += count
    return checksum


def _share(work: Callable[[int], None], count: int, threads: int) -> None:
    """Do numbered tasks here and on other threads, until all are done or one has failed."""
    tasks, failures, helpers = deque(range(count)), [], []

    def drain() -> None:
        try:
            while tasks:
                try:
                    number = tasks.popleft()
                except IndexError:
                    return
                work(number)
        except BaseException as error:
            tasks.clear()
            failures.append(error)

    with contextlib.suppress(RuntimeError):  # The system, or Python's exit, allows no more.
        for _ in range(threads - 1):
            (helper := threading.Thread(target=drain)).start()
            helpers.append(helper)
    drain()
    for helper in helpers:
        helper.join()
    if failures:
        raise failures.pop(0)


def _tasks(sizes: Sequence[int]) -> list[list[tuple[int, int]]]:
    """Cut buffers into parts, each a number and a start, and gather neighbours into tasks."""
    tasks: list[list[tuple[int, int]]] = []
    room = 0
    for number, nbytes in enumerate(sizes):
        for start in range(0, nbytes, _TASK):
            if room <= 0:
                tasks.append([])
                room = _TASK
            tasks[-1].append((number, start))
            room -= nbytes - start
    return tasks


def read_spans(medium: Medium, spans: Sequence[Span], is_summed: bool) -> list[tuple[Array, int]]:
    """Return each span's bytes, and their CRC-32 if it is wanted."""
    sizes = [nbytes for _, nbytes in spans]
    sums: dict[tuple[int, int], int] = {}

    def work(task: int) -> None:
        for number, start in tasks[task]:
            target = made[number].data[start : start + _TASK]
            sums[number, start] = fill(medium, spans[number][0] + start, target, is_summed)

    with buffers.to_fill(sizes) as made:
        tasks = _tasks(sizes)
        threads = min(settings.threads, _MOST_THREADS, len(tasks)) if medium.is_thread_safe else 1
        _share(work, len(tasks), threads)
    totals = [0] * len(spans)
    for (number, start), checksum in sorted(sums.items()):
        totals[number] = joined_sum(totals[number], checksum, min(sizes[number] - start, _TASK))
    return list(zip(made, totals, strict=True))
