"""Watches an op run, makes its `Program`, and saves the tensors that its rules will read."""

from __future__ import annotations

from typing import Any
from weakref import ref

from .._core import spec as specs
from .._core.dtypes import DType, uint8
from .._core.settings import settings
from .._core.spec import Spec
from .._kernel.primitives import ADD
from .._lazy.base import Tensor, TensorBase
from .._lazy.state import Context
from .._prims import calls, views
from .._prims.calls import Call, Interceptor
from .._prims.derivatives import RESULT
from .._prims.elementwise import clone
from .._prims.host import CONSTANT, READ
from .._prims.routines import RoutinePrim
from .._prims.structural import GATHER
from .._prims.views import DETACH, VIEW, EmptyCall
from .._prims.writing import ASSIGN, SCATTER, assign
from . import edges
from .programs import NO_HISTORY, NO_INPUT, Program, Saved, Step, Use, View, Write
from .windows import is_ambiguous

_INACTIVE = -1
_MOST_OUTPUTS_TO_SEARCH = 8


class Ambiguous(BaseException):
    """The op has viewed a tensor whose elements overlap, so nobody can tell which it meant."""


class Place:
    """Some memory, the layout that it was first seen in, and the buffer that it holds now."""

    __slots__ = ("buffer", "input", "owner", "spec", "start")

    def __init__(self, spec: Spec, start: int, buffer: int, input: int) -> None:
        self.spec, self.start, self.buffer, self.input = spec, start, buffer, input
        self.owner: Any = None  # A weak reference to its storage, if it is known by that.

    def use(self, tensor: Tensor, spec: Spec) -> Use:
        return Use(self.buffer, self.spec, spec, _start_of(tensor) - self.start)


_DETACHED = Place(specs.spec_of(uint8, ()), 0, _INACTIVE, NO_INPUT)


def _start_of(tensor: Tensor) -> int:
    return tensor._offset * tensor._spec.itemsize if tensor._offset else 0


def is_inexact(dtype: DType) -> bool:
    return dtype.is_floating_point or dtype.is_complex


def tensors_in(result: Any) -> list[Tensor]:
    if isinstance(result, TensorBase):
        return [result]  # type: ignore[list-item]
    found: list[Tensor] = []
    if isinstance(result, (tuple, list)):
        for each in result:
            found += tensors_in(each)
    return found


