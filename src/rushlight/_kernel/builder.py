"""Writes kernel IR from Python that reads like the loop it makes.

    def double(k: Builder) -> None:
        source, target = k.pointer(0, float32), k.pointer(1, float32)
        with k.tasks() as task:
            (target + task * 8).store((source + task * 8).load(8) * 2.0)

Arithmetic is shared when repeated and lifted out of the loops that it does not depend on, so the
back end needs no optimiser. Loads, stores and integer division stay where they are written.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from .._core import dtypes
from .._core.dtypes import DType, bool_, float64, int64
from .ir import Block, Instruction, Target

Made = TypeVar("Made", bound=Instruction)


class Builder:
    """Builds one function, which runs a range of numbered tasks on a block of 8-byte arguments."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.body = Block(0)
        self._open = [self.body]
        self._only: tuple[Value, Value] | None = None
        self._floor = self.body  # Nothing is lifted out of a `when`: its body may be rarely run.

    def emit(
        self,
        kind: type[Made],
        op: str,
        dtype: DType,
        lanes: int,
        args: tuple[Instruction, ...] = (),
        attr: Any = None,
        *,
        pinned: bool = False,
    ) -> Made:
        block = self._floor if args else self.body
        for arg in args:
            if not arg.block.is_open:
                raise ValueError(f"{op} uses a {arg.op} from a block that has ended")
            if arg.block.depth > block.depth:
                block = arg.block
        # `repr` tells 0.0 from -0.0, and makes NaN equal to itself.
        key = (kind, op, dtype, lanes, args, repr(attr) if op == "const" else attr)
        if pinned:
            block = self._open[-1]
        elif (known := block.known.get(key)) is not None:
            return known  # type: ignore[return-value]
        made = kind()
        made.op, made.dtype, made.lanes, made.args, made.attr = op, dtype, lanes, args, attr
        made.block = block
        made.builder = self  # type: ignore[attr-defined]
        if op not in ("const", "counter"):
            block.instructions.append(made)
        if not pinned:
            block.known[key] = made
        return made

    def const(self, number: float, dtype: DType = int64, lanes: int = 1) -> Value:
        if dtype.is_floating_point:
            number = float(number)
        elif isinstance(number, float) or dtype._is_half:
            raise TypeError(f"{number} is not a constant of type {dtype}")
        else:
            number = bool(number) if dtype is bool_ else dtypes.wrap(int(number), dtype)
        return self.emit(Value, "const", dtype, lanes, (), number)

    def value(self, operand: Operand, dtype: DType = int64) -> Value:
        return operand if isinstance(operand, Value) else self.const(operand, dtype)

    def argument(self, word: int, dtype: DType = int64) -> Value:
        """Read a scalar argument, which is passed as an int64 or a float64."""
        passed = float64 if dtype.is_floating_point else int64
        return self.emit(Value, "argument", passed, 1, (), word).convert(dtype)

    def pointer(self, word: int, dtype: DType) -> Pointer:
        return self.emit(Pointer, "argument", dtype, 1, (), word)

    def scratch(self, dtype: DType) -> Pointer:
        """Return this thread's own working memory, aligned to 64 bytes."""
        return self.emit(Pointer, "scratch", dtype, 1)

    def iota(self, lanes: int, dtype: DType = int64) -> Value:
        """Return the lane numbers."""
        return self.const(0, dtype) if lanes == 1 else self.emit(Value, "iota", dtype, lanes)

    def variable(self, initial: Value) -> Variable:
        return Variable(initial)

    @contextmanager
    def _nested(self, op: str, args: tuple[Value, ...]) -> Iterator[Value]:
        body, floor = Block(len(self._open)), self._floor
        self._open.append(body)
        counter = self.emit(Value, "counter", int64, 1, pinned=True)
        if op == "when":
            self._floor = body
        yield counter
        self._open.pop()
        self._floor = floor
        self._open[-1].assigned.update(body.assigned)
        step = self.emit(Value, op, int64, 1, args, body, pinned=True)
        step.args = (counter, *args) if op == "loop" else args
        body.is_open = False

    @contextmanager
    def loop(self, start: Operand, stop: Operand, step: Operand = 1) -> Iterator[Value]:
        """Repeat the body as `range` would. The step must be positive."""
        with self._nested("loop", tuple(map(self.value, (start, stop, step)))) as counter:
            yield counter

    @contextmanager
    def when(self, condition: Value, is_rare: bool = True) -> Iterator[None]:
        """Run the body if a scalar is true. Results leave it through variables."""
        if condition.lanes != 1 or condition.dtype is not bool_:
            raise TypeError("a condition is one bool; use `any` on a vector")
        with self._nested("when", (condition,)):
            self._open[-1].is_rare = is_rare
            yield

    @contextmanager
    def tasks(self) -> Iterator[Value]:
        """Loop over the tasks given to this thread. Tasks run in any order."""
        given = (self.emit(Value, op, int64, 1) for op in ("first_task", "last_task"))
        first, last = self._only or given
        with self.loop(first, last) as task:
            yield task

    @contextmanager
    def only(self, task: Value) -> Iterator[None]:
        """Make `tasks` give just this one, so that two kernels can take turns on each task."""
        self._only = task, task + 1
        yield
        self._only = None

    def vector_loop(
        self, start: Operand, stop: Operand, lanes: int, tail_lanes: int | None = None
    ) -> Iterator[tuple[Value, int, Value | None]]:
        """Yield (position, lanes, count) twice: in a loop of whole vectors, and for the rest.

        `count` is None for whole vectors, so the body of the caller's `for` is built both ways.
        """
        first, last = self.value(start), self.value(stop)
        whole = first + ((last - first) & -lanes)
        with self.loop(first, whole, lanes) as position:
            yield position, lanes, None
        if lanes > 1:
            tail_lanes = tail_lanes or lanes
            with self.loop(whole, last, tail_lanes) as position:
                yield position, tail_lanes, minimum(last - position, tail_lanes)


