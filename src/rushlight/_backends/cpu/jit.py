"""Compiles LLVM assembly text and links it into this process."""

from __future__ import annotations

import contextlib
import os
import weakref
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from .. import disk_cache
from .machine import Machine
from .memory import require_room

# A linker leaks about 10 KB for each library that is dropped, until it is dropped itself.
_LIBRARIES_PER_LINKER = 256
_LEAST_ROOM, _ROOM_PER_CHARACTER = 16 << 20, 256

_llvm_lock = llvm.ffi.lib._lock._lock
_stranded: list[Any] = []  # Linkers with a library that only a traceback may hold.

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()

if hasattr(os, "register_at_fork"):
    # A fork waits for the graph's lock, and so for compiling, but a finalizer may hold this one.
    os.register_at_fork(after_in_child=_llvm_lock._at_fork_reinit)


@cache
def _code_generator(machine: Machine) -> Any:
    if machine.triple != llvm.get_process_triple():
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(machine.triple).create_target_machine(
        cpu=machine.cpu, features=machine.features, opt=2, reloc="pic", codemodel="small"
    )


@contextlib.contextmanager
def _using_llvm(nbytes: int) -> Iterator[None]:
    require_room(nbytes, "compile a kernel")
    try:
        yield
    finally:
        # llvmlite takes its lock in Python code, so an interruption can leave it taken.
        while _llvm_lock._is_owned():
            _llvm_lock.release()


def _emit(source: str, machine: Machine, method: str) -> Any:
    with _using_llvm(_LEAST_ROOM + _ROOM_PER_CHARACTER * len(source)):
        # A context of its own, because constants and types live as long as theirs does.
        generator, context = _code_generator(machine), llvm.create_context()
        try:
            with llvm.parse_assembly(source, context) as module:
                module.triple = machine.triple
                module.data_layout = str(generator.target_data)
                module.verify()  # Invalid IR would otherwise end the process.
                result = getattr(generator, method)(module)
        except BaseException:
            context.detach()  # The traceback may hold a module, which must not outlive it.
            raise
        context.close()
    return result


def object_code(source: str, machine: Machine) -> bytes:
    return bytes(_emit(source, machine, "emit_object"))


def assembly(source: str, machine: Machine) -> str:
    return str(_emit(source, machine, "emit_assembly"))


def _unlink(tracker: Any, linker: Any) -> None:
    """Release a library before its linker, an order that the garbage collector would not keep."""
    tracker.close()


class Library:
    """Linked code. Its addresses are valid for as long as this object lives."""

    _linker: Any = None
    _linked = 0

    def __init__(self, source: str, machine: Machine, symbols: Sequence[str]) -> None:
        key = disk_cache.key_for(source, repr(machine), llvmlite.__version__)
        code = disk_cache.load(key)
        self.was_compiled = code is None
        if code is None:
            code = object_code(source, machine)
            disk_cache.save(key, code)
        with _using_llvm(_LEAST_ROOM):
            if Library._linked % _LIBRARIES_PER_LINKER == 0:
                Library._linker = llvm.create_lljit_compiler()
            Library._linked += 1
            builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
            for symbol in symbols:
                builder.export_symbol(symbol)
            linker = Library._linker
            try:
                tracker = builder.link(linker, f"library{Library._linked}")
                weakref.finalize(self, _unlink, tracker, linker).atexit = False
            except BaseException:
                _stranded.append(linker)
                raise
        self.addresses: list[int] = [tracker[symbol] for symbol in symbols]
