"""The kernel IR: typed instructions on scalars, vectors and pointers, in nested blocks.

Operands of an arithmetic instruction have one type and one lane count. Half types are only loaded,
stored, selected and converted.

| op | args | attr |
| --- | --- | --- |
| `const` | | the number, in every lane |
| `argument` | | which 8-byte word of the argument block; floats arrive as float64 |
| `first_task`, `last_task`, `scratch`, `counter` | | |
| `add sub mul div rem and or xor shl shr min max copysign` | a, b | |
| `neg abs sqrt floor ceil trunc rint`, `fma` | a, or a, b, c | |
| `lt le eq ne`, `select` | a, b, or condition, a, b | |
| `convert`, `bitcast`, `splat` | a | |
| `iota` | | |
| `dot` | int8 or small uint8 lanes, int8 lanes; see `quantized.dots.byte_dot` | |
| `dot_added` | int32 sums, and four times as many uint8 and int8 lanes | |
| `any` | a bool vector | |
| `shuffle` | a, b | the lanes to take from a followed by b |
| `offset` | pointer, elements | |
| `load` | pointer, stride, count | |
| `load_where` | pointer, mask | |
| `gather` | pointer, offsets | |
| `store` | pointer, stride, count, value | |
| `prefetch` | pointer | |
| `get`, `set` | none, or the value | the variable |
| `loop` | counter, start, stop, step | the body |
| `when` | condition | the body |

`count` is how many leading lanes a load or store touches; the constant `lanes` means all of them.
`gpu/threads.py` lists the further instructions that only a GPU has.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .._core.dtypes import DType


@dataclass(frozen=True)
class Target:
    """What the builder needs to know about the processor."""

    vector_bytes: int
    registers: int
    has_fma: bool
    has_float16_casts: bool
    has_byte_dot: bool = False
    adds_byte_dots: bool = False  # Whether it has `dot_added`.
    multiplies_by_lane: bool = False  # Whether a factor can be any one lane of a register.

    def lanes(self, dtype: DType) -> int:
        return self.vector_bytes // dtype.itemsize


@dataclass(eq=False, slots=True)
class Block:
    depth: int
    instructions: list[Instruction] = field(default_factory=list)
    assigned: dict[Any, None] = field(default_factory=dict)  # Variables, as an ordered set.
    known: dict[Any, Instruction] = field(default_factory=dict)
    is_open: bool = True
    is_rare: bool = False  # If so, registers go to the code around it.


class Instruction:
    """One step of a kernel, and the value that it gives. A pointer's `dtype` is its element's."""

    __slots__ = ("args", "attr", "block", "dtype", "lanes", "op")
    is_pointer = False

    op: str
    args: tuple[Instruction, ...]
    attr: Any
    dtype: DType
    lanes: int
    block: Block


def listing(body: Block) -> str:
    """Return a block as text for people to read."""
    names: dict[Any, str] = {}

    def name(thing: Any, prefix: str = "%") -> str:
        if isinstance(thing, Instruction) and thing.op == "const":
            return repr(thing.attr)
        return names.setdefault(thing, f"{prefix}{len(names)}")

    def lines(block: Block) -> list[str]:
        result = []
        for step in block.instructions:
            words = [step.op, *map(name, step.args)]
            if step.op in ("get", "set"):
                words.insert(1, name(step.attr, "$"))
            elif step.op in ("argument", "shuffle"):
                words.append(str(step.attr))
            if step.op not in ("loop", "when", "set", "store", "prefetch"):
                suffix = "*" if step.is_pointer else f"x{step.lanes}" * (step.lanes > 1)
                words.insert(0, f"{name(step)}: {step.dtype._name}{suffix} =")
            result.append("  " * (block.depth + 1) + " ".join(words))
            if step.op in ("loop", "when"):
                result += lines(step.attr)
        return result

    return "\n".join(lines(body))