class Value(Instruction):
    """A scalar or a vector. Python numbers take its type, and scalars spread to its lanes.

    Integers wrap. `//` and `%` truncate, and a zero divisor or an oversized shift is undefined:
    `arithmetic` has the total forms. `==` is identity, so compare with `eq` and `ne`.
    """

    __slots__ = ("builder",)
    builder: Builder

    def __bool__(self) -> bool:
        raise TypeError("a kernel's value is not known while it is built; use `where` or `when`")

    def __add__(self, other: Operand) -> Value:
        return apply("add", self, other)

    def __radd__(self, other: float) -> Value:
        return apply("add", other, self)

    def __sub__(self, other: Operand) -> Value:
        return apply("sub", self, other)

    def __rsub__(self, other: float) -> Value:
        return apply("sub", other, self)

    def __mul__(self, other: Operand) -> Value:
        return apply("mul", self, other)

    def __rmul__(self, other: float) -> Value:
        return apply("mul", other, self)

    def __truediv__(self, other: Operand) -> Value:
        return apply("div", self, other)

    def __rtruediv__(self, other: float) -> Value:
        return apply("div", other, self)

    def __floordiv__(self, other: Operand) -> Value:
        return apply("div", self, other)

    def __mod__(self, other: Operand) -> Value:
        return apply("rem", self, other)

    def __and__(self, other: Operand) -> Value:
        return apply("and", self, other)

    def __or__(self, other: Operand) -> Value:
        return apply("or", self, other)

    def __xor__(self, other: Operand) -> Value:
        return apply("xor", self, other)

    def __lshift__(self, other: Operand) -> Value:
        return apply("shl", self, other)

    def __rshift__(self, other: Operand) -> Value:
        return apply("shr", self, other)

    def __invert__(self) -> Value:
        return self ^ -1

    def __neg__(self) -> Value:
        return apply("neg", self) if self.dtype.is_floating_point else 0 - self

    def __abs__(self) -> Value:
        return apply("abs", self) if self.dtype.is_signed else self

    def __lt__(self, other: Operand) -> Value:
        return apply("lt", self, other)

    def __le__(self, other: Operand) -> Value:
        return apply("le", self, other)

    def __gt__(self, other: Operand) -> Value:
        return apply("lt", other, self)

    def __ge__(self, other: Operand) -> Value:
        return apply("le", other, self)

    def eq(self, other: Operand) -> Value:
        return apply("eq", self, other)

    def ne(self, other: Operand) -> Value:
        return apply("ne", self, other)

    def like(self, number: float) -> Value:
        """Return a constant with this value's type and lanes."""
        return self.builder.const(number, self.dtype, self.lanes)

    def convert(self, dtype: DType) -> Value:
        """Convert as the processor does: a float must fit its integer type. See `casts.cast`."""
        if dtype is self.dtype:
            return self
        if dtype is bool_:
            return self.ne(0)
        return self.builder.emit(Value, "convert", dtype, self.lanes, (self,))

    def bitcast(self, dtype: DType) -> Value:
        """Read the same bits as another type; the lane count changes if the size does."""
        lanes = self.lanes * self.dtype.itemsize // dtype.itemsize
        return self.builder.emit(Value, "bitcast", dtype, lanes, (self,))

    def splat(self, lanes: int) -> Value:
        if self.lanes == lanes:
            return self
        if self.lanes != 1:
            raise TypeError(f"a vector of {self.lanes} lanes cannot become one of {lanes}")
        if self.op == "const":
            return self.builder.const(self.attr, self.dtype, lanes)
        return self.builder.emit(Value, "splat", self.dtype, lanes, (self,))

    def shuffle(self, lanes: Sequence[int], other: Value | None = None) -> Value:
        """Pick lanes from this vector followed by `other`. One lane gives a scalar."""
        if self.lanes == 1 and other is None:
            return self.splat(len(lanes))
        args = (self, self if other is None else other)
        return self.builder.emit(Value, "shuffle", self.dtype, len(lanes), args, tuple(lanes))

    def any(self) -> Value:
        """Return whether any lane of a bool vector is true."""
        if self.lanes == 1:
            return self
        return self.builder.emit(Value, "any", bool_, 1, (self,))


