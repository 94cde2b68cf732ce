"""Watches an op run, makes its `Program`, and saves the tensors that its rules will read."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from typing import Any

from .._core.dtypes import DType, uint8
from .._core.spec import Spec, spec_of
from .._kernel.primitives import ADD
from .._lazy.base import Tensor, TensorBase
from .._lazy.state import Context
from .._prims.calls import Call, Interceptor, invoke
from .._prims.derivatives import RESULT
from .._prims.elementwise import clone
from .._prims.host import CONSTANT, READ
from .._prims.routines import RoutinePrim
from .._prims.structural import GATHER
from .._prims.views import DETACH, VIEW, EmptyCall, view_with
from .._prims.writing import ASSIGN, SCATTER, assign
from .edges import has_same_numbers
from .programs import NO_HISTORY, Program, Saved, Step, Use, View, Write
from .windows import is_ambiguous

_INACTIVE = -1


class Ambiguous(BaseException):
    """The op has viewed a tensor whose elements overlap, so nobody can tell which it meant."""


class Place:
    """Some memory, the tensor that it was first seen as, and the buffer that it holds now."""

    __slots__ = ("buffer", "input", "spec", "start")

    def __init__(self, spec: Spec, start: int, buffer: int, input: int | None = None) -> None:
        self.spec, self.start, self.buffer, self.input = spec, start, buffer, input

    def use(self, tensor: Tensor) -> Use:
        spec = tensor._spec
        return Use(self.buffer, self.spec, spec, tensor._offset * spec.itemsize - self.start)


_DETACHED = Place(spec_of(uint8, ()), 0, _INACTIVE)


def is_inexact(dtype: DType) -> bool:
    return dtype.is_floating_point or dtype.is_complex


def tensors_in(result: Any) -> Iterator[Tensor]:
    if isinstance(result, TensorBase):
        yield result  # type: ignore[misc]
    elif isinstance(result, tuple | list):
        for each in result:
            yield from tensors_in(each)


class Recorder(Interceptor):
    """A tensor is *active* if it depends on one that needs a gradient.

    The op's tensors may share a storage, so they and their views are known one by one. The rest are
    known by their storage, and are not kept alive.
    """

    def __init__(
        self, context: Context, name: str, tensors: list[Any], active: list[bool], by_memory: bool
    ) -> None:
        """An op that goes `by_memory` may view a tensor whose elements overlap."""
        super().__init__()
        self.program, self._context, self._tensors = Program(name), context, tensors
        self.saved: list[Tensor] = []
        self._by_memory, self._has_read = by_memory, False
        self._by_tensor: dict[int, tuple[Tensor, Place]] = {}
        self._by_storage: dict[int, tuple[Any, Place]] = {}
        self._saved_uses: list[Use | None] = []
        self._numbers: dict[int, tuple[Any, Saved]] = {}
        self._first_storage = tensors[0]._storage
        for number, tensor in enumerate(tensors):
            is_new = id(tensor) not in self._by_tensor
            buffer = self._new_buffer(tensor._spec, tensor) if is_new and active[number] else None
            self.program.inputs.append(buffer)
            if is_new:
                place = self._place_for(tensor, _INACTIVE if buffer is None else buffer, number)
                self._by_tensor[id(tensor)] = tensor, place
                if buffer is not None or id(tensor._storage) not in self._by_storage:
                    self._by_storage[id(tensor._storage)] = weakref.ref(tensor._storage), place

    def _new_buffer(self, spec: Spec, tensor: Tensor) -> int:
        self.program.buffers.append((spec, tensor._storage.value.device))
        return len(self.program.buffers) - 1

    @staticmethod
    def _place_for(tensor: Tensor, buffer: int, input: int | None = None) -> Place:
        return Place(tensor._spec, tensor._offset * tensor._spec.itemsize, buffer, input)

    def _place_of(self, tensor: Tensor) -> Place | None:
        if (known := self._by_tensor.get(id(tensor))) is not None:
            return known[1]
        storage, place = self._by_storage.get(id(tensor._storage), (None, None))
        return place if storage is not None and storage() is tensor._storage else None

    def _use_of(self, operand: Any) -> Use | None:
        """Return None unless it is an active tensor."""
        place = self._place_of(operand) if isinstance(operand, TensorBase) else None  # type: ignore[arg-type]
        if place is None or place.buffer == _INACTIVE:
            return None
        return place.use(operand) if has_same_numbers(operand._spec, place.spec) else None

    def note_side_effect(self) -> None:
        if self.outer is not None:
            self.outer.note_side_effect()

    def follows(self, tensor: Tensor) -> bool:
        return self._use_of(tensor) is not None

    def handle(self, call: Call, operands: list[Any]) -> Any:
        prim = call.prim
        if prim is VIEW or prim is DETACH:
            return self._view(call, operands[0])
        if prim is ASSIGN or prim is SCATTER:
            return self._write(call, operands)
        uses = [self._use_of(each) for each in operands]
        if not any(uses) and not (prim is CONSTANT and self._has_read):
            return invoke(call, operands)
        if not prim.rules_for(call.options):
            if call.is_composite(operands):
                self._context.interceptor = self
                return call.run(operands)
            if isinstance(prim, RoutinePrim) and prim.composite is not None:
                self._context.interceptor = self
                return prim.composite(*operands, **(call.options or {}))
        if prim is GATHER and uses[0] is not None:
            self._check_plain(uses[0])
        self._has_read |= prim is READ
        result = invoke(call, operands)
        if prim.is_replayable or not (operands and result is operands[0]):  # As `rebind` does.
            self._add_step(call, operands, uses, result)
        return result

    def _check_plain(self, use: Use) -> None:
        if not self._by_memory and is_ambiguous(use.base):
            raise Ambiguous

    def _view(self, call: Call, tensor: Tensor) -> Tensor:
        result: Tensor = invoke(call, [tensor])
        if call.prim is DETACH:
            self._by_tensor[id(result)] = result, _DETACHED
        elif (known := self._by_tensor.get(id(tensor))) is not None:
            self._by_tensor[id(result)] = result, known[1]
            # Even the same strides may mean other elements, as when an expanded tensor is flipped.
            if (use := self._use_of(result)) is not None:
                self._check_plain(use)
        return result

    def _add_step(self, call: Call, operands: list[Any], uses: list[Any], result: Any) -> None:
        results = result if isinstance(result, tuple) else (result,)
        storages = [each._storage for each in operands if isinstance(each, TensorBase)]
        buffers = [self._add_result(each, storages) for each in results]
        if all([buffer is None for buffer in buffers]):
            return
        rules = []
        for rule in call.prim.rules_for(call.options):
            if not rule.places or any([uses[place] is not None for place in rule.places]):
                values = {}
                for name in rule.parameters:
                    if name in rule.reads:
                        place = rule.reads[name]
                        values[name] = self._kept(result if place == RESULT else operands[place])
                    elif name in rule.specs:
                        place = rule.specs[name]
                        values[name] = _spec_of(result if place == RESULT else operands[place])
                rules.append((rule, values))
        self.program.steps.append(Step(call, uses, buffers, rules, results is result))

    def _add_result(self, tensor: Any, storages: list[Any]) -> int | None:
        if not isinstance(tensor, TensorBase) or not is_inexact(tensor._spec.dtype):
            return None
        storage = tensor._storage
        place = self._place_for(tensor, self._new_buffer(tensor._spec, tensor))  # type: ignore[arg-type]
        if storage in storages:
            self._by_tensor[id(tensor)] = tensor, place  # type: ignore[assignment]
        else:
            self._by_storage[id(storage)] = weakref.ref(storage), place
            storages.append(storage)
        return place.buffer

    def _kept(self, thing: Any) -> Any:
        """Save a tensor, or each of several."""
        if isinstance(thing, tuple):
            return tuple(map(self._kept, thing))
        if not isinstance(thing, TensorBase):
            return thing
        tensor, number = self._numbers.get(id(thing), (None, None))
        if tensor is None or tensor() is not thing:
            number = Saved(len(self.saved))
            self._numbers[id(thing)] = weakref.ref(thing), number
            self.saved.append(view_with(thing, thing._spec))  # type: ignore[arg-type]
            self._saved_uses.append(self._use_of(thing))
        return number

    def _saved_in(self, tensor: Any) -> list[int]:
        storage = getattr(tensor, "_storage", None)
        return [number for number, each in enumerate(self.saved) if each._storage is storage]

    def _write(self, call: Any, operands: list[Any]) -> None:
        target, source = operands[0], operands[-1]
        for number in self._saved_in(target):
            self.saved[number] = clone(self.saved[number])
        self._numbers.clear()
        given, place = self._use_of(source), self._place_of(target)
        is_active = given is not None or self._use_of(target) is not None
        if call.prim is SCATTER or not self._saved_in(source):
            invoke(call, operands)
        elif self._keeps_its_result(target, source):
            invoke(call, operands)
            (self.program.kept_result,) = self._saved_in(source)
            self.saved[self.program.kept_result] = view_with(target, target._spec)
        else:
            assign(target, source)  # It may not take over what has been saved.
        if not is_active or place is _DETACHED or not is_inexact(target._spec.dtype):
            return
        if place is None:
            dtype, storage = target._spec.dtype, target._storage
            place = Place(spec_of(dtype, (storage.value.nbytes // dtype.itemsize,)), 0, _INACTIVE)
            self._by_storage[id(storage)] = weakref.ref(storage), place
        before, offsets, combine = place.use(target), None, None
        place.buffer = self._new_buffer(place.spec, target)
        if call.prim is SCATTER:
            before, offsets = before._replace(spec=call.layout), self._kept(operands[1])
            combine = call.combine
        if combine is None or combine is ADD:
            self.program.steps.append(Write(before, given, offsets, combine is ADD, place.buffer))
        else:
            old = before if before.buffer != _INACTIVE else None
            self.program.steps.append(Step(call, [old, None, given], [place.buffer], [], False))

    def _keeps_its_result(self, target: Tensor, source: Tensor) -> bool:
        """Say whether this is the end of an in-place op, such as `relu_`, that saves its result."""
        saved, own, other = self._saved_in(source), target._spec, source._spec
        return (
            target is self._tensors[0]
            and len(self.program.steps) == len(saved) == 1
            and self.saved[saved[0]]._spec is other
            and (own.dtype, own.shape) == (other.dtype, other.shape)
        )

    def finish(self, result: Any) -> Program:
        """Call this while the trace, if there is one, is still being made."""
        program, tensors = self.program, self._tensors
        first = self._by_tensor[id(tensors[0])][1]
        if (use := self._use_of(tensors[0])) is not None:
            if tensors[0]._storage is not self._first_storage:
                raise RuntimeError("a tensor that requires grad cannot be given another storage")
            if first.buffer != program.inputs[0]:
                program.written = self._output(use)
            elif use.spec is not use.base or use.shift:
                program.written = View(0, *use[1:])
        for tensor in tensors_in(result):
            is_input = any([tensor is each for each in tensors])
            if not (is_input or tensor._spec.numel or self._is_settled(tensor)):
                # An op may skip all its work when there is none, yet this result has a history.
                uses = [self._use_of(each) for each in tensors]
                self._add_step(EmptyCall(tensor._spec), tensors, uses, tensor)
            use = None if is_input else self._use_of(tensor)
            program.results.append(self._history_of(use, tensor))
            if not is_input and len(program.steps) > 1:
                # PyTorch may well not save this result, and then programs feel free to change it.
                for number in self._saved_in(tensor) if self._input_of(tensor) is None else ():
                    self.saved[number] = clone(self.saved[number])
        program.saved = [self._history_of(use) for use in self._saved_uses]
        program.specs = tuple([use.spec for use in program.outputs])
        program.devices = tuple([program.buffers[use.buffer][1] for use in program.outputs])
        return program

    def _is_settled(self, tensor: Tensor) -> bool:
        return self.follows(tensor) or self._place_of(tensor) is _DETACHED

    def _input_of(self, tensor: Tensor) -> int | None:
        place = self._place_of(tensor)
        return None if place is None else place.input

    def _history_of(self, use: Use | None, result: Tensor | None = None) -> Any:
        if use is None:
            return NO_HISTORY
        inputs = self.program.inputs
        input = None if result is None else self._input_of(result)
        if input is None and use.buffer in inputs:
            input = inputs.index(use.buffer)
        return self._output(use) if input is None else View(input, *use[1:])

    def _output(self, use: Use) -> int:
        outputs = self.program.outputs
        if len(outputs) > 8 or use not in outputs:
            outputs.append(use)
            return len(outputs) - 1
        return outputs.index(use)


def _spec_of(thing: Any) -> Any:
    if isinstance(thing, tuple):
        return tuple(map(_spec_of, thing))
    return thing._spec if isinstance(thing, TensorBase) else None
