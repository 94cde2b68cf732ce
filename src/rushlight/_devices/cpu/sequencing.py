"""Turns a trace of views, small steps and short routines into a `KernelSequence`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from ..._backends.cpu import sequence
from ..._backends.cpu.launch import kernel_for
from ..._core.dtypes import uint8
from ..._core.spec import Spec, spec_of
from ..._lazy import evaluate, writes
from ..._lazy.base import Tensor
from ..._lazy.device import DeviceInterface
from ..._prims.calls import Call, FunctionCall, StepCall
from ..._prims.elementwise import copy
from ..._prims.host import GUARD, ConstantCall
from ..._prims.routines import RoutineCall
from ..._prims.views import EmptyCall, ViewCall
from ..._prims.writing import AssignCall, ScatterCall
from ..._schedule.steps import Assemble, Map, Number, Positions, Step
from . import small
from .runners import KernelRunner, NativeRunner
from .sequences import KernelSequence
from .stand_in_runners import StandInRunner

_MOST_BASES = 256


class _Unsuitable(Exception):
    pass


@dataclass(eq=False)
class _Buffer:
    """One of the op's tensors, a constant at a fixed address, or what a kernel fills."""

    nbytes: int = 0
    number: int | None = None  # Among the addresses that each run is given.
    address: int | None = None


class _Place(NamedTuple):
    buffer: _Buffer
    offset: int  # In bytes.
    spec: Spec


class _Kernel(NamedTuple):
    address: Callable[[], int]  # It compiles, if need be.
    words: list[Any]  # Places and numbers.
    tasks: int = 1
    scratch: _Place | None = None


def sequence_for(
    device: DeviceInterface, trace: Any, tensors: list[Tensor], returned: list[int]
) -> KernelSequence | None:
    if not small.has_compiler() or any(
        t._storage.value.packed or t._storage.value.device is not device for t in tensors
    ):
        return None
    try:
        return _Sequencer(device, trace, tensors).finish(returned)
    except _Unsuitable:
        return None


def _require(condition: object) -> None:
    if not condition:
        raise _Unsuitable


def _new(spec: Spec) -> _Place:
    return _Place(_Buffer(spec.nbytes), 0, spec)