class Recorder(Interceptor):
    """A tensor is *active* if it depends on one that needs a gradient.

    The op's tensors may share a storage, so they and their views are known one by one. The rest are
    known by their storage, and are not kept alive.
    """

    def __init__(
        self, context: Context, name: str, tensors: list[Any], active: list[bool], by_memory: bool
    ) -> None:
        """An op that goes `by_memory` may view a tensor whose elements overlap."""
        self.outer = None
        self.program, self._context, self._tensors = Program(name), context, tensors
        self.saved: list[Any] = []
        self._by_memory, self._has_read = by_memory, False
        self._by_tensor: dict[int, Place] = {}
        self._by_storage: dict[int, Place] = {}
        self._held: list[Tensor] = []  # So that no other tensor takes an `id` in `_by_tensor`.
        self._records: list[Saved] = []
        self._recent: dict[int, tuple[Any, Saved]] = {}  # What has been saved since any write.
        self._first_storage = tensors[0]._storage
        for number, tensor in enumerate(tensors):
            self.program.inputs.append(self._add_input(tensor, number, active[number]))

    def _add_input(self, tensor: Tensor, number: int, is_active: bool) -> int | None:
        if id(tensor) in self._by_tensor:
            return None
        buffer = self._new_buffer(tensor._spec, tensor) if is_active else _INACTIVE
        place = self._by_tensor[id(tensor)] = Place(tensor._spec, _start_of(tensor), buffer, number)
        if is_active or id(tensor._storage) not in self._by_storage:
            self._know_storage(tensor, place)
        return buffer if is_active else None

    def _new_buffer(self, spec: Spec, tensor: Tensor) -> int:
        program, device = self.program, tensor._storage.value.device
        program.buffers.append((spec, device))
        if device.rank or spec.numel >= settings.small:
            program.is_small = False
        return len(program.buffers) - 1

    def _know_tensor(self, tensor: Tensor, place: Place) -> None:
        self._held.append(tensor)
        self._by_tensor[id(tensor)] = place

    def _know_storage(self, tensor: Tensor, place: Place) -> None:
        place.owner = ref(tensor._storage)
        self._by_storage[id(tensor._storage)] = place

    def _place_of(self, tensor: Tensor) -> Place | None:
        place = self._by_tensor.get(id(tensor))
        if place is None:
            place = self._by_storage.get(id(tensor._storage))
            if place is not None and place.owner() is not tensor._storage:
                return None
        return place

    def _use_of(self, operand: Any) -> Use | None:
        """Return None unless it is an active tensor."""
        if not isinstance(operand, TensorBase):
            return None
        tensor: Any = operand
        place = self._place_of(tensor)
        if place is None or place.buffer == _INACTIVE:
            return None
        spec = tensor._spec
        return place.use(tensor, spec) if edges.has_same_numbers(spec, place.spec) else None

    def _input_of(self, tensor: Tensor) -> int:
        place = self._place_of(tensor)
        return NO_INPUT if place is None else place.input

    def _input_under(self, tensor: Tensor) -> int:
        """Do `_input_of`, but see through `detached` and its kin."""
        input = self._input_of(tensor)
        if input == NO_INPUT and (sharers := _places_in(self._tensors, tensor)):
            return sharers[0]
        return input

    def follows(self, tensor: Tensor) -> bool:
        return self._use_of(tensor) is not None or super().follows(tensor)

    def handle(self, call: Call, operands: list[Any]) -> Any:
        prim = call.prim
        if prim is VIEW or prim is DETACH:
            return self._view(call, operands)
        if prim is ASSIGN or prim is SCATTER:
            return self._write(call, operands)
        uses = [self._use_of(each) for each in operands]
        if uses.count(None) == len(uses) and not (prim is CONSTANT and self._has_read):
            return calls.invoke(call, operands)
        rules = prim.rules_for(call.options)
        if not rules:
            if call.is_composite(operands):
                self._context.interceptor = self
                return call.run(operands)
            if isinstance(prim, RoutinePrim) and prim.composite is not None:
                self._context.interceptor = self
                return prim.composite(*operands, **(call.options or {}))
        if prim is GATHER and uses[0] is not None:
            self._check_plain(uses[0])
        self._has_read |= prim is READ
        result = calls.invoke(call, operands)
        if prim.is_replayable or not (operands and result is operands[0]):  # As `rebind` does.
            self._add_step(call, rules, operands, uses, result)
        return result

    def _check_plain(self, use: Use) -> None:
        if not self._by_memory and not use.base.is_dense and is_ambiguous(use.base):
            raise Ambiguous

    def _view(self, call: Call, operands: list[Any]) -> Tensor:
        result: Tensor = calls.invoke(call, operands)
        place = _DETACHED if call.prim is DETACH else self._by_tensor.get(id(operands[0]))
        if place is not None:
            self._know_tensor(result, place)
            # Even the same strides may mean other elements, as when an expanded tensor is flipped.
            if not place.spec.is_dense and (use := self._use_of(result)) is not None:
                self._check_plain(use)
        return result

    def _add_step(
        self, call: Call, rules: list[Any], operands: list[Any], uses: list[Any], result: Any
    ) -> None:
        has_several, earlier, buffers = isinstance(result, tuple), operands[:], []
        for each in result if has_several else (result,):
            buffers.append(self._add_result(each, earlier))
            earlier.append(each)
        if buffers.count(None) == len(buffers):
            return
        step = Step(call, uses, buffers, has_several)
        for rule in rules:
            is_needed = not rule.places
            for place in rule.places:
                is_needed = is_needed or uses[place] is not None
            if is_needed:
                step.rules.append((rule, self._values_for(step, rule, operands, result)))
        self.program.steps.append(step)

    def _add_result(self, thing: Any, earlier: list[Any]) -> int | None:
        if not isinstance(thing, TensorBase):
            return None
        tensor: Any = thing
        if not is_inexact(tensor._spec.dtype):
            return None
        buffer = self._new_buffer(tensor._spec, tensor)
        place = Place(tensor._spec, _start_of(tensor), buffer, NO_INPUT)
        if _places_in(earlier, tensor):
            self._know_tensor(tensor, place)
        else:
            self._know_storage(tensor, place)
        return buffer

    def _values_for(self, step: Step, rule: Any, operands: list[Any], result: Any) -> Any:
        values = {}
        for name, place in rule.reads.items():
            values[name] = self._kept(step, result if place == RESULT else operands[place])
        for name, place in rule.specs.items():
            values[name] = _spec_of(result if place == RESULT else operands[place])
        return values

    def _kept(self, step: Step, thing: Any) -> Any:
        """Save a tensor, or each of several."""
        if isinstance(thing, tuple):
            return tuple([self._kept(step, each) for each in thing])
        if not isinstance(thing, TensorBase):
            return thing
        tensor: Any = thing
        known = self._recent.get(id(tensor))
        if known is None or known[0]() is not tensor:
            record = Saved(len(self.saved), self._input_under(tensor), self._use_of(tensor))
            known = self._recent[id(tensor)] = ref(tensor), record
            self._records.append(record)
            self.saved.append(views.view_with(tensor, tensor._spec))
        step.saved.append(known[1])
        return known[1]

    def _copy_saved(self, tensor: Tensor) -> None:
        """Save copies in place of whatever shares a tensor's storage."""
        for number in _places_in(self.saved, tensor):
            self.saved[number] = clone(self.saved[number])
            self._records[number].input = NO_INPUT

    def _write(self, call: Any, operands: list[Any]) -> None:
        target, source = operands[0], operands[-1]
        self._copy_saved(target)
        self._recent.clear()
        given, place = self._use_of(source), self._place_of(target)
        is_active = given is not None or self._use_of(target) is not None
        is_scatter = call.prim is SCATTER
        kept = [] if is_scatter or given is None else _places_in(self.saved, source)
        is_kept = self._keeps_its_result(target, source, kept)
        if is_kept:
            calls.invoke(call, operands)
            self.saved[kept[0]] = views.view_with(target, target._spec)
        elif not is_scatter and isinstance(source, TensorBase) and _places_in(self.saved, source):
            assign(target, source)  # type: ignore[arg-type]  # It may not take over what is saved.
        else:
            calls.invoke(call, operands)
        if not is_active or place is _DETACHED or not is_inexact(target._spec.dtype):
            return
        if place is None:
            dtype = target._spec.dtype
            flat = specs.spec_of(dtype, (target._storage.value.nbytes // dtype.itemsize,))
            place = Place(flat, 0, _INACTIVE, NO_INPUT)
            self._know_storage(target, place)
        before = place.use(target, call.layout if is_scatter else target._spec)
        place.buffer = self._new_buffer(place.spec, target)
        if is_kept:
            self._records[kept[0]].input, self._records[kept[0]].use = 0, self._use_of(target)
        if is_scatter and call.combine is not None and call.combine is not ADD:
            old = None if before.buffer == _INACTIVE else before
            self.program.steps.append(Step(call, [old, None, given], [place.buffer], False))
            return
        write = Write(call, [before, given], [place.buffer], False)
        write.is_added = is_scatter and call.combine is ADD
        if is_scatter:
            self._kept(write, operands[1])
        self.program.steps.append(write)

    def _keeps_its_result(self, target: Tensor, source: Any, kept: list[int]) -> bool:
        """Say whether this is the end of an in-place op, such as `relu_`, that saves its result."""
        if target is not self._tensors[0] or len(self.program.steps) != 1 or len(kept) != 1:
            return False
        own, other = target._spec, source._spec
        is_alike = own.dtype is other.dtype and own.shape == other.shape
        return is_alike and self.saved[kept[0]]._spec is other

    def finish(self, result: Any, writes: bool, aliases: bool) -> Program:
        """Call this while the trace, if there is one, is still being made."""
        program = self.program
        self._note_target(writes, aliases)
        made = []
        for tensor in tensors_in(result):
            place = self._by_tensor.get(id(tensor))
            input = self._input_of(tensor)
            if place is not None and input != NO_INPUT and self._tensors[input] is tensor:
                program.results.append(NO_HISTORY)
                continue
            if not (tensor._spec.numel or place is _DETACHED or self._use_of(tensor)):
                # An op may skip all its work when there is none, yet this result has a history.
                call, given = EmptyCall(tensor._spec), self._tensors
                uses = [self._use_of(each) for each in given]
                self._add_step(call, call.prim.rules, given, uses, tensor)
            program.results.append(self._history_of(self._use_of(tensor), input))
            if input == NO_INPUT:
                made.append(tensor)
        self._drop_what_is_unused()
        # PyTorch may well not save such a result, and then programs feel free to change it.
        for tensor in made if len(program.steps) > 1 else ():
            self._copy_saved(tensor)
        for record in self._records:
            program.saved.append(self._history_of(record.use, NO_INPUT))
            program.saved_inputs.append(record.input)
        program.is_one_write = len(program.steps) == 1 and type(program.steps[0]) is Write
        program.specs = tuple([use.spec for use in program.outputs])
        program.devices = tuple([program.buffers[use.buffer][1] for use in program.outputs])
        return program

    def program_for(self, outputs: list[Any]) -> Program:
        """Do `finish` for what is no op, and whose outputs may be None or have no history."""
        self.program.outputs = [self._use_of(each) for each in outputs]
        return self.program

    def _note_target(self, writes: bool, aliases: bool) -> None:
        program, target = self.program, self._tensors[0]
        use = self._use_of(target)
        if use is None:
            return
        if target._storage is not self._first_storage:
            raise RuntimeError("a tensor that requires grad cannot be given another storage")
        if use.buffer != program.inputs[0]:
            program.written = self._output(use)
        elif writes and (aliases or not use.is_whole()):  # Else another thread changed its layout.
            program.written = View(0, use.base, use.spec, use.shift)

    def _drop_what_is_unused(self) -> None:
        """Keep only the steps that an output depends on, and the tensors that those saved."""
        program, steps, kept = self.program, [], set()
        needed = {use.buffer for use in program.outputs}
        for step in reversed(program.steps):
            if not needed.isdisjoint(step.results):
                steps.append(step)
                kept.update(step.saved)
                needed.update([use.buffer for use in step.operands if use is not None])
                if not step.operands:  # It came from data that was read, which may be any.
                    needed.update(program.inputs)
        steps.reverse()
        program.steps = steps
        for number, buffer in enumerate(program.inputs):
            if buffer is not None and buffer not in needed:
                program.unused.append(number)
        if len(kept) < len(self._records):
            self._records = [record for record in self._records if record in kept]
            self.saved = [self.saved[record.number] for record in self._records]
            for number, record in enumerate(self._records):
                record.number = number

    def _history_of(self, use: Use | None, input: int) -> Any:
        if use is None:
            return NO_HISTORY
        if input == NO_INPUT and use.buffer in self.program.inputs:
            input = self.program.inputs.index(use.buffer)
        if input == NO_INPUT:
            return self._output(use)
        return View(input, use.base, use.spec, use.shift)

    def _output(self, use: Use) -> int:
        outputs = self.program.outputs
        for number in range(len(outputs) if len(outputs) <= _MOST_OUTPUTS_TO_SEARCH else 0):
            known = outputs[number]
            if known.buffer == use.buffer and known.spec is use.spec and known.shift == use.shift:
                return number
        outputs.append(use)
        return len(outputs) - 1


def _places_in(things: list[Any], tensor: TensorBase) -> list[int]:
    """Return where some things have a tensor that shares this one's storage."""
    found = []
    for number, thing in enumerate(things):
        if isinstance(thing, TensorBase):
            other = thing
            if other._storage is tensor._storage:
                found.append(number)
    return found


def _spec_of(thing: Any) -> Any:
    if isinstance(thing, tuple):
        return tuple([_spec_of(each) for each in thing])
    return thing._spec if isinstance(thing, TensorBase) else None
