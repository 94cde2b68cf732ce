"""Renders loads and stores. None touches a byte beyond its first and last elements."""

from __future__ import annotations

from ..._core.dtypes import DType, bool_
from ..._kernel.ir import Instruction
from .text import Function, element_type, lane_list, mangled, vector_type

# Up to this stride, loading everything and shuffling beats loading lane by lane.
_WIDEST_SHUFFLED_STRIDE = 4

_PARTIAL_COPY = """
define internal {result} @{name}(ptr %memory, i64 %stride, i64 %count{parameter}) noinline #0 {{
entry:
  %lanes = alloca {vector}
  store {vector} {initial}, ptr %lanes
  br label %test
test:
  %lane = phi i64 [0, %entry], [%next, %copy]
  %more = icmp slt i64 %lane, %count
  br i1 %more, label %copy, label %done
copy:
  %distance = mul i64 %lane, %stride
  %in_memory = getelementptr {element}, ptr %memory, i64 %distance
  %in_lanes = getelementptr {element}, ptr %lanes, i64 %lane
  %element = load {element}, ptr {source}, align 1
  store {element} %element, ptr {target}, align 1
  %next = add i64 %lane, 1
  br label %test
done:
  %all = load {vector}, ptr %lanes
  ret {returned}
}}"""


def _stored_type(dtype: DType) -> str:
    return "i8" if dtype is bool_ else element_type(dtype)


def offset(out: Function, dtype: DType, pointer: str, elements: str) -> str:
    return out.emit(f"getelementptr {_stored_type(dtype)}, ptr {pointer}, i64 {elements}")


def render(out: Function, step: Instruction, names: list[str]) -> str:
    """Render a load, gather, store or prefetch whose operands are called `names`."""
    if step.op == "prefetch":
        hints = [("i32", "0"), ("i32", "3"), ("i32", "1")]  # For reading, to keep, of data.
        return out.call("llvm.prefetch.p0", "void", [("ptr", names[0]), *hints])
    access = _Access(out, step, names)
    if step.op == "store":
        value = names[3]
        if step.dtype is bool_:
            value = out.emit(f"zext {access.mask_type} {value} to {access.vector}")
        access.store(value)
        return ""
    if step.op == "load_where":
        return access.where(names[0], names[1], None)
    value = access.gather(step.args[1], names[1]) if step.op == "gather" else access.load()
    if step.dtype is bool_:
        return out.emit(f"icmp ne {access.vector} {value}, zeroinitializer")
    return value