Operand = Value | int | float


_NEUTRAL = {("add", 0), ("sub", 0), ("mul", 1), ("shr", 0)}


def _matched(operands: Sequence[Operand], lanes: int = 1) -> tuple[Value, ...]:
    values = [operand for operand in operands if isinstance(operand, Value)]
    first = values[0]
    for value in values:
        if value.dtype is not first.dtype:
            raise TypeError(f"operands have types {first.dtype} and {value.dtype}")
        lanes = max(lanes, value.lanes)
    return tuple([first.builder.value(each, first.dtype).splat(lanes) for each in operands])


def apply(op: str, *operands: Operand) -> Value:
    """Emit an arithmetic instruction by its name in the IR."""
    args = _matched(operands)
    first = args[0]
    is_float = first.dtype.is_floating_point
    if not is_float and args[-1].op == "const" and (op, args[-1].attr) in _NEUTRAL:
        return first
    dtype = bool_ if op in ("lt", "le", "eq", "ne") else first.dtype
    can_trap = op in ("div", "rem") and not is_float
    return first.builder.emit(Value, op, dtype, first.lanes, args, pinned=can_trap)


def where(condition: Value, chosen: Operand, otherwise: Operand) -> Value:
    """Select lane by lane. At least one choice must be a value, to give the type."""
    first, second = _matched((chosen, otherwise), condition.lanes)
    args = (condition.splat(first.lanes), first, second)
    return first.builder.emit(Value, "select", first.dtype, first.lanes, args)


def minimum(a: Operand, b: Operand) -> Value:
    """Return `a if a < b else b`, so a NaN in either gives `b`."""
    return apply("min", a, b)


def maximum(a: Operand, b: Operand) -> Value:
    """Return `a if a > b else b`, so a NaN in either gives `b`."""
    return apply("max", a, b)


def fma(a: Operand, b: Operand, c: Operand) -> Value:
    """Return `a * b + c`, rounded once if `target.has_fma` and twice if not."""
    x, y, z = _matched((a, b, c))
    fused = x.dtype.is_floating_point and x.builder.target.has_fma
    return apply("fma", x, y, z) if fused else x * y + z


