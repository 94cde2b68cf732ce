"""Starts the worker threads. What they do is in pool.ll."""

from __future__ import annotations

import ctypes
import os
import struct
import sys
import threading
from pathlib import Path
from typing import Any

from ..._core import native
from ..._core.settings import MAX_THREADS
from .machine import host

# Positions in pool.ll's %Pool and %Share, in 8-byte words.
_POOL_WORDS, _POOL_FUNCTIONS = 32, 24
_SHARE_WORDS, _SHARE_LOCK = 16, 9

_POINTER, _INTEGER = ctypes.c_void_p, ctypes.c_int64
_JOB = struct.Struct("=7Q")
_starting: Any = threading.RLock()
_pools: list[Pool] = []


def _python_function(name: str, result: Any, *parameters: Any) -> Any:
    """Return one of CPython's thread functions, which are portable and need no interpreter lock."""
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


def _address(function: Any) -> int:
    return ctypes.cast(function, _POINTER).value or 0


def _keep_forever(thing: object) -> None:
    """Workers never stop, so their code and memory must outlive the interpreter's clean-up."""
    _python_function("Py_IncRef", None, ctypes.py_object)(thing)


class Pool:
    def __init__(self) -> None:
        machine = host()
        from .jit import Library

        source = Path(__file__).with_name("pool.ll").read_text()
        self._library = Library(source, machine, ["launch", "serve"])
        self.launch = native.function(self._library.addresses[0])
        words = _POOL_WORDS + MAX_THREADS * _SHARE_WORDS
        self._memory = ctypes.create_string_buffer(8 * words + 128)
        self.address = -(-ctypes.addressof(self._memory) // 128) * 128
        self._words = (_INTEGER * words).from_address(self.address)
        self._threads = 1
        self._never = _INTEGER()
        self._never_address = ctypes.addressof(self._never)
        if sys.platform == "win32":
            yield_thread = ctypes.windll.kernel32.SwitchToThread
        else:
            yield_thread = ctypes.CDLL(None).sched_yield
        api = ctypes.pythonapi
        functions = yield_thread, api.PyThread_acquire_lock, api.PyThread_release_lock
        self._words[_POOL_FUNCTIONS : _POOL_FUNCTIONS + 3] = [_address(each) for each in functions]
        _keep_forever(self)

    def job(self, stage: int, scratch_bytes: int, threads: int, tasks: int) -> bytes:
        """Return the %Job to pass to `launch`, and start the workers that it needs."""
        if threads > self._threads:
            with _starting:
                self._grow(threads)
        return _JOB.pack(stage, 0, scratch_bytes, threads, self._never_address, tasks, self.address)

    def _grow(self, threads: int) -> None:
        """Start workers up to this count. If the system refuses, others take over their shares."""
        while self._threads < threads:
            number = self._threads
            self._threads += 1
            lock = _python_function("PyThread_allocate_lock", _POINTER)()
            if not lock:
                continue
            _python_function("PyThread_acquire_lock", ctypes.c_int, _POINTER, ctypes.c_int)(lock, 1)
            share = _POOL_WORDS + number * _SHARE_WORDS
            self._words[share + _SHARE_LOCK : share + _SHARE_LOCK + 3] = [
                lock,
                self.address,
                number,
            ]
            start = _python_function("PyThread_start_new_thread", ctypes.c_ulong, *[_POINTER] * 2)
            start(self._library.addresses[1], self.address + 8 * share)


def pool() -> Pool:
    if not _pools:
        with _starting:
            _pools[:] = _pools or [Pool()]
    return _pools[0]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pools.clear)
    os.register_at_fork(after_in_child=_starting._at_fork_reinit)
