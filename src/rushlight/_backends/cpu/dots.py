"""Renders `dot`, the sums of products of four bytes, in each processor's own instructions."""

from __future__ import annotations

from .text import Function

_BYTES, _PAIRS, _SUMS = "<32 x i8>", "<16 x i16>", "<8 x i32>"


def render(out: Function, a: str, b: str, *, is_signed: bool) -> str:
    """Both operands have 32 lanes."""
    if out.machine.has("dotprod"):
        return _on_neon(out, a, b)
    if is_signed:  # x86 multiplies unsigned bytes by signed ones, so the signs move over.
        b = out.call("llvm.x86.avx2.psign.b", _BYTES, [(_BYTES, b), (_BYTES, a)])
        a = out.intrinsic("abs", _BYTES, [(_BYTES, a), ("i1", "false")])
    operands = [(_BYTES, a), (_BYTES, b)]
    if out.machine.has("avxvnni") or out.machine.has("avx512vnni"):
        zeros = _SUMS, "zeroinitializer"
        return out.call("llvm.x86.avx512.vpdpbusd.256", _SUMS, [zeros, *operands])
    pairs = out.call("llvm.x86.avx2.pmadd.ub.sw", _PAIRS, operands)
    return out.call("llvm.x86.avx2.pmadd.wd", _SUMS, [(_PAIRS, pairs), (_PAIRS, "splat (i16 1)")])


def _on_neon(out: Function, a: str, b: str) -> str:
    halves = []
    for lanes in (range(16), range(16, 32)):
        operands = [("<16 x i8>", out.shuffle("i8", 32, each, lanes=lanes)) for each in (a, b)]
        zeros = "<4 x i32>", "zeroinitializer"
        halves.append(out.call("llvm.aarch64.neon.sdot.v4i32.v16i8", zeros[0], [zeros, *operands]))
    return out.shuffle("i32", 4, *halves, lanes=range(8))
