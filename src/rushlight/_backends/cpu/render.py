"""Renders kernel IR as LLVM assembly text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..._core.dtypes import DType, bool_, float16
from ..._kernel.ir import Block, Instruction
from . import access, dots
from .machine import Machine
from .text import Function, constant, element_type, lane_list, vector_type

_FLOAT_OPS = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv"}
_FLOAT_COMPARISONS = {"lt": "olt", "le": "ole", "eq": "oeq", "ne": "une"}
_FLOAT_INTRINSICS = {"abs": "fabs", "sqrt": "sqrt", "fma": "fma", "copysign": "copysign"} | {
    name: name for name in ("floor", "ceil", "trunc", "rint")
}
_PARAMETERS = {"first_task": "%first_task", "last_task": "%last_task", "scratch": "%scratch"}


def render_module(bodies: Sequence[Block], machine: Machine, can_stop: bool = False) -> str:
    """Return a module with one function per body, named `stage0`, `stage1` and so on.

    If it `can_stop`, every loop watches the flag that the global `stop` points at.
    """
    support = {"stop": "@stop = global ptr null"} if can_stop else {}
    functions = []
    for number, body in enumerate(bodies):
        function = Function(machine, support)
        _Renderer(function, can_stop).block(body)
        if can_stop:
            function.lines += "br label %stopped", "stopped:"
        functions.append(
            f"define void @stage{number}(ptr %arguments, i64 %first_task, i64 %last_task, "
            "ptr %scratch) #0 {\nentry:\n" + "\n".join(function.lines) + "\nret void\n}"
        )
    width = 8 * machine.target.vector_bytes
    # Tuning for the exact processor adds a slow scheduling pass, and gains nothing.
    attributes = f'nounwind "tune-cpu"="generic" "prefer-vector-width"="{width}"'
    attributes += f' "min-legal-vector-width"="{width}"'
    return "\n".join([*functions, *support.values(), f"attributes #0 = {{ {attributes} }}\n"])


def _type(value: Instruction) -> str:
    return "ptr" if value.is_pointer else vector_type(element_type(value.dtype), value.lanes)


class _Renderer:
    def __init__(self, function: Function, can_stop: bool) -> None:
        self.out, self.can_stop = function, can_stop
        self.names: dict[Instruction, str] = {}
        self.variables: dict[Any, str] = {}
        self.label = "entry"

    def name(self, value: Instruction) -> str:
        if value.op == "const":
            return constant(value.attr, value.dtype, value.lanes)
        return self.names[value]

    def typed(self, value: Instruction) -> str:
        return f"{_type(value)} {self.name(value)}"

    def block(self, block: Block) -> None:
        for step in block.instructions:
            if step.op == "loop":
                self.loop(step)
            elif step.op == "when":
                self.when(step)
            elif step.op == "set":
                self.variables[step.attr] = self.name(step.args[0])
            else:
                self.names[step] = self.instruction(step)

    def start(self, label: str) -> None:
        self.out.lines.append(f"{label}:")
        self.label = label

    def phi(self, variable: Any, *incoming: tuple[str, str]) -> str:
        sources = ", ".join(f"[{value}, %{label}]" for value, label in incoming)
        return f"phi {vector_type(element_type(variable.dtype), variable.lanes)} {sources}"

    def join(self, label: str, before: dict[Any, str], skipped_from: str) -> None:
        """Start the block after a body that may have been skipped, and merge its variables."""
        came_from = self.label
        self.start(label)
        for variable, old in before.items():
            new = self.variables[variable]
            merged = self.phi(variable, (old, skipped_from), (new, came_from))
            self.variables[variable] = self.out.emit(merged)

    def changed_in(self, body: Block) -> dict[Any, str]:
        return {each: self.variables[each] for each in body.assigned if each in self.variables}

    def loop(self, step: Instruction) -> None:
        out, before, entry = self.out, self.changed_in(step.attr), self.label
        counter = step.args[0]
        start, stop, stride = map(self.name, step.args[1:])
        body, after = out.fresh("loop"), out.fresh("after")
        out.lines.append(
            f"br i1 {out.emit(f'icmp slt i64 {start}, {stop}')}, label %{body}, label %{after}"
        )
        self.start(body)
        header = len(out.lines)
        out.lines.append("")  # The phis, which name values that the body has yet to make.
        self.names[counter] = out.fresh("%i")
        carried = {variable: out.fresh("%c") for variable in before}
        self.variables.update(carried)
        if self.can_stop:
            self.return_if_stopped()
        self.block(step.attr)
        following = out.emit(f"add i64 {self.names[counter]}, {stride}")
        # This costs nothing, but hides the counter from LLVM's strength reduction, which would take
        # a third of the compile time to redo what the builder has done.
        following = out.emit(f"xor i64 {following}, 0")
        out.lines.append(
            f"br i1 {out.emit(f'icmp slt i64 {following}, {stop}')}, label %{body}, label %{after}"
        )
        phis = {self.names[counter]: self.phi(counter, (start, entry), (following, self.label))}
        for variable, name in carried.items():
            last = (self.variables[variable], self.label)
            phis[name] = self.phi(variable, (before[variable], entry), last)
        out.lines[header] = "\n".join(f"{name} = {phi}" for name, phi in phis.items())
        self.join(after, before, entry)

    def return_if_stopped(self) -> None:
        out, onward = self.out, self.out.fresh("onward")
        flag = out.emit(f"load volatile i64, ptr {out.emit('load ptr, ptr @stop')}")
        is_set = out.emit(f"icmp ne i64 {flag}, 0")
        out.lines.append(f"br i1 {is_set}, label %stopped, label %{onward}")
        self.start(onward)

    def when(self, step: Instruction) -> None:
        out, before, entry = self.out, self.changed_in(step.attr), self.label
        body, after = out.fresh("when"), out.fresh("after")
        weights = "i32 1, i32 30" if step.attr.is_rare else "i32 30, i32 1"
        hint = f'!prof !{{!"branch_weights", {weights}}}'
        out.lines.append(f"br {self.typed(step.args[0])}, label %{body}, label %{after}, {hint}")
        self.start(body)
        self.block(step.attr)
        out.lines.append(f"br label %{after}")
        self.join(after, before, entry)

    def instruction(self, step: Instruction) -> str:
        out, args, kind = self.out, step.args, _type(step)
        names = [self.name(arg) for arg in args]
        match step.op:
            case "get":
                return self.variables[step.attr]
            case "first_task" | "last_task" | "scratch":
                return _PARAMETERS[step.op]
            case "argument":
                word = out.emit(f"getelementptr i64, ptr %arguments, i64 {step.attr}")
                return out.emit(f"load {kind}, ptr {word}, align 1")
            case "offset":
                return access.offset(out, args[0].dtype, *names)
            case "load" | "load_where" | "store" | "gather" | "prefetch":
                return access.render(out, step, names)
            case "iota":
                return lane_list(range(step.lanes), element_type(step.dtype))
            case "splat":
                return out.splat(element_type(step.dtype), names[0], step.lanes)
            case "shuffle":
                return out.shuffle(element_type(step.dtype), args[0].lanes, *names, lanes=step.attr)
            case "any":
                mask = out.emit(f"bitcast {self.typed(args[0])} to i{args[0].lanes}")
                return out.emit(f"icmp ne i{args[0].lanes} {mask}, 0")
            case "dot":
                return dots.render(out, *names, is_signed=args[0].dtype.is_signed)
            case "dot_added":
                operands = [*zip(map(_type, args), names, strict=True)]
                return out.call(f"llvm.x86.avx512.vpdpbusd.{32 * step.lanes}", kind, operands)
            case "select":
                return out.emit("select " + ", ".join(map(self.typed, args)))
            case "bitcast":
                return out.emit(f"bitcast {self.typed(args[0])} to {kind}")
            case "convert":
                return self.convert(args[0], step.dtype)
        if args[0].dtype._is_half:
            raise TypeError(f"{step.op} on {args[0].dtype}: widen it first")
        if args[0].dtype.is_floating_point:
            return self.float_arithmetic(step.op, _type(args[0]), names, step.lanes)
        return self.integer_arithmetic(step.op, _type(args[0]), names, args[0].dtype)

    def float_arithmetic(self, op: str, kind: str, names: list[str], lanes: int) -> str:
        out, operands = self.out, f"{kind} {', '.join(names)}"
        if op in _FLOAT_INTRINSICS:
            return out.intrinsic(_FLOAT_INTRINSICS[op], kind, [(kind, name) for name in names])
        if op in _FLOAT_COMPARISONS:
            return out.emit(f"fcmp {_FLOAT_COMPARISONS[op]} {operands}")
        if op in ("min", "max"):
            wins = out.emit(f"fcmp {'olt' if op == 'min' else 'ogt'} {operands}")
            mask = vector_type("i1", lanes)
            return out.emit(f"select {mask} {wins}, {kind} {names[0]}, {kind} {names[1]}")
        return out.emit(f"{'fneg' if op == 'neg' else _FLOAT_OPS[op]} {operands}")

    def integer_arithmetic(self, op: str, kind: str, names: list[str], dtype: DType) -> str:
        sign = "s" if dtype.is_signed else "u"
        if op == "abs":
            return self.out.intrinsic("abs", kind, [(kind, names[0]), ("i1", "false")])
        if op in ("min", "max"):
            return self.out.intrinsic(sign + op, kind, [(kind, name) for name in names])
        spelled = {
            "div": f"{sign}div",
            "rem": f"{sign}rem",
            "shr": "ashr" if dtype.is_signed else "lshr",
            "lt": f"icmp {sign}lt",
            "le": f"icmp {sign}le",
            "eq": "icmp eq",
            "ne": "icmp ne",
        }
        return self.out.emit(f"{spelled.get(op, op)} {kind} {', '.join(names)}")

    def convert(self, value: Instruction, dtype: DType) -> str:
        out, source = self.out, value.dtype
        operand, kind = self.typed(value), vector_type(element_type(dtype), value.lanes)
        half = vector_type("half", value.lanes)
        if source is float16:
            return out.emit(f"fpext {half} {out.emit(f'bitcast {operand} to {half}')} to {kind}")
        if dtype is float16:
            # Or LLVM may narrow a float64 behind this one, which x86 does by calling its runtime.
            wide = _type(value)
            fenced = out.intrinsic("arithmetic.fence", wide, [(wide, self.name(value))])
            narrow = out.emit(f"fptrunc {wide} {fenced} to {half}")
            return out.emit(f"bitcast {half} {narrow} to {kind}")
        grows = source is bool_ or dtype.itemsize > source.itemsize
        if source.is_floating_point and dtype.is_floating_point:
            op = "fpext" if grows else "fptrunc"
        elif source.is_floating_point:
            op = "fptosi" if dtype.is_signed else "fptoui"
        elif dtype.is_floating_point:
            op = "sitofp" if source.is_signed else "uitofp"
        elif grows:
            op = "sext" if source.is_signed else "zext"
        else:
            op = "bitcast" if dtype.itemsize == source.itemsize else "trunc"
        return out.emit(f"{op} {operand} to {kind}")