class _Sequencer:
    def __init__(self, device: DeviceInterface, trace: Any, tensors: list[Tensor]) -> None:
        self._device, self._inputs = device, len(tensors)
        self._registers: list[Any] = [
            _Place(_Buffer(number=number), 0, tensor._spec) for number, tensor in enumerate(tensors)
        ]
        self._registers += trace.rest
        self._kernels: list[_Kernel] = []
        self._held: list[Any] = []
        self._written: set[int] = set()
        self._is_small, self._calls_library = True, False
        self._elements = self._cost = 0  # The small kernels' sum, and their greatest.
        self._is_forced = False  # Whether it runs its own writes, which then cannot fuse onwards.
        self._verdict: _Place | None = None  # What a guard sets when it fails.
        self._latest_map: tuple[_Place, Step, list[Any]] | None = None
        for instruction in trace.instructions:
            result = self._add(instruction.call, [self._registers[n] for n in instruction.sources])
            is_several = isinstance(instruction.target, tuple)
            for number, each in (
                zip(instruction.target, result, strict=True)
                if is_several
                else [(instruction.target, result)]
            ):
                self._registers[number] = each

    def _add(self, call: Call, operands: list[Any]) -> Any:
        if isinstance(call, ViewCall):
            (source,) = operands
            return _Place(source.buffer, source.offset + call.shift * call.spec.itemsize, call.spec)
        latest, self._latest_map = self._latest_map, None
        if isinstance(call, StepCall):
            return self._add_step(call, operands)._replace(spec=call.spec)
        if isinstance(call, ConstantCall):
            return self._constant(call.run([]))
        if isinstance(call, AssignCall):
            return self._add_write(call, operands[0], operands[1], latest)
        if isinstance(call, ScatterCall):
            return self._add_scatter(call, *operands)
        if isinstance(call, RoutineCall) and isinstance(call.runner, StandInRunner):
            return self._add_twin(call.runner, operands)
        if isinstance(call, EmptyCall):
            _require(call.alignment == 1)
            return _Place(_Buffer(call.spec.high * call.spec.itemsize), 0, call.spec)
        if call.prim is GUARD:
            return self._add_guard(operands[0])
        if call.prim.name == "make_ready":
            self._is_forced = bool(self._written)
            return None
        _require(isinstance(call, RoutineCall | FunctionCall))
        runner = call.runner if isinstance(call, RoutineCall) else call.function  # type: ignore[attr-defined]
        _require(isinstance(runner, KernelRunner | NativeRunner) and runner.is_short)
        add = self._add_routine if isinstance(runner, KernelRunner) else self._add_native
        return add(runner, operands)

    def _constant(self, tensor: Tensor) -> _Place:
        self._held.append(value := evaluate.ready(tensor))
        return _Place(_Buffer(value.nbytes, address=value.address), 0, tensor._spec)

    def _copy_of_constant(self, constant: _Place) -> _Place:
        spec = constant.spec
        _require(spec.is_dense and spec.nbytes == constant.buffer.nbytes > 0)
        flat, result = spec_of(uint8, (spec.nbytes,)), _new(spec)
        self._add_small(small.copy_into(flat, flat), [result, constant])
        return result

    def _add_small(self, now: small.SmallStep, words: list[Any], cost: int = 0) -> None:
        _require(now.is_small or small.is_brief(now.cost, cost))
        self._is_small &= now.is_small
        self._elements, self._cost = self._elements + now.cost, max(self._cost, cost)
        self._held.append(now.kernel)
        self._kernels.append(_Kernel(now.kernel.address, [*words, *now.integers]))

    def _add_step(self, call: StepCall, operands: list[Any]) -> _Place:
        step = call.step
        now, result = small.plan(step), _new(step.spec)
        if not now.is_small:  # It may yet turn out to fill part of a tensor.
            _require(isinstance(step, Map))
            now = small.map_into(step.form, step.spec, step.operands)
        if isinstance(step, Positions):
            return self._constant(call.run([]))
        pairs = zip(step.operands, operands, strict=True)
        words = [kind.convert(each) if isinstance(kind, Number) else each for kind, each in pairs]
        if isinstance(step, Assemble):
            for piece, word, (_, offset) in zip(now.pieces, words, step.regions, strict=True):  # type: ignore[attr-defined]
                self._add_small(piece, [result._replace(offset=offset * step.spec.itemsize), word])
        else:
            self._add_small(now, [result, *words], step.cost)
            self._latest_map = (result, step, words) if isinstance(step, Map) else None
        return result

    def _add_write(self, call: AssignCall, target: _Place, source: Any, latest: Any) -> None:
        spec = target.spec
        _require(spec.numel and 0 not in spec.strides and not spec.dtype.is_complex)
        _require(target.buffer.address is None)
        if target.buffer.number is not None:
            self._written.add(target.buffer.number)
        if not isinstance(source, _Place):
            source = self._constant(copy(source, spec_of(spec.dtype, ())))
        _require(source.buffer is not target.buffer and not source.spec.dtype.is_complex)
        if call.is_fresh and latest is not None and _can_fill(target, source, *latest):
            self._kernels.pop()
            _, step, words = latest
            self._add_small(
                small.map_into(step.form, spec, step.operands), [target, *words], step.cost
            )
        else:
            self._add_small(
                small.copy_into(spec, source.spec.broadcast_to(spec.shape)), [target, source]
            )

    def _add_scatter(
        self, call: ScatterCall, target: _Place, offsets: _Place, source: _Place
    ) -> None:
        _require(target.buffer.address is None and not target.spec.dtype.is_complex)
        _require(target.buffer not in (offsets.buffer, source.buffer))
        if target.buffer.number is not None:
            self._written.add(target.buffer.number)
        now = small.plan(writes.write_step(call.layout, source.spec, offsets.spec, call.combine))
        _require(now.is_small)
        self._add_small(now, [target, source, offsets])

    def _add_twin(self, runner: StandInRunner, operands: list[Any]) -> Any:
        twin: Any = runner.twin and runner.twin()
        if isinstance(twin, Call):
            return self._add(twin, operands)
        _require(twin and twin.is_short)
        result = self._add_routine(twin, operands)
        if twin.has_several:
            result, has_failed = result
            self._add_guard(has_failed)
        return result

    def _add_guard(self, has_failed: _Place) -> None:
        """If it fails, the trace runs again prim by prim, so nothing may have been written yet."""
        _require(not self._written)
        self._verdict = self._verdict or _new(has_failed.spec)
        self._kernels.append(_Kernel(lambda: 0, [has_failed, self._verdict]))

    def _add_native(self, runner: NativeRunner, operands: list[Any]) -> Any:
        results, spaces = [*map(_new, runner.results)], map(_new, runner.workspace)
        address, words = runner.stage([*operands, *results, *spaces])
        self._kernels.append(_Kernel(lambda: address, words))
        self._held.append(runner)
        self._calls_library |= runner.is_library
        return results if len(results) != 1 else results[0]

    def _add_routine(self, runner: KernelRunner, operands: list[Any]) -> Any:
        routine, results = runner.routine, [_new(spec) for spec in runner.results]
        self._held.append(kernel := kernel_for(*routine.recipes))
        spaces = [_Place(_Buffer(nbytes), 0, results[0].spec) for nbytes in routine.temporaries]
        words = [*operands, *results, *spaces, *routine.integers]
        for function, work in zip(kernel.stages, routine.work, strict=True):
            scratch = _Place(_Buffer(work.scratch_bytes), 0, results[0].spec)
            self._kernels.append(_Kernel(partial(int, function), words, work.tasks, scratch))
        return results if runner.has_several else results[0]

    def finish(self, returned: list[int]) -> KernelSequence:
        if len(returned) == 1 and self._registers[returned[0]].buffer.address is not None:
            self._registers[returned[0]] = self._copy_of_constant(self._registers[returned[0]])
        _require(self._kernels)
        made: list[tuple[Spec, int]] = []
        places = {number: number for number in returned if number < self._inputs}
        for number in [each for each in returned if each not in places]:
            buffer, offset, spec = self._registers[number]
            _require(buffer.address is None)
            if buffer.number is None:
                buffer.number = self._inputs + len(made)
                made.append((spec, buffer.nbytes))
                places |= {} if offset else {number: buffer.number}
        bases = self._inputs + len(made)
        views: list[tuple[int, Spec, int]] = []
        _require(bases <= _MOST_BASES)
        self._is_small |= self._calls_library  # The copies for a library have nothing to fuse with.
        self._is_small |= self._is_forced and small.is_brief(self._elements, self._cost)
        _require(self._is_small or (len(self._kernels) == 1 and self._written))
        for number in dict.fromkeys(returned).keys() - places.keys():
            buffer, offset, spec = self._registers[number]
            places[number] = bases + len(views)
            views.append((buffer.number, spec, offset))
        if self._verdict is not None:
            self._verdict.buffer.number = bases
        self._place_temporaries()
        stages = [
            sequence.Stage(address(), [*map(_word, words)], tasks, _word(scratch or 0))
            for address, words, tasks, scratch in self._kernels
        ]
        has_guards = self._verdict is not None
        function, table, owner = sequence.lay_out(stages, bases + has_guards)
        held, written = (self._held, owner), sorted(self._written)
        traits = self._is_small, has_guards
        return KernelSequence(
            self._device, function, table, held, written, made, views, places, *traits
        )

    def _place_temporaries(self) -> None:
        """One that is finished with leaves its place to a later one, while that is in the cache."""
        uses = [
            dict.fromkeys(
                each.buffer for each in (*kernel.words, kernel.scratch) if isinstance(each, _Place)
            )
            for kernel in self._kernels
        ]
        last_use = {buffer: number for number, used in enumerate(uses) for buffer in used}
        waiting = {each for each in last_use if each.number is None and each.address is None}
        idle: dict[int, list[Any]] = {}
        taken = 0
        for number, used in enumerate(uses):
            for buffer in [each for each in used if each in waiting and each.address is None]:
                if idle.get(buffer.nbytes):
                    buffer.address = idle[buffer.nbytes].pop()
                else:
                    buffer.address = sequence.FIRST_TEMPORARY + taken
                    taken += buffer.nbytes + -buffer.nbytes % 64
            for buffer in [each for each in used if each in waiting and last_use[each] == number]:
                idle.setdefault(buffer.nbytes, []).append(buffer.address)
        _require(taken <= sequence.MOST_TEMPORARY_BYTES)


def _can_fill(target: _Place, source: _Place, result: _Place, step: Step, words: list[Any]) -> bool:
    """Say whether the elementwise kernel that made a write's source can write the target itself."""
    spec = target.spec
    return (
        source == result
        and (spec.dtype, spec.shape) == (source.spec.dtype, source.spec.shape)
        and all(
            (word.offset, kind.dtype, kind.strides) == (target.offset, spec.dtype, spec.strides)
            for word, kind in zip(words, step.operands, strict=True)
            if isinstance(word, _Place) and word.buffer is target.buffer
        )
    )


def _word(word: Any) -> Any:
    if not isinstance(word, _Place):
        return word
    buffer = word.buffer
    if buffer.number is not None:
        return sequence.Given(buffer.number, word.offset)
    assert buffer.address is not None
    return buffer.address + word.offset
