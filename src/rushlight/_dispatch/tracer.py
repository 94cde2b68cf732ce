"""Watches an op run, and makes a trace of it if its signature alone decided what it did."""

from __future__ import annotations

import weakref
from functools import partial
from typing import Any

from .._lazy.base import TensorBase, over
from .._lazy.state import Context
from .._prims.calls import Call, Interceptor, invoke
from .._prims.host import ConstantCall
from .traces import Instruction, Trace, registers_in

_MOST_INSTRUCTIONS = 512
_LARGEST_CONSTANT = 4096  # In bytes.


class Tracer(Interceptor):
    """It holds no tensor, since what is held decides what a plan stores."""

    def __init__(self, context: Context, tensors: list[Any]) -> None:
        super().__init__()
        self._context, self._place = context, (context.device, context.stream)
        self._instructions: list[Instruction] = []
        self._registers: list[Any] = []
        self._known: dict[int, tuple[int, Any, Any]] = {}  # By id: a register, a view and a watch.
        self._twins: list[tuple[int, int]] = []
        self._inputs, self._is_valid = len(tensors), True
        for number, tensor in enumerate(tensors):
            if id(tensor) in self._known:
                self._twins.append((self._known[id(tensor)][0], number))
                self._registers.append(None)
            else:
                self._add(tensor)

    def note_side_effect(self) -> None:
        self._is_valid = False

    def handle(self, call: Call, operands: list[Any]) -> Any:
        context = self._context
        self._is_valid &= call.prim.is_replayable and len(self._instructions) < _MOST_INSTRUCTIONS
        self._is_valid &= (context.device, context.stream) == self._place
        if isinstance(call, ConstantCall):
            self._is_valid &= call.array.nbytes <= _LARGEST_CONSTANT
            call.array = call.array.copy() if self._is_valid else call.array
        if not self._is_valid:
            return invoke(call, operands)
        if call.is_composite(operands):
            context.interceptor = self
            return call.run(operands)
        sources = tuple([self._register_of(operand) for operand in operands])
        result = invoke(call, operands)
        if isinstance(result, tuple):
            result = tuple(map(self._distinct, result))
            target: Any = tuple(map(self._add, result))
        else:
            result = self._distinct(result)
            target = self._add(result)
        self._instructions.append(Instruction(call, sources, target))
        return result

    def _distinct(self, result: Any) -> Any:
        """A prim that hands back its operand this time may not do so the next."""
        is_known = id(result) in self._known
        return over(result._storage, result._spec, result._offset) if is_known else result

    def _add(self, tensor: Any) -> int:
        number = len(self._registers)
        self._registers.append(None)
        if tensor is not None:
            watch = weakref.ref(tensor, partial(self._drop, id(tensor)))
            self._known[id(tensor)] = number, _view_of(tensor), watch
        return number

    def _drop(self, identity: int, watch: object) -> None:
        if self._instructions and identity in self._known:
            self._instructions[-1].dropped.append(self._known.pop(identity)[0])

    def _register_of(self, operand: Any) -> int:
        if not isinstance(operand, TensorBase):
            self._registers.append(operand)
            return len(self._registers) - 1
        number, view, _ = self._known.get(id(operand), (0, None, None))
        self._is_valid &= view == _view_of(operand)
        return number

    def _outline(self, result: Any) -> Any:
        if isinstance(result, TensorBase):
            return self._register_of(result)
        if type(result) is list or isinstance(result, tuple):
            return type(result), [self._outline(each) for each in result]
        self._is_valid &= result is None
        return None

    def finish(self, result: Any, must_act: bool) -> Trace | None:
        """Return the trace, if there is one. An op that `must_act` has none without a prim."""
        outline = self._outline(result)
        self._known.clear()
        is_idle = not self._instructions and (must_act or not registers_in(outline))
        if not self._is_valid or is_idle:
            return None
        return Trace(self._instructions, self._registers[self._inputs :], outline, self._twins)


def _view_of(tensor: TensorBase) -> tuple[Any, ...]:
    return id(tensor._storage), tensor._spec, tensor._offset, tensor._signs
