"""The calls that go between batched tensors and the plain ones that hold all their samples.

A trace holds these like any others. They name no level, so it serves each later `vmap` too.
"""

from __future__ import annotations

from collections.abc import Iterable
from operator import attrgetter
from typing import Any

from .._core.spec import Spec, spec_of
from .._lazy.base import Tensor, TensorBase, holding, over
from .._lazy.batched import Batched
from .._lazy.state import current
from .._prims.calls import Call, Prim, invoke
from .._prims.views import view

Levels = tuple[Any, ...]  # The oldest first.

UNWRAP, WRAP = Prim("unwrap"), Prim("wrap")


def levels_of(thing: Any) -> Levels:
    if isinstance(thing, TensorBase) and type(value := thing._storage.value) is Batched:
        return value.levels
    return ()


def merged(groups: Iterable[Levels]) -> Levels:
    found: Levels = ()
    for levels in groups:
        if levels and levels != found:
            found = tuple(sorted({*found, *levels}, key=attrgetter("serial"))) if found else levels
    return found


def drawing_levels() -> Levels:
    """Return the open levels whose samples each get their own random numbers."""
    return tuple([level for level in current().batches if level.randomness == "different"])


def in_elements(nbytes: int, spec: Spec) -> int:
    if nbytes % spec.itemsize:
        raise RuntimeError(
            f"vmap: the samples cannot be viewed as {spec.dtype}, since they do not all start at a "
            f"multiple of {spec.itemsize} bytes; clone() the tensor first"
        )
    return nbytes // spec.itemsize


class UnwrapCall(Call):
    def __init__(self, spec: Spec) -> None:
        self.prim, self.spec = UNWRAP, spec

    def run(self, operands: list[Any]) -> Tensor:
        tensor = operands[0]
        value, offset = tensor._storage.value, tensor._offset
        if value.start:
            offset += in_elements(value.start, self.spec)
        return over(value.whole, self.spec, offset)


def unwrapped(operand: Any, levels: Levels) -> Any:
    """Return a plain view with a leading dimension for each level, of size 1 if it lacks that."""
    if not isinstance(operand, TensorBase):
        return operand
    tensor: Tensor = operand  # type: ignore[assignment]
    spec, value = tensor._spec, tensor._storage.value
    if type(value) is not Batched:
        return view(tensor, (1,) * len(levels) + spec.shape, (0,) * len(levels) + spec.strides)
    steps = dict(zip(value.levels, value.steps, strict=True))
    shape = tuple([level.size if level in steps else 1 for level in levels])
    strides = tuple([in_elements(steps.get(level, 0), spec) for level in levels])
    plain = spec_of(spec.dtype, shape + spec.shape, strides + spec.strides)
    return invoke(UnwrapCall(plain), [tensor])


class WrapCall(Call):
    """Hides the first `count` dimensions of a new tensor.

    Between them, any other operands have the levels that these become. With none, they are the
    `drawing_levels`.
    """

    def __init__(self, plain: Spec, count: int, spec: Spec) -> None:
        self.prim, self.spec, self._nbytes = WRAP, spec, spec.high * spec.itemsize
        self._steps = tuple([step * spec.itemsize for step in plain.strides[:count]])

    def run(self, operands: list[Any]) -> Any:
        return holding(self.batched(operands), self.spec)

    def batched(self, operands: list[Any]) -> Batched:
        plain = operands[0]
        if len(operands) == 2:
            levels = operands[1]._storage.value.levels
        else:
            levels = merged(map(levels_of, operands[1:])) or drawing_levels()
        start = plain._offset * self.spec.itemsize
        return Batched(plain._storage, levels, self._steps, start, self._nbytes)


class RepointCall(WrapCall):
    """Gives the batch to the storage of one more operand, the last, in place of a new one."""

    def run(self, operands: list[Any]) -> None:
        operands[-1]._storage.value = self.batched(operands[:-1])


def carriers(operands: list[Any], levels: Levels) -> list[Tensor]:
    """Return a few operands that have these levels between them."""
    batched = [each for each in operands if levels_of(each)]
    return [each for each in batched if levels_of(each) == levels][:1] or batched


def wrapped(plain: Tensor, count: int, carriers: list[Tensor]) -> Tensor:
    own = plain._spec
    spec = spec_of(own.dtype, own.shape[count:], own.strides[count:])
    return invoke(WrapCall(own, count, spec), [plain, *carriers])  # type: ignore[no-any-return]
