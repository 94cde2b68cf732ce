"""Spells CUDA C's types, constants and scalar operations, none of which is ever undefined."""

from __future__ import annotations

import ctypes
import math
import struct

from ..._core.dtypes import DType, bool_, float16, float32, float64

TYPES = """\
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;"""

# CUDA's header for halves would make the source depend on a toolkit.
HALF_CASTS = """\
#ifdef __CUDACC__
__device__ __forceinline__ float widen_half(u16 half) {
  float single;
  asm("cvt.f32.f16 %0, %1;" : "=f"(single) : "h"(half));
  return single;
}
__device__ __forceinline__ u16 round_to_half(float single) {
  u16 half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(single));
  return half;
}
#endif"""

_SIGNS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "rem": "%"}
_BITWISE = {"and": "&", "or": "|", "xor": "^"}
_COMPARISONS = {"lt": "<", "le": "<=", "eq": "==", "ne": "!="}
_FUNCTIONS = {"abs": "fabs"} | {
    name: name for name in ("sqrt", "fma", "copysign", "floor", "ceil", "trunc", "rint")
}
_TRUNCATIONS = {(True, 4): "int", (False, 4): "uint", (True, 8): "ll", (False, 8): "ull"}


def value_type(dtype: DType) -> str:
    """Return a value's type in a register. Half types are held as their bits."""
    named = {bool_: "bool", float32: "float", float64: "double"}.get(dtype)
    return named or f"{'i' if dtype._kind == 'signed' else 'u'}{dtype._bits}"


def stored_type(dtype: DType) -> str:
    """Return an element's type in memory, where a result of another type may replace it."""
    return f"u{dtype._bits}"


def to_bits(name: str, dtype: DType) -> str:
    if dtype is float32:
        return f"__float_as_uint({name})"
    if dtype is float64:
        return f"(u64)__double_as_longlong({name})"
    return name if value_type(dtype) == stored_type(dtype) else f"({stored_type(dtype)}){name}"


def from_bits(bits: str, dtype: DType) -> str:
    if dtype is float32:
        return f"__uint_as_float({bits})"
    if dtype is float64:
        return f"__longlong_as_double((i64){bits})"
    return bits if value_type(dtype) == stored_type(dtype) else f"({value_type(dtype)}){bits}"


def constant(number: float, dtype: DType) -> str:
    if dtype is bool_:
        return str(number).lower()
    if dtype._is_integer:
        if dtype.is_signed and abs(number) < 1 << 31:
            text = f"{number}{'ll' if dtype.itemsize == 8 else ''}"
            return f"({text})" if number < 0 else text
        return from_bits(f"{int(number) % (1 << dtype._bits):#x}{_suffix(dtype)}", dtype)
    is_single = dtype is float32
    number = ctypes.c_float(number).value if is_single else number
    if not math.isfinite(number):
        bits = struct.pack(">f" if is_single else ">d", number).hex()
        return from_bits(f"0x{bits}{_suffix(dtype)}", dtype)
    text = f"{float(f'{number:.9g}')!r}f" if is_single else repr(number)
    return f"({text})" if text.startswith("-") else text


def _suffix(dtype: DType) -> str:
    return "ull" if dtype.itemsize == 8 else "u"


def arithmetic(op: str, dtype: DType, names: list[str]) -> str:
    """Return the expression for one lane of an arithmetic instruction."""
    if dtype._is_half:
        raise TypeError(f"{op} on {dtype}: widen it first")
    a, b = names[0], names[-1]
    if op in _COMPARISONS:
        return f"{a} {_COMPARISONS[op]} {b}"
    if op in ("min", "max"):
        return f"{a} {'<' if op == 'min' else '>'} {b} ? {a} : {b}"
    if not dtype.is_floating_point:
        return _integer_arithmetic(op, dtype, a, b)
    if op in _FUNCTIONS:
        return f"{_FUNCTIONS[op]}{'f' if dtype is float32 else ''}({', '.join(names)})"
    return f"-{a}" if op == "neg" else f"{a} {_SIGNS[op]} {b}"


def _integer_arithmetic(op: str, dtype: DType, a: str, b: str) -> str:
    """C wraps only unsigned arithmetic, and only from 32 bits up."""
    own, wrapping = value_type(dtype), "(u64)" if dtype.itemsize == 8 else "(u32)"
    if op in _BITWISE:
        return f"{a} {_BITWISE[op]} {b}"
    if dtype is bool_:
        return f"({a} {_SIGNS[op]} {b}) & 1"
    if op in ("div", "rem"):
        return f"{a} {_SIGNS[op]} {b}"
    if op == "abs":
        return f"{a} < 0 ? ({own})(0 - {wrapping}{a}) : {a}"
    if op in ("shl", "shr"):
        amount = f"({b} & {dtype._bits - 1})"
        return f"{a} >> {amount}" if op == "shr" else f"({own})({wrapping}{a} << {amount})"
    return f"({own})({wrapping}{a} {_SIGNS[op]} {wrapping}{b})"


def conversion(name: str, source: DType, target: DType) -> str:
    if source is float16:
        return f"widen_half({name})"
    if target is float16:
        return f"round_to_half({name})"
    if source.is_floating_point and target._is_integer:
        # A cast would be undefined for a lane that is out of range, even one that is discarded.
        whole = _TRUNCATIONS[target.is_signed, max(target.itemsize, 4)]
        name = f"__{value_type(source)}2{whole}_rz({name})"
    return f"({value_type(target)}){name}"


def rebitted(names: list[str], source: DType, target: DType) -> list[str]:
    """Return the lanes of `target` that have the same bytes, lowest first, as those of `source`."""
    bits, whole = [to_bits(name, source) for name in names], stored_type(target)
    if source.itemsize > target.itemsize:
        shifts = range(0, source._bits, target._bits)
        bits = [f"({whole})({each} >> {shift})" for each in bits for shift in shifts]
    elif (count := target.itemsize // source.itemsize) > 1:
        parts = [f"({whole}){each} << {n % count * source._bits}" for n, each in enumerate(bits)]
        starts = range(0, len(parts), count)
        bits = [f"({whole})({' | '.join(parts[n : n + count])})" for n in starts]
    return [from_bits(each, target) for each in bits]
