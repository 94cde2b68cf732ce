"""The kinds of work that can be deferred. A step says what to do, but not to which memory."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from .._core.dtypes import DType
from .._core.resources import memory_ceiling
from .._core.spec import Spec
from .._kernel.primitives import Primitive
from .._kernel.quantized.schemes import Scheme
from .._kernel.reductions import Reduction
from .._kernel.routine import Routine

_LARGEST_MADE = 1 << 40  # In bytes, by a step with no tensor operands.
_LARGEST_RESULT = 1 << 56


@dataclass(frozen=True, eq=False)
class Step:
    """`spec` is the result's, and is dense. An operand is a view's spec, or a scalar's type.

    Steps hash by identity, and their makers reuse them, so that a plan is cheap to look up.
    """

    name: str
    spec: Spec
    operands: tuple[Spec | DType, ...]
    cost: int  # Vector instructions for each element of the result.

    weight = 1  # About how many plain steps take as long to compile.

    def __post_init__(self) -> None:
        """Refuse a result that could not exist, and that would take hours to read if it fused."""
        nbytes = self.spec.nbytes
        if nbytes >= _LARGEST_MADE:
            is_made = not any(isinstance(each, Spec) for each in self.operands)
            if nbytes >= _LARGEST_RESULT or (is_made and nbytes > memory_ceiling()):
                raise MemoryError(f"cannot allocate {nbytes:,} bytes for {self.spec}")

    @cached_property
    def size(self) -> int:
        """Return how many elements it works on."""
        return max(each.numel for each in (self.spec, *self.operands) if isinstance(each, Spec))


@dataclass(frozen=True, eq=False)
class Map(Step):
    """Applies a primitive to operands of the result's shape, each after its own chain of casts."""

    primitive: Primitive
    casts: tuple[tuple[DType, ...], ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "weight", max(self.cost // 3, 1))


@dataclass(frozen=True, eq=False)
class Positions(Step):
    """Numbers its elements from 0, in memory order."""


@dataclass(frozen=True, eq=False)
class Decode(Step):
    """Gives consecutive quantized elements. Its operands are as for `quantized.loads.Source`."""

    scheme: Scheme


@dataclass(frozen=True, eq=False)
class Reduce(Step):
    """Reduces the dimensions in which the result has size 1 and the operand does not."""

    reduction: Reduction


@dataclass(frozen=True, eq=False)
class Gather(Step):
    """Reads each element of the first operand from further on, by the second operand's offset."""


@dataclass(frozen=True, eq=False)
class Assemble(Step):
    """Puts each operand in its own region, a (spec, offset) view. The regions tile the result."""

    regions: tuple[tuple[Spec, int], ...]


@dataclass(frozen=True, eq=False)
class Write(Step):
    """Writes the second operand into the first, further on by the offsets in a third, if any.

    It has no result, and runs as soon as it is recorded.
    """

    combine: Primitive | None


@dataclass(frozen=True, eq=False)
class Product(Step):
    """Multiplies two matrices that are ready, by a routine that can take an epilogue."""

    routine: Routine
