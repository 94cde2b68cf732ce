"""The kinds of work that can be deferred. A step says what to do, but not to which memory."""

from __future__ import annotations

from functools import cache
from typing import Any

from .._core import dtypes
from .._core.dtypes import DType
from .._core.resources import memory_ceiling
from .._core.spec import Spec
from .._kernel.primitives import COPY, MapForm, Primitive, map_form
from .._kernel.quantized.schemes import Scheme
from .._kernel.reductions import Reduction
from .._kernel.routine import Routine

_LARGEST_MADE = 1 << 40  # In bytes, by a step with no tensor operands.
_LARGEST_RESULT = 1 << 56


class Number:
    """An operand that is a Python number, and the type in which a kernel takes it."""

    __slots__ = ("_highest", "_is_float", "_is_integer", "_lowest", "dtype")

    def __init__(self, dtype: DType) -> None:
        self.dtype, self._lowest, self._highest = dtype, dtype._lowest, dtype._highest
        self._is_float, self._is_integer = dtype.is_floating_point, dtype._is_integer

    def convert(self, number: Any) -> Any:
        if self._is_float:
            return number if type(number) is float else float(number)
        if not self._is_integer:
            return bool(number)
        if self._lowest <= number <= self._highest:
            return int(number)
        if not -(1 << 63) <= number < 1 << 64:
            raise OverflowError(f"the integer {number} does not fit in 64 bits")
        return dtypes.wrap(number, self.dtype)


number_of = cache(Number)


class Step:
    """`spec` is the result's, and is dense. An operand is a view's spec, or a `Number`.

    Steps hash by identity, and their makers reuse them, so that a plan is cheap to look up. `form`
    is all else that tells one step from another of its class, and has no sizes.
    """

    __slots__ = ("alone", "cost", "form", "name", "now", "operands", "size", "spec", "weight")

    def __init__(
        self, name: str, spec: Spec, operands: tuple[Any, ...], cost: int, form: Any = None
    ) -> None:
        self.name, self.spec, self.operands, self.form = name, spec, operands, form
        self.cost = cost  # Vector instructions for each element of the result.
        self.weight = 1  # About how many plain steps take as long to compile.
        self.size = self.spec.numel  # How many elements it works on.
        # Once it is known, how the CPU runs it at once, and later but with no other step.
        self.now: Any = None
        self.alone: Any = None
        if self.spec.nbytes >= _LARGEST_MADE:
            self._check_possible()

    def _check_possible(self) -> None:
        """Refuse a result that could not exist, and that would take hours to read if it fused."""
        nbytes, is_made = self.spec.nbytes, Spec not in map(type, self.operands)
        if nbytes >= _LARGEST_RESULT or (is_made and nbytes > memory_ceiling()):
            raise MemoryError(f"cannot allocate {nbytes:,} bytes for {self.spec}")


class Map(Step):
    """Applies a primitive to operands of the result's shape."""

    __slots__ = ()

    def __init__(
        self, name: str, spec: Spec, operands: tuple[Any, ...], cost: int, form: MapForm
    ) -> None:
        Step.__init__(self, name, spec, operands, cost, form)
        self.weight = cost // 3 or 1

    @property
    def primitive(self) -> Primitive:
        return self.form.primitive  # type: ignore[no-any-return]

    @property
    def casts(self) -> tuple[tuple[DType, ...], ...]:
        return self.form.casts  # type: ignore[no-any-return]


@cache
def copy_form(source: DType, result: DType) -> MapForm:
    return map_form(COPY, (source,), ((),), result)


def copy_step(source: Spec, spec: Spec) -> Map:
    """Return a step that converts a real view, which broadcasts, to a new spec."""
    name, cost = ("copy", 0) if source.dtype is spec.dtype else ("cast", 1)
    form = copy_form(source.dtype, spec.dtype)
    return Map(name, spec, (source.broadcast_to(spec.shape),), cost, form)


class Positions(Step):
    """Numbers its elements from 0, in memory order."""

    __slots__ = ()


class Decode(Step):
    """Gives consecutive quantized elements. Its operands are as for `quantized.loads.Source`."""

    __slots__ = ()

    @property
    def scheme(self) -> Scheme:
        return self.form  # type: ignore[no-any-return]


class Reduce(Step):
    """Reduces the dimensions in which the result has size 1 and the operand does not."""

    __slots__ = ()

    def __init__(
        self, name: str, spec: Spec, operands: tuple[Any, ...], cost: int, form: Reduction
    ) -> None:
        Step.__init__(self, name, spec, operands, cost, form)
        self.size = operands[0].numel

    @property
    def reduction(self) -> Reduction:
        return self.form  # type: ignore[no-any-return]


class Gather(Step):
    """Reads each element of the first operand from further on, by the second operand's offset."""

    __slots__ = ()


class Assemble(Step):
    """Puts each operand in its own region, a (spec, offset) view. The regions tile the result."""

    __slots__ = ("regions",)
    regions: tuple[tuple[Spec, int], ...]


class Write(Step):
    """Writes the second operand into the first, further on by the offsets in a third, if any.

    It has no result, and runs as soon as it is recorded.
    """

    __slots__ = ()

    @property
    def combine(self) -> Primitive | None:
        return self.form  # type: ignore[no-any-return]


class Product(Step):
    """Multiplies two matrices that are ready, by a routine that can take an epilogue."""

    __slots__ = ()

    @property
    def routine(self) -> Routine:
        return self.form  # type: ignore[no-any-return]
