"""Renders kernel IR as CUDA C that includes nothing. Each lane of a vector is its own variable."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from ..._core.dtypes import DType, float16
from ..._kernel.gpu.threads import WARP, Access, access_bytes
from ..._kernel.ir import Block, Instruction
from . import text
from .text import from_bits, stored_type, to_bits, value_type

_LONGEST_UNROLLED = 64  # Instructions.
_MOST_PARAMETER_BYTES = 4096  # What every driver allows.

_PACK = "template <class T, int N, int ALIGN> struct alignas(ALIGN) Pack { T lane[N]; };"
_UNALIGNED = """\
template <class T, int N, int ALIGN>
__device__ __forceinline__ void load_unaligned(Pack<T, N, ALIGN>& pack, const T* place) {
  if ((u64)place % ALIGN == 0) {
    pack = *(const Pack<T, N, ALIGN>*)place;
  } else if (sizeof(T) == 1 && N % 2 == 0 && (u64)place % 2 == 0) {
#pragma unroll
    for (int n = 0; n + 1 < N; n += 2) {
      Pack<T, 2, 2 * sizeof(T)> pair = *(const Pack<T, 2, 2 * sizeof(T)>*)(place + n);
      pack.lane[n] = pair.lane[0], pack.lane[n + 1] = pair.lane[1];
    }
  } else {
#pragma unroll
    for (int n = 0; n < N; ++n) pack.lane[n] = place[n];
  }
}
template <class T, int N, int ALIGN>
__device__ __forceinline__ void store_unaligned(const Pack<T, N, ALIGN>& pack, T* place) {
  if ((u64)place % ALIGN == 0) {
    *(Pack<T, N, ALIGN>*)place = pack;
  } else {
#pragma unroll
    for (int n = 0; n < N; ++n) place[n] = pack.lane[n];
  }
}"""


def entry_name(stage: int) -> str:
    return f"stage{stage}"


class Rendered(NamedTuple):
    source: str
    takes_address: bool  # Of the argument block, which is then too large to pass by value.


def render_module(
    bodies: Sequence[Block], threads: Sequence[int], misaligned: Collection[int]
) -> Rendered:
    """Return a module with one kernel per body, each of which takes the argument block.

    Accesses through the `misaligned` words go an element at a time.
    """
    module = _Module(misaligned)
    renderers = [_Renderer(module) for _ in bodies]
    for renderer, body in zip(renderers, bodies, strict=True):
        renderer.block(body)
    words = range(max(module.words, default=0) + 1)
    fields = "".join(f"  alignas(8) {module.words.get(n, 'i64')} word{n};\n" for n in words)
    parts = [text.TYPES, *module.support]
    takes_address = 8 * len(words) > _MOST_PARAMETER_BYTES
    if takes_address:
        parts += f"struct Words {{\n{fields}}};", "struct Arguments { const Words* words; };"
        opening = "(const Arguments given) {\n  const Words& arguments = *given.words;"
    else:
        parts.append(f"struct Arguments {{\n{fields}}};")
        opening = "(const Arguments arguments) {"
    for number, (renderer, count) in enumerate(zip(renderers, threads, strict=True)):
        head = f'extern "C" __global__ void __launch_bounds__({count}) {entry_name(number)}'
        parts.append("\n".join([head + opening, *renderer.lines, "}"]))
    return Rendered("\n\n".join(parts) + "\n", takes_address)


class _Module:
    def __init__(self, misaligned: Collection[int]) -> None:
        self.misaligned = misaligned
        self.support: dict[str, None] = {}
        self.words: dict[int, str] = {}  # Declared as a pointer, a word is known to be global.


def _team_mask(team: int) -> str:
    if team == WARP:
        return "0xffffffffu"
    return f"{(1 << team) - 1:#x}u << (threadIdx.x & {WARP - team})"


def _is_whole(access: Instruction) -> bool:
    return access.args[2].op == "const" and access.args[2].attr == access.lanes


def _is_worth_unrolling(body: Block) -> bool:
    """Say whether a loop only reads, and does too little to hide how long that takes."""
    ops = {step.op for step in body.instructions}
    is_plain = ops.isdisjoint(("loop", "when", "write", "store", "exchange", "leave"))
    return is_plain and "read" in ops and len(body.instructions) <= _LONGEST_UNROLLED


class _Renderer:
    def __init__(self, module: _Module) -> None:
        self.module = module
        self.lines: list[str] = []
        self.names: dict[Instruction, list[str]] = {}
        self.variables: dict[Any, list[str]] = {}
        self.depth = self.count = 0

    def line(self, line: str) -> None:
        self.lines.append("  " * self.depth + line)

    def fresh(self, prefix: str = "v") -> str:
        self.count += 1
        return f"{prefix}{self.count}"

    def define(self, kind: str, expressions: Iterable[str]) -> list[str]:
        """Name each lane, and lanes that are alike once."""
        lanes = list(expressions)
        names = {expression: self.fresh() for expression in dict.fromkeys(lanes)}
        for expression, name in names.items():
            self.line(f"{kind} {name} = {expression};")
        return [names[expression] for expression in lanes]

    def lanes(self, value: Instruction) -> list[str]:
        if value.op == "const":
            return [text.constant(value.attr, value.dtype)] * value.lanes
        return self.names[value]

    def block(self, block: Block) -> None:
        self.depth += 1
        for step in block.instructions:
            if step.op in ("loop", "when"):
                self.nested(step)
            else:
                self.names[step] = self.instruction(step, [self.lanes(arg) for arg in step.args])
        self.depth -= 1

    def nested(self, step: Instruction) -> None:
        if step.op == "when":
            self.line(f"if ({self.lanes(step.args[0])[0]}) {{")
        else:
            counter = self.fresh("n")
            self.names[step.args[0]] = [counter]
            start, stop, stride = (self.lanes(arg)[0] for arg in step.args[1:])
            self.lines.append(f"#pragma unroll {4 if _is_worth_unrolling(step.attr) else 1}")
            self.line(
                f"for (i64 {counter} = {start}; {counter} < {stop}; {counter} += {stride}) {{"
            )
        self.block(step.attr)
        self.line("}")

    def instruction(self, step: Instruction, args: list[list[str]]) -> list[str]:
        """Write what an instruction does, and return the names of its lanes."""
        match step.op:
            case "iota":
                return [text.constant(lane, step.dtype) for lane in range(step.lanes)]
            case "splat":
                return args[0] * step.lanes
            case "shuffle":
                both = args[0] + args[1]
                return [both[lane] for lane in step.attr]
            case "join":
                return [lane for arg in args for lane in arg]
            case "shared":
                name = self.fresh("shared")
                self.line(f"__shared__ {stored_type(step.dtype)} {name}[{step.attr}];")
                return [name]
            case "set" | "store" | "write" | "barrier" | "leave" | "prefetch":
                self.statement(step, args)
                return []
        kind = f"{stored_type(step.dtype)}*" if step.is_pointer else value_type(step.dtype)
        return self.define(kind, self.expressions(step, args, kind))

    def expressions(self, step: Instruction, args: list[list[str]], kind: str) -> Iterable[str]:
        dtype, source = step.dtype, step.args[0].dtype if step.args else step.dtype
        match step.op:
            case "get":
                return self.variables[step.attr]
            case "thread" | "block":
                return [f"{step.op}Idx.x"]
            case "argument":
                self.module.words[step.attr] = "void*" if step.is_pointer else kind
                return [f"({kind})" * step.is_pointer + f"arguments.word{step.attr}"]
            case "offset":
                moved = f"{args[0][0]} + {args[1][0]}"
                return [moved if dtype is source else f"({kind})({moved})"]
            case "load" if _is_whole(step) and args[1] == ["1ll"]:
                access = Access(access_bytes(step.lanes, dtype), is_aligned=False)
                return self.read(step, access, args[0][0], "true")
            case "load":
                pairs = self.elements(step, args)
                loads = (f"({test} ? {place} : 0)" if test else place for test, place in pairs)
                return [from_bits(each, dtype) for each in loads]
            case "gather":
                return [from_bits(f"{args[0][0]}[{offset}]", dtype) for offset in args[1]]
            case "read":
                return self.read(step, step.attr, args[0][0], args[1][0])
            case "atomic":
                operands = ", ".join(to_bits(arg[0], dtype) for arg in args[1:])
                return [from_bits(f"atomic{step.attr}({args[0][0]}, {operands})", dtype)]
            case "exchange":
                return [_exchanged(lane, dtype, args[1][0], step.attr) for lane in args[0]]
            case "any":
                return [" | ".join(args[0])]
            case "select":
                return [f"{test} ? {a} : {b}" for test, a, b in zip(*args, strict=True)]
            case "bitcast":
                return text.rebitted(args[0], source, dtype)
            case "convert":
                if float16 in (source, dtype):
                    self.module.support[text.HALF_CASTS] = None
                return [text.conversion(lane, source, dtype) for lane in args[0]]
        return [text.arithmetic(step.op, source, list(lane)) for lane in zip(*args, strict=True)]

    def statement(self, step: Instruction, args: list[list[str]]) -> None:
        match step.op:
            case "set":
                declaration = "" if step.attr in self.variables else f"{value_type(step.dtype)} "
                if declaration:
                    self.variables[step.attr] = [self.fresh("x") for _ in args[0]]
                for name, value in zip(self.variables[step.attr], args[0], strict=True):
                    self.line(f"{declaration}{name} = {value};")
            case "store":
                for (test, place), value in zip(self.elements(step, args), args[3], strict=True):
                    self.guarded(test or "true", f"{place} = {to_bits(value, step.dtype)};")
            case "write":
                self.write(step, args[0][0], args[1][0], args[2])
            case "barrier":
                is_block = step.attr > WARP
                self.line(
                    "__syncthreads();" if is_block else f"__syncwarp({_team_mask(step.attr)});"
                )
            case "leave":
                self.guarded(args[0][0], "break;")

    def guarded(self, condition: str, statement: str) -> None:
        self.line(statement if condition == "true" else f"if ({condition}) {statement}")

    def elements(self, step: Instruction, args: list[list[str]]) -> list[tuple[str | None, str]]:
        """Return the condition, if any, and the place of each lane of a load or a store."""
        (pointer,), (stride,), (count,) = args[:3]
        return [
            (None if _is_whole(step) else f"{lane} < {count}", f"{pointer}[{lane} * {stride}]")
            for lane in range(step.lanes)
        ]

    def pack(self, step: Instruction, access: Access) -> tuple[str, bool]:
        """Return the type that a wide access moves, and whether its address needs no check."""
        (nbytes, is_aligned), base = access, step.args[0]
        while base.op == "offset":
            base = base.args[0]
        if is_aligned and base.attr in self.module.misaligned:
            nbytes = step.dtype.itemsize
        self.module.support |= dict.fromkeys([_PACK] if is_aligned else [_PACK, _UNALIGNED])
        return f"Pack<{stored_type(step.dtype)}, {step.lanes}, {nbytes}>", is_aligned

    def read(self, step: Instruction, access: Access, pointer: str, condition: str) -> list[str]:
        if step.lanes == 1:
            bits = f"*{pointer}" if condition == "true" else f"({condition} ? *{pointer} : 0)"
            return [from_bits(bits, step.dtype)]
        (kind, is_aligned), name = self.pack(step, access), self.fresh("pack")
        self.line(f"{kind} {name} = {{}};")
        direct = f"{name} = *(const {kind}*){pointer};"
        self.guarded(condition, direct if is_aligned else f"load_unaligned({name}, {pointer});")
        return [from_bits(f"{name}.lane[{lane}]", step.dtype) for lane in range(step.lanes)]

    def write(self, step: Instruction, pointer: str, condition: str, values: list[str]) -> None:
        bits = [to_bits(value, step.dtype) for value in values]
        if step.lanes == 1:
            self.guarded(condition, f"*{pointer} = {bits[0]};")
            return
        (kind, is_aligned), name = self.pack(step, step.attr), self.fresh("pack")
        self.line(f"{kind} {name} = {{{{{', '.join(bits)}}}}};")
        direct = f"*({kind}*){pointer} = {name};"
        self.guarded(condition, direct if is_aligned else f"store_unaligned({name}, {pointer});")


def _exchanged(name: str, dtype: DType, member: str, team: int) -> str:
    carrier = "u64" if dtype.itemsize == 8 else "u32"
    bits = f"({carrier}){to_bits(name, dtype)}"
    return from_bits(f"__shfl_sync({_team_mask(team)}, {bits}, {member}, {team})", dtype)
