"""Compiles LLVM assembly text and links it into this process."""

from __future__ import annotations

import contextlib
import os
import sys
import weakref
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, ClassVar

import llvmlite
import llvmlite.binding as llvm

from .. import disk_cache
from .background import with_compiler
from .machine import Machine
from .memory import require_room, trim_heap

# A linker leaks about 10 KB for each library that is dropped, until it is dropped itself.
_LIBRARIES_PER_LINKER = 256
# JITLink keeps a library in one piece. The older linker, which is all that Windows has, maps its
# code and its constants apart, and they may land over 2 GB from each other.
_HAS_JIT_LINK = sys.platform != "win32"
_LEAST_ROOM, _ROOM_PER_CHARACTER = 16 << 20, 256

if hasattr(os, "register_at_fork"):
    # A fork waits for compiling, but another library may hold this.
    os.register_at_fork(after_in_child=llvm.ffi.lib._lock._lock._at_fork_reinit)


@cache
def _start() -> None:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()


@cache
def _code_generator(machine: Machine) -> Any:
    _start()
    if not machine.triple.startswith(llvm.get_process_triple()):
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
    reloc, codemodel = ("static", "large") if "windows" in machine.triple else ("pic", "small")
    return llvm.Target.from_triple(machine.triple).create_target_machine(
        cpu=machine.cpu, features=machine.features, opt=2, reloc=reloc, codemodel=codemodel
    )


@contextlib.contextmanager
def _parsed(source: str, machine: Machine) -> Iterator[Any]:
    # A context of its own, because constants and types live as long as theirs does.
    with llvm.create_context() as context, llvm.parse_assembly(source, context) as module:
        module.triple = machine.triple
        module.data_layout = str(_code_generator(machine).target_data)
        module.verify()  # Invalid IR would otherwise end the process.
        yield module


def object_code(source: str, machine: Machine) -> bytes:
    with _parsed(source, machine) as module:
        return bytes(_code_generator(machine).emit_object(module))


def assembly(source: str, machine: Machine) -> str:
    with _parsed(source, machine) as module:
        return str(_code_generator(machine).emit_assembly(module))


class Library:
    """Linked code. Its addresses are valid for as long as this object lives."""

    _linker: Any = None
    _linked = 0
    # A library must be released before its linker, an order that garbage collection would not keep.
    _resources: ClassVar[dict[weakref.ref[Library], tuple[Any, Any]]] = {}
    _dropped: ClassVar[list[weakref.ref[Library]]] = []

    def __init__(self, source: str, machine: Machine, symbols: Sequence[str]) -> None:
        require_room(_LEAST_ROOM + _ROOM_PER_CHARACTER * len(source), "compile a kernel")
        self.addresses = with_compiler(lambda: self._link(self._code(source, machine), symbols))

    def _code(self, source: str, machine: Machine) -> bytes:
        key = disk_cache.key_for(source, repr(machine), llvmlite.__version__)
        code = disk_cache.load(key)
        self.was_compiled = code is None
        if code is None:
            code = object_code(source, machine)
            disk_cache.save(key, code)
        return code

    def _link(self, code: bytes, symbols: Sequence[str]) -> list[int]:
        _start()
        while self._dropped:
            tracker, _linker = self._resources.pop(self._dropped.pop())
            tracker.close()
        if Library._linked % _LIBRARIES_PER_LINKER == 0:
            Library._linker = llvm.create_lljit_compiler(use_jit_link=_HAS_JIT_LINK)
            if Library._linked:
                trim_heap()
        Library._linked += 1
        builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
        for symbol in symbols:
            builder.export_symbol(symbol)
        tracker = builder.link(Library._linker, f"library{Library._linked}")
        self._resources[weakref.ref(self, self._dropped.append)] = tracker, Library._linker
        return [tracker[symbol] for symbol in symbols]