class Pointer(Instruction):
    """An address, which moves in elements."""

    __slots__ = ("builder",)
    is_pointer = True
    builder: Builder

    def __add__(self, elements: Value | int) -> Pointer:
        if isinstance(elements, int) and elements == 0:
            return self
        step = self.builder.value(elements).convert(int64)
        return self.builder.emit(Pointer, "offset", self.dtype, 1, (self, step))

    def cast(self, dtype: DType) -> Pointer:
        return self.builder.emit(Pointer, "offset", dtype, 1, (self, self.builder.const(0)))

    def _access(self, lanes: int, stride: Value | int, count: Value | None) -> tuple[Any, ...]:
        return (
            self,
            self.builder.value(stride),
            self.builder.value(lanes if count is None else count),
        )

    def load(self, lanes: int = 1, count: Value | None = None, stride: Value | int = 1) -> Value:
        """Load a vector. Given `count`, from 0 to `lanes`, the later lanes are zero, and unread."""
        args = self._access(lanes, stride, count)
        return self.builder.emit(Value, "load", self.dtype, lanes, args, pinned=True)

    def load_where(self, mask: Value) -> Value:
        """Load some lanes; the rest are zero, and unread. It is slow without masked loads."""
        return self.builder.emit(
            Value, "load_where", self.dtype, mask.lanes, (self, mask), pinned=True
        )

    def store(self, value: Value, count: Value | None = None, stride: Value | int = 1) -> None:
        if value.dtype is not self.dtype:
            raise TypeError(f"cannot store {value.dtype} through a pointer to {self.dtype}")
        args = (*self._access(value.lanes, stride, count), value)
        self.builder.emit(Value, "store", self.dtype, value.lanes, args, pinned=True)

    def gather(self, offsets: Value, count: Value | None = None) -> Value:
        """Load one element per lane. Given `count`, at least 1, later lanes repeat the first."""
        if offsets.lanes == 1:
            return (self + offsets).load()
        if count is not None:
            offsets = where(first_lanes(count, offsets.lanes), offsets, offsets.shuffle([0]))
        args = (self, offsets)
        return self.builder.emit(Value, "gather", self.dtype, offsets.lanes, args, pinned=True)

    def gather_runs(self, offsets: Value, count: Value | None = None) -> Value:
        """Do `gather`, by one load if the lanes are neighbours, as most of a roll's are."""
        k, lanes, first = self.builder, offsets.lanes, offsets.shuffle([0])
        is_apart = offsets.ne(first + k.iota(lanes, offsets.dtype))
        is_apart = (is_apart if count is None else is_apart & first_lanes(count, lanes)).any()
        result = k.variable(k.const(0, self.dtype, lanes))
        with k.when(~is_apart, is_rare=False):
            result.set((self + first).load(lanes, count))
        with k.when(is_apart):
            result.set(self.gather(offsets, count))
        return result.get()

    def prefetch(self) -> None:
        """Ask for this address's cache line. Any address is allowed."""
        self.builder.emit(Value, "prefetch", self.dtype, 1, (self,), pinned=True)


def first_lanes(count: Value, lanes: int) -> Value:
    """Return a mask of the first `count` lanes."""
    return count.builder.iota(lanes, dtypes.int32) < count.convert(dtypes.int32)


class Variable:
    """A value that changes from one pass of a loop to the next, or inside a `when`."""

    def __init__(self, initial: Value) -> None:
        self._builder, self.dtype, self.lanes = initial.builder, initial.dtype, initial.lanes
        self.set(initial)

    def get(self) -> Value:
        return self._builder.emit(Value, "get", self.dtype, self.lanes, (), self, pinned=True)

    def set(self, operand: Operand) -> None:
        value = self._builder.value(operand, self.dtype).splat(self.lanes)
        if value.dtype is not self.dtype:
            raise TypeError(f"cannot assign {value.dtype} to a variable of {self.dtype}")
        step = self._builder.emit(Value, "set", self.dtype, self.lanes, (value,), self, pinned=True)
        step.block.assigned[self] = None
