"""Spells LLVM's types, constants and calls."""

from __future__ import annotations

import ctypes
import re
import struct
from collections.abc import Iterable, Sequence

from ..._core.dtypes import DType, bool_, float32, float64
from .machine import Machine


def element_type(dtype: DType) -> str:
    """Return a value's type in a register. Half types are held as their bits."""
    return {bool_: "i1", float32: "float", float64: "double"}.get(dtype) or f"i{dtype._bits}"


def vector_type(element: str, lanes: int) -> str:
    return element if lanes == 1 else f"<{lanes} x {element}>"


def constant(number: float, dtype: DType, lanes: int) -> str:
    if dtype._is_half:
        assert not number, "a half type is held as its bits"
        text = "0"
    elif dtype.is_floating_point:
        exact = ctypes.c_float(number).value if dtype is float32 else number
        text = "0x" + struct.pack(">d", exact).hex()
    else:
        text = str(number).lower()
    return text if lanes == 1 else f"splat ({element_type(dtype)} {text})"


def lane_list(numbers: Iterable[int], element: str = "i32") -> str:
    return "<" + ", ".join(f"{element} {number}" for number in numbers) + ">"


def mangled(kind: str) -> str:
    """Return a type as it appears in the name of an overloaded intrinsic."""
    kind = kind.replace("float", "f32").replace("double", "f64").replace("ptr", "p0")
    return re.sub(r"<(\d+) x (\w+)>", r"v\1\2", kind)


class Function:
    """The lines of one function, and the declarations and helpers that its module needs."""

    def __init__(self, machine: Machine, support: dict[str, str]) -> None:
        self.machine = machine
        self.support = support
        self.lines: list[str] = []
        self._count = 0

    def fresh(self, prefix: str) -> str:
        self._count += 1
        return f"{prefix}{self._count}"

    def emit(self, instruction: str) -> str:
        name = self.fresh("%v")
        self.lines.append(f"{name} = {instruction}")
        return name

    def call(self, name: str, result: str, args: Sequence[tuple[str, str]]) -> str:
        if name not in self.support:
            self.support[name] = f"declare {result} @{name}({', '.join(kind for kind, _ in args)})"
        call = f"call {result} @{name}({', '.join(map(' '.join, args))})"
        if result != "void":
            return self.emit(call)
        self.lines.append(call)
        return ""

    def intrinsic(self, name: str, result: str, args: Sequence[tuple[str, str]]) -> str:
        return self.call(f"llvm.{name}.{mangled(result)}", result, args)

    def pack(self, element: str, scalars: Sequence[str], lanes: int) -> str:
        vector = "poison"
        for lane, scalar in enumerate(scalars):
            vector = self.emit(
                f"insertelement <{lanes} x {element}> {vector}, {element} {scalar}, i32 {lane}"
            )
        return vector

    def splat(self, element: str, scalar: str, lanes: int) -> str:
        first = self.pack(element, [scalar], lanes)
        return self.shuffle(element, lanes, first, lanes=[0] * lanes)

    def shuffle(
        self, element: str, width: int, a: str, b: str = "poison", *, lanes: Sequence[int]
    ) -> str:
        kind = f"<{width} x {element}>"
        if len(lanes) == 1:
            source, lane = divmod(lanes[0], width)
            return self.emit(f"extractelement {kind} {(a, b)[source]}, i32 {lane}")
        mask = f"<{len(lanes)} x i32> {lane_list(lanes)}"
        return self.emit(f"shufflevector {kind} {a}, {kind} {b}, {mask}")
