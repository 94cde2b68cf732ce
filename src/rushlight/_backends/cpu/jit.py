"""Compiles LLVM assembly text and links it into this process."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cache
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from .. import disk_cache
from .machine import Machine

# A linker leaks about 10 KB for each library that is dropped, until it is dropped itself.
_LIBRARIES_PER_LINKER = 256

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()

if hasattr(os, "register_at_fork"):
    # A fork waits for the graph's lock, and so for compiling, but a finalizer may hold this one.
    os.register_at_fork(after_in_child=llvm.ffi.lib._lock._lock._at_fork_reinit)


@cache
def _code_generator(machine: Machine) -> Any:
    if machine.triple != llvm.get_process_triple():
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(machine.triple).create_target_machine(
        cpu=machine.cpu, features=machine.features, opt=2, reloc="pic", codemodel="small"
    )


def _parse(source: str, machine: Machine) -> Any:
    # A context of its own, because constants and types live as long as theirs does.
    module = llvm.parse_assembly(source, llvm.create_context())
    module.triple = machine.triple
    module.data_layout = str(_code_generator(machine).target_data)
    module.verify()  # Invalid IR would otherwise end the process.
    return module


def object_code(source: str, machine: Machine) -> bytes:
    with _parse(source, machine) as module:
        return bytes(_code_generator(machine).emit_object(module))


def assembly(source: str, machine: Machine) -> str:
    with _parse(source, machine) as module:
        return str(_code_generator(machine).emit_assembly(module))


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
        if Library._linked % _LIBRARIES_PER_LINKER == 0:
            Library._linker = llvm.create_lljit_compiler()
        Library._linked += 1
        builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
        for symbol in symbols:
            builder.export_symbol(symbol)
        self._tracker = builder.link(Library._linker, f"library{Library._linked}")
        self._tracker.linker = Library._linker  # The tracker must be released first.
        self.addresses: list[int] = [self._tracker[symbol] for symbol in symbols]