class _Access:
    def __init__(self, out: Function, step: Instruction, names: list[str]) -> None:
        self.out, self.dtype, self.lanes = out, step.dtype, step.lanes
        self.element = _stored_type(step.dtype)
        self.vector = vector_type(self.element, self.lanes)
        self.mask_type = vector_type("i1", self.lanes)
        self.pointer, self.stride = names[:2]
        self.known_stride = step.args[1].attr if step.args[1].op == "const" else None
        is_whole = len(names) == 2 or names[2] == str(self.lanes)
        self.count = None if is_whole else names[2]
        self.can_mask = self.dtype.itemsize >= out.machine.narrowest_masked_element

    def at(self, elements: int | str) -> str:
        return offset(self.out, self.dtype, self.pointer, str(elements))

    def lane_pointers(self) -> list[str]:
        pointers = [self.pointer]
        for _ in range(1, self.lanes):
            pointers.append(offset(self.out, self.dtype, pointers[-1], self.stride))
        return pointers

    def read(self, pointer: str, kind: str) -> str:
        return self.out.emit(f"load {kind}, ptr {pointer}, align 1")

    def write(self, pointer: str, kind: str, value: str) -> None:
        self.out.lines.append(f"store {kind} {value}, ptr {pointer}, align 1")

    def shuffle(self, a: str, b: str, lanes: list[int]) -> str:
        return self.out.shuffle(self.element, self.lanes, a, b, lanes=lanes)

    def reversed(self, vector: str) -> str:
        return self.shuffle(vector, "poison", list(range(self.lanes))[::-1])

    def load(self) -> str:
        stride = self.known_stride
        is_close = stride is not None and 1 < stride <= min(_WIDEST_SHUFFLED_STRIDE, self.lanes)
        if stride and is_close and (self.count is None or self.can_mask):
            return self.load_every(stride)
        if self.count is not None:
            return self.partial(self.count, None)
        if self.lanes == 1 or stride == 1:
            return self.read(self.pointer, self.vector)
        if stride == -1:
            return self.reversed(self.read(self.at(1 - self.lanes), self.vector))
        scalars = [self.read(pointer, self.element) for pointer in self.lane_pointers()]
        return self.out.pack(self.element, scalars, self.lanes)

    def load_every(self, stride: int) -> str:
        out, lanes, result, reach = self.out, self.lanes, "poison", None
        if self.count is not None:
            reach = out.emit(f"sub i64 {out.emit(f'mul i64 {self.count}, {stride}')}, {stride - 1}")
        for piece in range(stride):
            # The last piece moves back, to end on the last element that is wanted.
            start = min(piece * lanes, (lanes - 1) * (stride - 1))
            positions = [lane * stride - start for lane in range(lanes)]
            picks = [lanes + at if 0 <= at < lanes else lane for lane, at in enumerate(positions)]
            if reach is None:
                loaded = self.read(self.at(start), self.vector)
            else:
                loaded = self.masked(reach, None, start)
            result = self.shuffle(result, loaded, picks)
        return result

    def gather(self, offsets: Instruction, name: str) -> str:
        kind, pointers = (
            vector_type(element_type(offsets.dtype), self.lanes),
            f"<{self.lanes} x ptr>",
        )
        each = self.out.emit(f"getelementptr {self.element}, ptr {self.pointer}, {kind} {name}")
        return self.out.call(
            f"llvm.masked.gather.{mangled(self.vector)}.{mangled(pointers)}",
            self.vector,
            [
                (pointers, each),
                ("i32", "1"),
                (self.mask_type, "splat (i1 true)"),
                (self.vector, "poison"),
            ],
        )

    def store(self, value: str) -> None:
        if self.count is not None:
            self.partial(self.count, value)
        elif self.lanes == 1 or self.known_stride == 1:
            self.write(self.pointer, self.vector, value)
        elif self.known_stride == -1:
            self.write(self.at(1 - self.lanes), self.vector, self.reversed(value))
        else:
            for lane, pointer in enumerate(self.lane_pointers()):
                self.write(pointer, self.element, self.shuffle(value, "poison", [lane]))

    def partial(self, count: str, value: str | None) -> str:
        """Load the first `count` lanes, or store those of `value`."""
        if self.can_mask and self.known_stride == 1 and self.lanes > 1:
            return self.masked(count, value)
        # LLVM would expand this into a branch per lane, which is slow to compile: call a loop.
        is_load, vector = value is None, self.vector
        name = f"{'load' if is_load else 'store'}.some.{mangled(vector)}"
        result = vector if is_load else "void"
        self.out.support[name] = _PARTIAL_COPY.format(
            name=name,
            result=result,
            vector=vector,
            element=self.element,
            parameter="" if is_load else f", {vector} %value",
            initial="zeroinitializer" if is_load else "%value",
            source="%in_memory" if is_load else "%in_lanes",
            target="%in_lanes" if is_load else "%in_memory",
            returned=f"{vector} %all" if is_load else "void",
        )
        args = [("ptr", self.pointer), ("i64", self.stride), ("i64", count)]
        return self.out.call(name, result, args if value is None else [*args, (vector, value)])

    def masked(self, count: str, value: str | None, start: int = 0) -> str:
        """Load or store a vector of neighbours from `start`, but none from `count` on."""
        out, numbers = self.out, lane_list(range(start, start + self.lanes))
        limit = out.splat("i32", out.emit(f"trunc i64 {count} to i32"), self.lanes)
        mask = out.emit(f"icmp slt <{self.lanes} x i32> {numbers}, {limit}")
        return self.where(self.at(start), mask, value)

    def where(self, pointer: str, mask: str, value: str | None) -> str:
        out, args = self.out, [("ptr", pointer), ("i32", "1"), (self.mask_type, mask)]
        suffix = f"{mangled(self.vector)}.p0"
        if value is None:
            zeros = (self.vector, "zeroinitializer")
            return out.call(f"llvm.masked.load.{suffix}", self.vector, [*args, zeros])
        return out.call(f"llvm.masked.store.{suffix}", "void", [(self.vector, value), *args])
